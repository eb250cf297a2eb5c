//! Copying many rows into one table, for a move.

use std::pin::Pin;

use deadpool_postgres::Transaction;
use tokio_postgres::binary_copy::BinaryCopyInWriter;

use crate::statements::count;
use crate::values::{Values, borrowed};
use crate::{Fault, Moved};

/// A `COPY` in progress. The connection can do nothing else until it is finished.
pub(crate) struct Bulk<'a> {
    transaction: &'a Transaction<'a>,
    table: &'static str,
    writer: Pin<Box<BinaryCopyInWriter>>,
}

impl<'a> Bulk<'a> {
    pub(crate) async fn begin(
        transaction: &'a Transaction<'a>,
        table: &'static str,
        columns: &str,
    ) -> Result<Self, Fault> {
        let shape = transaction.prepare(&format!("SELECT {columns} FROM {table}")).await?;
        let types = Vec::from_iter(shape.columns().iter().map(|column| column.type_().clone()));
        let sink =
            transaction.copy_in(&format!("COPY {table} ({columns}) FROM STDIN BINARY")).await?;
        Ok(Self { transaction, table, writer: Box::pin(BinaryCopyInWriter::new(sink, &types)) })
    }

    pub(crate) async fn add(&mut self, row: Values) -> Result<(), Fault> {
        Ok(self.writer.as_mut().write(&borrowed(&row)).await?)
    }

    /// Counts the table, to be compared with the `read` rows that the workspace has.
    pub(crate) async fn finish(mut self, what: &'static str, read: u64) -> Result<Moved, Fault> {
        self.writer.as_mut().finish().await?;
        // The planner would otherwise take the table for empty, until autovacuum gets to it.
        self.transaction.batch_execute(&format!("ANALYZE {}", self.table)).await?;
        Ok(Moved { what, read, stored: count(self.transaction, self.table).await? })
    }
}
