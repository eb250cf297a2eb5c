//! Parameters that a statement owns, so that they can go to the database's thread.

use jiff::Timestamp;
use neuron_core::Result;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::Database;

pub(crate) type Values = Vec<Box<dyn ToSql + Send + Sync>>;

macro_rules! values {
    ($($value:expr),* $(,)?) => {{
        let values: $crate::values::Values = vec![$(Box::new($value)),*];
        values
    }};
}
pub(crate) use values;

pub(crate) fn borrowed(values: &Values) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| &**value as _).collect()
}

/// Runs one statement, waiting on this thread.
pub(crate) fn fetch(
    database: &Database,
    statement: &'static str,
    values: Values,
) -> Result<Vec<Row>> {
    database.wait(move |client| async move {
        Ok(client.query(&client.prepare_cached(statement).await?, &borrowed(&values)).await?)
    })
}

/// Text without NUL, which a `text` column refuses. It is for labels, where none is expected.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// A time to compare with. The database refuses those before 4713 BC, and no row is that old.
pub(crate) fn in_range(time: Timestamp) -> Timestamp {
    const FIRST_YEAR: Timestamp = Timestamp::constant(-62_135_596_800, 0);
    time.max(FIRST_YEAR)
}
