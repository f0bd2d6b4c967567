//! How the programs of infiniband-diags, such as `iblinkinfo`, spell a link's rate and state.

use std::borrow::Cow;

use super::{PhysicalState, PortState, Speed, Width};

pub type Text = Cow<'static, str>;

pub fn width(width: Option<Width>) -> Text {
    match width.and_then(Width::lanes) {
        Some(lanes) => format!("{lanes}X").into(),
        None => format!("undefined ({})", width.map_or(0, Width::code)).into(),
    }
}

pub fn speed(speed: Option<Speed>) -> Text {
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

pub fn state(state: PortState) -> Text {
    Cow::Borrowed(match state {
        PortState::Down => "Down",
        PortState::Init => "Initialize",
        PortState::Armed => "Armed",
        PortState::Active => "Active",
        PortState::Other(code) => return format!("?({code})").into(),
    })
}

pub fn physical_state(state: PhysicalState) -> Text {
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
