//! The exact command lines of programs that parse `ibqueryerrors`, and the shape that each needs.

use super::*;

/// A line such as `   GUID 0x1 port 3: [A == 1] [B == 2 (2.000)]`.
struct PortLine<'a> {
    guid: &'a str,
    port: &'a str,
    counters: Vec<(&'a str, u64)>,
}

fn port_line(line: &str) -> Option<PortLine<'_>> {
    let (guid, rest) = line.strip_prefix("   GUID 0x")?.split_once(" port ")?;
    let (port, rest) = rest.split_once(": [")?;
    let counters = rest.strip_suffix(']')?.split("] [").map(|entry| {
        let (name, value) = entry.split_once(" == ")?;
        Some((name, value.split(' ').next()?.parse().ok()?))
    });
    Some(PortLine { guid, port, counters: counters.collect::<Option<_>>()? })
}

/// Whether infiniband-exporter recognises this line of [`warnings`].
pub fn exporter_knows(line: &str) -> bool {
    let Some((origin, message)) =
        line.strip_prefix("ibwarn: [] ").and_then(|it| it.split_once(": "))
    else {
        return line.starts_with("src/query_smp.c:") && line.contains(") bad status ");
    };
    match origin {
        "mad_rpc" => message.starts_with("_do_madrpc failed; dport (Lid "),
        "_do_madrpc" => message.starts_with("recv failed: "),
        "query_cap_mask" | "print_errors" | "query_and_dump" => {
            message.contains(" query failed on ") && message.contains(", Lid ")
        }
        _ => false,
    }
}

#[test]
fn infiniband_exporter_finds_ports_and_links_in_turn() {
    let flags = "--verbose --details --suppress-common --data --report-port --switch --ca \
        --node-name-map names --Ca ibsim0";
    let unknown = ["PortVLMappingErrors", "PortLoopingErrors", "QP1Dropped", "RelayErrors =="];
    let lab = faulty_lab(true);
    lab.write("names", "0x200000 \"top\"\n");
    let healthy = assert_same(&lab, flags);
    let muted = lab.ibsweep_as_legacy(&words(flags)).wire("MUTE", "2:3,5").run();
    assert!(
        !muted.stderr.is_empty() && warnings(&muted).iter().all(|it| exporter_knows(it)),
        "{muted}"
    );
    for run in [healthy, muted] {
        let (nodes, footer) = blocks(&run.stdout);
        assert_eq!(nodes.len(), 5, "{run}");
        for node in nodes {
            let lines: Vec<_> = node.lines().collect();
            let is_switch = lines[0].starts_with("Errors for 0x");
            assert!(is_switch || lines[0].starts_with("Errors for \""), "{run}");
            assert_eq!(port_line(lines[1]).unwrap().port == "ALL", is_switch, "{run}");
            for pair in lines[1 + usize::from(is_switch)..].chunks(2) {
                let number = format!(" {}[  ] ==(", port_line(pair[0]).unwrap().port);
                assert!(pair[1].starts_with("       Link info: ") && pair[1].contains(&number));
                assert!(pair[1].contains(" Gbps Active/  LinkUp)") || pair[1].contains("Down/"));
            }
        }
        assert!(footer.lines().all(|line| line.is_empty() || line.starts_with("##")), "{run}");
        assert!(!unknown.iter().any(|name| run.stdout.contains(name)), "{run}");
    }
}

#[test]
fn infinimap_finds_each_port_once_and_counts_that_agree() {
    let lab = faulty_lab(false);
    for (flags, named, checked) in [("", 11, 31), ("--counters", 32, 32)] {
        let run = assert_same(&lab, flags);
        let (nodes, footer) = blocks(&run.stdout);
        let lines = nodes.iter().flat_map(|node| node.lines().skip(1));
        let mut ports: Vec<_> =
            lines.map(|line| port_line(line).unwrap()).map(|it| (it.guid, it.port)).collect();
        ports.retain(|&(_, port)| port != "ALL");
        assert_eq!(ports.len(), named, "{run}");
        ports.sort();
        ports.dedup();
        assert_eq!(ports.len(), named, "{run}");
        assert!(footer.contains(&format!(" {checked} ports checked")), "{run}");
    }
}

#[test]
fn sichek_finds_link_downs_on_the_sum_and_on_ports() {
    let run = assert_same(&faulty_lab(false), "-e --data --switch").exits(1);
    let downs = run.stdout.lines().filter_map(port_line).filter_map(|line| {
        let (_, value) = line.counters.iter().find(|(name, _)| *name == "LinkDownedCounter")?;
        Some((line.port, *value))
    });
    assert_eq!(downs.collect::<Vec<_>>(), [("ALL", 4), ("2", 3), ("4", 1)]);
}

#[test]
fn the_nagios_check_finds_its_own_port_and_its_peer() {
    let lab = healthy_lab(true);
    let check = |guid| {
        let flags = "-C ibsim0 -P 1 \
            -s PortRcvErrors,PortXmitDiscards,PortXmitWait,VL15Dropped,PortRcvSwitchRelayErrors \
            --threshold-file=/etc/infiniband-diags/error_thresholds -G";
        ours(&lab, &format!("{flags} {guid}"))
    };
    lab.inject("local", 1, "PortXmitWait", 5);
    assert!(!check("0x0000000000100001").exits(0).stdout.contains("Errors for"));

    lab.inject("local", 1, "SymbolErrorCounter", 2048);
    lab.inject("edge", 1, "LinkDownedCounter", 200);
    let lines =
        "Errors for \"local\"\n   GUID 0x100001 port 1: [SymbolErrorCounter == 2048 (2.000K)]\n";
    assert!(check("0x0000000000100001").exits(1).stdout.starts_with(lines));
    let line = "\n   GUID 0x200000 port 1: [LinkDownedCounter == 200 (200.000)]\n";
    assert!(check("0x200000").exits(1).stdout.contains(line));
}
