//! What an agent is offered, and what the policy would say to a call.

use neuron_core::{Capability, Effect, Json, Manifest, Result};
use neuron_policy::{Decision, Explanation, Need, Stage};
use serde::Serialize;
use serde_json::{Value, json};

use crate::call::{Pinned, Root, Subject, Target};
use crate::{CallOptions, Host, contract};

/// A neuron as a model's tool. The flags cover all that it can reach through `may_call`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolDefinition {
    /// The neuron's name.
    pub name: String,
    /// Its purpose.
    pub description: String,
    /// Always of `"type": "object"`.
    pub input_schema: Value,
    /// As the manifest has it.
    pub output_schema: Value,
    /// It changes nothing, not even its own store.
    pub read_only: bool,
    /// It can overwrite or remove something beyond its own store.
    pub destructive: bool,
    /// It can reach the network or a tool of the runtime.
    pub open_world: bool,
}

impl Host {
    /// The neurons to offer to this sender: awake, and not always denied at its level.
    pub async fn offered(&self, options: &CallOptions) -> Result<Vec<ToolDefinition>> {
        let names = self.blocking(|host| host.registry().awake()).await?;
        self.definitions(&names, options).await
    }

    /// Those of `names`, in order, that are callable and not always denied to this sender.
    pub async fn definitions(
        &self,
        names: &[String],
        options: &CallOptions,
    ) -> Result<Vec<ToolDefinition>> {
        let mut subjects = Vec::new();
        for name in names {
            // One that has just stopped being callable is simply not offered.
            if let Ok((chain, mut pinned)) =
                self.resolve(Root::Installed(name), options.clone()).await
            {
                let required = pinned
                    .manifest()
                    .map(|manifest| self.required_needs(manifest))
                    .unwrap_or_default();
                pinned.needs.extend(required);
                subjects.push(Subject {
                    chain,
                    pinned,
                    input: Json::from(json!({})),
                    withheld: None,
                });
            }
        }
        self.blocking(move |host| {
            let mut offered = Vec::new();
            for subject in &subjects {
                if subject
                    .ask(Stage::Run, |call| host.governance().offers(std::slice::from_ref(call)))?
                    == [true]
                {
                    offered.extend(define(subject));
                }
            }
            Ok(offered)
        })
        .await
    }

    /// What the policy would decide about a call, step by step. Nothing runs or is counted.
    pub async fn explain(
        &self,
        name: &str,
        input: impl Into<Json>,
        options: CallOptions,
    ) -> Result<Explanation<Decision>> {
        let input = input.into();
        let (chain, pinned) = self.resolve(Root::Installed(name), options).await?;
        let subject = Subject::new(chain, pinned, input, None)?;
        self.blocking(move |host| {
            subject.ask(Stage::Run, |call| host.governance().explain(call, subject.hourly_limit()))
        })
        .await
    }

    /// The `$FIELD` capabilities that every call has, at the most lenient place that it could name.
    fn required_needs(&self, manifest: &Manifest) -> Vec<Need> {
        let required = manifest.input_schema.source()["required"].as_array();
        contract::field_capabilities(manifest)
            .filter(|(field, _)| {
                required.is_some_and(|required| required.iter().any(|name| name == field))
            })
            .map(|(field, effect)| {
                Need::from_input(field, effect(self.workspace().files().to_owned()))
            })
            .collect()
    }
}

fn define(subject: &Subject) -> Option<ToolDefinition> {
    let manifest = subject.pinned.manifest()?;
    let reach: Vec<&Pinned> = subject.chain.callees().chain([&subject.pinned]).collect();
    let declares = |test: fn(&Capability) -> bool| {
        reach
            .iter()
            .filter_map(|pinned| pinned.manifest())
            .any(|manifest| manifest.capabilities.iter().any(test))
    };
    let tools = || {
        reach.iter().filter_map(|pinned| {
            if let Target::Tool(tool) = &pinned.target { Some(tool) } else { None }
        })
    };
    let destructive = declares(|capability| {
        matches!(capability, Capability::FsWrite(_) | Capability::HttpWrite(_))
    }) || tools().any(|tool| !tool.only_reads());
    let mut input_schema = manifest.input_schema.source().as_object().cloned().unwrap_or_default();
    input_schema.insert("type".to_owned(), "object".into());
    Some(ToolDefinition {
        name: manifest.name.to_string(),
        description: manifest.purpose.clone(),
        input_schema: input_schema.into(),
        output_schema: manifest.output_schema.source().clone(),
        read_only: !destructive
            && !reach.iter().flat_map(|pinned| &pinned.needs).any(|need| need.effect == Effect::Kv),
        destructive,
        open_world: declares(|capability| {
            matches!(capability, Capability::Http(_) | Capability::HttpWrite(_))
        }) || tools().next().is_some(),
    })
}
