//! Indents JSON as text: parsing it would round the numbers that a neuron spelled exactly.

use std::fmt::Write;

use neuron_core::text::visible;

/// The same valid JSON, indented, with `\u` escapes for what a terminal would hide or obey.
pub fn pretty(json: &str) -> String {
    let mut shown = String::with_capacity(json.len() * 2);
    let mut rest = json.chars().peekable();
    let mut depth = 0;
    let new_line = |shown: &mut String, depth: usize| {
        shown.push('\n');
        shown.extend(std::iter::repeat_n("  ", depth));
    };
    while let Some(c) = rest.next() {
        match c {
            '"' => copy_string(&mut rest, &mut shown),
            '{' | '[' => {
                shown.push(c);
                while rest.next_if(char::is_ascii_whitespace).is_some() {}
                if let Some(close) = rest.next_if(|next| matches!(next, '}' | ']')) {
                    shown.push(close);
                } else {
                    depth += 1;
                    new_line(&mut shown, depth);
                }
            }
            '}' | ']' => {
                depth -= 1;
                new_line(&mut shown, depth);
                shown.push(c);
            }
            ',' => {
                shown.push(c);
                new_line(&mut shown, depth);
            }
            ':' => shown.push_str(": "),
            _ if c.is_ascii_whitespace() => {}
            _ => shown.push(c),
        }
    }
    shown
}

fn copy_string(rest: &mut impl Iterator<Item = char>, shown: &mut String) {
    shown.push('"');
    while let Some(c) = rest.next() {
        match c {
            '"' => break,
            '\\' => shown.extend([c].into_iter().chain(rest.next())),
            ' '..='~' => shown.push(c),
            _ if visible(c.encode_utf8(&mut [0; 4])).starts_with(c) => shown.push(c),
            _ => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _ = write!(shown, "\\u{unit:04x}");
                }
            }
        }
    }
    shown.push('"');
}
