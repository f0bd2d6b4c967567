//! Judges the error counters of this host's own ports, by the rules of a scan.
//!
//! Each port is modelled as an adapter without a far end. A saved scan of these adapters, called the *note*,
//! carries the readings from one run to the next.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use jiff::Timestamp;

use super::{ListedPort, rate};
use crate::host::sysfs::attribute;
use crate::model::Counter::{self, *};
use crate::model::{
    Capabilities, Description, Guid, Link, Node, NodeKind, PortNumber, Read, Reading, Scan, Speed,
    Width,
};
use crate::pipeline::Pipeline;
use crate::state::{Case, HOUR, State};
use crate::{import, schema};

/// How long the counters are watched.
const PAUSE: Duration = Duration::from_millis(500);

const FILES: [(Counter, &str); 6] = [
    (SymbolErrors, "symbol_error"),
    (LinkRecoveries, "link_error_recovery"),
    (LinkDowned, "link_downed"),
    (ReceiveErrors, "port_rcv_errors"),
    (IntegrityErrors, "local_link_integrity_errors"),
    (ExcessiveOverruns, "excessive_buffer_overrun_errors"),
];

/// For each port, the fault that its error counters have shown in the last hour, if any.
pub fn faults(sysfs: &Path, ports: &[ListedPort]) -> Vec<Option<String>> {
    let mut scan = read(ports);
    if !scan.has_counters() {
        return Vec::new();
    }
    let note = note_path(sysfs, ports);
    let noted = note.as_ref().and_then(|path| import::load(path).ok());
    let mut pipeline = Pipeline::default();
    pipeline.resume(noted.filter(|it| !was_reset(&it.state, &scan)).unwrap_or_default());
    // A link that is taking errors has a total above zero, so the pause is skipped if every total is zero.
    if scan.ports().any(|(_, port)| FILES.iter().any(|it| port.total(it.0) > Some(0))) {
        let _ = pipeline.observe(scan.into(), false);
        thread::sleep(PAUSE);
        scan = read(ports);
    }
    let Ok(view) = pipeline.check(scan, false) else { return Vec::new() };
    // If the note cannot be saved, the next run has no baseline. That is not a fault of the host, so it is
    // ignored.
    let _ = note.map(|path| schema::save(&view, &path, false));
    let is_fault = |case: &&Case| {
        let age = view.state.now().duration_since(case.last_seen).unsigned_abs();
        case.is_on_errors() && case.blames_hardware() && !case.is_lifetime && age < HOUR
    };
    let fault = |index| {
        let case =
            view.standing().filter(is_fault).find(|it| it.ends[0].node == stand_in(index))?;
        Some(format!("has {}: {}", case.kind, case.summary))
    };
    (0..ports.len()).map(fault).collect()
}

fn stand_in(index: usize) -> Guid {
    Guid(index as u64 + 1)
}

fn read(ports: &[ListedPort]) -> Scan {
    let started = Timestamp::now();
    let node = |(index, (local, files)): (usize, &ListedPort)| {
        let mut reading = Reading::new(started, Capabilities::default());
        for (counter, file) in FILES {
            let value =
                attribute(&files.dir.join("counters").join(file)).and_then(|it| it.parse().ok());
            reading.counters.set_copies(counter, [None, value]);
        }
        let mut node = Node::new(stand_in(index), NodeKind::Adapter, 1);
        node.description = Description::new(local.name.device.as_bytes());
        let port = node.port_or_insert(PortNumber(1));
        // The rate reads such as `400 Gb/sec (4X NDR)`.
        let rate = rate(files);
        let words = || rate.split([' ', '(', ')']);
        port.link =
            Link::active(words().find_map(Width::from_name), words().find_map(Speed::from_name));
        if !reading.counters.present().is_empty() {
            port.read = Read::Ok(reading.into());
        }
        node
    };
    Scan { started, nodes: ports.iter().enumerate().map(node).collect(), ..Scan::default() }
}

/// Whether any counter has decreased since the note was saved. Someone has then reloaded the driver or
/// cleared the counters, presumably after dealing with the fault, so the note is dropped.
fn was_reset(noted: &State, scan: &Scan) -> bool {
    noted.scan.ports().any(|(node, before)| {
        let now = scan.port(node.port_id(before)).map(|(_, port)| port);
        FILES
            .iter()
            .any(|&(counter, _)| now.and_then(|it| it.total(counter)) < before.total(counter))
    })
}

/// A file for these ports and this boot, in a directory that no other user can write to.
fn note_path(sysfs: &Path, ports: &[ListedPort]) -> Option<PathBuf> {
    let (user, mut key) = (rustix::process::geteuid().as_raw(), DefaultHasher::new());
    let names = Vec::from_iter(ports.iter().map(|(port, _)| (&port.name.device, port.name.number)));
    let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    (sysfs.canonicalize().ok()?, names, boot).hash(&mut key);
    let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let places = runtime.into_iter().chain([PathBuf::from("/run"), env::temp_dir()]);
    let directory =
        places.map(|place| place.join(format!("ibsweep-{user}"))).find(|directory| {
            let _ = DirBuilder::new().mode(0o700).create(directory);
            let is_own =
                |it: fs::Metadata| it.is_dir() && it.uid() == user && it.mode() & 0o022 == 0;
            directory.symlink_metadata().is_ok_and(is_own)
        })?;
    Some(directory.join(format!("check-{:016x}.json", key.finish())))
}
