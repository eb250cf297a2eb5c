//! Which callees may run concurrently with their caller.
//!
//! Staged files and kv are rolled back with savepoints, which works only if calls end in the
//! reverse order of their starts. So a callee may overlap only if the order cannot matter.

use std::collections::BTreeSet;

use neuron_core::{Capability, Manifest};
use neuron_sandbox::MAX_DEPTH;

use super::tree::{CallTree, Callable, Target};

/// Whether a root neuron, or anything that it can call, may write files.
pub(super) fn may_write_files(tree: &CallTree, root: &Manifest) -> bool {
    let manifests = tree.callees().filter_map(Target::manifest).chain([root]);
    (manifests.flat_map(|manifest| &manifest.capabilities))
        .any(|capability| matches!(capability, Capability::FsWrite(_)))
}

/// If `name` may overlap with its caller: how many neurons can be running inside one another in
/// that call. `files_may_change` is [`may_write_files`] of its tree.
pub(super) fn levels(tree: &CallTree, name: &str, files_may_change: bool) -> Option<u32> {
    let needs_order = |capability: &Capability| match capability {
        Capability::FsWrite(_) | Capability::Kv => true,
        Capability::FsRead(_) => files_may_change,
        Capability::Http(_) | Capability::HttpWrite(_) | Capability::Secret(_) => false,
    };
    let mut names = BTreeSet::from([name]);
    for level in 0..MAX_DEPTH {
        let mut manifests = Vec::new();
        for target in names.iter().filter_map(|name| tree.find(name)) {
            // Deeper down, a built-in has only its calling neuron's grants, which this loop checks.
            if level == 0 && matches!(target.callable, Callable::BuiltIn(_)) {
                return None;
            }
            manifests.extend(target.manifest());
        }
        if manifests.is_empty() {
            return Some(level);
        }
        if manifests.iter().flat_map(|manifest| &manifest.capabilities).any(needs_order) {
            return None;
        }
        names = manifests.iter().flat_map(|it| &it.may_call).map(String::as_str).collect();
    }
    Some(MAX_DEPTH)
}
