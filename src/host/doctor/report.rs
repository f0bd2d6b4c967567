//! The table of ports, each obstacle with its remedy, and the conclusion.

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

/// Eight ports with one fault get their remedy once.
fn write_obstacles(obstacles: &[Obstacle], out: &mut dyn Write) -> io::Result<()> {
    for (index, Obstacle { remedy, .. }) in obstacles.iter().enumerate() {
        let shares_remedy = |obstacle: &&Obstacle| obstacle.remedy == *remedy;
        if obstacles.iter().take(index).find(shares_remedy).is_none() {
            for obstacle in obstacles.iter().filter(shares_remedy) {
                writeln!(out, "- {}", obstacle.cause)?;
            }
            writeln!(
                out,
                "{}",
                if remedy.is_empty() { String::new() } else { format!("  {remedy}\n") }
            )?;
        }
    }
    Ok(())
}

fn row(Entry { port, netdev, umad, .. }: &Entry) -> [String; 10] {
    let is_down = port.state == PortState::Down;
    let lid = |lid: Lid| (port.is_infiniband() && lid.is_unicast()).then(|| lid.to_string());
    let cells = [
        Some(port.name.device.clone()),
        Some(port.name.number.to_string()),
        Some(if port.is_bridge { "NVSwitch bridge".into() } else { port.link_layer.clone() }),
        Some(if is_down { format!("down ({})", port.physical) } else { port.state.to_string() }),
        // A port that is down shows a placeholder.
        port.gbps.filter(|_| !is_down).map(|gbps| format!("{gbps} Gb/s")),
        lid(port.lid),
        lid(port.sm_lid),
        port.firmware.clone().filter(|firmware| !firmware.is_empty()),
        netdev.clone(),
        umad.as_ref().and_then(|file| file.file_name()).map(|name| name.to_string_lossy().into()),
    ];
    cells.map(|cell| cell.map_or_else(|| "-".into(), |text| printable(&text).into()))
}
