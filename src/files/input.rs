//! From a path to bytes, text and lines, within a size limit.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;

use super::{Error, Fault};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// How many lines [`refuse_keys`] searches. A file of keys has its first key within this many.
const LINES_SEARCHED_FOR_KEYS: usize = 2000;

/// The most that one kind of file may hold.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    kind: &'static str,
    mebibytes: u64,
}

pub const THRESHOLDS: SizeLimit = SizeLimit { kind: "a threshold file", mebibytes: 1 };
pub const CONFIG: SizeLimit = SizeLimit { kind: "a configuration file", mebibytes: 1 };
pub const IGNORE: SizeLimit = SizeLimit { kind: "an ignore file", mebibytes: 1 };
pub const NAMES: SizeLimit = SizeLimit { kind: "a node-name map", mebibytes: 16 };
pub const KEYS: SizeLimit = SizeLimit { kind: "a subnet manager's cache file", mebibytes: 64 };
pub const PLAN: SizeLimit = SizeLimit { kind: "a cabling plan", mebibytes: 32 };
pub const SCAN: SizeLimit = SizeLimit { kind: "a saved scan or topology", mebibytes: 1024 };
pub const CACHE: SizeLimit = SizeLimit { kind: "a cache file", mebibytes: 256 };

impl SizeLimit {
    fn bytes(self) -> u64 {
        self.mebibytes << 20
    }

    pub fn check(self, size: u64, path: &Path) -> Result<(), Error> {
        if size <= self.bytes() {
            return Ok(());
        }
        let cause = format!("too large: the limit for {} is {} MiB", self.kind, self.mebibytes);
        Err(Fault::whole(cause).in_file(path))
    }
}

/// Reads a whole file, which may be a pipe or a device that never ends.
pub fn read(path: &Path, limit: SizeLimit) -> Result<Vec<u8>, Error> {
    let failed = |cause| Error::Read { path: path.to_owned(), cause };
    let attempt = || {
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        limit.check(size, path)?;
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(limit.bytes() + 1).read_to_end(&mut bytes).map_err(failed)?;
        limit.check(bytes.len() as u64, path).map(|()| bytes)
    };
    // On NFS, a file goes stale if another host replaces it while it is being read.
    let is_stale = |outcome: &Result<_, Error>| {
        let stale = io::ErrorKind::StaleNetworkFileHandle;
        matches!(outcome, Err(Error::Read { cause, .. }) if cause.kind() == stale)
    };
    (0..3).map(|_| attempt()).find(|outcome| !is_stale(outcome)).unwrap_or_else(attempt)
}

/// Reads a whole file and undoes gzip. The limit holds both before and after.
pub fn read_unpacked(path: &Path, limit: SizeLimit) -> Result<Vec<u8>, Error> {
    let packed = read(path, limit)?;
    if !packed.starts_with(&GZIP_MAGIC) {
        return Ok(packed);
    }
    let unpacked = || MultiGzDecoder::new(&packed[..]).take(limit.bytes() + 1);
    let damaged = |cause| {
        Fault::whole(format!("the gzip data is truncated or corrupt ({cause})")).in_file(path)
    };
    // The size is found first, so that a file beyond the limit takes no memory.
    let size = io::copy(&mut unpacked(), &mut io::sink()).map_err(damaged)?;
    limit.check(size, path)?;
    let mut bytes = Vec::with_capacity(size as usize);
    unpacked().read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

/// Opens a file to be read as a stream, decompressing gzip. `None` if it cannot be opened, is too large, or
/// is not a regular file: after an error the file is read again to explain it, which a pipe does not allow.
pub fn open_unpacked(path: &Path, limit: SizeLimit) -> Option<impl Read> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= limit.bytes())?;
    let mut file = BufReader::new(File::open(path).ok()?);
    let unpacked: Box<dyn Read> = match file.fill_buf().ok()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Some(BufReader::with_capacity(1 << 15, unpacked.take(limit.bytes())))
}

/// A kind of file that the InfiniBand tools share, and its usual place under `/etc`.
pub struct SystemFile(pub &'static str, pub SizeLimit);

impl SystemFile {
    /// Reads and parses the file that was asked for, or else the system's.
    ///
    /// A system file that is absent counts as empty. One that cannot be read is an error, since it
    /// may choose another port or other limits.
    pub fn load<T>(
        &self,
        asked: Option<&Path>,
        parse: impl FnOnce(&str) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let path = self.path(asked);
        let bytes = match read(&path, self.1) {
            Err(Error::Read { cause, .. })
                if asked.is_none() && matches!(cause.kind(), NotFound | NotADirectory) =>
            {
                Vec::new()
            }
            outcome => outcome?,
        };
        parse(&decode(&bytes)).map_err(|fault| fault.in_file(&path))
    }

    pub fn path(&self, asked: Option<&Path>) -> PathBuf {
        let chosen = std::env::var_os("IBSWEEP_SYSCONFDIR").filter(|path| !path.is_empty());
        let directory = chosen.map_or_else(|| "/etc".into(), PathBuf::from);
        asked.map_or_else(|| directory.join(self.0), Path::to_owned)
    }
}

/// UTF-8, or what a byte order mark says. Bytes that are neither become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Hands `take` each line that is neither blank nor a comment, with its number and its indentation.
pub fn each_line<'a>(
    text: &'a str,
    mut take: impl FnMut(usize, &'a str) -> Result<(), String>,
) -> Result<(), Fault> {
    let lines = text.split('\n').flat_map(|line| line.trim_matches('\r').split('\r'));
    // Joining two files from Windows leaves a byte order mark at the start of a line.
    for (number, line) in (1..).zip(lines.map(|line| line.trim_start_matches('\u{feff}'))) {
        if line.contains('\0') {
            let cause = "not a text file: it holds NUL bytes (text must be UTF-8, or UTF-16 with a byte order mark)";
            return Err(Fault::whole(cause));
        }
        if !matches!(line.trim().chars().next(), None | Some('#')) {
            take(number, line).map_err(|cause| Fault::at(number, cause))?;
        }
    }
    Ok(())
}

/// Splits at the first `mark` that is not between double quotes.
pub fn split_outside_quotes<'a>(text: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
    let mut inside = false;
    let (at, _) = text.char_indices().find(|&(at, character)| {
        inside ^= character == '"';
        !inside && text[at..].starts_with(mark)
    })?;
    Some((&text[..at], &text[at + mark.len()..]))
}

/// What precedes a trailing comment, without the blanks round it.
pub fn without_comment(text: &str) -> &str {
    split_outside_quotes(text, "#").map_or(text, |(before, _)| before).trim()
}

/// A value without the double quotes that some people put round it.
pub fn unquoted(value: &str) -> &str {
    value.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(value)
}

/// Refuses a text that is to be used, if some of its bytes could not be decoded.
pub fn require_decoded(text: &str) -> Result<(), String> {
    match text.contains(char::REPLACEMENT_CHARACTER) {
        true => Err(format!(
            "{} has bytes that are not UTF-8, as a file in Windows-1252 does; save it as UTF-8 (in Excel, as 'CSV UTF-8')",
            super::quoted(text)
        )),
        false => Ok(()),
    }
}

/// Refuses a file of keys that was named by mistake, before any message can repeat its lines.
pub fn refuse_keys(text: &str) -> Result<(), Fault> {
    let is_hex =
        |word: &str| word.strip_prefix("0x").is_some_and(|it| u64::from_str_radix(it, 16).is_ok());
    let has_key = |line: &str| {
        let mut words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        let (name, value) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        is_hex(name) && is_hex(value)
            || name.ends_with("_key") && value.starts_with(|it: char| it.is_ascii_digit())
    };
    match text.split(['\r', '\n']).take(LINES_SEARCHED_FOR_KEYS).any(has_key) {
        true => Err(Fault::whole(
            "this file holds keys, as guid2mkey and opensm.conf do, and is not of the kind that was asked for",
        )),
        false => Ok(()),
    }
}
