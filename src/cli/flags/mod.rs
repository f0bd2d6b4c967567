//! The flags that several commands share, as typed. [`super::settings`] turns them into what the library takes.
//!
//! The first line of each comment is the flag's `--help`. The man page shows the rest too.

mod ordered;
pub mod policy;
pub mod time;
pub mod values;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum};

pub use ordered::{InOrder, LocalSetting, Suppressed};
pub use values::{parse_age, parse_integer, parse_seconds, parse_seconds_or_zero};

use crate::check::Severity;
use crate::files::paths::{self, Named};
use crate::model::{Guid, NodeKind, Selector};
use crate::report::prometheus::MetricSet;
use crate::store::Location;
use crate::sweep::Scope;
use crate::view::Alert;
use crate::wire::Route;
use values::{parse_guid, within};

pub const READING: &str = "What to read";
pub const JUDGING: &str = "What is wrong";
pub const REPORT: &str = "Report";
pub const HISTORY: &str = "Change over time";
pub const CLEARING: &str = "Clearing";
pub const LOCAL_PORT: &str = "Local port";

/// How to reach the fabric, and what to ask it.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct FabricFlags {
    /// Use a built-in simulated fabric with faults
    #[arg(long, help_heading = READING)]
    pub demo: bool,
    /// The node at a directed route, such as 0,1,9
    #[arg(short = 'D', long = "Direct", value_name = "ROUTE", help_heading = READING)]
    pub route: Option<Route>,
    /// The subnets of all active local ports
    ///
    /// Each subnet is scanned once, even if two ports share it.
    #[arg(long, help_heading = READING, conflicts_with_all = ["Ca", "Port", "route", "load_cache"])]
    pub all_ports: bool,
    /// Also why packets were bad or discarded
    ///
    /// Reads PortRcvErrorDetails and PortXmitDiscardDetails on ports that have such errors.
    /// With -k they are cleared too.
    #[arg(long, help_heading = READING)]
    pub details: bool,
    /// Also the error-correction counters
    ///
    /// Reads PortExtendedSpeedsCounters where a port offers it. With -k they are cleared too.
    #[arg(long, help_heading = READING)]
    pub fec: bool,
    /// Also bit error rates, optics and firmware
    ///
    /// Reads NVIDIA's registers, and changes nothing in them. The decoding has been checked against
    /// NVIDIA's own decoder, and not yet against devices.
    #[arg(long, help_heading = READING)]
    pub phy: bool,
    /// Also check the routes between all adapters
    ///
    /// Reads every switch's forwarding table, and reports dead ends and loops.
    #[arg(long, help_heading = READING, conflicts_with = "load_cache")]
    pub routes: bool,
    /// Take the topology from ibnetdiscover --cache
    ///
    /// Discovery is skipped, unless --expect or --since needs it. Counters are still read from
    /// the fabric.
    #[arg(long, value_name = "FILE", help_heading = READING)]
    pub load_cache: Option<PathBuf>,

    #[command(flatten)]
    pub local: InOrder<LocalSetting>,
    /// Discovery requests in flight [default: 8]
    ///
    /// At most 128; 0 means the default. Switches drop SMPs that they have no room for.
    #[arg(short = 'o', long = "outstanding_smps", alias = "outstanding-smps", value_name = "N")]
    #[arg(help_heading = LOCAL_PORT, value_parser = within::<usize, 0, { u32::MAX as u64 }>)]
    pub smp_window: Option<usize>,
    /// Use service level 0; do not ask for paths
    #[arg(long, help_heading = LOCAL_PORT)]
    pub skip_sl: bool,
    /// Does nothing, as in ibqueryerrors
    #[arg(short = 'R', long = "GNDN", hide = true)]
    _obsolete: bool,
}

impl FabricFlags {
    /// The files that these flags name.
    pub fn files(&self) -> impl Iterator<Item = Named<'_>> {
        let configs = self.local.0.iter().filter_map(|setting| match setting {
            LocalSetting::Config(path) => Some(("--config", Some(path.as_path()))),
            _ => None,
        });
        configs.chain([("--load-cache", self.load_cache.as_deref())])
    }

    /// Refuses a `--trace` that would overwrite one of these flags' files, or of the `others`.
    pub fn check_trace<'a>(
        &'a self,
        others: impl Iterator<Item = Named<'a>>,
    ) -> anyhow::Result<()> {
        paths::check_target(self.local.trace(), &Vec::from_iter(others.chain(self.files())))
    }
}

/// Which nodes, and what they are called.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, next_help_heading = READING)]
pub struct ScopeFlags {
    /// These nodes, or one cable; repeatable
    ///
    /// NODE is a name, the first word of one, a glob, a host list, a GUID, a GID, lid=N, serial=SN, or a name of ibdiagnet such as gpu07/mlx5_1/P1. PORT is a
    /// number or a front-panel label. Both ends of each cable are judged. With PORT, -k clears
    /// both ends; without, only those on NODE.
    #[arg(long, value_name = "NODE[:PORT]")]
    pub only: Vec<Selector>,
    /// A job's hosts and the paths between them
    ///
    /// LIST is a Slurm host list. The cables of its hosts are read, and every switch link on a
    /// shortest path between two of them. With --interval, congestion comes first.
    #[arg(long, value_name = "LIST", value_parser = hosts)]
    pub hosts: Vec<Selector>,
    /// Switches; combines with --ca and --router
    #[arg(long)]
    pub switch: bool,
    /// Adapters
    #[arg(long)]
    pub ca: bool,
    /// Routers
    #[arg(long)]
    pub router: bool,
    /// The node that has this port GUID (also -S)
    #[arg(short = 'G', short_alias = 'S', long, value_name = "GUID", value_parser = parse_guid)]
    pub port_guid: Option<Guid>,
    /// Names for nodes, by GUID
    ///
    /// The default is /etc/rdma/ib-node-name-map, if it exists.
    #[arg(long, value_name = "FILE")]
    pub node_name_map: Option<PathBuf>,
}

impl ScopeFlags {
    pub fn scope(&self) -> Scope {
        let kinds = [
            (self.switch, NodeKind::Switch),
            (self.ca, NodeKind::Adapter),
            (self.router, NodeKind::Router),
        ];
        Scope {
            kinds: kinds.into_iter().filter_map(|(wanted, kind)| wanted.then_some(kind)).collect(),
            port_guid: self.port_guid,
            only: self.only.clone(),
            hosts: self.hosts.clone(),
            ..Scope::default()
        }
    }

    pub fn file(&self) -> Named<'_> {
        ("--node-name-map", self.node_name_map.as_deref())
    }
}

/// What counts as wrong.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, next_help_heading = JUDGING)]
pub struct PolicyFlags {
    /// A limit, as 10, 120/h or 1e-14; repeatable
    ///
    /// A counter is exceeded when it is above its limit. A rate (/s, /min, /h or /d) needs a time
    /// span, as from --since or --interval. A limit on a physical value, such as SymbolBER or
    /// ModuleTemperature, implies --phy. It overrides the threshold file.
    #[arg(long, value_name = "NAME=N")]
    pub threshold: Vec<String>,
    /// Limits, one NAME=N on each line
    ///
    /// The default is /etc/infiniband-diags/error_thresholds, if it exists.
    #[arg(long, value_name = "FILE")]
    pub threshold_file: Option<PathBuf>,
    /// Added beside the limits that come from the site file.
    #[arg(long, hide = true)]
    pub site_limits: bool,
    #[command(flatten)]
    pub suppressed: InOrder<Suppressed>,
    /// Known problems, which do not change the status
    #[arg(long, value_name = "FILE")]
    pub ignore: Option<PathBuf>,
    /// Report links that differ from this topology
    ///
    /// FILE is a cabling plan, a saved scan, or a file of ibnetdiscover or ibdiagnet.
    #[arg(long, value_name = "FILE")]
    pub expect: Option<PathBuf>,
    /// critical, warning (default) or info
    ///
    /// The least severity that gives exit status 1.
    #[arg(long, value_name = "SEVERITY", value_parser = severities())]
    #[arg(default_value = "warning", hide_default_value = true, hide_possible_values = true)]
    pub fail_on: Severity,
}

impl PolicyFlags {
    /// What `-s` and `-c` name, in order and as typed.
    pub fn suppressed_names(&self) -> impl Iterator<Item = &str> {
        let names = self.suppressed.0.iter().flat_map(|list| list.0.split(','));
        names.filter(|name| !name.trim().is_empty())
    }

    /// The files that these flags name.
    pub fn files(&self) -> [Named<'_>; 3] {
        [
            ("--threshold-file", self.threshold_file.as_deref()),
            ("--ignore", self.ignore.as_deref()),
            ("--expect", self.expect.as_deref()),
        ]
    }
}

fn severities() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::ALL.map(Severity::name))
        .try_map(|name| Severity::from_name(&name).ok_or("no such severity"))
}

/// Which store to use.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct StateFlags {
    /// Keep the memory and the record in DIR/ibsweep.db
    ///
    /// It is made on first use. The default is /var/lib/ibsweep, if that holds one.
    #[arg(long, value_name = "DIR", overrides_with = "no_state", help_heading = HISTORY)]
    pub state: Option<PathBuf>,
    /// Do not use the site's store
    #[arg(long, help_heading = HISTORY)]
    pub no_state: bool,
}

impl StateFlags {
    /// The built-in fabric has no place in the site's own store.
    pub fn location(&self, is_demo: bool) -> Option<Location> {
        let given = self.state.clone().map(|directory| Location { directory, is_default: false });
        given.or_else(|| (!self.no_state && !is_demo).then(Location::usual)?)
    }

    /// For a command that has nothing else to go by. `instead` is what else the user could give.
    pub fn required(&self, instead: &str) -> anyhow::Result<Location> {
        let advice =
            "Start ibsweep.service or scan with --state DIR to make one, or name one with --state";
        self.location(false).ok_or_else(|| anyhow::anyhow!("there is no store\n{advice}{instead}."))
    }
}

/// Which findings give status 1.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, next_help_heading = HISTORY)]
pub struct AlertFlag {
    /// Fail on 'open' findings (default), or on 'changes'
    ///
    /// With changes, which is for mail, the status is 1 only for a finding that is new, worse or
    /// resolved since the last run with this flag.
    #[arg(long, value_name = "WHEN", hide_possible_values = true, value_parser = alerts())]
    pub alert: Option<Alert>,
}

fn alerts() -> impl TypedValueParser<Value = Alert> {
    PossibleValuesParser::new(["changes", "open"])
        .map(|name| if name == "open" { Alert::Open } else { Alert::Changes })
}

pub fn hosts(text: &str) -> Result<Selector, String> {
    let hosts = text.parse::<Selector>().map_err(|error| error.to_string())?;
    hosts.port.is_none().then_some(hosts).ok_or("it takes no port; use --only for one cable".into())
}

/// The shape of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Prometheus,
    Html,
    Hosts,
    Plan,
    Legacy,
}

/// The shape of an answer from the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ListFormat {
    Table,
    Json,
    Csv,
}

/// How an answer from the record is written.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct ListFlags {
    /// table, json or csv
    #[arg(
        long,
        default_value = "table",
        hide_default_value = true,
        hide_possible_values = true,
        ignore_case = true
    )]
    pub format: ListFormat,
    /// List everything; fold nothing
    #[arg(long)]
    pub all: bool,
}

/// What the report holds, and where it goes.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, next_help_heading = REPORT)]
pub struct ReportFlags {
    /// table, json, csv, prometheus, html, hosts or plan
    ///
    /// The default is table. With hosts, the one line is the host list of the hosts that have
    /// findings. With plan, it is the cabling as CSV, for --expect. With legacy, the output and the
    /// exit status are those of ibqueryerrors.
    #[arg(long, hide_possible_values = true, ignore_case = true)]
    pub format: Option<Format>,
    /// With lean, --format prometheus has few series for a healthy port
    #[arg(long, value_name = "SET", default_value = "full")]
    pub metrics: MetricSet,
    /// Write the report to a file, atomically
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// List every finding; fold none
    #[arg(long)]
    pub all: bool,
    /// List ports and counters instead of findings
    #[arg(long)]
    pub ports: bool,
    /// Add the traffic of ports that have errors
    #[arg(long)]
    pub data: bool,
    /// List the traffic of every port
    #[arg(long)]
    pub counters: bool,
    /// Add each link's state, width and speed
    #[arg(short = 'r', long)]
    pub report_port: bool,
    /// List every gap, even on a terminal
    #[arg(short = 'e', long)]
    pub errors: bool,
    /// Like -e, and count the requests sent
    ///
    /// As ibqueryerrors it does nothing.
    #[arg(short = 'v', long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Like -v, and show the settings; -dd logs events
    ///
    /// -dd logs timeouts, retries and what discovery finds on stderr, and -ddd every request too.
    #[arg(short = 'd', long, action = ArgAction::Count)]
    pub debug: u8,
}

impl ReportFlags {
    pub fn file(&self) -> Named<'_> {
        ("--output", self.output.as_deref())
    }
}
