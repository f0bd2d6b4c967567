//! What `iblinkinfo` and `ibqueryerrors` print. `tests/it/files.rs` has the real programs' output.

use super::*;
use crate::model::{Counter::*, Width};

#[test]
fn iblinkinfo_gives_links_with_their_states_and_what_they_could_be() {
    let text = fixture_text("tiny.iblinkinfo");
    let scan = parse_scan(text.as_bytes()).unwrap();
    assert_eq!(
        outline(&scan),
        [
            "ca login mlx5_0 port 1 100001 lid 1 active 2x HDR > leaf port 1",
            "switch leaf port 1 200000 lid 2 active 2x HDR > login mlx5_0 port 1",
            "switch leaf port 2 200000 lid 2 active 4x QDR > store \"a\" mlx5_0 port 2",
            "switch leaf port 3 200000 lid 2 down  > ",
            "switch leaf port 4 200000 lid 2 init 4x EDR > spine port 17",
        ]
    );
    let best = |port: usize| {
        let supported = scan.node(LEAF).unwrap().ports[port].link.supported;
        (supported.best_width().unwrap(), supported.best_speed().unwrap())
    };
    assert_eq!(
        [0, 1, 3].map(best),
        [(Width::X4, Speed::Hdr), (Width::X4, Speed::Fdr10), (Width::X4, Speed::Edr)]
    );
    assert_eq!(scan.problems.len(), 1);
    for bytes in saved_elsewhere(&text) {
        assert_eq!(parse_scan(&bytes).as_ref(), Ok(&scan));
    }
    assert_eq!(parse_scan(text.replace("  ", "\u{a0}\u{a0}").as_bytes()).as_ref(), Ok(&scan));
    assert_refused(parse_scan(&text.as_bytes()[..text.len() - 20]), Some(7), "cut short");
}

#[test]
fn ibqueryerrors_gives_only_the_counters_that_it_prints() {
    let text = fixture_text("tiny.ibqueryerrors");
    let scan = parse_scan(text.as_bytes()).unwrap();
    let counters =
        scan.ports().map(|(_, port)| Vec::from_iter(port.reading().unwrap().counters.iter()));
    assert_eq!(
        Vec::from_iter(counters),
        [
            vec![(ReceiveErrors, 70_000), (LocalPhysicalErrors, 5)],
            vec![(SymbolErrors, 65_535)],
            vec![(TransmitDiscards, 9), (HeadOfQueueDiscards, 7)],
        ]
    );
    let (_, port) = scan.port(PortId { node: LEAF, port: PortNumber(1) }).unwrap();
    assert!(port.reading().unwrap().counters.is_saturated(SymbolErrors));
    assert_eq!(scan.port_label(port.peer.unwrap()), "login mlx5_0 port 1");
    for bytes in saved_elsewhere(&text) {
        assert_eq!(parse_scan(&bytes).as_ref(), Ok(&scan));
    }
    let cut = &text[..text.find("0000 (").unwrap()];
    assert_refused(parse_scan(cut.as_bytes()), Some(7), "COUNTER == VALUE");
}
