//! The `system` interface: what a language's runtime needs and WASI lacks.

use wasmtime::Result;

use crate::bindings::system::{self, Metadata, OsError, Target, UtcOffset};
use crate::services::unavailable;
use crate::state::State;

impl State {
    fn no_files<T>(&mut self) -> Result<Result<T, OsError>> {
        let reply = self.errors.deliver(unavailable("file access"));
        Ok(reply.map_err(|error| OsError { errno: 13, path: String::new(), error }))
    }
}

impl system::Host for State {
    async fn enter_cwd(&mut self) -> Result<String> {
        Ok("/".into())
    }

    async fn stat(&mut self, _: Target) -> Result<Result<Metadata, OsError>> {
        self.no_files()
    }

    async fn set_mode(&mut self, _: Target, _: u32) -> Result<Result<(), OsError>> {
        self.no_files()
    }

    async fn access(&mut self, _: String, _: u32) -> Result<Result<(), OsError>> {
        self.no_files()
    }

    async fn attach_database(&mut self, _: String) -> Result<Result<(), OsError>> {
        self.no_files()
    }

    async fn path_of(&mut self, _: u64) -> Result<Option<String>> {
        Ok(None)
    }

    async fn recent_denials(&mut self) -> Result<Vec<OsError>> {
        Ok(Vec::new())
    }

    async fn utc_offset_at(&mut self, seconds: i64) -> Result<UtcOffset> {
        self.meter.checkpoint().await?;
        Ok(self.zone.offset_at(seconds)?)
    }

    async fn exit(&mut self, status: u8) -> Result<()> {
        Err(self.exit_with(status))
    }
}
