//! Where the report goes: a file, a pipe, a full disk or a terminal.

use std::fs;

use tempfile::tempdir;

use crate::support::{
    BINARY, Lab, Program, assert_says, closed_pipe, full_disk, ibsweep, topology, words,
};

const FORMATS: [&str; 6] = ["table", "json", "csv", "prometheus", "html", "legacy"];

/// Runs on a pseudo-terminal. Both streams come back as the output.
fn on_terminal(flags: &str) -> Program {
    let line = format!("stty cols 100 rows 40; exec \"$IBSWEEP\" {flags}");
    let program = Program::new("script", &["-qec", &line, "/dev/null"]);
    program.env("IBSWEEP", BINARY).env("SHELL", "/bin/sh").env("TERM", "xterm")
}

#[test]
fn a_file_gets_what_stdout_would() {
    let dir = tempdir().unwrap();
    for format in FORMATS {
        let demo = || ibsweep(&["--demo", "--format", format]).dir(dir.path());
        let direct = demo().run().exits(1);
        assert!(!direct.stdout.contains('\x1b') && direct.stderr.is_empty(), "{direct}");
        assert_eq!(demo().arg("--output=report").run().exits(1).stdout, "");
        assert_eq!(fs::read_to_string(dir.path().join("report")).unwrap(), direct.stdout);
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_status() {
    for format in FORMATS {
        let run = ibsweep(&["--demo", "--format", format]).stdout(closed_pipe()).run().exits(1);
        assert_eq!(run.stderr, "");
    }
    for (line, status) in [("--demo --output /dev/stdout", 1), ("-h", 0), ("completions zsh", 0)] {
        assert_eq!(ibsweep(&words(line)).stdout(closed_pipe()).run().exits(status).stderr, "");
    }
}

#[test]
fn a_full_disk_is_an_error() {
    for line in ["--demo", "--demo --format json", "--demo --format csv", "completions bash"] {
        assert_says(&ibsweep(&words(line)).stdout(full_disk()).run().exits(2), "No space left");
    }
}

#[test]
fn the_status_follows_the_verdict_and_fail_on() {
    let lab = Lab::narrow(&topology::small());
    assert_eq!(lab.ibsweep(&[]).run().exits(0).stderr, "");
    lab.inject("leaf001", 3, "VL15Dropped", 2);
    lab.ibsweep(&[]).run().exits(0);
    lab.ibsweep(&words("--fail-on info")).run().exits(1);

    let muted = format!("{}:2", lab.lid("leaf002", 2));
    let run = lab.ibsweep(&words("-t 200")).wire("MUTE", &muted).stdout(closed_pipe()).run();
    assert_says(&run.exits(3), "leaf002 port 2");
    lab.ibsweep_as_legacy(&words("-t 200 -s VL15Dropped")).wire("MUTE", &muted).run().exits(1);
}

#[test]
fn colour_and_progress_need_a_terminal_that_wants_them() {
    // A progress bar only moves the cursor and erases, so it has no reset of attributes.
    let is_coloured = |text: &str| text.contains("\x1b[0m");
    let has_bar = |text: &str| text.contains("\x1b[2K");

    let run = on_terminal("--demo").run().exits(1);
    assert!(is_coloured(&run.stdout) && has_bar(&run.stdout), "{run}");
    let run = on_terminal("--demo").env("NO_COLOR", "1").run().exits(1);
    assert!(!is_coloured(&run.stdout), "{run}");
    let run = on_terminal("--demo").env("TERM", "dumb").run().exits(1);
    assert!(!run.stdout.contains('\x1b'), "{run}");

    let dir = tempdir().unwrap();
    on_terminal("--demo --output report").dir(dir.path()).run().exits(1);
    assert!(!fs::read_to_string(dir.path().join("report")).unwrap().contains('\x1b'));
}

#[test]
fn a_person_is_told_that_the_demo_is_simulated() {
    for format in FORMATS {
        let run = on_terminal(&format!("--demo --format {format}")).run().exits(1);
        assert!(run.stdout.to_lowercase().contains("simulated"), "{run}");
    }
}
