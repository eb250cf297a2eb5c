//! The `system` interface: what a language's runtime needs and WASI lacks.

use neuron_core::Image;
use neuron_files::{Attributes, FileKind};
use wasmtime::Result;

use crate::bindings::system::{self, Metadata, OsError, Target, UtcOffset};
use crate::state::State;
use crate::tape::Request;
use crate::wasi::filesystem::{
    Descriptor, Location, Outcome, Subject, describe, library, on_path, set_attributes,
};

type Answered<T> = Result<Result<T, OsError>>;

impl system::Host for State {
    async fn enter_cwd(&mut self) -> Result<String> {
        self.meter.checkpoint().await?;
        let cwd = self.cwd();
        self.filesystem.entering = Some(cwd.clone());
        Ok(cwd)
    }

    async fn stat(&mut self, target: Target) -> Answered<Metadata> {
        self.meter.checkpoint().await?;
        let outcome = async {
            let subject = subject(self, target)?;
            describe(self, &subject).await.map(metadata)
        };
        let outcome = outcome.await;
        self.with_errno(outcome)
    }

    async fn set_mode(&mut self, target: Target, mode: u32) -> Answered<()> {
        self.meter.checkpoint().await?;
        let outcome = async {
            let subject = subject(self, target)?;
            let attributes = Attributes { mode: Some(mode & 0o7777), ..Attributes::default() };
            set_attributes(self, &subject, attributes).await
        };
        let outcome = outcome.await;
        self.with_errno(outcome)
    }

    async fn access(&mut self, path: String, mode: u32) -> Answered<()> {
        self.meter.checkpoint().await?;
        let [read, write, execute] = [4, 2, 1].map(|bit| mode & bit != 0);
        let outcome = async {
            let (at, request) = (Location::absolute(path)?, |path| Request::Access { path, mode });
            if let Some(path) = at.in_library(self) {
                return library::access(self, &path, write, execute);
            }
            on_path(self, &at, request, |view, path| view.access(path, read, write, execute)).await
        };
        let outcome = outcome.await;
        self.with_errno(outcome)
    }

    async fn attach_database(&mut self, path: String) -> Answered<()> {
        self.meter.checkpoint().await?;
        let outcome = async {
            let (at, request) = (Location::absolute(path)?, |path| Request::Database { path });
            on_path(self, &at, request, |view, path| view.attach_database(path)).await
        };
        let outcome = outcome.await;
        self.with_errno(outcome)
    }

    async fn path_of(&mut self, inode: u64) -> Result<Option<String>> {
        self.meter.checkpoint().await?;
        let Ok(fd) = Descriptor::with_inode(self, inode) else { return Ok(None) };
        let outcome = Descriptor::path(self, &fd).await;
        Ok(self.with_errno(outcome)?.ok())
    }

    async fn recent_denials(&mut self) -> Result<Vec<OsError>> {
        self.meter.checkpoint().await?;
        Ok(self.filesystem.denials.iter().cloned().collect())
    }

    async fn utc_offset_at(&mut self, seconds: i64) -> Result<UtcOffset> {
        self.meter.checkpoint().await?;
        // Recorded, because a zone's rules change with the machine's time zone database.
        let asked = self.deck.note(|| Request::UtcOffset { seconds });
        let zone = &mut self.zone;
        Ok(self.deck.answer_or_live(asked, async move { zone.offset_at(seconds) }).await?)
    }

    async fn show_image(&mut self, data: Vec<u8>) -> Result<bool> {
        self.meter.checkpoint().await?;
        let shown = &mut self.output.images;
        let image = Image::new(data).filter(|image| image.fits_beside(shown));
        Ok(image.map(|image| shown.push(image)).is_some())
    }

    async fn exit(&mut self, status: u8) -> Result<()> {
        Err(self.exit_with(status))
    }
}

fn subject(state: &State, target: Target) -> Outcome<Subject> {
    match target {
        Target::Path(path) => Ok(Subject::path(Location::absolute(path)?, true)),
        Target::Link(path) => Ok(Subject::path(Location::absolute(path)?, false)),
        Target::Descriptor(inode) => {
            Subject::descriptor(state, &Descriptor::with_inode(state, inode)?)
        }
    }
}

pub(crate) fn metadata(about: neuron_files::Metadata) -> Metadata {
    let kind = match about.kind {
        FileKind::Fifo => 0o010_000,
        FileKind::CharDevice => 0o020_000,
        FileKind::Dir => 0o040_000,
        FileKind::BlockDevice => 0o060_000,
        FileKind::File => 0o100_000,
        FileKind::Link => 0o120_000,
        FileKind::Socket => 0o140_000,
    };
    Metadata {
        mode: kind | about.mode,
        inode: about.inode,
        links: about.links,
        size: about.size,
        accessed: about.accessed_ns,
        modified: about.modified_ns,
        changed: about.changed_ns,
    }
}
