//! Wraps a WASI preview-1 module as a `wasi:cli` component.

use std::error::Error as StdError;

use neuron_core::{Error, Result};
use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW1;
pub(super) use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ImportSection, Module, RawSection};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

/// The host's own function for `proc_exit`. The adapter would turn every failing status into 1.
pub(crate) const EXIT: &str = "proc-exit";

pub(super) fn adapt(module: &[u8]) -> Result<Vec<u8>> {
    encode(module).map_err(|error| {
        let causes = std::iter::successors(Some(&*error), |&cause| cause.source());
        let cause = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
        Error::manifest(format!("the module is not a WASI preview-1 program: {cause}"))
            .hint("it must export `_start` and `memory`, and import only `wasi_snapshot_preview1`")
    })
}

fn encode(module: &[u8]) -> Result<Vec<u8>, Box<dyn StdError>> {
    let mut module = with_own_exit(module)?;
    let mut resolve = Resolve::default();
    let wit = format!("package neuron:exit; world exit {{ import {EXIT}: func(status: u32); }}");
    let package = resolve.push_str("exit.wit", &wit)?;
    let world = resolve.select_world(&[package], None)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    Ok(ComponentEncoder::default().module(&module)?.adapter(PREVIEW1, ADAPTER)?.encode()?)
}

/// The same module, importing [`EXIT`] in place of `proc_exit`.
fn with_own_exit(module: &[u8]) -> Result<Vec<u8>, Box<dyn StdError>> {
    let mut rewritten = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::ImportSection(section) = payload {
            let mut imports = ImportSection::new();
            for import in section.into_imports() {
                let import = import?;
                let (from, name) = match (import.module, import.name) {
                    (PREVIEW1, "proc_exit") => ("$root", EXIT),
                    other => other,
                };
                imports.import(from, name, RoundtripReencoder.entity_type(import.ty)?);
            }
            rewritten.section(&imports);
        } else if let Some((id, range)) = payload.as_section() {
            let data = module.get(range).ok_or("it is cut short")?;
            rewritten.section(&RawSection { id, data });
        }
    }
    Ok(rewritten.finish())
}
