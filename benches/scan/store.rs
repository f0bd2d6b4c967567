//! The cases with a store: repeats, quiet rounds, questions about the past, and its size.

use std::cell::Cell;
use std::fs;

use crate::measure::{Contender, median};
use crate::support::registers::End;
use crate::support::{BINARY, Lab, sysfs, words};
use crate::{Args, compare, judge};

const DAYS: i64 = 400;

fn command<'a>(lab: &'a Lab, line: &str) -> Contender<'a> {
    Contender::new(lab, BINARY, &words(line))
}

pub fn repeat(args: &Args, lab: &Lab) -> bool {
    let ours = command(lab, "--state repeats");
    ours.seconds();
    let profile = ours.profile();
    println!("  ibsweep        {profile}");
    println!("  floor          {}", ours.floor(&profile));
    compare(args, lab, || ours.seconds(), Some(20.0))
}

/// Every port corrects some errors between two runs, as on a real fabric. So none can be passed over.
pub fn physical(args: &Args, lab: &Lab) -> bool {
    lab.add_registers();
    let (ours, runs) = (command(lab, "--state repeats --phy"), Cell::new(0));
    let next = || {
        let (usual, more) = (End::default(), runs.replace(runs.get() + 1));
        let raw_errors = usual.raw_errors.map(|count| count + more * 1000);
        lab.set_all_ends(&End { seconds: usual.seconds + more * 10, raw_errors, ..usual });
        &ours
    };
    next().seconds();
    println!("  ibsweep        {}", next().profile());
    compare(args, lab, || next().seconds(), Some(5.0))
}

/// A round does not time its own judging and saving, so ten rounds are timed together. They follow
/// each other without a pause.
pub fn rounds(args: &Args, lab: &Lab) -> bool {
    let [few, many] = [2, 12].map(|count| {
        command(lab, &format!("watch --state rounds --interval 0.001 --count {count}"))
    });
    few.seconds();
    compare(args, lab, || (many.seconds() - few.seconds()) / 10.0, Some(35.0))
}

pub fn past(args: &Args, lab: &Lab) -> bool {
    command(lab, "--state past").seconds();
    ibsweep::add_noisy_days(&lab.dir().join("past"), DAYS).unwrap();
    let hosts = if args.small { "node[00000-00015]" } else { "node[00000-00063]" };
    let questions = ["show".to_owned(), format!("history --hosts {hosts} --from 23h")];
    let met = questions.map(|question| {
        println!("  {question}");
        let ours = command(lab, &format!("{question} --state past"));
        compare(args, lab, || ours.seconds(), Some(30.0))
    });
    met == [true; 2]
}

/// The topology with eight adapters in each host.
pub fn with_eight_adapters(topology: &str) -> String {
    let renamed = topology.split('"').map(|word| {
        let number = word.strip_prefix("node").and_then(|it| it.strip_suffix(" mlx5_0"));
        match number.and_then(|it| it.parse::<usize>().ok()) {
            Some(number) => format!("node{:05} mlx5_{}", number / 8, number % 8),
            None => word.to_owned(),
        }
    });
    Vec::from_iter(renamed).join("\"")
}

pub fn large(args: &Args, lab: &Lab) -> bool {
    let repeat = command(lab, "--state store");
    let [_, _, megabytes] = [(); 3].map(|()| repeat.profile().peak_megabytes);
    println!("  a repeat       {megabytes:.1} MB");
    println!("  --routes       {}", command(lab, "--routes").profile());

    command(lab, "show --state store --save shared.json.gz").seconds();
    sysfs::healthy(&lab.dir().join("sys"), 8);
    let line = "check --scan shared.json.gz --sysfs sys --host node00002";
    let (check, whole) = (command(lab, line), command(lab, "show shared.json.gz"));
    let ratio = median((0..args.rounds).map(|_| whole.seconds() / check.seconds()));
    // A shell's counts include those of the children that it has waited for.
    let script = format!("\"$0\" {line} >/dev/null && grep rchar /proc/$$/io");
    let counted = lab.program("sh", &["-c", &script, BINARY]).run().exits(0).stdout;
    let bytes: f64 = counted.trim_start_matches("rchar:").trim().parse().unwrap();
    println!("  check --scan   {ratio:.0}x as fast as reading it all, {:.2} MB read", bytes / 1e6);

    ibsweep::add_noisy_days(&lab.dir().join("store"), DAYS).unwrap();
    let size = fs::metadata(lab.dir().join("store/ibsweep.db")).unwrap().len() as f64 / 1e6;
    println!("  {DAYS} days       {size:.0} MB");
    judge("a repeat under 100 MB", megabytes < 100.0)
        & judge("check 40x faster, and within 1 MB", ratio >= 40.0 && bytes <= 1e6)
        & judge("a store under 1 GB", size < 1000.0)
}
