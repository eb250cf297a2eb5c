//! How entries are linked, and how the head, the signed record of where each chain ends, is sealed.
//! Every store follows these rules.

use std::ops::{Index, IndexMut};

use jiff::Timestamp;
use neuron_core::Key;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::AuditEvent;

/// How many routine entries a log keeps.
const ROUTINE_ENTRIES_KEPT: i64 = 100_000;

/// Recorded when the head is found missing or forged, so that a new head hides nothing.
pub(super) const HEAD_LOST: &str = "audit.head.lost";

const LINK_DOMAIN: &str = "neuron-host audit entry v1";
const HEAD_DOMAIN: &str = "neuron-host audit head v1";

const HASH_BYTES: usize = 32;
const TIP_BYTES: usize = 8 + HASH_BYTES;
pub(super) const HEAD_BYTES: usize = Chain::ALL.len() * TIP_BYTES + HASH_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Chain {
    Acts = 0,
    Routine = 1,
}

impl Chain {
    pub(super) const ALL: [Self; 2] = [Self::Acts, Self::Routine];

    pub(super) fn numbered(number: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(number).ok()?).copied()
    }
}

/// Links and verifies the entries of one log. It stores nothing.
#[derive(Clone)]
pub struct AuditChain {
    pub(super) key: Key,
    pub(super) routine_kept: i64,
}

impl AuditChain {
    /// The rules for a log under this key.
    pub fn new(key: Key) -> Self {
        Self { key, routine_kept: ROUTINE_ENTRIES_KEPT }
    }

    /// Keeps this many routine entries, not 100,000. Every user of one log must agree on it.
    pub fn keeping(self, routine_entries: u32) -> Self {
        Self { routine_kept: routine_entries.max(1).into(), ..self }
    }

    /// Starts an append to the log with this head and end. The caller must keep other writers out.
    pub fn append(&self, head: &[u8], mut end: AuditEnd, now: Timestamp) -> AuditAppend<'_> {
        let known = Tips::decode(head, &self.key);
        // Continue from the head, so that entries cut off the end leave a gap that verification
        // finds.
        if let Some(known) = &known {
            end.tips.catch_up(known);
        }
        let is_new = known.is_none() && end.tips == Tips::default();
        let mut append = AuditAppend { chain: self, end, is_new, links: Vec::new() };
        if known.is_none() && !is_new {
            append.push(&AuditEvent::new(HEAD_LOST, now));
        }
        append
    }
}

/// Where the stored entries end. The default is an empty log.
#[derive(Clone, Copy, Default)]
pub struct AuditEnd {
    last_id: i64,
    pub(super) tips: Tips,
}

impl AuditEnd {
    /// The numbers of the chains.
    pub const CHAINS: [i64; 2] = [Chain::Acts as i64, Chain::Routine as i64];

    /// The end of a log with this highest id, once [`AuditEnd::set_last`] has named its last entries.
    pub fn new(last_id: i64) -> Self {
        Self { last_id, tips: Tips::default() }
    }

    /// Names the entry with the highest position in a chain.
    pub fn set_last(&mut self, chain: i64, position: i64, hash: &[u8]) {
        if let Some(chain) = Chain::numbered(chain) {
            // A damaged entry is for verification to report. It must not stop the log.
            self.tips[chain] = Tip { position, hash: hash.try_into().unwrap_or_default() };
        }
    }
}

/// What a store has to write for one append.
pub struct AuditAppend<'a> {
    chain: &'a AuditChain,
    end: AuditEnd,
    /// Whether the log had neither entries nor a head.
    pub(super) is_new: bool,
    links: Vec<AuditLink>,
}

impl AuditAppend<'_> {
    /// Links an event to the end of its chain.
    pub fn push(&mut self, event: &AuditEvent) {
        self.end.last_id = self.end.last_id.saturating_add(1);
        let tip = &mut self.end.tips[event.chain];
        let mut link = AuditLink {
            id: self.end.last_id,
            position: tip.position.saturating_add(1),
            previous: tip.hash.to_vec(),
            ..AuditLink::unlinked(event)
        };
        *tip = Tip { position: link.position, hash: link.expected_hash(&self.chain.key) };
        link.hash = tip.hash.to_vec();
        self.links.push(link);
    }

    /// The entries to insert.
    pub fn links(&self) -> &[AuditLink] {
        &self.links
    }

    /// The chain, and the position up to which its entries are to be deleted, if any are.
    pub fn pruned(&self) -> Option<(i64, i64)> {
        let last = self.links.last().filter(|link| link.chain == Chain::Routine as i64)?;
        Some((last.chain, last.position - self.chain.routine_kept))
    }

    /// The sealed head that names these entries as the last.
    pub fn head(&self) -> Vec<u8> {
        self.end.tips.encode(&self.chain.key)
    }
}

/// An entry exactly as stored.
#[derive(Clone, Debug, Default)]
pub struct AuditLink {
    /// Its place in the log.
    pub id: i64,
    /// The number of its chain.
    pub chain: i64,
    /// Its place in that chain.
    pub position: i64,
    /// When it happened, in microseconds since the Unix epoch.
    pub at: i64,
    /// Its dotted name.
    pub event: String,
    /// The neuron or tool that it concerns.
    pub neuron: Option<String>,
    /// Who caused it.
    pub sender: Option<String>,
    /// The trace that it belongs to.
    pub trace: Option<String>,
    /// JSON text.
    pub detail: String,
    /// The hash of the entry before it in its chain.
    pub previous: Vec<u8>,
    /// A keyed hash of all the other fields.
    pub hash: Vec<u8>,
}

impl AuditLink {
    /// The fields that come from the event. A store finds a recorded event by them.
    pub fn unlinked(event: &AuditEvent) -> Self {
        Self {
            chain: event.chain as i64,
            at: event.at.as_microsecond(),
            event: event.name.clone(),
            neuron: event.neuron.clone(),
            sender: event.sender.clone(),
            trace: event.trace.clone(),
            detail: event.detail_text(),
            ..Self::default()
        }
    }

    pub(super) fn expected_hash(&self, key: &Key) -> [u8; HASH_BYTES] {
        let mut bytes = Vec::with_capacity(256 + self.detail.len());
        for number in [self.id, self.chain, self.position, self.at] {
            bytes.extend(number.to_le_bytes());
        }
        let fields = [
            Some(self.event.as_bytes()),
            self.neuron.as_deref().map(str::as_bytes),
            self.sender.as_deref().map(str::as_bytes),
            self.trace.as_deref().map(str::as_bytes),
            Some(self.detail.as_bytes()),
            Some(self.previous.as_slice()),
        ];
        for field in fields {
            let length = field.map_or(u64::MAX, |field| field.len() as u64);
            bytes.extend(length.to_le_bytes());
            bytes.extend(field.unwrap_or_default());
        }
        key.mac(LINK_DOMAIN, &bytes)
    }
}

/// The last entry of a chain; position 0 when it has none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tip {
    pub(super) position: i64,
    pub(super) hash: [u8; HASH_BYTES],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tips([Tip; Chain::ALL.len()]);

impl Tips {
    /// Takes each tip from `head`, unless a crash left the head behind the stored entries.
    fn catch_up(&mut self, head: &Self) {
        for chain in Chain::ALL {
            if head[chain].position >= self[chain].position {
                self[chain] = head[chain];
            }
        }
    }

    fn encode(&self, key: &Key) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(HEAD_BYTES);
        for tip in &self.0 {
            bytes.extend(tip.position.to_le_bytes());
            bytes.extend(tip.hash);
        }
        bytes.extend(key.mac(HEAD_DOMAIN, &bytes));
        bytes
    }

    /// None when it is empty, or was not written under `key`.
    pub(super) fn decode(bytes: &[u8], key: &Key) -> Option<Self> {
        let mut tips = Self::default();
        for (tip, bytes) in tips.0.iter_mut().zip(bytes.chunks_exact(TIP_BYTES)) {
            let (position, hash) = bytes.split_first_chunk()?;
            tip.position = i64::from_le_bytes(*position);
            tip.hash = hash.try_into().ok()?;
        }
        bool::from(tips.encode(key).ct_eq(bytes)).then_some(tips)
    }
}

impl Index<Chain> for Tips {
    type Output = Tip;

    fn index(&self, chain: Chain) -> &Tip {
        &self.0[chain as usize]
    }
}

impl IndexMut<Chain> for Tips {
    fn index_mut(&mut self, chain: Chain) -> &mut Tip {
        &mut self.0[chain as usize]
    }
}
