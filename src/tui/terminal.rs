//! Takes over the terminal, and gives it back on exit, on a signal and on a panic.

use std::io::{self, Stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{panic, thread};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::{Frame, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

/// The longest that a signal waits to be noticed.
const TICK: Duration = Duration::from_millis(100);

/// Whether the terminal is ours. The panic hook has no other way to know.
static TAKEN: AtomicBool = AtomicBool::new(false);

/// What came of waiting for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Key(KeyEvent),
    /// The window changed, and needs drawing again.
    Redraw,
    /// Nothing happened.
    Idle,
    /// Ctrl-C, a signal, or a panic on another thread.
    Quit,
}

/// The whole terminal, in raw mode on the alternate screen, until this is dropped.
pub struct Screen {
    /// Never dropped, because its destructor prints, and so panics, if the terminal has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    events: Receiver<io::Result<Event>>,
    stop: Arc<AtomicBool>,
    colour: bool,
}

impl Screen {
    /// Signals that ask the program to end set `stop`, and so does Ctrl-C.
    pub fn open(stop: Arc<AtomicBool>, colour: bool) -> io::Result<Self> {
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::clone(&stop))?;
        }
        give_back_on_panic();
        let terminal = ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?);
        let (sender, events) = mpsc::channel();
        let screen = Self { terminal, events, stop, colour };
        take()?;
        // On its own thread, since crossterm never returns from reading a terminal that hung up.
        thread::Builder::new().name("keys".into()).spawn(move || forward_events(&sender))?;
        Ok(screen)
    }

    /// Draws one frame. Without colour, only bold, dim and reverse remain.
    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let drawn = self.terminal.draw(|frame| {
            render(frame);
            if !self.colour {
                for cell in &mut frame.buffer_mut().content {
                    cell.set_fg(Color::Reset).set_bg(Color::Reset);
                }
            }
        });
        drawn.map(drop)
    }

    /// Waits for a key, for `timeout` or a tenth of a second, whichever is shorter.
    pub fn input(&mut self, timeout: Duration) -> io::Result<Input> {
        let event = self.events.recv_timeout(timeout.min(TICK));
        if self.stop.load(Ordering::Relaxed) || !TAKEN.load(Ordering::Relaxed) {
            return Ok(Input::Quit);
        }
        match event.ok().transpose()? {
            Some(Event::Key(key)) if key.kind != KeyEventKind::Release => self.handle_key(key),
            Some(Event::Resize(..)) => Ok(Input::Redraw),
            _ => Ok(Input::Idle),
        }
    }

    /// Handles Ctrl-C, Ctrl-Z and Ctrl-L itself, since raw mode turns off the terminal's own signal keys.
    fn handle_key(&mut self, key: KeyEvent) -> io::Result<Input> {
        match (key.modifiers, key.code) {
            (KeyModifiers::CONTROL, KeyCode::Char('c')) => {
                self.stop.store(true, Ordering::Relaxed);
                return Ok(Input::Quit);
            }
            (KeyModifiers::CONTROL, KeyCode::Char('z')) => {
                leave();
                signal_hook::low_level::raise(SIGTSTP)?;
                take()?;
            }
            (KeyModifiers::CONTROL, KeyCode::Char('l')) => {}
            _ => return Ok(Input::Key(key)),
        }
        self.wipe()?;
        Ok(Input::Redraw)
    }

    /// Makes the next frame redraw every cell, over whatever else was written to the terminal.
    pub fn wipe(&mut self) -> io::Result<()> {
        // Resizing forgets what was on the screen.
        let size = self.terminal.size()?;
        self.terminal.resize(Rect::from(size))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn forward_events(sender: &Sender<io::Result<Event>>) {
    while TAKEN.load(Ordering::Relaxed) {
        let event = match event::poll(TICK) {
            Ok(false) => continue,
            Ok(true) => event::read(),
            Err(error) => Err(error),
        };
        let failed = event.is_err();
        if sender.send(event).is_err() || failed {
            return;
        }
    }
}

fn take() -> io::Result<()> {
    TAKEN.store(true, Ordering::Relaxed);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)
}

/// Errors are dropped: they mean that there is no terminal left to restore.
fn leave() {
    let _ = terminal::disable_raw_mode();
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
}

fn give_back() {
    if TAKEN.swap(false, Ordering::Relaxed) {
        leave();
    }
}

/// Leaves the alternate screen first, or the panic's message would vanish with it.
fn give_back_on_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
        }));
    });
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::{env, mem};

    use super::*;

    const INSIDE: &str = "IBSWEEP_TEST_ON_TERMINAL";

    /// Runs itself again under `script`, which gives it a terminal and records what it writes.
    #[test]
    fn a_panic_gives_the_terminal_back_before_its_message() {
        if env::var_os(INSIDE).is_some() {
            // Never dropped, so that only the hook can restore the terminal.
            mem::forget(Screen::open(Arc::default(), false).unwrap());
            panic!("on purpose");
        }
        let name = "tui::terminal::tests::a_panic_gives_the_terminal_back_before_its_message";
        let line = format!(
            r#"before=$(stty -g); "${INSIDE}" --nocapture --exact {name}
            [ "$before" = "$(stty -g)" ] && echo restored"#
        );
        let mut script = Command::new("script");
        script.args(["-qc", &line, "/dev/null"]).stdin(Stdio::null()).env("SHELL", "/bin/sh");
        let output = script.env(INSIDE, env::current_exe().unwrap()).output().unwrap();
        let shown = String::from_utf8_lossy(&output.stdout);
        let (enter, leave) = ("\u{1b}[?1049h", "\u{1b}[?1049l");
        let places = [enter, leave, "on purpose", "restored"].map(|text| shown.find(text));
        assert!(places[0].is_some() && places.is_sorted(), "{shown:?}");
    }
}
