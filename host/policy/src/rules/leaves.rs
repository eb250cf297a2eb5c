//! The scalars inside a call's arguments.

use std::iter;
use std::rc::Rc;

use crate::tokens::{Scalar, Token, Tokens};

/// A longer key is not repeated in the keys beneath it, which could take quadratic memory.
const MAX_REPEATED_KEY_BYTES: usize = 256;

/// A scalar and its key: object keys joined by `.`, with nothing for a place in a list.
pub(crate) struct Leaf<'a> {
    pub key: Rc<str>,
    pub value: Scalar<'a>,
}

/// An object or a list that is being read.
#[derive(Clone)]
struct Parent {
    key: Rc<str>,
    is_selected: bool,
    is_object: bool,
}

/// Every scalar in the JSON text at or beneath a key that `selects` accepts, in the order written.
pub(crate) fn leaves(json: &str, selects: impl Fn(&str) -> bool) -> impl Iterator<Item = Leaf<'_>> {
    let mut tokens = Tokens(json);
    let mut parents = vec![Parent { key: "".into(), is_selected: false, is_object: false }];
    iter::from_fn(move || {
        loop {
            let Parent { mut key, mut is_selected, is_object } = parents.last()?.clone();
            let mut token = tokens.next()?;
            if is_object && let Token::Scalar(name) = token {
                key = joined(&key, &name.text());
                is_selected = is_selected || selects(&key);
                token = tokens.next()?;
            }
            match token {
                Token::Close => drop(parents.pop()),
                Token::Scalar(value) if is_selected => return Some(Leaf { key, value }),
                Token::Scalar(_) => {}
                Token::OpenObject | Token::OpenArray => {
                    parents.push(Parent {
                        key,
                        is_selected,
                        is_object: token == Token::OpenObject,
                    });
                }
            }
        }
    })
}

fn joined(parent: &str, name: &str) -> Rc<str> {
    match parent.len() {
        0 => name.into(),
        1..=MAX_REPEATED_KEY_BYTES => format!("{parent}.{name}").into(),
        _ => format!("….{name}").into(),
    }
}
