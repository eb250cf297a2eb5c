//! Expands `${…}` in a server's entry, and notes which values are secret.

use neuron_core::{Error, Result};
use neuron_net::{Redactor, Secrets};
use neuron_policy::Endpoint;
use url::Url;

/// A variable, header, flag or query parameter is secret if its name has a word that ends so.
const SECRET_WORDS: [&str; 14] = [
    "TOKEN",
    "KEY",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "AUTH",
    "AUTHORIZATION",
    "CREDENTIAL",
    "CREDENTIALS",
    "COOKIE",
    "BEARER",
    "DSN",
    "SIGNATURE",
];
/// These are secret only as whole words, since they also end ordinary words.
const WHOLE_SECRET_WORDS: [&str; 4] = ["PASS", "PAT", "PWD", "SIG"];
/// A name with this last word says where a secret is, and is none itself.
const PLACE_WORDS: [&str; 3] = ["FILE", "PATH", "DIR"];

/// Gathers the secrets of one entry as its texts are expanded.
#[derive(Default)]
pub(crate) struct Expander {
    secret_values: Vec<String>,
}

impl Expander {
    /// The environment or the headers. `${secret:NAME}` is read from `stored`, if it is for that URL.
    pub fn settings(
        &mut self,
        endpoint: &Endpoint,
        stored: Option<(&Secrets, &Url)>,
    ) -> Result<Vec<(String, String)>> {
        let mut settings = Vec::new();
        for (name, written) in &endpoint.settings {
            let value = self.expand(written, stored)?;
            if is_secret_name(name) || endpoint.secrets.contains(name) {
                self.note_secret(&value);
            }
            settings.push((name.clone(), value));
        }
        Ok(settings)
    }

    /// A program's arguments. That of a flag such as `--api-key` is secret.
    pub fn arguments(&mut self, written: &[String]) -> Result<Vec<String>> {
        let args = written.iter().map(|arg| self.expand(arg, None)).collect::<Result<Vec<_>>>()?;
        for (at, arg) in args.iter().enumerate().filter(|(_, arg)| arg.starts_with('-')) {
            let next = args.get(at + 1).filter(|next| !next.starts_with('-'));
            let (flag, value) = arg.split_once('=').unwrap_or((arg, next.map_or("", |it| it)));
            if is_secret_name(flag) {
                self.note_secret(value);
            }
        }
        Ok(args)
    }

    /// Replaces each `${NAME}`, `${NAME:-DEFAULT}` and `${secret:NAME}`.
    pub fn expand(&mut self, written: &str, stored: Option<(&Secrets, &Url)>) -> Result<String> {
        let (mut text, mut rest) = (String::new(), written);
        while let Some((before, after)) = rest.split_once("${")
            && let Some((reference, after)) = after.split_once('}')
        {
            text += before;
            text += &self.look_up(reference, stored)?;
            rest = after;
        }
        text += rest;
        if let Ok(url) = Url::parse(&text) {
            self.secret_values.extend(url.password().map(str::to_owned));
            let secret = url.query_pairs().filter(|(name, _)| is_secret_name(name));
            self.secret_values.extend(secret.map(|(_, value)| value.into_owned()));
        }
        Ok(text)
    }

    pub fn into_redactor(self) -> Redactor {
        Redactor::new(self.secret_values.iter().map(String::as_str))
    }

    fn look_up(&mut self, reference: &str, stored: Option<(&Secrets, &Url)>) -> Result<String> {
        if let Some(name) = reference.strip_prefix("secret:") {
            let (secrets, url) = stored.ok_or_else(|| {
                Error::usage(format!(
                    "the secret `{name}` is bound to hosts, so only `headers` can use it"
                ))
            })?;
            let value = secrets.value_for(name, url)?;
            let value =
                value.ok_or_else(|| Error::usage(format!("the secret `{name}` is not set")))?;
            self.note_secret(&value);
            return Ok(value);
        }
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(a, b)| (a, Some(b)));
        let set = std::env::var(name).ok().filter(|value| default.is_none() || !value.is_empty());
        let value = set.or(default.map(str::to_owned)).ok_or_else(|| {
            Error::usage(format!("the variable `{name}` is not set in the host's environment"))
        })?;
        if is_secret_name(name) {
            self.note_secret(&value);
        }
        Ok(value)
    }

    fn note_secret(&mut self, value: &str) {
        if matches!(&*value.to_ascii_lowercase(), "true" | "false" | "none") {
            return;
        }
        // A server that repeats the token of `Bearer TOKEN` may leave the scheme out.
        let is_scheme =
            |word: &str| ["bearer", "basic", "token"].contains(&&*word.to_ascii_lowercase());
        let token = value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme));
        self.secret_values.push(token.map_or(value, |(_, token)| token).to_owned());
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = || name.split(|c: char| !c.is_ascii_alphabetic());
    let is_secret = |word: &str| {
        WHOLE_SECRET_WORDS.contains(&word) || SECRET_WORDS.iter().any(|end| word.ends_with(end))
    };
    let is_place = name == "PWD" || words().next_back().is_some_and(|it| PLACE_WORDS.contains(&it));
    words().any(is_secret) && !is_place
}
