//! Tells whether JavaScript and Python can read a regular expression that the host has compiled.

/// It knows only the syntax that all three share, so it is false when in doubt.
pub(super) fn is_portable(pattern: &str) -> bool {
    if ["&&", "--", "~~", "||", "[]", "[^]"].iter().any(|odd| pattern.contains(odd)) {
        return false;
    }
    let (mut rest, mut in_class, mut can_repeat) = (pattern, false, false);
    while let Some(c) = take(&mut rest) {
        can_repeat = match c {
            '\\' => match take(&mut rest) {
                // A range cannot start at a class of characters.
                Some('d' | 'D' | 's' | 'S' | 'w' | 'W') => {
                    if in_class && rest.starts_with('-') && !rest.starts_with("-]") {
                        return false;
                    }
                    true
                }
                Some('b' | 'B') if !in_class => false,
                Some('-') if in_class => true,
                Some(escaped) if r"tnrf^$\.*+?()[]{}|/".contains(escaped) => true,
                _ => return false,
            },
            '[' if !in_class => {
                in_class = true;
                false
            }
            ']' if in_class => {
                in_class = false;
                true
            }
            '[' | ']' => return false,
            _ if in_class => false,
            '(' => {
                rest = rest.strip_prefix("?:").unwrap_or(rest);
                false
            }
            '*' | '+' | '?' | '{' if can_repeat => {
                if c == '{' {
                    let Some(after) = after_count(rest) else { return false };
                    rest = after;
                }
                rest = rest.strip_prefix('?').unwrap_or(rest);
                false
            }
            '*' | '+' | '?' | '{' | '}' => return false,
            _ => !matches!(c, '^' | '$' | '|'),
        };
    }
    !in_class
}

fn take(text: &mut &str) -> Option<char> {
    let first = text.chars().next()?;
    *text = &text[first.len_utf8()..];
    Some(first)
}

/// What follows `2}` or `2,5}`.
fn after_count(text: &str) -> Option<&str> {
    let (count, rest) = text.split_once('}')?;
    let is_count = count.starts_with(|c: char| c.is_ascii_digit())
        && count.chars().all(|c| c.is_ascii_digit() || c == ',');
    is_count.then_some(rest)
}
