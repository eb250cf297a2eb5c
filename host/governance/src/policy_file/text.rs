//! Editing the policy as text.

use neuron_core::{Actor, Error, ErrorClass, Result, text};
use serde::Serialize;
use serde_json::json;

use crate::Governance;

/// The policy as it stands, whether or not it parses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PolicyText {
    /// Empty if none was ever written.
    pub text: String,
    /// Names this text, for [`Governance::save_policy`].
    pub revision: String,
}

impl Governance {
    /// The policy's text.
    pub async fn policy_text(&self) -> Result<PolicyText> {
        let bytes = self.setup.policy.read(None).await?.text?;
        let revision = self.setup.revision(&bytes);
        Ok(PolicyText { text: text::decode(&bytes)?.into_owned(), revision })
    }

    /// Says what is wrong with a policy, and on which line.
    pub fn check_policy(&self, text: &str) -> Result<()> {
        self.setup.parse(text.as_bytes()).map(drop)
    }

    /// Replaces the policy, if `text` is valid and the policy is still the revision `based_on`.
    /// It gives the new revision.
    pub async fn save_policy(
        &self,
        text: &str,
        based_on: Option<&str>,
        by: &Actor,
    ) -> Result<String> {
        let text = text.as_bytes().to_vec();
        let text = self.blocking(move |setup| setup.parse(&text).map(|_| text)).await?;
        let changed = || {
            Error::new(ErrorClass::Conflict, "the policy has changed since this edit began")
                .hint("load it again and repeat the edit")
        };
        let mut expected = None;
        if let Some(based_on) = based_on {
            let current = self.setup.policy.read(None).await?.text?;
            if self.setup.revision(&current) != based_on {
                return Err(changed());
            }
            expected = Some(current);
        }
        let revision = self.setup.revision(&text);
        let entry = self.act("policy.saved", by).detail(json!({ "revision": revision }));
        let is_saved = self.setup.policy.replace(text, expected, entry).await?;
        if is_saved { Ok(revision) } else { Err(changed()) }
    }
}
