//! What a run could not read, or left out, never passes for checked in its file.

use super::{Site, assert_has};
use crate::support::words;

#[test]
fn what_could_not_be_read_stays_unchecked_until_a_run_reads_it() {
    let site = Site::new();
    let check =
        |host: &str| site.ibsweep(&format!("check --sysfs sys --scan last.json --host {host}"));
    let cron = |flags: &str| {
        site.0.ibsweep(&words(&format!("--since last.json --save last.json {flags}")))
    };
    let show = || site.ibsweep("show last.json --alert open");
    let silent = site.0.lid("node03 mlx5_1", 1).to_string();
    for fault in [("MUTE", &*silent), ("DEAF_EVERY", "2")] {
        cron("-t 200").run().exits(0);
        cron("-t 100 --rediscover 0").wire(fault.0, fault.1).run().exits(3);
        let statuses = || Vec::from_iter((0..5).map(|it| check(&format!("node0{it}")).status));
        let after_failure = statuses();
        assert!(after_failure.contains(&3) && after_failure.contains(&0), "{after_failure:?}");
        for _ in 0..2 {
            cron("--only leaf0:7").run().exits(0);
            assert_eq!(statuses(), after_failure);
            assert_has(&show().exits(3).stderr, &["the last run that tried could not read"]);
        }
        cron("--only node*").run().exits(0);
        assert_eq!(statuses(), [0; 5]);
        show().exits(0);
    }
}

#[test]
fn no_narrowed_run_makes_the_rest_of_its_file_young() {
    let site = Site::new();
    for flags in ["--switch", "--ca", "--only leaf0"] {
        site.cron();
        site.pass_hours(4);
        site.ibsweep(&format!("--since last.json --save last.json {flags}")).exits(0);
        site.ibsweep("show last.json --max-age 5h").exits(0);
        assert_has(&site.ibsweep("show last.json --max-age 2h").exits(3).stderr, &["4.0 h old"]);
    }
}

#[test]
fn a_scope_on_a_narrowed_file_takes_in_the_cables_that_its_last_run_left_out() {
    let site = Site::new();
    let cron = |flags: &str| {
        site.0.ibsweep(&words(&format!("--since last.json --save last.json {flags}")))
    };
    let show = |flags: &str| site.ibsweep(&format!("show last.json --only {flags}"));
    site.cron();
    cron("-t 100").wire("MUTE", site.0.lid("node03 mlx5_1", 1)).run().exits(3);
    site.pass_hours(4);
    cron("--only leaf0:2 --only leaf0:3").run().exits(0);
    show("node03 --alert open").exits(3);
    show("node02 --alert open").exits(0);
    assert_has(&show("node02 --max-age 2h").exits(3).stderr, &["4.0 h old"]);
    show("leaf0:2 --max-age 2h").exits(0);
    cron("--switch").run().exits(0);
    site.ibsweep("link leaf1:3 --scan last.json").exits(3);
    site.ibsweep("link leaf1:2 --scan last.json").exits(0);
}

#[test]
fn a_silent_physical_layer_and_what_the_legacy_format_leaves_out_count_too() {
    let site = Site::new();
    let check =
        |host: &str| site.ibsweep(&format!("check --sysfs sys --scan last.json --host {host}"));
    site.0.add_registers();
    site.0.set_quirk("node03 mlx5_1", "key", &0x1234_u64.to_be_bytes());
    site.ibsweep("--since last.json --save last.json --phy -t 100").exits(3);
    check("node03").exits(3);
    check("node02").exits(0);
    site.change(&["Unlink \"leaf1\"[2]"]);
    site.ibsweep("--since last.json --save last.json --format legacy --only leaf1:2");
    assert_has(&check("node02").exits(1).stdout, &["link-missing"]);
}

#[test]
fn a_target_that_hangs_does_not_keep_the_others_from_being_read() {
    let site = Site::new();
    site.cron();
    let targets = (1..5).flat_map(|host| [0, 1].map(|it| format!(" --only node0{host}?mlx5_{it}")));
    let flags = format!(
        "--since last.json --alert open -t 100 --rediscover 0{}",
        targets.collect::<String>()
    );
    let run = site.0.ibsweep(&words(&flags)).wire("DEAF_EVERY", 2).run().exits(3);
    assert_has(&run.stderr, &["was not reached"]);
    assert!(!run.stdout.contains(" 0 ports read"), "{run}");
}

#[test]
fn a_hung_adapter_of_a_named_host_is_a_problem_in_every_round_and_never_a_missing_link() {
    let site = Site::new();
    site.cron();
    let hosts = (1..5).map(|host| format!(" --only node0{host}")).collect::<String>();
    let run = |line: &str| {
        let line = format!("{line} -t 100 --format json{hosts}");
        // This makes one adapter of some hosts hang, and both of none.
        site.0.ibsweep(&words(&line)).wire("DEAF_EVERY", 4).run()
    };
    let rounds = run("watch --save last.json --interval 0.2 --count 4").stdout;
    assert_eq!(rounds.matches(r#""verdict":"incomplete""#).count(), 4, "{rounds}");
    assert!(!rounds.contains("link-missing"), "{rounds}");
    run("--since last.json --rediscover 0").exits(3);
}
