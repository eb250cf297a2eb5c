//! Running one statement on a connection or in a transaction.

use deadpool_postgres::{GenericClient, Transaction};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::Fault;

pub(crate) type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Runs a statement that the connection keeps prepared, and gives its rows.
pub(crate) async fn query(
    client: &impl GenericClient,
    sql: &str,
    values: Values<'_>,
) -> Result<Vec<Row>, Fault> {
    Ok(client.query(&client.prepare_cached(sql).await?, values).await?)
}

/// The same, for a statement that gives exactly one row.
pub(crate) async fn query_one(
    client: &impl GenericClient,
    sql: &str,
    values: Values<'_>,
) -> Result<Row, Fault> {
    Ok(client.query_one(&client.prepare_cached(sql).await?, values).await?)
}

/// The same, giving the number of rows that it changed.
pub(crate) async fn execute(
    client: &impl GenericClient,
    sql: &str,
    values: Values<'_>,
) -> Result<u64, Fault> {
    Ok(client.execute(&client.prepare_cached(sql).await?, values).await?)
}

/// Counts `rows`, which is a table and perhaps a `WHERE`. It is SQL, and never a user's text.
pub(crate) async fn count(transaction: &Transaction<'_>, rows: &str) -> Result<u64, Fault> {
    let row = transaction.query_one(&format!("SELECT count(*) FROM {rows}"), &[]).await?;
    Ok(row.try_get::<_, i64>(0)?.unsigned_abs())
}
