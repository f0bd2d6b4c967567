//! The store: one SQLite database with the state of a fabric, and the record of its past.
//!
//! It runs in write-ahead mode, so a reader never waits. Runs that scan take turns through a lock
//! file, since a scan must be taken in before any later one.

mod copy;
pub mod past;
mod prune;
mod record;
pub mod simulation;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::Crc;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Transaction, TransactionBehavior,
};

pub use record::Record;

use crate::files;
use crate::schema::compact::{self, Need};
use crate::state::State;

const FILE_NAME: &str = "ibsweep.db";

/// Marks the database as ours: `ibsw` in ASCII.
const APPLICATION_ID: u32 = 0x6962_7377;

/// Each brings the database from the version before to its own, counted from 1.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

/// Only someone's own query can hold up a run that has the lock.
const BUSY_TIME: Duration = Duration::from_secs(10);

/// Where a store is.
#[derive(Clone, Debug)]
pub struct Location {
    pub directory: PathBuf,
    /// Whether nobody asked for it, so that a scan of another subnet may go without it.
    pub is_default: bool,
}

/// The content of a store cannot be what was written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Damage(String);

/// An open store.
pub struct Store {
    location: Location,
    connection: Connection,
    inode: u64,
}

impl Location {
    /// `/var/lib/ibsweep`, if that holds a store.
    pub fn usual() -> Option<Self> {
        let var = env::var_os("IBSWEEP_LOCALSTATEDIR").filter(|path| !path.is_empty());
        let directory = var.map_or_else(|| "/var".into(), PathBuf::from).join("lib/ibsweep");
        // One that this user may not look at is still the site's, and must not pass for absent.
        let location = Self { directory, is_default: true };
        location.path().try_exists().unwrap_or(true).then_some(location)
    }

    pub fn path(&self) -> PathBuf {
        self.directory.join(FILE_NAME)
    }

    /// Waits for any other run that is scanning or clearing, while `keep_waiting`.
    pub fn lock(&self, keep_waiting: impl FnMut() -> bool) -> Result<Option<File>> {
        fs::create_dir_all(&self.directory).with_context(|| format!("cannot make {self}"))?;
        Ok(files::lock_privately(&self.path(), keep_waiting)?)
    }

    /// Names the store, and says what to do if it is damaged.
    fn explain(&self, error: anyhow::Error, verb: &str) -> anyhow::Error {
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        // SQLite's error has a source that only repeats it.
        if !error.is::<Damage>()
            && !matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        {
            return anyhow!("cannot {verb} {self}: {error}");
        }
        anyhow!("{self} is damaged, and is left as it is: {error}\n{}", copy::advice(self))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store {}", self.path().display())
    }
}

impl Store {
    /// Opens a store, and makes or migrates it if need be. The caller has the lock.
    pub fn open(location: &Location) -> Result<Self> {
        let open = || {
            let size = location.path().metadata().ok().map(|it| it.len());
            let was_emptied = size == Some(0) && copy::path(location).exists();
            ensure!(!was_emptied, Damage("the file is empty".into()));
            let mut store = Self::new(location, Connection::open(location.path())?)?;
            let version = store.version()?;
            store.connection.execute_batch(
                "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 PRAGMA journal_size_limit = 67108864; PRAGMA foreign_keys = OFF",
            )?;
            if version < MIGRATIONS.len() {
                let transaction = store.begin()?;
                MIGRATIONS[version..].iter().try_for_each(|it| transaction.execute_batch(it))?;
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
                transaction.commit()?;
            }
            Ok(store)
        };
        open().map_err(|error| location.explain(error, "open"))
    }

    /// Opens a store that exists, and gives its state. All later queries see the same moment.
    pub fn read(location: &Location) -> Result<(Self, State)> {
        Self::read_with(location, |store| store.state(Need::Whole))
    }

    /// The same, for a caller that has the state already and only asks the record.
    pub fn read_record(location: &Location) -> Result<Self> {
        Ok(Self::read_with(location, |_| Ok(Some(())))?.0)
    }

    fn read_with<T>(
        location: &Location,
        load: impl Fn(&Self) -> Result<Option<T>>,
    ) -> Result<(Self, T)> {
        let path = location.path();
        let open = |name: &Path, flags| {
            let store = Self::new(location, Connection::open_with_flags(name, flags)?)?;
            store.connection.execute_batch("PRAGMA query_only = ON; BEGIN")?;
            let version = store.version()?;
            let was_emptied = version == 0 && copy::path(location).exists();
            ensure!(!was_emptied, Damage("the file is empty".into()));
            let state = if version == 0 { None } else { load(&store)? };
            Ok((store, state))
        };
        File::open(&path).with_context(|| format!("cannot read {location}"))?;
        // Write-ahead mode needs two more files. A user who may not make them reads the database
        // alone, which is whole as long as they are absent.
        let may_write =
            rustix::fs::access(&location.directory, rustix::fs::Access::WRITE_OK).is_ok();
        let opened = match may_write || path.with_extension("db-wal").exists() {
            true => open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE),
            false => {
                let escaped = path.to_string_lossy().replace('%', "%25").replace('?', "%3f");
                let name = format!("file:{}?immutable=1", escaped.replace('#', "%23"));
                open(name.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
            }
        };
        let (store, state) = opened.map_err(|error| location.explain(error, "read"))?;
        Ok((store, state.with_context(|| format!("{location} holds no scan yet"))?))
    }

    fn new(location: &Location, connection: Connection) -> Result<Self> {
        connection.busy_timeout(BUSY_TIME)?;
        let inode = location.path().metadata()?.ino();
        Ok(Self { location: location.clone(), connection, inode })
    }

    fn version(&self) -> Result<usize> {
        let pragma =
            |name| self.connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        let version = pragma("user_version")? as usize;
        let is_new = version == 0 && pragma("schema_version")? == 0;
        ensure!(
            is_new || pragma("application_id")? == APPLICATION_ID,
            "it is another program's database"
        );
        ensure!(version <= MIGRATIONS.len(), "a later release has written it; use a newer ibsweep");
        Ok(version)
    }

    /// Whether someone has put another file in its place, such as the copy.
    pub fn is_replaced(&self) -> bool {
        self.location.path().metadata().ok().is_none_or(|it| it.ino() != self.inode)
    }

    /// A number that changes whenever another run has saved.
    pub fn revision(&self) -> Result<i64> {
        let revision = self.connection.pragma_query_value(None, "data_version", |row| row.get(0));
        revision.map_err(|error| self.location.explain(error.into(), "read"))
    }

    /// `None` if no scan has been saved yet.
    pub fn load(&self, need: Need) -> Result<Option<State>> {
        self.state(need).map_err(|error| self.location.explain(error, "read"))
    }

    fn state(&self, need: Need) -> Result<Option<State>> {
        let any = self.connection.query_row("SELECT 1 FROM state LIMIT 1", [], |_| Ok(()));
        let part = |name: &str| {
            let select = "SELECT crc32, data FROM state WHERE part = ?";
            let row =
                self.connection.query_row(select, [name], |row| <(u32, Vec<u8>)>::try_from(row));
            let (sum, data) = row?;
            ensure!(sum == checksum(&data), "the part '{name}' has a wrong checksum");
            Ok(data)
        };
        let state = any.optional()?.map(|()| compact::decode(need, part)).transpose();
        state.map_err(|error| {
            match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                Some(_) => error,
                None => Damage(error.to_string()).into(),
            }
        })
    }

    fn begin(&mut self) -> rusqlite::Result<Transaction<'_>> {
        self.connection.transaction_with_behavior(TransactionBehavior::Immediate)
    }

    /// Saves a state, if one is given, and what `add` puts into the record, in one transaction.
    pub fn save(
        &mut self,
        state: Option<&State>,
        add: impl FnOnce(&mut Record) -> Result<()>,
    ) -> Result<()> {
        let saved = self.begin().map_err(Into::into).and_then(|transaction| {
            let put = |(name, data): compact::Part| {
                let upsert = "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE
                    SET crc32 = excluded.crc32, data = excluded.data
                    WHERE crc32 != excluded.crc32 OR data != excluded.data";
                transaction.prepare_cached(upsert)?.execute((name, checksum(&data), &data))?;
                Ok(())
            };
            state.map(|state| compact::encode(state, put)).transpose()?;
            add(&mut Record::new(&transaction))?;
            Ok(transaction.commit()?)
        });
        saved.map_err(|error| self.location.explain(error, "write"))
    }

    /// Has every later save reach the disk before it returns, as one must that precedes a clear.
    /// Otherwise a loss of power may undo the last rounds, whose errors the next scan then counts.
    pub fn make_durable(&self) -> Result<()> {
        Ok(self.connection.pragma_update(None, "synchronous", "FULL")?)
    }
}

fn checksum(data: &[u8]) -> u32 {
    let mut sum = Crc::new();
    sum.update(data);
    sum.sum()
}
