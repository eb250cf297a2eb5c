//! The types and helpers that every other crate shares: manifests, capabilities, forbidden paths,
//! bundles, signatures, actors and errors.

mod actor;
pub mod birth;
mod bundle;
mod callee;
mod capability;
mod clock;
pub mod disk;
mod effect;
mod error;
mod file_stamp;
mod flow;
mod forbidden;
mod host_pattern;
mod image;
mod json;
mod language;
mod lock;
mod manifest;
mod program;
mod quotas;
mod requirement;
mod schema;
mod script;
mod signature;
pub mod text;
mod trust;
mod words;
pub mod yaml;

pub use actor::{Actor, OPERATOR, Role};
pub use bundle::{
    BIRTH_PY, BIRTH_YAML, BODY_PY, BODY_WASM, Body, Bundle, DERIVED, FIXTURES, MANIFEST, README,
};
pub use callee::{check_callee, check_server_name, server_tool};
pub use capability::{Capability, HostSpec, PathSpec};
pub use clock::Clock;
pub use effect::{Effect, EffectClass};
pub use error::{Context, Error, ErrorClass, Outcome, Result};
pub use file_stamp::FileStamp;
pub use flow::{Flow, Source, Sources};
pub use forbidden::ForbiddenPaths;
pub use host_pattern::HostPattern;
pub use image::Image;
pub use json::Json;
pub use language::{LANGUAGES, Language};
pub use lock::{LOCK, Lock, Wheel};
pub use manifest::{BUILT_INS, Manifest, check_name};
pub use program::{CommandLine, ProgramSpec, StdoutFormat};
pub use quotas::{QuotaSpec, Quotas};
pub use requirement::{Requirement, normalized_name};
pub use schema::{ListedInput, Schema};
pub use script::{SCRIPT, Script, ScriptSpec};
pub use signature::{Digest, Key};
pub use trust::TrustScore;

/// Serialises a type as its `Display` text, and reads it back with `FromStr`.
#[doc(hidden)]
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::text::parsed(deserializer)
            }
        }
    };
}
