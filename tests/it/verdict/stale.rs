//! Counts from before an earlier run are not reported as new.

use super::{cron, findings, live, small_lab};

#[test]
fn discard_details_from_before_a_clear_do_not_make_a_reboot_critical() {
    let lab = small_lab();
    lab.inject("leaf001", 3, "PortXmitDiscards", 9000);
    lab.inject("leaf001", 3, "PortXmitDiscardDetails.PortSwHOQLifetimeLimitDiscards", 9000);
    cron(&lab, "-k").run().exits(1);
    // A port with no discards has no details read, so this run's scan holds none.
    cron(&lab, "").run().exits(0);

    lab.inject("leaf001", 3, "LinkDownedCounter", 1);
    lab.inject("leaf001", 3, "PortXmitDiscards", 2000);
    lab.inject("leaf001", 3, "PortXmitDiscardDetails.PortInactiveDiscards", 2000);
    for program in [cron(&lab, ""), live(&lab, "--format json")] {
        let report = program.run().json();
        assert_eq!(findings(&report), ["info link-downed leaf001:3 node00010:1"]);
        assert_eq!(report["verdict"], "clean");
    }
}
