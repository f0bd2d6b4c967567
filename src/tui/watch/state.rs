//! What the user has chosen to see, and the rows that follow from it.

use std::cmp::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::board::Board;
use super::link::{Link, Ranking};
use crate::model::PortId;
use crate::pipeline::monitor::Round;

/// How the rows are sorted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Rank,
    Condition,
    Utilisation,
    Name,
}

impl Order {
    pub const ALL: [Self; 4] = [Self::Rank, Self::Condition, Self::Utilisation, Self::Name];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Condition => "state",
            Self::Utilisation => "utilisation",
            Self::Name => "name",
        }
    }
}

/// Which pane fills the screen and receives the keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Links,
    /// The links, while the filter is typed.
    Filter,
    Detail,
    Events,
}

pub struct State {
    live: Board,
    /// What is shown during a pause. Rounds go on into `live`, so that none is lost.
    frozen: Option<Board>,
    /// The links that pass the filter, in order.
    rows: Vec<PortId>,
    /// The link that the cursor follows as ranks change. Without one it stays on the first row.
    chosen: Option<PortId>,
    cursor: usize,
    pub ranking: Ranking,
    pub order: Order,
    pub reversed: bool,
    pub filter: String,
    pub mode: Mode,
    pub help: bool,
    /// The first row on the screen. Drawing keeps the cursor in sight.
    pub first_row: usize,
    /// The first line on the screen in a pane that fills it. Drawing keeps it within the text.
    pub scroll: usize,
    pub interval: Duration,
    /// The time since the last round arrived.
    pub waited: Duration,
    zone: TimeZone,
}

impl State {
    pub fn new(interval: Duration, zone: TimeZone) -> Self {
        Self {
            live: Board::default(),
            frozen: None,
            rows: Vec::new(),
            chosen: None,
            cursor: 0,
            ranking: Ranking::default(),
            order: Order::default(),
            reversed: false,
            filter: String::new(),
            mode: Mode::default(),
            help: false,
            first_row: 0,
            scroll: 0,
            interval,
            waited: Duration::ZERO,
            zone,
        }
    }

    pub fn handle_round(&mut self, round: &Round) {
        self.live.handle_round(round);
        self.arrange();
    }

    pub fn board(&self) -> &Board {
        self.frozen.as_ref().unwrap_or(&self.live)
    }

    pub fn is_paused(&self) -> bool {
        self.frozen.is_some()
    }

    pub fn toggle_pause(&mut self) {
        self.frozen = self.frozen.is_none().then(|| self.live.clone());
        self.arrange();
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn row(&self, index: usize) -> Option<&Link> {
        self.board().links.get(self.rows.get(index)?)
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    /// Puts the cursor on a link, and keeps it there.
    pub fn choose(&mut self, row: usize) {
        (self.cursor, self.chosen) = (row, self.rows.get(row).copied());
    }

    /// Sorts and filters again, and returns the cursor to the first row.
    pub fn arrange_from_top(&mut self) {
        self.chosen = None;
        self.arrange();
    }

    fn arrange(&mut self) {
        let filter = self.filter.to_lowercase();
        let words: Vec<&str> = filter.split_whitespace().collect();
        let selector = self.filter.parse().ok();
        let is_picked = |link: &Link| selector.as_ref().is_some_and(|it| link.is_picked_by(it));
        let links = self.board().links.iter();
        let mut rows: Vec<_> = links
            .filter(|(_, link)| words.is_empty() || link.matches(&words) || is_picked(link))
            .map(|(&key, link)| (self.weights(link), link, key))
            .collect();
        rows.sort_by(|a, b| {
            let heavier = b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal);
            let [a, b] = [a, b].map(|(_, link, key)| (&link.ends[0].name, *key));
            heavier.then_with(|| a.cmp(&b))
        });
        if self.reversed {
            rows.reverse();
        }
        self.rows = rows.into_iter().map(|(.., key)| key).collect();
        self.cursor = self.rows.iter().position(|&key| Some(key) == self.chosen).unwrap_or(0);
    }

    /// The sort key of a row. Larger keys come first, and names break ties.
    fn weights(&self, link: &Link) -> impl PartialOrd + use<> {
        let rank = match self.ranking {
            Ranking::Errors => Some(link.new_errors as f64),
            other => link.latest(other),
        };
        let condition = Some(link.condition());
        match self.order {
            Order::Rank => (rank, condition, None),
            Order::Condition => (None, condition, rank),
            Order::Utilisation => (link.figures.utilisation, None, rank),
            Order::Name => (None, None, None),
        }
    }

    /// The time of day, in the user's zone.
    pub fn clock(&self, time: Timestamp) -> String {
        self.zone.to_datetime(time).strftime("%H:%M:%S").to_string()
    }
}
