//! Column types for text that PostgreSQL cannot store or index as it is.

use std::borrow::Cow;
use std::error::Error as StdError;

use neuron_core::Context;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};

use crate::Fault;

/// `text` cannot hold NUL. So NUL is stored as this character and `0`, and this one as itself and `1`.
const ESCAPE: char = '\u{1}';
/// Several names of this length fit one index entry.
const MAX_NAME_BYTES: usize = 512;

/// Any string, as a `text` value that [`Text`] reads back exactly.
pub(crate) fn text(any: &str) -> Cow<'_, str> {
    match any.contains(['\0', ESCAPE]) {
        true => any.replace(ESCAPE, "\u{1}1").replace('\0', "\u{1}0").into(),
        false => any.into(),
    }
}

/// Any string, as a `text` value that can be indexed and compared. A long one becomes its hash.
pub(crate) fn name(any: &str) -> String {
    match any.len() {
        ..=MAX_NAME_BYTES => text(any).into_owned(),
        _ => format!("{ESCAPE}#{}", hex::encode(Sha256::digest(any))),
    }
}

/// The string that [`text`] stands for.
pub(crate) fn unescaped(stored: &str) -> String {
    stored.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}")
}

/// Reads what [`text`] wrote. Each string has one spelling, and any other is an error.
pub(crate) struct Text(pub String);

impl FromSql<'_> for Text {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        let stored = <&str>::from_sql(kind, raw)?;
        let read = unescaped(stored);
        if text(&read) == stored { Ok(Self(read)) } else { Err("it has a stray escape".into()) }
    }

    fn accepts(kind: &Type) -> bool {
        <&str as FromSql>::accepts(kind)
    }
}

/// Reads a column that holds [`text`] or null.
pub(crate) fn optional_text(row: &Row, column: usize) -> Result<Option<String>, Fault> {
    Ok(row.try_get::<_, Option<Text>>(column)?.map(|text| text.0))
}

/// Reads a column that holds JSON as `text`, which unlike `jsonb` keeps it exact.
pub(crate) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T, Fault> {
    let read = serde_json::from_str(row.try_get(column)?);
    Ok(read.host_context(|| "cannot read a document in the database")?)
}
