//! The table of ports, each obstacle with its remedy, and the conclusion.

use std::collections::HashSet;
use std::io::{self, Write};

use super::{Entry, Examination, Obstacle};
use crate::host::lines::columns;
use crate::model::text::printable;
use crate::model::{Lid, PortState};

const HEADINGS: [&str; 10] = [
    "DEVICE",
    "PORT",
    "LINK LAYER",
    "STATE",
    "RATE",
    "LID",
    "SM LID",
    "FIRMWARE",
    "NETDEV",
    "UMAD",
];

pub fn render(examination: &Examination, out: &mut dyn Write) -> io::Result<()> {
    let Examination { entries, obstacles, usable } = examination;
    if !entries.is_empty() {
        writeln!(out, "{}\n", columns(HEADINGS, &[], entries.iter().map(row).collect()))?;
    }
    write_obstacles(obstacles, out)?;
    match usable {
        Some((port, None)) => writeln!(out, "A scan would use {port}."),
        Some((port, Some(smi))) => writeln!(
            out,
            "A scan would use {port}, and each plane of {}. Multi-plane support is untried.",
            printable(smi)
        ),
        None => writeln!(out, "No port can be used for a scan."),
    }
}

/// Obstacles that share a remedy are listed together, so that the remedy is printed once.
fn write_obstacles(obstacles: &[Obstacle], out: &mut dyn Write) -> io::Result<()> {
    let mut seen = HashSet::new();
    for remedy in obstacles.iter().map(|it| &it.remedy).filter(|&remedy| seen.insert(remedy)) {
        for obstacle in obstacles.iter().filter(|it| it.remedy == *remedy) {
            writeln!(out, "- {}", obstacle.cause)?;
        }
        if !remedy.is_empty() {
            writeln!(out, "  {remedy}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn row(Entry { port, netdev, umad }: &Entry) -> [String; 10] {
    let is_down = port.state == PortState::Down;
    let lid = |lid: Lid| (port.is_infiniband() && lid.is_unicast()).then(|| lid.to_string());
    let cells = [
        Some(port.name.device.clone()),
        Some(port.name.number.to_string()),
        Some(if port.is_bridge { "NVSwitch bridge".into() } else { port.link_layer.clone() }),
        Some(if is_down { format!("down ({})", port.physical) } else { port.state.to_string() }),
        // The rate that sysfs gives for a port that is down means nothing.
        port.gbps.filter(|_| !is_down).map(|gbps| format!("{gbps} Gb/s")),
        lid(port.lid),
        lid(port.sm_lid),
        port.firmware.clone().filter(|firmware| !firmware.is_empty()),
        netdev.clone(),
        umad.as_ref().and_then(|file| file.file_name()).map(|name| name.to_string_lossy().into()),
    ];
    cells.map(|cell| cell.map_or_else(|| "-".into(), |text| printable(&text).into()))
}
