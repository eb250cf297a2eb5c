//! Replacing the signing key of a cluster.
//!
//! The first run only makes the new key, for the operator to give to every node. The next replaces
//! all signatures and the fingerprint in one transaction, and each node then goes by that. A last
//! run on each node destroys its copy of the old key.

use neuron_core::{Actor, Error, Key, Result};
use neuron_registry::catalogue::{Catalogue, Record, Refusal, Rotation, Wait};
use neuron_registry::directories::Directories;
use neuron_workspace::fingerprint;

use super::rows::{self, VersionRow};
use super::writer::{is_lock_timeout, lock, refused};
use super::{PostgresCatalogue, keys};
use crate::statements::query;
use crate::{Auditor, Client, Fault};

/// How many bytes of files are read at a time, unless one version has more.
const BATCH_BYTES: i64 = 8 << 20;
/// How often the versions that were installed meanwhile are signed too, before it gives up.
const ROUNDS: usize = 20;

/// The versions other than `$1`.
const OTHERS: &str = "
    SELECT id, bytes FROM neuron_versions
    WHERE NOT EXISTS (SELECT FROM unnest($1::bigint[]) seen WHERE seen = id) ORDER BY id";
const READ: &str = "
    SELECT id AS version, paths, contents, signature, state FROM neuron_versions WHERE id = ANY($1)";
const REPLACE: &str = "
    UPDATE neuron_versions SET signature = new.signature
    FROM unnest($1::bigint[], $2::bytea[]) AS new (id, signature)
    WHERE neuron_versions.id = new.id AND new.signature IS NOT NULL";

/// The new signature of each version that has been read. One that did not verify has none.
#[derive(Clone, Default)]
struct Signatures {
    ids: Vec<i64>,
    new: Vec<Option<Vec<u8>>>,
}

impl PostgresCatalogue {
    pub(super) fn rotate(&self, by: &Actor) -> Result<Rotation> {
        let (workspace, old) = (&self.workspace, self.signing_keys()?.current);
        workspace.check_no_other_store(Some(self.database.id()))?;
        let Some(new) = workspace.signing_keys()?.next else {
            workspace.begin_rotation(&workspace.lock()?)?;
            let file = workspace.next_key_file();
            let message = format!(
                "the key is not rotated yet: every node must first have the new one, `{}`",
                file.display()
            );
            return Err(Error::usage(message).hint(
                "copy that file beside `neuron.key` on every other node, with mode 0600; then run \
                 `neuron rotate-key` again here, and once on each node that still has the file",
            ));
        };
        let resumed = fingerprint(&old) == fingerprint(&new);
        let shared = if resumed { Rotation::default() } else { self.resign(&old, &new, by)? };
        // The same key may sign workspaces on this machine that keep their own neurons.
        let local = Directories::new(workspace.clone(), self.clock.clone());
        let local = local.rotate_in_known_workspaces(by)?;
        let (resigned, skipped) =
            (shared.resigned + local.resigned, [shared.skipped, local.skipped].concat());
        Ok(Rotation { resumed, resigned, skipped, ..local })
    }

    /// The files are read and signed under no lock, so other changes go on meanwhile.
    fn resign(&self, old: &Key, new: &Key, by: &Actor) -> Result<Rotation> {
        let mut signatures = Signatures::default();
        for _ in 0..ROUNDS {
            self.sign_the_rest(old, new, &mut signatures)?;
            let unsigned = signatures.ids.iter().zip(&signatures.new).filter(|it| it.1.is_none());
            let skipped = Vec::from_iter(unsigned.map(|(id, _)| rows::version_location(*id)));
            let resigned = signatures.ids.len() - skipped.len();
            let rotation = Rotation { resigned, skipped, ..Rotation::default() };
            let switch = Switch {
                signatures: signatures.clone(),
                from: fingerprint(old),
                to: fingerprint(new),
                record: rotation.record(self.clock.now(), by),
                auditor: self.auditor.clone(),
            };
            let switched = self.database.wait_long(|client| async move {
                match switch.commit(client).await {
                    Err(fault) if is_lock_timeout(&fault) => Err(refused(Refusal::Busy).into()),
                    switched => switched,
                }
            })?;
            if switched {
                return self.catch_up().map(|()| rotation);
            }
        }
        Err(refused(Refusal::Busy))
    }

    fn sign_the_rest(
        &self,
        old: &Key,
        new: &Key,
        signatures: &mut Signatures,
    ) -> Result<(), Fault> {
        let others = self.query(OTHERS, [Box::new(signatures.ids.clone())])?;
        let (mut batch, mut bytes) = (Vec::<i64>::new(), 0);
        for (at, other) in others.iter().enumerate() {
            batch.push(other.try_get(0)?);
            bytes += other.try_get::<_, i64>(1)?;
            if bytes < BATCH_BYTES && at + 1 < others.len() {
                continue;
            }
            for row in self.query(READ, [Box::new(std::mem::take(&mut batch))])? {
                let mut version = VersionRow::read(&row)?;
                let signature = version.signature.take().unwrap_or_default();
                signatures.ids.push(version.id);
                let bundle = version.into_bundle().ok().filter(|it| it.verify(old, &signature));
                signatures.new.push(bundle.map(|bundle| bundle.sign(new).into_bytes()));
            }
            bytes = 0;
        }
        Ok(())
    }
}

/// The change from one signing key to another.
struct Switch {
    signatures: Signatures,
    from: String,
    to: String,
    record: Record,
    auditor: Auditor,
}

impl Switch {
    /// False, with nothing changed, if there are versions that it has no signature for.
    async fn commit(self, mut client: Client) -> Result<bool, Fault> {
        let Signatures { ids, new } = &self.signatures;
        let transaction = client.transaction().await?;
        lock(&transaction, Wait::Patiently).await?;
        let in_force: String =
            transaction.query_one(keys::SIGNING_FINGERPRINT, &[]).await?.try_get(0)?;
        if in_force != self.from {
            let error = Error::usage("another node has rotated the key meanwhile");
            return Err(error.hint("run `neuron rotate-key` again").into());
        }
        if !query(&transaction, OTHERS, &[ids]).await?.is_empty() {
            return Ok(false);
        }
        query(&transaction, REPLACE, &[ids, new]).await?;
        let record_key = "UPDATE key_fingerprints SET fingerprint = $1 WHERE file = 'neuron.key'";
        query(&transaction, record_key, &[&self.to]).await?;
        for event in Vec::from_iter(self.record.entries()) {
            self.auditor.append(&transaction, event).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }
}
