//! `--trace` and `-dd`. Wireshark's decoder, which shares no code with ours, reads the datagrams.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Lab, Program, json_port, topology, words};

/// These fields of each packet that `filter` picks, with a tab between them.
fn tshark(lab: &Lab, filter: &str, fields: &[&str]) -> Vec<String> {
    let mut args = vec!["-r", "t.pcapng", "-Y", filter, "-T", "fields"];
    args.extend(fields.iter().flat_map(|&field| ["-e", field]));
    let run = Program::new("tshark", &args).dir(lab.dir()).run().exits(0);
    run.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn wireshark_reads_the_same_from_a_trace_as_the_scan_did() {
    let lab = Lab::narrow(&topology::small());
    lab.inject("leaf001", 3, "SymbolErrorCounter", 4660);
    let args = ["--format", "json", "--trace", "t.pcapng", "-k", "-t", "10000"];
    let run = lab.ibsweep(&args).run().exits(1);
    let (report, lid) = (run.json(), lab.lid("leaf001", 3));
    assert_eq!(json_port(&report, "leaf001", 3)["counters"]["SymbolErrorCounter"], 4660);

    let damaged = "_ws.malformed || _ws.expert.severity >= warning || !infiniband.mad";
    assert_eq!(tshark(&lab, damaged, &["frame.number"]), [""; 0]);
    let requests = tshark(&lab, "infiniband.mad.method < 0x80", &["frame.number"]);
    assert_eq!(requests.len(), run.requests.len());

    let fields = ["infiniband.lrh.slid", "infiniband.portcounters.portselect"];
    let errors = tshark(&lab, "infiniband.portcounters.symbolerrorcounter == 4660", &fields);
    assert_eq!(BTreeSet::from_iter(errors), [format!("{lid}\t0x03")].into());
    let clear =
        format!("infiniband.mad.method == 2 && infiniband.lrh.dlid == {lid} && {} == 3", fields[1]);
    // The twelve error counters of PortCounters.
    assert_eq!(tshark(&lab, &clear, &["infiniband.portcounters.counterselect"]), ["0x0fff"]);

    let described = "infiniband.mad.method == 0x81 && infiniband.nodedescription.nodestring";
    let names = tshark(&lab, described, &["infiniband.nodedescription.nodestring"]);
    assert_eq!(BTreeSet::from_iter(names), lab.lids().keys().map(|it| it.0.clone()).collect());
    let paths = tshark(&lab, "infiniband.mad.method == 0x12", &["infiniband.pathrecord.sgid"]);
    assert!(matches!(&paths[..], [source] if source.starts_with("fe80::")), "{paths:?}");
    let speeds =
        "infiniband.mad.attributeid == 0x15 && infiniband.mad.attributemodifier == 0x80000003";
    assert_ne!(tshark(&lab, speeds, &["frame.number"]), [""; 0]);
}

#[test]
fn a_trace_and_a_log_show_timeouts_and_no_key() {
    let lab = Lab::narrow(&topology::small());
    let keys = [0x1122_3344_5566_7788_u64, 0x2233_4455_6677_8899, 0x3344_5566_7788_99AA];
    lab.write("keys.conf", format!("m_key={:#x}\nsa_key={:#x}\n", keys[0], keys[1]));
    // These are OpenSM's own files. Its ports have no keys, so it noted zeros.
    let noted = fs::read_to_string(lab.dir().join("guid2mkey")).unwrap();
    lab.write("guid2mkey", noted.replace(" 0x0000000000000000", &format!(" {:#x}", keys[2])));

    let lid = lab.lid("node00003 mlx5_0", 1);
    let args = "-z keys.conf --keys . --trace t.pcapng --save s.json -ddd -t 200";
    let run = lab.ibsweep(&words(args)).wire("MUTE", lid).run().exits(3);
    assert!(run.stderr.contains("M_Keys of 38 ports"), "{run}");
    for event in ["found a node", "send", "reply", "timeout", "given up"] {
        assert!(run.stderr.contains(&format!(": {event} ")), "no {event}: {run}");
    }
    let comments = tshark(&lab, &format!("infiniband.lrh.dlid == {lid}"), &["frame.comment"]);
    for comment in ["timeout: this request got no reply", "retry: try 2"] {
        assert!(comments.iter().any(|it| it == comment), "{comments:?}");
    }

    let [trace, saved] = ["t.pcapng", "s.json"].map(|name| fs::read(lab.dir().join(name)).unwrap());
    for output in [&trace, &saved, run.stdout.as_bytes(), run.stderr.as_bytes()] {
        for key in keys {
            for form in
                [key.to_be_bytes().to_vec(), format!("{key:x}").into(), key.to_string().into()]
            {
                assert!(!output.windows(form.len()).any(|it| it == form), "{key:x}");
            }
        }
    }
}

#[test]
fn a_trace_that_cannot_be_written_or_would_replace_an_input_is_refused_at_once() {
    let lab = Lab::narrow(&topology::small());
    lab.ibsweep(&["--save", "s.json"]).run().exits(0);
    let saved = fs::read(lab.dir().join("s.json")).unwrap();
    for (trace, cause) in [("/dev/full", "No space"), ("no/such", "No such"), ("s.json", "--trace")]
    {
        let run = lab.ibsweep(&["-k", "--since", "s.json", "--trace", trace]).run().exits(2);
        assert!(run.stderr.contains(cause) && run.requests.is_empty(), "{run}");
    }
    assert_eq!(fs::read(lab.dir().join("s.json")).unwrap(), saved);
}
