//! The result of a merge, as a table and as JSON.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use serde::Serialize;

use super::Measure;
use crate::host::lines::{columns, per_second};
use crate::model::text::count;
use crate::model::units::grouped;

/// A total, which stays exact, or a rate.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(untagged)]
pub enum Figure {
    Whole(u64),
    Real(f64),
}

impl Figure {
    fn real(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// The mean of two totals may end in .5, unless they are too large for a float to hold that.
    fn midpoint(self, other: Self) -> Self {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) if a % 2 == b % 2 || a.max(b) >= 1 << 52 => {
                Self::Whole(a.midpoint(b))
            }
            _ => Self::Real(self.real().midpoint(other.real())),
        }
    }

    fn text(self, measure: Measure) -> String {
        match (self, measure) {
            (Self::Whole(total), _) => grouped(total),
            (Self::Real(half), Measure::Totals) => format!("{}.5", grouped(half as u64)),
            (Self::Real(rate), Measure::Rates) => per_second(rate),
        }
    }
}

/// A port of a host.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    pub host: String,
    pub device: String,
    pub port: u32,
}

/// The least or the greatest figure of a row, and the first port that has it.
#[derive(Debug, Serialize)]
pub struct Extreme {
    pub value: Figure,
    #[serde(flatten)]
    pub place: Place,
    /// How many other ports have the same figure.
    pub ties: usize,
}

impl fmt::Display for Extreme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { host, device, port } = &self.place;
        write!(f, "{host} {device}:{port}")?;
        match self.ties {
            0 => Ok(()),
            ties => write!(f, " and {} more", grouped(ties as u64)),
        }
    }
}

/// One counter, over the ports that have it.
#[derive(Debug, Serialize)]
pub struct Row {
    pub ports: usize,
    pub min: Extreme,
    pub median: Figure,
    pub max: Extreme,
}

impl Row {
    pub fn of(values: &mut [(Figure, &Place)]) -> Option<Self> {
        // Stable, so that tied ports keep their order. JSON has no NaN.
        values.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        let extreme = |tied: &[(Figure, &Place)]| Extreme {
            value: tied[0].0,
            place: tied[0].1.clone(),
            ties: tied.len() - 1,
        };
        let runs = || values.chunk_by(|a, b| a.0 == b.0);
        let (min, max) = (extreme(runs().next()?), extreme(runs().next_back()?));
        let ports = values.len();
        let median = values[(ports - 1) / 2].0.midpoint(values[ports / 2].0);
        Some(Self { ports, min, median, max })
    }

    pub fn is_zero(&self) -> bool {
        self.max.value.real() == 0.0
    }
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub of: Measure,
    pub hosts: usize,
    pub ports: usize,
    pub counters: BTreeMap<String, Row>,
}

impl Summary {
    pub fn render(&self, out: &mut dyn Write) -> io::Result<()> {
        let what = if self.of == Measure::Rates { "Rates per second" } else { "Totals" };
        writeln!(out, "{what} of {} on {}", count(self.ports, "port"), count(self.hosts, "host"))?;
        if self.counters.is_empty() {
            return writeln!(out, "No chosen counter is above zero.");
        }
        let cells = |(name, row): (&String, &Row)| {
            let [min, median, max] =
                [row.min.value, row.median, row.max.value].map(|figure| figure.text(self.of));
            let ports = grouped(row.ports as u64);
            [name.clone(), ports, min, median, max, row.min.to_string(), row.max.to_string()]
        };
        let header = ["COUNTER", "PORTS", "MIN", "MEDIAN", "MAX", "MIN AT", "MAX AT"];
        let rows = self.counters.iter().map(cells).collect();
        writeln!(out, "{}", columns(header, &[1, 2, 3, 4], rows))
    }
}
