//! Wrappers that do the usual work of a busy C function in less time.

mod files;
mod free_lists;
mod interpreter_lock;
mod objects;
mod stat;
mod text;
mod utf8;
mod variables;

use super::Result;
use super::graph::Graph;
use super::wrap::Writer;

pub(super) fn all(graph: &Graph) -> Result<Vec<(String, Writer)>> {
    let mut all = Vec::new();
    all.extend(files::shortcuts());
    all.extend(free_lists::shortcuts(graph)?);
    all.extend(interpreter_lock::shortcuts());
    all.extend(stat::shortcuts());
    all.extend(text::shortcuts());
    all.extend(utf8::shortcuts(graph)?);
    all.extend(variables::shortcuts(graph)?);
    Ok(all)
}
