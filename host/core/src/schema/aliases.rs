//! Plain names for the fields whose own names model APIs refuse, such as `città`.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::references::{each_object, list};

const MAX_NAME_BYTES: usize = 64;
/// Leaves room for the number that tells two aliases apart.
const MAX_STEM_BYTES: usize = 56;

/// The aliases of one schema. None of them is the name of another field in it.
#[derive(Default)]
pub(super) struct Aliases {
    by_name: HashMap<String, String>,
    by_alias: HashMap<String, String>,
}

impl Aliases {
    pub fn of(schema: &Value) -> Self {
        let mut names = BTreeSet::new();
        each_object(schema, &mut |node| {
            names.extend(node["properties"].as_object().into_iter().flatten().map(|it| &**it.0));
            names.extend(list(node, "required").iter().filter_map(Value::as_str));
        });
        let (mut aliases, mut uses) = (Self::default(), HashMap::<String, usize>::new());
        for name in names.iter().filter(|name| !is_plain(name)) {
            let stem = stem(name);
            let uses = uses.entry(stem.clone()).or_default();
            let alias = loop {
                *uses += 1;
                let alias = if *uses == 1 { stem.clone() } else { format!("{stem}_{uses}") };
                if !names.contains(&*alias) && !aliases.by_alias.contains_key(&alias) {
                    break alias;
                }
            };
            aliases.by_name.insert((*name).to_owned(), alias.clone());
            aliases.by_alias.insert(alias, (*name).to_owned());
        }
        aliases
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// The name under which a field is listed.
    pub fn listed<'a>(&'a self, name: &'a str) -> &'a str {
        self.by_name.get(name).map_or(name, String::as_str)
    }

    /// The field that `alias` stands for.
    pub fn field(&self, alias: &str) -> Option<&str> {
        self.by_alias.get(alias).map(String::as_str)
    }
}

pub(super) fn is_plain(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed)
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

fn stem(name: &str) -> String {
    let letters = name.nfkd().filter(|c| !is_combining_mark(*c)).take(MAX_STEM_BYTES);
    let stem: String = letters.map(|c| if is_allowed(c) { c } else { '_' }).collect();
    match stem.trim_matches('_') {
        "" => "field".to_owned(),
        stem => stem.to_owned(),
    }
}
