//! Decompressing gzip a little at a time, so that a small input cannot fill the host's memory.

use std::io::{self, Write};
use std::mem;

use bytes::{Buf, Bytes};
use flate2::write::GzDecoder;

/// A step stops once it has this much output.
const STEP_BYTES: usize = 32 << 10;

/// Reads any number of members, one after the other.
#[derive(Default)]
pub(crate) struct Gunzip {
    /// None before the first member and between two.
    member: Option<Box<GzDecoder<Vec<u8>>>>,
}

impl Gunzip {
    /// Consumes some of `input`, and gives what it stands for.
    pub(crate) fn step(&mut self, input: &mut Bytes) -> io::Result<Vec<u8>> {
        if self.member.is_none() {
            // Some servers pad the stream, or print a line break after it.
            let is_padding = |byte: &&u8| **byte == 0 || byte.is_ascii_whitespace();
            input.advance(input.iter().take_while(is_padding).count());
            if input.is_empty() {
                return Ok(Vec::new());
            }
        }
        let member = self.member.get_or_insert_with(|| Box::new(GzDecoder::new(Vec::new())));
        while !input.is_empty() && member.get_ref().len() < STEP_BYTES {
            match member.write(input)? {
                0 => return self.finish(),
                consumed => input.advance(consumed),
            }
        }
        if input.is_empty() {
            member.flush()?;
        }
        Ok(mem::take(member.get_mut()))
    }

    /// Ends the current member, and fails if it was cut short or its checksum is wrong.
    pub(crate) fn finish(&mut self) -> io::Result<Vec<u8>> {
        self.member.take().map_or(Ok(Vec::new()), |member| member.finish())
    }
}
