//! Randomness, all of it from the operating system.

use neuron_core::Context;
use wasmtime::Result;
use wasmtime::component::Linker;

use super::interface;
use crate::MAX_TRANSFER_BYTES;
use crate::quota::exceeded;
use crate::state::State;
use crate::tape::{Random, Request};

/// Generated between two checkpoints.
const PIECE_BYTES: usize = 16 << 10;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    for (name, prefix) in [("random/random", "get"), ("random/insecure", "get-insecure")] {
        let mut random = interface(linker, name)?;
        random.func_wrap_async(&format!("{prefix}-random-bytes"), |mut store, (length,)| {
            Box::new(async move { Ok((store.data_mut().random(length).await?,)) })
        })?;
        random.func_wrap_async(&format!("{prefix}-random-u64"), |mut store, (): ()| {
            Box::new(async move { Ok((number(&store.data_mut().random(8).await?),)) })
        })?;
    }
    interface(linker, "random/insecure-seed")?.func_wrap_async(
        "insecure-seed",
        |mut store, (): ()| {
            Box::new(async move {
                let seed = store.data_mut().random(16).await?;
                let (first, second) = seed.split_at(seed.len() / 2);
                Ok(((number(first), number(second)),))
            })
        },
    )
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl State {
    pub(super) async fn random(&mut self, length: u64) -> Result<Vec<u8>> {
        self.meter.checkpoint().await?;
        if length > MAX_TRANSFER_BYTES as u64 {
            return Err(exceeded::randomness().into());
        }
        let asked = self.deck.note(|| Request::Random { length });
        let meter = &self.meter;
        let live = async {
            let mut bytes = vec![0; length as usize];
            for piece in bytes.chunks_mut(PIECE_BYTES) {
                getrandom::fill(piece).host_context(|| "cannot get random bytes")?;
                meter.checkpoint().await?;
            }
            Ok(Random(bytes))
        };
        Ok(self.deck.answer_or_live(asked, live).await?.0)
    }
}
