//! `ibsweep check`.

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
        (down, "", 1, "mlx5_1 port 1 is down (polling)"),
        (down, "--adapters 2", 1, "mlx5_1 port 1 is down"),
        (down, "--adapters 1", 0, "1 port active"),
        (down, "--scan absent", 1, "is down"),
        ("mlx5_1/ports/1/state=2: INIT", "", 1, "in state init"),
        ("mlx5_1/ports/1/lid=0xffff", "", 1, "has no LID"),
        ("mlx5_1/ports/1/lid=0x0", "", 1, "has no LID"),
        ("mlx5_1/ports/1/lid=", "", 0, "fit"),
        ("mlx5_1/ports/1/rate=100 Gb/sec (1X NDR)", "", 1, "runs at 100 Gb/sec (1X NDR)"),
        (slow, "", 0, "fit"),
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
