//! One end's view of a link: its state, width and speed.

use std::fmt;

/// An enum over a number from the wire, with a name for each value and a variant that keeps any other.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal $text:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
            /// A code that this release has no name for.
            Other(u8),
        }

        impl $name {
            /// Every value that has a name, in ascending order.
            pub const KNOWN: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn from_code(code: u8) -> Self {
                match code { $($code => Self::$variant,)* other => Self::Other(other) }
            }

            pub(crate) fn code(self) -> u8 {
                match self { $(Self::$variant => $code,)* Self::Other(code) => code }
            }

            /// The reverse of `Display`, in any letter case.
            pub fn from_name(name: &str) -> Option<Self> {
                let known = Self::KNOWN.iter().find(|value| value.name().is_some_and(|it| it.eq_ignore_ascii_case(name)));
                known.copied().or_else(|| name.strip_prefix("unknown-")?.parse().ok().map(Self::from_code))
            }

            fn name(self) -> Option<&'static str> {
                match self { $(Self::$variant => Some($text),)* Self::Other(_) => None }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => write!(f, "unknown-{}", self.code()),
                }
            }
        }
    };
}
pub(super) use coded;

coded! {
    /// PortInfo.PortState.
    PortState { Down = 1 "down", Init = 2 "init", Armed = 3 "armed", Active = 4 "active" }
}

coded! {
    /// PortInfo.PortPhysicalState.
    PhysicalState {
        Sleep = 1 "sleep", Polling = 2 "polling", Disabled = 3 "disabled", Training = 4 "training",
        LinkUp = 5 "link-up", ErrorRecovery = 6 "error-recovery", PhyTest = 7 "phy-test",
    }
}

coded! {
    /// The number of lanes, coded as in PortInfo. 2x was added last, so its code is the highest.
    Width { X1 = 1 "1x", X2 = 16 "2x", X4 = 2 "4x", X8 = 4 "8x", X12 = 8 "12x" }
}

coded! {
    /// The speed of one lane. The wire spreads it over four fields, so these codes are ours.
    Speed {
        Sdr = 101 "SDR", Ddr = 102 "DDR", Qdr = 103 "QDR", Fdr10 = 104 "FDR10", Fdr = 105 "FDR",
        Edr = 106 "EDR", Hdr = 107 "HDR", Ndr = 108 "NDR", Xdr = 109 "XDR",
    }
}

impl Width {
    /// How many lanes that is, if it is known.
    pub fn lanes(self) -> Option<u8> {
        Some(match self {
            Self::X1 => 1,
            Self::X2 => 2,
            Self::X4 => 4,
            Self::X8 => 8,
            Self::X12 => 12,
            Self::Other(_) => return None,
        })
    }
}

impl Speed {
    /// Gb/s that are left for data on one lane, after coding.
    fn lane_gbps(self) -> Option<f64> {
        Some(match self {
            Self::Sdr => 2.0,
            Self::Ddr => 4.0,
            Self::Qdr => 8.0,
            Self::Fdr10 => 10.0,
            Self::Fdr => 14.0625 * 64.0 / 66.0,
            Self::Edr => 25.0,
            Self::Hdr => 50.0,
            Self::Ndr => 100.0,
            Self::Xdr => 200.0,
            Self::Other(_) => return None,
        })
    }

    fn bit(self) -> u16 {
        Self::KNOWN.iter().position(|&speed| speed == self).map_or(0, |index| 1 << index)
    }
}

/// The widths and speeds that a port supports, or has enabled. Empty where they are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    widths: u8,
    speeds: u16,
}

impl Abilities {
    pub fn new(
        widths: impl IntoIterator<Item = Width>,
        speeds: impl IntoIterator<Item = Speed>,
    ) -> Self {
        Self {
            widths: widths.into_iter().fold(0, |bits, width| bits | width.code()),
            speeds: speeds.into_iter().fold(0, |bits, speed| bits | speed.bit()),
        }
    }

    /// As the store keeps them.
    pub fn bits(self) -> (u8, u16) {
        (self.widths, self.speeds)
    }

    pub fn from_bits((widths, speeds): (u8, u16)) -> Self {
        Self { widths, speeds }
    }

    /// The widths, with the fewest lanes first.
    pub fn widths(self) -> impl Iterator<Item = Width> + Clone {
        Width::KNOWN.iter().copied().filter(move |width| self.widths & width.code() != 0)
    }

    /// Slowest first.
    pub fn speeds(self) -> impl Iterator<Item = Speed> + Clone {
        Speed::KNOWN.iter().copied().filter(move |speed| self.speeds & speed.bit() != 0)
    }

    pub fn add_speed(&mut self, speed: Speed) {
        self.speeds |= speed.bit();
    }

    /// What both ends can do.
    pub fn shared_with(self, other: Self) -> Self {
        Self { widths: self.widths & other.widths, speeds: self.speeds & other.speeds }
    }

    pub fn best_width(self) -> Option<Width> {
        self.widths().last()
    }

    pub fn best_speed(self) -> Option<Speed> {
        self.speeds().last()
    }
}

/// What a port says of its link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub state: PortState,
    pub physical: PhysicalState,
    /// `None` on a port that is down, whose fields are stale.
    pub width: Option<Width>,
    /// `None` on a port that is down, whose fields are stale.
    pub speed: Option<Speed>,
    pub supported: Abilities,
    pub enabled: Abilities,
}

impl Link {
    /// A port whose PortInfo could not be read.
    pub const UNKNOWN: Self = Self::in_state(PortState::Other(0), PhysicalState::Other(0));
    /// A port with no cable.
    pub const DOWN: Self = Self::in_state(PortState::Down, PhysicalState::Polling);

    /// A port that a file lists no link for. It may be polling or disabled.
    pub const ABSENT: Self = Self::in_state(PortState::Down, PhysicalState::Other(0));

    /// A port that is up, of which nothing more is known.
    pub const UP: Self = Self::in_state(PortState::Other(0), PhysicalState::LinkUp);

    const fn in_state(state: PortState, physical: PhysicalState) -> Self {
        let none = Abilities { widths: 0, speeds: 0 };
        Self { state, physical, width: None, speed: None, supported: none, enabled: none }
    }

    /// An active link of which only the width and speed are known.
    pub fn active(width: Option<Width>, speed: Option<Speed>) -> Self {
        Self { width, speed, ..Self::in_state(PortState::Active, PhysicalState::LinkUp) }
    }

    /// Whether management packets can cross it, which they can before it is active.
    pub fn is_up(&self) -> bool {
        self.physical == PhysicalState::LinkUp
    }

    pub fn data_bits_per_second(&self) -> Option<f64> {
        Some(self.speed?.lane_gbps()? * 1e9 * f64::from(self.width?.lanes()?))
    }

    /// Such as `4x HDR`.
    pub fn rate_name(&self) -> Option<String> {
        Some(format!("{} {}", self.width?, self.speed?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_lanes_rank_below_four_despite_their_higher_code() {
        assert_eq!(
            Abilities::new([Width::X1, Width::X2, Width::X4], []).best_width(),
            Some(Width::X4)
        );
    }

    #[test]
    fn unknown_codes_keep_their_number_through_text() {
        assert_eq!(Width::from_code(32).to_string(), "unknown-32");
        assert_eq!(Width::from_name("unknown-32"), Some(Width::Other(32)));
    }

    #[test]
    fn rates_count_every_lane() {
        let link = Link::active(Some(Width::X4), Some(Speed::Hdr));
        assert_eq!(link.data_bits_per_second(), Some(200e9));
    }
}
