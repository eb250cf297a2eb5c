//! Finding the neurons that a sender can call.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use neuron_core::{
    Capability, Effect, Error, ErrorClass, Json, ListedInput, Manifest, Result, Role, text,
};
use neuron_policy::{Call, Need, Stage};
use neuron_registry::journal::Totals;
use neuron_registry::{Neuron, Status};
use serde::Serialize;
use serde_json::{Value, json};

use super::Caller;
use crate::call::{CallTree, Callable, Target};
use crate::request::Request;
use crate::{CallOptions, Host, contract};

/// A search passes over at most this many matches that the sender may not call.
const MAX_DENIED_MATCHES: usize = 256;
const MAX_PURPOSE_CHARS: usize = 2000;

/// A neuron as a model's tool. The flags cover all that it can reach through `may_call`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolDefinition {
    /// The neuron's name.
    pub name: String,
    /// Its purpose, and what the input schema cannot say.
    pub description: String,
    /// The input's schema, in the form that every client accepts. Its `type` is always `object`.
    pub input_schema: Value,
    /// The result's schema, in the form that every client accepts.
    pub output_schema: Value,
    /// It changes nothing, not even its own store.
    pub read_only: bool,
    /// It can overwrite or remove something beyond its own store.
    pub destructive: bool,
    /// It can reach the network or a tool of the runtime.
    pub open_world: bool,
}

/// What a search found.
#[derive(Clone, Debug)]
pub struct Found {
    /// The best fit first.
    pub neurons: Vec<ToolDefinition>,
    /// Whether a higher limit may find more.
    pub has_more: bool,
}

/// What a sender may know about a neuron that it can call.
#[derive(Clone, Debug)]
pub struct Description {
    /// Its counts are of this sender's calls alone, and its `path` is empty.
    pub status: Status,
    /// Its manifest.
    pub manifest: Arc<Manifest>,
}

/// What to do with a neuron whose name, purpose or schemas may hold private data that the session
/// has not read.
#[derive(Clone, Copy, PartialEq)]
enum Marked {
    /// Omit the neuron. This is for a list that every conversation gets, which would mark them all.
    LeaveOut,
    /// Show the neuron, and mark the session.
    Show,
}

impl Caller {
    /// Anyone: at most `limit` neurons to offer to this sender, by name. They are awake, and not
    /// always denied at its level. Where there are more, those that are used most are chosen.
    pub async fn offered(&self, limit: usize, options: CallOptions) -> Result<Vec<ToolDefinition>> {
        let mut offered = self.most_used(limit, options).await?;
        offered.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(offered)
    }

    /// As [`Caller::offered`], with the most used first.
    pub(super) async fn most_used(
        &self,
        limit: usize,
        options: CallOptions,
    ) -> Result<Vec<ToolDefinition>> {
        let awake = |host: &Host, count| host.0.registry.awake(count);
        Ok(self.first_callable(limit, options, Marked::LeaveOut, awake).await?.neurons)
    }

    /// Anyone: the `limit` neurons that best fit `words`, of those that this sender can call.
    pub async fn search(&self, words: &str, limit: usize, options: CallOptions) -> Result<Found> {
        let words = words.to_owned();
        let matches = move |host: &Host, count| {
            Ok(host.insight().search(&words, count)?.into_iter().map(|it| it.status.name).collect())
        };
        self.first_callable(limit, options, Marked::Show, matches).await
    }

    /// Anyone: how many callable neurons fit `words`, counting also any that the policy denies this sender.
    pub async fn count_matches(&self, words: &str) -> Result<usize> {
        let words = words.to_owned();
        self.query(Role::Agent, move |host| host.insight().count_matches(&words)).await
    }

    /// Anyone: a neuron that this sender can call. Any other gives the error that a call would.
    pub async fn describe(&self, name: &str, options: CallOptions) -> Result<Description> {
        let request = self.request(options)?;
        let neuron = self.describable(name, &request).await?;
        let (manifest, sender) = (neuron.manifest().clone(), request.sender().to_owned());
        self.query(Role::Agent, move |host| {
            // The status already reports an unreadable journal, as its `problem`.
            let Totals { calls, successes, last_invocation } =
                neuron.journal().totals_by(Some(&sender)).unwrap_or_default();
            let status = host.0.registry.status(neuron.name())?;
            let status =
                Status { calls, successes, last_invocation, path: String::new(), ..status };
            Ok(Description { status, manifest })
        })
        .await
    }

    /// A neuron that this sender can call, and is about to be shown.
    pub(super) async fn describable(
        &self,
        name: &str,
        request: &Arc<Request>,
    ) -> Result<Arc<Neuron>> {
        self.authorize(Role::Agent).await?;
        let (neuron, sender) = (self.host.neuron(name).await?, request.sender());
        if definition(request.clone(), neuron.clone()).await?.is_none() {
            let message = format!("the policy denies every call of `{name}` by `{sender}`");
            return Err(Error::new(ErrorClass::Policy, message)
                .hint("a search finds those that you can call"));
        }
        self.note_reading(sender, Vec::from_iter(self.host.unseen_code(&neuron))).await?;
        Ok(neuron)
    }

    /// Anyone: whether a neuron of this name is installed, in any state.
    pub async fn is_installed(&self, name: &str) -> Result<bool> {
        self.authorize(Role::Agent).await?;
        Ok(self
            .host
            .neuron(name)
            .await
            .err()
            .is_none_or(|error| error.class != ErrorClass::NotFound))
    }

    /// Anyone: a number that changes with the neurons or the policy, and so with what is offered.
    pub async fn offer_revision(&self) -> Result<u64> {
        let generation = self.query(Role::Agent, |host| host.0.registry.generation()).await?;
        let policy = Arc::as_ptr(&self.host.0.governance.in_force().await?.policy);
        let mut hasher = DefaultHasher::new();
        (generation, policy).hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// The first `limit` of some ranked names that this sender can call. `ranked` gives the first
    /// so many, and is asked for more only if some of them were denied.
    async fn first_callable(
        &self,
        limit: usize,
        options: CallOptions,
        marked: Marked,
        ranked: impl Fn(&Host, usize) -> Result<Vec<String>> + Clone + Send + 'static,
    ) -> Result<Found> {
        let request = self.request(options)?;
        let (mut neurons, mut seen) = (Vec::new(), Vec::new());
        for count in [limit.saturating_add(1), limit.saturating_add(MAX_DENIED_MATCHES)] {
            let ranked = ranked.clone();
            let mut names = self.query(Role::Agent, move |host| ranked(host, count)).await?;
            let is_all = names.len() < count;
            names.retain(|name| !seen.contains(name));
            for name in &names {
                if neurons.len() == limit {
                    return Ok(Found { neurons, has_more: true });
                }
                // One that has just stopped being callable is simply not offered.
                if let Ok(neuron) = self.host.neuron(name).await
                    && let Some(defined) = definition(request.clone(), neuron.clone()).await?
                    && self.shows(&request, &neuron, marked).await?
                {
                    neurons.push(defined);
                }
            }
            if is_all {
                break;
            }
            seen = names;
        }
        Ok(Found { neurons, has_more: false })
    }

    /// Whether to show a neuron's definition. If so, the session has the neuron's marks.
    async fn shows(&self, request: &Request, neuron: &Neuron, marked: Marked) -> Result<bool> {
        let Some(code) = self.host.unseen_code(neuron).filter(|_| self.may_tell_a_model()) else {
            return Ok(true);
        };
        if marked == Marked::Show {
            return self.note_reading(request.sender(), vec![code]).await.map(|()| true);
        }
        let sources = self.host.0.governance.sources_in(vec![code]).await?;
        if sources.is_empty() {
            return Ok(true);
        }
        let held = request.session_sources().await?;
        Ok(sources.iter().all(|source| held.covers(source)))
    }
}

/// None if the policy denies the sender every call of the neuron.
async fn definition(request: Arc<Request>, neuron: Arc<Neuron>) -> Result<Option<ToolDefinition>> {
    let required = required_needs(&request, neuron.manifest());
    let Ok((tree, mut target)) = CallTree::resolve(request.clone(), neuron).await else {
        return Ok(None);
    };
    target.needs.extend(required);
    let (callees, input) =
        (Vec::from_iter(tree.callees().map(Target::reached)), Json::from(json!({})));
    let question = Call {
        callees: &callees,
        allow: &tree.allow,
        ..request.question(Stage::Run, target.reached(), &input)
    };
    let is_offered = request.host.0.governance.offers(&[question]).await? == [true];
    Ok(define(&tree, &target).filter(|_| is_offered))
}

/// The `$FIELD` capabilities whose field is required. Each gets the path `files/`, where the policy
/// is most lenient.
fn required_needs(request: &Request, manifest: &Manifest) -> Vec<Need> {
    let required = manifest.input_schema.source()["required"].as_array();
    contract::field_capabilities(manifest)
        .filter(|(field, _)| required.is_some_and(|names| names.iter().any(|name| name == field)))
        .map(|(field, effect)| {
            Need::from_input(field, effect(request.host.0.workspace.files().to_owned()))
        })
        .collect()
}

fn define(tree: &CallTree, root: &Target) -> Option<ToolDefinition> {
    let manifest = root.manifest()?;
    let reach: Vec<&Target> = tree.callees().chain([root]).collect();
    let declares = |test: fn(&Capability) -> bool| {
        reach
            .iter()
            .filter_map(|target| target.manifest())
            .any(|manifest| manifest.capabilities.iter().any(test))
    };
    let tools = || {
        reach.iter().filter_map(|target| {
            if let Callable::Tool(tool) = &target.callable { Some(tool) } else { None }
        })
    };
    let destructive = declares(|capability| {
        matches!(capability, Capability::FsWrite(_) | Capability::HttpWrite(_))
    }) || tools().any(|tool| !tool.only_reads());
    let ListedInput { schema: input_schema, note } = manifest.input_schema.listed_input();
    let purpose = text::excerpt(manifest.purpose.trim(), MAX_PURPOSE_CHARS);
    Some(ToolDefinition {
        name: manifest.name.to_string(),
        description: note
            .map_or_else(|| purpose.to_string(), |note| format!("{purpose}\n\n{note}")),
        input_schema,
        output_schema: manifest.output_schema.listed_output(),
        read_only: !destructive
            && !reach.iter().flat_map(|target| &target.needs).any(|need| need.effect == Effect::Kv),
        destructive,
        open_world: declares(|capability| {
            matches!(capability, Capability::Http(_) | Capability::HttpWrite(_))
        }) || tools().next().is_some(),
    })
}
