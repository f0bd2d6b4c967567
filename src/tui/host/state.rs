//! What the view remembers, and what the keys do to it.

use std::collections::{BTreeMap, BTreeSet};

use ratatui::crossterm::event::KeyCode;

use crate::host::groups::{Choice, Group, Groups};
use crate::host::sample::{Movement, PortSample, Sample};
use crate::tui::widgets::{Trend, moved};

/// The past of one port.
#[derive(Clone, Default)]
pub struct Past {
    pub tx: Trend,
    pub rx: Trend,
    pub counters: BTreeMap<String, Trend>,
    /// The error counters that have risen since the view opened.
    pub errors: BTreeSet<String>,
}

/// The latest sample, and the past of its ports by label.
#[derive(Clone, Default)]
pub struct Record {
    pub sample: Option<Sample>,
    pub past: BTreeMap<String, Past>,
}

#[derive(Default)]
pub struct View {
    live: Record,
    /// What is shown while paused. Recording goes on.
    frozen: Option<Record>,
    /// The selected port. It is remembered by label, so that the cursor stays on it while other ports come
    /// and go.
    selected: Option<String>,
    pub counter_cursor: usize,
    pub in_counters: bool,
    pub choice: Choice,
    pub help: bool,
}

impl Past {
    fn add(&mut self, port: &PortSample) {
        // If the driver has no byte counters, draw the packet rate instead.
        self.tx.push(port.rates.tx_gbps.or(port.rates.tx_pps));
        self.rx.push(port.rates.rx_gbps.or(port.rates.rx_pps));
        for name in port.counters.keys() {
            self.counters.entry(name.clone()).or_default();
        }
        for (name, trend) in &mut self.counters {
            trend.push(port.counters.get(name).and_then(|counter| counter.credible().rate));
        }
        self.errors.extend(port.new_errors().map(|(name, _)| name.to_owned()));
    }
}

impl View {
    pub fn new(choice: Choice) -> Self {
        Self { choice, ..Self::default() }
    }

    pub fn handle_sample(&mut self, sample: Sample) {
        let mut earlier = std::mem::take(&mut self.live.past);
        for port in &sample.ports {
            let mut past = earlier.remove(&port.label()).unwrap_or_default();
            past.add(port);
            self.live.past.insert(port.label(), past);
        }
        self.live.sample = Some(sample);
    }

    pub fn handle_key(&mut self, key: KeyCode) {
        if std::mem::take(&mut self.help) {
            return;
        }
        match key {
            KeyCode::Char('?' | 'h') => self.help = true,
            KeyCode::Char('p' | ' ') => {
                self.frozen = self.frozen.is_none().then(|| self.live.clone());
            }
            KeyCode::Char('z') => self.choice.zeros ^= true,
            KeyCode::Char('s') => self.next_group(),
            KeyCode::Tab | KeyCode::BackTab | KeyCode::Enter => self.in_counters ^= true,
            KeyCode::Esc => self.in_counters = false,
            _ if self.in_counters => {
                let length = self.counters().len();
                let cursor = self.counter_cursor.min(length.saturating_sub(1));
                self.counter_cursor = moved(cursor, length, key).unwrap_or(cursor);
            }
            _ => {
                if let Some(cursor) = moved(self.port_cursor(), self.ports().len(), key) {
                    self.selected = self.ports().get(cursor).map(PortSample::label);
                }
            }
        }
    }

    fn next_group(&mut self) {
        let place = Group::ALL.iter().position(|&group| self.choice.groups.0 == [group]);
        let next = place.map_or(0, |place| (place + 1) % Group::ALL.len());
        self.choice.groups = Groups(vec![Group::ALL[next]]);
        self.counter_cursor = 0;
    }

    pub fn is_paused(&self) -> bool {
        self.frozen.is_some()
    }

    pub fn shown(&self) -> &Record {
        self.frozen.as_ref().unwrap_or(&self.live)
    }

    pub fn ports(&self) -> &[PortSample] {
        self.shown().sample.as_ref().map_or(&[], |sample| &sample.ports)
    }

    pub fn past(&self, port: &PortSample) -> &Past {
        &self.shown().past[&port.label()]
    }

    pub fn port_cursor(&self) -> usize {
        self.ports().iter().position(|port| Some(port.label()) == self.selected).unwrap_or(0)
    }

    pub fn port(&self) -> Option<&PortSample> {
        self.ports().get(self.port_cursor())
    }

    /// The chosen counters of the selected port, with the errors that have risen on top.
    pub fn counters(&self) -> Vec<(&String, &Movement)> {
        let Some((sample, port)) = self.shown().sample.as_ref().zip(self.port()) else {
            return Vec::new();
        };
        let chosen = port.counters.iter().filter(|(name, _)| sample.shows(name, &self.choice));
        let (mut counters, errors): (Vec<_>, _) = (chosen.collect(), &self.past(port).errors);
        counters.sort_by_key(|(name, _)| !errors.contains(*name));
        counters
    }
}
