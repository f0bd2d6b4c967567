//! The site file.

use super::{Site, assert_has};
use crate::monitor::http::Server;
use crate::support::{Lab, ibsweep, topology};

#[test]
fn settings_hold_for_every_command_and_flags_override_them() {
    let site = Site::new();
    site.0.inject("leaf0", 1, "SymbolErrorCounter", 50);
    site.0.inject("leaf0", 2, "PortRcvErrors", 50);
    std::fs::create_dir(site.0.dir().join("lists")).unwrap();
    site.0.write("lists/known", "leaf0:2\n");
    let settings = "threshold = ['SymbolErrorCounter=100']\nignore = 'lists/known'\nm_key = 0x0\ninterval = 60\nmax-age = '2h'\n";
    site.0.write("ibsweep.toml", settings);
    site.at(0, "").dir("/").run().exits(0);
    site.stored("--no-site").exits(1);
    site.stored("--threshold PortXmitWait=5").exits(0);
    site.stored("--threshold SymbolErrorCounter=10").exits(1);
    site.stored("--ignore /dev/null").exits(1);
    site.stored("link leaf0:2").exits(0);
    site.stored("check --sysfs sys").exits(0);
    site.0.ibsweep_as_legacy(&[]).env("IBSWEEP_SYSCONFDIR", site.0.dir()).run().exits(1);
    let origins = site.stored("-d -t 400").stderr;
    assert_has(
        &origins,
        &[
            "lists/known: from ",
            "ibsweep.toml, line 2",
            "--m_key: from",
            "--timeout: from the command line",
        ],
    );

    site.0.write("other.toml", "state = 'db'\n[show]\nformat = 'json'\n");
    site.ibsweep("--site other.toml").exits(1);
    assert_eq!(site.ibsweep("--site other.toml show").json()["verdict"], "findings");
}

#[test]
fn a_rate_in_the_site_file_does_not_stop_a_run_that_has_only_totals() {
    let site = Site::new();
    site.0.write("ibsweep.toml", "threshold = ['SymbolErrorCounter=120/h']\n");
    site.0.inject("leaf0", 1, "SymbolErrorCounter", 120);
    assert_has(&site.stored("").exits(0).stderr, &["taken as a limit on the total"]);
    site.0.inject("leaf0", 1, "SymbolErrorCounter", 1);
    site.stored("--format json --output scan.json").exits(1);
    site.stored("show scan.json").exits(1);
    site.stored("--no-site --threshold SymbolErrorCounter=120/h").exits(2);
}

#[test]
fn diff_does_not_call_new_what_the_site_had_only_ignored() {
    let site = Site::new().with_store();
    site.0.write("known", "leaf0:2\n");
    site.0.write("ibsweep.toml", "ignore = 'known'\n");
    site.0.inject("leaf0", 2, "PortRcvErrors", 50_000);
    for (minute, line) in [(5, ""), (200, "--save before.json"), (205, "--save after.json")] {
        site.at(minute, line).run().exits(0);
    }
    let diff = "diff before.json after.json --no-site";
    let report = site.stored(diff).exits(1).stdout;
    assert!(report.contains("leaf0 port 2") && !report.contains("new, first seen"), "{report}");
    site.stored(&format!("{diff} --alert changes")).exits(0);
}

#[test]
fn a_wrong_setting_is_refused_with_its_line() {
    for (text, cause) in [
        (
            "phy = true\ntreshold = []",
            "line 2: there is no setting 'treshold'; the nearest name is 'threshold'",
        ),
        (
            "[serv]\nlisten = ':1'",
            "line 2: there is no command 'serv'; the nearest name is 'serve'",
        ),
        ("[check]\nphy = true", "there is no setting 'phy'"),
        ("\n\nclear-errors = true", "line 3: 'clear-errors' cannot be a setting"),
        ("phy = 'yes'", "'phy' is true or false"),
        ("ignore = ['a', 'b']", "takes one value"),
        ("max-drain = 'many'", "give a whole number"),
        ("phy = true\nphy = false", "line 2: not valid TOML"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("site"), text).unwrap();
        assert_has(
            &ibsweep(&["--demo", "--site", "site"]).dir(&dir).run().exits(2).stderr,
            &[cause],
        );
    }
    assert_has(
        &ibsweep(&["--demo", "--site", "absent"]).run().exits(2).stderr,
        &["cannot read absent"],
    );
}

#[test]
fn the_sample_is_right_with_every_setting_in_force() {
    let site = Site::new();
    let sample = include_str!("../../../contrib/ibsweep.toml");
    let is_setting = |line: &&str| line.contains(" = ") || line.starts_with('[');
    let settings = Vec::from_iter(
        sample.lines().filter_map(|line| line.strip_prefix("# ")).filter(is_setting),
    );
    assert!(settings.len() > 12);
    site.0.write("ibsweep.toml", settings.join("\n"));
    assert_has(&site.stored("check --sysfs sys").exits(3).stdout, &["/shared/ibsweep.json.gz"]);
    site.0.write("ibsweep.toml", sample);
    site.stored("").exits(0);
}

#[test]
fn serve_takes_in_changes_and_keeps_its_settings_after_a_bad_one() {
    let site = Site::on(Lab::narrow(&topology::rails()));
    site.0.write("ibsweep.toml", "interval = 0.1\nignore = 'known'\n");
    site.0.write("known", "");
    let mut server = Server::start(site.at(0, "serve"));
    site.0.inject("leaf0", 2, "SymbolErrorCounter", 5000);
    server.wait_for("the incident", |it| !it.samples("incident", &[]).is_empty());
    site.0.write("known", "leaf0:2\n");
    server.wait_for("the known problem", |it| it.is("ignored_findings", &[], 1.0));

    site.0.write("ibsweep.toml", "interval = 0.1\nignor = 'known'\n");
    let refusals = |server: &crate::support::Running| {
        server.stderr().matches("the old settings stay in force").count()
    };
    server.process.wait_for("the refusal", |it| refusals(it) > 0);
    assert!(server.wait_for_scans(2).is("ignored_findings", &[], 1.0));
    let before = refusals(&server.process);
    server.process.signal(libc::SIGHUP);
    server.process.wait_for("another try", |it| refusals(it) > before);

    site.0.write("ibsweep.toml", "interval = 0.1\n");
    server.wait_for("the incident again", |it| !it.samples("incident", &[]).is_empty());
}
