//! Random faults on the wire. A seed replays them.

use std::time::Duration;

use fastrand::Rng;

use super::{Fate, Lab};
use crate::wire::Status;

/// The chance of each fault, for each try.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noise {
    /// Of the request or of its reply.
    pub loss: f64,
    pub busy: f64,
    /// By anything from microseconds to seconds, which also reorders replies.
    pub delay: f64,
    pub duplicate: f64,
    pub truncation: f64,
    /// Random bytes, half of the time with the class and transaction left whole.
    pub garbage: f64,
    pub bad_status: f64,
    /// Random bytes under a good header. No receiver can tell, so a scan can only be asked to survive it.
    pub corrupt_data: f64,
}

impl Noise {
    fn draw(&self, random: &mut Rng) -> Option<Fate> {
        let mut roll = random.f64();
        let mut happens = |chance: f64| {
            roll -= chance;
            roll < 0.0
        };
        let pause = Duration::from_micros(1 << random.u32(4..21));
        let mut own = random.fork();
        let alter = |how: fn(&mut Rng, &mut Vec<u8>)| {
            Fate::Altered(Box::new(move |bytes| how(&mut own, bytes)))
        };
        Some(if happens(self.loss) {
            if random.bool() { Fate::Lost } else { Fate::ReplyLost }
        } else if happens(self.busy) {
            Fate::Status(Status::Busy)
        } else if happens(self.delay) {
            Fate::Delayed(pause)
        } else if happens(self.duplicate) {
            Fate::Doubled(pause)
        } else if happens(self.truncation) {
            alter(|random, bytes| bytes.truncate(random.usize(..bytes.len().min(256))))
        } else if happens(self.garbage) {
            alter(|random, bytes| garble(random, bytes))
        } else if happens(self.bad_status) {
            Fate::Status(Status::Refused(random.choice([0x02, 0x04, 0x08, 0x0C, 0x1C, 0x100])?))
        } else if happens(self.corrupt_data) {
            alter(|random, bytes| corrupt_data(random, bytes))
        } else {
            return None;
        })
    }
}

fn garble(random: &mut Rng, bytes: &mut [u8]) {
    let original = bytes.to_vec();
    random.fill(bytes);
    if random.bool() {
        bytes[1] = original[1];
        bytes[8..16].copy_from_slice(&original[8..16]);
    }
}

fn corrupt_data(random: &mut Rng, bytes: &mut [u8]) {
    let data = 40..bytes.len().min(128);
    for _ in 0..1 << random.u32(0..8) {
        let value = if random.bool() { random.u8(..) } else { random.u8(..4).wrapping_sub(1) };
        bytes[random.usize(data.clone())] = value;
    }
}

impl Lab {
    pub fn add_noise(&self, noise: Noise, seed: u64) {
        let mut random = Rng::with_seed(seed);
        self.intercept(move |_, _| noise.draw(&mut random));
    }
}
