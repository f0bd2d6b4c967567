//! Starts a program, keeps its output, and makes sure that it ends.

use super::Request;
use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// The path of the binary under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_ibsweep");

/// Only turns a hang into a failure, so it is far above what a loaded machine needs.
const HANG_TIMEOUT: Duration = Duration::from_secs(540);

/// Polls until `condition` holds; `what` names it if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 16).min(Duration::from_millis(100)));
    }
}

/// A program that is about to run, by default in a fresh directory and with no input.
#[must_use]
pub struct Program {
    command: Command,
    captured: TempDir,
}

impl Program {
    /// Any program, by path or from `PATH` and the `sbin` directories.
    pub fn new(program: impl AsRef<OsStr>, args: &[&str]) -> Self {
        let captured = tempfile::tempdir().unwrap();
        let file = |name| File::create(captured.path().join(name)).unwrap();
        let work = captured.path().join("work");
        fs::create_dir(&work).unwrap();
        let mut command = Command::new(program);
        command.args(args).current_dir(work);
        command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr"));
        command.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin");
        for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS"] {
            command.env_remove(name);
        }
        // The settings and the store of this machine must not reach a test.
        for name in ["IBSWEEP_SYSCONFDIR", "IBSWEEP_LOCALSTATEDIR", "XDG_RUNTIME_DIR"] {
            command.env(name, captured.path());
        }
        die_with_this_thread(&mut command);
        Self { command, captured }
    }

    /// Adds an argument, such as a path.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets `WIRE_<name>`, one of the settings in `tests/lab/README.md`.
    pub fn wire(self, name: &str, value: impl ToString) -> Self {
        self.env(&format!("WIRE_{name}"), value.to_string())
    }

    /// In a lab, records [`Run::requests`].
    pub fn logged(self) -> Self {
        let log = self.captured.path().join("requests");
        self.env("WIRE_LOG", log)
    }

    /// Sets the working directory.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// Gives the program an input.
    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    /// Sends the output elsewhere, leaving [`Run::stdout`] empty.
    pub fn stdout(mut self, stdout: impl Into<Stdio>) -> Self {
        self.command.stdout(stdout);
        self
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(self) -> Run {
        self.spawn().wait()
    }

    /// Starts it. It is killed when the result is dropped or this thread ends.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let command = format!("{:?}", self.command);
        let child = self.command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {command}: {error}; scripts/test installs what the tests need")
        });
        Running { child, command, captured: self.captured }
    }
}

/// Covers what `Drop` cannot: the test process being killed.
#[expect(unsafe_code, reason = "calls prctl")]
fn die_with_this_thread(command: &mut Command) {
    // SAFETY: the closure makes one system call that takes no pointer, which is safe after fork.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
}

/// A program that has been started.
pub struct Running {
    /// The process.
    pub child: Child,
    command: String,
    captured: TempDir,
}

impl Running {
    fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.captured.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// The messages so far, without the simulator's greeting.
    pub fn stderr(&self) -> String {
        let text = self.read("stderr");
        text.split_inclusive('\n').filter(|line| !line.contains("sim_connect: attached")).collect()
    }

    /// The requests so far, if [`Program::logged`].
    pub fn requests(&self) -> Vec<Request> {
        let log = self.read("requests");
        let whole_lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        whole_lines.map(|line| Request::parse(line).expect(line)).collect()
    }

    /// Waits for `condition`, and fails at once if the program ends without it.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        wait_until(what, || {
            let ended = self.child.try_wait().unwrap();
            let holds = condition(self);
            if let (Some(status), false) = (ended, holds) {
                panic!(
                    "{status} before {what}: {}\n{}{}",
                    self.command,
                    self.stdout(),
                    self.stderr()
                );
            }
            holds
        });
    }

    /// Sends a signal, such as `libc::SIGINT`.
    #[expect(unsafe_code, reason = "calls kill")]
    pub fn signal(&mut self, signal: i32) {
        assert_eq!(self.child.try_wait().unwrap(), None, "ended too soon: {}", self.stderr());
        // SAFETY: takes no pointer, and the child is not yet reaped, so the ID is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id().cast_signed(), signal) }, 0);
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        wait_until(&self.command, || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        Run {
            status: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            requests: self.requests(),
            command: self.command.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A finished program. Displays as the command and both streams, for a failed assertion.
pub struct Run {
    /// The exit status, or 128 plus the signal that ended it.
    pub status: i32,
    /// Its output.
    pub stdout: String,
    /// Its messages.
    pub stderr: String,
    /// What it sent, if [`Program::logged`].
    pub requests: Vec<Request>,
    command: String,
}

impl Run {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}: {self}");
        self
    }

    /// The output as one JSON document.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { command, status, stdout, stderr, .. } = self;
        write!(
            f,
            "{command}\nstatus {status}\n--- stdout\n{stdout:.8000}\n--- stderr\n{stderr:.8000}"
        )
    }
}
