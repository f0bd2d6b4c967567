//! Runs the `sh` and `console` blocks of the README and the guide, in order, on a healthy subnet.
//!
//! An `sh` block is a command on each line, or a whole script if it starts with `#!`. In a `console`
//! block the output follows each `$ command`, and a line of `...` stands for any lines. A `toml`
//! block is added to the site file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use jiff::Timestamp;

use super::page::Page;
use crate::support::{BINARY, Lab, Program, fixture, legacy_link, sysfs, topology};

/// These build, install or test the project, which a test cannot do from within.
const SET_UP: [&str; 6] = ["git ", "cd ", "cargo ", "sudo apt", "sudo dnf", "scripts/"];

/// What the examples take from a cluster. The service has scanned every hour since last night.
const PRELUDE: &str = r#"
sudo() { "$@"; }
systemctl() {
    for hours in 8 7 6 5 4 3 2 1 0; do
        WIRE_CLOCK_S=$((-3600 * hours)) ibsweep --state /var/lib/ibsweep || return
    done
}
ibsweep() {
    [ "$1" != check ] || set -- "$@" --sysfs sys --host node00003
    command ibsweep "$@"
}
"#;

/// Slurm's commands. A healthy node must not be drained, and the job ran last night.
const SLURM: [(&str, &str); 2] = [
    ("scontrol", r#"[ "$2" = show ] && printf 'NodeName=node00003\n   State=IDLE\n'"#),
    ("sacct", r#"now=$(date +%s); echo "node[00000-00003]|$((now - 18000))|$((now - 14400))""#),
];

/// The places of a real site that the examples use. Each is moved into the lab's directory.
const PLACES: [&str; 3] = ["/var/lib/ibsweep", "/etc/ibsweep", "/shared/"];

struct Reader {
    lab: Lab,
    /// A time zone in which it is morning, so that 02:00 was last night.
    zone: String,
}

impl Reader {
    fn new() -> Self {
        // The names and ports that the examples share with `--demo`.
        let lab = Lab::narrow(&topology::fat_tree(1, 3, 1, 32, 0).replace("leaf00", "leaf0"));
        symlink(BINARY, lab.dir().join("ibsweep")).unwrap();
        legacy_link(lab.dir());
        sysfs::healthy(&lab.dir().join("sys"), 8);
        for directory in ["etc", "shared"] {
            fs::create_dir(lab.dir().join(directory)).unwrap();
        }
        for (name, script) in SLURM {
            lab.write(name, format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(lab.dir().join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let hours_behind_utc = Timestamp::now().as_second() / 3600 % 24 - 8;
        Self { lab, zone: format!("LAB{hours_behind_utc}") }
    }

    fn relocated(&self, text: &str) -> String {
        let dir = self.lab.dir().display();
        PLACES.iter().fold(text.to_owned(), |text, it| text.replace(it, &format!("{dir}{it}")))
    }

    fn shell(&self, script: &str) -> Program {
        let (dir, script) = (self.lab.dir(), self.relocated(&format!("{PRELUDE}{script}")));
        let script = format!("PATH={}:$PATH; set -o pipefail{script}", dir.display());
        (self.lab.program("bash", &["-c", &script]).env("TZ", &self.zone))
            .env("IBSWEEP_SYSCONFDIR", dir.join("etc"))
            .env("IBSWEEP_LOCALSTATEDIR", dir.join("var"))
    }

    fn add_settings(&self, settings: &str) {
        let path = self.lab.dir().join("etc/ibsweep.toml");
        let earlier = fs::read_to_string(&path).unwrap_or_default();
        fs::write(path, format!("{earlier}{}\n", self.relocated(settings))).unwrap();
    }

    /// Returns the command's output, or `None` if it is one that sets the project up.
    fn follow(&self, shown: &str) -> Option<String> {
        let uncommented =
            shown.split(" # ").next().filter(|code| code.matches('\'').count() % 2 == 0);
        let line = uncommented.unwrap_or(shown).trim().replacen("scripts/run", "ibsweep", 1);
        if SET_UP.iter().any(|start| line.starts_with(start)) {
            if let Some(script) = line.split(' ').next().filter(|it| it.starts_with("scripts/")) {
                assert!(Page::open(script).text.starts_with("#!"), "{script}");
            }
            return None;
        }
        let is_demo = line.contains("--demo");
        let line = if is_demo { line } else { with_short_waits(&line) };
        let words: Vec<_> = line.split_whitespace().collect();
        let run = if words.contains(&"serve") {
            let line = line.trim_start_matches("sudo ");
            let mut server = self.shell(&format!("exec {line} --listen 127.0.0.1:0")).spawn();
            server.wait_for("it to listen", |server| server.stderr().contains("listening on"));
            server.signal(libc::SIGTERM);
            server.wait()
        } else if words.contains(&"watch") {
            self.shell(&format!("{line} --count 1")).run()
        } else if words.contains(&"host") {
            self.shell(&format!("{line} --count 1 --sysfs '{}'", fixture("host/sys"))).run()
        } else {
            self.shell(&line).run()
        };
        assert!(run.status == 0 || (is_demo && run.status == 1), "{run}");
        Some(run.stdout)
    }

    /// Returns how many commands were run.
    fn read(&self, page: &Page) -> usize {
        let mut ran = 0;
        for (language, block) in page.blocks() {
            let block = block.replace("\\\n", "");
            match language {
                "sh" if block.starts_with("#!") => {
                    // A script hides the statuses of its commands, but not their complaints.
                    let run = self.shell(&block).run().exits(0);
                    assert!(!format!("{}{}", run.stdout, run.stderr).contains("ibsweep:"), "{run}");
                    assert_eq!(run.stderr, "", "{run}");
                    ran += 1;
                }
                "sh" => {
                    let lines = block.lines().filter(|it| !it.is_empty() && !it.starts_with('#'));
                    ran += lines.filter_map(|line| self.follow(line)).count();
                }
                "console" => {
                    for example in format!("\n{block}").split("\n$ ").skip(1) {
                        let (line, shown) = example.split_once('\n').unwrap_or((example, "..."));
                        let Some(output) = self.follow(line) else { continue };
                        assert!(
                            fits(shown, &output),
                            "{line} should print:\n{shown}\nnot:\n{output}"
                        );
                        ran += 1;
                    }
                }
                "toml" => self.add_settings(&block),
                _ => {}
            }
        }
        ran
    }
}

fn with_short_waits(line: &str) -> String {
    let Some((before, after)) = line.split_once("--interval ") else { return line.to_owned() };
    format!("{before}--interval 0.1{}", after.trim_start_matches(|it: char| it.is_ascii_digit()))
}

fn fits(shown: &str, output: &str) -> bool {
    fn lines_fit(shown: &[&str], output: &[&str]) -> bool {
        match shown {
            [] => output.is_empty(),
            ["...", rest @ ..] => (0..=output.len()).any(|skip| lines_fit(rest, &output[skip..])),
            [line, rest @ ..] => output.first() == Some(line) && lines_fit(rest, &output[1..]),
        }
    }
    let [shown, output] = [shown, output].map(|text| text.trim_end().lines().collect::<Vec<_>>());
    lines_fit(&shown, &output)
}

#[test]
fn the_commands_of_the_readme_work() {
    assert!(Reader::new().read(&Page::open("README.md")) >= 15);
}

#[test]
fn the_commands_of_the_guide_work() {
    assert!(Reader::new().read(&Page::open("docs/guide.md")) >= 40);
}

#[test]
fn the_examples_in_the_help_work() {
    let (help, reader) = (super::help("scan"), Reader::new());
    let examples = help.lines().filter_map(|line| line.strip_prefix("  ibsweep "));
    let lines = examples.map(|example| format!("ibsweep {}", example.split("  ").next().unwrap()));
    assert_eq!(lines.filter_map(|line| reader.follow(&line)).count(), 4);
}

#[test]
fn shown_output_must_match_except_where_it_has_dots() {
    assert!(fits("a\n...\nd\n...", "a\nb\nc\nd\n"));
    for shown in ["a\nc\n...", "...\nc", "b\n...", "...\ne\n..."] {
        assert!(!fits(shown, "a\nb\nc\nd\n"), "{shown}");
    }
}
