//! A proposal as its approver sees it. Every channel draws the same [`Review`].

mod changes;
mod code;
mod display;
mod input;
mod stored;
mod text;
mod words;

use jiff::tz::TimeZone;
use neuron_core::text::excerpt;
use neuron_core::{Digest, Effect, Json, Result, SCRIPT};
use neuron_files::Preview;
use neuron_governance::{Offer, Proposal, ProposalKind, Review as Stored};
use neuron_policy::{Language, PROMPTS, Reversibility, Risk, describe};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::display::{Block, BlockKind, Display, Line, Section, SectionKind, Tone};
pub(crate) use self::stored::{changes_of, propose, reads_staged_files, waiting_change};
pub use self::text::Extent;
pub use self::words::REVIEW_MESSAGES;
use self::words::Words;
use crate::Host;

/// Starts the version of a whole review, so that an answer tells which review it follows.
const WHOLE: &str = "w";
/// A longer title is shortened, and repeated whole among the details.
const MAX_TITLE_CHARS: usize = 480;
/// A title names this many effects.
const EFFECTS_IN_TITLE: usize = 6;

/// A pending proposal with all that a person needs to decide it. Never show it to the agent.
#[derive(Clone, Debug, Serialize)]
pub struct Review {
    /// What anyone concerned sees.
    #[serde(flatten)]
    pub proposal: Proposal,
    /// Names what this review shows. An answer passes it back in [`Seen`](crate::Seen).
    pub version: String,
    /// Whether nothing is masked, and the diffs are as long as the host can make them.
    pub whole: bool,
    /// Whether the whole review would show more.
    pub has_more: bool,
    /// What a yes covers although it is masked, cut or unreadable here.
    pub hidden: Vec<String>,
    /// The answers that it takes, in the order of a menu.
    pub offers: Vec<Offer>,
    /// The summary and the details, in the instance's language.
    pub display: Display,
    /// The call's whole input, with its secrets masked unless the review is whole.
    pub input: Json,
    /// The data behind the display: a [`Preview`](crate::Preview), `sources` and `install`.
    pub preview: Value,
    /// The language of its words.
    #[serde(skip)]
    pub language: Language,
    /// For an install: the version that it replaces, if any.
    #[serde(skip)]
    pub(crate) replaces: Option<Digest>,
    /// Whether that is no longer the version that was installed when it was proposed.
    #[serde(skip)]
    pub(crate) is_overtaken: bool,
}

/// A review while its parts are gathered.
struct Draft<'a> {
    host: &'a Host,
    words: Words,
    whole: bool,
    display: Display,
    hidden: Vec<String>,
    has_more: bool,
    replaces: Option<Digest>,
    is_overtaken: bool,
}

impl Review {
    /// `files` is what [`changes_of`] gives on the proposal's node. It waits on the disk.
    pub(crate) fn of(
        host: &Host,
        stored: Stored,
        files: Option<Preview>,
        language: Language,
        whole: bool,
    ) -> Result<Self> {
        let bundle = stored::bundle(&stored)?;
        let is_by_agent = stored::is_by_agent(&stored);
        let Stored { mut proposal, mut preview, payload, .. } = stored;
        let (display, hidden, has_more, replaces, is_overtaken) = Default::default();
        let words = Words(language);
        let mut draft =
            Draft { host, words, whole, display, hidden, has_more, replaces, is_overtaken };

        if let Some(name) = preview["called_by"].as_str().filter(|name| *name != proposal.neuron) {
            draft
                .display
                .summary
                .push(Tone::Plain.line(words.fill("called_by", &[("name", name)])));
        }
        if let Some(files) = &files {
            proposal.risk = files.summary.as_ref().map_or(proposal.risk, changes::risk);
            draft.add_title_of_change(&proposal, is_by_agent);
            draft.display.add_changes(files, words);
            draft.hidden.extend(changes::hidden(files, words));
            draft.has_more = changes::has_more(files);
            if let Value::Object(fields) = json!(files) {
                fields.into_iter().for_each(|(name, value)| preview[name] = value);
            }
        } else {
            draft.add_title(&proposal);
        }
        draft.add_requests_sent(&proposal.requests_sent);
        let input = payload["input"].as_str().unwrap_or("{}");
        let input = if let Some(bundle) = &bundle {
            draft.add_install(bundle, &mut preview)?;
            if let Some(first_input) = payload["options"]["first_input"].as_str() {
                draft.add_input(words.say("section.first_input"), first_input);
            }
            Json::parse(input)?
        } else {
            // When a change is asked about, the code has already run. So whatever is hidden in the
            // code or the input is not part of what a yes covers.
            let hidden_so_far = draft.hidden.len();
            draft.add_script(&preview["sources"]);
            let input = draft.add_input(words.prompt("prompt.input"), input);
            if files.is_some() {
                draft.hidden.truncate(hidden_so_far);
            }
            input
        };
        draft.add_stakes(&proposal);

        let Draft { mut display, hidden, has_more, replaces, is_overtaken, .. } = draft;
        display.summary.extend(hidden.iter().map(|it| Tone::Warn.line(format!("⚠ {it}"))));
        let offers = proposal.offers(language);
        let state = json!([proposal.id, whole, replaces, hidden, offers]).to_string();
        let [a, b, c, d, ..] = host.0.input_key.mac("review", state.as_bytes());
        let kind = if whole { WHOLE } else { "s" };
        let version = format!("{kind}{:08x}", u32::from_be_bytes([a, b, c, d]));
        Ok(Self {
            proposal,
            version,
            whole,
            has_more: has_more && !whole,
            hidden,
            offers,
            display,
            input,
            preview,
            language,
            replaces,
            is_overtaken,
        })
    }

    /// Whether `version` is that of a whole review.
    pub fn is_whole_version(version: &str) -> bool {
        version.starts_with(WHOLE)
    }

    /// The display as plain text.
    pub fn text(&self, extent: Extent) -> String {
        self.display.text(extent, self.language)
    }

    /// Whether that text leaves out any line of the display.
    pub fn is_folded(&self, extent: Extent) -> bool {
        self.display.write_lines(extent, self.language, |_, _| {})
    }

    /// A message of [`REVIEW_MESSAGES`] in this review's language, such as `choice.whole`.
    pub fn say(&self, key: &str) -> String {
        Words(self.language).say(key)
    }

    /// When it expires, by this machine's time zone.
    pub fn expiry(&self) -> String {
        let expiry = self.proposal.expires_at.to_zoned_datetime(TimeZone::system());
        let time = expiry.strftime("%Y-%m-%d %H:%M %Z").to_string();
        PROMPTS.text(self.language, "prompt.expires", &[("time", &time)])
    }
}

impl Draft<'_> {
    /// The counts that follow say more than the list of paths in the proposal's own summary.
    fn add_title_of_change(&mut self, proposal: &Proposal, is_by_agent: bool) {
        let sender = match is_by_agent {
            true => stored::agent_of(&proposal.sender, self.words.0),
            false => proposal.sender.clone(),
        };
        let key = if proposal.kind == ProposalKind::Undo { "title.undo" } else { "title.commit" };
        let name = match &*proposal.neuron {
            SCRIPT => self.words.say("a_script"),
            name => name.to_owned(),
        };
        self.display.title = self.words.fill(key, &[("sender", &sender), ("name", &name)]);
    }

    fn add_title(&mut self, Proposal { summary, effects, first_call, .. }: &Proposal) {
        self.display.title = excerpt(summary, MAX_TITLE_CHARS).into_owned();
        if self.display.title != *summary {
            self.add_list(self.words.say("section.request"), std::slice::from_ref(summary));
            // A long path must not push the other effects off the first screen.
            let mut all = Vec::from_iter(effects.iter().chain(first_call));
            all.sort_by_key(|effect| !matches!(effect, Effect::Flow(_) | Effect::HttpWrite(_)));
            for effect in all.into_iter().take(EFFECTS_IN_TITLE) {
                let words = describe(self.words.0, effect);
                let line = format!("• {}", excerpt(&words, MAX_TITLE_CHARS / 2));
                self.display.summary.push(Tone::Warn.line(line));
            }
        }
        for (title, effects) in [("section.effects", effects), ("section.first_call", first_call)] {
            if effects.len() > EFFECTS_IN_TITLE {
                let words = self.words;
                let described: Vec<_> = effects.iter().map(|it| describe(words.0, it)).collect();
                self.add_list(words.say(title), &described);
            }
        }
    }

    fn add_requests_sent(&mut self, requests: &[String]) {
        let (title, first) =
            (self.words.prompt("prompt.already_sent"), self.words.first_few(requests));
        if !requests.is_empty() {
            self.display.summary.push(Tone::Warn.line(format!("{title}: {first}")));
            if first != requests.join(", ") {
                self.add_list(title, requests);
            }
        }
    }

    fn add_list(&mut self, title: String, items: &[String]) {
        let lines: Vec<_> = items.iter().map(|item| neuron_core::text::visible(item)).collect();
        let section = Section::new(SectionKind::List, title).with_text(lines.join("\n"), None);
        self.display.sections.push(section);
    }

    fn add_stakes(&mut self, proposal: &Proposal) {
        let Proposal { kind, risk, reversibility, effects, .. } = proposal;
        let words = self.words;
        let only_reads = effects.iter().all(|effect| matches!(effect, Effect::FsRead(_)));
        let plainly = words.prompt(&format!("reversibility.{reversibility}"));
        let undoing = match (kind, reversibility) {
            (ProposalKind::Install, _) => Tone::Warn.line(words.say("undo.install")),
            (ProposalKind::Undo, _) => Tone::Warn.line(words.say("undo.undo")),
            // Proposals from the first release call a fetch reversible, which it is not.
            _ if effects.iter().any(|effect| matches!(effect, Effect::Http(_))) => {
                Tone::Warn.line(words.prompt("reversibility.irreversible"))
            }
            (_, Reversibility::Reversible) if only_reads => Tone::Good.line(words.say("undo.read")),
            (_, Reversibility::Reversible) => Tone::Good.line(plainly),
            (_, Reversibility::ReversibleWithCost) => Tone::Warn.line(plainly),
            (_, Reversibility::Irreversible) => Tone::Bad.line(plainly),
        };
        let tone = match risk {
            Risk::Low => Tone::Good,
            Risk::Medium => Tone::Warn,
            Risk::High => Tone::Bad,
        };
        self.display.stakes = vec![tone.line(words.prompt(&format!("risk.{risk}"))), undoing];
    }
}
