//! Replaces a file in one step, so that a kill or a full disk leaves the old one whole.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
use tempfile::NamedTempFile;

use super::Error;

/// The most symlinks that are followed, which is also Linux's limit.
const MOST_SYMLINKS: usize = 40;

/// Where writing to a path ends up.
pub(super) enum Target {
    /// A regular file, which may not exist yet. The path is not a symlink.
    File(PathBuf, Option<Metadata>),
    /// A device, a pipe, or a descriptor under `/proc`: written to, never replaced.
    Stream(PathBuf),
}

impl Target {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let mut path = path.to_owned();
        for _ in 0..MOST_SYMLINKS {
            let metadata = match fs::symlink_metadata(&path) {
                Ok(metadata) => metadata,
                Err(error) if error.kind() == io::ErrorKind::NotFound && names_a_file(&path) => {
                    return Ok(Self::File(path, None));
                }
                Err(error) => return Err(error),
            };
            if metadata.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            if metadata.is_file() {
                return Ok(Self::File(path, Some(metadata)));
            }
            let directory = directory_of(&path).canonicalize()?;
            if !metadata.is_symlink() || directory.starts_with("/proc") {
                return Ok(Self::Stream(directory.join(path.file_name().unwrap_or_default())));
            }
            let next = directory.join(fs::read_link(&path)?);
            // Let the kernel follow the link too, so that its refusal of another user's link in a directory
            // such as /tmp applies here as well.
            path.try_exists()?;
            path = next;
        }
        Err(io::Error::from_raw_os_error(libc::ELOOP))
    }
}

fn names_a_file(path: &Path) -> bool {
    path.file_name().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a file and makes it durable. It keeps its permissions, and symlinks to it stay symlinks.
///
/// What is not a regular file, such as `/dev/stdout` or a FIFO, is written to directly.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let written = Target::of(path).and_then(|target| match target {
        Target::Stream(path) => fill(&open_stream(&path)?, write),
        Target::File(path, old) => {
            let draft = draft_for(&path, old.as_ref())?;
            fill(draft.as_file(), write)?;
            draft.as_file().sync_all()?;
            draft.persist(&path)?;
            // The file is in place by now, and some file systems cannot sync a directory.
            let _ = File::open(directory_of(&path)).and_then(|directory| directory.sync_all());
            Ok(())
        }
    });
    written.map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// Finds out before a scan whether [`write_atomically`] could start, and changes nothing.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let checked = Target::of(path).and_then(|target| match target {
        // A stream is not tried, because opening and closing a FIFO would give its reader an end of file.
        Target::Stream(_) => Ok(()),
        Target::File(path, old) => draft_for(&path, old.as_ref()).map(drop),
    });
    checked.map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

fn fill(file: &File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    out.flush()
}

fn open_stream(path: &Path) -> io::Result<File> {
    // Opening one of our own descriptors anew would lose its offset, and fails on a socket.
    let own = Path::new("/proc/self/fd").canonicalize().ok();
    match own.and_then(|own| path.strip_prefix(own).ok()?.to_str()) {
        Some("1") => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        Some("2") => io::stderr().as_fd().try_clone_to_owned().map(File::from),
        _ => File::options().append(true).open(path),
    }
}

/// Creates the draft: an empty temporary file beside `path`, with the owner and permissions to replace it.
fn draft_for(path: &Path, old: Option<&Metadata>) -> io::Result<NamedTempFile> {
    if old.is_some() {
        // A rename would replace even a read-only file, so check first that the old file may be written.
        File::options().write(true).open(path)?;
    }
    let mode = old.map_or(0o666, |old| old.mode() & 0o777);
    // Opened here because the crate's own errors would name the draft instead of the user's file.
    let draft = tempfile::Builder::new()
        .prefix(".ibsweep-")
        .suffix(".tmp")
        .make_in(directory_of(path), |draft| {
            File::options().write(true).create_new(true).mode(mode).open(draft)
        })?;
    if let Some(old) = old {
        // Only root may give a file away; others can still keep a group that they are in.
        let _ = fchown(&draft, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&draft, None, Some(old.gid())));
        // The umask may have removed bits from the mode, so set it again.
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        copy_acl(path, draft.as_file())?;
    }
    Ok(draft)
}

/// Copies the old file's access control list. Without it, the same mode would give the file's group other
/// rights.
fn copy_acl(old: &Path, draft: &File) -> io::Result<()> {
    const NAME: &str = "system.posix_acl_access";
    let mut acl = vec![0; 1 << 16];
    match getxattr(old, NAME, &mut acl[..]) {
        Ok(length) => Ok(fsetxattr(draft, NAME, &acl[..length], XattrFlags::empty())?),
        Err(_) => {
            // The directory may have given the draft a list that the old file did not have.
            let _ = fremovexattr(draft, NAME);
            Ok(())
        }
    }
}

/// Where [`keep_previous`] keeps what a file held before it was last replaced.
pub fn previous(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{name}.previous"))
}

/// Hard-links a file that is about to be replaced to [`previous`], where the file system allows that.
pub fn keep_previous(path: &Path) {
    if let Ok(Target::File(file, Some(_))) = Target::of(path) {
        let _ = fs::remove_file(previous(path));
        let _ = fs::hard_link(file, previous(path));
    }
}
