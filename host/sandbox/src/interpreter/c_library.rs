//! The interface `c-library`: a file's metadata as wasi-libc's `struct stat`.

use wasmtime::Result;
use wasmtime::component::Linker;

use crate::ctx::system_metadata;
use crate::state::State;
use crate::wasi::filesystem::{Descriptor, Location, Outcome, Subject, describe, for_c, stat_path};

/// The user and the group of every file. `neuron_guest/system/environment.py` has the same number.
const OWNER: u32 = 1000;
const DEVICE: u64 = 1;
const BLOCK_BYTES: u64 = 4096;
/// `st_blocks` counts in these.
const SECTOR_BYTES: u64 = 512;
const STAT_BYTES: usize = 144;
const NANOSECONDS: i64 = 1_000_000_000;
/// As wasi-libc numbers it.
const EILSEQ: u8 = 25;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut library = linker.instance("neuron:host/c-library@1.1.0")?;
    library.func_wrap_async("stat-path", |mut store, (path, follow): (Vec<u8>, bool)| {
        Box::new(async move {
            let state = store.data_mut();
            state.meter.checkpoint().await?;
            let Ok(path) = str::from_utf8(&path) else { return Ok((Err(EILSEQ),)) };
            Ok((for_c(of_path(state, path, follow).await)?,))
        })
    })?;
    library.func_wrap_async("stat-descriptor", |mut store, (inode,): (u64,)| {
        Box::new(async move {
            let state = store.data_mut();
            state.meter.checkpoint().await?;
            Ok((for_c(of_descriptor(state, inode).await)?,))
        })
    })
}

async fn of_path(state: &mut State, beneath_root: &str, follow: bool) -> Outcome<Vec<u8>> {
    // The C library spells the root itself as `.`.
    let path = ["/", if beneath_root == "." { "" } else { beneath_root }].concat();
    stat_path(state, &Subject::path(Location::absolute(path)?, follow)).await.map(struct_stat)
}

async fn of_descriptor(state: &mut State, inode: u64) -> Outcome<Vec<u8>> {
    let subject = Subject::descriptor(state, &Descriptor::with_inode(state, inode)?)?;
    describe(state, &subject).await.map(struct_stat)
}

fn struct_stat(about: neuron_files::Metadata) -> Vec<u8> {
    let about = system_metadata(about);
    let sectors = about.size.div_ceil(BLOCK_BYTES) * (BLOCK_BYTES / SECTOR_BYTES);
    let mut stat = Vec::with_capacity(STAT_BYTES);
    stat.extend([DEVICE, about.inode, about.links].map(u64::to_le_bytes).as_flattened());
    stat.extend([about.mode, OWNER, OWNER, 0].map(u32::to_le_bytes).as_flattened());
    // The first is `st_rdev`. `st_blksize` and the nanoseconds have four bytes, and four of padding.
    stat.extend([0, about.size, BLOCK_BYTES, sectors].map(u64::to_le_bytes).as_flattened());
    for time in [about.accessed, about.modified, about.changed] {
        let parts = [time.div_euclid(NANOSECONDS), time.rem_euclid(NANOSECONDS)];
        stat.extend(parts.map(i64::to_le_bytes).as_flattened());
    }
    stat.resize(STAT_BYTES, 0);
    stat
}
