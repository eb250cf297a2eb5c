//! `birth.yaml`: the tests that a neuron must pass to be installed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::yaml::{self, Spanned};
use crate::{BIRTH_YAML, Bundle, Error, ErrorClass, Result, text};

/// The most tests in one file.
const MAX_TESTS: usize = 1000;
/// The most that one test may take from fixtures, counting each as often as it is named.
const MAX_FIXTURE_BYTES: usize = 256 << 20;

/// The keys of a test that hold JSON or content.
const DATA_KEYS: [&str; 7] = ["files", "calls", "replies", "http", "kv", "input", "expect"];

/// How the name of a test that was made from a real call begins.
pub const RECORDED_CALL: &str = "recorded call";

/// One call in a scratch world, and what must come of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BirthTest {
    /// What it shows.
    pub name: String,
    /// Whether it was made from a real call. See [`BirthTest::holds_recorded_data`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub recorded: bool,
    /// The scratch tree. A path that ends in `/` is a directory.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Option<Content>>,
    /// What each callee returns, every time.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub calls: Map<String, Value>,
    /// Replies that a callee gives one after another, before any in `calls`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replies: BTreeMap<String, Vec<CallReply>>,
    /// Replies by `URL` or `METHOD URL`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub http: BTreeMap<String, HttpReplies>,
    /// What the kv store holds at the start.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub kv: Map<String, Value>,
    /// The call's input.
    pub input: Map<String, Value>,
    /// Without `error`, the call must succeed.
    pub expect: Expect,
    /// Where the test starts in its file.
    #[serde(skip)]
    pub line: u64,
}

impl BirthTest {
    /// Whether it holds what a real call read. Earlier releases showed that only by the name.
    pub fn holds_recorded_data(&self) -> bool {
        self.recorded || self.name.starts_with(RECORDED_CALL)
    }
}

/// What must be true after the call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Expect {
    /// The whole result.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// The class of the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorClass>,
    /// Contents by path; null for a file that must not exist.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Option<Content>>,
    /// Values by kv key; null for one that must be absent or null.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub kv: Map<String, Value>,
}

/// The bytes of a file or a body.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "quoted text, `{ from: fixtures/NAME }` or `{ base64: DATA }`"
)]
pub enum Content {
    /// UTF-8 text.
    Text(String),
    /// A file of the bundle.
    Fixture {
        /// Such as `fixtures/a.txt`.
        from: String,
    },
    /// Any bytes.
    Binary {
        /// In the standard alphabet, padded.
        base64: String,
    },
}

/// One reply of a callee.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`{ value: JSON }` or `{ error: { class: CLASS, message: TEXT } }`"
)]
pub enum CallReply {
    /// It succeeds.
    Value {
        /// Its result.
        value: Value,
    },
    /// It fails.
    Error {
        /// Its error.
        error: Error,
    },
}

/// What a URL answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a body as text, a reply with any of `status`, `headers`, `body` and `json`, or a list of replies"
)]
pub enum HttpReplies {
    /// A 200 with this body.
    Text(String),
    /// One after another; the last one repeats.
    InOrder(Vec<HttpReply>),
    /// The same every time.
    Always(HttpReply),
}

/// One canned response.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct HttpReply {
    /// 200 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Values may be numbers.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub headers: Map<String, Value>,
    /// The body.
    #[serde(alias = "text", skip_serializing_if = "Option::is_none")]
    pub body: Option<Content>,
    /// The body as JSON, with its content type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
}

impl BirthTest {
    /// Each use of a fixture is a copy, on the disk or in memory.
    fn fixture_bytes(&self, bundle: &Bundle) -> usize {
        let replies = self.http.values().flat_map(|replies| match replies {
            HttpReplies::Text(_) => &[],
            HttpReplies::InOrder(replies) => replies.as_slice(),
            HttpReplies::Always(reply) => std::slice::from_ref(reply),
        });
        (self.files.values().chain(self.expect.files.values()))
            .chain(replies.map(|reply| &reply.body))
            .filter_map(|content| match content {
                Some(Content::Fixture { from }) => fixture(bundle, from),
                _ => None,
            })
            .map(<[u8]>::len)
            .sum()
    }
}

fn fixture<'a>(bundle: &'a Bundle, from: &str) -> Option<&'a [u8]> {
    bundle.file(from.trim_start_matches("./"))
}

impl Content {
    /// Text where the bytes are text, and base64 otherwise.
    pub fn of(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |binary| Self::Binary { base64: BASE64_STANDARD.encode(binary.as_bytes()) },
            Self::Text,
        )
    }

    /// The bytes, with fixtures taken from `bundle`, if there is one.
    pub fn bytes<'a>(&'a self, bundle: Option<&'a Bundle>) -> Result<Cow<'a, [u8]>> {
        match self {
            Self::Text(text) => Ok(text.as_bytes().into()),
            Self::Fixture { from } => {
                let found = bundle.and_then(|bundle| fixture(bundle, from));
                found.map(Cow::from).ok_or_else(|| {
                    let names = bundle.into_iter().flat_map(|bundle| bundle.files().keys());
                    let error = Error::manifest(format!("the neuron has no file `{from}`"));
                    match text::nearest(from, names.map(String::as_str)) {
                        Some(near) => error.hint(format!("did you mean `{near}`?")),
                        None => error.hint("put it under `fixtures/`"),
                    }
                })
            }
            Self::Binary { base64 } => {
                let packed: String = base64.split_whitespace().collect();
                BASE64_STANDARD
                    .decode(packed)
                    .map(Cow::from)
                    .map_err(|cause| Error::manifest(format!("invalid base64: {cause}")))
            }
        }
    }
}

/// Tells `value: null` from no `value`.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub(crate) fn parse(bytes: &[u8], bundle: &Bundle) -> Result<Vec<BirthTest>> {
    let tests: Option<Vec<Spanned<BirthTest>>> =
        yaml::parse_with_data(BIRTH_YAML, bytes, ErrorClass::Manifest, &DATA_KEYS)?;
    let tests = tests.unwrap_or_default();
    if tests.len() > MAX_TESTS {
        return Err(Error::manifest(format!("{BIRTH_YAML} has more than {MAX_TESTS} tests")));
    }
    let check = |(index, test): (usize, Spanned<BirthTest>)| {
        let line = test.referenced.line();
        yaml::check(BIRTH_YAML, test, |mut test| {
            if test.expect.value.is_some() && test.expect.error.is_some() {
                return Err(
                    Error::manifest("`expect` has both `value` and `error`").hint("keep one")
                );
            }
            if test.fixture_bytes(bundle) > MAX_FIXTURE_BYTES {
                let limit = MAX_FIXTURE_BYTES >> 20;
                return Err(Error::manifest(format!(
                    "the test uses more than {limit} MiB of fixtures"
                ))
                .hint("use smaller fixtures, or name them less often"));
            }
            if test.name.is_empty() {
                test.name = format!("test {}", index + 1);
            }
            Ok(BirthTest { line, ..test })
        })
    };
    tests.into_iter().enumerate().map(check).collect()
}
