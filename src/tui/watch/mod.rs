//! The live view of a subnet. Scans run on another thread, so keys never wait for the fabric.

mod board;
mod keys;
mod link;
mod render;
mod state;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{io, mem};

use jiff::tz::TimeZone;

use super::terminal::{Input, Screen};
use crate::pipeline::monitor::{Monitor, Round};
use state::State;

/// How often the screen is drawn when nothing happens, so that it can show a late round.
const REFRESH: Duration = Duration::from_secs(1);

/// Shows the monitor's rounds until it ends or the user leaves. `seen` is told of each round first,
/// and can end the view.
pub fn run(
    monitor: Monitor,
    colour: bool,
    mut seen: impl FnMut(&Round) -> ControlFlow<()> + Send,
) -> io::Result<()> {
    let (sender, rounds) = mpsc::sync_channel(1);
    let (stop, state) = (monitor.stop_flag(), State::new(monitor.interval(), TimeZone::system()));
    let mut earlier = monitor.earlier_events();
    let publish = move |mut round: Round| {
        round.events.splice(..0, earlier.drain(..).rev());
        seen(&round)?;
        sender.send(round).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    };
    monitor.run_beside(publish, move || show(state, &rounds, stop, colour))?
}

fn show(
    mut state: State,
    rounds: &Receiver<Round>,
    stop: Arc<AtomicBool>,
    colour: bool,
) -> io::Result<()> {
    let mut screen = Screen::open(stop, colour)?;
    let (mut last_round, mut was_closed) = (Instant::now(), true);
    // `None` while the screen is out of date.
    let mut drawn: Option<Instant> = None;
    loop {
        // Keys that are already waiting go before the next frame.
        let input = screen.input(drawn.map_or(Duration::ZERO, |_| REFRESH))?;
        if let Ok(round) = rounds.try_recv() {
            // After a failure, this round has reopened the local port, and libibumad may have written over
            // the screen on stderr.
            if mem::replace(&mut was_closed, round.failure.is_some()) {
                screen.wipe()?;
            }
            state.handle_round(&round);
            (last_round, drawn) = (Instant::now(), None);
        }
        match input {
            Input::Quit => return Ok(()),
            Input::Key(key) if keys::handle(&mut state, key).is_break() => return Ok(()),
            Input::Key(_) | Input::Redraw => drawn = None,
            Input::Idle if drawn.is_some_and(|at| at.elapsed() < REFRESH) => {}
            Input::Idle => {
                state.waited = last_round.elapsed();
                screen.draw(|frame| render::draw(frame, &mut state))?;
                drawn = Some(Instant::now());
            }
        }
    }
}
