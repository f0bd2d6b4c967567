//! `ibsweep serve`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use super::console;
use super::flags::parse_seconds;
use super::rounds::{ROUNDS, Reread, RoundFlags, log_events};
use crate::report::prometheus::MetricSet;
use crate::serve::Server;

#[derive(clap::Args, Debug)]
#[command(after_help = "Pages: /metrics, / (the report), /scan.json and /healthz.")]
#[command(mut_arg("load_cache", |flag| flag.hide(true)))]
pub struct Args {
    /// Where to listen; :PORT is every IPv4 address
    ///
    /// There is no authentication and no TLS. With port 0 a free one is chosen, and named on stderr.
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:9315")]
    #[arg(value_parser = parse_address)]
    listen: SocketAddr,
    /// Seconds from one round to the next
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    #[arg(help_heading = ROUNDS)]
    interval: Duration,
    /// With lean, few series for a healthy port
    #[arg(long, value_name = "SET", default_value = "full", hide_possible_values = true)]
    metrics: MetricSet,
    #[command(flatten)]
    pub rounds: RoundFlags,
}

pub fn run(args: Args, reread: Reread) -> Result<ExitCode> {
    let monitor = args.rounds.monitor(args.interval, reread, super::signals::reload_flag())?;
    let server =
        Server::bind(args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
    console::say(format_args!("listening on http://{}", server.address()?));
    server.run(monitor, args.metrics, log_events).context("cannot start scanning")?;
    Ok(ExitCode::SUCCESS)
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Some(port) = text.strip_prefix(':').and_then(|port| port.parse().ok()) {
        return Ok((Ipv4Addr::UNSPECIFIED, port).into());
    }
    let advise = |cause: &str| format!("{cause}; write it like 127.0.0.1:9315 or [::1]:9315");
    let found = text.to_socket_addrs().map_err(|error| advise(&error.to_string()))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| advise("the name has no address"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_need_a_port() {
        for (text, address) in [(":9315", "0.0.0.0:9315"), ("[::1]:80", "[::1]:80")] {
            assert_eq!(parse_address(text).unwrap().to_string(), address);
        }
        for text in ["", "9315", "127.0.0.1", "127.0.0.1:65536", ":x"] {
            assert!(parse_address(text).unwrap_err().contains("write it like"), "{text}");
        }
    }
}
