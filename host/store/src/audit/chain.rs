//! How entries are linked, and the head file, which remembers where each chain ends.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::{Index, IndexMut};
use std::os::unix::fs::FileExt;
use std::path::Path;

use neuron_core::Key;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

const LINK_DOMAIN: &str = "neuron-host audit entry v1";
const HEAD_DOMAIN: &str = "neuron-host audit head v1";

const HASH_BYTES: usize = 32;
const TIP_BYTES: usize = 8 + HASH_BYTES;
const HEAD_BYTES: usize = Chain::ALL.len() * TIP_BYTES + HASH_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Chain {
    Acts = 0,
    Routine = 1,
}

impl Chain {
    pub(super) const ALL: [Self; 2] = [Self::Acts, Self::Routine];
}

/// An entry exactly as stored: all that its hash covers.
pub(super) struct Link {
    pub(super) id: i64,
    pub(super) chain: i64,
    pub(super) position: i64,
    pub(super) at: i64,
    pub(super) event: String,
    pub(super) neuron: Option<String>,
    pub(super) sender: Option<String>,
    pub(super) trace: Option<String>,
    pub(super) detail: String,
    pub(super) previous: Vec<u8>,
}

impl Link {
    pub(super) fn hash(&self, key: &Key) -> [u8; HASH_BYTES] {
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
    /// Takes each tip of `head`, unless a crash left that one behind.
    pub(super) fn catch_up(&mut self, head: &Self) {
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

    fn decode(bytes: &[u8], key: &Key) -> Option<Self> {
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

/// The head file, locked against every other thread and process.
pub(super) struct HeadFile(File);

impl HeadFile {
    pub(super) fn lock(path: &Path) -> io::Result<Self> {
        if let Some(directory) = path.parent() {
            fs::create_dir_all(directory)?;
        }
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).open(path)?;
        crate::db::lock_file(&file)?;
        Ok(Self(file))
    }

    /// None when it is empty, or was not written under `key`.
    pub(super) fn read(&self, key: &Key) -> io::Result<Option<Tips>> {
        let mut bytes = [0; HEAD_BYTES];
        let length = self.0.read_at(&mut bytes, 0)?;
        Ok(Tips::decode(&bytes[..length], key))
    }

    pub(super) fn write(&self, key: &Key, tips: &Tips) -> io::Result<()> {
        self.0.write_all_at(&tips.encode(key), 0)
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.0.sync_all()
    }
}

impl Drop for HeadFile {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile shares the lock.
        let _ = self.0.unlock();
    }
}
