//! Replacing the signing key.
//!
//! The new key is stored beside the old, and both verify until every signature is the new one's.
//! So at every step all that verified still does, and running it again finishes the work.

use std::path::{Path, PathBuf};

use neuron_core::disk::absent_as_none;
use neuron_core::{Actor, Bundle, Context, ErrorClass, Key, Result};
use neuron_workspace::{Lock, SIGNATURE, disk, fingerprint};

use super::change::{Change, Proof};
use super::{Directories, layout, versions};
use crate::catalogue::Rotation;
use crate::{Locations, Workspace, parallel};

impl Directories {
    /// Signs with a new key all that verifies, in every known workspace, then destroys the old key.
    pub fn rotate_in_known_workspaces(&self, by: &Actor) -> Result<Rotation> {
        let lock = self.lock()?;
        let old = self.workspace.signing_keys()?.current;
        let mut rotation =
            Rotation { resumed: self.workspace.rotation_pending(), ..Rotation::default() };
        let new = self.workspace.begin_rotation(&lock)?;
        let unfinished = |error: neuron_core::Error| {
            error.hint(
                "both keys are accepted for now; repair this and run `neuron rotate-key` again",
            )
        };
        let mut stores = Vec::new();
        for root in self.workspace.known_workspaces()? {
            let shown = root.display().to_string();
            let exists = absent_as_none(root.join("neurons").metadata());
            let exists =
                exists.host_context(|| format!("cannot open `{shown}`")).map_err(unfinished)?;
            let locations = Locations { workspace: root, ..self.workspace.locations().clone() };
            if exists.is_none() || !Workspace::accepts_keys(&locations).map_err(unfinished)? {
                rotation.missing_workspaces.push(shown);
                continue;
            }
            let store =
                Self::new(Workspace::open(locations).map_err(unfinished)?, self.clock.clone());
            store.settle_all(&lock);
            store.resign_all(&old, &new, &mut rotation, &lock).map_err(unfinished)?;
            stores.push(store);
            rotation.workspaces.push(shown);
        }
        let record = rotation.record(self.clock.now(), by);
        let change = Change { record, proof: Proof::SigningKey(fingerprint(&new)) };
        let files = stores.iter().map(|store| store.save_change(&change));
        let files = files.collect::<Result<Vec<_>>>().map_err(unfinished)?;
        let mut ended = self.workspace.end_rotation(&lock);
        // One log that cannot be written must not keep the event from the others.
        for (store, file) in stores.iter().zip(files) {
            store.mark_changed();
            let settled = store.settle(&file, &change, false, &lock);
            ended = ended.and(settled).and(store.workspace.record_keys());
        }
        ended?;
        Ok(rotation)
    }

    fn resign_all(&self, old: &Key, new: &Key, rotation: &mut Rotation, lock: &Lock) -> Result<()> {
        let mut neurons = subdirectories(self.workspace.neurons())?;
        neurons.extend(subdirectories(&layout::archive(&self.workspace))?);
        for name in subdirectories(&layout::removed(&self.workspace))? {
            neurons.extend(subdirectories(&name)?);
        }
        let mut signed = Vec::new();
        for dir in neurons {
            versions::finish_swap(&dir, lock)?;
            signed.extend(versions::all(&dir)?);
        }
        for (dir, resigned) in
            signed.iter().zip(parallel::map(&signed, |dir| resign(dir, old, new)))
        {
            if resigned? {
                rotation.resigned += 1;
            } else {
                rotation.skipped.push(dir.display().to_string());
            }
        }
        Ok(())
    }
}

/// Says whether the version in `dir` now carries the new key's signature.
fn resign(dir: &Path, old: &Key, new: &Key) -> Result<bool> {
    let signature = disk::read(&dir.join(SIGNATURE))?.unwrap_or_default();
    let is_signed = |bundle: &Bundle| [old, new].iter().any(|key| bundle.verify(key, &signature));
    let bundle = match Bundle::read_installed(dir, is_signed) {
        Ok(bundle) => bundle,
        Err(error) if error.class == ErrorClass::Host => return Err(error),
        Err(_) => return Ok(false),
    };
    if !bundle.verify(old, &signature) {
        return Ok(bundle.verify(new, &signature));
    }
    disk::replace(&dir.join(SIGNATURE), bundle.sign(new).as_bytes())?;
    Ok(true)
}

fn subdirectories(dir: &Path) -> Result<Vec<PathBuf>> {
    let names = disk::names_in(dir)?.into_iter().filter(|name| !name.starts_with('.'));
    Ok(names.map(|name| dir.join(name)).filter(|path| path.is_dir()).collect())
}
