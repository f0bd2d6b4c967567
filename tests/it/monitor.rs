//! `ibsweep serve`, `ibsweep watch`, and the files in `contrib/` that go with them.

pub mod http;
mod prometheus;
mod serve;
mod watch;
