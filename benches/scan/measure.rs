//! Takes the figures of one command on one subnet.

use crate::support::{Lab, Program, Run};
use serde::Deserialize;
use std::fmt;
use std::time::Instant;

/// Each node's time per request.
pub const SERVICE_US: u32 = 200;
const DEFAULT_SMP_WINDOW: usize = 8;
const TOTAL_WINDOW: usize = 128;

/// A command to measure.
pub struct Contender<'a> {
    pub lab: &'a Lab,
    command: Vec<String>,
    smp_window: usize,
    fault: Option<(&'static str, String)>,
}

impl<'a> Contender<'a> {
    pub fn new(lab: &'a Lab, program: &str, args: &[&str]) -> Self {
        let command = [program].iter().chain(args).map(ToString::to_string).collect();
        Self { lab, command, smp_window: DEFAULT_SMP_WINDOW, fault: None }
    }

    pub fn smp_window(mut self, smp_window: usize) -> Self {
        self.command.push(format!("-o{smp_window}"));
        Self { smp_window, ..self }
    }

    /// Adds a `WIRE_` setting.
    pub fn fault(self, name: &'static str, value: String) -> Self {
        Self { fault: Some((name, value)), ..self }
    }

    fn program(&self, wrapper: &[&str]) -> Program {
        let words: Vec<_> =
            wrapper.iter().copied().chain(self.command.iter().map(String::as_str)).collect();
        let program = self.lab.program(words[0], &words[1..]).wire("SERVICE_US", SERVICE_US);
        match &self.fault {
            Some((name, value)) => program.wire(name, value),
            None => program,
        }
    }

    /// A run that gave up early would look fast, so only dead agents may leave it incomplete.
    fn checked(&self, run: Run) -> Run {
        let expected: &[i32] =
            if matches!(self.fault, Some(("MUTE" | "DEAF_EVERY", _))) { &[3] } else { &[0, 1] };
        assert!(expected.contains(&run.status), "{run}");
        run
    }

    /// The wall time of one run, from start to exit.
    pub fn seconds(&self) -> f64 {
        let program = self.program(&[]);
        let start = Instant::now();
        let mut running = program.spawn();
        running.child.wait().unwrap();
        let seconds = start.elapsed().as_secs_f64();
        self.checked(running.wait());
        seconds
    }

    /// The time that the last round of a `watch` states for itself.
    pub fn reported_seconds(&self) -> f64 {
        last_report(&self.checked(self.program(&[]).run()).stdout).seconds
    }

    /// One untimed run, since logging slows it down.
    pub fn profile(&self) -> Profile {
        // A child of this process would start from our own peak, so GNU time measures it.
        let run = self.program(&["time", "--quiet", "--format=%M", "--output=peak"]).logged().run();
        let run = self.checked(run);
        let kibibytes = std::fs::read_to_string(self.lab.dir().join("peak")).unwrap();
        Profile {
            requests: run.requests.len(),
            smps: run.requests.iter().filter(|request| request.is_smp()).count(),
            peak_megabytes: kibibytes.trim().parse::<f64>().unwrap() * 1024.0 / 1e6,
            stdout: run.stdout,
        }
    }

    /// The least time in which the transport could carry these requests within the windows.
    pub fn floor(&self, profile: &Profile) -> String {
        let [narrow, full] = [self.smp_window, TOTAL_WINDOW].map(|window| {
            let floor =
                || self.lab.floor(10_000, window).wire("SERVICE_US", SERVICE_US).run().exits(0);
            median((0..3).map(|_| floor().stdout.trim().parse().unwrap()))
        });
        let seconds = (profile.smps as f64 / narrow).max(profile.requests as f64 / full);
        let window = self.smp_window;
        format!(
            "{seconds:.3} s: {narrow} requests/s with {window} in flight, {full} with {TOTAL_WINDOW}"
        )
    }
}

/// What one run cost, apart from time.
pub struct Profile {
    pub requests: usize,
    pub smps: usize,
    pub peak_megabytes: f64,
    pub stdout: String,
}

impl Profile {
    /// Leaves out the requests of a shorter run that this one starts with.
    pub fn without(self, start: &Self) -> Self {
        let requests = self.requests.saturating_sub(start.requests);
        Self { requests, smps: self.smps.saturating_sub(start.smps), ..self }
    }

    /// The links of its last report, in order.
    pub fn links(&self) -> Vec<serde_json::Value> {
        let ports = last_report(&self.stdout).nodes.into_iter().flat_map(|node| node.ports);
        ports.map(|port| port.peer).collect()
    }

    pub fn ports_read(&self) -> usize {
        let nodes = last_report(&self.stdout).nodes;
        nodes.iter().flat_map(|node| &node.ports).filter(|port| port.read == "ok").count()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} requests ({} SMPs), {:.1} MB", self.requests, self.smps, self.peak_megabytes)
    }
}

#[derive(Deserialize)]
struct Report {
    seconds: f64,
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    ports: Vec<Port>,
}

#[derive(Deserialize)]
struct Port {
    read: String,
    peer: serde_json::Value,
}

fn last_report(stdout: &str) -> Report {
    serde_json::Deserializer::from_str(stdout).into_iter().last().expect("no report").unwrap()
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
