//! Turns a recorded call into a birth test, and runs it to see that it holds.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use neuron_core::birth::{
    BirthTest, CallReply, Content, Expect, HttpReplies, HttpReply, RECORDED_CALL,
};
use neuron_core::{BIRTH_YAML, Bundle, Error, ErrorClass, Json, Result, text, yaml};
use neuron_files::Scratch;
use neuron_sandbox::{Tape, Taping};

use super::{Aftermath, Bench, expect, placing};
use crate::Host;
use crate::built_in::BuiltIn;
use crate::capacity::Slot;

/// How many files a remark names.
const NAMED_FILES: usize = 10;

impl Host {
    /// One of this sender's recorded calls as an entry for `birth.yaml`, which the recorded neuron
    /// passes. Comments at its top say what it lacks; a call that it cannot repeat is `birth_test`.
    ///
    /// It holds the input and all that the call read, so look it over before sharing it.
    pub(crate) async fn recording_as_test(&self, invocation: &str, sender: &str) -> Result<String> {
        let (id, recording, tape) = self.recording(invocation, sender).await?;
        let bundle = recording.bundle()?;
        if bundle.script().is_some() {
            return Err(Error::usage(format!(
                "the call `{id}` ran a script, which has no birth tests"
            )));
        }
        let unfit = |error: Error| match error.class {
            ErrorClass::Host => error,
            _ => (error.with_class(ErrorClass::BirthTest))
                .at(format_args!("the call `{id}` cannot become a birth test")),
        };
        let mut test = test_of(format!("{RECORDED_CALL} {id}"), &tape, &recording.ending)?;
        write(&test).map_err(unfit)?;

        let (bench, _slot) = self.bench(&bundle, sender).await?;
        placing::place_files(&bench, &mut test, &tape).await.map_err(unfit)?;
        let scratch = Scratch::new(&self.0.anchors)?;
        let mut logs = Vec::new();
        let after = Box::pin(bench.perform(&test, &scratch, Taping::Record, &mut logs)).await;
        let after = after.map_err(unfit)?;
        expect::ending(&test.expect, after.ending.clone()).map_err(|error| {
            unfit(error).hint(
                "a test has other clocks, random numbers and file times, runs in UTC, starts \
                 relative paths at `files/`, and holds only the bytes that the call read; write \
                 this one by hand",
            )
        })?;

        let mut remarks = Vec::from_iter(unread_bytes(&tape));
        if let (Ok(_), Some(again)) = (&after.ending, &after.tape) {
            match first_change_unlike(&tape, again) {
                Some(change) => remarks.push(format!(
                    "no writes are expected, since a second run differs where it asks to {change}"
                )),
                None => expect_writes(&mut test, again, &scratch, &after).map_err(unfit)?,
            }
        }
        let comment = |remark: &String| format!("# {}\n", remark.escape_debug());
        Ok(remarks.iter().map(comment).chain([write(&test).map_err(unfit)?]).collect())
    }

    /// The [`Bench`] for testing `bundle`, and the slot to hold while the test runs.
    pub(super) async fn bench<'a>(
        &'a self,
        bundle: &'a Bundle,
        sender: &str,
    ) -> Result<(Bench<'a>, Slot)> {
        let manifest = Arc::new(bundle.manifest()?);
        let in_force = self.0.governance.in_force().await?;
        let quotas = manifest.quotas.capped(in_force.policy.quota_ceilings());
        let slot = self.0.capacity.slot(sender, quotas.ram_bytes).await?;
        let bench = Bench {
            host: self,
            bundle,
            program: self.0.programs.compile(bundle, &manifest, None).await?.program,
            forbidden: in_force.forbidden.clone(),
            quotas: slot.limit(quotas),
            manifest,
        };
        Ok((bench, slot))
    }
}

/// Builds a test from what the recorded call read and how it ended.
pub(super) fn test_of(name: String, tape: &Tape, ending: &Result<String>) -> Result<BirthTest> {
    let value = |json: &str| Json::parse(json).map(Json::into_value);
    let expect = match ending {
        Ok(json) => Expect { value: Some(value(json)?), ..Expect::default() },
        Err(error) => Expect { error: Some(error.class), ..Expect::default() },
    };
    let mut replies = canned_calls(tape)?;
    let mut directories = tape.directories();
    // `fs-write` gets no canned reply, so that the test really makes its writes.
    if let Some(paths) = built_in_writes(tape) {
        replies.remove(BuiltIn::Write.name());
        let parents = paths.iter().filter_map(|path| Path::new(path).parent()?.to_str());
        directories.extend(parents.filter(|parent| !parent.is_empty()).map(str::to_owned));
    }
    let directories =
        directories.iter().map(|path| (format!("{}/", path.trim_end_matches('/')), None));
    let files = tape.files_read().into_iter().map(|(path, bytes)| (path, Some(Content::of(bytes))));
    let kv = tape.kv_read().into_iter().map(|(key, json)| Ok((key.to_owned(), value(json)?)));
    Ok(BirthTest {
        name,
        recorded: true,
        input: Json::parse(tape.input())?.as_object().cloned().unwrap_or_default(),
        files: directories.chain(files).collect(),
        replies,
        http: canned_requests(tape),
        kv: kv.collect::<Result<_>>()?,
        expect,
        ..BirthTest::default()
    })
}

pub(super) fn expect_writes(
    test: &mut BirthTest,
    tape: &Tape,
    scratch: &Scratch,
    after: &Aftermath,
) -> Result<()> {
    // The neuron may spell a test's file as the test does, or in full.
    let spelled = test.files.keys().filter(|path| !path.ends_with('/'));
    let in_full = spelled.clone().filter_map(|path| scratch.anchors().resolve_given(path).ok());
    let in_full: Vec<_> = in_full.map(|path| path.to_string_lossy().into_owned()).collect();
    let mut paths = tape.paths_changed(spelled.chain(&in_full).map(String::as_str));
    paths.extend(built_in_writes(tape).into_iter().flatten());
    let mut bytes = 0;
    for path in paths {
        match scratch.stat(&after.files, &path) {
            Some(entry) if entry.is_dir => continue,
            entry => bytes += entry.map_or(0, |entry| entry.size),
        }
        if bytes > yaml::MAX_BYTES as u64 {
            return Err(too_large());
        }
        let content = scratch.read(&after.files, &path)?.map(Content::of);
        test.expect.files.insert(placing::portable(path, scratch.anchors().home(), tape), content);
    }
    for key in tape.keys_changed().collect::<BTreeSet<_>>() {
        test.expect.kv.insert(key.to_owned(), after.services.stored(key)?);
    }
    Ok(())
}

pub(super) fn first_change_unlike(recorded: &Tape, again: &Tape) -> Option<String> {
    let inputs = |tape| built_in_calls(tape).map(|(input, _)| input);
    let is_canned = built_in_writes(recorded).is_none();
    recorded.first_change_unlike(again).or_else(|| {
        let is_lost = is_canned && built_in_calls(recorded).any(|(_, succeeded)| succeeded);
        (is_lost || inputs(recorded).ne(inputs(again))).then(|| "call `fs-write`".to_owned())
    })
}

/// The input of each call of `fs-write`, and whether it succeeded.
fn built_in_calls(tape: &Tape) -> impl Iterator<Item = (&str, bool)> {
    let calls = tape.calls().filter(|(name, ..)| *name == BuiltIn::Write.name());
    calls.map(|(_, input, reply)| (input, reply.is_ok()))
}

/// The paths that `fs-write` wrote, or none if a test cannot repeat those writes. A test cannot
/// repeat a failed write, nor an append to a file that the call read, since the recorded content
/// may already include what was appended.
fn built_in_writes(tape: &Tape) -> Option<Vec<String>> {
    let read = LazyCell::new(|| tape.files_read());
    let path = |input: &str| {
        let input = Json::parse(input).ok()?;
        let path = input["path"].as_str()?;
        (input["append"] != true || !read.contains_key(path)).then(|| path.to_owned())
    };
    built_in_calls(tape).map(|(input, succeeded)| path(input).filter(|_| succeeded)).collect()
}

fn unread_bytes(tape: &Tape) -> Option<String> {
    let files = tape.files_read_in_part();
    let named =
        files.iter().take(NAMED_FILES).map(|path| format!("`{}`", text::excerpt(path, 200)));
    let rest =
        (files.len() > NAMED_FILES).then(|| format!("and {} more", files.len() - NAMED_FILES));
    let list = named.chain(rest).collect::<Vec<_>>().join(", ");
    (!files.is_empty())
        .then(|| format!("bytes that the call never read are zeros or left out, in {list}"))
}

pub(super) fn write(test: &BirthTest) -> Result<String> {
    let text = yaml::write(&[test])?;
    if text.len() > yaml::MAX_BYTES { Err(too_large()) } else { Ok(text) }
}

fn too_large() -> Error {
    let limit = yaml::MAX_BYTES >> 20;
    let message = format!("what it found and wrote does not fit the {limit} MiB of {BIRTH_YAML}");
    Error::new(ErrorClass::BirthTest, message).hint("record a call on smaller files")
}

fn canned_calls(tape: &Tape) -> Result<BTreeMap<String, Vec<CallReply>>> {
    let mut canned = BTreeMap::<_, Vec<_>>::new();
    for (name, _, reply) in tape.calls() {
        canned.entry(name.to_owned()).or_default().push(match reply {
            Ok(value) => CallReply::Value { value: Json::parse(value.as_str())?.into_value() },
            Err(failure) => CallReply::Error { error: failure.error.clone() },
        });
    }
    Ok(canned)
}

/// A request that failed is left out, and so fails in the test too.
fn canned_requests(tape: &Tape) -> BTreeMap<String, HttpReplies> {
    let mut canned = BTreeMap::<_, Vec<_>>::new();
    for (request, response) in tape.responses() {
        canned
            .entry(format!("{} {}", request.method.to_uppercase(), request.url))
            .or_default()
            .push(HttpReply {
                status: Some(response.status),
                headers: response
                    .headers
                    .iter()
                    .map(|(name, value)| (name.clone(), value.as_str().into()))
                    .collect(),
                body: Some(Content::of(response.body.clone())),
                json: None,
            });
    }
    canned.into_iter().map(|(key, replies)| (key, HttpReplies::InOrder(replies))).collect()
}
