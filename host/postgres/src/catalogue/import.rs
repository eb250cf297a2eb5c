//! Moving a workspace's neurons into the database, each as it is, with its signature.

use std::collections::{BTreeSet, HashMap};

use deadpool_postgres::Transaction;
use neuron_core::Error;
use neuron_registry::catalogue::Summary;
use neuron_registry::directories::{
    Directories, ExportedNeuron, ExportedVersion, NeuronShelf, VersionShelf,
};

use super::keys;
use super::rows::NewRow;
use super::writer::MARK_USED;
use crate::statements::{count, query};
use crate::store_directories::store_directories;
use crate::{Fault, Moved, Source, columns};

const ADD_NEURON: &str =
    "INSERT INTO neurons (name, shelf, kv_id, removed_by) VALUES ($1, $2, $3, $4) RETURNING id";

pub(crate) async fn import(
    transaction: &Transaction<'_>,
    source: &Source,
) -> Result<Vec<Moved>, Fault> {
    import_keys(transaction, source).await?;
    let directories = Directories::new(source.workspace.clone(), source.registry.clock().clone());
    let neurons = directories.export_neurons()?;
    // Each must get the very id that its journal and kv are moved under.
    let stores = store_directories(&source.workspace)?.into_iter();
    let kv_ids = HashMap::<_, _>::from_iter(stores.map(|store| (store.dir, store.kv_id)));
    for neuron in &neurons {
        let gone = || Error::host(format!("`{}` is not a directory", neuron.dir.display()));
        let kv_id = kv_ids.get(&neuron.dir).ok_or_else(gone)?;
        import_neuron(transaction, &directories, neuron, kv_id).await?;
    }
    let mut names = BTreeSet::from_iter(directories.export_used_names()?);
    names.extend(neurons.iter().map(|neuron| neuron.name.clone()));
    query(transaction, MARK_USED, &[&Vec::from_iter(&names)]).await?;

    let runs = directories.export_run_names()?;
    let add_runs = "INSERT INTO run_names SELECT unnest($1::text[]) ON CONFLICT DO NOTHING";
    query(transaction, add_runs, &[&runs]).await?;
    let (keys, notes): (Vec<_>, Vec<_>) = directories.export_import_notes()?.into_iter().unzip();
    let add_notes = "INSERT INTO import_notes SELECT * FROM unnest($1::text[], $2::text[])";
    query(transaction, add_notes, &[&keys, &notes]).await?;

    let removed = neurons.iter().filter(|it| it.shelf == NeuronShelf::Removed).count();
    let versions = neurons.iter().map(|neuron| neuron.versions.len()).sum();
    let mut moved = Vec::new();
    for (what, read, rows) in [
        ("neurons", neurons.len() - removed, "neurons WHERE shelf <> 'removed'"),
        ("removed neurons", removed, "neurons WHERE shelf = 'removed'"),
        ("versions of neurons", versions, "neuron_versions"),
        ("used names", names.len(), "neuron_names"),
        ("run names", runs.len(), "run_names"),
        ("notes of imports", keys.len(), "import_notes"),
    ] {
        moved.push(Moved { what, read: read as u64, stored: count(transaction, rows).await? });
    }
    Ok(moved)
}

async fn import_keys(transaction: &Transaction<'_>, source: &Source) -> Result<(), Fault> {
    if source.workspace.rotation_pending() {
        let error = Error::usage("a rotation of the signing key is unfinished");
        return Err(error.hint("run `neuron rotate-key` without `--store` first").into());
    }
    let own = source.workspace.fingerprints()?;
    if keys::record_if_first(transaction, &own).await? != own {
        let error = Error::usage("a node with other keys has already opened the database");
        return Err(error.hint("move the workspace into an empty database").into());
    }
    Ok(())
}

async fn import_neuron(
    transaction: &Transaction<'_>,
    directories: &Directories,
    neuron: &ExportedNeuron,
    kv_id: &str,
) -> Result<(), Fault> {
    let name = &neuron.name;
    let shelf = match neuron.shelf {
        NeuronShelf::Installed => "installed",
        NeuronShelf::Archived => "archived",
        NeuronShelf::Removed => "removed",
    };
    let removed_by = neuron.removed_by.as_deref().map(columns::name);
    let added = query(transaction, ADD_NEURON, &[name, &shelf, &kv_id, &removed_by]).await?;
    let id = added[0].try_get(0)?;
    for (shelf, dir) in &neuron.versions {
        let shelf = match shelf {
            VersionShelf::Current => "current",
            VersionShelf::Earlier => "earlier",
            VersionShelf::Withdrawn => "withdrawn",
        };
        let ExportedVersion { files, signature, life } = directories.export_version(name, dir)?;
        let row = NewRow::new(files.unverified(), signature, &life, Summary::of_files(&files))?;
        row.insert(transaction, Some(id), shelf).await?;
    }
    Ok(())
}
