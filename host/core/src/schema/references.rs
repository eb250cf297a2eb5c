//! Follows the `$ref`s of a schema, for the code that reads a schema without validating by it.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// Resolves pointers and anchors. Any other reference is reported as unknown.
pub(super) struct References<'a> {
    root: &'a Value,
    anchors: HashMap<&'a str, &'a Value>,
    /// A pointer beneath an inner `$id` starts there, and not at the root.
    has_inner_ids: bool,
}

impl<'a> References<'a> {
    pub fn of(root: &'a Value) -> Self {
        let mut found = Self { root, anchors: HashMap::new(), has_inner_ids: false };
        each_object(root, &mut |node| {
            found.has_inner_ids |= node["$id"].is_string() && !std::ptr::eq(node, root);
            found.anchors.extend(node["$anchor"].as_str().map(|name| (name, node)));
        });
        found
    }

    /// The schema that the `$ref` of `node` names.
    pub fn target(&self, node: &Value) -> Option<&'a Value> {
        let reference = node["$ref"].as_str().filter(|_| !self.has_inner_ids)?;
        let base = self.root["$id"].as_str().unwrap_or_default().trim_end_matches('#');
        let fragment = reference.strip_prefix(base).unwrap_or(reference).strip_prefix('#')?;
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        self.root.pointer(&fragment).or_else(|| self.anchors.get(&*fragment).copied())
    }

    /// `node`, and the schemas that it applies to the same value, each once.
    ///
    /// `takes` chooses among the branches of `anyOf` and `oneOf`.
    pub fn in_place(
        &self,
        node: &'a Value,
        mut takes: impl FnMut(&'a Value) -> bool,
    ) -> Vec<&'a Value> {
        const MOST: usize = 256;
        let (mut found, mut next) = (vec![node], 0);
        while let Some(&node) = found.get(next) {
            next += 1;
            let choices = list(node, "anyOf").iter().chain(list(node, "oneOf"));
            let applied = self.target(node).into_iter().chain(list(node, "allOf"));
            for each in applied.chain(choices.filter(|&branch| takes(branch))) {
                if found.len() == MOST {
                    return found;
                }
                if !found.iter().any(|known| std::ptr::eq(*known, each)) {
                    found.push(each);
                }
            }
        }
        found
    }
}

/// The items under a keyword, if it holds a list.
pub(super) fn list<'a>(node: &'a Value, keyword: &str) -> &'a [Value] {
    node[keyword].as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Visits every object, whether it is a schema or not.
pub(super) fn each_object<'a>(node: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    match node {
        Value::Array(items) => items.iter().for_each(|item| each_object(item, visit)),
        Value::Object(members) => {
            visit(node);
            members.values().for_each(|member| each_object(member, visit));
        }
        _ => {}
    }
}
