//! Wrappers that do the usual work of a busy C function in less time.

mod files;
mod free_lists;
mod interpreter_lock;
mod stat;
mod text;
mod utf8;
mod variables;

use super::Result;
use super::graph::Graph;
use super::wrap::Writer;

pub(super) fn all(graph: &Graph) -> Result<Vec<(String, Writer)>> {
    let pairs = [
        files::shortcuts(),
        free_lists::shortcuts(graph)?,
        interpreter_lock::shortcuts(),
        stat::shortcuts(),
        text::shortcuts(),
        variables::shortcuts(graph)?,
    ];
    Ok(pairs.into_iter().flatten().chain(utf8::shortcuts(graph)?).collect())
}
