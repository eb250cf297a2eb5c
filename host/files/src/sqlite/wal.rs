//! Indexing a write-ahead log: which of its frames holds the committed content of each page.

use std::collections::BTreeMap;

pub(crate) const HEADER_BYTES: u64 = 32;
pub(crate) const FRAME_HEADER_BYTES: u64 = 24;
/// With its lowest bit set, checksums read their words as big-endian.
pub(super) const MAGIC: u32 = 0x377f_0682;

pub(crate) struct WalIndex {
    pub page_size: u64,
    /// Where each page's latest committed frame begins. Pages count from 0.
    pub frames: BTreeMap<u64, u64>,
    /// The database's size after the last commit, if the log has one.
    pub database_len: Option<u64>,
    /// Where the next frame to index begins.
    pub next: u64,
    uncommitted: Vec<(u64, u64)>,
    salt: Vec<u8>,
    checksum: [u32; 2],
    is_big_endian: bool,
}

impl WalIndex {
    /// None if the header is not valid, which to SQLite means an empty log.
    pub fn new(header: &[u8]) -> Option<Self> {
        let header = header.get(..HEADER_BYTES as usize)?;
        let (magic, page_size) = (word(header, 0), word(header, 2));
        let mut index = Self {
            page_size: page_size.into(),
            frames: BTreeMap::new(),
            database_len: None,
            next: HEADER_BYTES,
            uncommitted: Vec::new(),
            salt: header[16..24].to_vec(),
            checksum: [0; 2],
            is_big_endian: magic & 1 == 1,
        };
        index.sum(&header[..24]);
        let is_valid = magic & !1 == MAGIC
            && page_size.is_power_of_two()
            && (512..=65536).contains(&page_size)
            && index.checksum == [word(header, 6), word(header, 7)];
        is_valid.then_some(index)
    }

    pub fn frame_len(&self) -> u64 {
        FRAME_HEADER_BYTES + self.page_size
    }

    /// Whether a frame belongs to this log, and not to an earlier or later use of its file.
    pub fn owns(&self, frame: &[u8]) -> bool {
        frame.get(8..16) == Some(&self.salt)
    }

    /// Takes in the next frame. The log ends at the first one that is not valid.
    pub fn add(&mut self, frame: &[u8]) -> bool {
        if frame.len() as u64 != self.frame_len() || !self.owns(frame) || word(frame, 0) == 0 {
            return false;
        }
        self.sum(&frame[..8]);
        self.sum(&frame[FRAME_HEADER_BYTES as usize..]);
        if self.checksum != [word(frame, 4), word(frame, 5)] {
            return false;
        }
        self.uncommitted.push((u64::from(word(frame, 0)) - 1, self.next));
        self.next += self.frame_len();
        // Only the last frame of a transaction gives the number of pages.
        if let pages @ 1.. = u64::from(word(frame, 1)) {
            self.frames.extend(self.uncommitted.drain(..));
            self.frames.split_off(&pages);
            self.database_len = Some(pages * self.page_size);
        }
        true
    }

    fn sum(&mut self, bytes: &[u8]) {
        let read = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let [mut a, mut b] = self.checksum;
        for [first, second] in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
            a = a.wrapping_add(read(*first)).wrapping_add(b);
            b = b.wrapping_add(read(*second)).wrapping_add(a);
        }
        self.checksum = [a, b];
    }
}

fn word(bytes: &[u8], index: usize) -> u32 {
    bytes.as_chunks().0.get(index).copied().map_or(0, u32::from_be_bytes)
}
