//! The `interpreter` world, and what the guest's bindings are told of it.

use std::path::Path;

use serde_json::{Map, Value, json};
use wit_parser::Resolve;

use super::{MODULES, layout};
use crate::python::link::Result;
pub(super) use crate::world::World;

impl World {
    pub(super) fn read(wit_dir: &Path) -> Result<Self> {
        let mut resolve = Resolve::default();
        let (package, _) = resolve.push_dir(wit_dir)?;
        let id = resolve.select_world(&[package], Some("interpreter"))?;
        Self::new(resolve, id)
    }

    /// What `data_stack/boot.py` reads as it starts.
    pub(super) fn describe(&self) -> Result<Value> {
        let hooks = layout::hook_records().map(|(name, record)| (name.to_owned(), record.into()));
        let mut description = self.interfaces()?;
        description["export_call"] = json!(layout::EXPORT_CALL);
        description["hooks"] = hooks.collect::<Map<_, _>>().into();
        description["modules"] = json!(MODULES);
        Ok(description)
    }
}
