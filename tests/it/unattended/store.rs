//! The store: what goes into it, and what it survives.

use std::fs::{self, File};

use super::{Site, assert_has};
use crate::monitor::http::Server;
use crate::support::{Program, fifo, wait_until};

const STORE: &str = "lib/ibsweep/ibsweep.db";

#[test]
fn every_command_goes_by_the_usual_store_with_no_flag() {
    let site = Site::new();
    site.0.inject("leaf0", 1, "SymbolErrorCounter", 70_000);
    assert_has(&site.stored("show").exits(2).stderr, &["there is no store"]);
    site.stored("--state lib/ibsweep").exits(1);
    site.stored("").exits(0);
    site.stored("--no-state").exits(1);
    site.0.inject("leaf1", 2, "SymbolErrorCounter", 5000);
    site.stored("--only node02 --interval 0.1").exits(1);
    let run = site.stored("show").exits(1);
    assert!(run.requests.is_empty() && run.stdout.contains("leaf1 port 2"), "{run}");
    site.stored("--alert changes").exits(1);
    site.stored("--alert changes").exits(0);
    site.stored("--demo").exits(1);
    assert_has(&site.stored("--demo --state lib/ibsweep").exits(2).stderr, &["not from --demo"]);

    site.stored("show --save copy.json.gz").exits(1);
    assert_eq!(site.stored("show copy.json.gz").stdout, site.stored("show").stdout);
    site.stored("--accept leaf1:2 --save copy.json.gz").exits(0);
    site.stored("check --sysfs sys --host node02 --scan copy.json.gz").exits(0);
}

#[test]
fn a_saved_scan_moves_into_an_empty_store() {
    let site = Site::new();
    site.cron();
    site.change(&["Unlink \"leaf0\"[9]"]);
    site.cron();
    site.0.inject("leaf1", 2, "SymbolErrorCounter", 5000);
    let import = "--since last.json --state lib/ibsweep --alert changes";
    assert_has(&site.stored(import).exits(1).stdout, &["5,000 symbol errors in"]);
    assert_has(&site.stored("history").exits(1).stdout, &["link-missing", "leaf0 port 9"]);
    assert_has(&site.stored(import).exits(2).stderr, &["has a memory already"]);

    site.stored("--state other").exits(1);
    assert_has(
        &site.stored("--state other --save last.json").exits(2).stderr,
        &["open findings of its own"],
    );
    assert_has(&site.stored("--state third --save last.json").exits(1).stdout, &["link-missing"]);
}

#[test]
fn a_clear_by_hand_is_noted_under_either_name_and_beside_a_file() {
    let site = Site::new().with_store();
    let legacy = || site.0.ibsweep_as_legacy(&["-k"]).env("IBSWEEP_LOCALSTATEDIR", site.0.dir());
    site.cron();
    for clear in [site.at(0, "-k"), legacy(), site.at(0, "-k --since last.json")] {
        site.0.inject("leaf0", 2, "PortRcvErrors", 500);
        site.stored("");
        clear.run();
        site.0.inject("leaf0", 2, "PortRcvErrors", 500);
        site.stored("");
    }
    let history = site.stored("history --only leaf0:2").exits(1).stdout;
    assert_has(&history, &["PortRcvErrors +3,000"]);
    assert_eq!(history.matches("ibsweep cleared PortRcvErrors").count(), 3, "{history}");
}

#[test]
fn a_report_that_nobody_reads_holds_up_no_other_run_and_loses_no_news() {
    let site = Site::new().with_store();
    site.0.inject("leaf0", 2, "SymbolErrorCounter", 5000);
    let pipe = fifo(site.0.dir());
    let stalled = site.at(0, "--alert changes --output fifo").spawn();
    wait_until("the scan to be saved", || site.stored("show").status == 1);
    site.0.inject("leaf0", 3, "SymbolErrorCounter", 5000);
    site.stored("--deadline 60").exits(1);
    assert!(!fs::read_to_string(pipe).unwrap().contains("leaf0 port 3"));
    stalled.wait().exits(1);
    assert_has(&site.stored("--alert changes").exits(1).stdout, &["leaf0 port 3"]);
    site.stored("--alert changes").exits(0);
}

#[test]
fn a_kill_at_any_time_loses_no_error() {
    let site = Site::new().with_store();
    // ibsim has room for ten clients, and keeps the place of one that is killed.
    for kill_at in [1, 9, 30] {
        site.0.inject("leaf0", 2, "PortRcvErrors", 1);
        site.at(0, "-k").wire("KILL_AT_SET", kill_at).run().exits(128 + libc::SIGKILL);
        site.stored("-k");
    }
    let counted = site.stored("history --only leaf0:2 --format json").json()["events"].to_string();
    assert!(
        (3..=6).any(|count| counted.contains(&format!("\"PortRcvErrors\":{count}"))),
        "{counted}"
    );

    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let demo = |line: &str| crate::support::ibsweep(&crate::support::words(line)).dir(&dir);
    demo("--demo --state .").run().exits(1);
    for _ in 0..10 {
        let watch = demo("watch --demo --state . --interval 0.001").spawn();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..400)));
        drop(watch);
        demo("show --state .").run().exits(1);
    }
}

#[test]
fn a_damaged_memory_is_left_as_it_is_and_its_copy_works() {
    let site = Site::new().with_store();
    let path = site.0.dir().join(STORE);
    let whole = fs::read(&path).unwrap();
    let head = whole.windows(10).position(|it| it == b"\"counters\"").unwrap();
    let flipped = [&whole[..head], b"x", &whole[head + 1..]].concat();
    for damaged in [&b""[..], b"not a database at all", &whole[..whole.len() / 2], &flipped] {
        fs::write(&path, damaged).unwrap();
        for line in ["", "show", "history", "-k"] {
            let run = site.stored(line).exits(2);
            assert_has(&run.stderr, &["is damaged, and is left as it is", "ibsweep-copy.db"]);
            assert!(run.requests.is_empty() && fs::read(&path).unwrap() == damaged, "{run}");
        }
    }
    fs::copy(path.with_file_name("ibsweep-copy.db"), &path).unwrap();
    assert_has(&site.stored("").exits(0).stdout, &["change in"]);

    site.cron();
    site.cron();
    site.0.write("last.json", "{");
    assert_has(
        &site.ibsweep("--save last.json").exits(2).stderr,
        &["put .last.json.previous in its place"],
    );
    site.ibsweep("show .last.json.previous").exits(0);
}

#[test]
fn serve_says_when_it_cannot_save_and_the_record_then_catches_up() {
    let site =
        Site::on(crate::support::Lab::narrow(&crate::support::topology::rails())).with_store();
    let mut server = Server::start(site.at(0, "serve --interval 0.1"));
    let (path, away) = (site.0.dir().join("lib/ibsweep"), site.0.dir().join("lib/away"));
    fs::rename(&path, &away).unwrap();
    // If a round makes the directory anew just now, it starts a store of its own there.
    wait_until("a file to take the place of the directory", || {
        let _ = fs::remove_dir_all(&path);
        File::create_new(&path).is_ok()
    });
    server.wait_for("the failure", |metrics| metrics.is("save_failed", &[], 1.0));
    assert_eq!(server.get("/healthz").status, 503);
    fs::remove_file(&path).unwrap();
    wait_until("the store to be back", || {
        fs::remove_dir_all(&path).is_ok() & fs::rename(&away, &path).is_ok() || !away.exists()
    });
    server.wait_for("a save", |metrics| metrics.is("save_failed", &[], 0.0));

    site.0.inject("leaf0", 2, "SymbolErrorCounter", 5000);
    server.process.wait_for("the finding", |it| {
        it.stderr().contains("finding: new critical link-errors on leaf0 port 2")
    });
    site.stored("--only leaf0:2 -k").exits(1);
    server.wait_for_scans(3);
    assert_has(
        &site.stored("history --only leaf0:2").exits(1).stdout,
        &["SymbolErrorCounter +5,000"],
    );
}

#[test]
fn a_save_keeps_the_access_control_list() {
    let site = Site::new();
    site.cron();
    let tool = |name, args: &[&str]| {
        Program::new(name, args).arg("last.json").dir(site.0.dir()).run().exits(0).stdout
    };
    tool("setfacl", &["-m", "u:12345:r,g::-"]);
    let before = tool("getfacl", &[]);
    site.cron();
    assert!(before.contains("user:12345:r--") && tool("getfacl", &[]) == before, "{before}");
}
