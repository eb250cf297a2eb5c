//! Shortens JSON text to a number of tokens, and keeps its shape.
//!
//! Each model has its own tokenizer, so tokens are estimated: a text's weight is four for each.

use neuron_core::Json;
use serde_json::Value;

pub(super) const WEIGHT_OF_A_TOKEN: usize = 4;
const HEAVIEST_BYTE: usize = 3;
/// Enough for a note on what was left out.
const NOTE_WEIGHT: usize = 100;
/// Each member that is shown gets at least this much.
const MEMBER_WEIGHT: usize = 400;
const MAX_DEPTH: usize = 8;

/// Words make long tokens. Digits, punctuation, mixed case and other scripts make short ones.
fn weight_of(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' | b' ' => 1,
        b'A'..=b'Z' => HEAVIEST_BYTE,
        _ => 2,
    }
}

/// The weight of a byte once it is escaped for a JSON string.
fn escaped_weight_of(byte: u8) -> usize {
    match byte {
        b'\n' | b'\t' | b'\r' => weight(r"\n"),
        0..=0x1f => weight(r"\u0000"),
        b'"' | b'\\' => weight(r"\\"),
        _ => weight_of(byte),
    }
}

pub(super) fn weight(text: &str) -> usize {
    text.bytes().map(weight_of).sum()
}

pub(super) fn fits(text: &str, most: usize) -> bool {
    text.len() <= most / HEAVIEST_BYTE || (text.len() <= most && weight(text) <= most)
}

/// The longest start of `text` that weighs at most `most` as a JSON string.
pub(super) fn fitting_start(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(fitting_count(text.bytes(), most))]
}

fn fitting_count(bytes: impl Iterator<Item = u8>, most: usize) -> usize {
    let left = bytes.scan(most, |left, byte| {
        *left = left.checked_sub(escaped_weight_of(byte))?;
        Some(())
    });
    left.count()
}

/// Valid JSON of about the weight `most`, which says where something is left out.
pub(super) fn shorten(json: &str, most: usize) -> String {
    shorten_at(json.trim(), most, 0)
}

fn shorten_at(json: &str, most: usize, depth: usize) -> String {
    if fits(json, most) {
        return json.to_owned();
    }
    let room = most.saturating_sub(NOTE_WEIGHT);
    let shortened = match json.as_bytes().first() {
        _ if depth > MAX_DEPTH => None,
        Some(b'"') => string(json, room),
        Some(b'[') => Some(array(json, room, depth)),
        Some(b'{') => Some(object(json, room, depth)),
        _ => None,
    };
    shortened.unwrap_or_else(|| format!(r#""[{} bytes left out]""#, json.len()))
}

/// Keeps both ends, since output and tracebacks end with what matters.
fn string(json: &str, room: usize) -> Option<String> {
    let text: String = serde_json::from_str(json).ok()?;
    let (head, rest) = text.split_at(fitting_start(&text, room / 2).len());
    let tail = fitting_count(rest.bytes().rev(), room / 2);
    let (middle, tail) = rest.split_at(rest.ceil_char_boundary(rest.len() - tail));
    Some(Value::from(format!("{head}[{} bytes left out]{tail}", middle.len())).to_string())
}

fn array(json: &str, mut room: usize, depth: usize) -> String {
    const FEW: usize = 8;
    let mut count = 0;
    Json::items_in(json, |_| count += 1);
    let (mut shown, mut seen) = (Vec::new(), 0);
    Json::items_in(json, |item| {
        // A few items share the room. Of many, the first are shown whole.
        let share = if count <= FEW { room / (count - seen) } else { room };
        let may_cut = (count <= FEW || seen == 0) && share >= MEMBER_WEIGHT;
        if shown.len() == seen && (may_cut || fits(item, share.saturating_sub(2))) {
            let item = shorten_at(item, share - 2, depth + 1);
            room = room.saturating_sub(weight(&item) + 2);
            shown.push(item);
        }
        seen += 1;
    });
    if shown.len() < count {
        shown.push(format!(r#""[{} more items left out]""#, count - shown.len()));
    }
    format!("[{}]", shown.join(","))
}

/// Short members stay whole, and the long ones share what those leave.
fn object(json: &str, room: usize, depth: usize) -> String {
    let (mut shown, mut left_out, mut spare) = (Vec::new(), 0, room);
    Json::members_in(json, |name, member| {
        if left_out == 0 {
            let name = Value::from(name).to_string();
            let least = if fits(member, MEMBER_WEIGHT) { weight(member) } else { MEMBER_WEIGHT };
            if let Some(rest) = spare.checked_sub(weight(&name) + 4 + least) {
                spare = rest;
                return shown.push((name, member, least));
            }
        }
        left_out += 1;
    });
    let mut order = Vec::from_iter(0..shown.len());
    order.sort_by_key(|&index| shown[index].1.len());
    let mut members = vec![String::new(); shown.len()];
    for (done, index) in order.into_iter().enumerate() {
        let (name, member, least) = &shown[index];
        let member = shorten_at(member, least + spare / (shown.len() - done), depth + 1);
        spare = (spare + least).saturating_sub(weight(&member));
        members[index] = format!("{name}:{member}");
    }
    if left_out > 0 {
        members.push(format!(r#""[{left_out} more fields left out]":null"#));
    }
    format!("{{{}}}", members.join(","))
}
