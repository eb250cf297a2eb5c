//! Bearer tokens, each of which fixes who its holder is and what they may do.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Error, Result, text};
use neuron_policy::Autonomy;
use neuron_store::{AuditEvent, TokenHash};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Governance, random};

/// Lets people and secret scanners tell a token when they see one.
const PREFIX: &str = "nht_";
const MAX_SENDER_BYTES: usize = 128;

/// Looking a hash up tells a timing attacker nothing about any token.
pub(crate) type KnownTokens = HashMap<TokenHash, Arc<TokenInfo>>;

/// Who holds a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A model. It calls, and can never approve, grant or edit policy.
    Agent,
    /// The person behind the sender, who answers its proposals.
    Approver,
}

/// What a new token is to stand for.
#[derive(Clone, Debug)]
pub struct TokenSpec {
    /// The sender of all that is done with it.
    pub sender: String,
    /// Who holds it.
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
    pub fn create_token(&self, spec: TokenSpec, by: &str) -> Result<NewToken> {
        let TokenSpec { sender, role, autonomy, elicitation } = spec;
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
        self.record(
            AuditEvent::new("token.created", info.created_at).sender(by).detail(json!(info)),
        )?;
        self.tokens.add(&info.id, TokenHash::of(&token), &info)?;
        Ok(NewToken { token, info })
    }

    /// The tokens that are valid, oldest first.
    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        Ok(self.tokens.load()?.into_iter().map(|(_, info)| info).collect())
    }

    /// Ends a token. Running servers refuse it from their next request.
    pub fn revoke_token(&self, id: &str, by: &str) -> Result<()> {
        // The id is not repeated: it may be a token, given by mistake.
        let info: TokenInfo = self.tokens.remove(id)?.ok_or_else(|| {
            Error::not_found("no token has that id").hint("`neuron token list` shows the ids")
        })?;
        self.record(AuditEvent::new("token.revoked", self.now()).sender(by).detail(json!(info)))
    }

    /// What a token stands for, if it is valid.
    pub fn authenticate(&self, bearer: &str) -> Result<Option<Arc<TokenInfo>>> {
        let load = || {
            Ok(self.tokens.load()?.into_iter().map(|(hash, info)| (hash, Arc::new(info))).collect())
        };
        let known = self.known_tokens.get_or_load(self.tokens.generation()?, load)?;
        Ok(known.get(&TokenHash::of(bearer)).cloned())
    }

    /// As [`Governance::authenticate`], or none if the tokens must be loaded first.
    pub fn try_authenticate(&self, bearer: &str) -> Option<Option<Arc<TokenInfo>>> {
        let known = self.known_tokens.get(self.tokens.generation().ok()?)?;
        Some(known.get(&TokenHash::of(bearer)).cloned())
    }
}
