-- Times are seconds since 1970, in UTC. docs/store.md explains each column.

CREATE TABLE state (
    part TEXT PRIMARY KEY,
    crc32 INTEGER NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE scans (
    hour INTEGER PRIMARY KEY,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    count INTEGER NOT NULL,
    longest_gap INTEGER NOT NULL
);

CREATE TABLE nodes (
    guid TEXT PRIMARY KEY,
    type TEXT NOT NULL,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    device_id INTEGER NOT NULL,
    port_count INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE cables (
    id INTEGER PRIMARY KEY,
    guid_a TEXT NOT NULL,
    port_a INTEGER NOT NULL,
    guid_b TEXT NOT NULL,
    port_b INTEGER NOT NULL,
    appeared INTEGER,
    gone INTEGER,
    UNIQUE (guid_a, port_a, guid_b, port_b)
);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    start INTEGER NOT NULL,
    end INTEGER,
    severity TEXT NOT NULL,
    kind TEXT NOT NULL,
    cable INTEGER REFERENCES cables,
    side INTEGER NOT NULL,
    summary TEXT NOT NULL,
    counters TEXT NOT NULL,
    known_problem INTEGER NOT NULL,
    closed TEXT,
    subject TEXT
);
CREATE INDEX events_by_end ON events (end);

CREATE TABLE increases (
    since INTEGER NOT NULL,
    cable INTEGER NOT NULL REFERENCES cables,
    side INTEGER NOT NULL,
    counter TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    count INTEGER NOT NULL,
    peak INTEGER NOT NULL,
    severity INTEGER NOT NULL,
    rounds TEXT,
    PRIMARY KEY (since, cable, side, counter)
) WITHOUT ROWID;

CREATE TABLE samples (
    day INTEGER NOT NULL,
    guid TEXT NOT NULL,
    port INTEGER NOT NULL,
    raw_ber REAL,
    effective_ber REAL,
    symbol_ber REAL,
    rx_dbm REAL,
    tx_dbm REAL,
    celsius REAL,
    PRIMARY KEY (day, guid, port)
) WITHOUT ROWID;

-- Up to which time each kind of pruning has been done.
CREATE TABLE pruned (
    what TEXT PRIMARY KEY,
    until INTEGER NOT NULL
) WITHOUT ROWID;
