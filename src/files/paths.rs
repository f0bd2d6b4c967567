//! Keeps a command from writing over a file that it was given for something else.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// A flag, and the file that it names if it was given.
pub type Named<'a> = (&'static str, Option<&'a Path>);

/// Finds out, before any work is done, whether `target` can be written and is none of the `others`.
pub fn check_target((flag, target): Named<'_>, others: &[Named<'_>]) -> Result<()> {
    let Some(target) = target else { return Ok(()) };
    if target == Path::new("-") {
        bail!("{flag} takes a file, not '-'; reports go to stdout unless --output is given");
    }
    for (other_flag, other) in others {
        if other.is_some_and(|other| is_same_file(target, other)) {
            bail!(
                "{flag} would overwrite {}, which is the file for {other_flag}",
                target.display()
            );
        }
    }
    Ok(super::check_writable(target)?)
}

/// Whether two paths lead to one regular file, which need not exist yet.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let is_stream = one.exists() && !one.is_file();
    !is_stream && resolved(one) == resolved(other)
}

fn resolved(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_directory = || Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?));
    whole.canonicalize().ok().or_else(in_directory).unwrap_or(whole)
}
