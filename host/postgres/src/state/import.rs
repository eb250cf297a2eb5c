//! Moving a workspace's state into the database.

use std::path::Path;
use std::pin::pin;

use deadpool_postgres::Transaction;
use neuron_store::{Cell, HolderKind, MarkStore, SqliteStore, StateTable};
use serde_json::{Map, Value};
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{ToSql, Type};

use super::{marks, standing};
use crate::columns::{json, name, text};
use crate::nodes::shared_code;
use crate::statements::count;
use crate::{Fault, Moved, Source};

/// A table that is copied row for row.
struct Table {
    what: &'static str,
    from: StateTable,
    to: &'static str,
    /// In the order of the cells. One that is left over gets the id of the node.
    columns: &'static str,
    /// The columns that hold a [`name`] and not a [`text`].
    names: &'static [&'static str],
}

const TABLES: [Table; 13] = [
    Table {
        what: "tokens",
        from: StateTable::Tokens,
        to: "tokens",
        columns: "id, hash, info",
        names: &["id"],
    },
    Table {
        what: "grants",
        from: StateTable::Grants,
        to: "grants",
        columns: "id, expires_at, terms",
        names: &["id"],
    },
    Table {
        what: "never entries",
        from: StateTable::NeverList,
        to: "never_list",
        columns: "sender, effect, created_at, reason",
        names: &[],
    },
    Table {
        what: "escalations",
        from: StateTable::Escalations,
        to: "escalations",
        columns: "scope",
        names: &[],
    },
    Table {
        what: "proposals",
        from: StateTable::Proposals,
        to: "proposals",
        columns: "id, sender, trace, neuron, status, expires_at, lifetime, closed_at, staged,
                  staged_bytes, binding, shown, outcome, review, payload, node",
        names: &["id", "sender", "trace", "neuron"],
    },
    Table {
        what: "rate windows",
        from: StateTable::Windows,
        to: "windows",
        columns: "axis, name, sender, ends_at, calls, buckets",
        names: &["name", "sender"],
    },
    Table {
        what: "sums of spending",
        from: StateTable::Spending,
        to: "spending",
        columns: "place, span, start, reporter, amount",
        names: &[],
    },
    Table {
        what: "budget raises",
        from: StateTable::Raise,
        to: "raised_caps",
        columns: "soft, hard, hourly, until",
        names: &[],
    },
    Table {
        what: "budget holds",
        from: StateTable::Holds,
        to: "holds",
        columns: "proposal, at, amount",
        names: &["proposal"],
    },
    Table {
        what: "idempotency keys",
        from: StateTable::Keys,
        to: "idempotency_keys",
        columns: "sender, key, request, at, bytes, result",
        names: &["sender", "key"],
    },
    Table {
        what: "decisions",
        from: StateTable::Decisions,
        to: "decisions",
        columns: "at, sender, number, would_block, strike_against, record",
        names: &["sender", "strike_against"],
    },
    Table {
        what: "failures",
        from: StateTable::Failures,
        to: "failures",
        columns: "at, sender, neuron, has_run, invocation, trace, outcome, failure",
        names: &["sender", "neuron", "invocation", "trace"],
    },
    Table {
        what: "used packages",
        from: StateTable::Packages,
        to: "used_packages",
        columns: "name",
        names: &["name"],
    },
];

/// What follows from the copied rows.
const FINISH: &str = "
    INSERT INTO window_owners SELECT sender, count(*) FROM windows GROUP BY sender;
    UPDATE spending_version SET number = number + 1;";

pub(crate) async fn import(
    transaction: &Transaction<'_>,
    source: &Source,
) -> Result<Vec<Moved>, Fault> {
    let embedded = SqliteStore::new(source.workspace.state(), source.workspace.audit()?);
    let mut moved = Vec::new();
    for table in &TABLES {
        let read = copy(transaction, &embedded, table, &source.node).await?;
        moved.push(Moved { what: table.what, read, stored: count(transaction, table.to).await? });
    }
    name_owner(transaction, &source.node).await?;
    let mut marks = embedded.marks(None).await?;
    for mark in marks.iter_mut().filter(|mark| mark.holder.kind == HolderKind::File) {
        if let Some(shared) = shared_code(&source.workspace, Path::new(&mark.holder.name)) {
            mark.holder = shared;
        }
    }
    let read = marks.len() as u64;
    marks::add(transaction, marks).await?;
    moved.push(Moved { what: "data-flow marks", read, stored: count(transaction, "marks").await? });
    transaction.batch_execute(FINISH).await?;
    marks::announce(transaction).await?;
    standing::announce(transaction).await?;
    Ok(moved)
}

/// A yes on any node must reach this one, whose paths and staged files the proposals are about.
async fn name_owner(transaction: &Transaction<'_>, node: &str) -> Result<(), Fault> {
    let pending = "SELECT id, shown FROM proposals WHERE status = 'pending'";
    for row in transaction.query(pending, &[]).await? {
        let (id, mut shown): (&str, Map<String, Value>) = (row.try_get(0)?, json(&row, 1)?);
        shown.insert("node".into(), node.into());
        let update = "UPDATE proposals SET shown = $2 WHERE id = $1";
        transaction.execute(update, &[&id, &Value::from(shown).to_string()]).await?;
    }
    Ok(())
}

/// Returns how many rows it read.
async fn copy(
    transaction: &Transaction<'_>,
    embedded: &SqliteStore,
    table: &Table,
    node: &str,
) -> Result<u64, Fault> {
    let Table { to, columns, .. } = table;
    let shape = transaction.prepare(&format!("SELECT {columns} FROM {to}")).await?;
    let types: Vec<_> = shape.columns().iter().map(|column| column.type_().clone()).collect();
    let sink = transaction.copy_in(&format!("COPY {to} ({columns}) FROM STDIN BINARY")).await?;
    let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
    let (mut rows, mut read) = (embedded.export(table.from), 0);
    while let Some(row) = rows.recv().await {
        let cells = row?.into_iter().chain([Cell::Text(node.to_owned())]);
        let mut values = Vec::new();
        for (column, cell) in shape.columns().iter().zip(cells) {
            values.push(value(cell, column.type_(), table.names.contains(&column.name())));
        }
        let values: Vec<_> = values.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
        writer.as_mut().write(&values).await?;
        read += 1;
    }
    writer.finish().await?;
    Ok(read)
}

fn value(cell: Cell, column: &Type, is_name: bool) -> Box<dyn ToSql + Send + Sync> {
    match cell {
        Cell::Null if *column == Type::TEXT => Box::new(None::<String>),
        Cell::Null => Box::new(None::<i64>),
        Cell::Integer(flag) if *column == Type::BOOL => Box::new(flag != 0),
        Cell::Integer(number) if *column == Type::INT4 => Box::new(number as i32),
        Cell::Integer(number) => Box::new(number),
        Cell::Text(any) if is_name => Box::new(name(&any)),
        Cell::Text(any) => Box::new(text(&any).into_owned()),
        Cell::Bytes(bytes) if *column == Type::INT8_ARRAY => Box::new(
            bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect::<Vec<_>>(),
        ),
        Cell::Bytes(bytes) => Box::new(bytes),
    }
}
