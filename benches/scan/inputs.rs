//! Large input files, whose cost must grow in step with their size.

use std::fs;
use std::path::Path;
use std::time::Instant;

use crate::measure::median;
use crate::support::{BINARY, Program};
use crate::{Args, judge};

/// An input of ten times the size may cost this many times as much.
const MOST_GROWTH: f64 = 15.0;
/// In KiB. A run that needs more fails, and leaves the machine alone.
const ADDRESS_SPACE: u64 = 4 << 20;

/// Makes the text of a file for so many hosts.
type Input = fn(usize) -> String;

const INPUTS: [(&str, &str, Input); 4] = [
    ("a rule for each GUID", "--ignore", |hosts| lines(hosts, |n| format!("{:#x}", guid(n)))),
    ("rules that match nothing", "--ignore", |hosts| lines(hosts * 5, |n| format!("x{n}"))),
    ("wide host lists", "--ignore", |hosts| lines(hosts / 2, |n| format!("r{n}n[1-99999]"))),
    ("a plan that matches nothing", "--expect", |hosts| {
        let rows =
            lines(hosts * 10, |n| format!("host{n} mlx5_0,1,switch{},{}", n / 32, n % 32 + 1));
        "from,from_port,to,to_port\n".to_owned() + &rows
    }),
];

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn guid(host: usize) -> u64 {
    0x0002_c903_0000_0000 + host as u64
}

/// What `ibqueryerrors -r` prints if every host has errors, so that every rule has findings to try.
fn errors(hosts: usize) -> String {
    lines(hosts, |n| {
        let (guid, leaf, port) = (guid(n), n / 32, n % 32 + 1);
        format!(
            "Errors for \"node{n} mlx5_0\"\n GUID {guid:#x} port 1: [SymbolErrorCounter == 900]\n \
             Link info: 1 1[ ] ==( 4X 53.125 Gbps Active/ LinkUp)==> {:#x} 2 {port}[ ] \"leaf{leaf}\" ( )",
            0x10_0000 + leaf
        )
    })
}

/// The same hosts and leaves as a whole topology, for a plan to be held against.
fn topology(hosts: usize) -> String {
    lines(hosts, |n| {
        let host = format!("CA 1 1 {:#x}", guid(n));
        let leaf = format!("SW 2 {} {:#x}", n % 32 + 1, 0x10_0000 + n / 32);
        format!(
            "{host} 4x HDR - {leaf} ( 'node{n}' - 'l' )\n{leaf} 4x HDR - {host} ( 'l' - 'node{n}' )"
        )
    })
}

/// The seconds and megabytes of one run.
fn cost(dir: &Path, flag: &str, rounds: u16) -> [f64; 2] {
    let script = format!(
        "ulimit -v {ADDRESS_SPACE} && exec time --quiet --format=%M --output=peak \"$0\" show scan {flag} input"
    );
    let seconds = median((0..rounds).map(|_| {
        let start = Instant::now();
        // Neither the pasted errors nor a plan that fits nothing makes a complete scan.
        Program::new("sh", &["-c", &script, BINARY]).dir(dir).run().exits(3);
        start.elapsed().as_secs_f64()
    }));
    let kibibytes: f64 = fs::read_to_string(dir.join("peak")).unwrap().trim().parse().unwrap();
    [seconds, kibibytes * 1024.0 / 1e6]
}

pub fn growth(args: &Args) -> bool {
    let (dir, usual) = (tempfile::tempdir().unwrap(), if args.small { 64 } else { 2048 });
    let met = INPUTS.map(|(name, flag, input)| {
        let [small, large] = [usual, 10 * usual].map(|hosts| {
            let scan = if flag == "--expect" { topology(hosts) } else { errors(hosts) };
            fs::write(dir.path().join("scan"), scan).unwrap();
            fs::write(dir.path().join("input"), input(hosts)).unwrap();
            cost(dir.path(), flag, args.rounds)
        });
        let [[time, memory], [more_time, more_memory]] = [small, large];
        println!("  {name}: {time:.2} s and {memory:.0} MB, then {more_time:.2} s and {more_memory:.0} MB");
        (more_time / time).max(more_memory / memory) <= MOST_GROWTH
    });
    judge(&format!("at most {MOST_GROWTH}x the cost"), met == [true; INPUTS.len()])
}
