//! Which attributes are read from which device, and the values that come of them.

use super::*;
use crate::state::Baseline;
use crate::wire::Redirect;

const ADAPTERS: [Device; 4] =
    [Device::INFINIHOST, Device::CONNECTX_3, Device::CONNECTX_5, Device::CONNECTX_6];

/// The small tree with one more adapter, whose counters are all zero.
fn with_adapter(device: Device) -> (Lab, SimPort) {
    let tree = Tree::small();
    let end = tree.attach(device);
    (tree.lab, end)
}

fn counters(lab: &Lab, options: Options, end: SimPort) -> Counters {
    let scan = scan_with(lab, options);
    assert_exact(lab, &scan);
    port(lab, &scan, end).reading().unwrap().counters.clone()
}

fn gets(lab: &Lab, attribute: CounterAttribute) -> usize {
    lab.count(|seen| matches!(seen.query, Query::Get(asked, _) if asked == attribute))
}

fn redirect_to(lid: u16) -> Redirect {
    Redirect {
        lid: Lid(lid),
        queue_pair: 0x55,
        service_level: 6,
        p_key: 0xFFFF,
        q_key: 0x8001_0000,
    }
}

#[test]
fn values_come_back_exactly() {
    for value in [1, 100, 101, 65_535, (1 << 32) + 5, (1 << 53) + 1, u64::MAX - 39] {
        for (device, errors, data) in [
            (Device::INFINIHOST, value.min(65_535), value.min(u32::MAX.into())),
            (Device::CONNECTX_3, value.min(65_535), value),
            (Device::CONNECTX_5, value.min(65_535), value),
            (Device::CONNECTX_6, value, value),
        ] {
            let (lab, end) = with_adapter(device);
            add(&lab, end, SymbolErrors, value);
            add(&lab, end, ReceiveData, value);
            let found = counters(&lab, Options::default(), end);
            assert_eq!(
                (found.get(SymbolErrors), found.get(ReceiveData)),
                (Some(errors), Some(data))
            );
            let is_full = value >= 65_535 && !device.capabilities.has_wide_errors();
            assert_eq!(found.is_saturated(SymbolErrors), is_full);
        }
    }
}

#[test]
fn an_error_in_one_copy_only_is_not_missed() {
    let (lab, end) = with_adapter(Device::CONNECTX_6);
    lab.with(|fabric| {
        fabric.meter(end).narrow[SymbolErrors as usize] = 65_535;
        fabric.meter(end).wide[LinkDowned as usize] = 300;
    });
    let found = counters(&lab, Options::default(), end);
    assert_eq!((found.get(SymbolErrors), found.get(LinkDowned)), (Some(65_535), Some(300)));
    assert_eq!(found.saturated(), CounterSet::of(&[SymbolErrors]));
}

#[test]
fn a_counter_that_a_device_lacks_is_absent() {
    let optional = CounterSet::of(&[TransmitWait, Qp1Dropped, UnicastTransmitPackets]);
    let offered: [&[Counter]; 4] = [
        &[],
        &[TransmitWait],
        &[UnicastTransmitPackets],
        &[TransmitWait, Qp1Dropped, UnicastTransmitPackets],
    ];
    for (device, offered) in ADAPTERS.into_iter().zip(offered) {
        let (lab, end) = with_adapter(device);
        assert_eq!(
            counters(&lab, Options::default(), end).present() & optional,
            CounterSet::of(offered)
        );
    }
}

#[test]
fn each_agent_tells_its_capabilities_once_and_each_port_is_read_once() {
    let (lab, _) = with_adapter(Device::INFINIHOST);
    scan(&lab);
    assert_eq!(lab.count(|seen| seen.query == Query::ClassPortInfo), 15);
    assert_eq!(
        (gets(&lab, CounterAttribute::Narrow), gets(&lab, CounterAttribute::Extended)),
        (39, 38)
    );
    assert_eq!(lab.count(is_performance), 15 + 39 + 38);
}

#[test]
fn details_are_read_only_where_they_have_something_to_explain() {
    let asked = |details, counter| {
        let (lab, end) = with_adapter(Device::CONNECTX_6);
        add(&lab, end, counter, 5);
        let present = counters(&lab, Options { details, ..Options::default() }, end).present();
        let found =
            [LocalPhysicalErrors, InactiveDiscards].map(|it| usize::from(present.contains(it)));
        let attributes = [CounterAttribute::ReceiveDetails, CounterAttribute::DiscardDetails];
        assert_eq!(attributes.map(|attribute| gets(&lab, attribute)), found);
        found
    };
    assert_eq!(asked(Details::WithErrors, SymbolErrors), [0, 0]);
    assert_eq!(asked(Details::WithErrors, ReceiveErrors), [1, 0]);
    assert_eq!(asked(Details::WithErrors, TransmitDiscards), [0, 1]);
    assert_eq!(asked(Details::WhenDeciding, TransmitDiscards), [0, 1]);
    assert_eq!(asked(Details::WhenDeciding, RelayErrors), [1, 0]);
    assert_eq!(asked(Details::Never, TransmitDiscards), [0, 0]);
}

#[test]
fn optional_counters_that_are_refused_or_faked_are_absent_and_no_problem() {
    let claims_rs_fec = Device { details: false, fec_mode: None, ..Device::CONNECTX_6 };
    for device in [
        claims_rs_fec,
        Device { has_mlx5_quirks: true, tick: None, ..claims_rs_fec },
        Device::CONNECTX_5,
    ] {
        let (lab, end) = with_adapter(device);
        lab.with(|fabric| fabric.fill_counters(1));
        let found = counters(&lab, thorough(), end);
        assert_eq!(found.present() & (CounterSet::DETAILS | CounterSet::FEC), CounterSet::EMPTY);
        let asks_fec = |seen: &Seen| seen.query == Query::Get(CounterAttribute::Fec, PortNumber(1));
        assert_eq!(lab.count(|seen| seen.goes_to(end.node) && asks_fec(seen)), 1);
    }
}

#[test]
fn an_optional_attribute_that_was_asked_for_and_stays_silent_is_a_problem() {
    for attribute in [CounterAttribute::DiscardDetails, CounterAttribute::Fec] {
        let (lab, end) = with_adapter(Device::CONNECTX_6);
        add(&lab, end, TransmitDiscards, 5);
        lab.lose(move |seen| {
            seen.goes_to(end.node) && seen.query == Query::Get(attribute, PortNumber(1))
        });
        assert_exact(&lab, &scan(&lab));
        let scan = scan_with(&lab, thorough());
        assert_eq!(problem_ports(&scan), ["extra port 1"]);
        assert_eq!(port(&lab, &scan, end).total(TransmitDiscards), Some(5));
    }
}

#[test]
fn fec_counters_are_read_in_the_layout_of_the_link() {
    let by_port = CounterSet::FEC;
    let by_lane = by_port - CounterSet::of(&[FecCorrectedSymbols]);
    let in_mode = |mode| Device { fec_mode: Some(mode), ..Device::CONNECTX_6 };
    for (device, expected) in [
        (Device::CONNECTX_3, by_lane),
        (in_mode(1), by_lane),
        (in_mode(2), by_port),
        (in_mode(4), by_port),
        (in_mode(3), CounterSet::EMPTY),
        (Device::QUANTUM, by_port),
        (Device::SWITCHX, by_lane),
    ] {
        let (lab, end) = with_adapter(device);
        lab.with(|fabric| fabric.fill_counters(1));
        assert_eq!(counters(&lab, Options::default(), end).present() & by_port, CounterSet::EMPTY);
        assert_eq!(gets(&lab, CounterAttribute::Fec), 0);
        assert_eq!(counters(&lab, thorough(), end).present() & by_port, expected, "{device:?}");
    }
}

#[test]
fn every_waiting_port_gets_its_agents_tick() {
    let tree = Tree::small();
    let (old_switch, lab) = (tree.attach(Device::SWITCHX), &tree.lab);
    lab.with(|fabric| fabric.fill_counters(1));
    let scan = scan_with(lab, Options { ticks: true, ..Options::default() });
    let tick = |end| port(lab, &scan, end).reading().unwrap().tick;
    assert_eq!(tick(old_switch), Some(31));
    assert_eq!([1, 2, 3, 4, 5].map(|number| tick(tree.leaves[0].port(number))), [Some(7); 5]);
}

#[test]
fn a_refusal_of_a_mandatory_attribute_is_a_problem() {
    for (query, is_read) in [
        (Query::ClassPortInfo, true),
        (Query::Get(CounterAttribute::Narrow, PortNumber(1)), false),
        (Query::Get(CounterAttribute::Extended, PortNumber(1)), true),
    ] {
        let (lab, end) = with_adapter(Device::CONNECTX_6);
        lab.intercept(move |_, seen| {
            (seen.goes_to(end.node) && seen.query == query)
                .then_some(Fate::Status(Status::UNSUPPORTED))
        });
        let scan = scan(&lab);
        assert_eq!(problem_ports(&scan), ["extra port 1"]);
        assert_mentions(&problems(&scan), "unsupported attribute");
        assert_eq!(port(&lab, &scan, end).reading().is_some(), is_read);
    }
}

#[test]
fn each_lid_is_asked_on_its_own_service_level() {
    let Tree { lab, hosts, leaves, .. } = filled_tree();
    lab.with(|fabric| {
        for (level, end) in (1..).zip([hosts[0].port(1), hosts[5].port(1), leaves[2].port(0)]) {
            fabric.port_mut(end).service_level = level;
        }
    });
    assert_exact(&lab, &scan(&lab));

    lab.forget_log();
    let scan = scan_with(&lab, Options { skip_sl: true, ..Options::default() });
    assert_eq!(lab.count(|seen| matches!(seen.query, Query::PathTable { .. })), 0);
    assert_eq!(lab.count(|seen| seen.address.service_level != 0), 0);
    assert_right_or_reported(&lab, &scan);
}

#[test]
fn without_path_records_the_scan_warns_and_goes_on() {
    for (refuses, manager) in [(false, Manager::IgnoresPaths), (true, Manager::Answers)] {
        let Tree { lab, .. } = filled_tree();
        lab.intercept(move |_, seen| {
            let fate = if refuses { Fate::Status(Status::Refused(0x700)) } else { Fate::Lost };
            matches!(seen.query, Query::PathTable { .. }).then_some(fate)
        });
        let scan = scan(&lab);
        assert_exact(&lab, &scan);
        assert_mentions(&scan.warnings, "SL 0");
        assert_eq!(scan.manager, manager);
    }
}

#[test]
fn a_redirect_is_followed_for_reading_and_clearing() {
    let Tree { lab, leaves, .. } = filled_tree();
    lab.with(|fabric| fabric.node_mut(leaves[1]).redirect = Some(redirect_to(900)));
    let mut sweeper = sweeper(&lab, thorough());
    let first = sweeper.scan().unwrap();
    assert_exact(&lab, &first);
    let again = sweeper.reread(&first).unwrap();
    assert_exact(&lab, &again);
    assert_eq!(clear(&mut sweeper, &again, ERRORS).ports, 38);
    assert_eq!(lab.with(|fabric| fabric.copies(leaves[1].port(2), SymbolErrors)), (0, 0));
}

#[test]
fn a_redirect_that_cannot_be_followed_is_a_problem() {
    let good = redirect_to(900);
    for redirect in
        [redirect_to(0), Redirect { queue_pair: 0, ..good }, Redirect { q_key: 5, ..good }]
    {
        let (lab, end) = with_adapter(Device::CONNECTX_6);
        lab.with(|fabric| fabric.node_mut(end.node).redirect = Some(redirect));
        let scan = scan(&lab);
        assert_eq!(problem_ports(&scan), ["extra port 1"]);
        assert_mentions(&problems(&scan), "redirect");
    }
}

#[test]
fn endless_redirects_end() {
    let (lab, end) = with_adapter(Device::CONNECTX_6);
    lab.intercept(move |fabric, seen| {
        let lid = fabric.lid(end).0;
        let next = Redirect { queue_pair: 1, service_level: 0, ..redirect_to(lid) };
        let info = crate::wire::ClassPortInfo { capabilities: Default::default(), redirect: next };
        let redirect = move |reply: &mut Vec<u8>| {
            reply[5] = 2;
            reply[64..].copy_from_slice(&info.emit());
        };
        (seen.goes_to(end.node) && is_performance(seen)).then(|| Fate::Altered(Box::new(redirect)))
    });
    assert_eq!(problem_ports(&scan(&lab)), ["extra port 1"]);
}

#[test]
fn reading_again_sees_the_rise_without_discovering_anything() {
    let Tree { lab, leaves, .. } = Tree::small();
    let end = leaves[1].port(4);
    lab.with(|fabric| {
        fabric.meter(end).flow(SymbolErrors, Flow::steady(3.0));
    });
    let mut sweeper = sweeper(&lab, Options::default());
    let first = sweeper.scan().unwrap();
    assert!(sweeper.pause(Duration::from_secs(10)));
    lab.forget_log();
    let second = sweeper.reread(&first).unwrap();
    assert_exact(&lab, &second);

    let [old, new] = [&first, &second].map(|scan| port(&lab, scan, end).reading().unwrap());
    let increase = Baseline::new(Arc::clone(old)).increase(new, false);
    assert_eq!((increase.get(SymbolErrors), increase.span.as_secs_f64().round()), (Some(30), 10.0));
    let leaves_home =
        |seen: &Seen| matches!(seen.query, Query::Directed(route, _) if !route.ports().is_empty());
    assert_eq!(lab.count(|seen| leaves_home(seen) || seen.query == Query::ClassPortInfo), 0);
}

#[test]
fn a_manager_is_missing_once_it_ignores_class_port_info_too() {
    let Tree { lab, .. } = Tree::small();
    let mut sweeper = sweeper(&lab, Options::default());
    let first = sweeper.scan().unwrap();
    lab.lose(|seen| matches!(seen.query, Query::PathTable { .. } | Query::SaClassPortInfo));
    let managers =
        [first.manager, sweeper.reread(&first).unwrap().manager, sweeper.scan().unwrap().manager];
    assert_eq!(managers, [Manager::Answers, Manager::Missing, Manager::Missing]);
}

#[test]
fn a_burst_between_the_reads_of_the_two_copies_is_in_both() {
    let (lab, end) = with_adapter(Device::CONNECTX_6);
    // Another tool has cleared the narrow copy, so the two never agree.
    lab.with(|fabric| fabric.meter(end).wide[SymbolErrors as usize] = 9000);
    let is_wide_read = move |seen: &Seen| {
        seen.reads() == Some(end) && matches!(seen.query, Query::Get(CounterAttribute::Extended, _))
    };
    lab.before(is_wide_read, move |fabric| _ = fabric.meter(end).add(SymbolErrors, 500));
    let copies = port(&lab, &scan(&lab), end).reading().unwrap().counters.copies(SymbolErrors);
    assert_eq!(copies, [Some(500), Some(9500)]);
}

#[test]
fn a_limit_has_its_counter_read_on_every_port_and_silence_is_then_a_problem() {
    for (counter, attribute) in [
        (LocalPhysicalErrors, CounterAttribute::ReceiveDetails),
        (HeadOfQueueDiscards, CounterAttribute::DiscardDetails),
        (FecUncorrectableBlocks, CounterAttribute::Fec),
    ] {
        let (lab, end) = with_adapter(Device::CONNECTX_6);
        add(&lab, end, counter, 500);
        let options = Options { limited: CounterSet::of(&[counter]), ..Options::default() };
        let scan = scan_with(&lab, options.clone());
        assert_eq!(
            (port(&lab, &scan, end).total(counter), scan.asked_for.contains(counter)),
            (Some(500), true)
        );
        lab.lose(move |seen| {
            seen.goes_to(end.node) && matches!(seen.query, Query::Get(it, _) if it == attribute)
        });
        assert_eq!(problem_ports(&scan_with(&lab, options)), ["extra port 1"]);
    }
}

#[test]
fn an_unknown_fec_mode_is_named_and_is_a_problem_under_a_limit() {
    let (lab, _) = with_adapter(Device { fec_mode: Some(14), ..Device::CONNECTX_6 });
    let flagged = scan_with(&lab, Options { fec: true, ..Options::default() });
    assert_mentions(&flagged.warnings, "FEC mode is not known");
    assert_eq!(problems(&flagged), [""; 0]);
    let limited =
        Options { limited: CounterSet::of(&[FecUncorrectableBlocks]), ..Options::default() };
    assert_eq!(problem_ports(&scan_with(&lab, limited)), ["extra port 1"]);
}
