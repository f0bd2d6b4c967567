//! Size limits, atomic writes and the lock.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::tempdir;

use super::fixture;
use crate::config::{ibdiag, ignore, keys, names, thresholds};
use crate::files::{Error, check_writable, input, lock, write_atomically};
use crate::import::{self, cache};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn listing(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, words: &str) {
    let message = outcome.expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn each_kind_of_file_has_its_size_limit() {
    type Load = fn(&Path) -> Result<(), Error>;
    let kinds: [(Load, u64); 6] = [
        (|path| thresholds::FILE.load(Some(path), thresholds::parse).map(drop), 1),
        (|path| ibdiag::FILE.load(Some(path), ibdiag::parse).map(drop), 1),
        (|path| ignore::load(path).map(drop), 1),
        (|path| names::FILE.load(Some(path), names::parse).map(drop), 16),
        (|path| cache::load(path).map(drop), 256),
        (|path| import::load(path).map(drop), 1024),
    ];
    let dir = tempdir().unwrap();
    let path = dir.path().join("sparse");
    for (load, mebibytes) in kinds {
        File::create(&path).unwrap().set_len((mebibytes << 20) + 1).unwrap();
        assert_fails(load(&path), &format!(" is {mebibytes} MiB"));
        assert!(load(&dir.path().join("absent")).is_err_and(|error| error.is_not_found()));
        assert_fails(load(dir.path()), "cannot read");
    }
    assert_fails(
        thresholds::FILE.load(Some(Path::new("/dev/zero")), thresholds::parse),
        "too large",
    );
    File::create(dir.path().join("guid2mkey")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_fails(keys::load(dir.path()).map(drop), " is 64 MiB");
    fs::write(&path, format!("a,a_port,b,b_port\n{}", "#".repeat(32 << 20))).unwrap();
    assert_fails(import::load_expectation(&path).map(drop), " is 32 MiB");
}

#[test]
fn the_limit_holds_after_unpacking_too() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("packed");
    let unpack = |packed: Vec<u8>| {
        fs::write(&path, packed).unwrap();
        input::read_unpacked(&path, input::CONFIG).map(|bytes| bytes.len())
    };
    let full = gzip(&vec![b' '; 1 << 20]);
    assert_eq!(unpack(full.clone()).unwrap(), 1 << 20);
    assert_fails(unpack(gzip(&vec![b' '; (1 << 20) + 1])), "too large");
    assert_fails(unpack([full, gzip(b" ")].concat()), "too large");
}

#[test]
fn gzip_is_known_by_its_content_and_must_be_whole() {
    let dir = tempdir().unwrap();
    let (path, packed) = (dir.path().join("topology"), gzip(&fixture("tiny.ibnet")));
    fs::write(&path, &packed).unwrap();
    assert_eq!(import::load(&path).unwrap().state.scan.links().count(), 5);
    for length in 2..packed.len() {
        fs::write(&path, &packed[..length]).unwrap();
        assert_fails(import::load(&path), "truncated or corrupt");
    }
}

#[test]
fn a_message_names_file_and_line_and_holds_no_escape() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("li\x1bmits");
    fs::write(&path, "\n\x1b[2J=1\n").unwrap();
    let expected = r"li\u{1b}mits, line 2: unknown counter '\u{1b}[2J'";
    assert_fails(thresholds::FILE.load(Some(&path), thresholds::parse), expected);
}

#[test]
fn the_old_file_is_whole_during_a_write_and_after_a_failed_one() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("scan");
    fs::write(&path, "old").unwrap();
    let outcome = write_atomically(&path, |out| {
        out.write_all(&[b'x'; 100_000])?;
        assert_eq!(fs::read(&path)?, b"old");
        Err(io::Error::from_raw_os_error(libc::ENOSPC))
    });
    assert_fails(outcome, "scan: No space left");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(listing(dir.path()), ["scan"]);
}

#[test]
fn a_write_keeps_permissions_and_symlinks() {
    let dir = tempdir().unwrap();
    let (link, file) = (dir.path().join("latest"), dir.path().join("scan"));
    symlink("scan", &link).unwrap();
    write_atomically(&link, |out| out.write_all(b"first")).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o662)).unwrap();
    write_atomically(&link, |out| out.write_all(b"second")).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&file).unwrap(), b"second");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o662);
}

#[test]
fn a_place_that_cannot_be_written_is_found_out_beforehand() {
    let dir = tempdir().unwrap();
    symlink("loop", dir.path().join("loop")).unwrap();
    for name in ["", "absent/", "absent/scan", "loop"] {
        assert_fails(check_writable(&dir.path().join(name)), "cannot write");
    }
    check_writable(&dir.path().join("scan")).unwrap();
    assert_eq!(listing(dir.path()), ["loop"]);
}

#[test]
fn a_held_lock_keeps_others_out_by_any_name_of_the_file() {
    let dir = tempdir().unwrap();
    let (path, link) = (dir.path().join("scan"), dir.path().join("latest"));
    symlink("scan", &link).unwrap();
    let mut held = Some(lock(&path, || false).unwrap());
    assert_fails(lock(&link, || false), "another run");
    let release = || {
        held = None;
        true
    };
    drop(lock(&path, release).unwrap());
    assert!(held.is_none());
    assert_eq!(listing(dir.path()), [".scan.lock", "latest"]);
}

#[test]
fn overlapping_runs_lose_no_update() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("count");
    fs::write(&path, "").unwrap();
    let append = || {
        let _turn = lock(&path, || true).unwrap();
        let old = fs::read_to_string(&path).unwrap();
        write_atomically(&path, |out| write!(out, "{old}x")).unwrap();
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| append()));
        }
    });
    assert_eq!(fs::read(&path).unwrap().len(), 40);
}
