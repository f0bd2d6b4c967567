//! `ibsweep host`, on the sysfs tree in `fixtures/host` and with a stand-in network driver.

use crate::support::{BINARY, Program, Tmux, fixture, ibsweep, items, words};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use tempfile::TempDir;

fn host_in(sysfs: impl Into<PathBuf>, flags: &str) -> Program {
    ibsweep(&words(&format!("host -t 0.02 {flags} --sysfs"))).arg(sysfs.into())
}

fn host(flags: &str) -> Program {
    host_in(fixture("host/sys"), flags)
}

/// A copy of the tree, whose counters a test can move.
struct Tree(TempDir);

impl Tree {
    fn copy() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Program::new("cp", &["-r", &fixture("host/sys/class")]).arg(dir.path()).run().exits(0);
        Self(dir)
    }

    /// In one step, so that no reading sees the file empty.
    fn set(&self, counter: &str, value: u64) {
        let (fresh, counters) =
            (self.0.path().join("fresh"), "class/infiniband/mlx5_0/ports/1/counters");
        fs::write(&fresh, format!("{value}\n")).unwrap();
        fs::rename(fresh, self.0.path().join(counters).join(counter)).unwrap();
    }
}

fn samples(output: &str) -> Vec<Value> {
    let whole = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn devices(sample: &Value) -> Vec<&str> {
    items(&sample["ports"]).iter().map(|port| port["device"].as_str().unwrap()).collect()
}

#[test]
fn a_sample_is_one_line_of_json() {
    let samples = samples(&host("--count 2 --format json").run().exits(0).stdout);
    assert_eq!(samples.len(), 2);
    let sample = &samples[1];
    assert_eq!(sample["host"], Program::new("uname", &["-n"]).run().stdout.trim());
    assert!(sample["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(devices(sample), ["hfi1_0", "mlx5_0", "mlx5_1", "mlx5_10"]);
    let still = |value| json!({"value": value, "delta": 0, "rate": 0.0});
    let expected = json!({
        "device": "mlx5_1", "port": 1, "link_gbps": 200.0, "tx_gbps": null, "rx_gbps": null, "tx_pps": null,
        "rx_pps": null, "rx_drops_per_sec": null,
        "counters": {"np_cnp_sent": still(3), "symbol_error": still(0)},
    });
    assert_eq!(sample["ports"][2], expected);
}

#[test]
fn a_rise_is_reported_once_and_a_signal_ends_the_run() {
    let tree = Tree::copy();
    let mut running = host_in(tree.0.path(), "--format json ib0").spawn();
    running.wait_for("a sample", |it| it.stdout().contains('\n'));
    tree.set("port_xmit_data", 31_251_000);
    running.wait_for("two more", |it| it.stdout().matches("31251000").count() > 1);
    running.signal(libc::SIGINT);
    let mut moved = samples(&running.wait().exits(0).stdout);
    moved.retain(|sample| sample["ports"][0]["tx_gbps"] != 0.0);
    let [sample] = &moved[..] else { panic!("{moved:?}") };
    let (port, counter) = (&sample["ports"][0], &sample["ports"][0]["counters"]["port_xmit_data"]);
    assert_eq!(counter["delta"], 31_250_000);
    let bits_per_word = port["tx_gbps"].as_f64().unwrap() * 1e9 / counter["rate"].as_f64().unwrap();
    assert!((bits_per_word - 32.0).abs() < 1e-9, "{sample}");
}

#[test]
fn lines_show_rates_states_and_chosen_counters() {
    let run = host("-s --stats Errors+congestion mlx5_0 mlx5_10").run().exits(0);
    let timeless: Vec<_> =
        run.stdout.lines().map(|line| line.rsplit("Z  ").next().unwrap()).collect();
    assert_eq!(
        timeless,
        [
            "mlx5_0:1   TX    0.00 Gb/s         0 pkt/s  RX    0.00 Gb/s         0 pkt/s    0.0 drops/s  link 400 Gb/s",
            "  COUNTER         VALUE  DELTA  PER SECOND",
            "  link_downed     >=255      -           -",
            "  port_xmit_wait      5      0           0",
            "  symbol_error       12      0           0",
            "mlx5_10:1  TX       - Gb/s         - pkt/s  RX       - Gb/s         - pkt/s      - drops/s  (down)",
            "  no such counters",
        ]
    );
}

#[test]
fn a_line_names_the_errors_that_rose() {
    let tree = Tree::copy();
    let mut running = host_in(tree.0.path(), "mlx5_0").spawn();
    running.wait_for("a sample", |it| it.stdout().contains('\n'));
    tree.set("symbol_error", 19);
    running.wait_for("the error", |it| it.stdout().contains("drops/s  symbol_error +7  link"));
}

#[test]
fn groups_pick_counters_and_zeros_are_hidden_only_if_zero_everywhere() {
    let listed = |flags: &str, port: usize| {
        let sample = host(&format!("-s --format json {flags}")).run().exits(0).json();
        let counters = sample["ports"][port]["counters"].as_object().unwrap();
        counters.keys().cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(listed("--stats devstats", 0), "DRIVER_KernIntr");
    assert_eq!(listed("--stats COUNTERS", 0), "DcXmitFlits");
    assert_eq!(listed("--stats errors", 1), "link_downed symbol_error");
    assert_eq!(listed("--stats errors", 2), "symbol_error");
    assert_eq!(
        listed("--stats errors --zeros", 1),
        "link_downed out_of_buffer port_rcv_errors symbol_error"
    );
}

#[test]
fn ports_are_picked_by_device_port_or_interface() {
    let sample = host("-s --format json ens3f1 hfi1_0:1 mlx5_1/1").run().exits(0).json();
    assert_eq!(devices(&sample), ["hfi1_0", "mlx5_1", "mlx5_10"]);
}

#[test]
fn mistakes_are_named() {
    let empty = tempfile::tempdir().unwrap();
    for (program, message) in [
        (host("-s mlx5_7"), "named 'mlx5_7'; this host has hfi1_0:1, mlx5_0:1 (ib0), "),
        (host("-s --stats errors,eror"), "unknown group 'eror'; the groups are all, traffic"),
        (host("-s --stats mq"), "only the running job can report it"),
        (host("-s -m"), "-m goes with --roce"),
        (host("-s --rates"), "--rates goes with --merge"),
        (host("--count 0"), "from 1 to"),
        (host("-s -t 0"), "number of seconds"),
        (host_in(empty.path(), "-s"), "no RDMA port in"),
        (host_in(empty.path().join("typo"), "-s"), "typo: No such file"),
        (ibsweep(&["host", "--merge"]), "no port to merge"),
        (ibsweep(&["host", "--merge", "gone.json"]), "cannot read gone.json: No such file"),
    ] {
        let run = program.run().exits(2);
        assert!(run.stderr.contains(message) && run.stdout.is_empty(), "{message}: {run}");
    }
}

#[test]
fn sampling_faster_than_the_kernels_cache_gets_a_warning() {
    assert_eq!(host("-s").run().exits(0).stderr, "");
    assert!(host("-s -t 0.005").run().exits(0).stderr.contains("only every 12 ms"));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let mut running = host("").stdout(Stdio::piped()).spawn();
    drop(running.child.stdout.take());
    assert_eq!(running.wait().exits(0).stderr, "");
}

#[test]
fn samples_merge_from_files_and_stdin_and_hidden_zeros_still_count() {
    let tree = Tree::copy();
    let line = |name: &str, errors| {
        tree.set("symbol_error", errors);
        let mut sample = host_in(tree.0.path(), "-s --format json --stats errors ib0").run().json();
        sample["host"] = name.into();
        format!("{name}: {sample}\n")
    };
    let (file, piped) = (tree.0.path().join("file"), tree.0.path().join("piped"));
    fs::write(&file, line("n1", 0) + &line("n2", 7000)).unwrap();
    fs::write(&piped, line("n3", 4) + "n4: ssh exited with exit code 255\n").unwrap();
    let merge = ibsweep(&["host", "--merge", "-"]).arg(file).stdin(File::open(piped).unwrap());
    let run = merge.run().exits(3);
    assert_eq!(
        run.stdout,
        "Totals of 3 ports on 3 hosts\n\
         COUNTER       PORTS  MIN  MEDIAN    MAX  MIN AT                  MAX AT\n\
         link_downed       3  255     255    255  n1 mlx5_0:1 and 2 more  n1 mlx5_0:1 and 2 more\n\
         symbol_error      3    0       4  7,000  n1 mlx5_0:1             n2 mlx5_0:1\n"
    );
    assert!(run.stderr.contains("stdin, line 2: not a sample: n4: ssh exited"), "{run}");
}

#[test]
fn ten_thousand_hosts_merge() {
    let mut sample = host("-s --format json ib0").run().json();
    let line = |number: u32| {
        sample["host"] = format!("n{number}").into();
        sample["ports"][0]["counters"]["symbol_error"]["rate"] = (number * 7 % 10_000).into();
        format!("{number}: {sample}\n")
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, (0..10_000).map(line).collect::<String>()).unwrap();
    let merge = ibsweep(&["host", "--merge", "--rates", "--format", "json"]).arg(file.path());
    let summary = merge.run().exits(0).json();
    let row = &summary["counters"]["symbol_error"];
    assert_eq!((&summary["hosts"], &row["median"]), (&json!(10_000), &json!(4999.5)));
    assert_eq!((&row["min"]["host"], &row["max"]["host"]), (&json!("n0"), &json!("n2857")));
    assert_eq!(summary["counters"].as_object().unwrap().len(), 1);
}

#[test]
fn roce_lines_come_from_the_counters_of_the_right_names() {
    let dir = tempfile::tempdir().unwrap();
    let driver = dir.path().join("ethtool.so");
    let flags =
        ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", &fixture("host/ethtool.c"), "-o"];
    Program::new("cc", &flags).arg(&driver).run().exits(0);
    let roce = |flags: &str| host(&format!("--roce {flags}")).env("LD_PRELOAD", &driver).run();
    // The figures depend on the time taken, so they are checked against each other and then masked.
    let shape = |output: &str| {
        let figures: Vec<u64> =
            output.split_whitespace().filter_map(|it| it.parse().ok()).collect();
        assert!(figures.chunks(2).all(|pair| pair[0] / 2 == pair[1] && pair[1] > 0), "{output}");
        let mask = |word| {
            if str::parse::<u64>(str::trim_end_matches(word, 's')).is_ok() { "N" } else { word }
        };
        output.split_whitespace().map(mask).collect::<Vec<_>>().join(" ")
    };

    assert_eq!(shape(&roce("-s").exits(0).stdout), "ens3f0 | MiB/s | RX N | TX N");
    assert_eq!(
        shape(&roce("-ms mlx5_10").exits(0).stdout),
        "ens3f1 RX MiB/s: N ens3f1 TX MiB/s: N"
    );

    let run = roce("--count 3 leaving plain nowhere").exits(3);
    assert_eq!(shape(&run.stdout), "--- N --- leaving | MiB/s | RX N | TX N --- N --- --- N ---");
    let messages: Vec<_> = run.stderr.lines().collect();
    assert!(
        messages[0].starts_with("ibsweep: plain: its driver has no RDMA byte counters"),
        "{run}"
    );
    assert_eq!(
        messages[1..],
        ["nowhere", "leaving"].map(|it| format!("ibsweep: {it}: no such interface"))
    );
}

#[test]
fn roce_says_what_the_real_kernel_lacks() {
    let args = ["-Urn", BINARY, "host", "--roce", "-s", "lo", "ens3f0"];
    let run = Program::new("unshare", &args).run().exits(2);
    assert!(run.stderr.contains("lo: its driver has no RDMA byte counters"), "{run}");
    assert!(run.stderr.contains("ens3f0: no such interface"), "{run}");
}

#[test]
fn the_live_view_marks_an_error_and_gives_the_terminal_back() {
    let tree = Tree::copy();
    let sysfs = tree.0.path().to_str().unwrap();
    let mut tmux = Tmux::ibsweep(&["host", "-t", "0.05", "--sysfs", sysfs, "ib0"]);
    tmux.wait_for("mlx5_0:1 (ib0): all, 7 of 9 counters");
    tree.set("port_rcv_errors", 3);
    tmux.wait_for("*port_rcv_errors");
    tmux.run(&["resize-window", "-x50", "-y30"]);
    tmux.run(&["send-keys", "s"]);
    tmux.wait_for("traffic, 4 of 9 counters");
    tmux.run(&["send-keys", "q"]);
    tmux.assert_restored();
}
