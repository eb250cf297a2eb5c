//! The tables of each state database, as the migrations that make them.

use super::handle::{Import, Layout};
use super::{spending, standing, usage};
use crate::db::{Durability, Format};

/// Tells a copy of a database from another that took its name.
pub(super) const IDENTITY: &str = "
    CREATE TABLE identity (id INTEGER NOT NULL, log_starts INTEGER NOT NULL) STRICT;
    INSERT INTO identity VALUES (random(), 0);
";

/// Audit entries on their way to the log. Ids are not reused, since several hosts may deliver one.
const OUTBOX: &str =
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, entry BLOB NOT NULL) STRICT;";

pub(super) const APPROVALS: Layout = Layout {
    file: "approvals.sqlite",
    format: Format::new(
        &[PROPOSALS, IDENTITY, OUTBOX, TOKENS_AND_SIZES, MARKS_AND_LIFETIMES],
        Durability::PowerLoss,
    ),
    is_written_in_place: false,
    imports: &[Import { file: "tokens.sqlite", copy: standing::import_tokens }],
    obsolete: &["approvals.sqlite.signal", "tokens.sqlite.signal"],
};

// The large columns come last, so that listing proposals does not read them.
const PROPOSALS: &str = "
    CREATE TABLE proposals (
        id TEXT PRIMARY KEY,
        sender TEXT NOT NULL,
        trace TEXT,
        neuron TEXT NOT NULL,
        status TEXT NOT NULL,
        expires_at INTEGER NOT NULL,
        closed_at INTEGER,
        staged TEXT,
        binding BLOB NOT NULL,
        shown TEXT NOT NULL,
        outcome TEXT,
        review TEXT,
        payload TEXT
    ) STRICT;
    CREATE INDEX open_proposals ON proposals (sender) WHERE status = 'pending';
    CREATE INDEX closed_proposals ON proposals (closed_at) WHERE closed_at IS NOT NULL;
    CREATE INDEX staged_proposals ON proposals (status) WHERE staged IS NOT NULL;
    CREATE TABLE grants (
        id TEXT PRIMARY KEY, sender TEXT NOT NULL, expires_at INTEGER, terms TEXT NOT NULL
    ) STRICT;
    CREATE TABLE never_list (
        sender TEXT NOT NULL, effect TEXT NOT NULL, created_at INTEGER NOT NULL, reason TEXT,
        PRIMARY KEY (sender, effect)
    ) STRICT;
    CREATE TABLE escalations (scope TEXT PRIMARY KEY) STRICT;
";

const TOKENS_AND_SIZES: &str = "
    CREATE TABLE tokens (id TEXT PRIMARY KEY, hash BLOB NOT NULL UNIQUE, info TEXT NOT NULL) STRICT;
    CREATE TABLE version (number INTEGER NOT NULL, nonce INTEGER NOT NULL) STRICT;
    INSERT INTO version VALUES (1, random());
    CREATE TABLE staged_sizes (
        id TEXT PRIMARY KEY REFERENCES proposals ON DELETE CASCADE, staged_bytes INTEGER NOT NULL
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX proposals_by_sender ON proposals (sender);
";

// Names ignore letter case, as some file systems do.
const MARKS_AND_LIFETIMES: &str = "
    CREATE TABLE marks (
        kind TEXT NOT NULL, sender TEXT NOT NULL, name TEXT NOT NULL COLLATE NOCASE,
        sources TEXT NOT NULL, expires_at INTEGER,
        PRIMARY KEY (kind, sender, name)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX expiring_marks ON marks (expires_at) WHERE expires_at IS NOT NULL;
    CREATE TABLE lifetimes (
        id TEXT PRIMARY KEY REFERENCES proposals ON DELETE CASCADE, micros INTEGER NOT NULL
    ) STRICT, WITHOUT ROWID;
";

pub(super) const USAGE: Layout = Layout {
    file: "usage.sqlite",
    // The three windows that a call counts in fit one page of this size.
    format: Format {
        page_bytes: 2048,
        ..Format::new(&[COUNTS, IDENTITY, OUTBOX, HOLDS], Durability::Crash)
    },
    is_written_in_place: true,
    imports: &[
        Import { file: "budget.sqlite", copy: spending::import },
        Import { file: "hourly.sqlite", copy: usage::import_hourly },
    ],
    obsolete: &["rates.bin", "budget.sqlite.signal"],
};

// No index covers a column that counting changes, so a call writes no index page.
const COUNTS: &str = "
    CREATE TABLE windows (
        id INTEGER PRIMARY KEY,
        axis INTEGER NOT NULL, name TEXT NOT NULL, sender TEXT NOT NULL,
        ends_at INTEGER NOT NULL, calls INTEGER NOT NULL, buckets BLOB NOT NULL,
        UNIQUE (axis, name, sender)
    ) STRICT;
    CREATE INDEX windows_by_sender ON windows (sender);
    CREATE TABLE window_owners (
        sender TEXT PRIMARY KEY, rows_added INTEGER NOT NULL
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE spending (
        id INTEGER PRIMARY KEY,
        span INTEGER NOT NULL, start INTEGER NOT NULL, reporter TEXT NOT NULL,
        amount INTEGER NOT NULL,
        UNIQUE (span, start, reporter)
    ) STRICT;
    CREATE TABLE raised (
        only INTEGER PRIMARY KEY CHECK (only = 1),
        soft INTEGER, hard INTEGER, hourly INTEGER, until INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE version (number INTEGER NOT NULL) STRICT;
    INSERT INTO version VALUES (0);
";

const HOLDS: &str = "CREATE TABLE holds (proposal TEXT PRIMARY KEY, at INTEGER NOT NULL, amount INTEGER NOT NULL) STRICT;";

pub(super) const DECISIONS: Layout = Layout {
    file: "decisions.sqlite",
    format: Format::new(&[RECORDS, IDENTITY, NUMBERS_BY_SENDER], Durability::Crash),
    is_written_in_place: false,
    imports: &[],
    obsolete: &[],
};

const RECORDS: &str = "
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY,
        at INTEGER NOT NULL,
        sender TEXT NOT NULL,
        would_block INTEGER NOT NULL,
        strike_against TEXT,
        record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX held_back ON decisions (id) WHERE would_block;
    CREATE INDEX strikes ON decisions (strike_against, at) WHERE strike_against IS NOT NULL;
";

const NUMBERS_BY_SENDER: &str = "
    ALTER TABLE decisions ADD COLUMN number INTEGER NOT NULL DEFAULT 0;
    UPDATE decisions SET number = numbered.number FROM (
        SELECT id, row_number() OVER (PARTITION BY sender ORDER BY id) AS number FROM decisions
    ) AS numbered WHERE decisions.id = numbered.id;
    CREATE INDEX decisions_by_sender ON decisions (sender, number);
";

pub(super) const PACKAGES: Layout = Layout {
    file: "packages.sqlite",
    format: Format::new(&[PACKAGE_NAMES, IDENTITY], Durability::Crash),
    is_written_in_place: false,
    imports: &[],
    obsolete: &[],
};

const PACKAGE_NAMES: &str = "CREATE TABLE packages (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;";

pub(super) const KEYS: Layout = Layout {
    file: "idempotency.sqlite",
    format: Format::new(&[CLAIMS, IDENTITY], Durability::Crash),
    is_written_in_place: false,
    imports: &[],
    obsolete: &[],
};

const CLAIMS: &str = "
    CREATE TABLE keys (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        sender TEXT NOT NULL,
        key TEXT NOT NULL,
        request BLOB NOT NULL,
        at INTEGER NOT NULL,
        bytes INTEGER NOT NULL,
        result TEXT,
        UNIQUE (sender, key)
    ) STRICT;
    CREATE INDEX keys_by_time ON keys (at);
    CREATE TABLE usage (sender TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TRIGGER claimed AFTER INSERT ON keys BEGIN
        INSERT INTO usage VALUES (new.sender, new.bytes)
        ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
    END;
    CREATE TRIGGER completed AFTER UPDATE ON keys BEGIN
        UPDATE usage SET bytes = bytes + new.bytes - old.bytes WHERE sender = new.sender;
    END;
    CREATE TRIGGER forgotten AFTER DELETE ON keys BEGIN
        UPDATE usage SET bytes = bytes - old.bytes WHERE sender = old.sender;
    END;
";
