//! Running from cron, systemd and Slurm, with a saved scan or the store as the memory.

mod check;
mod history;
mod identity;
mod link;
mod memory;
mod nhc;
mod repairs;
mod site;
mod slurm;
mod store;
mod unread;
mod week;

use std::fs;
use std::os::unix::fs::symlink;

use jiff::{SignedDuration, Timestamp};

use crate::support::{BINARY, Lab, Program, Run, sysfs, topology, wait_until, words};

/// A small cluster of two rails, whose saved scan is `last.json`.
struct Site(Lab);

impl Site {
    fn new() -> Self {
        Self::on(Lab::wide(&topology::rails()))
    }

    fn on(lab: Lab) -> Self {
        symlink(BINARY, lab.dir().join("ibsweep")).unwrap();
        sysfs::healthy(&lab.dir().join("sys"), 8);
        Self(lab)
    }

    /// What cron would mail of a command: its output, unless its status is 0.
    fn mail(&self, line: &str) -> String {
        let run = self.ibsweep(line);
        assert_ne!(run.status, 2, "{run}");
        if run.status == 0 { String::new() } else { run.stdout + &run.stderr }
    }

    fn cron(&self) -> String {
        self.mail("--since last.json --save last.json --alert changes --deadline 120")
    }

    /// A command on a host whose usual store is in the lab's directory, so many minutes from now.
    fn at(&self, minutes: i64, line: &str) -> Program {
        let program = self.0.ibsweep(&words(line)).wire("CLOCK_S", minutes * 60).env("TZ", "UTC");
        program.env("IBSWEEP_LOCALSTATEDIR", self.0.dir()).env("IBSWEEP_SYSCONFDIR", self.0.dir())
    }

    /// The same, now.
    fn stored(&self, line: &str) -> Run {
        self.at(0, line).run()
    }

    /// Makes the usual store.
    fn with_store(self) -> Self {
        self.stored("--state lib/ibsweep").exits(0);
        self
    }

    fn ibsweep(&self, line: &str) -> Run {
        self.0.ibsweep(&words(line)).run()
    }

    /// Runs commands of ibsim's console, and waits until the subnet manager has caught up.
    fn change(&self, commands: &[&str]) {
        commands.iter().for_each(|command| _ = self.0.console(command));
        wait_until("every link to be active", || {
            let run = self.ibsweep("-t 200");
            run.status != 3 && !run.stdout.contains("link-not-active")
        });
    }

    /// Moves every time in the saved scan into the past.
    fn pass_hours(&self, hours: i64) {
        let text = fs::read_to_string(self.0.dir().join("last.json")).unwrap();
        let earlier = |text: &str| match text.parse::<Timestamp>() {
            Ok(time) => (time - SignedDuration::from_hours(hours)).to_string(),
            Err(_) => text.to_owned(),
        };
        self.0.write("last.json", Vec::from_iter(text.split('"').map(earlier)).join("\""));
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
