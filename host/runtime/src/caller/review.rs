//! Showing a proposal, and the rule that an answer fits what was shown.

use neuron_core::birth::Content;
use neuron_core::{Digest, Error, ErrorClass, Image, Result, Role};
use neuron_files::Preview;
use neuron_governance::{Answer, Proposal};
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::nodes::Act;
use crate::review::{Review, changes_of, reads_staged_files, waiting_change};

/// How many of a proposal's effects an agent is told.
const MAX_EFFECTS_FOR_AGENT: usize = 20;

/// What a person had before them when they answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// The [`Review::version`] that was on screen. Without one, it is the proposal as it was made.
    pub version: Option<String>,
    /// They were told what is [hidden](Review::hidden), and approve all the same.
    #[serde(default)]
    pub unseen: bool,
}

impl Seen {
    /// For a yes to a proposal as it was made, whatever is hidden in it.
    pub const UNSEEN: Self = Self { version: None, unseen: true };

    /// For an answer to this review.
    pub fn of(review: &Review) -> Self {
        Self { version: Some(review.version.clone()), unseen: false }
    }
}

impl Review {
    /// Whether this answer is refused unless it comes with [`Seen::unseen`].
    pub fn needs_confirming(&self, answer: Answer) -> bool {
        answer.approves() && !self.hidden.is_empty()
    }
}

impl Caller {
    /// Approver: a pending proposal with its summary, its input, and its diff or sources.
    pub async fn review(&self, id: &str, sender: Option<&str>) -> Result<Review> {
        self.review_as(id, sender, false).await
    }

    /// As [`Caller::review`]. A `whole` review masks nothing, and lists and diffs far more.
    pub async fn review_as(&self, id: &str, sender: Option<&str>, whole: bool) -> Result<Review> {
        self.authorize(Role::Approver).await?;
        let stored = self.host.0.governance.review(id, self.scope(sender)?).await?;
        let language = self.language().await?;
        let elsewhere = match self.host.other_node(stored.proposal.node.as_deref()) {
            Some(node) if reads_staged_files(&stored, whole) => {
                Some(self.forward(node, Act::Preview { id: id.to_owned(), whole }).await?)
            }
            _ => None,
        };
        let review = move |host: &crate::Host| {
            let files = elsewhere.map_or_else(|| changes_of(host, &stored, whole), Ok)?;
            Review::of(host, stored, files, language, whole)
        };
        self.stop.guard(self.host.blocking_for(&self.actor().name, review)).await
    }

    /// The part of a review that another node cannot make without this one's files.
    pub(super) async fn preview_here(&self, id: &str, whole: bool) -> Result<Option<Preview>> {
        self.authorize(Role::Approver).await?;
        let stored = self.host.0.governance.review(id, self.scope(None)?).await?;
        self.query(Role::Approver, move |host| changes_of(host, &stored, whole)).await
    }

    /// Approver: the image that a proposal puts at `path` or, unless `after`, takes from there.
    pub async fn review_image(&self, id: &str, path: String, after: bool) -> Result<Image> {
        self.authorize(Role::Approver).await?;
        let stored = self.host.0.governance.review(id, self.scope(None)?).await?;
        if let Some(node) = self.host.other_node(stored.proposal.node.as_deref()) {
            let act = Act::Image { id: id.to_owned(), path, after };
            let bytes = self.forward::<Content>(node, act).await?.bytes(None)?.into_owned();
            return Image::new(bytes).ok_or_else(|| Error::host("the other node sent no image"));
        }
        self.query(Role::Approver, move |host| {
            let no_files = || Error::not_found("the proposal changes no file");
            host.0.ledger.image(waiting_change(&stored).ok_or_else(no_files)?, &path, after)
        })
        .await
    }

    /// The same caller, whose next [answer](Caller::answer) follows what `seen` describes.
    #[must_use]
    pub fn having_seen(&self, seen: Seen) -> Self {
        Self { seen, ..self.clone() }
    }

    /// Refuses an answer to something that has changed (`conflict`), and a yes to something hidden
    /// (`approval`). For a yes to an install, it gives the digest that the person saw replaced.
    pub(super) async fn check_seen(&self, id: &str, answer: Answer) -> Result<Option<Digest>> {
        let Seen { version, unseen } = &self.seen;
        if version.is_none() && !answer.approves() {
            return Ok(None);
        }
        let whole = version.as_deref().is_some_and(Review::is_whole_version);
        let review = match self.review_as(id, Some(self.sender()), whole).await {
            Ok(review) => review,
            // A closed or foreign proposal is left to `answer`, which refuses and audits it.
            Err(_) if self.is_unanswerable(id).await => return Ok(None),
            // A no must be possible while the node with the staged files is gone.
            Err(Error { class: ErrorClass::Unavailable, .. }) if !answer.approves() => {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        if version.as_ref().map_or(review.is_overtaken, |version| *version != review.version) {
            let message = format!("the proposal `{id}` has changed since it was shown");
            return Err(Error::new(ErrorClass::Conflict, message)
                .hint("review it again, and answer with that review's `version`"));
        }
        if review.needs_confirming(answer) && !unseen {
            let hidden = review.hidden.join("; ");
            let message = format!("the proposal `{id}` holds something unseen: {hidden}");
            return Err(Error::new(ErrorClass::Approval, message).hint(
                "open the whole review and answer with its `version`, or approve it with `unseen`",
            ));
        }
        Ok(review.replaces)
    }

    async fn is_unanswerable(&self, id: &str) -> bool {
        let stored = self.host.0.governance.review(id, Some(self.sender())).await;
        stored
            .is_err_and(|error| matches!(error.class, ErrorClass::Approval | ErrorClass::NotFound))
    }

    /// A proposal as this caller is told of it.
    pub(super) fn brief(&self, mut proposal: Proposal) -> Proposal {
        if self.actor().role == Role::Agent {
            shorten(&mut proposal);
        }
        proposal
    }
}

/// Keeps a proposal of thousands of paths from flooding a model.
pub(crate) fn shorten(proposal: &mut Proposal) {
    proposal.effects_omitted += proposal.effects.len().saturating_sub(MAX_EFFECTS_FOR_AGENT);
    proposal.effects.truncate(MAX_EFFECTS_FOR_AGENT);
}
