//! `ibsweep check`: is this host fit for jobs?

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::thread;
use std::time::Duration;

use super::flags::parse_age;
use super::flags::values::within;
use crate::host::fitness::{self, Wanted};
use crate::import;
use crate::model::text::shell_inert;
use crate::view::fitness::Fitness;

const EXAMPLES: &str = "\
Example:
  ibsweep check --adapters 8 --rate 400 --scan /shared/ib.json.gz --max-age 2h

It prints one line, needs no root, and sends nothing on the fabric.
Exit status: 0 fit, 1 drain it, 2 bad flags, 3 cannot tell.";

/// NHC's watchdog drains a node whose checks take 30 seconds in all.
const TIME_LIMIT: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How many InfiniBand ports must be fit
    ///
    /// Without it, every port that the host has must be, and there must be one. With it, any
    /// further ports may be down or slower.
    #[arg(long, value_name = "N", value_parser = within::<usize, 0, 1024>)]
    adapters: Option<usize>,
    /// The least rate of a port, as sysfs gives it
    ///
    /// Without it, a link is slow if it has one lane, or is slower than most cards of the same model.
    #[arg(long, value_name = "GBPS", value_parser = parse_rate)]
    rate: Option<f64>,
    /// Also look for open findings in this saved scan
    ///
    /// Its findings count as the site has judged them, with its limits and known problems. Lifetime
    /// totals never count. Without it, the host's own error counters are judged.
    #[arg(long, value_name = "FILE")]
    scan: Option<PathBuf>,
    /// The oldest scan to go by, as 90s, 2h or 1d [default: 1d]
    #[arg(long, value_name = "AGE", value_parser = parse_age, requires = "scan")]
    max_age: Option<Duration>,
    /// The host to look for in the scan [default: this one]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The directory that stands for /sys
    #[arg(long, value_name = "DIR", default_value = "/sys", hide_default_value = true)]
    sysfs: PathBuf,
}

/// Ends the process with "cannot tell" if it is still running at the time limit, as it is when a
/// shared file system stalls.
pub fn start_watchdog() {
    let _ = thread::Builder::new().name("watchdog".into()).spawn(|| {
        thread::sleep(TIME_LIMIT);
        let why = format!("a file has not answered for {} s", TIME_LIMIT.as_secs());
        process::exit(answer(Fitness::Unknown(why)).into())
    });
}

pub fn run(args: &Args) -> ExitCode {
    let wanted = Wanted { ports: args.adapters, gbps: args.rate, counters: args.scan.is_none() };
    let (mut fitness, witness) = fitness::of_ports(&args.sysfs, wanted);
    if let Some(path) = args.scan.as_ref().filter(|_| !matches!(fitness, Fitness::Unfit(_))) {
        let max_age = args.max_age.unwrap_or(Duration::from_hours(24));
        fitness = fitness.and(match import::load_hosts(path) {
            Ok(hosts) => fitness::of_cables(&hosts, args.host.as_deref(), &witness, max_age),
            Err(error) => Fitness::Unknown(error.to_string()),
        });
    }
    answer(fitness).into()
}

/// Prints the line, and returns the status.
fn answer(fitness: Fitness) -> u8 {
    let (status, line) = match fitness {
        Fitness::Fit(text) => (0, format!("InfiniBand is fit: {text}")),
        Fitness::Unfit(text) => (1, format!("InfiniBand: {text}")),
        Fitness::Unknown(text) => (3, format!("InfiniBand cannot be checked: {text}")),
    };
    // The status is what the caller acts on, so it holds even if nobody reads the line.
    let _ = writeln!(io::stdout(), "{}", shell_inert(&line));
    status
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().parse().ok().filter(|gbps| (0.1..1e6).contains(gbps));
    rate.ok_or("give a number of Gb/s, such as 400")
}
