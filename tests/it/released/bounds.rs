//! The parts of the library's API that only a bound can pin: traits, lifetimes and generics.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;

use ibsweep::{
    Error, ErrorKind, Finding, Limits, Port, Report, Scan, Scanner, Settings, Severity, Verdict,
};

/// What every public type but `Scanner` is.
trait Plain: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Plain for T {}

/// Does not compile unless each type meets the bounds.
macro_rules! implement {
    ($($type:ty: [$($bounds:tt)*];)*) => {$(
        const _: () = {
            const fn holds<T: $($bounds)*>() {}
            holds::<$type>();
        };
    )*};
}

implement! {
    Error: [Plain + std::error::Error + 'static];
    ErrorKind: [Plain + Copy + Eq + 'static];
    Finding<'_>: [Plain + Copy + Display];
    Limits: [Plain + Clone + Default + 'static];
    Port<'_>: [Plain + Copy + Display];
    Report: [Plain + Clone + 'static];
    Scan: [Plain + Clone + 'static];
    Scanner: [Debug + Send + Unpin + 'static];
    Settings: [Plain + Clone + Default + 'static];
    Severity: [Plain + Copy + Default + Display + Ord + Hash + 'static];
    Verdict: [Plain + Copy + Display + Eq + 'static];
}

/// The auto traits of an `impl Iterator` show through it, so users can depend on them.
pub fn all<T>(
    items: impl Iterator<Item = T> + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe,
) -> Vec<T> {
    items.collect()
}

pub fn counted<T>(
    items: impl ExactSizeIterator<Item = T> + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe,
) -> Vec<T> {
    let (length, items) = (items.len(), all(items));
    assert_eq!(items.len(), length);
    items
}

/// The ends outlive the finding, and both views can be given a shorter lifetime.
pub fn ends<'short, 'long: 'short>(finding: Finding<'long>) -> Vec<Port<'short>> {
    let long: Vec<Port<'long>> = counted({ finding }.ends());
    let short: Finding<'short> = finding;
    assert_eq!(short.ends().len(), long.len());
    long
}

// These three compile only while the methods take any path and any writer.

pub fn load(path: impl AsRef<Path>) -> Result<Scan, Error> {
    Scan::load(path)
}

pub fn save(report: &Report, path: impl AsRef<Path>) -> Result<(), Error> {
    Report::save(report, path)
}

pub fn write_json(report: &Report, out: impl io::Write) -> io::Result<()> {
    Report::write_json(report, out)
}
