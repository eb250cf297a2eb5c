//! What one call, with its callees, has read from and staged for the kv stores.

use std::collections::BTreeMap;
use std::sync::Arc;

use neuron_core::{Context, Error, ErrorClass, Result, text};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::rules::{Fingerprint, fingerprint};
use super::{MAX_BYTES_PER_CALL, MAX_KEY_BYTES, MAX_KEYS_PER_CALL, MAX_VALUE_BYTES};

const FORMAT: u32 = 1;

/// A fingerprint that matches no value. It records that a key changed between two reads of one
/// call.
const TORN: Fingerprint = 1;

/// A call's reads and staged writes. A clone shares them until either side changes, so a callee
/// gets a clone, and the caller takes it back if the callee succeeds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KvTransaction {
    format: u32,
    sender: Arc<str>,
    sections: BTreeMap<Arc<str>, Arc<Section>>,
    #[serde(skip)]
    read: Tally,
    #[serde(skip)]
    written: Tally,
}

/// The part that concerns one neuron.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    /// The one store that it may use; if none, whichever has the name.
    #[serde(default)]
    pub store_id: Option<Arc<str>>,
    /// What each key held when the call read it.
    pub reads: BTreeMap<Arc<str>, Fingerprint>,
    /// `None` deletes.
    pub writes: BTreeMap<Arc<str>, Option<Arc<str>>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    keys: usize,
    bytes: usize,
}

impl Tally {
    fn within_limits(self) -> Result<Self> {
        if self.keys <= MAX_KEYS_PER_CALL && self.bytes <= MAX_BYTES_PER_CALL {
            return Ok(self);
        }
        let mebibytes = MAX_BYTES_PER_CALL >> 20;
        let message =
            format!("a call may use at most {MAX_KEYS_PER_CALL} kv keys and stage {mebibytes} MiB");
        Err(Error::new(ErrorClass::Write, message).hint("split the work over several calls"))
    }
}

impl KvTransaction {
    /// An empty transaction over the sender's own keys.
    pub fn new(sender: &str) -> Self {
        let (read, written) = Default::default();
        Self { format: FORMAT, sender: sender.into(), sections: BTreeMap::new(), read, written }
    }

    /// Keeps its reads and writes for `neuron` to the store with [this id](super::id_in).
    pub fn bind(&mut self, neuron: &str, store_id: &str) {
        if self.store_id(neuron).is_none() {
            self.section(neuron).store_id = Some(store_id.into());
        }
    }

    /// Stages a value, given as JSON text.
    pub fn set(&mut self, neuron: &str, key: &str, json: &str) -> Result<()> {
        check_key(key)?;
        let invalid = |why: String| {
            let key = text::excerpt(key, 100);
            Error::new(ErrorClass::Neuron, format!("the value for kv key `{key}` {why}"))
        };
        if json.len() > MAX_VALUE_BYTES {
            let why = format!("has {} bytes, and the limit is {MAX_VALUE_BYTES}", json.len());
            return Err(invalid(why).hint("spread it over several keys, or use a file"));
        }
        serde_json::from_str::<IgnoredAny>(json)
            .map_err(|cause| invalid(format!("is not JSON: {cause}")))?;
        self.stage(neuron, key, Some(json))
    }

    /// Stages the removal of a key, which need not exist.
    pub fn delete(&mut self, neuron: &str, key: &str) -> Result<()> {
        check_key(key)?;
        self.stage(neuron, key, None)
    }

    /// Whether there is anything to commit.
    pub fn has_writes(&self) -> bool {
        self.writers() > 0
    }

    /// Whether it writes to one database at most, so that no crash can leave it half applied.
    pub fn is_atomic(&self) -> bool {
        self.writers() <= 1
    }

    /// Text to keep with a proposal or a commit.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("maps with text keys are always JSON")
    }

    /// Reads what [`KvTransaction::encode`] wrote, to check and apply it.
    pub fn decode(encoded: &str) -> Result<Self> {
        let decoded: Self =
            serde_json::from_str(encoded).host_context(|| "cannot read the staged kv writes")?;
        if decoded.format > FORMAT {
            return Err(Error::host("the staged kv writes are from a later release")
                .hint("upgrade neuron-host"));
        }
        Ok(decoded)
    }

    /// Whose keys it uses.
    pub fn sender(&self) -> &str {
        &self.sender
    }

    /// The store that it is [bound](Self::bind) to for `neuron`.
    pub fn store_id(&self, neuron: &str) -> Option<&str> {
        self.sections.get(neuron)?.store_id.as_deref()
    }

    /// Its parts, in order of neuron.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &Section)> {
        self.sections.iter().map(|(neuron, section)| (&**neuron, &**section))
    }

    pub(super) fn insert(&mut self, neuron: &str, section: Section) {
        self.sections.insert(neuron.into(), Arc::new(section));
    }

    pub(super) fn staged(&self, neuron: &str, key: &str) -> Option<Option<&str>> {
        Some(self.sections.get(neuron)?.writes.get(key)?.as_deref())
    }

    pub(super) fn remember(&mut self, neuron: &str, key: &str, value: Option<&str>) -> Result<()> {
        let now = fingerprint(value);
        let remembered = match self.sections.get(neuron).and_then(|it| it.reads.get(key)) {
            Some(first) if *first == now => return Ok(()),
            Some(_) => TORN,
            None => {
                let Tally { keys, bytes } = self.read;
                self.read = Tally { keys: keys + 1, bytes: bytes + key.len() }.within_limits()?;
                now
            }
        };
        self.section(neuron).reads.insert(key.into(), remembered);
        Ok(())
    }

    fn stage(&mut self, neuron: &str, key: &str, value: Option<&str>) -> Result<()> {
        let weight = |value: Option<&str>| key.len() + value.map_or(0, str::len);
        let earlier = self.staged(neuron, key);
        let keys = self.written.keys + usize::from(earlier.is_none());
        let bytes = (self.written.bytes + weight(value)).saturating_sub(earlier.map_or(0, weight));
        self.written = Tally { keys, bytes }.within_limits()?;
        self.section(neuron).writes.insert(key.into(), value.map(Into::into));
        Ok(())
    }

    fn section(&mut self, neuron: &str) -> &mut Section {
        Arc::make_mut(self.sections.entry(neuron.into()).or_default())
    }

    fn writers(&self) -> usize {
        self.sections.values().filter(|section| !section.writes.is_empty()).count()
    }
}

pub(super) fn check_key(key: &str) -> Result<()> {
    if key.len() <= MAX_KEY_BYTES {
        return Ok(());
    }
    let message = format!("a kv key may have at most {MAX_KEY_BYTES} bytes, not {}", key.len());
    Err(Error::new(ErrorClass::Neuron, message).hint("use a hash of the key"))
}
