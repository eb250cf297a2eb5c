//! Reads untrusted YAML within limits, with errors that point at the line.

mod scalars;

use serde::de::DeserializeOwned;
pub use serde_saphyr::Spanned;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::{Error, ErrorClass, Result, text};

/// The largest YAML file.
pub const MAX_BYTES: usize = 4 << 20;
/// The deepest nesting of lists and maps.
pub const MAX_DEPTH: usize = 64;

const NO_BREAK_SPACE: &str = "that line holds a no-break space: type a plain one";

/// Parses one document. Errors have `class`, and start with `file:line:column`.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8], class: ErrorClass) -> Result<T> {
    parse_with_data(file, bytes, class, &[])
}

/// As [`parse`], for a document that holds JSON of any shape beneath `data_keys`. There, as in
/// YAML 1.2, `010` is the integer 10 and `2027_01` is text.
pub fn parse_with_data<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    class: ErrorClass,
    data_keys: &[&str],
) -> Result<T> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::new(class, format!("{file} is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let source = text::decode(bytes).map_err(|error| error.with_class(class).at(file))?;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_total_scalar_bytes: 4 * MAX_BYTES },
        // As in YAML 1.2: `no`, `y` and `off` are words.
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&scalars::respell(&source, data_keys), options)
        .map_err(|cause| describe(file, &source, &cause, class))
}

/// Writes a document that [`parse`] reads back.
pub fn write(value: &impl serde::Serialize) -> Result<String> {
    serde_saphyr::to_string(value)
        .map_err(|cause| Error::host(format!("cannot write YAML: {cause}")))
}

/// Checks a parsed value further; an error gets the value's place in `file`.
pub fn check<T, U>(file: &str, value: Spanned<T>, check: impl FnOnce(T) -> Result<U>) -> Result<U> {
    let line = value.referenced.line();
    check(value.value).map_err(|error| error.at(format_args!("{file}:{line}")))
}

fn describe(file: &str, source: &str, cause: &serde_saphyr::Error, class: ErrorClass) -> Error {
    let line =
        cause.location().and_then(|at| source.lines().nth(at.line().checked_sub(1)? as usize));
    let error = match cause.original_error() {
        serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
            let hint = text::suggest(field, expected.iter().copied());
            Error::new(class, format!("unknown field `{field}`; {hint}")).hint(hint)
        }
        serde_saphyr::Error::Eof { .. } if source.trim().is_empty() => {
            Error::new(class, "the file is empty")
        }
        other => match expectation(other) {
            Some(expected) => {
                let found = text::excerpt(line.unwrap_or_default().trim(), 80);
                let hint = found.contains('\u{a0}').then(|| NO_BREAK_SPACE.to_owned());
                Error { class, message: format!("expected {expected} in `{found}`"), hint }
            }
            None => Error::new(class, UserMessageFormatter.format_message(other)),
        },
    };
    match cause.location() {
        Some(at) => error.at(format_args!("{file}:{}:{}", at.line(), at.column())),
        None => error.at(file),
    }
}

/// What was wanted, where the parser would say so in its own terms.
fn expectation(cause: &serde_saphyr::Error) -> Option<&'static str> {
    use serde_saphyr::Error::*;
    Some(match cause {
        Unexpected { expected: "mapping start", .. } => "`key: value` pairs",
        Unexpected { expected: "sequence start", .. } => "a list, such as `[a, b]`,",
        Unexpected { expected: "string scalar", .. }
        | ExternallyTaggedEnumExpectedScalarOrMapping { .. } => "a single value",
        InvalidScalar { ty: "floating point", .. } => "a number, with no quotes or unit,",
        InvalidScalar { ty: "u32" | "u64", .. } => "a whole number from 0, with no quotes or unit,",
        _ => return None,
    })
}
