//! Python packages, from an index that the tests serve and from the user's own.

mod agents;
mod fetching;
mod index;
mod mount;
mod real;
mod resolving;
mod snapshots;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use neuron_host::{CallOptions, CallResult, Host, HostOptions, Script};
use neuron_packages::{Environment, Packages};
use serde_json::Value;

use self::index::Index;
use crate::harness::{World, value};

/// The pinned uv, which comes from the user's index into the cache that all tests share.
static UV: LazyLock<String> = LazyLock::new(|| {
    let cache = World::new().options().locations.cache;
    Packages::new(&cache, Arc::new(|_| {})).prepare().unwrap();
    let mut tools = cache.join("packages/tools").read_dir().unwrap();
    tools.next().unwrap().unwrap().path().display().to_string()
});

impl World {
    /// The variables of a user who has these settings and no others.
    fn user(&self, settings: &[(&str, &str)]) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::from_iter(std::env::vars().filter(|(name, _)| {
            ["PATH", "PYENV_ROOT", "PYENV_VERSION", "NEURON_PYTHON"].contains(&name.as_str())
        }));
        variables.insert("HOME".into(), self.path("home").display().to_string());
        variables.insert("NEURON_UV".into(), UV.clone());
        variables.extend(settings.iter().map(|(name, it)| ((*name).into(), (*it).into())));
        variables
    }

    /// With a cache of this world's own.
    fn packages(&self, settings: &[(&str, &str)]) -> Packages {
        let environment = Environment::Given(self.user(settings));
        Packages::with_environment(&self.path("cache"), Arc::new(|_| {}), environment)
    }

    fn host_on(&self, index: &Index) -> Host {
        let index_settings = Environment::Given(self.user(&[("PIP_INDEX_URL", &index.url)]));
        Host::open(HostOptions { index_settings, ..self.options() }).unwrap()
    }
}

fn declaring(dependencies: &[&str], code: &str) -> String {
    format!("# /// script\n# dependencies = {dependencies:?}\n# ///\n{code}\n")
}

async fn exec(host: &Host, dependencies: &[&str], code: &str) -> CallResult {
    let script = Script::new(declaring(dependencies, code));
    host.operator("test").exec(script, CallOptions::default()).await
}

/// The last expression of a script that must have succeeded.
#[track_caller]
fn result(ran: CallResult) -> Value {
    assert!(ran.error.is_none(), "{:?}\n{:?}", ran.error, ran.logs);
    value(ran)["result"].take()
}

#[track_caller]
fn assert_says(error: &neuron_host::Error, wanted: &[&str]) {
    let text = format!("{error:#}");
    for part in wanted {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}
