//! Tables, labelled fields and quantities, as plain text.

use std::fmt::Display;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use console::{Term, measure_text_width};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use neuron_core::text::visible;

/// The space between columns.
const GAP: u16 = 2;
/// The last column is never wrapped to less than this.
const NARROWEST: usize = 24;

/// Aligned columns, under `header` unless that is empty.
///
/// At a terminal the last column wraps, unless that would split a word such as a path or an id.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header.to_vec());
    }
    let mut needed = NARROWEST;
    for row in rows {
        let cells: Vec<_> = row.iter().map(|cell| visible(cell)).collect();
        let words = cells.last().into_iter().flat_map(|last| last.split(' '));
        needed = words.map(measure_text_width).fold(needed, usize::max);
        table.add_row(cells);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, GAP)));
    if let (Some((_, screen)), Some((_, others))) =
        (Term::stdout().size_checked(), table.column_max_content_widths().split_last())
    {
        let taken: usize = others.iter().map(|&width| usize::from(width) + usize::from(GAP)).sum();
        if taken + needed <= usize::from(screen) {
            table.set_constraints(others.iter().map(|_| ColumnConstraint::ContentWidth));
            table.set_width(screen.saturating_add(GAP));
            table.set_content_arrangement(ContentArrangement::Dynamic);
        }
    }
    table.trim_fmt()
}

/// A label and its value on each line. Those with no value are left out.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
    table(&[], filled.map(|(label, value)| vec![label.to_owned(), value]))
}

pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn or_blank(item: Option<impl Display>) -> String {
    item.map(|item| item.to_string()).unwrap_or_default()
}

/// A paragraph as one line.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn counted(count: impl Display, one: &str, many: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {one}"),
        count => format!("{count} {many}"),
    }
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn milliseconds(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{ms:.2} ms"),
        ..1000.0 => format!("{ms:.0} ms"),
        _ => format!("{:.2} s", ms / 1000.0),
    }
}

/// At most three decimals, and no trailing zeros.
pub fn rounded(number: f64) -> String {
    ((number * 1000.0).round() / 1000.0).to_string()
}

/// Text as one word of a command that may be pasted into a shell.
pub fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:@/".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
