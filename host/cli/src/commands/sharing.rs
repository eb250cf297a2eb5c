//! Moving neurons between machines: `export`, `import`, `push` and `pull`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use neuron_core::Context;
use neuron_core::disk::AtomicWrite;
use neuron_host::sharing::{
    ExportOptions, Exported, Import, MAX_ARCHIVE_BYTES, PublisherKey, Reference,
};
use neuron_host::{Caller, Error, ErrorClass, Outcome, Result};
use serde_json::json;

use crate::arguments::parsed;
use crate::output::layout::{counted, fields, joined, or_blank, unwrapped};
use crate::prompt;
use crate::session::Session;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a neuron and its callees to one signed file
    Export {
        /// An installed neuron
        name: String,
        /// The file to write [default: NAME.neuron]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        signing: Signing,
    },
    /// Verify, test and install a file that a trusted publisher exported
    Import {
        /// What `neuron export` wrote
        file: PathBuf,
        #[command(flatten)]
        installing: Installing,
    },
    /// Export a neuron to an OCI registry
    #[command(
        after_help = "Example:\n  neuron push word-count registry.example/team/word-count:1.0"
    )]
    Push {
        /// An installed neuron
        name: String,
        /// REGISTRY/REPOSITORY:TAG
        #[arg(value_name = "REF", value_parser = parsed::<Reference>)]
        reference: Reference,
        #[command(flatten)]
        signing: Signing,
    },
    /// Import a neuron from an OCI registry
    Pull {
        /// REGISTRY/REPOSITORY:TAG, or REGISTRY/REPOSITORY@DIGEST
        #[arg(value_name = "REF", value_parser = parsed::<Reference>)]
        reference: Reference,
        #[command(flatten)]
        installing: Installing,
    },
}

#[derive(Args)]
pub struct Signing {
    /// An OpenSSH Ed25519 private key [default: this host's own, made on first use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Include birth tests that were recorded from real calls, with the data that those read
    #[arg(long)]
    with_recorded_data: bool,
}

#[derive(Args)]
pub struct Installing {
    /// Replace local neurons of the same names, and accept a tag that was pushed again
    #[arg(long)]
    replace: bool,
    /// Verify it and show what it may do, but install nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask on a terminal
    #[arg(long, short)]
    yes: bool,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let operator = session.operator()?;
        match self {
            Self::Export { name, out, signing } => {
                let out = out.unwrap_or_else(|| format!("{name}.neuron").into());
                if out.exists() && out.extension().is_none_or(|ending| ending != "neuron") {
                    return Err(Error::usage(format!("`{}` exists", out.display()))
                        .hint("remove it first: only a file that ends in `.neuron` is replaced"));
                }
                let (exported, archive) =
                    session.wait(operator.export(&name, signing.options()?))?;
                (AtomicWrite { mode: 0o666, ..AtomicWrite::DURABLE }.write(&out, &archive))
                    .host_context(|| format!("cannot write `{}`", out.display()))?;
                report_export(session, &exported, ("file", out.display().to_string()))
            }
            Self::Push { name, reference, signing } => {
                let push = operator.push(&name, &reference, signing.options()?);
                let (exported, by_digest) = session.interruptible(push)?;
                report_export(session, &exported, ("reference", by_digest.to_string()))
            }
            Self::Import { file, installing } => session.interruptible(async {
                let verified =
                    operator.verify_archive(read_archive(&file)?, installing.replace).await;
                let import = verified.map_err(|error| error.at(file.display()))?;
                installing.install(session, &operator, import).await
            }),
            Self::Pull { reference, installing } => session.interruptible(async {
                session.output.progress().show("downloading");
                let import = operator.pull(&reference, installing.replace).await?;
                installing.install(session, &operator, import).await
            }),
        }
    }
}

impl Signing {
    fn options(self) -> Result<ExportOptions> {
        let passphrase = || {
            if !prompt::is_attended() {
                return Err(Error::usage(
                    "the key has a passphrase, and no terminal can ask for it",
                ));
            }
            let terminal = console::Term::stderr();
            (terminal.write_str("Passphrase: ").and_then(|()| terminal.read_secure_line()))
                .host_context(|| "cannot read the passphrase")
        };
        let key = self.key.map(|path| PublisherKey::read(&path, passphrase)).transpose()?;
        Ok(ExportOptions { key, with_recorded_data: self.with_recorded_data })
    }
}

impl Installing {
    async fn install(
        &self,
        session: &Session,
        operator: &Caller,
        import: Import,
    ) -> Result<Outcome> {
        let (output, described) = (&session.output, describe(&import)?);
        let publisher = import.publisher_name.clone();
        if self.dry_run {
            let details = json!({ "publisher": publisher, "neurons": import.changes });
            return output.report(&details, || described);
        }
        let is_asked = prompt::is_attended() && !self.yes;
        if is_asked {
            output.aside(&neuron_core::text::visible_lines(&described));
            if !prompt::confirm(session, "Install?").await? {
                return Err(Error::new(ErrorClass::Cancelled, "nothing was installed"));
            }
        }
        output.progress().show("running the birth tests");
        let reports = operator.import(import).await?;
        reports.iter().flat_map(|report| &report.warnings).for_each(|warning| output.warn(warning));
        let tests: usize = reports.iter().map(|report| report.tests_passed).sum();
        let done = format!(
            "installed {}; {} passed",
            joined(reports.iter().map(|report| &report.installed.name)),
            counted(tests, "birth test", "birth tests")
        );
        let details = json!({ "publisher": publisher, "neurons": reports });
        output.report(&details, || if is_asked { done } else { format!("{described}\n\n{done}") })
    }
}

/// One byte past the limit is enough for the host to refuse the file.
fn read_archive(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_ARCHIVE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::usage(format!("cannot read `{}`: {cause}", path.display())))?;
    Ok(bytes)
}

fn describe(import: &Import) -> Result<String> {
    let mut parts = vec![format!("signed by {}", import.publisher_name)];
    for (bundle, change) in import.bundles.iter().zip(&import.changes).rev() {
        let manifest = bundle.manifest()?;
        let can = match &manifest.capabilities[..] {
            [] => "only compute".to_owned(),
            capabilities => joined(capabilities),
        };
        let details = fields([
            ("purpose", unwrapped(&manifest.purpose)),
            ("can", can),
            ("calls", joined(&manifest.may_call)),
            ("packages", joined(bundle.requirements(&manifest)?)),
            ("replaces", or_blank(change.previous.as_ref().map(|previous| &previous.version))),
        ]);
        parts.push(format!("{} {}\n{details}", change.name, change.version));
    }
    Ok(parts.join("\n\n"))
}

fn report_export(session: &Session, exported: &Exported, place: (&str, String)) -> Result<Outcome> {
    let mut details = json!(exported);
    details[place.0] = json!(place.1);
    session.output.report(&details, || {
        fields([
            place,
            ("neuron", exported.name.clone()),
            ("with", joined(&exported.callees)),
            ("needs the tools", joined(&exported.tools)),
            ("publisher", exported.publisher.clone()),
        ])
    })
}
