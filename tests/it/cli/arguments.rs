//! Help, wrong arguments, configuration files, and the behaviour under the name `ibqueryerrors`.

use std::fs::{self, File};

use tempfile::tempdir;

use crate::support::{Lab, Program, Run, assert_says, ibsweep, legacy_link, topology, words};

fn as_legacy(line: &str) -> Run {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("limits"), "SymbolErrorCounter=7\n").unwrap();
    Program::new(legacy_link(dir.path()), &words(line)).dir(dir.path()).run()
}

#[test]
fn help_is_pinned_and_fits_two_screens() {
    for (name, line) in [("ibsweep", "--help"), ("show", "show --help"), ("diff", "diff --help")] {
        let run = ibsweep(&words(line)).run().exits(0);
        assert!(run.stdout.lines().count() <= 90, "{run}");
        assert!(run.stdout.lines().all(|line| line.len() <= 80), "{run}");
        insta::assert_snapshot!(name, run.stdout);
    }
}

#[test]
fn the_short_help_of_every_command_fits_one_screen() {
    let commands =
        "scan show diff history cables check drain link path repair watch serve host doctor";
    for command in words(commands).into_iter().chain([""]) {
        let run = ibsweep(&words(&format!("{command} -h"))).run().exits(0);
        assert!(run.stdout.lines().count() <= 42 && run.stdout.contains("Usage:"), "{run}");
    }
}

#[test]
fn wrong_arguments_give_status_2_and_name_the_cause() {
    for (line, cause) in [
        ("leaf001", "use '--only leaf001'"),
        ("/proc/version", "use 'ibsweep show /proc/version'"),
        ("--json", "use '--format json'"),
        ("-o report.txt", "use '--output FILE'"),
        ("watch --interval -1", "number of seconds"),
        ("show f", "--demo is for scan, link, watch and serve"),
        ("scan leaf001", "unexpected argument 'leaf001'"),
        ("--rep", "--report-port"),
        ("--format yaml", "possible values"),
        ("--fail-on never", "possible values"),
        ("-t 0", "from 1 to"),
        ("-P 255", "from 0 to 254"),
        ("-Y 65536", "from 0 to 65535"),
        ("-D zz", "--Direct"),
        ("-G leaf001", "use --only"),
        ("-G 0xdead", "dead"),
        ("--only nowhere", "nowhere"),
        ("--only leaf001:255", "at most 254"),
        ("--interval -1", "number of seconds"),
        ("--interval 5 --since s.json", "cannot be used with"),
        ("--interval 5 --deadline 5", "longer than --interval"),
        ("--dry-run", "--clear-errors"),
        ("-s SymbolErrors", "did you mean SymbolErrorCounter?"),
        ("--threshold SymbolErrorCounter=-1", "is negative"),
        ("--threshold SymbolErrorCounter=1/h", "--interval SECONDS or --since FILE"),
        ("--threshold-file absent", "cannot read absent"),
        ("--node-name-map absent", "cannot read absent"),
        ("--ignore absent", "cannot read absent"),
        ("--expect absent", "cannot read absent"),
        ("--load-cache absent", "cannot read absent"),
        ("--load-cache absent -D 0,1", "-D cannot be used with --load-cache"),
        ("-z absent", "cannot read absent"),
        ("-y secret", "no M_Key"),
        ("--since absent", "add --save absent"),
        ("--output absent/report", "cannot write absent/report"),
        ("--save .", "cannot write ."),
        ("--save -", "takes a file"),
        ("--save f --output ./f", "the file for --save"),
        ("--expect f --save f", "the file for --expect"),
    ] {
        let run = ibsweep(&words(line)).arg("--demo").run().exits(2);
        assert_says(&run, cause);
        assert_eq!(run.stdout, "", "{run}");
    }
    for (line, cause) in [
        ("show", "there is no store"),
        ("show absent", "cannot read absent"),
        ("show f --output f", "would overwrite f"),
        ("show f -k", "unexpected argument '-k'"),
        ("diff f", "<NEW>"),
        ("completions dos", "possible values"),
    ] {
        assert_says(&ibsweep(&words(line)).run().exits(2), cause);
    }
}

#[test]
fn a_bad_file_stops_the_run_before_anything_is_sent() {
    let lab = Lab::narrow(&topology::small());
    lab.write("bad", "SymbolErorCounter\"=\n");
    for flag in "--threshold-file --node-name-map --expect --since --load-cache".split(' ') {
        let run = lab.ibsweep(&["-k", flag, "bad"]).run().exits(2);
        assert_says(&run, "bad");
        assert_eq!(run.requests, [], "{run}");
    }
}

#[test]
fn the_original_flags_work_under_both_names() {
    let line = "--demo -crRv -s VL15Dropped,PortXmitData --suppress=PortXmitWait --data --details \
                --switch --ca --router --skip-sl -o 0x4 -t100 -y 7 -Y 0 -e --GNDN -kK";
    assert!(ibsweep(&words(line)).run().exits(1).stdout.contains("SymbolErrorCounter"));
    let run = as_legacy(line).exits(1);
    let footer = "## Suppressed: PortRcvSwitchRelayErrors VL15Dropped PortXmitData PortXmitWait\n";
    assert!(run.stdout.ends_with(footer), "{run}");
    assert_eq!(run.stderr, "");
}

#[test]
fn as_ibqueryerrors_it_has_the_original_parsing_and_statuses() {
    let run = as_legacy("--demo stray --threshold limits --out 4 watch").exits(1);
    assert!(run.stdout.contains("## Thresholds: [SymbolErrorCounter = 7]\n"), "{run}");

    for (line, status, text) in [
        ("-h", 2, "Usage: ibqueryerrors"),
        ("-V", 0, "BUILD VERSION"),
        ("--clear", 2, "ambiguous"),
        ("--nope", 2, "--nope"),
        ("-t 0", 255, "--timeout"),
        ("-t -1", 255, "--timeout"),
        ("--demo -G 0xdead", 255, "dead"),
        ("--demo --load-cache absent", 255, "cannot read absent"),
        ("--demo --expect limits", 255, "missing link"),
    ] {
        let run = as_legacy(line).exits(status);
        assert_says(&run, text);
        assert_eq!(run.stdout, "", "{run}");
    }

    let run = as_legacy("--demo -s SymbolErrors,vl15dropped").exits(1);
    assert_says(&run, "did you mean SymbolErrorCounter?");
    assert!(run.stdout.ends_with("## Suppressed:\n"), "{run}");
}

#[test]
fn the_legacy_format_has_the_old_output_and_statuses_but_not_the_old_parsing() {
    let run = ibsweep(&words("--demo --format legacy")).run().exits(1);
    assert_eq!(run.stdout, as_legacy("--demo").stdout);
    ibsweep(&words("--demo --format legacy -G 0xdead")).run().exits(255);
    ibsweep(&words("--demo --format legacy stray")).run().exits(2);
}

#[test]
fn a_config_file_takes_effect_at_its_place_among_the_flags() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("infiniband-diags")).unwrap();
    fs::write(dir.path().join("infiniband-diags/ibdiag.conf"), "CA=system\ntimeout=11\n").unwrap();
    fs::write(dir.path().join("extra"), "timeout=22\nm_key=0x5ec2e7\n").unwrap();
    for (flags, settings) in [
        ("", "device system, port any, timeout 11 ms"),
        ("-C flag -P 2", "device flag, port 2, timeout 11 ms"),
        ("-t 33 -z extra", "device system, port any, timeout 22 ms"),
        ("-z extra -t 33", "device system, port any, timeout 33 ms"),
        ("-z extra", "M_Key set"),
        ("-z extra -y 0", "M_Key none"),
    ] {
        let program = ibsweep(&words(&format!("--demo -d {flags}"))).dir(dir.path());
        let run = program.env("IBSWEEP_SYSCONFDIR", dir.path()).run();
        assert_says(&run, settings);
        assert!(!run.stderr.contains("5ec2e7"), "{run}");
    }
}

#[test]
fn the_key_can_come_from_stdin() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("key"), "0x1234\r\n").unwrap();
    let key = File::open(dir.path().join("key")).unwrap();
    assert_says(&ibsweep(&words("--demo -d -y -")).stdin(key).run(), "M_Key set");
}

#[test]
fn flags_may_stand_before_the_command() {
    let after = ibsweep(&words("scan --demo --format csv")).run().exits(1);
    assert_eq!(ibsweep(&words("--demo --format csv scan")).run().exits(1).stdout, after.stdout);
    ibsweep(&words("--save scan --demo scan")).run().exits(1);
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let run = ibsweep(&["completions", shell]).run().exits(0);
        assert!(run.stdout.contains("threshold-file") && run.stdout.contains("listen"), "{run}");
    }
    let dir = tempdir().unwrap();
    ibsweep(&["man", "pages"]).dir(dir.path()).run().exits(0);
    let page = |name: &str| fs::read_to_string(dir.path().join("pages").join(name)).unwrap();
    for text in [r"\-\-threshold\-file", "EXIT STATUS", "EXAMPLES"] {
        assert!(page("ibsweep.1").contains(text), "{text}");
    }
    assert!(page("ibsweep-serve.1").contains(r"\-\-listen"));
}
