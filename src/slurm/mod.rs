//! The scheduler. Its commands are run without a shell, and get only names that it has given itself.

pub mod drain;
mod job;

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::model::text::is_plain_word;
pub use job::job;

/// cron gives a short `PATH`, and slurmd none. So these are searched too.
const USUAL_DIRECTORIES: [&str; 4] = ["/usr/bin", "/bin", "/usr/local/bin", "/opt/slurm/bin"];

/// A node as Slurm knows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub host_name: String,
    /// Such as `IDLE` and `DRAIN`.
    pub states: Vec<String>,
    pub booted: Option<Timestamp>,
    /// Why it is down or drained, and when that was set.
    pub reason: Option<(String, Option<Timestamp>)>,
}

impl Node {
    pub fn is(&self, state: &str) -> bool {
        self.states.iter().any(|it| it == state)
    }
}

/// The output of one of Slurm's commands, with times in seconds since 1970.
fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let given = env::var_os("PATH").unwrap_or_default();
    let given = env::split_paths(&given).filter(|directory| directory.is_absolute());
    let mut command = Command::new(program);
    command.env("PATH", env::join_paths(given.chain(USUAL_DIRECTORIES.map(PathBuf::from)))?);
    command.args(arguments).env("SLURM_TIME_FORMAT", "%s").stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot run Slurm's {program}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let complaint = stderr.lines().chain(stdout.lines()).next().unwrap_or("it gave no reason");
    ensure!(output.status.success(), "{program} failed: {complaint}");
    Ok(stdout.into_owned())
}

fn time(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

/// The value of `key` among words such as `State=IDLE`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

pub fn nodes() -> Result<Vec<Node>> {
    Ok(parse_nodes(&run("scontrol", &["--all", "show", "nodes"])?))
}

fn parse_nodes(text: &str) -> Vec<Node> {
    let mut nodes = Vec::<Node>::new();
    for line in text.lines() {
        if let Some(name) = field(line, "NodeName").filter(|_| line.starts_with("NodeName=")) {
            nodes.push(Node { name: name.to_owned(), ..Node::default() });
        }
        // Reasons and comments are free text, so only the first key of a line is trusted.
        let Some((node, (key, rest))) = nodes.last_mut().zip(line.trim().split_once('=')) else {
            continue;
        };
        let value = |key| field(line, key).unwrap_or_default();
        match key {
            "NodeAddr" => node.host_name = value("NodeHostName").to_owned(),
            "State" if node.states.is_empty() => {
                let states =
                    value("State").split('+').map(|it| it.trim_end_matches('*').to_owned());
                node.states = states.collect();
            }
            "BootTime" => node.booted = time(value("BootTime")),
            "Reason" if node.reason.is_none() => {
                // It ends with who set it and when, as in `[root@1767225600]`.
                let (reason, mark) = rest.rsplit_once(" [").unwrap_or((rest, ""));
                let since = mark.trim_end_matches(']').rsplit('@').next().and_then(time);
                node.reason = Some((reason.to_owned(), since));
            }
            _ => {}
        }
    }
    nodes.retain(|node| is_plain_word(&node.name) && !node.name.eq_ignore_ascii_case("all"));
    nodes
}

fn update(node: &Node, settings: &[&str]) -> Result<()> {
    let name = format!("NodeName={}", node.name);
    run("scontrol", &[&["update", &name], settings].concat()).map(drop)
}
