//! The server, its clients and its subnet.

use std::io::Read;
use std::net::TcpListener;

use super::http::{Reply, Server, send};
use crate::support::{Lab, Request, ibsweep, topology};

const LEAF_PORT: &[&str] = &[r#",port="3",node="leaf001""#];

fn demo() -> Server {
    Server::start(ibsweep(&["serve", "--demo", "--interval", "3600"]))
}

#[test]
fn each_page_has_its_type_and_reads_the_same_with_gzip() {
    let server = demo();
    for (path, kind) in
        [("/", "text/html"), ("/scan.json?x", "application/json"), ("/metrics", "text/plain")]
    {
        let plain = server.get(path);
        assert_eq!(plain.status, 200);
        assert!(plain.head.contains(kind) && !plain.head.contains("gzip"), "{}", plain.head);
        let request = format!("GET {path} HTTP/1.1\r\nAccept-Encoding: gzip\r\n\r\n");
        let packed = Reply::read(send(server.address, &request));
        assert!(packed.head.contains("content-encoding: gzip"), "{}", packed.head);
        let mut unpacked = String::new();
        flate2::read::GzDecoder::new(&packed.body[..]).read_to_string(&mut unpacked).unwrap();
        assert!(packed.body.len() * 2 < unpacked.len());
        let plain = plain.text();
        let ageless = |text: &str| -> String {
            text.lines().filter(|line| !line.contains("scan_age")).collect()
        };
        assert!(ageless(&plain) == ageless(&unpacked), "{path} differs");
    }
    let scan: serde_json::Value = serde_json::from_slice(&server.get("/scan.json").body).unwrap();
    assert_eq!(scan["format"], "ibsweep");
    assert_eq!(server.get("/healthz").text(), "ok\n");
}

#[test]
fn other_requests_are_refused() {
    let server = demo();
    for (request, status) in [
        ("GET /nothing HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\n\r\n", 405),
        ("DELETE / HTTP/1.1\r\n\r\n", 405),
        ("hello\r\n\r\n", 400),
    ] {
        assert_eq!(Reply::read(send(server.address, request)).status, status, "{request}");
    }
    let head = Reply::read(send(server.address, "HEAD /metrics HTTP/1.1\r\n\r\n"));
    assert_eq!((head.status, head.body.len()), (200, 0));
}

#[test]
fn slow_greedy_and_many_clients_neither_stall_it_nor_stay_in_memory() {
    let mut server = demo();
    let lines = server.get("/metrics").text().lines().count();
    let stalled = ["", "GET /metr", "GET /metrics HTTP/1.1\r\n\r\n"]
        .map(|request| (0..30).map(|_| send(server.address, request)).collect::<Vec<_>>());
    let burst = |server: &Server| {
        let endless = format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(32 << 20));
        let mut answer = Vec::new();
        let _reset = send(server.address, &endless).read_to_end(&mut answer);
        assert!(answer.is_empty() || answer.starts_with(b"HTTP/1.1 431"));
        let scrapes: Vec<_> =
            (0..200).map(|_| send(server.address, "GET /metrics HTTP/1.1\r\n\r\n")).collect();
        for scrape in scrapes.into_iter().rev() {
            assert_eq!(Reply::read(scrape).text().lines().count(), lines);
        }
    };
    let before = server.heap_kib();
    burst(&server);
    let growth = server.heap_kib().saturating_sub(before);
    assert!(growth < 24 * 1024, "grew by {growth} KiB");

    server.process.signal(libc::SIGTERM);
    server.process.wait().exits(0);
    drop(stalled);
}

#[test]
fn memory_is_flat_over_a_thousand_rounds() {
    let lab = Lab::narrow(&topology::fat_tree(1, 1, 1, 2, 0));
    let flags = ["serve", "--interval", "0.001", "--rediscover", "0.05"];
    let mut server = Server::start(lab.ibsweep(&flags));
    let warm = server.wait_for_scans(200).sum("scans_total", &[]) as u32;
    let before = server.heap_kib();
    server.wait_for_scans(warm + 1000);
    let growth = server.heap_kib().saturating_sub(before);
    // One round of this subnet takes about 5 KiB.
    assert!(growth < 2048, "grew by {growth} KiB");
}

#[test]
fn a_taken_address_is_an_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let run = ibsweep(&["serve", "--demo", "--listen", &address]).run().exits(2);
    assert!(run.stderr.contains(&format!("cannot listen on {address}")), "{run}");
}

#[test]
fn without_a_local_port_it_runs_and_claims_nothing() {
    let mut server = Server::start(ibsweep(&["serve", "-C", "absent0", "--interval", "0.01"]));
    let metrics = server.wait_for("3 failures", |it| it.sum("scan_failures_total", &[]) >= 3.0);
    assert!(metrics.is("up", &[], 0.0) && metrics.samples("findings", &[]).is_empty());
    assert_eq!(server.get("/healthz").status, 503);
    let scan: serde_json::Value = serde_json::from_slice(&server.get("/scan.json").body).unwrap();
    assert_eq!(scan["verdict"], "incomplete");
    assert_eq!(server.process.stderr().matches("no scan: ").count(), 1);
}

#[test]
fn scrapes_send_nothing_and_a_silent_port_has_no_counters() {
    let lab = Lab::narrow(&topology::small());
    let silent = format!("{}:3", lab.lid("leaf001", 3));
    let serve = lab.ibsweep(&["serve", "--interval", "3600"]).wire("MUTE", silent);
    let mut server = Server::start(serve);
    let sent = server.process.requests().len();
    for path in ["/", "/metrics", "/scan.json", "/healthz"] {
        assert_eq!(server.get(path).status, 200);
    }
    let metrics = server.wait_for_scans(1);
    assert_eq!(server.process.requests().len(), sent);
    assert!(metrics.is("port_read_success", LEAF_PORT, 0.0));
    assert_eq!(metrics.sum("port_read_success", &[]), 79.0);
    assert_eq!(metrics.samples("port_symbol_errors_total", &[]).len(), 79);
    assert!(!metrics.0.lines().any(|line| line.contains("_total{") && line.contains(LEAF_PORT[0])));
}

#[test]
fn it_follows_a_cable_the_local_port_and_the_manager_as_they_go() {
    let mut lab = Lab::narrow(&topology::small());
    let flags = ["serve", "--interval", "0.05", "--rediscover", "3600"];
    let mut server = Server::start(lab.ibsweep(&flags));
    let linked = server.wait_for("the cable", |it| it.is("port_state", LEAF_PORT, 4.0));

    lab.console(r#"Unlink "leaf001"[3]"#);
    let unlinked = server.wait_for("its fall", |it| it.is("port_state", LEAF_PORT, 1.0));
    let series = [&linked, &unlinked].map(|it| it.samples("port_state", LEAF_PORT)[0].0);
    assert_eq!(series[0], series[1]);
    assert!(series[1].contains(r#"peer="node00010 mlx5_0""#), "{}", series[1]);
    lab.console(r#"ReLink "leaf001"[3]"#);
    server.wait_for("its return", |it| it.is("port_state", LEAF_PORT, 4.0));

    lab.kill_subnet_manager();
    let unmanaged = server.wait_for("no manager", |it| it.is("subnet_manager_up", &[], 0.0));
    assert_eq!(unmanaged.sum("port_read_success", &[]), 80.0);

    lab.console(r#"Unlink "node00000 mlx5_0""#);
    let cut_off = server.wait_for("the loss of the local port", |it| it.is("up", &[], 0.0));
    assert!(cut_off.samples("port_symbol_errors_total", &[]).is_empty());
    assert!(!cut_off.samples("incident", &[]).is_empty(), "an outage ends no incident");
    assert_eq!(server.get("/healthz").status, 503);
    lab.console(r#"ReLink "node00000 mlx5_0""#);
    lab.restart_subnet_manager();
    server.wait_for("recovery", |it| {
        it.is("subnet_manager_up", &[], 1.0) && it.is("scan_problems", &[], 0.0)
    });
    assert_eq!(server.get("/healthz").status, 200);

    server.process.signal(libc::SIGTERM);
    let run = server.process.wait().exits(0);
    for event in ["link down: leaf001 port 3 to node00010", "link up: ", "manager lost", "no scan"]
    {
        assert!(run.stderr.contains(event), "no {event:?}: {run}");
    }
    assert!(!run.requests.iter().any(Request::is_set));
}
