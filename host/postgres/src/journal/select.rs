//! Reading the rows that a filter matches, newest first, a page at a time.

use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::journal::{DRY_RUN, Filter};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::PostgresJournal;
use super::lookups::not_removed;
use crate::values::{in_range, storable};
use crate::{Database, Fault};

const PAGE_ROWS: usize = 2000;

/// A query. It is planned afresh each time, since the best index depends on its values.
#[derive(Clone)]
pub(super) struct Selection {
    sql: String,
    values: Vec<(Arc<dyn ToSql + Send + Sync>, Type)>,
    limit: usize,
}

impl Selection {
    /// Without a `journal`, it reads all but those of removed neurons.
    pub(super) fn new(columns: &str, journal: Option<&PostgresJournal>, filter: &Filter) -> Self {
        let sql = format!("SELECT {columns} FROM invocations AS own WHERE true");
        let mut this = Self { sql, values: Vec::new(), limit: filter.limit.unwrap_or(usize::MAX) };
        if journal.is_none() {
            // The first condition lets it use the index `invocations_by_time`.
            this.require(concat!("depth >= 0 AND ", not_removed!()));
        }
        let digest = filter.digest.map(|digest| digest.to_string());
        let id_part = filter.id_part.as_ref().map(|part| format!("%{part}%"));
        let conditions = [
            ("storage = ?", journal.map(|journal| &*journal.storage)),
            ("kv_id = ?", journal.map(|journal| &*journal.kv_id)),
            ("trace_id = ?", filter.trace.as_deref()),
            ("outcome = ?", filter.outcome.map(|outcome| outcome.as_str())),
            // The totals spare a search through all rows for a sender who has none.
            (
                "sender = ? AND EXISTS (SELECT FROM journal_totals WHERE sender = ?)",
                filter.sender.as_deref(),
            ),
            ("digest = ?", digest.as_deref()),
            ("verdict IS DISTINCT FROM ?", filter.without_dry_runs.then_some(DRY_RUN)),
            ("touched LIKE ?", filter.only_writers.then_some("%\"fs-write:%")),
            ("invocation_id || ' ' || trace_id ILIKE ? ESCAPE ''", id_part.as_deref()),
        ];
        for (condition, value) in conditions {
            if let Some(value) = value {
                let value = this.bind(storable(value), Type::TEXT);
                this.require(&condition.replace('?', &value));
            }
        }
        if filter.only_roots {
            this.require("depth = 0");
        }
        for (relation, time) in [(">=", filter.since), ("<", filter.until)] {
            if let Some(time) = time {
                let time = this.bind(in_range(time), Type::TIMESTAMPTZ);
                this.require(&format!("started_at {relation} {time}"));
            }
        }
        if let Some(id) = filter.before {
            let text = this.bind(id.to_string(), Type::TEXT);
            let time = this.bind(id.started_at(), Type::TIMESTAMPTZ);
            let tie = format!(
                "(SELECT depth, position FROM invocations
                  WHERE started_at = {time} AND invocation_id = {text} AND depth >= 0 LIMIT 1)"
            );
            this.require_older(&time, &tie);
        }
        this
    }

    pub(super) fn visit(
        &self,
        database: &Database,
        mut visit: impl FnMut(&Row) -> Result<(), Fault>,
    ) -> Result<()> {
        let (mut page, mut remaining) = (self.clone(), self.limit);
        while remaining > 0 {
            let wanted = remaining.min(PAGE_ROWS);
            let rows = page.fetch(database, wanted)?;
            rows.iter().try_for_each(&mut visit)?;
            let Some(last) = rows.get(wanted - 1) else { break };
            (page, remaining) = (self.after(last)?, remaining - wanted);
        }
        Ok(())
    }

    fn fetch(self, database: &Database, rows: usize) -> Result<Vec<Row>> {
        let Self { sql, values, .. } = self;
        let sql = format!("{sql} ORDER BY started_at DESC, depth DESC, position DESC LIMIT {rows}");
        database.wait(move |client| async move {
            let values =
                Vec::from_iter(values.iter().map(|(value, kind)| (&**value as _, kind.clone())));
            Ok(client.query_typed(&sql, &values).await?)
        })
    }

    /// The rest of the selection, after `row`.
    fn after(&self, row: &Row) -> Result<Self, Fault> {
        let mut rest = self.clone();
        let time = rest.bind(row.try_get::<_, Timestamp>("started_at")?, Type::TIMESTAMPTZ);
        let (depth, position): (i64, i64) = (row.try_get("depth")?, row.try_get("position")?);
        rest.require_older(&time, &format!("({depth}, {position})"));
        Ok(rest)
    }

    /// `tie` is the depth and position that part the calls which started at `time` itself.
    fn require_older(&mut self, time: &str, tie: &str) {
        self.require(&format!(
            "started_at <= {time} AND (started_at < {time} OR (depth, position) < {tie})"
        ));
    }

    fn require(&mut self, condition: &str) {
        self.sql = format!("{} AND {condition}", self.sql);
    }

    /// Adds a parameter, and gives its name.
    fn bind(&mut self, value: impl ToSql + Send + Sync + 'static, kind: Type) -> String {
        self.values.push((Arc::new(value), kind));
        format!("${}", self.values.len())
    }
}
