//! Finds the few rules that could be about a name, however many are about others.

use super::pattern::Pattern;

/// Rule numbers, filed under some text that each of their globs requires, in lower case.
#[derive(Debug, Default)]
pub(crate) struct Index {
    at_start: Trie,
    anywhere: Trie,
}

impl Index {
    pub(crate) fn insert(&mut self, rule: usize, globs: &[Pattern]) {
        if globs.is_empty() {
            self.at_start.insert("", rule);
        }
        for glob in globs {
            if glob.prefix().len() >= glob.longest_literal().len() {
                self.at_start.insert(glob.prefix(), rule);
            } else {
                self.anywhere.insert(glob.longest_literal(), rule);
            }
        }
    }

    /// Visits every rule that may match `name`, in no order, and some more than once.
    pub(crate) fn candidates(&self, name: &str, mut visit: impl FnMut(usize)) {
        let name = name.as_bytes();
        self.at_start.along(name, &mut visit);
        if !self.anywhere.nodes.is_empty() {
            (0..name.len()).for_each(|start| self.anywhere.along(&name[start..], &mut visit));
        }
    }
}

#[derive(Debug, Default)]
struct Trie {
    /// The root comes first.
    nodes: Vec<Node>,
}

#[derive(Debug, Default)]
struct Node {
    children: Vec<(u8, usize)>,
    rules: Vec<usize>,
}

impl Node {
    fn child(&self, byte: u8) -> Option<usize> {
        self.children.iter().find_map(|&(label, child)| (label == byte).then_some(child))
    }
}

impl Trie {
    fn insert(&mut self, key: &str, rule: usize) {
        if self.nodes.is_empty() {
            self.nodes.push(Node::default());
        }
        let mut at = 0;
        for byte in key.bytes().map(|byte| byte.to_ascii_lowercase()) {
            at = self.nodes[at].child(byte).unwrap_or_else(|| {
                let child = self.nodes.len();
                self.nodes.push(Node::default());
                self.nodes[at].children.push((byte, child));
                child
            });
        }
        self.nodes[at].rules.push(rule);
    }

    /// Visits the rules filed under each prefix of `key`.
    fn along(&self, key: &[u8], visit: &mut impl FnMut(usize)) {
        let mut key = key.iter().map(u8::to_ascii_lowercase);
        let mut next = self.nodes.first();
        while let Some(node) = next {
            for &rule in &node.rules {
                visit(rule);
            }
            next = key.next().and_then(|byte| node.child(byte)).map(|child| &self.nodes[child]);
        }
    }
}
