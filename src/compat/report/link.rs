//! The `Link info` line of `--report-port`.

use std::io::{self, Write};

use super::name;
use crate::model::diags::{Text, physical_state, speed, state, width};
use crate::model::{Link, Port, PortState, Scan, Speed};

/// The brackets after each port number are for a chassis's external number, which is always blank.
pub fn write(scan: &Scan, port: &Port, out: &mut dyn Write) -> io::Result<()> {
    let link = &port.link;
    write!(out, "       Link info: {:6}{:4}[  ] ==(", port.lid, port.number)?;
    match link.state {
        PortState::Down => write!(out, "{:14}", "")?,
        _ => write!(out, "{:>3} {:>18} ", width(link.width), speed(link.speed))?,
    }
    write!(out, "{:>6}/{:>8})==>  ", state(link.state), physical_state(link.physical))?;
    let Some((far_node, far)) = scan.peer(port) else {
        return writeln!(out, "{:11}[  ] \"\" ( )", "");
    };
    write!(out, "{} {:6} {:4}[  ] \"{}\"", far.guid, far.lid, far.number, name(far_node))?;
    writeln!(out, " ({} {})", width_hint(link, &far.link), speed_hint(link, &far.link))
}

fn width_hint(near: &Link, far: &Link) -> Text {
    match near.supported.shared_with(far.supported).best_width() {
        best if best > near.width => format!("Could be {}", width(best)).into(),
        _ => "".into(),
    }
}

fn speed_hint(near: &Link, far: &Link) -> Text {
    match (near.supported.shared_with(far.supported).best_speed(), near.speed) {
        (best, active) if best <= active => "".into(),
        (Some(Speed::Fdr10), Some(Speed::Qdr)) => {
            "Could be FDR10 (Found link at QDR but expected speed is FDR10)".into()
        }
        (Some(Speed::Fdr10), _) => "Could be FDR10".into(),
        (best, _) => format!("Could be {}", speed(best)).into(),
    }
}
