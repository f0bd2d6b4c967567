//! Times `ibsweep --format json` against `ibqueryerrors` on simulated subnets. See `scripts/bench`.

mod inputs;
mod measure;
mod store;
#[path = "../../tests/it/support/mod.rs"]
pub mod support;

use clap::{Parser, ValueEnum};
use measure::{Contender, median};
use std::cell::LazyCell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use support::{BINARY, Lab, topology};

/// Times ibsweep against ibqueryerrors on simulated subnets. Exits 1 if a target is missed.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Args {
    /// The cases to run [default: all; `file` only with --topology]
    cases: Vec<Case>,
    /// Timed runs of each program per case
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// An ibnetdiscover file, gzipped or not, for the `file` case
    #[arg(long, value_name = "FILE", required_if_eq("cases", "file"))]
    topology: Option<PathBuf>,
    /// The ibqueryerrors to compare with
    #[arg(long, value_name = "PROGRAM", default_value = "ibqueryerrors")]
    original: String,
    /// Uses 38 nodes for every built-in subnet, to check the benchmark itself
    #[arg(long)]
    small: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// 2,144 nodes, with PortXmitWait non-zero on every switch
    Busy,
    /// Busy, with -o 16
    O16,
    /// Busy, with -o 2, the original's window
    O2,
    /// Busy, reading again on a known topology
    Reread,
    /// Busy, with --since and --save
    Repeat,
    /// Busy, again with a store
    Stored,
    /// Busy, the quiet rounds of `watch` with a store
    Rounds,
    /// Busy, `show` and `history` on a store of 400 noisy days
    Past,
    /// Busy, with --routes, against dump_fts
    Routes,
    /// The requests of other repeats: after recabling, with --interval, and for one host
    Requests,
    /// Busy, with every fourth host ignoring SMPs
    Deaf,
    /// Busy, with 50 dead adapters and 2 dead switch agents
    Dead,
    /// Busy, with 1% of tries lost
    Loss,
    /// Busy, with 20% of counter requests answered with status Busy
    Deferred,
    /// Busy, with --phy
    Phy,
    /// Busy, with --phy, again with a store
    PhyStored,
    /// Known problems and plans, for 2,048 hosts and for ten times as many
    Inputs,
    /// 2,144 nodes, with no errors
    Clean,
    /// The subnet given with --topology, busy
    File,
    /// 22,080 nodes: time per port against 2,144, peak memory, and `show`
    Large,
    /// 22,080 nodes with a store: memory, `check --scan`, and the size after 400 noisy days
    LargeStored,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let file = match args.topology.as_deref().map(read_topology).transpose() {
        Ok(file) => file,
        Err(error) => {
            eprintln!("bench: cannot read the topology: {error}");
            return ExitCode::from(2);
        }
    };
    let version = support::Program::new(&args.original, &["--version"]).run();
    println!("{}{}", version.stdout, version.stderr.trim_end());
    println!("{} us per request and node; medians of {} rounds", measure::SERVICE_US, args.rounds);

    let built_in = |shape: fn() -> String| if args.small { topology::small() } else { shape() };
    let clean = LazyCell::new(|| Lab::wide(&built_in(topology::medium)));
    let busy = LazyCell::new(|| busy_lab(&built_in(topology::medium)));
    let mut all_met = true;
    for &case in if args.cases.is_empty() { Case::value_variants() } else { &args.cases } {
        let name = case.to_possible_value().unwrap();
        println!("\n{}: {}", name.get_name(), name.get_help().unwrap());
        all_met &= match case {
            Case::Busy => race(&args, scan(&busy), Some(12.0)),
            Case::O16 => race(&args, scan(&busy).smp_window(16), Some(18.0)),
            Case::O2 => race(&args, scan(&busy).smp_window(2), None),
            Case::Reread => reread(&args, &busy),
            Case::Repeat => repeat(&args, &busy),
            Case::Stored => store::repeat(&args, &busy),
            Case::Rounds => store::rounds(&args, &busy),
            Case::Past => store::past(&args, &busy),
            Case::Routes => routes(&args, &busy),
            Case::PhyStored => store::physical(&args, &busy_lab(&built_in(topology::medium))),
            Case::Inputs => inputs::growth(&args),
            Case::LargeStored => {
                let topology = store::with_eight_adapters(&built_in(topology::large));
                store::large(&args, &Lab::wide(&topology))
            }
            Case::Requests => requests(&busy_lab(&built_in(topology::medium))),
            Case::Deaf => race(&args, scan(&busy).fault("DEAF_EVERY", "4".into()), Some(0.4)),
            Case::Dead => race(&args, scan(&busy).fault("MUTE", dead_agents(&busy)), Some(2.0)),
            Case::Loss => race(&args, scan(&busy).fault("LOSS_PCT", "1".into()), Some(2.0)),
            Case::Deferred => race(&args, scan(&busy).fault("BUSY_PCT", "20".into()), Some(2.0)),
            Case::Phy => physical(&args, &busy_lab(&built_in(topology::medium))),
            Case::Clean => race(&args, scan(&clean), Some(7.0)),
            Case::Large => scale(&args, &clean, &Lab::wide(&built_in(topology::large))),
            Case::File => {
                let Some(text) = &file else {
                    println!("  not run: needs --topology");
                    continue;
                };
                race(&args, scan(&busy_lab(text)), Some(12.0))
            }
        };
    }
    ExitCode::from(u8::from(!all_met))
}

fn read_topology(path: &Path) -> std::io::Result<String> {
    let mut bytes = std::fs::read(path)?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        let packed = std::mem::take(&mut bytes);
        flate2::read::MultiGzDecoder::new(&*packed).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn busy_lab(topology: &str) -> Lab {
    let lab = Lab::wide(topology);
    lab.make_busy();
    lab
}

fn scan(lab: &Lab) -> Contender<'_> {
    Contender::new(lab, BINARY, &["--format", "json"])
}

/// Up to 50 adapters spread over the subnet, a leaf and a spine, as a `WIRE_MUTE` list.
fn dead_agents(lab: &Lab) -> String {
    let adapters: Vec<_> =
        lab.lids().values().filter(|lid| !lab.switch_lids().contains(lid)).collect();
    let spread = adapters[1..].iter().step_by((adapters.len() / 51).max(4)).take(50);
    let lids = spread.map(|lid| **lid).chain([lab.lid("leaf001", 1), lab.lid("spine001", 1)]);
    lids.map(|lid| lid.to_string()).collect::<Vec<_>>().join(",")
}

/// Compares a scan with the original, which never has to face a fault.
fn race(args: &Args, ours: Contender, target: Option<f64>) -> bool {
    let profile = ours.profile();
    println!("  ibsweep        {profile}, {} ports read", profile.ports_read());
    println!("  floor          {}", ours.floor(&profile));
    compare(args, ours.lab, || ours.seconds(), target)
}

/// The original reads no physical layer, so it is enough to keep up with it.
fn physical(args: &Args, lab: &Lab) -> bool {
    lab.add_registers();
    let ours = Contender::new(lab, BINARY, &["--format", "json", "--phy"]);
    let share = ours.profile().peak_megabytes / scan(lab).profile().peak_megabytes;
    println!("  memory         {share:.2}x that of a plain scan");
    race(args, ours, Some(1.0)) & judge("within 2x the memory", share <= 2.0)
}

/// `dump_fts` only reads the tables, whereas this is a whole scan that also checks them.
fn routes(args: &Args, lab: &Lab) -> bool {
    let ours = Contender::new(lab, BINARY, &["--routes"]);
    println!("  ibsweep        {}", ours.profile());
    let peer = Path::new(&args.original).with_file_name("dump_fts");
    compare_with(&peer.to_string_lossy(), args, lab, || ours.seconds(), Some(3.0))
}

const REPEAT: [&str; 2] = ["--since=last.json", "--save=last.json"];

fn repeat(args: &Args, lab: &Lab) -> bool {
    let ours = Contender::new(lab, BINARY, &REPEAT);
    ours.seconds();
    let profile = ours.profile();
    println!("  ibsweep        {profile}");
    println!("  floor          {}", ours.floor(&profile));
    compare(args, lab, || ours.seconds(), Some(15.0))
        & judge(
            "23,000 requests and 6,400 SMPs",
            profile.requests <= 23_000 && profile.smps <= 6400,
        )
}

fn requests(lab: &Lab) -> bool {
    let run = |flags: &[&str]| {
        Contender::new(lab, BINARY, &[flags, &["--format=json"]].concat()).profile()
    };
    let within = |name: &str, profile: &measure::Profile, most: usize| {
        println!("  {name:14} {profile}");
        judge(&format!("{most} requests"), profile.requests <= most)
    };
    let first = run(&REPEAT);
    let mut met = within(
        "--interval",
        &run(&["--interval=0.1", "--save=other.json"]).without(&first),
        23_000,
    );
    met &= within("--only", &run(&[REPEAT[0], "--only=node00020"]), 100);
    let metrics = lab.ibsweep(&["--format=prometheus", "--metrics=lean"]).run().stdout;
    let series = metrics.lines().filter(|line| line.starts_with("ibsweep_port_")).count();
    println!("  lean metrics   {series} series, {:.1} MB", metrics.len() as f64 / 1e6);
    met &= judge("5 series a port", series <= 5 * first.ports_read());
    for line in [
        r#"Unlink "leaf001"[2]"#,
        r#"Unlink "leaf000"[3]"#,
        r#"Link "leaf001"[2] "node00002 mlx5_0"[1]"#,
    ] {
        lab.console(line);
    }
    support::wait_until("the manager has set up the new link", || {
        lab.ibsweep(&[]).run().status == 0
    });
    let recabled = run(&REPEAT);
    met & within("recabled", &recabled, 24_000)
        & judge("the links of a discovery", recabled.links() == run(&[]).links())
}

fn reread(args: &Args, lab: &Lab) -> bool {
    let watch = ["watch", "--format", "json", "--interval", "1", "--count"];
    let [once, twice] =
        ["1", "2"].map(|count| Contender::new(lab, BINARY, &[&watch[..], &[count]].concat()));
    let profile = twice.profile().without(&once.profile());
    println!("  ibsweep        {profile}, {} ports read", profile.ports_read());
    println!("  floor          {}", twice.floor(&profile));
    compare(args, lab, || twice.reported_seconds(), Some(40.0))
}

fn compare(args: &Args, lab: &Lab, ours: impl Fn() -> f64, target: Option<f64>) -> bool {
    compare_with(&args.original, args, lab, ours, target)
}

/// Runs the two in turn, so that a change in the machine's load hits both.
fn compare_with(
    peer: &str,
    args: &Args,
    lab: &Lab,
    ours: impl Fn() -> f64,
    target: Option<f64>,
) -> bool {
    let original = Contender::new(lab, peer, &[]);
    println!("  {:14} {}", peer.rsplit('/').next().unwrap_or(peer), original.profile());
    let rounds: Vec<_> = (0..args.rounds).map(|_| (ours(), original.seconds())).collect();
    let ratios: Vec<_> = rounds.iter().map(|(ours, theirs)| theirs / ours).collect();
    let ratio = median(ratios.iter().copied());
    println!(
        "  time           {:.3} s against {:.3} s",
        median(rounds.iter().map(|round| round.0)),
        median(rounds.iter().map(|round| round.1))
    );
    println!("  ratio          {ratio:.1}x, of {ratios:.1?}");
    target.is_none_or(|target| judge(&format!("{target}x faster"), ratio >= target))
}

fn scale(args: &Args, medium: &Lab, large: &Lab) -> bool {
    let scans = [scan(medium), scan(large)];
    let profiles = scans.each_ref().map(Contender::profile);
    let ports = profiles.each_ref().map(|profile| profile.ports_read() as f64);
    let rounds: Vec<_> =
        (0..args.rounds).map(|_| scans.each_ref().map(Contender::seconds)).collect();
    for (index, name) in ["medium", "large"].into_iter().enumerate() {
        let (seconds, ports) = (median(rounds.iter().map(|round| round[index])), ports[index]);
        println!("  {name:14} {}, {ports} ports read", profiles[index]);
        println!("  {:14} {seconds:.3} s, {:.1} us per port", "", seconds / ports * 1e6);
    }
    println!("  floor          {}", scans[1].floor(&profiles[1]));
    let ratio = median(rounds.iter().map(|[medium, large]| large / ports[1] / (medium / ports[0])));
    println!("  ratio          {ratio:.2}x the time per port");

    large.write("scan.json", &profiles[1].stdout);
    let show = Contender::new(large, BINARY, &["show", "scan.json"]);
    let show_seconds = median((0..args.rounds).map(|_| show.seconds()));
    let share = show_seconds / median(rounds.iter().map(|[_, large]| *large));
    let megabytes = show.profile().peak_megabytes;
    println!(
        "  show           {show_seconds:.3} s, {share:.2}x the scan's time, {megabytes:.1} MB"
    );
    let repeat = Contender::new(large, BINARY, &["--since=scan.json", "--save=scan.json"]);
    // Only the second run starts from a file with increases in it.
    let [_, since, shown] = [&repeat, &repeat, &show].map(|it| it.profile().peak_megabytes);
    println!("  --since        {since:.1} MB, and {shown:.1} MB to show what it saved");
    judge("within 1.3x per port", ratio <= 1.3)
        & judge("show and --since under 120 MB", megabytes.max(since).max(shown) < 120.0)
        & judge("under 100 MB", profiles[1].peak_megabytes < 100.0)
        & judge("show no slower than the scan", share <= 1.0)
}

fn judge(target: &str, met: bool) -> bool {
    println!("  target         {target}: {}", if met { "met" } else { "MISSED" });
    met
}
