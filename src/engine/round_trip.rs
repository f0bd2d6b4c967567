//! How long a reply usually takes, smoothed as TCP does it (RFC 6298).

use std::time::Duration;

/// The kernel counts timeouts in jiffies of up to 10 ms, so a shorter one could fire at once.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, Default)]
pub struct RttEstimator {
    mean: Option<Duration>,
    deviation: Duration,
}

impl RttEstimator {
    pub fn add(&mut self, sample: Duration) {
        (self.mean, self.deviation) = match self.mean {
            None => (Some(sample), sample / 2),
            Some(mean) => {
                (Some((mean * 7 + sample) / 8), (self.deviation * 3 + mean.abs_diff(sample)) / 4)
            }
        };
    }

    /// After how long a try is probably lost. `None` before the first reply.
    pub fn timeout(self) -> Option<Duration> {
        Some((self.mean? * 2 + self.deviation * 4).max(SHORTEST_TIMEOUT))
    }
}
