//! Masking the secrets in an input, and shortening one for a log.

use neuron_core::Json;
use neuron_core::text::{visible, visible_lines};
use serde_json::{Map, Value};

use crate::tokens::{Scalar, Token, Tokens};

const REDACTED: &str = "[redacted]";
const MAX_TEXT_CHARS: usize = 1000;
const MAX_ITEMS: usize = 50;
const MAX_VALUES: usize = 400;
const MAX_DEPTH: usize = 8;

/// How the names of secrets end, once case and punctuation are gone.
const SECRET_NAME_ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "secret",
    "secrets",
    "token",
    "apikey",
    "apikeys",
    "accesskey",
    "secretkey",
    "privatekey",
    "signingkey",
    "authorization",
    "cookie",
    "cookies",
    "credential",
    "credentials",
];
/// Names of secrets that are too short to be told by their ending.
const SECRET_NAMES: &[&str] = &["auth", "pass", "pwd", "pin", "jwt", "otp", "bearer"];
/// How the keys of widely used services begin.
const TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "ASIA",
    "AIza",
    "hf_",
    "npm_",
    "pypi-",
    "eyJ",
];
const MIN_TOKEN_LENGTH: usize = 20;

/// All of `input` as JSON text, with its invisible characters escaped, and how many of its values
/// were masked. Unless `masks`, none is.
pub fn display_input(input: &str, masks: bool) -> (String, usize) {
    let (mut shown, mut masked) = (String::with_capacity(input.len()), 0);
    // For each open object or array: its closing bracket, and how many keys and values it has had.
    let mut open: Vec<(char, usize)> = Vec::new();
    let (mut tokens, mut follows_secret_name) = (Tokens(input), false);
    while let Some(token) = tokens.next() {
        let is_secret = std::mem::take(&mut follows_secret_name);
        let mut is_key = false;
        if let Some((bracket, seen)) = open.last_mut().filter(|_| token != Token::Close) {
            is_key = *bracket == '}' && *seen % 2 == 0;
            shown.extend((*seen > 0).then_some(if is_key || *bracket == ']' { ',' } else { ':' }));
            *seen += 1;
        }
        match token {
            Token::Close => shown.extend(open.pop().map(|(bracket, _)| bracket)),
            Token::Scalar(Scalar(plain @ ("null" | "true" | "false" | "\"\""))) => shown += plain,
            _ if is_secret => {
                tokens.skip_value(token);
                shown += &Value::from(REDACTED).to_string();
                masked += 1;
            }
            Token::OpenObject | Token::OpenArray => {
                let is_object = token == Token::OpenObject;
                shown.push(if is_object { '{' } else { '[' });
                open.push((if is_object { '}' } else { ']' }, 0));
            }
            Token::Scalar(scalar) => match scalar.as_str() {
                None => shown += scalar.0,
                Some(text) => {
                    // Masking a key could make two keys alike.
                    let safe = if masks && !is_key { mask(&text) } else { text.to_string() };
                    masked += usize::from(safe != text);
                    follows_secret_name = masks && is_key && names_secret(&text);
                    shown += &Value::from(visible_lines(&safe)).to_string();
                }
            },
        }
    }
    (shown, masked)
}

/// A short copy of `input` that is safe to log.
pub fn preview(input: &Json) -> Value {
    let mut tokens = Tokens(input.text());
    let first = tokens.next().unwrap_or(Token::Close);
    preview_from(first, &mut tokens, MAX_DEPTH, &mut { MAX_VALUES })
}

/// Reads the value that begins with `first`.
fn preview_from(
    first: Token<'_>,
    tokens: &mut Tokens<'_>,
    depth: usize,
    room: &mut usize,
) -> Value {
    *room = room.saturating_sub(1);
    let is_object = match first {
        Token::Scalar(scalar) => return preview_scalar(scalar),
        Token::Close => return Value::Null,
        Token::OpenObject => true,
        Token::OpenArray => false,
    };
    let shown = if depth == 0 || *room == 0 { 0 } else { MAX_ITEMS };
    let (mut kept, mut left_out) = (Vec::new(), 0_usize);
    while let Some(mut token) = tokens.next().filter(|token| *token != Token::Close) {
        let mut key = Scalar("");
        if is_object && let Token::Scalar(name) = token {
            (key, token) = (name, tokens.next().unwrap_or(Token::Close));
        }
        if kept.len() == shown {
            tokens.skip_value(token);
            left_out += 1;
        } else if names_secret(&key.text()) {
            tokens.skip_value(token);
            kept.push((key, REDACTED.into()));
        } else {
            kept.push((key, preview_from(token, tokens, depth - 1, room)));
        }
    }
    let note = (left_out > 0).then(|| Value::from(format!("… {left_out} more")));
    if !is_object {
        return kept.into_iter().map(|(_, item)| item).chain(note).collect();
    }
    let fields = kept.into_iter().map(|(key, field)| (preview_text(&key.text()), field));
    fields.chain(note.map(|note| ("…".to_owned(), note))).collect::<Map<_, _>>().into()
}

fn preview_scalar(scalar: Scalar<'_>) -> Value {
    match scalar.as_str() {
        Some(text) => preview_text(&text).into(),
        // An integer too long for a float is shown as text.
        None => scalar.0.parse().unwrap_or_else(|_| preview_text(scalar.0).into()),
    }
}

/// The start of `text`, with whatever looks like a secret masked.
pub(crate) fn preview_text(text: &str) -> String {
    let cut = text.char_indices().nth(MAX_TEXT_CHARS).map_or(text.len(), |(at, _)| at);
    let (head, tail) = text.split_at(cut);
    let mut shown = visible(&mask(head)).to_string();
    if !tail.is_empty() {
        shown.push_str(&format!("… {} more bytes", tail.len()));
    }
    shown
}

/// Masks the body of each private key, and the secrets in the text around them.
fn mask(mut text: &str) -> String {
    const LABEL_END: &str = "PRIVATE KEY-----";
    let mut masked = String::new();
    while let Some(begin) = text.find("-----BEGIN")
        && let Some(label) = text[begin..].find(LABEL_END)
    {
        let (before, body) = text.split_at(begin + label + LABEL_END.len());
        masked.extend([mask_words(before).as_str(), REDACTED]);
        text = &body[body.find("-----END").unwrap_or(body.len())..];
    }
    masked + &mask_words(text)
}

/// Masks known kinds of token, what follows a secret's name, and the password in a URL.
fn mask_words(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "\"'`=:&?,;@{}()".contains(c);
    let mut masked = String::new();
    let mut value_is_next = false;
    let mut in_authority = false;
    let mut pieces = text.split_inclusive(is_separator).peekable();
    while let Some(piece) = pieces.next() {
        let word = piece.trim_end_matches(is_separator);
        let separator = &piece[word.len()..];
        if word.is_empty() {
            value_is_next &= !matches!(separator, "&" | "," | ";" | "\n");
            masked.push_str(piece);
            continue;
        }
        let is_scheme = word.eq_ignore_ascii_case("bearer")
            || (value_is_next && word.eq_ignore_ascii_case("basic"));
        let is_secret =
            !is_scheme && (value_is_next || is_token(word) || (in_authority && separator == "@"));
        masked.extend([if is_secret { REDACTED } else { word }, separator]);

        let assigns = |text: &str| matches!(text, "=" | ":");
        let is_label = assigns(separator)
            || pieces.peek().is_some_and(|next| assigns(next))
            || word.starts_with("--");
        in_authority = word.starts_with("//") && separator == ":";
        value_is_next =
            is_scheme || (!is_secret && !in_authority && is_label && names_secret(word));
    }
    masked
}

fn is_token(word: &str) -> bool {
    word.len() >= MIN_TOKEN_LENGTH && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

fn names_secret(name: &str) -> bool {
    let letters: String =
        name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    SECRET_NAMES.contains(&letters.as_str())
        || SECRET_NAME_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}
