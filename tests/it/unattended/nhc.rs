//! The script for NHC, under a stand-in that treats the reason as NHC 1.4.3 does.

use super::{Site, assert_has};
use crate::support::{Lab, sysfs, topology};

/// NHC sets its own `PATH`, passes the reason through `eval`, and resumes the node if no check fails.
const NHC: &str = r#"
PATH=/sbin:/usr/sbin:/bin:/usr/bin
ONLINE_NODE="echo resumed" OFFLINE_NODE="echo drained"
log() { :; }
die() { shift; eval $OFFLINE_NODE "'node'" "'$*'"; exit 1; }
. "$1"
eval "$2" && eval $ONLINE_NODE "'node'"
"#;

fn nhc(site: &Site, line: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/contrib/nhc/ibsweep.nhc");
    let run = site.0.program("bash", &["-c", NHC, "nhc", script, line]).run();
    assert_eq!(run.stderr, "");
    run.stdout
}

#[test]
fn a_node_is_drained_resumed_or_left_as_it_is() {
    let hostile = "x'$(touch pwned)'`touch pwned`";
    let site = Site::on(Lab::wide(&topology::rails().replace("leaf1", hostile)));
    let check = |flags: &str| {
        nhc(&site, &format!("IBSWEEP=./ibsweep check_ibsweep --sysfs sys --host node02 {flags}"))
    };
    site.cron();
    assert_eq!(check("--scan last.json"), "resumed node\n");
    site.0.inject("node02 mlx5_1", 1, "SymbolErrorCounter", 5000);
    site.cron();
    assert_has(
        &check("--scan last.json"),
        &["drained node InfiniBand: link-errors on node02 mlx5_1", "touch pwned"],
    );
    assert!(!site.0.dir().join("pwned").exists());

    site.pass_hours(3);
    assert_eq!(check("--scan last.json --max-age 2h"), "");
    sysfs::set(&site.0.dir().join("sys"), "mlx5_0/ports/1/state", "2: INIT");
    assert_has(&check("--scan last.json --max-age 2h"), &["drained", "in state init"]);

    assert_has(&check("--no-such-flag"), &["drained node ibsweep check cannot run, status 2"]);
    assert_has(&nhc(&site, "IBSWEEP=absent check_ibsweep"), &["cannot run, status 127"]);
}
