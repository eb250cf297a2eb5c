//! The directories of a workspace that can hold a journal and a kv store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use neuron_core::{Result, check_name};
use neuron_store::kv::id_in;
use neuron_workspace::{Workspace, disk};

/// One such directory, with the key of its rows in the database.
pub(crate) struct StoreDirectory {
    pub dir: PathBuf,
    pub storage: String,
    pub kv_id: String,
    /// Its state in `retired_stores`, unless it is in use.
    pub retired_as: Option<&'static str>,
}

/// Those of the installed neurons, the runs, and the extinct and removed neurons.
pub(crate) fn store_directories(workspace: &Workspace) -> Result<Vec<StoreDirectory>> {
    let (neurons, state) = (workspace.neurons(), workspace.state());
    let (mut stores, mut names, mut keys) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut add = |dir, storage: String, mut kv_id: String, retired_as| {
        // A directory that was copied by hand has the id of its original.
        while !keys.insert((storage.clone(), kv_id.clone())) {
            kv_id.push_str("-copy");
        }
        stores.push(StoreDirectory { dir, storage, kv_id, retired_as });
    };
    for (name, dir) in directories(neurons)? {
        if check_name(&name).is_ok() {
            names.insert(name.clone());
            add(dir.clone(), name, id_in(&dir)?, None);
        }
    }
    for (name, dir) in directories(&neurons.join(".runs"))? {
        add(dir, format!(".runs/{name}"), String::new(), None);
    }
    for (name, dir) in directories(&state.join("archive"))? {
        let retired_as = if names.contains(&name) { "removed" } else { "extinct" };
        add(dir.clone(), name, id_in(&dir)?, Some(retired_as));
    }
    for (name, shelf) in directories(&state.join("removed"))? {
        for (number, dir) in directories(&shelf)? {
            let kv_id = Some(id_in(&dir)?).filter(|id| !id.is_empty());
            add(dir, name.clone(), kv_id.unwrap_or(format!("removed-{number}")), Some("removed"));
        }
    }
    Ok(stores)
}

fn directories(parent: &Path) -> Result<impl Iterator<Item = (String, PathBuf)>> {
    let named =
        disk::names_in(parent)?.into_iter().map(move |name| (name.clone(), parent.join(name)));
    Ok(named.filter(|(_, path)| path.is_dir()))
}
