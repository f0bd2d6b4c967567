//! Running from cron and Slurm, with the scripts of the guide.

mod check;
mod link;
mod memory;
mod slurm;
mod unread;
mod week;

use std::fs;
use std::os::unix::fs::symlink;

use jiff::{SignedDuration, Timestamp};

use crate::manual::page::Page;
use crate::support::{BINARY, Lab, Run, sysfs, topology, wait_until, words};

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

    /// The guide's script that contains `marker`, as it would run on `host`.
    fn script(&self, marker: &str, host: &str) -> String {
        let (guide, dir) = (Page::open("docs/guide.md"), self.0.dir().to_str().unwrap());
        let mut blocks = guide.blocks().map(|(_, block)| block);
        let script = blocks.find(|it| it.starts_with("#!") && it.contains(marker)).expect(marker);
        let script = script.replace("/var/lib/ibsweep", dir).replace(".json.gz", ".json");
        let script = script.replace("check ", &format!("check --sysfs {dir}/sys --host {host} "));
        script.replacen('\n', &format!("\nPATH={dir}:/usr/bin:/bin\n"), 1)
    }

    /// What a script prints, which is what cron would mail.
    fn mail(&self, marker: &str, host: &str) -> String {
        let stand_ins =
            r#"scontrol() { echo "$@"; }; logger() { echo "$@"; }; hostname() { echo "$0"; }"#;
        let script = format!("{stand_ins}\n{}", self.script(marker, host));
        self.0.program("sh", &["-c", &script, host]).run().exits(0).stdout
    }

    fn cron(&self) -> String {
        self.mail("--alert changes", "")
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
