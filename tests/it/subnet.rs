//! The subnet's managers and routes, with OpenSM and `ibtracert` as witnesses.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Lab, Run, items, json_node, topology, wait_until, words};

fn run(lab: &Lab, line: &str) -> Run {
    lab.ibsweep(&words(line)).run()
}

/// The kind, severity and summary of each finding that is a warning or worse.
fn faults(report: &Value) -> Vec<String> {
    let all = ["findings", "open"].iter().filter_map(|&key| report[key].as_array()).flatten();
    let line = |it: &Value| {
        ["kind", "severity", "summary"].map(|key| it[key].as_str().unwrap().to_owned()).join(": ")
    };
    all.filter(|it| it["severity"] != "info").map(line).collect()
}

fn roles(report: &Value) -> Vec<String> {
    let role = |it: &Value| format!("{} {}", it["state"].as_str().unwrap(), it["priority"]);
    let mut roles = Vec::from_iter(items(&report["managers"]).iter().map(role));
    roles.sort();
    roles
}

#[test]
fn a_standby_is_listed_and_is_missed_when_it_goes() {
    let lab = Lab::wide(&topology::small());
    let standby = lab.add_subnet_manager("node00009 mlx5_0", "sm_priority 0");
    let line = "--since last.json --save last.json --format json";
    assert_eq!(roles(&run(&lab, line).exits(0).json()), ["master 0", "standby 0"]);

    drop(standby);
    let faults = faults(&run(&lab, &format!("{line} -t 200")).exits(1).json());
    let [fault] = &faults[..] else { panic!("{faults:?}") };
    assert!(fault.starts_with("subnet-manager: warning") && fault.contains("node00009"), "{fault}");
}

#[test]
fn a_manager_that_takes_over_is_a_warning_until_it_is_accepted() {
    let lab = Lab::wide(&topology::small());
    let line = "--since last.json --save last.json --format json";
    run(&lab, line).exits(0);
    let _stray = lab.add_subnet_manager("node00017 mlx5_0", "sm_priority 9");
    wait_until("the handover", || {
        let run = run(&lab, "--format json");
        run.status == 0 && roles(&run.json()) == ["master 9", "standby 0"]
    });
    for _ in 0..2 {
        let faults = faults(&run(&lab, line).exits(1).json());
        let [fault] = &faults[..] else { panic!("{faults:?}") };
        assert!(fault.contains("moved from node00000 mlx5_0 to node00017 mlx5_0"), "{fault}");
    }
    run(&lab, &format!("{line} --accept subnet-manager")).exits(0);
    run(&lab, line).exits(0);
}

#[test]
fn two_masters_are_critical_and_no_file_gets_a_key() {
    let lab = Lab::wide(&topology::small());
    let _rival =
        lab.add_subnet_manager("node00017 mlx5_0", "sm_priority 9\nsm_key 0x5ec2e75ec2e75ec2");
    let run = run(&lab, "--format json --trace t.pcapng --save last.json -dd").exits(1);
    let faults = faults(&run.json());
    let expected = "subnet-manager: critical: 2 subnet managers are master at once";
    assert!(faults.iter().any(|it| it.starts_with(expected)), "{faults:?}");
    let trace = hex::encode(fs::read(lab.dir().join("t.pcapng")).unwrap());
    let saved = fs::read_to_string(lab.dir().join("last.json")).unwrap();
    assert!([trace, saved, run.stdout, run.stderr].iter().all(|it| !it.contains("5ec2e75e")));
}

#[test]
fn a_dead_end_and_a_loop_are_one_finding_each_and_only_routes_closes_them() {
    let lab = Lab::wide(&topology::small());
    let line = "--since last.json --save last.json --format json";
    let routes = format!("{line} --routes");
    run(&lab, &routes).exits(0);
    let (near, far) = (lab.lid("node00009 mlx5_0", 1), lab.lid("node00025 mlx5_0", 1));

    lab.set_route("leaf002", near, 255);
    let report = run(&lab, &routes).json();
    assert_eq!(faults(&report), ["routing: critical: has no route to node00009 mlx5_0 port 1"]);
    assert_eq!(report["findings"][0]["ends"][0]["guid"], json_node(&report, "leaf002")["guid"]);
    assert_eq!(report["findings"][0]["evidence"], json!(["cut off from there: node[00016-00023]"]));
    assert_eq!(faults(&run(&lab, line).exits(1).json()).len(), 1);
    lab.set_route("leaf002", near, 9);
    run(&lab, &routes).exits(0);

    // Both spines are passed by, so that only the hosts of one leaf are cut off.
    lab.set_route("leaf000", far, 10);
    lab.set_route("leaf001", far, 10);
    lab.set_route("leaf002", far, 9);
    lab.set_route("spine000", far, 3);
    let faults = faults(&run(&lab, &routes).json());
    let [fault] = &faults[..] else { panic!("{faults:?}") };
    assert!(fault.contains("routes node00025 mlx5_0 port 1 into a loop"), "{fault}");
}

#[test]
fn a_path_is_the_one_that_ibtracert_walks_and_takes_few_requests() {
    let lab = Lab::wide(&topology::fat_tree(2, 2, 2, 3, 2));
    run(&lab, "--state store").exits(0);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..8 {
        let from = random.usize(0..12);
        let hosts = [from, (from + random.usize(1..12)) % 12].map(|it| format!("node{it:05}"));
        let run = run(&lab, &format!("path {} {} --state store --format json", hosts[0], hosts[1]));
        let path = run.json();
        // Both ends of each link are confirmed and read, whatever the size of the subnet.
        let links = items(&path["there"]).iter().chain(items(&path["back"]));
        let cables = links.map(|it| BTreeSet::from([it["from"].to_string(), it["to"].to_string()]));
        let most = 10 + 16 * BTreeSet::from_iter(cables).len();
        assert!(
            run.status == 0 && run.requests.len() <= most,
            "{} requests: {run}",
            run.requests.len()
        );
        let lids = hosts.map(|host| lab.lid(&format!("{host} mlx5_0"), 1).to_string());
        for (way, lids) in [("there", [&lids[0], &lids[1]]), ("back", [&lids[1], &lids[0]])] {
            // Such as `[9] -> switch port {0x0000000000200002}[1] lid 4-4 "spine000"`.
            let trace = lab.program("ibtracert", &[lids[0], lids[1]]).run().exits(0).stdout;
            let hops = trace.lines().filter(|line| line.starts_with('['));
            let hops = hops
                .map(|line| Vec::from_iter(line.split(['[', ']']).skip(1).step_by(2)).join(">"));
            let ours = items(&path[way])
                .iter()
                .map(|it| format!("{}>{}", it["from"]["port"], it["to"]["port"]));
            assert_eq!(Vec::from_iter(ours), Vec::from_iter(hops), "{trace}");
        }
    }
}

#[test]
fn a_path_has_each_rail_its_findings_and_those_of_the_other_shortest_paths() {
    let lab = Lab::wide(&topology::rails());
    lab.inject("leaf1", 2, "PortRcvErrors", 50_000);
    let path = run(&lab, "path node01 node02 --format json").exits(1).json();
    let rails = Vec::from_iter(items(&path["there"]).iter().map(|it| it["rail"].as_u64().unwrap()));
    assert_eq!(rails, [0, 0, 1, 1]);
    let [finding] = items(&path["findings"]) else { panic!("{path}") };
    assert_eq!((&finding["kind"], &finding["on_route"]), (&json!("link-errors"), &json!(true)));
    run(&lab, "path node01 node03").exits(0);

    let lab = Lab::wide(&topology::small());
    (9..=10).for_each(|port| lab.inject("leaf001", port, "PortRcvErrors", 50_000));
    let path = run(&lab, "path node00001 node00009 --format json").exits(1).json();
    assert_eq!((&path["routing"], items(&path["findings"]).len()), (&json!("adaptive"), 2));
    assert!(run(&lab, "path node00001 node00009").stdout.contains("static route"));
}

#[test]
fn a_node_is_found_by_the_names_that_logs_use() {
    let lab = Lab::wide(&topology::small());
    let report = run(&lab, "--format json --ports").json();
    let guid = json_node(&report, "node00009 mlx5_0")["ports"][0]["guid"].as_str().unwrap();
    let gid = format!("fe80::{}:{}:{}:{}", &guid[2..6], &guid[6..10], &guid[10..14], &guid[14..]);
    for name in [&gid, "node00009/mlx5_0/P1", "leaf001/U1/P2"] {
        let order = run(&lab, &format!("link {name}")).exits(0).stdout;
        assert!(order.contains("node00009 mlx5_0") && order.contains("leaf001"), "{name}: {order}");
    }
}

#[test]
fn a_jobs_scan_shows_the_uplinks_that_its_leaf_lacks() {
    let lab = Lab::wide(&topology::fat_tree(1, 6, 8, 2, 0));
    (3..=5).for_each(|port| _ = lab.console(&format!("Unlink \"leaf002\"[{port}]")));
    wait_until("new routes", || run(&lab, "-t 200").status != 3);
    let report = run(&lab, "--hosts node0000[4-5] --format json").json();
    let [finding] = items(&report["findings"]) else { panic!("{}", report["findings"]) };
    assert_eq!(finding["ends"][0]["guid"], json_node(&report, "leaf002")["guid"]);
    assert!(run(&lab, "--hosts node0000[4-5]").stdout.contains("uplinks"));
}
