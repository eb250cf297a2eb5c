//! The `# /// script` block of a Python file (PEP 723).

use serde::Deserialize;

use crate::{Error, QuotaSpec, Requirement, Result, text};

const OPENING: &str = "# /// script";
const CLOSING: &str = "# ///";

/// What the host reads of the block. Other tools' settings are theirs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    dependencies: Vec<String>,
    tool: Tools,
}

#[derive(Default, Deserialize)]
struct Tools {
    neuron: Option<Settings>,
}

/// The table `[tool.neuron]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub capabilities: Vec<String>,
    pub quotas: QuotaSpec,
}

/// What a file's header declares.
#[derive(Default)]
pub(crate) struct Header {
    pub dependencies: Vec<Requirement>,
    pub settings: Option<Settings>,
}

/// As [`read`], where the lines of a header start with `//` in place of `#`.
pub(crate) fn read_javascript(name: &str, source: &[u8]) -> Result<Header> {
    let source = String::from_utf8_lossy(source);
    let as_python = |line: &str| line.strip_prefix("//").map(|rest| format!("#{rest}"));
    let lines = source.trim_start_matches('\u{feff}').lines();
    let lines = Vec::from_iter(lines.map(|line| as_python(line).unwrap_or_default()));
    read(name, lines.join("\n").as_bytes()).map_err(|mut error| {
        error.message = error.message.replace("`# ", "`// ");
        error.hint = error.hint.map(|hint| hint.replace("`# ", "`// "));
        error
    })
}

/// The header of the file `name`, which is empty if the file has none.
pub(crate) fn read(name: &str, source: &[u8]) -> Result<Header> {
    // To Python a lone carriage return ends a line too.
    let source = text::source(source).replace("\r\n", "\n");
    let lines: Vec<_> = source.split(['\n', '\r']).map(str::trim_end).collect();
    let at = |index: usize, error: Error| error.at(format_args!("{name}:{}", index + 1));
    let Some((opening, closing)) = find(&lines, 0) else {
        // The standard would ignore it, and the script would then lack what it declares.
        return match lines.iter().position(|line| *line == OPENING) {
            Some(opening) if opening == 0 || lines[opening - 1].starts_with("#!") => Err(at(
                opening,
                Error::manifest("the `# /// script` header is never closed")
                    .hint("start each of its lines with `# `, and end it with the line `# ///`"),
            )),
            _ => Ok(Header::default()),
        };
    };
    if let Some((second, _)) = find(&lines, closing) {
        let error = Error::manifest("there is a second `# /// script` header").hint("keep one");
        return Err(at(second, error));
    }
    let content = lines[opening + 1..closing].iter().map(|line| line.get(2..).unwrap_or_default());
    let content = content.collect::<Vec<_>>().join("\n");
    let block: Block = toml::from_str(&content).map_err(|cause| {
        let before = cause.span().and_then(|span| content.get(..span.start)).unwrap_or_default();
        let error = Error::manifest(format!("invalid script header: {}", cause.message()));
        at(opening + 1 + before.matches('\n').count(), error)
    })?;
    let dependencies = block.dependencies.iter().map(|written| written.parse());
    let dependencies = dependencies.collect::<Result<_>>().map_err(|error| at(opening, error))?;
    Ok(Header { dependencies, settings: block.tool.neuron })
}

/// The indexes of the first block's opening and closing lines, from line `start` on.
fn find(lines: &[&str], start: usize) -> Option<(usize, usize)> {
    let is_comment = |line: &&&str| **line == "#" || line.starts_with("# ");
    let mut next = start;
    loop {
        let opening = next + lines.get(next..)?.iter().position(|line| *line == OPENING)?;
        let length = lines[opening..].iter().take_while(is_comment).count();
        match lines[opening..opening + length].iter().rposition(|line| *line == CLOSING) {
            Some(closing) => return Some((opening, opening + closing)),
            None => next = opening + length,
        }
    }
}
