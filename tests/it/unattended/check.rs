//! `ibsweep check`.

use std::fs;
use std::os::unix::fs::symlink;

use super::{Site, assert_has};
use crate::support::{ibsweep, sysfs};

#[test]
fn a_host_is_judged_by_its_own_infiniband_ports() {
    let down = "mlx5_1/ports/1/state=1: DOWN;mlx5_1/ports/1/phys_state=2: Polling";
    let slow = "mlx5_1/ports/1/rate=200 Gb/sec (2X NDR)";
    for (files, flags, status, words) in [
        ("", "", 0, "fit: 2 ports active"),
        ("", "--adapters 2 --rate 400", 0, "fit"),
        ("", "--adapters 3", 1, "only 2 of 3 adapters found"),
        (down, "", 1, "mlx5_1 port 1 is down, polling"),
        (down, "--adapters 2", 1, "mlx5_1 port 1 is down"),
        (down, "--adapters 1", 0, "1 port active"),
        (down, "--scan absent", 1, "is down"),
        ("mlx5_1/ports/1/state=2: INIT", "", 1, "in state init"),
        ("mlx5_1/ports/1/lid=0xffff", "", 1, "has no LID"),
        ("mlx5_1/ports/1/lid=0x0", "", 1, "has no LID"),
        ("mlx5_1/ports/1/lid=", "", 0, "fit"),
        ("mlx5_1/ports/1/rate=100 Gb/sec (1X NDR)", "", 1, "runs at 100 Gb/sec, 1X NDR"),
        (slow, "", 1, "mlx5_1 port 1 runs at 200 Gb/sec, 2X NDR, but mlx5_0 at 400"),
        (slow, "--rate 200", 0, "fit"),
        (&format!("{slow};mlx5_1/board_id=MT_1"), "", 0, "fit"),
        (&format!("{slow};mlx5_1/ports/1/sm_lid=0x7"), "", 0, "fit"),
        (&format!("{slow};mlx5_1/board_id=NVD0000000079"), "--adapters 2", 1, "only 1 of 2"),
        ("mlx5_1/device/max_link_width=16;mlx5_1/device/current_link_width=8", "", 1, "x8 of x16"),
        (slow, "--rate 400", 1, "below 400"),
        ("mlx5_1/ports/1/rate=", "--rate 400", 1, "an unknown rate"),
        (&format!("{down};mlx5_1/ports/1/link_layer=Ethernet"), "", 0, "1 port active"),
        (&format!("{slow};mlx5_1/device/vpd=SMDL=SW_MNG"), "--rate 400", 0, "1 port active"),
        ("mlx5_1/device/vpd=SMDL=SW_MNG", "--adapters 2", 1, "only 1 of 2"),
        ("mlx5_1/ports/1/state=", "", 3, "cannot read the state of mlx5_1:1"),
        ("", "--scan absent", 3, "absent"),
        ("", "--sysfs absent", 3, "cannot read absent"),
        ("", "--sysfs class", 1, "no adapter was found"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        sysfs::healthy(dir.path(), 2);
        for (file, text) in files.split(';').filter_map(|it| it.split_once('=')) {
            sysfs::set(dir.path(), file, text);
        }
        let args = ["check", "--sysfs", "."].into_iter().chain(flags.split_whitespace());
        let run = ibsweep(&Vec::from_iter(args)).dir(&dir).run().exits(status);
        assert!(run.stdout.contains(words) && run.stdout.lines().count() == 1, "{files}: {run}");
    }
}

#[test]
fn planes_and_spare_virtual_functions_do_not_count() {
    let dir = tempfile::tempdir().unwrap();
    let (root, devices) = (dir.path(), dir.path().join("class/infiniband"));
    sysfs::healthy(root, 2);
    sysfs::set(root, "mlx5_0/ports/1/cap_mask", "0xa651ec48");
    sysfs::set(root, "smi0/ports/1/state", "2: INIT");
    symlink("../mlx5_0/device", devices.join("smi0/device")).unwrap();
    sysfs::set(root, "mlx5_1/ports/1/state", "1: DOWN");
    symlink("../../mlx5_0/device", devices.join("mlx5_1/device/physfn")).unwrap();
    assert_has(&ibsweep(&["check", "--sysfs", "."]).dir(root).run().exits(0).stdout, &["1 port"]);
}

#[test]
fn a_saved_scan_vouches_only_for_what_it_has_read_lately() {
    let site = Site::new();
    let check = |flags: &str| site.ibsweep(&format!("check --sysfs sys --scan last.json {flags}"));
    let cron = |flags: &str| site.ibsweep(&format!("--since last.json --save last.json{flags}"));
    cron("").exits(0);
    assert!(check("--host node01").exits(0).requests.is_empty());
    assert_has(&check("--host node99").exits(3).stdout, &["no adapter of node99"]);

    // The site's known problems hold, and a narrowed run hides nothing.
    site.0.write("known", "leaf0:1");
    (1..=2).for_each(|port| site.0.inject("leaf0", port, "SymbolErrorCounter", 5000));
    cron(" --ignore known").exits(1);
    site.pass_hours(3);
    cron(" --only node03").exits(0);
    check("--host node01").exits(0);
    check("--host NODE02.example.org").exits(1);
    check("--host node03 --max-age 2h").exits(0);
    assert_has(
        &check("--host node01 --max-age 2h").exits(3).stdout,
        &["for node01, the scan is 3.0 h"],
    );

    let silent = site.0.lid("node03 mlx5_1", 1);
    let flags = ["--since", "last.json", "--save", "last.json", "-t", "100"];
    site.0.ibsweep(&flags).wire("MUTE", silent).run().exits(3);
    assert_has(&check("--host node03").exits(3).stdout, &["could not read every cable"]);
    check("--host node04").exits(0);

    // Without a name, the host is found by its adapters.
    let report = site.ibsweep("--format json").json();
    let guid = crate::support::json_node(&report, "node02 mlx5_0")["guid"].as_str().unwrap();
    let groups = [2, 6, 10, 14].map(|start| &guid[start..start + 4]);
    sysfs::set(&site.0.dir().join("sys"), "mlx5_0/node_guid", &groups.join(":"));
    check("--adapters 8").exits(1);

    site.pass_hours(30 * 24);
    assert_has(&check("--host node02").exits(3).stdout, &["30.0 d old"]);
}

/// Writes files below `root`, each as `path=text`, or as `path>target` for a link.
fn lay_out(root: &std::path::Path, files: &str) {
    for file in files.split(';') {
        let (name, text) = file.split_once(['=', '>']).unwrap();
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match file.contains('>') {
            true => symlink(root.join(text), path).unwrap(),
            false => fs::write(path, text).unwrap(),
        }
    }
}

#[test]
fn a_pcie_link_is_held_against_both_its_ends_up_to_the_root() {
    let places =
        ["devices/root", "devices/root/up", "devices/root/up/down", "devices/root/up/down/card"];
    for (links, status, words) in [
        (["32:32", "32:32", "32:32", "32:32"], 0, "fit"),
        // A card in an older slot, behind a switch whose two ports share no link.
        (["32:32", "32:32", "16:16", "16:32"], 0, "fit"),
        (["32:32", "32:32", "16:32", "16:32"], 1, "PCIe link that runs at 16 of 32 GT/s"),
        (["8:32", "8:32", "32:32", "32:32"], 1, "PCIe link at up that runs at 8 of 32 GT/s"),
        (["32:32", "32:32", "32:32", "Unknown:32"], 0, "fit"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        sysfs::healthy(dir.path(), 1);
        fs::remove_dir_all(dir.path().join("class/infiniband/mlx5_0/device")).unwrap();
        for (place, (now, best)) in places.iter().zip(links.map(|it| it.split_once(':').unwrap())) {
            let speeds = format!(
                "{place}/current_link_speed={now} GT/s PCIe;{place}/max_link_speed={best}.0 GT/s"
            );
            lay_out(
                dir.path(),
                &format!("{speeds};{place}/current_link_width=16;{place}/max_link_width=16"),
            );
        }
        lay_out(dir.path(), &format!("class/infiniband/mlx5_0/device>{}", places[3]));
        assert_has(
            &ibsweep(&["check", "--sysfs", "."]).dir(&dir).run().exits(status).stdout,
            &[words],
        );
    }
}

#[test]
fn a_card_without_an_rdma_device_is_lost_unless_something_else_has_it() {
    for (files, status) in [
        ("C/class=0x020700", 1),
        ("C/class=0x020000", 0),
        ("C/class=0x020700;C/driver>drivers/vfio-pci", 0),
        ("C/class=0x020700;C/physfn>bus", 0),
        ("C/class=0x020700;C/driver>drivers/mlx5_core", 1),
        ("C/class=0x020700;C/driver>drivers/mlx5_core;C/mlx5_core.rdma.1/uevent=", 0),
    ] {
        let dir = tempfile::tempdir().unwrap();
        sysfs::healthy(dir.path(), 1);
        lay_out(
            dir.path(),
            &format!("C/vendor=0x15b3;{files}").replace("C/", "bus/pci/devices/0000:3b:00.0/"),
        );
        let run = ibsweep(&["check", "--sysfs", "."]).dir(&dir).run().exits(status);
        assert_eq!(run.stdout.contains("the card at 0000:3b:00.0 has no RDMA device"), status == 1);
    }
}

#[test]
fn errors_and_link_downs_count_from_the_note_and_old_totals_do_not() {
    let dir = tempfile::tempdir().unwrap();
    sysfs::healthy(dir.path(), 2);
    let set = |file: &str, value: &str| {
        sysfs::set(dir.path(), &format!("mlx5_1/ports/1/counters/{file}"), value)
    };
    let check =
        || ibsweep(&["check", "--sysfs", "."]).dir(&dir).env("XDG_RUNTIME_DIR", dir.path()).run();
    set("symbol_error", "50000");
    set("link_downed", "180");
    check().exits(0);
    set("symbol_error", "50003");
    check().exits(0);
    set("link_downed", "181");
    assert_has(&check().exits(1).stdout, &["mlx5_1 port 1 has link-flapping: went down 1 time"]);
    check().exits(1);
    set("link_downed", "0");
    check().exits(0);
    set("symbol_error", "60000");
    assert_has(&check().exits(1).stdout, &["link-errors: 9,997 symbol errors"]);
}

#[test]
fn errors_that_rise_while_it_looks_need_no_note() {
    let dir = tempfile::tempdir().unwrap();
    sysfs::healthy(dir.path(), 1);
    let counters = dir.path().join("class/infiniband/mlx5_0/ports/1/counters");
    sysfs::set(dir.path(), "mlx5_0/ports/1/counters/symbol_error", "1");
    let (mut check, mut count) = (ibsweep(&["check", "--sysfs", "."]).dir(&dir).spawn(), 1);
    check.wait_for("its verdict", |check| {
        count += 1000;
        fs::write(counters.join("next"), count.to_string()).unwrap();
        fs::rename(counters.join("next"), counters.join("symbol_error")).unwrap();
        !check.stdout().is_empty()
    });
    assert_has(&check.wait().exits(1).stdout, &["link-errors"]);
}

#[test]
fn a_file_that_never_answers_gives_cannot_tell() {
    let dir = tempfile::tempdir().unwrap();
    sysfs::healthy(dir.path(), 1);
    crate::support::fifo(dir.path());
    let run = ibsweep(&["check", "--sysfs", ".", "--scan", "fifo"]).dir(&dir).run().exits(3);
    assert_has(&run.stdout, &["cannot be checked: a file has not answered for 8 s"]);
}

#[test]
fn only_the_beginning_of_a_saved_scan_is_read_and_it_says_what_the_whole_does() {
    let site = Site::new();
    site.cron();
    site.0.inject("leaf1", 2, "SymbolErrorCounter", 5000);
    site.cron();
    let text = fs::read_to_string(site.0.dir().join("last.json")).unwrap();
    let (hosts, nodes) = (text.find("\"hosts\":").unwrap(), text.find("\"nodes\":").unwrap());
    site.0.write("beginning.json", &text[..nodes]);
    site.0.write("rest.json", format!("{}{}", &text[..hosts], &text[nodes..]));
    for (host, status) in [("node01", 0), ("node02", 1), ("node99", 3)] {
        let check = |file| {
            site.ibsweep(&format!("check --sysfs sys --host {host} --scan {file}"))
                .exits(status)
                .stdout
        };
        assert_eq!(check("beginning.json"), check("rest.json"));
    }
}

#[test]
fn a_host_that_is_back_is_not_drained_for_the_time_that_it_was_down() {
    let site = Site::new();
    site.cron();
    site.change(&["Unlink \"leaf0\"[4]", "Unlink \"leaf1\"[4]"]);
    assert_has(&site.cron(), &["node04 is down"]);
    assert_has(
        &site.ibsweep("check --sysfs sys --host node04 --scan last.json").exits(0).stdout,
        &["back since"],
    );
    // With one of its two adapters it is not back.
    sysfs::healthy(&site.0.dir().join("half"), 1);
    assert_has(
        &site.ibsweep("check --sysfs half --host node04 --scan last.json").exits(1).stdout,
        &["is gone"],
    );
}

#[test]
fn congestion_drains_nobody() {
    let site = Site::new();
    let scan = || {
        site.ibsweep(
            "--since last.json --save last.json --threshold PortXmitWait=10 --format hosts",
        )
    };
    scan().exits(0);
    site.0.inject("leaf0", 1, "PortXmitWait", 5000);
    assert_eq!(scan().exits(1).stdout, "\n");
    site.ibsweep("check --sysfs sys --host node01 --scan last.json").exits(0);
}
