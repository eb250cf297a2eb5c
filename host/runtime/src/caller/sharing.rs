//! Exporting a neuron with its callees, and importing what a trusted publisher exported.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use neuron_core::birth::BirthTest;
use neuron_core::{Bundle, Error, ErrorClass, Result, Role};
use neuron_registry::Installed;
use neuron_sharing::{Archive, Publisher, PublisherKey, Pulled, Reference, Sealed};
use serde::Serialize;

use super::Caller;
use crate::call::pin_callees;
use crate::{Host, InstallReport};

/// How the operator knows a publisher whose key is this host's own.
const THIS_HOST: &str = "this host";

/// How a neuron is exported.
#[derive(Default)]
pub struct ExportOptions {
    /// The key to sign with. By default it is the host's own, which is made on first use.
    pub key: Option<PublisherKey>,
    /// Whether birth tests that were recorded from real calls may travel, with the data they hold.
    pub with_recorded_data: bool,
}

/// What an archive holds.
#[derive(Debug, Serialize)]
pub struct Exported {
    /// The neuron.
    pub name: String,
    /// The neurons that travel with it.
    pub callees: Vec<String>,
    /// The tools that it calls, which the importing host must provide itself.
    pub tools: Vec<String>,
    /// The public key that importers must trust.
    pub publisher: String,
}

/// An archive that has been verified, and can be installed with [`Caller::import`].
pub struct Import {
    /// The policy's name for whoever signed it.
    pub publisher_name: String,
    /// What each neuron would change, the callees first.
    pub changes: Vec<Installed>,
    /// In the same order.
    pub bundles: Vec<Bundle>,
    publisher: Publisher,
    /// The tag that it was pulled by, and that tag's digest.
    pulled: Option<(Reference, String)>,
}

impl Caller {
    /// Operator: a neuron and its callees as a signed archive, without journals or kv.
    pub async fn export(&self, name: &str, options: ExportOptions) -> Result<(Exported, Vec<u8>)> {
        self.pack(name, None, options).await
    }

    /// Operator: exports a neuron to an OCI registry, and returns the reference by digest.
    pub async fn push(
        &self,
        name: &str,
        to: &Reference,
        options: ExportOptions,
    ) -> Result<(Exported, Reference)> {
        let tag = to.tag().ok_or_else(|| Error::usage("a push needs a tag, not a digest"))?;
        let (exported, archive) = self.pack(name, Some(tag), options).await?;
        let digest = self.stop.guard(to.push(archive, format!("{name}.neuron"))).await?;
        Ok((exported, to.at_digest(&digest)))
    }

    /// Operator: verifies an archive. With `replace`, its neurons may replace any local namesakes;
    /// without it, only those that came from the same publisher.
    pub async fn verify_archive(&self, bytes: Vec<u8>, replace: bool) -> Result<Import> {
        self.verify_import(bytes, None, replace).await
    }

    /// Operator: downloads an archive from an OCI registry, and verifies it.
    pub async fn pull(&self, from: &Reference, replace: bool) -> Result<Import> {
        self.authorize(Role::Operator).await?;
        let Pulled { bytes, digest } = self.stop.guard(from.pull()).await?;
        let by_tag = from.tag().map(|_| (from.clone(), digest));
        self.verify_import(bytes, by_tag, replace).await.map_err(|error| error.at(from))
    }

    /// Operator: tests, signs and installs each neuron. If one fails its tests, none is installed.
    pub async fn import(&self, import: Import) -> Result<Vec<InstallReport>> {
        let Import { bundles, publisher, pulled, .. } = import;
        // Skip the first neuron: its own install tests it before anything has changed.
        for bundle in &bundles[1..] {
            self.test(bundle).await?.passed()?;
        }
        let mut reports = Vec::new();
        for bundle in bundles {
            let report = self.install(bundle).await?;
            let (publisher, digest) = (publisher.clone(), report.installed.digest);
            self.change(Role::Operator, move |host, _| {
                host.0.registry.note_delivery(&publisher, digest)
            })
            .await?;
            reports.push(report);
        }
        if let Some((tag, digest)) = pulled {
            self.change(Role::Operator, move |host, _| host.0.registry.note_pull(&tag, &digest))
                .await?;
        }
        Ok(reports)
    }

    async fn pack(
        &self,
        name: &str,
        tag: Option<String>,
        options: ExportOptions,
    ) -> Result<(Exported, Vec<u8>)> {
        self.authorize(Role::Operator).await?;
        let root = self.host.neuron(name).await?;
        let (mut pins, mut callees) = (BTreeMap::new(), Vec::new());
        for (callee, target) in pin_callees(&self.host, &root).await {
            let neuron = match target {
                _ if callee == name => continue,
                Ok(target) => target.as_neuron().cloned(),
                // It may be a tool that a runtime registers.
                Err(error) if error.class == ErrorClass::NotFound => None,
                Err(error) => return Err(error.at(format_args!("its callee `{callee}`"))),
            };
            pins.insert(callee, neuron.as_ref().map(|neuron| neuron.digest()));
            callees.extend(neuron);
        }
        self.query(Role::Operator, move |host| {
            if !options.with_recorded_data {
                callees
                    .iter()
                    .chain([&root])
                    .try_for_each(|it| refuse_recorded_data(it.bundle()))?;
            }
            let own_key = || PublisherKey::own_or_new(host.0.workspace.config());
            let key = options.key.map_or_else(own_key, Ok)?;
            let archive = Archive {
                neuron: root.bundle().clone().with_pinned_callees(&pins)?,
                callees: callees.iter().map(|callee| callee.bundle().clone()).collect(),
                tag,
            };
            let (callees, tools): (Vec<_>, _) =
                pins.keys().cloned().partition(|name| pins[name].is_some());
            let (name, publisher) = (root.name().to_owned(), key.publisher().to_string());
            Ok((Exported { name, callees, tools, publisher }, archive.seal(&key)?))
        })
        .await
    }

    async fn verify_import(
        &self,
        bytes: Vec<u8>,
        pulled: Option<(Reference, String)>,
        replace: bool,
    ) -> Result<Import> {
        let in_force = Arc::clone(&self.host.0.governance.in_force().await?);
        self.query(Role::Operator, move |host| {
            let sealed = Sealed::verify(bytes)?;
            let publisher = sealed.publisher.clone();
            let publisher_name = trusted_name(host, in_force.policy.publishers(), &publisher)?;
            let Archive { neuron, callees, tag } = sealed.open()?;
            if let Some((reference, digest)) = &pulled {
                refuse_moved_tag(host, reference, digest, tag, replace)?;
            }
            let bundles: Vec<_> = callees.into_iter().chain(iter::once(neuron)).collect();
            let preview = |bundle| host.0.registry.preview(bundle);
            let changes: Vec<_> = bundles.iter().map(preview).collect::<Result<_>>()?;
            if !replace {
                changes.iter().try_for_each(|change| refuse_namesake(host, &publisher, change))?;
                refuse_broken_pins(host, &changes)?;
            }
            Ok(Import { publisher_name, changes, bundles, publisher, pulled })
        })
        .await
    }
}

/// A recorded test holds the files that a real call read, and their paths.
fn refuse_recorded_data(bundle: &Bundle) -> Result<()> {
    let Some(test) = bundle.birth_tests()?.into_iter().find(BirthTest::holds_recorded_data) else {
        return Ok(());
    };
    let (neuron, test) = (bundle.manifest()?.name, test.name);
    let message = format!("the test `{test}` of `{neuron}` holds all that a real call read");
    Err(Error::usage(message).hint(
        "look it over and add `--with-recorded-data`, or install a version with tests of your own",
    ))
}

fn trusted_name(
    host: &Host,
    trusted: &BTreeMap<String, String>,
    publisher: &Publisher,
) -> Result<String> {
    let is_theirs = |key: &str| Publisher::parse(key).as_ref() == Some(publisher);
    if let Some((name, _)) = trusted.iter().find(|(_, key)| is_theirs(key)) {
        return Ok(name.clone());
    }
    match PublisherKey::own(host.0.workspace.config())? {
        Some(own) if own.publisher() == *publisher => Ok(THIS_HOST.to_owned()),
        _ => Err(Error::new(
            ErrorClass::Signature,
            "its publisher is not one that the policy trusts",
        )
        .hint(format!(
            "if its publisher confirms this key, add it to {}:\npublishers:\n  NAME: {publisher}",
            match host.0.storage.database {
                Some(_) => "the policy, with `neuron policy get` and `set`".to_owned(),
                None => format!("`{}`", host.0.workspace.policy_file().display()),
            }
        ))),
    }
}

/// The registry can move a tag to another signed archive, and a publisher can push over one.
fn refuse_moved_tag(
    host: &Host,
    reference: &Reference,
    digest: &str,
    signed_tag: Option<String>,
    replace: bool,
) -> Result<()> {
    let by_digest = format!("pull `{}`", reference.at_digest(digest));
    if let Some(signed) = signed_tag.filter(|signed| Some(signed) != reference.tag().as_ref()) {
        let message = format!("the tag has been moved: its publisher pushed this as `{signed}`");
        let hint = format!("if that is what you want, {by_digest}");
        return Err(Error::new(ErrorClass::Signature, message).hint(hint));
    }
    match host.0.registry.pulled_digest(reference)? {
        Some(before) if before != digest && !replace => {
            let message = format!("the tag has been moved: it was `{before}` when last pulled");
            let hint = format!("to take what it is now, add `--replace`, or {by_digest}");
            Err(Error::new(ErrorClass::Conflict, message).hint(hint))
        }
        _ => Ok(()),
    }
}

/// Refuses to replace a neuron that came from elsewhere, since a new version inherits the journal
/// and kv of the old one.
fn refuse_namesake(host: &Host, publisher: &Publisher, change: &Installed) -> Result<()> {
    let Installed { name, digest, previous, .. } = change;
    let may_replace = match previous {
        Some(old) => {
            old.digest == *digest || host.0.registry.has_delivered(publisher, old.digest)?
        }
        None => host.0.registry.status(name).is_err_and(|it| it.class == ErrorClass::NotFound),
    };
    if may_replace {
        return Ok(());
    }
    let message = format!("another `{name}` is installed, which is not from this publisher");
    let hint = format!("remove it with `neuron remove {name}`, or add `--replace`");
    Err(Error::new(ErrorClass::Conflict, message).hint(hint))
}

/// Another imported neuron may be pinned to the very version that this import would replace.
fn refuse_broken_pins(host: &Host, changes: &[Installed]) -> Result<()> {
    let is_upgrade =
        |it: &&Installed| it.previous.as_ref().is_some_and(|old| old.digest != it.digest);
    let upgrades: Vec<_> = changes.iter().filter(is_upgrade).collect();
    if upgrades.is_empty() {
        return Ok(());
    }
    let registry = &host.0.registry;
    for other in registry.load_all()? {
        let Some(manifest) = registry.manifest_and_digest(&other.name)?.0 else { continue };
        let is_pinned = |upgrade: &&&Installed| {
            let pinned = manifest.pinned_callees.get(&upgrade.name);
            pinned.is_some_and(|pinned| *pinned != Some(upgrade.digest))
        };
        let is_replaced_too = changes.iter().any(|change| *change.name == *manifest.name);
        if let Some(upgrade) = upgrades.iter().find(is_pinned).filter(|_| !is_replaced_too) {
            let (caller, callee) = (&manifest.name, &upgrade.name);
            let message =
                format!("it would replace `{callee}`, and so stop `{caller}` from calling it");
            let hint = format!("add `--replace`, and then import a newer `{caller}`");
            return Err(Error::new(ErrorClass::Conflict, message).hint(hint));
        }
    }
    Ok(())
}
