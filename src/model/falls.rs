//! Link-downs added up over several readings.
//!
//! Frequent runs see only a few falls each, and each few could be a reboot.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A host may restart every half hour, and its link may fall three times as it does.
const SECONDS_PER_FALL: f32 = 600.0;
/// Beyond that rate, two restarts in quick succession are taken to be harmless.
const MOST_IN_EXCESS: f32 = 6.0;

/// A port's link-downs since they began to come faster than restarts explain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecentFalls {
    pub count: u32,
    seconds: f32,
}

impl RecentFalls {
    pub const NONE: Self = Self { count: 0, seconds: 0.0 };

    /// These, and `falls` more in the `span` that followed. Once they were too many, a finding has
    /// told of them, and the count starts again so that a mended cable is not blamed for them.
    pub fn followed_by(self, falls: u64, span: Duration) -> Self {
        let earlier = if self.are_too_many() { Self::NONE } else { self };
        let count = earlier.count.saturating_add(falls.try_into().unwrap_or(u32::MAX));
        let sum = Self { count, seconds: earlier.seconds + span.as_secs_f32() };
        if sum.excess() > 0.0 { sum } else { Self::NONE }
    }

    pub fn are_too_many(self) -> bool {
        self.excess() > MOST_IN_EXCESS
    }

    pub fn span(self) -> Duration {
        Duration::try_from_secs_f32(self.seconds).unwrap_or_default()
    }

    fn excess(self) -> f32 {
        self.count as f32 - self.seconds / SECONDS_PER_FALL
    }
}
