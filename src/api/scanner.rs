//! Opening a port, and scanning from it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::{Error, ErrorKind, Limits, NodeNames, Report};

use crate::pipeline::{Pipeline, Show};
use crate::schema::SavedScan;
use crate::sweep::{self, Options, Progress, Sweeper, Topology};
use crate::transport::{Transport, simulated, umad};
use crate::{import, model};

/// Which local port to use, and what to read. No configuration file is consulted.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    choice: umad::Choice,
    options: Options,
    limits: Limits,
    names: NodeNames,
    stop: Option<Arc<AtomicBool>>,
}

impl Settings {
    /// Chooses the local adapter, such as `mlx5_0`. The default is the first with an active port.
    #[must_use]
    pub fn device(mut self, name: &str) -> Self {
        self.choice.device = Some(name.to_owned());
        self
    }

    /// Chooses the port of the local adapter, counted from 1.
    #[must_use]
    pub fn port(mut self, number: u8) -> Self {
        self.choice.port = Some(number);
        self
    }

    /// Sets the timeout. A node that does not answer is given up after three times this. The default is 500
    /// ms.
    ///
    /// It is kept between a millisecond and an hour.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = timeout.clamp(Duration::from_millis(1), Duration::from_secs(3600));
        self
    }

    /// Sets the M_Key of a protected subnet.
    #[must_use]
    pub fn m_key(mut self, key: u64) -> Self {
        self.options.keys.m_key = key;
        self
    }

    /// Also reads the counters of forward error correction.
    #[must_use]
    pub fn fec(mut self, read: bool) -> Self {
        self.options.fec = read;
        self
    }

    /// Also reads bit error rates, modules and firmware from NVIDIA's devices.
    #[must_use]
    pub fn phy(mut self, read: bool) -> Self {
        self.options.phy = read;
        self
    }

    /// Also reads the optional counters that these limits name, so that they can be checked.
    ///
    /// A limit on a counter that was not read makes a report incomplete.
    #[must_use]
    pub fn limits(mut self, limits: &Limits) -> Self {
        self.limits = limits.clone();
        self
    }

    /// Gives nodes these names, for reports and for [`Settings::only`].
    #[must_use]
    pub fn names(mut self, names: &NodeNames) -> Self {
        self.names = names.clone();
        self
    }

    /// While this flag is set, a scan sends nothing more and returns what it has, as incomplete.
    #[must_use]
    pub fn cancel_with(mut self, flag: Arc<AtomicBool>) -> Self {
        self.stop = Some(flag);
        self
    }

    /// Limits reading to nodes or to one cable, written as for `--only`: `leaf*` or `leaf001:3`.
    /// Several calls add up.
    ///
    /// # Errors
    ///
    /// If the text names no node, or its port number is too high.
    pub fn only(mut self, target: &str) -> Result<Self, Error> {
        let selector = target.parse().map_err(|cause| Error::new(ErrorKind::Invalid, cause))?;
        self.options.scope.only.push(selector);
        Ok(self)
    }
}

/// An open local port. It only ever reads: nothing in the subnet is changed or cleared.
pub struct Scanner {
    sweeper: Sweeper,
    pipeline: Pipeline,
}

impl Scanner {
    /// Opens a local InfiniBand port, which usually requires root.
    ///
    /// # Errors
    ///
    /// If there is no such port, it is down, or this user may not use it.
    pub fn open(settings: Settings) -> Result<Self, Error> {
        Ok(Self::over(umad::open(&settings.choice, false).map_err(Error::opening)?, settings))
    }

    /// Opens the simulated fabric of `ibsweep --demo`, which has a few typical faults.
    pub fn demo(settings: Settings) -> Self {
        Self::over(vec![Box::new(simulated::live_demo(Duration::ZERO))], settings)
    }

    /// Has `report` called about twenty times a second while a scan runs, and at its end.
    pub fn on_progress(&mut self, report: impl Fn(Progress) + Send + Sync + 'static) {
        self.sweeper.on_progress(report);
    }

    /// Discovers the subnet and reads its counters.
    ///
    /// # Errors
    ///
    /// If the local port has failed, or [`Settings::only`] matches nothing.
    pub fn scan(&mut self) -> Result<Scan, Error> {
        self.sweep(Topology::Discover)
    }

    /// Reads the counters again on the topology of an earlier scan, which is much faster.
    ///
    /// If a counter suggests that a link has changed, this goes on as [`Scanner::confirm`].
    ///
    /// # Errors
    ///
    /// As for [`Scanner::scan`].
    pub fn reread(&mut self, earlier: &Scan) -> Result<Scan, Error> {
        self.sweep(Topology::reusing(&earlier.0.state.scan))
    }

    /// Gives the links and counters that [`Scanner::scan`] would, in less time, by confirming those
    /// of an earlier scan. A node that was renamed while its link stayed up keeps its old name.
    ///
    /// # Errors
    ///
    /// As for [`Scanner::scan`].
    pub fn confirm(&mut self, earlier: &Scan) -> Result<Scan, Error> {
        let mut pipeline = self.pipeline.clone();
        pipeline.rediscovery = Duration::MAX;
        pipeline.resume(earlier.0.clone());
        let scan = Scan::new(pipeline.scan(&mut self.sweeper, None))?;
        match &scan.0.state.scan.coverage {
            model::Coverage::Selected(it) if let Some((_, why)) = it.unmatched.first() => {
                Scan::new(Err(sweep::Error::UnknownTarget(why.clone())))
            }
            _ => Ok(scan),
        }
    }

    fn over(transports: Vec<Box<dyn Transport>>, settings: Settings) -> Self {
        // Always read the tick length of PortXmitWait, since any scan may later be compared with another.
        let options = Options { ticks: true, ..settings.options };
        let sweeper = Sweeper::new(transports, options, settings.stop.unwrap_or_default());
        Self { sweeper, pipeline: Pipeline::new(settings.limits.0, settings.names.0) }
    }

    fn sweep(&mut self, topology: Topology) -> Result<Scan, Error> {
        Scan::new(self.pipeline.scan_on(&mut self.sweeper, topology))
    }
}

fn pipeline(limits: &Limits, memory: SavedScan) -> Pipeline {
    let mut pipeline = Pipeline::new(limits.0.clone(), Default::default());
    pipeline.resume(memory);
    pipeline
}

impl fmt::Debug for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanner").finish_non_exhaustive()
    }
}

/// The nodes, links and counters of a subnet at one time, not yet judged.
#[derive(Clone, Debug)]
pub struct Scan(pub(super) SavedScan);

impl Scan {
    fn new(scan: Result<model::Scan, sweep::Error>) -> Result<Self, Error> {
        Ok(Self(scan.map_err(Error::scanning)?.into()))
    }

    /// Loads what [`Report::save`] or `ibsweep --save` wrote, or a file of `ibnetdiscover` or `ibdiagnet`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged or too large, or comes from a newer release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        import::load(path.as_ref()).map(Self).map_err(Error::filing)
    }

    /// Gives its nodes these names.
    #[must_use]
    pub fn renamed(mut self, names: &NodeNames) -> Self {
        self.0.state.rename(&names.0);
        self
    }

    /// Judges the counters' totals, or the increases that a loaded scan was saved with.
    ///
    /// # Errors
    ///
    /// If a limit is a rate and there is no time span. Use [`Scan::check_since`] for rates.
    pub fn check(self, limits: &Limits) -> Result<Report, Error> {
        let mut pipeline = pipeline(limits, self.0);
        let checked = pipeline
            .show(Show { lists_last_scan: true, ..Show::default() })
            .map_err(Error::scanning)?;
        match pipeline.require_span(checked.span.is_some()) {
            Ok(()) => Ok(Report(checked)),
            Err(error) => Err(Error::new(
                ErrorKind::Invalid,
                format!("{error}; check it since an earlier scan"),
            )),
        }
    }

    /// Judges what has changed since an earlier scan: counters, and links that came or went.
    ///
    /// If that scan is of another subnet, the report is incomplete and judges totals.
    pub fn check_since(self, earlier: &Self, limits: &Limits) -> Report {
        let mut pipeline = pipeline(limits, earlier.0.clone());
        let scan = Arc::clone(&self.0.state.scan);
        Report(pipeline.compare(self.0, Show::default()).unwrap_or_else(|error| {
            let mut scan = Arc::unwrap_or_clone(scan);
            let why = error.to_string().lines().take(1).collect::<String>();
            scan.problems.push(model::Problem::of_scan(model::ProblemKind::Details, why));
            pipeline.check_alone(scan)
        }))
    }
}
