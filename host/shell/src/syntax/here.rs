//! Here-documents.

use neuron_core::text::visible;

use super::reader::Reader;
use super::{Part, Word};
use crate::budget::Step;

/// A `<<` whose text starts after the next line break.
pub(super) struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    at: usize,
}

impl Reader<'_> {
    /// Reads the delimiter after `<<` or `<<-`.
    pub(super) fn here_document(&mut self, strips_tabs: bool) -> Step<HereDocument> {
        let mut document =
            HereDocument { delimiter: String::new(), expands: true, strips_tabs, at: self.at };
        for part in self.word()? {
            document.expands &= matches!(part, Part::Bare(_));
            match part {
                Part::Bare(text) | Part::Quoted(text) => document.delimiter.push_str(&text),
                _ => {
                    return Err(
                        self.error(document.at, "a here-document's delimiter holds an expansion")
                    );
                }
            }
        }
        // Shells disagree on these, and the end of a document must not be in doubt.
        if self.text[document.at..self.at].contains('$') {
            return Err(self.error(document.at, "a here-document's delimiter holds `$`"));
        }
        if self.rest().starts_with("\r\n") {
            document.delimiter.push('\r');
        }
        Ok(document)
    }

    /// Reads the document's lines and its closing line.
    pub(super) fn here_text(
        &mut self,
        document: &HereDocument,
        in_substitution: bool,
    ) -> Step<Word> {
        let mut text = String::new();
        loop {
            if self.peek().is_none() {
                let delimiter = &document.delimiter[..document.delimiter.floor_char_boundary(32)];
                return Err(self.error(
                    document.at,
                    &format!("no line `{}` ends the here-document", visible(delimiter)),
                ));
            }
            while document.strips_tabs && self.eat("\t") {}
            let start = self.at;
            let line = self.logical_line(document.expands);
            match line.strip_prefix(&document.delimiter) {
                Some("") => break,
                _ if !in_substitution && self.ends_but_for_cr(document, &line)? => break,
                // bash lets the substitution close on the delimiter's own line.
                Some(rest)
                    if in_substitution
                        && rest.contains(')')
                        && self.text[start..].starts_with(&document.delimiter) =>
                {
                    self.budget.spend(line.len())?;
                    self.at = start + document.delimiter.len();
                    break;
                }
                _ => text.extend([line.as_str(), "\n"]),
            }
        }
        if !document.expands {
            return Ok(vec![Part::Quoted(text)]);
        }
        let mut word = Word::new();
        self.nested(|reader| Reader::new(&text, reader.budget)?.quoted(&mut word, false))?;
        Ok(word)
    }

    /// Whether `line` is the delimiter in a CRLF file. A shell would read on, so the rest must be harmless as text too.
    fn ends_but_for_cr(&mut self, document: &HereDocument, line: &str) -> Step<bool> {
        if line.trim_end_matches('\r') != document.delimiter.trim_end_matches('\r') {
            return Ok(false);
        }
        let rest = self.rest();
        self.budget.spend(rest.len())?;
        let ends_later = rest.contains("\\\n")
            || rest
                .split_terminator('\n')
                .any(|line| line.trim_start_matches('\t') == document.delimiter);
        let expands =
            document.expands && ["$(", "${", "$[", "`"].iter().any(|opener| rest.contains(opener));
        Ok(!ends_later && !expands)
    }

    fn logical_line(&mut self, joins: bool) -> String {
        let mut line = String::new();
        loop {
            let piece = self.take_line();
            let continues = self.eat("\n")
                && joins
                && piece.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
            line.push_str(&piece[..piece.len() - usize::from(continues)]);
            if !continues {
                return line;
            }
        }
    }
}
