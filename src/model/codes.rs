//! The codes in which NVIDIA's firmware names a FEC mode, and says why a link went down or stays down.
//!
//! They are those of the register PDDR, in mstflint's `register_access_table.adb`.

use std::fmt;

/// A mode of forward error correction. The standard port attributes have other codes for the same modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fec(pub u16);

impl Fec {
    /// The first code whose name this is.
    pub fn from_name(name: &str) -> Option<Self> {
        (0..=18).map(Self).find(|fec| fec.to_string() == name)
    }

    /// Whether the link sends again what could not be corrected (physical layer retransmission).
    pub fn has_retransmission(self) -> bool {
        matches!(self.0, 5 | 8 | 11..=18)
    }

    /// How many symbols of a codeword it can correct.
    pub fn correctable_symbols(self) -> Option<u8> {
        match self.0 {
            4..=8 | 11 | 12 | 16..=18 => Some(15),
            2 | 3 | 9 | 10 | 13..=15 => Some(7),
            _ => None,
        }
    }
}

impl fmt::Display for Fec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = match self.0 {
            0 => "none",
            1 => "Fire code",
            2 => "RS(528,514)",
            3 | 13 => "RS(271,257)",
            4 | 6 | 7 | 11 | 12 => "RS(544,514)",
            5 | 8 => "RS(546,516)",
            9 | 10 | 14 | 15 => "RS(272,258)",
            16..=18 => "RS(288,258)",
            other => return write!(f, "unknown-{other}"),
        };
        write!(f, "{code}{}", if self.has_retransmission() { " with PLR" } else { "" })
    }
}

/// Why a link last went down. The far end's reasons are 100 higher than this end's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DownReason(pub u8);

impl DownReason {
    fn code(self) -> u8 {
        if self.0 >= 100 { self.0 - 100 } else { self.0 }
    }

    /// Whether someone, or a restart, took the link down.
    pub fn is_intended(self) -> bool {
        matches!(self.code(), 15 | 17 | 22 | 23 | 32..=34 | 36..=38)
    }

    /// Whether the signal or the module took the link down.
    pub fn is_fault(self) -> bool {
        matches!(self.code(), 2..=14 | 16 | 18 | 24..=31 | 35 | 39 | 43 | 45..=47 | 58 | 60)
    }
}

impl fmt::Display for DownReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self.code() {
            1 => "not known",
            2 | 28..=30 => "too many bit errors",
            3..=6 => "the receiver lost its lock on the signal",
            7..=9 | 13 | 47 => "too many line errors",
            10 | 39 => "retransmission failed",
            11 => "heartbeat errors",
            12 | 31 => "no flow-control credits arrived",
            14 => "buffer overrun",
            15 | 17 | 22 => "a management command",
            16 | 18 => "a management command, at a high bit error rate",
            20 => "a fault at the far end",
            21 => "the far end began to retrain",
            23 => "the cable was pulled",
            24 => "the module could not be read",
            25 | 35 => "overheating",
            26 | 27 => "the module drew too much power",
            32..=34 | 36 => "the far end was disabled or put to sleep",
            37 | 38 => "the far end was reset",
            43 => "too many recoveries",
            45 | 58 => "too much bandwidth was lost",
            46 => "the external laser failed",
            60 => "the module reset itself",
            _ => return write!(f, "reason {}", self.0),
        };
        write!(f, "{words}{}", if self.0 >= 100 { ", says the far end" } else { "" })
    }
}

/// The firmware's own diagnosis of a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkStatus {
    pub code: u16,
    /// Its advice, which is untrusted and may be empty.
    pub advice: String,
}

/// What the firmware holds responsible for a fault, the most specific first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    Module,
    Signal,
    Settings,
}

impl LinkStatus {
    /// `None` if nothing is wrong here, as when the far end is off or a command holds the port down.
    pub fn blame(&self) -> Option<Blame> {
        match self.code {
            1025..=1032 | 1035 | 1036 | 1040 | 1042 | 1047 | 1048 | 1050..=1053 | 1055..=1063 => {
                Some(Blame::Module)
            }
            5..=8 | 15 | 17 | 42 | 48 | 49 | 52 | 62..=66 | 70 => Some(Blame::Signal),
            9..=13 | 16 | 24..=32 => Some(Blame::Settings),
            _ => None,
        }
    }

    /// Its meaning, with the firmware's advice if it gives any.
    pub fn text(&self) -> String {
        match self.advice.as_str() {
            "" => self.meaning(),
            advice => format!("{} ({advice})", self.meaning()),
        }
    }

    pub fn meaning(&self) -> String {
        let words = match self.code {
            0 => "nothing is wrong",
            1 | 1033 | 1034 | 1054 => "it is held down by a command",
            2..=4 | 38 | 39 | 60 | 69 => "negotiation failed, or there is no far end",
            5..=8 | 62..=66 => "training failed",
            9..=13 => "the two ends disagree",
            14 => "the far end has a fault",
            15 | 17 | 42 | 48 | 49 | 52 | 70 => "the signal is too poor",
            16 | 24..=32 => "the cable does not suit the protocol",
            34 | 35 | 1043..=1046 => "the speed was lowered",
            57 => "no signal arrives",
            18 | 19 | 22 | 23 | 50 | 55 => "an internal error",
            128 | 1023 => "not known yet",
            1024 => "no cable is plugged in",
            1025 | 1028 | 1029 | 1036 => "the module is not accepted",
            1026 | 1027 => "the module cannot be read",
            1030 => "the module has shut down from heat",
            1031 => "the cable has a short circuit",
            1032 | 1035 | 1040 => "the module needs more power than the port has",
            1042 | 1047 | 1048 | 1050..=1053 => "the module has failed",
            1055..=1063 => "the external laser has failed",
            other => return format!("status {other}"),
        };
        words.to_owned()
    }
}
