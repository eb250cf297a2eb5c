//! Text that may end in the value of an input field, such as `--glob=$glob`.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorClass, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Template {
    prefix: String,
    field: Option<String>,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let (mut prefix, mut rest) = (String::new(), written.as_str());
        while let Some((before, after)) = rest.split_once('$') {
            prefix.push_str(before);
            match after.strip_prefix('$') {
                Some(after) => rest = after,
                None if !after.is_empty() && after.chars().all(is_name) => {
                    return Ok(Self { prefix, field: Some(after.to_owned()) });
                }
                None => {
                    return Err(format!(
                        "in `{written}`, `$FIELD` must come last; write `$$` for a plain dollar sign"
                    ));
                }
            }
            prefix.push('$');
        }
        Ok(Self { prefix: prefix + rest, field: None })
    }
}

impl From<Template> for String {
    fn from(Template { prefix, field }: Template) -> Self {
        prefix.replace('$', "$$") + &field.map(|field| format!("${field}")).unwrap_or_default()
    }
}

impl Template {
    pub(super) fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// The text, with `value` in place of its field if it has one.
    pub(super) fn fill(&self, value: &str) -> String {
        [self.prefix.as_str(), self.field().map_or("", |_| value)].concat()
    }

    pub(super) fn ends_options(&self) -> bool {
        self.prefix == "--" && self.field.is_none()
    }

    /// Refuses a value that would be read as an option, or would leave an option to take the next
    /// argument as its value.
    pub(super) fn check_stays_a_value(&self, value: &str) -> Result<()> {
        let Some(field) = self.field() else { return Ok(()) };
        let fault = match self.prefix.as_str() {
            "" if value.starts_with('-') => "starts with `-`, so it would be read as an option",
            option if value.is_empty() && option.starts_with('-') && !option.contains('=') => {
                "is empty, so its option would take the next argument"
            }
            _ => return Ok(()),
        };
        Err(invalid_input(format!("the input field `{field}` {fault}")).hint(format!(
            "to pass such text, the manifest must write `--OPTION=${field}`, or `--` before `${field}`"
        )))
    }
}

pub(super) fn invalid_input(message: impl Into<String>) -> Error {
    Error::new(ErrorClass::InputSchema, message)
}
