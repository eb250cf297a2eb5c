//! What a manifest means for one call. Real calls and birth tests are held to it alike.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;

use neuron_core::{
    Capability, Effect, Error, ErrorClass, HostPattern, HostSpec, Json, Manifest, PathSpec, Result,
    text,
};
use neuron_files::{Access, Anchors, Grant, Links};
use neuron_policy::Need;
use neuron_registry::Neuron;
use neuron_sandbox::{CtxError, ErrorKind, Finished, Reply};

use crate::script;

/// The largest input of a call.
pub const MAX_INPUT_BYTES: usize = 32 << 20;
/// The most paths or hosts in the input field of a `$FIELD` capability.
pub const MAX_PATHS_IN_A_FIELD: usize = 1024;

/// Checks what holds for the input of anything that can be called.
pub(crate) fn check_shape(input: &Json) -> Result<()> {
    if input.text().len() > MAX_INPUT_BYTES {
        return Err(invalid_input(format!(
            "the input is larger than {} MiB",
            MAX_INPUT_BYTES >> 20
        ))
        .hint("pass the path of a file instead"));
    }
    if !input.is_object() {
        return Err(invalid_input(format!(
            "the input must be a JSON object, not `{}`",
            text::excerpt(input.text(), 40)
        ))
        .hint(r#"write it as `{"NAME": VALUE}`"#));
    }
    Ok(())
}

/// Checks a new input, and returns it with the defaults of its schema.
pub(crate) fn accept_input(manifest: &Manifest, input: Json) -> Result<Json> {
    check_shape(&input)?;
    manifest.input_schema.accept(input, MAX_INPUT_BYTES)
}

/// As [`accept_input`], for arguments that a model wrote.
pub(crate) fn accept_from_model(manifest: &Manifest, input: Json) -> Result<Json> {
    check_shape(&input)?;
    manifest.input_schema.accept_from_model(input, MAX_INPUT_BYTES)
}

/// Checks an input that must stay as it is, because it was approved or recorded.
pub(crate) fn check_input(manifest: &Manifest, input: &Json) -> Result<()> {
    check_shape(input)?;
    manifest.input_schema.check(input, ErrorClass::InputSchema)
}

/// Takes a guest's value out of what it left, and checks it against the output schema.
pub(crate) fn value_of<S>(manifest: &Manifest, finished: &mut Finished<S>) -> Result<Json> {
    let mut value = std::mem::replace(&mut finished.result, Ok(String::new())).and_then(|text| {
        Json::parse(text)
            .map_err(|error| error.with_class(ErrorClass::OutputSchema).at("the result"))
    });
    if manifest.runs_as_script() {
        value = script::value(value, finished);
    }
    let value = value?;
    manifest.output_schema.check(&value, ErrorClass::OutputSchema)?;
    Ok(value)
}

/// Parses the input that a guest gives to `ctx.call`.
pub(crate) fn callee_input(input: &str) -> Result<Json> {
    Json::parse(input).map_err(|error| error.with_class(ErrorClass::InputSchema))
}

/// The capabilities that are the same for every call, with their real paths.
pub(crate) fn fixed_needs(
    manifest: &Manifest,
    anchors: &Anchors,
    links: &mut Links,
) -> Result<Vec<Need>> {
    let effect = |capability: &Capability| match capability {
        Capability::FsRead(PathSpec::Fixed(path)) => {
            Some(anchors.trace_declared(path, links).map(Effect::FsRead))
        }
        Capability::FsWrite(PathSpec::Fixed(path)) => {
            Some(anchors.trace_declared(path, links).map(Effect::FsWrite))
        }
        Capability::Http(HostSpec::Fixed(host)) => Some(Ok(Effect::Http(host.clone()))),
        Capability::HttpWrite(HostSpec::Fixed(host)) => Some(Ok(Effect::HttpWrite(host.clone()))),
        Capability::FsRead(PathSpec::Field(_))
        | Capability::FsWrite(PathSpec::Field(_))
        | Capability::Http(HostSpec::Field(_))
        | Capability::HttpWrite(HostSpec::Field(_)) => None,
        Capability::Secret(name) => Some(Ok(Effect::Secret(name.clone()))),
        Capability::Kv => Some(Ok(Effect::Kv)),
    };
    manifest.capabilities.iter().filter_map(effect).map(|effect| effect.map(Need::fixed)).collect()
}

/// Each `$FIELD` capability for files: its field, and what it makes of a path.
pub(crate) fn field_capabilities(
    manifest: &Manifest,
) -> impl Iterator<Item = (&str, fn(PathBuf) -> Effect)> {
    manifest.capabilities.iter().filter_map(|capability| match capability {
        Capability::FsRead(PathSpec::Field(field)) => {
            Some((field.as_str(), Effect::FsRead as fn(_) -> _))
        }
        Capability::FsWrite(PathSpec::Field(field)) => {
            Some((field.as_str(), Effect::FsWrite as fn(_) -> _))
        }
        _ => None,
    })
}

/// The `$FIELD` capabilities, with the real paths and the hosts that this input gives them.
pub(crate) fn input_needs(
    manifest: &Manifest,
    input: &Json,
    mut resolve: impl FnMut(&str) -> Result<PathBuf>,
) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for (field, effect) in field_capabilities(manifest) {
        for path in targets_in(field, input, "path")? {
            let real = resolve(&path)
                .map_err(|error| error.at(format_args!("the input field `{field}`")))?;
            needs.push(Need::from_input(field, effect(real)));
        }
    }
    needs.extend(host_needs(manifest, input)?);
    Ok(needs)
}

/// The `$FIELD` capabilities for HTTP, with each host that this input gives them, once.
pub(crate) fn host_needs(manifest: &Manifest, input: &Json) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for capability in &manifest.capabilities {
        let (field, effect): (_, fn(_) -> _) = match capability {
            Capability::Http(HostSpec::Field(field)) => (field, Effect::Http),
            Capability::HttpWrite(HostSpec::Field(field)) => (field, Effect::HttpWrite),
            _ => continue,
        };
        let hosts =
            targets_in(field, input, "URL")?.into_iter().map(|url| HostPattern::of_url(&url));
        let hosts: BTreeSet<_> = hosts.collect::<Result<_>>().map_err(|error| {
            error.with_class(ErrorClass::InputSchema).at(format_args!("the input field `{field}`"))
        })?;
        needs.extend(hosts.into_iter().map(|host| Need::from_input(field, effect(host))));
    }
    Ok(needs)
}

/// The texts in the input field of a `$FIELD` capability. `kind` says what each should be.
///
/// It reads the field's text, since a tree of a large field would take far more memory than it.
fn targets_in(field: &str, input: &Json, kind: &str) -> Result<Vec<String>> {
    let mut listed = Vec::new();
    match input.field_text(field) {
        None | Some("null") => {}
        Some(list) if list.starts_with('[') => Json::items_in(list, |item| {
            if listed.len() <= MAX_PATHS_IN_A_FIELD {
                listed.push(item);
            }
        }),
        Some(single) => listed.push(single),
    }
    if listed.len() > MAX_PATHS_IN_A_FIELD {
        return Err(invalid_input(format!(
            "`{field}` holds more than {MAX_PATHS_IN_A_FIELD} {kind}s"
        ))
        .hint("split them among several calls, or pass a directory in place of its files"));
    }
    let paths = listed.into_iter().filter(|text| *text != "\"\"").map(serde_json::from_str);
    paths.collect::<Result<_, _>>().map_err(|_| {
        invalid_input(format!(
            "`{field}` must be a {kind} or a list of {kind}s, since a capability names `${field}`"
        ))
    })
}

pub(crate) fn grants(needs: &[Need]) -> Vec<Grant> {
    let grant =
        |need: &Need| file_access(&need.effect).map(|(access, path)| Grant::new(access, path));
    needs.iter().filter_map(grant).collect()
}

pub(crate) fn file_access(effect: &Effect) -> Option<(Access, &PathBuf)> {
    match effect {
        Effect::FsRead(path) => Some((Access::Read, path)),
        Effect::FsWrite(path) => Some((Access::Write, path)),
        _ => None,
    }
}

pub(crate) fn check_may_call(manifest: &Manifest, name: &str) -> Reply<()> {
    if manifest.may_call.iter().any(|declared| declared == name) {
        return Ok(());
    }
    let name = text::excerpt(name, 64);
    let error = Error::new(
        ErrorClass::UndeclaredSynapse,
        format!("`{}` may not call `{name}`: it is not in `may_call`", manifest.name),
    );
    Err(CtxError::new(
        ErrorKind::Refused,
        error.hint(format!("add `{name}` to `may_call` in manifest.yaml")),
    ))
}

pub(crate) fn check_kv(manifest: &Manifest) -> Reply<()> {
    if manifest.capabilities.contains(&Capability::Kv) {
        return Ok(());
    }
    let error =
        Error::new(ErrorClass::Capability, format!("`{}` has no `kv` capability", manifest.name));
    Err(CtxError::new(
        ErrorKind::Refused,
        error.hint("add `kv` to `capabilities` in manifest.yaml"),
    ))
}

/// The key as it is stored. All scripts share one store, so theirs start with their digest.
pub(crate) fn kv_key<'a>(neuron: &Neuron, key: &'a str) -> Cow<'a, str> {
    match neuron.manifest().is_script() {
        true => format!("{}/{key}", neuron.digest()).into(),
        false => key.into(),
    }
}

pub(crate) fn invalid_input(message: impl Into<String>) -> Error {
    Error::new(ErrorClass::InputSchema, message)
}
