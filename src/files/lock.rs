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
pub fn lock(path: &Path, keep_waiting: impl FnMut() -> bool) -> Result<Option<File>, Error> {
    lock_with_mode(path, 0o666, keep_waiting)
}

/// Like [`lock`], but only the owner and the group can open the lock file, so that other users cannot hold
/// it.
pub fn lock_privately(
    path: &Path,
    keep_waiting: impl FnMut() -> bool,
) -> Result<Option<File>, Error> {
    lock_with_mode(path, 0o660, keep_waiting)
}

fn lock_with_mode(
    path: &Path,
    mode: u32,
    mut keep_waiting: impl FnMut() -> bool,
) -> Result<Option<File>, Error> {
    let locked = Target::of(path).and_then(|target| {
        let Target::File(path, _) = target else { return Ok(None) };
        let mut name = OsString::from(".");
        name.extend([path.file_name().unwrap_or_default(), ".lock".as_ref()]);
        let file = open(&path.with_file_name(name), mode)?;
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if keep_waiting() => std::thread::sleep(POLL),
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another run of ibsweep is still using it"));
                }
                Err(TryLockError::Error(error)) if !lacks_locks(&error) => return Err(error),
                _ => return Ok(Some(file)),
            }
        }
    });
    locked.map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// Whether the error means that the file system has no locks, as on Lustre without its `flock` option or NFS
/// without its lock daemon. Saving is still atomic there.
fn lacks_locks(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported
        || matches!(error.raw_os_error(), Some(libc::ENOLCK | libc::ESTALE))
}

fn open(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).mode(mode).custom_flags(libc::O_NOFOLLOW);
    // NFS can lock only a file that is open for writing, so that is tried first. Another user's lock file may
    // allow only reading.
    let writable = options.clone().write(true).create(true).truncate(false).open(path);
    writable.or_else(|error| options.open(path).map_err(|_| error))
}
