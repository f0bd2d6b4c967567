//! What one counter did between two readings.

use serde::Serialize;

/// One counter, in the device's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Movement {
    pub value: u64,
    /// `None` if the earlier reading lacks it.
    pub delta: Option<u64>,
    /// Per second.
    pub rate: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub saturated: bool,
}

impl Movement {
    pub fn moved(&self) -> bool {
        self.delta > Some(0)
    }

    /// Drops the delta and rate of a saturated counter that did not move, since they are unknown.
    pub fn credible(self) -> Self {
        if self.saturated && !self.moved() {
            Self { delta: None, rate: None, ..self }
        } else {
            self
        }
    }
}
