//! The `Link info` line of `--report-port`.

use std::borrow::Cow;
use std::io::{self, Write};

use super::name;
use crate::model::{Link, PhysicalState, Port, PortState, Scan, Speed, Width};

type Text = Cow<'static, str>;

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

fn width(width: Option<Width>) -> Text {
    match width.and_then(Width::lanes) {
        Some(lanes) => format!("{lanes}X").into(),
        None => format!("undefined ({})", width.map_or(0, Width::code)).into(),
    }
}

fn speed(speed: Option<Speed>) -> Text {
    Cow::Borrowed(match speed.unwrap_or(Speed::Other(0)) {
        Speed::Sdr => "2.5 Gbps",
        Speed::Ddr => "5.0 Gbps",
        Speed::Qdr => "10.0 Gbps",
        Speed::Fdr10 => "10.0 Gbps (FDR10)",
        Speed::Fdr => "14.0625 Gbps",
        Speed::Edr => "25.78125 Gbps",
        Speed::Hdr => "53.125 Gbps",
        Speed::Ndr => "106.25 Gbps",
        Speed::Xdr => "212.5 Gbps",
        Speed::Other(code) => return format!("undefined ({code})").into(),
    })
}

fn state(state: PortState) -> Text {
    Cow::Borrowed(match state {
        PortState::Down => "Down",
        PortState::Init => "Initialize",
        PortState::Armed => "Armed",
        PortState::Active => "Active",
        PortState::Other(code) => return format!("?({code})").into(),
    })
}

fn physical_state(state: PhysicalState) -> Text {
    Cow::Borrowed(match state {
        PhysicalState::Sleep => "Sleep",
        PhysicalState::Polling => "Polling",
        PhysicalState::Disabled => "Disabled",
        PhysicalState::Training => "PortConfigurationTraining",
        PhysicalState::LinkUp => "LinkUp",
        PhysicalState::ErrorRecovery => "LinkErrorRecovery",
        PhysicalState::PhyTest => "PhyTest",
        PhysicalState::Other(code) => return format!("?({code})").into(),
    })
}
