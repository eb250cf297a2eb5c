//! Builds the tree of scopes, and places each sender in it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter;
use std::sync::Arc;

use neuron_core::text::suggest;
use neuron_core::yaml::{self, Spanned};
use neuron_core::{Error, Result};

use super::shape::{ScopeFile, SenderFile};
use super::{FILE, at_line, checked, rule};
use crate::policy::Sender;
use crate::rules::Scope;
use crate::{COMPANY, Resolve};

/// The most scopes from the company down to a department.
pub const MAX_SCOPE_DEPTH: usize = 32;
/// Before a sender's name, names the scope that holds its own rules.
const SENDER_PREFIX: &str = "sender:";

pub(super) struct Tree<'a> {
    /// The company comes first.
    pub scopes: Vec<Scope>,
    numbers: BTreeMap<String, usize>,
    rule_lines: HashMap<Arc<str>, u64>,
    resolve: Resolve<'a>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(
        company: ScopeFile,
        named: BTreeMap<String, Spanned<Option<ScopeFile>>>,
        resolve: Resolve<'a>,
    ) -> Result<Self> {
        let departments = named.keys().map(String::as_str).filter(|name| *name != COMPANY);
        let scopes: Vec<_> = iter::once(COMPANY).chain(departments).map(Scope::new).collect();
        let numbers =
            scopes.iter().enumerate().map(|(at, scope)| (scope.name.to_string(), at)).collect();
        let mut tree = Self { scopes, numbers, rule_lines: HashMap::new(), resolve };
        tree.fill(0, company)?;

        let mut lines = Vec::new();
        for (name, written) in named {
            let (at, line) = (tree.numbers[&name], written.referenced.line());
            let written = written.value.unwrap_or_default();
            tree.check_department(at, &written).map_err(|error| at_line(line, error))?;
            tree.fill(at, written)?;
            lines.push((at, line));
        }
        for (at, line) in lines {
            if iter::successors(Some(at), |&at| tree.scopes[at].parent)
                .nth(MAX_SCOPE_DEPTH)
                .is_some()
            {
                let name = &tree.scopes[at].name;
                let message = format!(
                    "the parents of scope `{name}` form a loop, or are more than {MAX_SCOPE_DEPTH} deep"
                );
                return Err(at_line(
                    line,
                    Error::usage(message).hint("leave `parent` out of the outermost one"),
                ));
            }
        }
        Ok(tree)
    }

    pub(super) fn place_senders(
        &mut self,
        written: BTreeMap<String, Option<SenderFile>>,
    ) -> Result<BTreeMap<String, Sender>> {
        let mut senders = BTreeMap::new();
        let mut telegram_users = HashMap::new();
        for (name, sender) in written {
            let SenderFile {
                autonomy,
                scope,
                telegram,
                reports_costs,
                time_zone,
                mode,
                escalation,
                rules,
            } = sender.unwrap_or_default();
            let time_zone = checked(time_zone, super::time_zone)?;
            let bind = |user| match telegram_users.insert(user, name.clone()) {
                _ if user <= 0 => Err(Error::usage(format!("`{user}` is not a Telegram user id"))
                    .hint("use the person's own id, which is positive, and not a group's")),
                Some(other) => Err(Error::usage(format!(
                    "Telegram user `{user}` is already bound to `{other}`"
                ))
                .hint("bind each user to one sender")),
                None => Ok(user),
            };
            let telegram = telegram.map(|user| yaml::check(FILE, user, bind)).transpose()?;
            let namesake = self.numbers.get(&name).copied().filter(|_| scope.is_none());
            let scope = if mode.is_some() || escalation.is_some() || rules.is_some() {
                let own = self.scopes.len();
                self.scopes.push(Scope::new(&format!("{SENDER_PREFIX}{name}")));
                self.fill(own, ScopeFile { parent: scope, mode, escalation, rules })?;
                self.scopes[own].parent = namesake.or(self.scopes[own].parent);
                own
            } else {
                namesake.unwrap_or(self.find(scope)?)
            };
            senders.insert(name, Sender { autonomy, scope, telegram, reports_costs, time_zone });
        }
        // A scope with no sender and no child applies to the sender of the same name.
        let parents = self.scopes.iter().filter_map(|scope| scope.parent);
        let used: HashSet<_> =
            parents.chain(senders.values().map(|sender| sender.scope)).chain([0]).collect();
        for (name, &scope) in self.numbers.iter().filter(|(_, scope)| !used.contains(scope)) {
            senders.entry(name.clone()).or_insert(Sender {
                autonomy: None,
                scope,
                telegram: None,
                reports_costs: None,
                time_zone: None,
            });
        }
        Ok(senders)
    }

    fn check_department(&self, at: usize, written: &ScopeFile) -> Result<()> {
        let scope = &self.scopes[at];
        if scope.name.starts_with(SENDER_PREFIX) {
            return Err(Error::usage(format!(
                "the name of scope `{}` is kept for a sender's own",
                scope.name
            ))
            .hint("write its `rules` and `mode` under `senders`"));
        }
        if at == 0 && written.parent.is_some() {
            return Err(Error::usage(format!("`{COMPANY}` is the outermost scope"))
                .hint("leave its `parent` out"));
        }
        if scope.mode.and(written.mode).is_some()
            || scope.escalation.and(written.escalation).is_some()
        {
            return Err(Error::usage(format!(
                "`{COMPANY}` repeats a setting from the top of the file"
            ))
            .hint("keep one of the two"));
        }
        Ok(())
    }

    fn fill(&mut self, at: usize, written: ScopeFile) -> Result<()> {
        let parent = self.find(written.parent)?;
        let scope = &mut self.scopes[at];
        scope.parent = (at != 0).then_some(parent);
        scope.mode = scope.mode.or(written.mode);
        scope.escalation = scope.escalation.or(written.escalation);
        for written in written.rules.into_iter().flatten() {
            let rule = rule::compile(
                written,
                || format!("{}#{}", scope.name, scope.rules.len() + 1),
                self.resolve,
            )?;
            if let Some(other) = self.rule_lines.insert(rule.id.clone(), rule.line) {
                let message = format!(
                    "the rule id `{}` is also used on line {}",
                    rule.id,
                    other.min(rule.line)
                );
                return Err(at_line(
                    other.max(rule.line),
                    Error::usage(message).hint("give each rule its own id"),
                ));
            }
            scope.add(rule);
        }
        Ok(())
    }

    /// The named scope, or the company.
    fn find(&self, name: Option<Spanned<String>>) -> Result<usize> {
        let Some(name) = name else { return Ok(0) };
        yaml::check(FILE, name, |name| {
            let hint = || suggest(&name, self.numbers.keys().map(String::as_str));
            self.numbers
                .get(&name)
                .copied()
                .ok_or_else(|| Error::usage(format!("unknown scope `{name}`")).hint(hint()))
        })
    }
}
