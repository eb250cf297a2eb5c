//! The capabilities that a run really used.

use std::path::{Path, PathBuf};

use neuron_core::{Capability, Effect, HostSpec, PathSpec, Result};
use neuron_files::Anchors;
use neuron_registry::journal::Entry;
use serde_json::{Map, Value};

/// What a run's journal row says that it touched.
pub(super) struct Usage<'a> {
    touched: Vec<Effect>,
    /// False if the row lists only a part, so that nothing can be ruled out about files.
    is_complete: bool,
    anchors: &'a Anchors,
    /// The neuron's input schema for each of its inputs, with the run's value as its `default`.
    inputs: &'a Map<String, Value>,
}

impl<'a> Usage<'a> {
    pub fn new(row: &Entry, anchors: &'a Anchors, inputs: &'a Map<String, Value>) -> Self {
        let touched = row.touched.iter().filter_map(|effect| effect.parse().ok()).collect();
        Self { touched, is_complete: row.touched_omitted == 0, anchors, inputs }
    }

    /// The part of a declared capability that the run needed, if it needed any. It reads the disk.
    pub fn narrow(&self, declared: &Capability) -> Result<Option<Capability>> {
        let has = |effect: Effect| self.touched.iter().any(|used| effect.covers(used));
        Ok(match declared {
            Capability::FsRead(PathSpec::Fixed(path)) => {
                self.place(path, Effect::FsRead)?.map(Capability::FsRead)
            }
            Capability::FsWrite(PathSpec::Fixed(path)) => {
                self.place(path, Effect::FsWrite)?.map(Capability::FsWrite)
            }
            Capability::HttpWrite(HostSpec::Fixed(host))
                if self.touched.iter().any(
                    |used| matches!(used, Effect::HttpWrite(contacted) if host.covers(contacted)),
                ) =>
            {
                Some(declared.clone())
            }
            Capability::Http(HostSpec::Fixed(host))
            | Capability::HttpWrite(HostSpec::Fixed(host)) => has(Effect::Http(host.clone()))
                .then(|| Capability::Http(HostSpec::Fixed(host.clone()))),
            Capability::Secret(name) => has(Effect::Secret(name.clone())).then(|| declared.clone()),
            Capability::Kv => has(Effect::Kv).then_some(Capability::Kv),
            // A script has no `$FIELD`.
            _ => None,
        })
    }

    /// Narrows a declared path to the input that names all that was used of it, or else to the
    /// deepest directory that holds all of that. Naming only the files used would refuse a later
    /// run's files.
    fn place(&self, declared: &str, access: fn(PathBuf) -> Effect) -> Result<Option<PathSpec>> {
        let whole = self.anchors.resolve_declared(declared)?;
        let reach = access(whole.clone());
        let is_read = matches!(reach, Effect::FsRead(_));
        let used = self.touched.iter().filter(|used| reach.covers(used)).filter_map(Effect::path);
        let used = if self.is_complete { used.collect() } else { vec![whole.as_path()] };
        let directories = used.iter().map(|&path| match path.parent() {
            Some(parent) if !(is_read && path.is_dir()) && parent.starts_with(&whole) => parent,
            _ => path,
        });
        let Some(place) = directories.reduce(common_ancestor) else { return Ok(None) };
        let holds_all =
            |named: &Path| named.starts_with(&whole) && used.iter().all(|it| it.starts_with(named));
        let field = self.input_naming(holds_all);
        Ok(Some(field.map_or_else(|| PathSpec::Fixed(self.spell(place)), PathSpec::Field)))
    }

    /// Of the inputs whose value in the run was such a path, the one with the deepest.
    fn input_naming(&self, is_wanted: impl Fn(&Path) -> bool) -> Option<String> {
        let paths = self.inputs.iter().filter_map(|(name, schema)| {
            let given = schema["default"].as_str().filter(|given| !given.is_empty())?;
            Some((self.anchors.resolve_given(given).ok().filter(|path| is_wanted(path))?, name))
        });
        let deepest = paths.min_by_key(|(path, _)| std::cmp::Reverse(path.components().count()));
        deepest.map(|(_, name)| name.clone())
    }

    /// Writes a path relative to `files/` or the home directory if it can, so that the neuron is
    /// portable.
    fn spell(&self, path: &Path) -> String {
        let beneath = |base: &str| path.strip_prefix(base).ok().and_then(Path::to_str);
        match (beneath(self.anchors.cwd()), beneath(self.anchors.home())) {
            (Some(rest), _) if rest.starts_with(char::is_alphanumeric) => rest.to_owned(),
            (Some(""), _) => ".".to_owned(),
            (Some(rest), _) => format!("./{rest}"),
            (None, Some(rest)) => format!("~/{rest}"),
            (None, None) => path.display().to_string(),
        }
    }
}

fn common_ancestor<'a>(one: &'a Path, other: &'a Path) -> &'a Path {
    one.ancestors().find(|ancestor| other.starts_with(ancestor)).unwrap_or(one)
}
