//! `ibsweep check`: is this host fit for jobs?

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;

use super::flags::parse_age;
use super::flags::values::within;
use crate::host::fitness::{self, Fitness, Identity, Wanted};
use crate::import;
use crate::model::text::printable;

const EXAMPLES: &str = "\
Example:
  ibsweep check --adapters 8 --rate 400 --scan /shared/ib.json.gz --max-age 2h

It prints one line, needs no root, and sends nothing on the fabric.
Exit status: 0 fit, 1 drain it, 2 bad flags, 3 cannot tell.";

/// A longer line is cut, since `sinfo -R` shows it in a column.
const MOST_CHARACTERS: usize = 200;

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
    /// Without it, only a link of one lane counts as slow.
    #[arg(long, value_name = "GBPS", value_parser = parse_rate)]
    rate: Option<f64>,
    /// Also look for open findings in this saved scan
    ///
    /// It should be kept up to date with --since FILE --save FILE. Its findings count as that run
    /// judged them, with its limits and known problems. Lifetime totals never count.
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

pub fn run(args: &Args) -> ExitCode {
    let mut fitness =
        fitness::of_ports(&args.sysfs, Wanted { ports: args.adapters, gbps: args.rate });
    if let Some(path) = args.scan.as_ref().filter(|_| !matches!(fitness, Fitness::Unfit(_))) {
        let identity = match &args.host {
            Some(name) => Identity { name: name.clone(), guids: Vec::new() },
            None => Identity::of_this_host(&args.sysfs),
        };
        let max_age = args.max_age.unwrap_or(Duration::from_hours(24));
        fitness = fitness.and(match import::load(path) {
            Ok(saved) => {
                let of_cables =
                    fitness::of_cables(&saved.state, &identity, max_age, Timestamp::now());
                // The process is about to end, and freeing a large scan piece by piece takes a while.
                std::mem::forget(saved);
                of_cables
            }
            Err(error) => Fitness::Unknown(error.to_string().replace('\n', ". ")),
        });
    }
    let (status, line) = match fitness {
        Fitness::Fit(text) => (0, format!("InfiniBand is fit: {text}")),
        Fitness::Unfit(text) => (1, format!("InfiniBand: {text}")),
        Fitness::Unknown(text) => (3, format!("InfiniBand cannot be checked: {text}")),
    };
    let mut line = printable(&line).into_owned();
    if let Some((end, _)) = line.char_indices().nth(MOST_CHARACTERS) {
        line.replace_range(line.floor_char_boundary(end - "...".len()).., "...");
    }
    // The status is what the caller acts on, so it holds even if nobody reads the line.
    let _ = writeln!(io::stdout(), "{line}");
    status.into()
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().parse().ok().filter(|gbps| (0.1..1e6).contains(gbps));
    rate.ok_or("give a number of Gb/s, such as 400")
}
