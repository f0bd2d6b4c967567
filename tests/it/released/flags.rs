//! Every released flag is still accepted, in each of its spellings.
//!
//! Each line ends with a request for help or for the version. Flags are read from left to right,
//! so a bad one is refused before that request is reached, and a good one starts no scan.

use super::{command, listed, sections};
use crate::support::{Program, legacy_link};

/// Each way to type the flag on one line of `flags.txt`.
fn uses(line: &str) -> Vec<String> {
    let Some((names, values)) = line.split_once(" = ") else {
        return line.split(' ').map(str::to_owned).collect();
    };
    // A switch would refuse the attached value, while the separate one might pass for an operand.
    let forms = |name: &str, value: &str| {
        let joint = if name.starts_with("--") { "=" } else { "" };
        [format!("{name}{joint}{value}"), format!("{name} {value}")]
    };
    let of_name = |name| values.split(' ').flat_map(move |value| forms(name, value));
    names.split(' ').flat_map(of_name).collect()
}

#[test]
fn every_command_accepts_its_released_flags() {
    for (heading, lines) in sections("flags.txt").iter().filter(|it| it.0 != "ibqueryerrors") {
        let start = heading.strip_prefix("ibsweep").unwrap();
        let run = |flag: &str| command(&format!("{start} {flag} --help")).run();
        // Without this, the request for help could be hiding every mistake.
        run("--no-such-flag").exits(2);
        for flag in lines.iter().flat_map(|line| uses(line)) {
            run(&flag).exits(0);
        }
    }
}

#[test]
fn help_is_a_command_too() {
    for name in ["", "scan", "show", "diff", "watch", "serve", "host", "doctor", "completions"] {
        assert!(command(&format!("help {name}")).run().exits(0).stdout.contains("--help"));
    }
}

#[test]
fn ibqueryerrors_accepts_its_released_flags() {
    let dir = tempfile::tempdir().unwrap();
    let run = |flag: &str| {
        let args: Vec<_> = flag.split(' ').chain(["-V"]).collect();
        Program::new(legacy_link(dir.path()), &args).run()
    };
    run("--no-such-flag").exits(2);
    for line in listed("flags.txt", &["ibqueryerrors"]) {
        // Under this name, the release takes the value of these two aliases only after `=`.
        let is_refused =
            |flag: &str| flag.starts_with("--m-key ") || flag.starts_with("--outstanding-smps ");
        for flag in uses(&line).into_iter().filter(|flag| !is_refused(flag)) {
            if line.starts_with("--help") {
                // Help has the status of a bad flag, so only its list of flags tells them apart.
                assert!(run(&flag).exits(2).stderr.contains("--suppress-common"), "{flag}");
            } else {
                run(&flag).exits(0);
            }
        }
    }
}
