//! Runs the `sh` and `console` blocks of the README and the guide, in order, on a healthy subnet.
//!
//! An `sh` block is a command on each line, or a whole script if it starts with `#!`. In a `console`
//! block the output follows each `$ command`, and a line of `...` stands for any lines.

use std::os::unix::fs::symlink;

use super::page::Page;
use crate::support::{BINARY, Lab, Program, fixture, legacy_link, sysfs, topology};

/// These build, install or test the project, which a test cannot do from within.
const SET_UP: [&str; 6] = ["git ", "cd ", "cargo ", "sudo apt", "sudo dnf", "scripts/"];

/// What the examples take from a cluster. A healthy node must not be drained.
const PRELUDE: &str = r#"
hostname() { echo node00003; }
scontrol() { exit 9; }
logger() { exit 9; }
sudo() { "$@"; }
ibsweep() {
    [ "$1" != check ] || set -- "$@" --sysfs sys --host node00003
    command ibsweep "$@"
}
"#;

struct Reader(Lab);

impl Reader {
    fn new() -> Self {
        // The names and ports that the examples share with `--demo`.
        let lab = Lab::narrow(&topology::fat_tree(1, 3, 1, 32, 0).replace("leaf00", "leaf0"));
        symlink(BINARY, lab.dir().join("ibsweep")).unwrap();
        legacy_link(lab.dir());
        sysfs::healthy(&lab.dir().join("sys"), 8);
        Self(lab)
    }

    fn shell(&self, script: &str) -> Program {
        let dir = self.0.dir().to_str().unwrap();
        let script = script.replace("/var/lib/ibsweep", dir);
        let script = format!("PATH={dir}:$PATH; set -o pipefail{PRELUDE}{script}");
        self.0.program("bash", &["-c", &script])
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
    assert!(Reader::new().read(&Page::open("README.md")) >= 1);
}

#[test]
fn the_commands_of_the_guide_work() {
    assert!(Reader::new().read(&Page::open("docs/guide.md")) >= 20);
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
