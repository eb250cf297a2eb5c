//! Bearer tokens, each of which fixes who its holder is and what they may do.

use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Actor, Error, ErrorClass, Result, Role, text};
use neuron_policy::{Autonomy, Call};
use neuron_store::{Change, TokenHash};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::report::traced;
use crate::standing::read_stored;
use crate::{Governance, random};

/// Lets people and secret scanners tell a token when they see one.
const PREFIX: &str = "nht_";
const MAX_SENDER_BYTES: usize = 128;

/// What a new token is to stand for.
#[derive(Clone, Debug)]
pub struct TokenSpec {
    /// The sender of all that is done with it.
    pub sender: String,
    /// Who holds it: an agent or an approver.
    pub role: Role,
    /// Its level; otherwise the policy's for this sender.
    pub autonomy: Option<Autonomy>,
    /// Whether its MCP client is trusted to put an ask to the person.
    pub elicitation: bool,
}

/// What a token stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenInfo {
    /// Names it for revocation. It is no part of the token.
    pub id: String,
    /// The sender of all that is done with it.
    pub sender: String,
    /// Who holds it.
    pub role: Role,
    /// Its level; otherwise the policy's for this sender.
    pub autonomy: Option<Autonomy>,
    /// Whether its MCP client is trusted to put an ask to the person.
    pub elicitation: bool,
    /// When it was made.
    pub created_at: Timestamp,
}

/// A token that was just made. This is the only time that its text is known.
#[derive(Serialize)]
pub struct NewToken {
    /// The secret.
    pub token: String,
    /// What it stands for.
    #[serde(flatten)]
    pub info: TokenInfo,
}

impl Governance {
    /// Makes a token, of which only a hash is stored.
    pub async fn create_token(&self, spec: TokenSpec, by: &Actor) -> Result<NewToken> {
        let TokenSpec { sender, role, autonomy, elicitation } = spec;
        if role == Role::Operator {
            return Err(Error::usage("no token may have the operator's role")
                .hint("use `agent` or `approver`"));
        }
        let is_plain = sender.trim() == sender && text::visible(&sender) == sender;
        if sender.is_empty() || sender.len() > MAX_SENDER_BYTES || !is_plain {
            let message =
                format!("`{}` cannot name a sender", text::visible(&text::excerpt(&sender, 64)));
            let hint = format!(
                "use 1 to {MAX_SENDER_BYTES} bytes of visible text, with no space at either end"
            );
            return Err(Error::usage(message).hint(hint));
        }
        let info = TokenInfo {
            id: random::id()?,
            sender,
            role,
            autonomy,
            elicitation,
            created_at: self.now(),
        };
        let token = format!("{PREFIX}{}", random::hex_of::<32>()?);
        let (id, hash) = (info.id.clone(), TokenHash::of(&token));
        let entry = self.act("token.created", by).detail(json!(info));
        self.store().change(Change::AddToken { id, hash, info: json!(info) }, entry).await?;
        Ok(NewToken { token, info })
    }

    /// The tokens that are valid, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.stored_standing()
            .await?
            .tokens
            .into_iter()
            .map(|(_, info)| read_stored(info))
            .collect()
    }

    /// Ends a token. Running servers refuse it from their next decision.
    pub async fn revoke_token(&self, id: &str, by: &Actor) -> Result<()> {
        if let Some(info) = self.tokens().await?.into_iter().find(|info| info.id == id) {
            let entry = self.act("token.revoked", by).detail(json!(info));
            if self.store().change(Change::RemoveToken(info.id), entry).await? {
                return Ok(());
            }
        }
        // The id is not repeated: it may be a token, given by mistake.
        Err(Error::not_found("no token has that id").hint("`neuron token list` shows the ids"))
    }

    /// What a token stands for, if it is valid.
    pub async fn authenticate(&self, bearer: &str) -> Result<Option<Arc<TokenInfo>>> {
        let (hash, seen) = (TokenHash::of(bearer), self.revision());
        let mut found = self.standing().await?.tokens.get(&hash).cloned();
        // Another node may have made it a moment ago.
        if found.is_none() && self.has_changed_since(seen.as_ref()).await? {
            found = self.standing().await?.tokens.get(&hash).cloned();
        }
        Ok(found.filter(|info| info.role != Role::Operator))
    }

    /// Whether the token with this id has not been revoked.
    pub async fn token_is_valid(&self, id: &str) -> Result<bool> {
        Ok(self.standing().await?.has_token(id))
    }

    /// Audits, and returns the error for, a call whose token was revoked after the call arrived.
    pub(crate) async fn refuse_revoked(&self, id: &str, call: &Call<'_>) -> Error {
        let reason = "the caller's token has been revoked";
        if let Some(entry) = self.routine_entry("policy.denied", call.sender).await {
            let detail = json!({ "token": id, "reason": reason });
            self.record_or_log(traced(entry, call.trace).neuron(call.target.name).detail(detail))
                .await;
        }
        Error::new(ErrorClass::Policy, reason).hint("ask the operator for a new token")
    }
}
