//! Reads samples as `srun`, `pdsh` and `clush` collect them: one a line, often behind a label.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::Measure;
use super::summary::Figure;
use crate::host::sample::Rates;
use crate::model::text::printable;

/// Far above the 0.1 MiB that a host with the most counters prints.
const MAX_LINE_MIB: usize = 16;
const MAX_LINE_BYTES: usize = MAX_LINE_MIB << 20;
const EXCERPT_CHARACTERS: usize = 80;

/// What a merge needs of a sample. Other fields are ignored, so that versions can be mixed.
#[derive(Deserialize)]
pub struct Line<'a> {
    pub host: String,
    #[serde(skip)]
    pub alias: Option<String>,
    #[serde(borrow)]
    pub ports: Vec<Port<'a>>,
}

#[derive(Deserialize)]
pub struct Port<'a> {
    pub device: String,
    pub port: u32,
    // Spelt out, because serde would buffer the whole port to flatten a `Rates` into it.
    tx_gbps: Option<f64>,
    rx_gbps: Option<f64>,
    tx_pps: Option<f64>,
    rx_pps: Option<f64>,
    rx_drops_per_sec: Option<f64>,
    #[serde(borrow)]
    pub counters: FxHashMap<Name<'a>, Counter>,
    #[serde(borrow, default)]
    pub zeros: FxHashSet<Name<'a>>,
}

/// A counter's name that borrows from the line. serde does not borrow a bare `Cow` that is the key of a map.
#[derive(Deserialize, PartialEq, Eq, Hash)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

#[derive(Clone, Copy, Deserialize)]
pub struct Counter {
    value: u64,
    rate: Option<f64>,
    #[serde(default)]
    saturated: bool,
}

impl Counter {
    pub const ZERO: Self = Self { value: 0, rate: Some(0.0), saturated: false };

    pub fn figure(self, measure: Measure) -> Option<Figure> {
        match measure {
            Measure::Totals => Some(Figure::Whole(self.value)),
            // A saturated counter cannot rise, so its rate of zero means nothing.
            Measure::Rates => self.rate.filter(|&it| it > 0.0 || !self.saturated).map(Figure::Real),
        }
    }
}

impl Port<'_> {
    pub fn rates(&self) -> Rates {
        let Self { tx_gbps, rx_gbps, tx_pps, rx_pps, rx_drops_per_sec, .. } = *self;
        Rates { tx_gbps, rx_gbps, tx_pps, rx_pps, rx_drops_per_sec }
    }

    fn has_negative_rate(&self) -> bool {
        let rates = self.rates().named().into_iter().map(|(_, rate)| rate);
        rates.chain(self.counters.values().map(|it| it.rate)).flatten().any(|rate| rate < 0.0)
    }
}

pub struct Lines<R> {
    input: R,
    buffer: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), number: 0 }
    }

    /// The next line that should be a sample, with its number. `None` at the end.
    pub fn next_line(&mut self) -> io::Result<Option<(u64, Result<Line<'_>, String>)>> {
        let mut is_between_rules = false;
        loop {
            self.buffer.clear();
            self.number += 1;
            let mut limited = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            if limited.read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(None);
            }
            if self.buffer.len() > MAX_LINE_BYTES && !self.buffer.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                return Ok(Some((self.number, Err(format!("longer than {MAX_LINE_MIB} MiB")))));
            }
            // `clush -b` and `dshbak` print each host's name between two lines of dashes.
            let text = self.buffer.trim_ascii();
            let is_rule = text.len() >= 10 && text.iter().all(|&byte| byte == b'-');
            let is_heading = is_between_rules && !text.contains(&b'{');
            if !(text.is_empty() || is_rule || is_heading) {
                return Ok(Some((self.number, parse(&self.buffer))));
            }
            is_between_rules ^= is_rule;
        }
    }
}

fn parse(bytes: &[u8]) -> Result<Line<'_>, String> {
    let start = bytes.iter().position(|&byte| byte == b'{');
    let (label, json) = bytes.split_at(start.unwrap_or(bytes.len()));
    let label = String::from_utf8_lossy(label);
    let label = label.trim_start_matches('\u{feff}').trim();
    let excerpt =
        || printable(&label.chars().take(EXCERPT_CHARACTERS).collect::<String>()).into_owned();
    if json.is_empty() || !(label.is_empty() || label.ends_with(':')) {
        return Err(format!("not a sample: {}", excerpt()));
    }
    let damaged = |reason: &str| {
        let reason: String = reason.chars().take(2 * EXCERPT_CHARACTERS).collect();
        format!("{} damaged sample: {}", excerpt(), printable(&reason)).trim_start().to_owned()
    };
    let mut line: Line = serde_json::from_slice(json.trim_ascii_end()).map_err(|error| {
        if error.is_eof() {
            return damaged("it is cut short");
        }
        damaged(&error.to_string().replace(" at line 1 column ", " at column "))
    })?;
    if line.ports.iter().any(Port::has_negative_rate) {
        return Err(damaged("a rate is negative"));
    }
    line.alias = alias(label, &line.host);
    Ok(line)
}

/// The name in a label, unless it is the host's own or, as with `srun -l`, a task's number.
fn alias(label: &str, host: &str) -> Option<String> {
    let name = label.split(": ").next()?.trim_end_matches(':');
    let is_own = name == host || Some(name) == host.split('.').next();
    (!is_own && !name.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| printable(name).into_owned())
}
