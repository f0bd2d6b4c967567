//! Lets runs that read and then replace one saved scan take turns.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use super::Error;
use super::atomic::Target;

const POLL: Duration = Duration::from_millis(20);

/// Locks `path` until the result is dropped or the process ends. A device or a pipe gets no lock.
///
/// Saving replaces the file, so the lock is on `.NAME.lock` beside it. While another run holds it,
/// `keep_waiting` is asked every 20 ms.
pub fn lock(path: &Path, mut keep_waiting: impl FnMut() -> bool) -> Result<Option<File>, Error> {
    let locked = Target::of(path).and_then(|target| {
        let Target::File(path, _) = target else { return Ok(None) };
        let mut name = OsString::from(".");
        name.extend([path.file_name().unwrap_or_default(), ".lock".as_ref()]);
        let file = open(&path.with_file_name(name))?;
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if keep_waiting() => std::thread::sleep(POLL),
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another run of ibsweep is still using it"));
                }
                // Lustre has no locks without its `flock` option. Saving is atomic even there.
                Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => {
                    return Err(error);
                }
                _ => return Ok(Some(file)),
            }
        }
    });
    locked.map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NOFOLLOW);
    // NFS locks only what is open for writing, but another user's lock file can only be read.
    let writable = options.clone().write(true).create(true).truncate(false).open(path);
    writable.or_else(|error| options.open(path).map_err(|_| error))
}
