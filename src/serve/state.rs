//! What the server knows: the last round, and the pages made from it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::model::units;
use crate::pipeline::monitor::{Round, Tally};
use crate::pipeline::retrospect;
use crate::report::html::{self, Live};
use crate::report::prometheus::{self, MetricSet, Metrics};
use crate::schema::{self, Layout};
use crate::view::View;

/// Short of Prometheus's default timeout of 10 s.
const FIRST_ROUND_WAIT: Duration = Duration::from_secs(5);
/// How much later than due a round may come before the server reports itself unhealthy.
const LATENESS: Duration = Duration::from_secs(120);
/// How long compressed metrics are reused before the scan's age in them is brought up to date.
const GZIP_METRICS_LIFETIME: Duration = Duration::from_secs(1);

/// The latest snapshot, as every connection sees it.
pub type Shared = Arc<watch::Sender<Arc<Snapshot>>>;

/// A body in two parts: the bytes made for this request, and then those that all requests of a
/// round share without a copy.
pub type Content = Chain<Bytes, Bytes>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Page {
    Metrics,
    Html,
    Json,
}

/// One round, with its pages once they have been asked for.
pub struct Snapshot {
    round: Option<Round>,
    /// When the last known scan became known, or else when the server started.
    scanned: Instant,
    /// How old the last known scan was by then, which is more than zero if it is from before the start.
    earlier_age: Duration,
    interval: Duration,
    set: MetricSet,
    /// By page and whether it is compressed, each with the time at which it was made.
    pages: Mutex<BTreeMap<(Page, bool), (Instant, Bytes)>>,
}

/// The bytes of all pages that exist, and the size of the largest so far.
static PAGE_BYTES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// A page that counts toward [`PAGE_BYTES`] for as long as anything refers to it.
struct Counted(Box<[u8]>);

impl Counted {
    fn new(bytes: Vec<u8>) -> Self {
        PAGE_BYTES[0].fetch_add(bytes.len(), Ordering::Relaxed);
        PAGE_BYTES[1].fetch_max(bytes.len(), Ordering::Relaxed);
        Self(bytes.into())
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        PAGE_BYTES[0].fetch_sub(self.0.len(), Ordering::Relaxed);
    }
}

/// A client that does not read keeps the page of its round alive, so many such clients could keep
/// a page of every round. The three pages of the present round, plain and compressed, always fit.
pub fn are_too_many_pages_held() -> bool {
    let [all, largest] = PAGE_BYTES.each_ref().map(|bytes| bytes.load(Ordering::Relaxed));
    all > (5 * largest).max(8 << 20)
}

impl Snapshot {
    pub const STARTING: &str = "the first scan has not finished";

    pub fn starting(interval: Duration, set: MetricSet) -> Self {
        let (round, earlier_age, pages) = Default::default();
        Self { round, scanned: Instant::now(), earlier_age, interval, set, pages }
    }

    pub fn followed_by(&self, round: Round) -> Self {
        let is_new =
            |view: &&Arc<View>| self.last_known().is_none_or(|old| !Arc::ptr_eq(old, view));
        let (scanned, earlier_age) = match round.last_known.as_ref().filter(is_new) {
            None => (self.scanned, self.earlier_age),
            Some(_) if round.failure.is_none() => (Instant::now(), Duration::ZERO),
            Some(remembered) => {
                let age = Timestamp::now().duration_since(remembered.scan.started);
                (Instant::now(), age.try_into().unwrap_or_default())
            }
        };
        Self { round: Some(round), scanned, earlier_age, ..Self::starting(self.interval, self.set) }
    }

    fn last_known(&self) -> Option<&Arc<View>> {
        self.round.as_ref()?.last_known.as_ref()
    }

    /// The time since the last known scan, or else since the server started.
    fn age(&self) -> Duration {
        self.scanned.elapsed() + self.earlier_age
    }

    /// The latest snapshot, after a short wait for the first round, so that a restart leaves no gap.
    pub async fn first_or_later(shared: &Shared) -> Arc<Self> {
        let mut updates = shared.subscribe();
        let _ = timeout(FIRST_ROUND_WAIT, updates.wait_for(|it| it.round.is_some())).await;
        Arc::clone(&shared.borrow())
    }

    /// Whether scans are working and are saved. Errors on the fabric do not make the server unhealthy.
    pub fn health(&self) -> Result<(), String> {
        let round = self.round.as_ref().ok_or(Self::STARTING)?;
        let age = self.age();
        match round.failure.as_ref().or(round.unsaved.as_ref()) {
            Some(failure) => Err(failure.clone()),
            None if age > self.interval + round.checked.scan.duration + LATENESS => {
                Err(format!("the last scan ended {} ago", units::span(age)))
            }
            None => Ok(()),
        }
    }

    /// What the HTML page asks for every few seconds.
    pub fn round_state(&self) -> serde_json::Value {
        serde_json::json!({
            "round": self.round_name(),
            "age_seconds": self.age().as_secs_f64(),
            "trouble": self.health().err(),
            "outdated": self.outdated(),
        })
    }

    /// Why the page is behind the fabric, if it is. A round that was not saved is still up to date.
    fn outdated(&self) -> Option<String> {
        let is_only_unsaved = |it: &Round| it.failure.is_none() && it.unsaved.is_some();
        let why =
            self.health().err().filter(|_| !self.round.as_ref().is_some_and(is_only_unsaved))?;
        Some(format!("The server cannot scan: {}.", why.replace('\n', ". ").trim_end_matches('.')))
    }

    /// Names the last known scan, so that the page can tell when there is a new one, also across a restart.
    fn round_name(&self) -> String {
        self.last_known().map_or("failed".to_owned(), |view| view.state.now().to_string())
    }

    pub fn has(&self, page: Page) -> bool {
        page == Page::Metrics || self.round.is_some()
    }

    /// A page, which is rendered once however many clients ask for it.
    pub fn content(&self, page: Page, gzip: bool) -> io::Result<Content> {
        let mut own = Vec::new();
        if page == Page::Metrics {
            self.own_metrics(&mut Metrics(&mut own))?;
        }
        let mut pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        // Some clients stop after one gzip member, so the scan's age must be compressed with the rest.
        pages.retain(|&key, (made, _)| {
            key != (Page::Metrics, true) || made.elapsed() < GZIP_METRICS_LIFETIME
        });
        let (_, shared) = match pages.entry((page, gzip)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut bytes = Vec::new();
                if gzip {
                    let mut out = BufWriter::new(GzEncoder::new(&mut bytes, Compression::fast()));
                    out.write_all(&own).and_then(|()| self.render(page, &mut out))?;
                    out.into_inner()?.finish()?;
                } else {
                    self.render(page, &mut bytes)?;
                }
                entry.insert((Instant::now(), Bytes::from_owner(Counted::new(bytes))))
            }
        };
        Ok(if gzip { Bytes::new() } else { own.into() }.chain(shared.clone()))
    }

    fn render(&self, page: Page, out: &mut dyn Write) -> io::Result<()> {
        let Some(round) = &self.round else { return Ok(()) };
        match page {
            // A failed round knows nothing of the fabric, so it must not end an incident's alert either.
            Page::Metrics if round.failure.is_some() => match &round.last_known {
                Some(checked) => prometheus::incident_metrics(checked, &mut Metrics(out)),
                None => Ok(()),
            },
            Page::Metrics => prometheus::render(&round.checked, self.set, out),
            Page::Html => {
                let known = round.last_known.as_deref();
                let past =
                    known.zip(round.store.as_ref()).map(|(view, it)| retrospect::of(view, it));
                let outdated = round.failure.as_ref().and_then(|_| self.outdated());
                let live = Live { round: self.round_name(), outdated, has_scan: known.is_some() };
                html::render_with(known.unwrap_or(&round.checked), past.as_ref(), Some(&live), out)
            }
            Page::Json => schema::render(&round.checked, Layout::Lines, out),
        }
    }

    /// The metrics about the server itself, which change between rounds.
    fn own_metrics(&self, metrics: &mut Metrics) -> io::Result<()> {
        let up = self.round.as_ref().is_some_and(|round| round.failure.is_none());
        let Tally { scans, failures, discoveries } =
            self.round.as_ref().map(|round| round.tally).unwrap_or_default();
        let age = format!("{:.3}", self.age().as_secs_f64());
        metrics.single("up", "Whether the last round could scan the subnet", u8::from(up))?;
        let is_unsaved = self.round.as_ref().is_some_and(|round| round.unsaved.is_some());
        metrics.single(
            "save_failed",
            "Whether the last round could not be saved",
            u8::from(is_unsaved),
        )?;
        metrics.single("scan_age_seconds", "Time since the last scan that worked", age)?;
        let interval = self.interval.as_secs_f64();
        metrics.single("scan_interval_seconds", "Time from one round to the next", interval)?;
        metrics.single("scans_total", "Rounds that scanned the subnet", scans)?;
        metrics.single("scan_failures_total", "Rounds that could not scan the subnet", failures)?;
        metrics.single("discoveries_total", "Scans that discovered the topology anew", discoveries)
    }
}
