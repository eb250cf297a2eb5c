//! Credentials and the host's own files.

use std::ffi::OsStr;

use neuron_core::ForbiddenPaths;

use super::{Finding, Hazard};
use crate::marks::{GLOBS, HOLES, WORKSPACE, listed};
use crate::path::{self, Relation, relation, without_contents};
use crate::programs::touches::{Touch, Usage};

/// Under the user's home. The forbidden credential folders are here too, for wildcards to meet.
const HOME_CREDENTIALS: &str = ".ssh .gnupg .aws .netrc .git-credentials .pgpass .pypirc .vault-token .password-store .azure \
    .kube/config .docker/config.json .config/gcloud .config/gh/hosts.yml .cargo/credentials .cargo/credentials.toml";
const SYSTEM_CREDENTIALS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/master.passwd /etc/sudoers /etc/sudoers.d \
    /etc/ssl/private /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key";
/// Names that give a file away wherever it is searched for.
const KEY_FILES: &str = "id_rsa id_dsa id_ecdsa id_ed25519";

pub(super) struct Places<'a> {
    places: Vec<(String, Hazard)>,
    start_dir: &'a str,
}

impl<'a> Places<'a> {
    pub(super) fn new(forbidden: &ForbiddenPaths, start_dir: &'a str) -> Self {
        let home = forbidden.home().to_string_lossy();
        let at_home =
            HOME_CREDENTIALS.split_ascii_whitespace().map(|place| format!("{home}/{place}"));
        let credentials =
            at_home.chain(SYSTEM_CREDENTIALS.split_ascii_whitespace().map(str::to_owned));
        let own = forbidden
            .own_places()
            .map(|place| (place.to_string_lossy().into_owned(), Hazard::HostFiles));
        Self {
            places: own.chain(credentials.map(|place| (place, Hazard::Credentials))).collect(),
            start_dir,
        }
    }

    pub(super) fn touch(&self, touch: &Touch) -> Option<(Hazard, String)> {
        let is_searched_key = touch.path.contains(HOLES)
            && listed(KEY_FILES, path::file_name(&touch.path).trim_end_matches(GLOBS));
        let hazard = if is_searched_key
            || path::components(&touch.path)
                .any(|name| ForbiddenPaths::is_credential_folder(OsStr::new(name)))
        {
            Hazard::Credentials
        } else {
            self.places.iter().find(|(place, _)| self.reaches(touch, place))?.1
        };
        let what =
            if hazard == Hazard::Credentials { "credentials" } else { "the host's own files" };
        Some((hazard, format!("reaches {what} through {}", Finding::quote(&touch.path))))
    }

    fn reaches(&self, touch: &Touch, place: &str) -> bool {
        if let Some(inside) = touch.path.strip_prefix(WORKSPACE) {
            let name = path::components(inside).next();
            return name.map_or(touch.usage == Usage::Remove, |name| {
                path::matches(name, path::file_name(place))
            });
        }
        if !touch.path.starts_with('/') {
            // Wherever it starts, `…/neuron-host/neuron.key` can only be one thing.
            let tail = |path| path::components(path).rev().take(2);
            return tail(&touch.path).eq(tail(place));
        }
        // Searching or packing the directory that one works in is everyday, whatever it holds.
        let is_own_tree = || without_contents(&touch.path) == self.start_dir;
        match (relation(&touch.path, place), touch.usage) {
            (Relation::Apart, _) => false,
            (Relation::Same, Usage::Look) => !path::file_name(&touch.path).contains(GLOBS),
            (Relation::Same | Relation::Beneath, _) | (Relation::Above, Usage::Remove) => true,
            // So is searching the system's settings.
            (Relation::Above, Usage::ReadTree | Usage::ReadVisibleTree)
                if place.starts_with("/etc/") =>
            {
                false
            }
            (Relation::Above, Usage::ReadVisibleTree) => {
                let mut beneath =
                    path::components(place).skip(path::components(&touch.path).count());
                !is_own_tree() && !beneath.any(|name| name.starts_with('.'))
            }
            (Relation::Above, Usage::ReadTree | Usage::PermissionsTree) => !is_own_tree(),
            (Relation::Above, _) => false,
        }
    }
}
