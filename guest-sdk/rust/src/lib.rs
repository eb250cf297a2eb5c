//! Write a neuron as one typed function.
//!
//! ```ignore
//! use std::io::BufRead;
//! use neuron_sdk::{Ctx, Result};
//!
//! #[derive(serde::Deserialize)]
//! struct Input {
//!     path: String,
//! }
//!
//! fn run(ctx: &Ctx, input: Input) -> Result<usize> {
//!     let mut lines = 0;
//!     for line in ctx.open(&input.path)?.lines() {
//!         lines += usize::from(!line?.is_empty());
//!     }
//!     Ok(lines)
//! }
//!
//! neuron_sdk::export!(run);
//! ```
//!
//! Built for WebAssembly, a [`Ctx`] talks to the host. Built natively, it is the in-memory
//! `testing::FakeCtx`, so `cargo test` needs no host.

mod ctx;
mod ctx_error;
mod error;
mod file;
mod fs;
mod http;
mod invoke;
mod kv;
mod write_buffer;

#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod wasm;

#[cfg(not(target_family = "wasm"))]
use testing::backend;
#[cfg(target_family = "wasm")]
use wasm::backend;

pub use ctx::{Ctx, Level, Quotas};
pub use ctx_error::{CtxError, ErrorKind};
pub use error::{Context, Error, Result};
pub use file::File;
pub use fs::{Entry, OpenOptions, Walk};
pub use http::{Request, Response, ResponseStream};
pub use kv::Kv;
pub use serde_json::{Value, json};

/// Makes `fn(&Ctx, Input) -> Result<Output>` the neuron's entry point.
#[macro_export]
macro_rules! export {
    ($run:path) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::wasm::bindings as __bindings;

            struct __Neuron;

            impl __bindings::Guest for __Neuron {
                fn run(
                    __input: ::std::string::String,
                ) -> ::std::result::Result<::std::string::String, __bindings::Failure> {
                    $crate::wasm::serve($run, &__input)
                }
            }

    __bindings::export_neuron!(__Neuron with_types_in __bindings);
        };

        // A native build checks the signature too.
        #[cfg(not(target_family = "wasm"))]
        const _: fn() = || {
            let _ = $crate::testing::FakeCtx::new().run($run, $crate::Value::Null);
        };
    };
}
