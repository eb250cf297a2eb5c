//! A result as a model is given it: bounded, with the rest kept for `read_result`.

mod long_results;
mod shorten;

use neuron_core::{Image, Json, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::long_results::LongResults;
use self::shorten::{WEIGHT_OF_A_TOKEN, fits, fitting_start, shorten};
use crate::nodes::is_process_id;
use crate::programs::is_still_preparing;
use crate::{CallResult, Caller, fixed_tool};

/// Many clients show the model both the text and the structured copy of a reply. Two copies of
/// this many tokens stay within the 25,000 that clients allow.
const MAX_WEIGHT: usize = 12_000 * WEIGHT_OF_A_TOKEN;
/// Leaves room for what is said about the rest.
const CONTENT_WEIGHT: usize = MAX_WEIGHT - 1000;

/// What a model is told of one tool call.
#[derive(Clone, Debug)]
pub struct ModelReply {
    /// The whole result, or only its value.
    pub json: String,
    /// Whether `json` is only the value, as it is when a neuron's own tool succeeds.
    pub is_value: bool,
    /// The result's warnings, if `json` does not hold them.
    pub warnings: Vec<String>,
    /// False also for a call that only has to wait, since frameworks end a run after a few errors.
    pub is_error: bool,
    /// The value's images. In `json`, the `data` of each is `(image N)`.
    pub images: Vec<Image>,
}

/// The arguments of `read_result`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadResult {
    id: String,
    #[serde(default)]
    offset: usize,
}

impl Caller {
    /// The reply to a model's call of `tool`. A long result is shortened, and this session can
    /// read all of it with the tool `read_result`.
    pub fn reply_to_model(&self, tool: &str, mut result: CallResult) -> ModelReply {
        let is_waiting =
            result.proposal.is_some() || result.error.as_ref().is_some_and(is_still_preparing);
        let is_error = !result.ok && !is_waiting;
        let images = result.value.as_mut().map(detach_images).unwrap_or_default();
        let is_short = |value: &mut Json| {
            let warnings: usize = result.warnings.iter().map(|it| shorten::weight(it)).sum();
            fits(value.text(), MAX_WEIGHT.saturating_sub(warnings))
        };
        if fixed_tool(tool).is_none()
            && result.changes.is_none()
            && let Some(value) = result.value.take_if(is_short)
        {
            let (json, warnings) = (value.into_text(), result.warnings);
            return ModelReply { json, is_value: true, warnings, is_error, images };
        }
        if let Some(pending) = &mut result.proposal {
            pending.hint = format!(
                "A person must approve this first; tell the user. Do not repeat the call: it goes \
                 on once approved, and `proposal_outcome` with the id `{}` then gives its result.",
                pending.proposal.id
            );
        }
        let mut json = serde_json::to_string(&result).expect("a result is plain JSON");
        if !fits(&json, MAX_WEIGHT) {
            json = self.shorten_and_keep(json);
        }
        ModelReply { json, is_value: false, warnings: Vec::new(), is_error, images }
    }

    /// The other process that keeps a result, which the result's id begins with.
    pub(crate) fn keeper_of(&self, wanted: &ReadResult) -> Option<String> {
        let (process, _) = wanted.id.split_once('-').filter(|_| self.shares_session())?;
        (is_process_id(process) && process != self.cluster()?.process).then(|| process.to_owned())
    }

    /// One page of a result that was shortened.
    pub(crate) fn read_result(&self, ReadResult { id, offset }: ReadResult) -> Result<Json> {
        let whole = self.long_results().get(self, &id)?;
        let start = whole.floor_char_boundary(offset);
        let page = fitting_start(&whole[start..], CONTENT_WEIGHT);
        let next = Some(start + page.len()).filter(|end| *end < whole.len());
        Ok(json!({ "text": page, "next_offset": next, "total_bytes": whole.len() }).into())
    }

    fn shorten_and_keep(&self, whole: String) -> String {
        let (short, total_bytes) = (shorten(&whole, CONTENT_WEIGHT), whole.len());
        let id = self.long_results().keep(self, whole);
        let hint = "This result was too long, and parts are left out where it says so. Call \
                    `read_result` with this id to read all of it, or ask for less: `run_code` can \
                    filter data before you see it.";
        let notice = json!({ "id": id, "total_bytes": total_bytes, "hint": hint });
        format!(r#"{{"truncated":{notice},{}"#, &short[1..])
    }
}

fn detach_images(value: &mut Json) -> Vec<Image> {
    let (rest, images) = Image::detach(value.text());
    if !images.is_empty() {
        *value = Json::parse(rest).expect("only the text of strings has changed");
    }
    images
}
