//! Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that a command can stop and still report.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use super::console;

/// Signals this close together are one request: `timeout` signals both the child and its group.
const ECHO: Duration = Duration::from_secs(1);

static RELOAD: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// The flag that those signals raise, from the first call on.
///
/// A later signal ends the process at once, which is the way out of a write that blocks.
pub fn stop_flag() -> Arc<AtomicBool> {
    static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let stop = Arc::default();
        if let Err(error) = listen(&stop) {
            console::say(format_args!("warning: cannot catch signals: {error}"));
        }
        stop
    });
    Arc::clone(&STOP)
}

/// The flag that SIGHUP raises, which then no longer stops the program. Call it before [`stop_flag`].
pub fn reload_flag() -> Arc<AtomicBool> {
    Arc::clone(RELOAD.get_or_init(|| {
        let reload = Arc::default();
        if let Err(error) = flag::register(SIGHUP, Arc::clone(&reload)) {
            console::say(format_args!("warning: cannot catch SIGHUP: {error}"));
        }
        reload
    }))
}

fn listen(stop: &Arc<AtomicBool>) -> io::Result<()> {
    // `nohup` starts a program with SIGHUP ignored, and a handler would undo that.
    let hangup_stops = !is_ignored(SIGHUP) && RELOAD.get().is_none();
    let stopping = [SIGINT, SIGTERM].into_iter().chain(hangup_stops.then_some(SIGHUP));
    // Set the flag in the signal handler itself, so that no Set MAD can be sent while the thread below is
    // still waking up.
    for signal in stopping.clone() {
        flag::register(signal, Arc::clone(stop))?;
    }
    let mut signals = Signals::new(stopping)?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        let mut first = None;
        for signal in signals.forever() {
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                // This fails only for a signal that has no default action.
                let _ = low_level::emulate_default_handler(signal);
            }
        }
    })?;
    Ok(())
}

#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
