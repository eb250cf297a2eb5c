//! Sliding windows of calls, in `usage.sqlite`.

use std::borrow::Cow;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use crate::rules::windows::{self, Axis, MAX_BUCKETS, ROWS_BETWEEN_TRIMS, ROWS_KEPT};

pub(super) struct Window<'a> {
    axis: Axis,
    name: Cow<'a, str>,
    sender: &'a str,
    row: Option<i64>,
    /// In the order in which they were begun.
    buckets: Vec<[u8; 8]>,
}

impl<'a> Window<'a> {
    pub(super) fn read(
        connection: &Connection,
        axis: Axis,
        name: &'a str,
        sender: &'a str,
    ) -> rusqlite::Result<Self> {
        let name = windows::stored_name(name);
        let found = connection
            .prepare_cached(
                "SELECT id, buckets FROM windows WHERE axis = ? AND name = ? AND sender = ?",
            )?
            .query_row(params![axis as i64, name, sender], |row| {
                Ok((Some(row.get(0)?), row.get_ref(1)?.as_blob()?.as_chunks().0.to_vec()))
            });
        let (row, buckets) = found.optional()?.unwrap_or_default();
        Ok(Self { axis, name, sender, row, buckets })
    }

    pub(super) fn calls(&self, now: Timestamp) -> u64 {
        let live = self.buckets.iter().map(unpack).filter(|&(second, _)| self.holds(second, now));
        live.map(|(_, calls)| u64::from(calls)).sum()
    }

    /// How many other senders have calls in their windows of this axis and name.
    pub(super) fn other_senders(
        &self,
        connection: &Connection,
        now: Timestamp,
    ) -> rusqlite::Result<u64> {
        let count = "SELECT count(*) FROM windows
                     WHERE axis = ? AND name = ? AND sender != ? AND ends_at > ?";
        let values = params![self.axis as i64, self.name, self.sender, now.as_second()];
        connection.prepare_cached(count)?.query_row(values, |row| row.get(0).map(i64::unsigned_abs))
    }

    /// Counts one call.
    pub(super) fn add(&mut self, connection: &Connection, now: Timestamp) -> rusqlite::Result<()> {
        let second = windows::second_of(now);
        self.add_to_bucket(second, now);
        let (buckets, ends_at) = (self.buckets.as_flattened(), second + self.axis.seconds());
        let calls = self.calls(now) as i64;
        if let Some(row) = self.row {
            let update = "UPDATE windows SET ends_at = ?, calls = ?, buckets = ? WHERE id = ?";
            connection.prepare_cached(update)?.execute(params![ends_at, calls, buckets, row])?;
            return Ok(());
        }
        trim(connection, self.sender, now)?;
        let values = params![self.axis as i64, self.name, self.sender, ends_at, calls, buckets];
        let insert = "INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?)";
        self.row = Some(connection.prepare_cached(insert)?.insert(values)?);
        Ok(())
    }

    fn add_to_bucket(&mut self, second: i64, now: Timestamp) {
        let width = self.axis.seconds() / 60;
        let running =
            self.buckets.iter_mut().rfind(|bucket| unpack(bucket).0 / width == second / width);
        if let Some(bucket) = running {
            let (latest, calls) = unpack(bucket);
            *bucket = pack(latest.max(second), calls.saturating_add(1));
            return;
        }
        if self.buckets.len() >= MAX_BUCKETS {
            let idle = self.buckets.iter().position(|bucket| !self.holds(unpack(bucket).0, now));
            self.buckets.remove(idle.unwrap_or(0));
        }
        self.buckets.push(pack(second, 1));
    }

    /// Whether a call at `second` is in the window. One slightly in the future is a racing
    /// caller's, and counts. One further ahead was made under a wrong clock.
    fn holds(&self, second: i64, now: Timestamp) -> bool {
        (second - now.as_second()).abs() < self.axis.seconds()
    }
}

fn trim(connection: &Connection, sender: &str, now: Timestamp) -> rusqlite::Result<()> {
    let rows_added: i64 = connection
        .prepare_cached(
            "INSERT INTO window_owners VALUES (?, 1)
             ON CONFLICT DO UPDATE SET rows_added = rows_added + 1 RETURNING rows_added",
        )?
        .query_row([sender], |row| row.get(0))?;
    if rows_added > ROWS_KEPT && rows_added % ROWS_BETWEEN_TRIMS == 0 {
        connection.execute(
            "DELETE FROM windows WHERE (ends_at <= ?2 OR axis = ?3) AND id IN (
                 SELECT id FROM windows WHERE sender = ?1
                 ORDER BY iif(ends_at > ?2, calls, 0) DESC, id DESC LIMIT -1 OFFSET ?4)",
            params![sender, now.as_second(), Axis::Trace as i64, ROWS_KEPT],
        )?;
    }
    Ok(())
}

fn pack(second: i64, calls: u32) -> [u8; 8] {
    (u64::from(second as u32) << 32 | u64::from(calls)).to_le_bytes()
}

fn unpack(bucket: &[u8; 8]) -> (i64, u32) {
    let word = u64::from_le_bytes(*bucket);
    ((word >> 32) as i64, word as u32)
}
