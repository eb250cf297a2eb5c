//! What people allowed beyond one call: batches and grants.

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Actor, Digest, Effect, Error, Result, server_tool};
use neuron_policy::{ANSWERS, Consent, GrantKind, Language, describe};
use neuron_store::{Change, NewGrant};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::report::listed;
use crate::standing::read_stored;
use crate::{Governance, random};

/// How long a batch lasts.
pub(crate) const BATCH: SignedDuration = SignedDuration::from_mins(10);
/// The longest that a grant for a session lasts, since the end of some sessions is never seen.
pub(crate) const SESSION: SignedDuration = SignedDuration::from_hours(12);
/// The `neuron` of a grant for all code.
pub(crate) const ALL_CODE: &str = "*";

/// A batch, or a grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantInfo {
    /// Names it for revocation.
    pub id: String,
    /// What it covers.
    #[serde(default = "kind_of_first_release")]
    pub kind: GrantKind,
    /// Whose calls it covers.
    pub sender: String,
    /// The one session in which it holds, if it does not hold in all.
    #[serde(default)]
    pub session: Option<String>,
    /// The neuron or tool, or `*` for all code.
    pub neuron: String,
    /// The versions of all neurons that the call could reach.
    pub digests: Vec<Digest>,
    /// What it permits.
    pub effects: Vec<Effect>,
    /// When it was given.
    pub created_at: Timestamp,
    /// When it ends; a standing grant has no end.
    pub expires_at: Option<Timestamp>,
}

fn kind_of_first_release() -> GrantKind {
    GrantKind::Shown
}

/// What a revocation did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Revoked {
    /// The grant that was named.
    pub id: String,
    /// The other grants that allowed the same code the same things, and so were revoked with it.
    pub also_ended: Vec<String>,
    /// The grants that stay in force and still allow that code some of those things.
    pub still_allowed_by: Vec<GrantInfo>,
}

impl GrantInfo {
    /// Who may do what, and until when, as one sentence.
    pub fn describe(&self, language: Language) -> String {
        let time = self.expires_at.map(|end| format!("{end:.0}"));
        self.sentence(language, time.map(|time| ("until.time", "time", time)))
    }

    /// The same for a grant that is not given yet, and so has a length but no end.
    pub(crate) fn describe_offer(&self, language: Language) -> String {
        let length = self.expires_at.map(|end| end.duration_since(self.created_at).as_mins());
        self.sentence(language, length.map(|it| ("until.minutes", "minutes", it.to_string())))
    }

    fn sentence(&self, language: Language, end: Option<(&str, &str, String)>) -> String {
        let (key, slot, value) = match end {
            _ if self.session.is_some() => {
                ("until.session", "hours", SESSION.as_hours().to_string())
            }
            Some(end) => end,
            None => ("until.revoked", "", String::new()),
        };
        let until = ANSWERS.text(language, key, &[(slot, &value)]);
        let effects = describe_all(language, &self.effects, self.kind != GrantKind::Shown);
        let key = match self.kind {
            // A grant for another server's tool is bound to the code that uses it, as the tool has
            // no versions.
            _ if server_tool(&self.neuron).is_some() => "grant.asker",
            GrantKind::Shown | GrantKind::Neuron => "grant.neuron",
            GrantKind::AllCode => "grant.all",
            GrantKind::FirstCall => "grant.first_call",
        };
        let (name, sender) = (&*self.neuron, &*self.sender);
        let values = [("name", name), ("sender", sender), ("until", &until), ("effects", &effects)];
        ANSWERS.text(language, key, &values)
    }

    /// The grant with a new id, ready to be stored.
    pub(crate) fn issue(self) -> Result<NewGrant> {
        let terms = Self { id: random::id()?, ..self };
        let (id, sender, expires_at) = (terms.id.clone(), terms.sender.clone(), terms.expires_at);
        Ok(NewGrant { id, sender, expires_at, terms: json!(terms) })
    }

    fn is_for_code_of(&self, other: &Self) -> bool {
        let within = |a: &Self, b: &Self| a.digests.iter().all(|digest| b.digests.contains(digest));
        self.neuron == other.neuron && within(self, other) && within(other, self)
    }

    fn permits(&self, effect: &Effect) -> bool {
        self.effects.iter().any(|own| own.covers(effect))
    }
}

impl From<GrantInfo> for Consent {
    fn from(grant: GrantInfo) -> Self {
        let GrantInfo { id, kind, sender, session, neuron: name, digests, effects, .. } = grant;
        let (given_at, expires_at) = (grant.created_at, grant.expires_at);
        Self { id, kind, sender, session, name, digests, effects, given_at, expires_at }
    }
}

/// The effects in a person's words. With `are_added`, they are a grant's additions to a proposal,
/// and all are named. Otherwise only the first few are, since the review lists them all.
pub(crate) fn describe_all(language: Language, effects: &[Effect], are_added: bool) -> String {
    const MAX_REPEATED: usize = 6;
    let word = |effect: &Effect| match effect {
        Effect::FsWrite(path) if are_added => {
            ANSWERS.text(language, "grant.change", &[("target", &path.to_string_lossy())])
        }
        other => describe(language, other),
    };
    let named = if are_added { effects.len() } else { effects.len().min(MAX_REPEATED) };
    let shown = effects[..named].iter().map(word).collect::<Vec<_>>().join("; ");
    match effects.len() - named {
        0 => shown,
        more => {
            let values = [("shown", &*shown), ("count", &more.to_string())];
            neuron_policy::PROMPTS.text(language, "summary.more", &values)
        }
    }
}

impl Governance {
    /// The batches and grants of `sender`, or of everyone, that have not expired.
    pub async fn grants(&self, sender: Option<&str>) -> Result<Vec<GrantInfo>> {
        let stored = self.stored_standing().await?.grants;
        let mut grants: Vec<GrantInfo> =
            stored.into_iter().map(read_stored).collect::<Result<_>>()?;
        let now = self.now();
        grants.retain(|grant| {
            sender.is_none_or(|sender| sender == grant.sender)
                && grant.expires_at.is_none_or(|end| now < end)
        });
        Ok(grants)
    }

    /// Allows all code of `sender` these folders, hosts and pairs, until the grant is revoked.
    pub async fn grant(&self, sender: &str, effects: Vec<Effect>, by: &Actor) -> Result<GrantInfo> {
        let is_place = |effect: &&Effect| {
            effect.path().is_some()
                || matches!(effect, Effect::Http(_) | Effect::Secret(_) | Effect::Flow(_))
        };
        if let Some(other) = effects.iter().find(|effect| !is_place(effect)) {
            return Err(Error::usage(format!("`{other}` cannot be granted to all code"))
                .hint("name `fs-read:`, `fs-write:`, `http:`, `secret:` or `flow:` effects"));
        }
        let terms = GrantInfo {
            id: String::new(),
            kind: GrantKind::AllCode,
            sender: sender.to_owned(),
            session: None,
            neuron: ALL_CODE.to_owned(),
            digests: Vec::new(),
            effects,
            created_at: self.now(),
            expires_at: None,
        };
        let new = terms.clone().issue()?;
        let grant = GrantInfo { id: new.id.clone(), ..terms };
        let detail =
            json!({ "sender": sender, "grant": grant.id, "effects": listed(&grant.effects) });
        let entry = self.act("approval.grant.added", by).detail(detail);
        self.store().change(Change::AddGrant(new), entry).await?;
        Ok(grant)
    }

    /// Ends a batch or a grant of `sender`, or of anyone, and any other that allows the same code
    /// the same.
    pub async fn revoke_grant(
        &self,
        id: &str,
        sender: Option<&str>,
        by: &Actor,
    ) -> Result<Revoked> {
        let mut others = self.grants(sender).await?;
        let missing = || {
            Error::not_found(format!("there is no grant `{id}`"))
                .hint("`neuron approvals grants` lists them")
        };
        let grant = others.extract_if(.., |grant| grant.id == id).next().ok_or_else(missing)?;
        others.retain(|other| other.sender == grant.sender);
        let is_twin = |other: &mut GrantInfo| {
            other.is_for_code_of(&grant)
                && (grant.effects.iter().all(|effect| other.permits(effect))
                    || other.effects.iter().all(|effect| grant.permits(effect)))
        };
        let also_ended: Vec<_> = others.extract_if(.., is_twin).map(|twin| twin.id).collect();
        others.retain(|other| {
            let shares_code = other.is_for_code_of(&grant)
                || [other.kind, grant.kind].contains(&GrantKind::AllCode);
            shares_code
                && (grant.effects.iter().any(|effect| other.permits(effect))
                    || other.effects.iter().any(|effect| grant.permits(effect)))
        });

        let entry = self.act("approval.grant.revoked", by).neuron(&grant.neuron).detail(json!({
            "sender": grant.sender,
            "grant": id,
            "effects": listed(&grant.effects),
            "also_ended": also_ended,
        }));
        let ids = also_ended.iter().cloned().chain([grant.id]).collect();
        match self.store().change(Change::RemoveGrants(ids), entry).await? {
            true => Ok(Revoked { id: id.to_owned(), also_ended, still_allowed_by: others }),
            false => Err(missing()),
        }
    }

    /// Removes grants that can cover no more calls, for this reason.
    pub async fn end_grants(&self, ids: Vec<String>, reason: &str, by: &Actor) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let detail = json!({ "grants": ids, "reason": reason });
        let entry = self.act("approval.grant.ended", by).detail(detail);
        self.store().change(Change::RemoveGrants(ids), entry).await.map(drop)
    }
}
