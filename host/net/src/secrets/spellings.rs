//! The ways in which servers spell a secret when they send it back.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem::Finder;

/// A shorter encoded form would turn up by chance in unrelated data.
const MIN_ENCODED_BYTES: usize = 6;

/// Searchers for one secret's value and its common encodings.
pub(crate) struct Spellings(pub(super) Vec<Finder<'static>>);

impl Spellings {
    /// `value` holds no line break.
    pub(crate) fn of(value: &str) -> Arc<Self> {
        let mut forms = BTreeSet::from([value.to_ascii_lowercase(), value.to_ascii_uppercase()]);
        forms.extend([hex::encode(value), hex::encode_upper(value)]);
        forms.extend(percent_forms(value));
        forms.extend(quoted_forms(value));
        forms.extend(base64_forms(value));
        // With NUL between its characters, the value matches UTF-16 of either byte order.
        forms.insert(value.chars().map(String::from).collect::<Vec<_>>().join("\0"));
        forms.retain(|form| form.len() >= MIN_ENCODED_BYTES);
        forms.insert(value.to_owned());
        Arc::new(Self(forms.iter().map(|form| Finder::new(form).into_owned()).collect()))
    }
}

fn escape(value: &str, mut escaped: impl FnMut(char) -> Option<String>) -> String {
    value.chars().map(|c| escaped(c).unwrap_or_else(|| c.to_string())).collect()
}

/// URL encoders differ in what they leave alone, in letter case, and in how they write a space.
fn percent_forms(value: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for kept in ["", "-._~", "-._~/", "-._*", "-._", "-._~!*'()", "-._~!*'();/?:@&=+$,#"] {
        let escapes = |c: char| !c.is_ascii_alphanumeric() && !kept.contains(c);
        for form in [
            escape(value, |c| escapes(c).then(|| format!("%{:02X}", c as u32))),
            escape(value, |c| escapes(c).then(|| format!("%{:02x}", c as u32))),
        ] {
            forms.extend([form.replace("%20", "+"), form]);
        }
    }
    forms
}

/// JSON as the common encoders write it, then HTML and XML.
fn quoted_forms(value: &str) -> Vec<String> {
    let json = escape(value, |c| "\"\\".contains(c).then(|| format!("\\{c}")));
    let mut forms = vec![json.replace('/', "\\/")];
    for unsafe_in_html in ["", "<>&", "<>&'", "<>&'=", "<>&'+`"] {
        forms.push(escape(&json, |c| {
            unsafe_in_html.contains(c).then(|| format!("\\u{:04x}", c as u32))
        }));
        forms.push(escape(&json, |c| {
            unsafe_in_html.contains(c).then(|| format!("\\u{:04X}", c as u32))
        }));
    }
    let markup = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    for (double, single) in [
        ("\"", "'"),
        ("&quot;", "'"),
        ("&quot;", "&#39;"),
        ("&quot;", "&#x27;"),
        ("&quot;", "&apos;"),
        ("&#34;", "&#39;"),
    ] {
        forms.push(markup.replace('"', double).replace('\'', single));
    }
    forms
}

/// The value in Base64. Inside a longer text it can start at any of three offsets, and each form
/// keeps only the digits that do not depend on the neighbouring bytes.
fn base64_forms(value: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        forms.push(engine.encode(value));
        for offset in 0..3 {
            let encoded = engine.encode(" ".repeat(offset) + value);
            forms
                .push(encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].to_owned());
        }
    }
    forms
}
