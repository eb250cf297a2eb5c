//! Walks the tree as the shell would, running nothing and taking every branch.

mod builtins;
mod call;
mod code;
mod expand;
mod here_text;
mod links;
mod simple;
mod state;
mod wrapped;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use self::state::State;
use crate::budget::{Budget, Step};
use crate::hazards::{Finding, Hazard};
use crate::marks::{HOLE, listed};
use crate::script::Script;
use crate::syntax::{self, Link, Node, Part, Word, bare};

pub(crate) fn walk(text: &str, home: &str, cwd: &str) -> Step<Script> {
    let state = State::new(home, cwd);
    let mut walker = Walker {
        script: Script { start_dir: cwd.to_owned(), ..Script::default() },
        inherited: state.clone(),
        state,
        home: home.into(),
        ..Walker::default()
    };
    let tree = syntax::parse(text, &mut walker.budget)?;
    walker.run(&tree, "")?;
    Ok(walker.script)
}

#[derive(Default)]
struct Walker {
    script: Script,
    budget: Budget,
    state: State,
    /// The state before the command.
    inherited: State,
    home: Arc<str>,
    functions: HashMap<String, Rc<Node>>,
    /// The functions being walked, innermost last.
    calls: Vec<Call>,
    /// What the command itself has written to files.
    files: HashMap<String, String>,
    /// The links that it has made, and where each leads.
    links: Vec<(String, String)>,
    /// Files that it has run, so that one which runs itself is followed once.
    running: HashSet<String>,
    /// How many pipelines and background jobs, and how many conditions, enclose this point.
    forks: usize,
    conditions: usize,
    /// Gathered while one command's words are expanded.
    expansion: simple::Expansion,
}

struct Call {
    name: String,
    forks: usize,
    conditions: usize,
}

impl Walker {
    /// Returns what `node` prints, given its standard input.
    fn run(&mut self, node: &Node, input: &str) -> Step<String> {
        let output = match node {
            Node::Simple(simple) => self.simple(simple, input)?,
            Node::Sequence(nodes) => {
                nodes.iter().map(|node| self.run(node, input)).collect::<Step<_>>()?
            }
            Node::Chain(first, links) => self.chain(first, links, input)?,
            Node::Pipeline(stages) => self.forked(|walker| walker.pipeline(stages, input))?,
            Node::Subshell(inner) => self.apart(|walker| walker.run(inner, input))?,
            Node::Background(inner) => {
                self.forked(|walker| walker.apart(|walker| walker.run(inner, input)))?
            }
            Node::Branches(branches) => self.branches(branches, input)?,
            Node::While { condition, body } => {
                self.watch_loop(is_constant(condition), body);
                self.repeated(|walker| {
                    Ok(walker.run(condition, input)? + &walker.run(body, input)?)
                })?
            }
            Node::For { variable, values, body } => {
                self.watch_loop(has_no_condition(variable), body);
                self.for_loop(variable, values, body, input)?
            }
            Node::Words(words) => self.loose_words(words, input).map(|_| String::new())?,
            Node::Function(name, body) => self.define(name, body).map(|()| String::new())?,
            Node::Redirected(inner, redirects) => self.redirected(inner, redirects, input)?,
        };
        self.budget.spend(output.len() + 8)?;
        Ok(output)
    }

    /// In another process: its changes to the state are lost.
    fn apart<T>(&mut self, walk: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.budget.spend(self.state.weight())?;
        let saved = self.state.clone();
        let result = self.deeper(walk);
        self.state = saved;
        result
    }

    fn deeper<T>(&mut self, walk: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.budget.descend()?;
        let result = walk(self);
        self.budget.ascend();
        result
    }

    fn forked<T>(&mut self, walk: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.forks += 1;
        let result = walk(self);
        self.forks -= 1;
        result
    }

    fn conditional<T>(&mut self, walk: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.conditions += 1;
        let result = self.deeper(walk);
        self.conditions -= 1;
        result
    }

    fn chain(&mut self, first: &Node, links: &[(Link, Node)], input: &str) -> Step<String> {
        let mut output = self.run(first, input)?;
        // The chain may end after any link.
        let mut ends = self.state.clone();
        for (link, node) in links {
            if *link == Link::Or {
                self.state = ends.clone();
            }
            output += &self.conditional(|walker| walker.run(node, input))?;
            ends.merge(&self.state, &mut self.budget)?;
            if *link == Link::Or {
                self.state = ends.clone();
            }
        }
        self.state = ends;
        Ok(output)
    }

    fn pipeline(&mut self, stages: &[Node], input: &str) -> Step<String> {
        let (mut flowing, mut spans) = (input.to_owned(), Vec::new());
        self.budget.spend(input.len())?;
        for stage in stages {
            let start = self.script.invocations.len();
            flowing = self.apart(|walker| walker.run(stage, &flowing))?;
            spans.push(start..self.script.invocations.len());
        }
        spans.pop();
        for span in spans {
            self.connect(span.clone(), span.end)?;
        }
        Ok(flowing)
    }

    /// Notes that `sources` pipe into every invocation from `first_reader` on.
    fn connect(&mut self, sources: Range<usize>, first_reader: usize) -> Step<()> {
        let readers = first_reader..self.script.invocations.len();
        let pairs = sources.len() * readers.len();
        self.script.invocations[sources]
            .iter_mut()
            .for_each(|source| source.downstream.push(readers.clone()));
        // Charge for each pair of a source and a reader, since rules look at them all.
        self.budget.spend(pairs)
    }

    fn branches(&mut self, branches: &[Node], input: &str) -> Step<String> {
        let (start, mut output) = (self.state.clone(), String::new());
        let mut ends = start.clone();
        for branch in branches {
            self.state = start.clone();
            output += &self.conditional(|walker| walker.run(branch, input))?;
            ends.merge(&self.state, &mut self.budget)?;
        }
        self.state = ends;
        Ok(output)
    }

    fn watch_loop(&mut self, is_endless: bool, body: &Node) {
        if is_endless && matches!(body, Node::Background(_)) {
            self.report(
                Hazard::ForkBomb,
                "an endless loop does nothing but start background jobs".into(),
            );
        }
    }

    /// Walks a loop's body again if the first pass changed what it starts from.
    fn repeated(&mut self, body: impl Fn(&mut Self) -> Step<String>) -> Step<String> {
        let mut output = String::new();
        for pass in 0..2 {
            let start = self.state.clone();
            output = self.conditional(&body)?;
            self.state.merge(&start, &mut self.budget)?;
            if self.state == start {
                break;
            }
            // Still changing: later passes would see values that were never judged.
            if pass == 1 || self.budget.is_low() {
                self.script.is_opaque = true;
                break;
            }
        }
        Ok(output)
    }

    fn for_loop(
        &mut self,
        variable: &Word,
        values: &[Word],
        body: &Node,
        input: &str,
    ) -> Step<String> {
        self.loose_words(std::slice::from_ref(variable), input)?;
        let mut values = self.loose_words(values, input)?;
        if values.is_empty() {
            values.push(HOLE.to_string());
        }
        let name =
            bare(variable).filter(|name| syntax::name_length(name) == name.len()).unwrap_or("_");
        self.assign(name, &values[0], false)?;
        self.state.set_any(name, values, false);
        self.repeated(|walker| walker.run(body, input))
    }

    /// A function is walked where it is defined, in case it is called in a way that cannot be seen.
    fn define(&mut self, name: &Word, body: &Rc<Node>) -> Step<()> {
        let name = self.loose_words(std::slice::from_ref(name), "")?.concat();
        self.functions.insert(name.clone(), body.clone());
        // It may stand in for a program that a rule trusts.
        self.script.is_opaque = true;
        self.apart(|walker| walker.enter_function(&name, body, &[HOLE.to_string()], "")).map(drop)
    }

    fn call_function(&mut self, name: &str, args: &[String], input: &str) -> Step<Option<String>> {
        let Some(body) = self.functions.get(name).cloned() else {
            return Ok(None);
        };
        if let Some(call) = self.calls.iter().find(|call| call.name == name) {
            // A recursion can end only if it is under a condition and has arguments to test.
            if self.forks > call.forks && (self.conditions == call.conditions || args.is_empty()) {
                self.report(
                    Hazard::ForkBomb,
                    format!(
                        "the function {} starts copies of itself without end",
                        Finding::quote(name)
                    ),
                );
            }
            return Ok(Some(HOLE.to_string()));
        }
        if self.budget.is_low() {
            return Ok(Some(HOLE.to_string()));
        }
        self.enter_function(name, &body, args, input).map(Some)
    }

    fn enter_function(
        &mut self,
        name: &str,
        body: &Node,
        args: &[String],
        input: &str,
    ) -> Step<String> {
        self.calls.push(Call {
            name: name.to_owned(),
            forks: self.forks,
            conditions: self.conditions,
        });
        let parameters = self.state.value("@");
        self.state.set_parameters(args);
        let output = self.deeper(|walker| walker.run(body, input));
        self.state.set("@", &parameters, true);
        self.calls.pop();
        output
    }

    fn report(&mut self, hazard: Hazard, reason: String) {
        if self.script.structural.iter().all(|finding| finding.hazard != hazard) {
            self.script.structural.push(Finding { hazard, reason });
        }
    }
}

/// Whether this is the head of a `for ((…;;…))`.
fn has_no_condition(head: &Word) -> bool {
    matches!(&head[..], [Part::Computed(inner)] if bare(inner).and_then(|text| text.split(';').nth(1)).is_some_and(|condition| condition.trim().is_empty()))
}

fn is_constant(condition: &Node) -> bool {
    matches!(condition, Node::Simple(simple) if matches!(&simple.words[..], [word] if bare(word).is_some_and(|word| listed("true false :", word))))
}
