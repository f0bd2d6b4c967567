//! `ibsweep link`.

use super::{Site, assert_has};

#[test]
fn the_work_order_has_both_ends_and_commands_that_reach_the_port() {
    let site = Site::new();
    site.0.inject("leaf0", 7, "SymbolErrorCounter", 5000);
    let run = site.ibsweep("link leaf0:7").exits(1);
    assert!(run.requests.iter().all(|request| !request.is_set()));
    let lid = site.0.lid("leaf0", 7);
    let parts = ["leaf0 port 7 <-> spine0 port 2", "SymbolErrorCounter 5,000", "link-errors"];
    assert_has(&run.stdout, &parts);
    assert_has(
        &run.stdout,
        &["1 other link joins", &format!("\nmlxlink -d lid-{lid},ibsim0,1 -p 7 ")],
    );

    // The spine's end is the one that stays in reach.
    let line = run.stdout.lines().find(|line| line.ends_with(" 2 disable")).expect(&run.stdout);
    let pasted = site.0.program("sh", &["-c", line]).logged().run().exits(0);
    assert_has(&pasted.stdout, &[&format!("Lid {} port 2", site.0.lid("spine0", 2))]);
    assert!(pasted.requests.iter().any(|request| request.is_set()), "{pasted}");

    assert!(!site.ibsweep("link node00").exits(0).stdout.contains("disable"));
    assert_has(&site.ibsweep("link node01").exits(2).stderr, &["more than one port"]);
    site.ibsweep("link leaf0:99").exits(2);
}

#[test]
fn a_dead_link_is_found_by_either_end() {
    let site = Site::new();
    site.cron();
    site.change(&["Unlink \"leaf1\"[4]"]);
    (0..2).for_each(|_| _ = site.cron());
    for end in ["leaf1:4", "node04?mlx5_1"] {
        let run = site.ibsweep(&format!("link {end} --scan last.json")).exits(1);
        assert_has(
            &run.stdout,
            &["end       node04 mlx5_1 port 1", "end       leaf1 port 4", "open since"],
        );
    }
}

#[test]
fn an_open_finding_is_shown_after_a_run_that_left_its_cable_out() {
    let site = Site::new();
    site.cron();
    site.0.inject("leaf1", 4, "SymbolErrorCounter", 5000);
    site.cron();
    site.ibsweep("--only leaf0:1 --since last.json --save last.json").exits(0);
    let run = site.ibsweep("link leaf1:4 --scan last.json").exits(1);
    assert_has(&run.stdout, &["leaf1 port 4 <-> node04 mlx5_1 port 1", "5,000 symbol errors"]);
    assert_has(&run.stdout, &["5,000 in all"]);
    site.ibsweep("link leaf1:3 --scan last.json").exits(0);
}
