//! Wrappers that answer the common case of a busy C function sooner, and leave it the rest.

mod free_lists;
mod interpreter_lock;
mod text;
mod variables;

use super::Result;
use super::graph::Graph;
use super::wrap::Writer;

pub(super) fn all(graph: &Graph) -> Result<Vec<(String, Writer)>> {
    let pairs = [
        free_lists::shortcuts(graph)?,
        interpreter_lock::shortcuts(),
        text::shortcuts(),
        variables::shortcuts(graph)?,
    ];
    Ok(pairs.into_iter().flatten().collect())
}
