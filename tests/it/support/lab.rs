//! A subnet without hardware: ibsim, OpenSM, and `tests/lab/wire.c` in front of them.

use super::{BINARY, Program, Running, legacy_link, words};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use tempfile::TempDir;

/// The error counters in PortCountersExtended order, which `wire.c` relies on.
pub const ERROR_COUNTERS: [&str; 14] = [
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "LinkDownedCounter",
    "PortRcvErrors",
    "PortRcvRemotePhysicalErrors",
    "PortRcvSwitchRelayErrors",
    "PortXmitDiscards",
    "PortXmitConstraintErrors",
    "PortRcvConstraintErrors",
    "LocalLinkIntegrityErrors",
    "ExcessiveBufferOverrunErrors",
    "VL15Dropped",
    "PortXmitWait",
    "QP1Dropped",
];

/// The long timeout keeps OpenSM from giving up on a simulator that is short of CPU.
const OPENSM_CONF: &str =
    "max_wire_smps 32\nsweep_interval 0\nforce_log_flush TRUE\ntransaction_timeout 10000\n";

/// How a lab differs from the plain one.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    /// Every node offers the 64-bit error counters.
    pub wide: bool,
    /// Each adapter port gets 2^`lmc` LIDs.
    pub lmc: u8,
    /// No subnet manager ever runs, so ports stay in Init.
    pub unmanaged: bool,
}

/// Which copy of an error counter to write on a wide subnet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    /// The one in PortCounters.
    Narrow,
    /// The one in PortCountersExtended.
    Wide,
}

/// A running subnet, private to the thread that started it.
///
/// ibsim takes ten clients, and one that is killed keeps its slot.
pub struct Lab {
    // In the order in which they must be dropped.
    opensm: Option<Running>,
    ibsim: RefCell<Running>,
    dir: TempDir,
    wide: bool,
    lids: BTreeMap<(String, u8), u16>,
    switch_lids: BTreeSet<u16>,
    highest_lid: u16,
}

impl Lab {
    /// Starts a subnet with narrow error counters, from ibsim or `ibnetdiscover` text.
    pub fn narrow(topology: &str) -> Self {
        Self::start(topology, Setup::default())
    }

    /// Starts a subnet whose nodes also have the 64-bit error counters.
    pub fn wide(topology: &str) -> Self {
        Self::start(topology, Setup { wide: true, ..Setup::default() })
    }

    /// Starts a subnet and waits until it is up.
    pub fn start(topology: &str, setup: Setup) -> Self {
        let dir = tempfile::Builder::new().prefix("iblab-").tempdir().unwrap();
        // LD_PRELOAD cannot name a path with a space, as the checkout's may be.
        fs::copy(COMPILED.join("wire.so"), dir.path().join("wire.so")).unwrap();
        let ibsim = RefCell::new(start_ibsim(topology, dir.path()));
        let mut lab = Self {
            opensm: None,
            ibsim,
            dir,
            wide: setup.wide,
            lids: BTreeMap::new(),
            switch_lids: BTreeSet::new(),
            highest_lid: 0,
        };
        if setup.wide {
            // The wire cannot map an empty file.
            lab.add_errors(0, 0, ERROR_COUNTERS[0], [0, 0]);
        }
        if !setup.unmanaged {
            lab.opensm = Some(lab.start_opensm(setup.lmc));
        }
        lab.read_lids();
        lab
    }

    fn start_opensm(&self, lmc: u8) -> Running {
        self.write("opensm.conf", format!("{OPENSM_CONF}lmc {lmc}\n"));
        let mut opensm = self
            .client("opensm", &["-F", "opensm.conf", "-f", "opensm.log"])
            .env("OSM_CACHE_DIR", self.dir())
            .env("OSM_TMP_DIR", self.dir())
            .spawn();
        opensm.wait_for("the subnet to come up", |_| {
            let log = fs::read(self.dir().join("opensm.log")).unwrap_or_default();
            String::from_utf8_lossy(&log).contains("SUBNET UP")
        });
        opensm
    }

    /// Starts a further subnet manager on a node, with these lines of `opensm.conf`. It runs until it is dropped.
    pub fn add_subnet_manager(&self, node: &str, settings: &str) -> Running {
        let home = tempfile::tempdir_in(self.dir()).unwrap().keep();
        let log = home.join("log");
        let conf = format!("{OPENSM_CONF}{settings}\nlog_file {}\n", log.display());
        fs::write(home.join("conf"), conf).unwrap();
        let opensm = self.client("opensm", &["-F"]).arg(home.join("conf")).env("SIM_HOST", node);
        let mut opensm = opensm.env("OSM_CACHE_DIR", &home).env("OSM_TMP_DIR", &home).spawn();
        opensm.wait_for("the manager to be standby or master", |_| {
            let log = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
            log.contains("Entering STANDBY") || log.contains("SUBNET UP")
        });
        opensm
    }

    /// Makes a switch send `lid` out of `port`, behind the subnet manager's back. Port 255 is no route.
    pub fn set_route(&self, switch: &str, lid: u16, port: u8) {
        let forward = self.client(COMPILED.join("forward"), &[&lid.to_string(), &port.to_string()]);
        forward.env("SIM_HOST", switch).run().exits(0);
    }

    fn read_lids(&mut self) {
        for line in
            self.client("ibnetdiscover", &["-p", "-t", "10000"]).run().exits(0).stdout.lines()
        {
            // CA     2  1 0x0000000000100001 4x HDR - SW     1  1 0x0000000000200000 ( 'a' - 'b' )
            let fields: Vec<_> = line.split_whitespace().collect();
            if let (["CA" | "SW" | "RT", lid, port, ..], Some(name)) =
                (&*fields, line.split('\'').nth(1))
            {
                let lid = lid.parse().unwrap();
                self.lids.insert((name.to_owned(), port.parse().unwrap()), lid);
                self.highest_lid = self.highest_lid.max(lid);
                self.switch_lids.extend(line.starts_with("SW").then_some(lid));
            }
        }
    }

    /// The working directory of the lab's programs.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file there, for programs to open by `name`.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.dir().join(name), contents).unwrap();
    }

    /// The LID of each port at the start, by node description and port number.
    pub fn lids(&self) -> &BTreeMap<(String, u8), u16> {
        &self.lids
    }

    /// The LIDs of the switches at the start.
    pub fn switch_lids(&self) -> &BTreeSet<u16> {
        &self.switch_lids
    }

    /// The LID that a port had at the start. Any external port gives a switch's.
    #[track_caller]
    pub fn lid(&self, node: &str, port: u8) -> u16 {
        let lid = self.lids.get(&(node.to_owned(), port));
        *lid.unwrap_or_else(|| panic!("the lab has no port {port} on {node:?}"))
    }

    /// A program attached straight to the simulator.
    fn client(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Program {
        Program::new(program, args)
            .dir(self.dir())
            .env("IBSIM_SOCKNAME", self.dir().file_name().unwrap())
            .env("LD_PRELOAD", &*UMAD2SIM)
    }

    /// Any libibumad program on this subnet, such as `perfquery` or the real `ibqueryerrors`.
    pub fn program(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Program {
        let preload = format!("{}/wire.so {}", self.dir().display(), UMAD2SIM.display());
        let program =
            self.client(program, args).env("LD_PRELOAD", preload).wire("LIDS", self.highest_lid);
        let registers = self.dir().join("registers");
        let program = match registers.exists() {
            true => program.wire("VENDOR", registers.display()).wire("NDR", 1),
            false => program,
        };
        if self.wide { program.wire("WIDE", self.dir().join("wide").display()) } else { program }
    }

    /// The binary under test on this subnet, with its requests logged.
    pub fn ibsweep(&self, args: &[&str]) -> Program {
        self.program(BINARY, args).logged()
    }

    /// The same, called by the name `ibqueryerrors`.
    pub fn ibsweep_as_legacy(&self, args: &[&str]) -> Program {
        self.program(legacy_link(self.dir()), args).logged()
    }

    /// Prints how many requests a second the transport carries with `window` in flight.
    pub fn floor(&self, requests: usize, window: usize) -> Program {
        // A real subnet's LIDs have gaps, where a request would only time out.
        let lids: BTreeSet<usize> = self.lids.values().map(|&lid| lid.into()).collect();
        let floor = self.program(COMPILED.join("floor"), &[]);
        [requests, window].iter().chain(&lids).fold(floor, |floor, it| floor.arg(it.to_string()))
    }

    /// What `perfquery` reads on a port, by counter name; `flags` is `&["-x"]` for the 64-bit ones.
    pub fn perfquery(&self, flags: &[&str], node: &str, port: u8) -> BTreeMap<String, u64> {
        let query = self.program("perfquery", flags).arg("-t10000");
        let run = query.arg(self.lid(node, port).to_string()).arg(port.to_string()).run().exits(0);
        let counter = |line: &str| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_owned(), value.trim_start_matches('.').parse().ok()?))
        };
        run.stdout
            .lines()
            .filter(|line| !line.starts_with("PortSelect"))
            .filter_map(counter)
            .collect()
    }

    /// Runs an ibsim console command, such as `Unlink "leaf000"[3]`, and returns its answer.
    pub fn console(&self, line: &str) -> String {
        let mut ibsim = self.ibsim.borrow_mut();
        let before = ibsim.stdout().len();
        ibsim.child.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
        ibsim.wait_for(line, |ibsim| ibsim.stdout()[before..].contains(PROMPT));
        ibsim.stdout().split_off(before)
    }

    /// Sets an error counter by name, or any counter as `Attribute.Field`.
    ///
    /// On a wide subnet an error counter's value is added, to both copies. Programs that are
    /// already running do not see it there, so use a narrow subnet to inject in mid-run.
    pub fn inject(&self, node: &str, port: u8, counter: &str, value: u64) {
        if self.wide && ERROR_COUNTERS.contains(&counter) {
            return self.add_errors(self.lid(node, port), port, counter, [value, value]);
        }
        let attribute = if counter.contains('.') { "" } else { "PortCounters." };
        let answer = self
            .console(&format!("PerformanceSet \"{node}\"[{port}] {attribute}{counter}={value}"));
        assert!(answer.contains("has been set to"), "ibsim did not set {counter}: {answer}");
    }

    /// On a wide subnet, adds to only one copy of an error counter.
    pub fn inject_only(&self, store: Store, node: &str, port: u8, counter: &str, value: u64) {
        assert!(self.wide, "a narrow subnet has one copy");
        let values = if store == Store::Narrow { [value, 0] } else { [0, value] };
        self.add_errors(self.lid(node, port), port, counter, values);
    }

    /// On a wide subnet, makes PortXmitWait non-zero on port 1 of every switch.
    pub fn make_busy(&self) {
        assert!(self.wide, "only the wire sets counters by LID");
        for &lid in &self.switch_lids {
            self.add_errors(lid, 1, "PortXmitWait", [1000, 1000]);
        }
    }

    /// Appends a `struct port_errors` of `wire.c`. The records of one port add up.
    fn add_errors(&self, lid: u16, port: u8, counter: &str, narrow_and_wide: [u64; 2]) {
        assert!(ERROR_COUNTERS.contains(&counter), "{counter} is not an error counter");
        let copies = narrow_and_wide
            .map(|value| ERROR_COUNTERS.map(|name| value * u64::from(name == counter)));
        let words = [lid.into(), port.into()].into_iter().chain(copies.into_iter().flatten());
        let record: Vec<u8> = words.flat_map(u64::to_ne_bytes).collect();
        let file = fs::File::options().create(true).append(true).open(self.dir().join("wide"));
        file.unwrap().write_all(&record).unwrap();
    }

    /// Kills the subnet manager. Ports keep their LIDs, and switches their routes.
    pub fn kill_subnet_manager(&mut self) {
        self.opensm = None;
    }

    /// Starts a new subnet manager, and waits until it has brought the subnet up.
    pub fn restart_subnet_manager(&mut self) {
        self.kill_subnet_manager();
        self.write("opensm.log", "");
        self.opensm = Some(self.start_opensm(0));
    }
}

const PROMPT: &str = "sim> ";

fn start_ibsim(topology: &str, dir: &Path) -> Running {
    fs::write(dir.join("fabric.net"), topology).unwrap();
    let (mut nodes, mut switches, mut ports) = (8, 8, 64);
    for line in topology.lines() {
        let mut words = line.split_whitespace();
        if let (Some(kind @ ("Switch" | "Hca" | "Ca" | "Rt")), Some(count)) =
            (words.next(), words.next())
        {
            nodes += 1;
            switches += usize::from(kind == "Switch");
            ports += count.parse::<usize>().unwrap() + 1;
        }
    }
    let args = format!("-s -N {nodes} -S {switches} -P {ports} -L 49151 fabric.net");
    let mut ibsim = Program::new("ibsim", &words(&args))
        .dir(dir)
        .env("IBSIM_SOCKNAME", dir.file_name().unwrap())
        .stdin(Stdio::piped())
        .spawn();
    ibsim.wait_for("ibsim's prompt", |ibsim| ibsim.stdout().contains(PROMPT));
    ibsim
}

/// The library that turns libibumad's system calls into messages to ibsim.
static UMAD2SIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let multiarch = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    multiarch
        .chain(["/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from))
        .map(|dir| dir.join("umad2sim/libumad2sim.so"))
        .find(|library| library.exists())
        .expect("ibsim's libumad2sim.so is missing; scripts/test installs it")
});

/// The directory of `wire.so`, `floor` and `forward`, compiled once per process.
static COMPILED: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lab");
    fs::create_dir_all(&dir).unwrap();
    // Other test processes may be using the last build, so replace it in one step.
    let scratch = tempfile::tempdir_in(&dir).unwrap();
    for (name, args) in [
        ("wire.so", &["-shared", "-fPIC", "wire.c", "vendor.c"][..]),
        ("floor", &["floor.c"]),
        ("forward", &["forward.c"]),
    ] {
        let built = scratch.path().join(name);
        let cc = Program::new("cc", args).dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab"));
        cc.arg("-O2").arg("-libumad").arg("-o").arg(&built).run().exits(0);
        fs::rename(built, dir.join(name)).unwrap();
    }
    dir
});
