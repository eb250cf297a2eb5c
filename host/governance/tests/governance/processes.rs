//! Sixteen processes on one workspace. Each is this test binary, running [`racer`].

use std::env;
use std::io::{BufRead, BufReader, Read, stdin};
use std::process::{Command, Stdio};

use neuron_core::ErrorClass;
use neuron_governance::{Answer, Answered, Claim, Governance, Ruling};

use crate::support::*;

const WORKSPACE: &str = "RACER_WORKSPACE";
const TASK: &str = "RACER_TASK";

/// How many attempts at `task` succeeded in all.
fn race(workspace: &Workspace, task: &str) -> usize {
    let start = |_| {
        let mut racer = Command::new(env::current_exe().unwrap())
            .args(["--exact", "processes::racer", "--ignored", "--nocapture"])
            .env(WORKSPACE, &workspace.root)
            .env(TASK, task)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(racer.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.ends_with("ready")));
        (racer, lines)
    };
    let mut racers: Vec<_> = (0..16).map(start).collect();
    for (racer, _) in &mut racers {
        drop(racer.stdin.take());
    }
    let mut wins = 0;
    for (mut racer, lines) in racers {
        wins += lines.filter(|line| line == "won").count();
        assert!(racer.wait().unwrap().success());
    }
    wins
}

#[test]
#[ignore = "the child process of the other tests in this file"]
fn racer() {
    let workspace = Workspace::at(env::var_os(WORKSPACE).unwrap().into());
    let (governance, task) = (workspace.open(), env::var(TASK).unwrap());
    println!("ready");
    stdin().read_to_end(&mut Vec::new()).unwrap();
    for _ in 0..4 {
        if attempt(&workspace, &governance, &task) {
            println!("won");
        }
    }
}

fn attempt(workspace: &Workspace, governance: &Governance, task: &str) -> bool {
    let is_allowed = |ruling| matches!(ruling, Ruling::Allowed(_));
    let (won, lost_as) = match task {
        "rate" => return is_allowed(decide(governance, &Neuron::new("echo").call("ada"))),
        "money" => return is_allowed(decide(governance, &Neuron::paid(0.1).call("ada"))),
        "hourly" => {
            return is_allowed(
                governance.admit(&Neuron::paid(0.01).call("ada"), hourly(25)).wait().unwrap(),
            );
        }
        "key" => {
            let claim = governance.claim_key("ada", "k", b"request").wait();
            (claim.map(|claim| matches!(claim, Claim::Fresh(_))), ErrorClass::Conflict)
        }
        proposal => {
            let resume = |answered| {
                let Answered::Approved(approval) = answered else { return false };
                is_allowed(
                    governance
                        .admit(&workspace.reader().call("ada"), approved(approval))
                        .wait()
                        .unwrap(),
                )
            };
            (
                governance.answer(proposal, "ada", Answer::Always, &operator()).wait().map(resume),
                ErrorClass::Approval,
            )
        }
    };
    won.unwrap_or_else(|error| {
        assert_eq!(error.class, lost_as, "{error}");
        false
    })
}

#[test]
fn one_proposal_runs_once() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    let proposal = propose(&governance, &workspace.reader().call("ada"));
    assert_eq!(race(&workspace, &proposal.id), 1);
    assert_eq!(governance.grants(None).wait().unwrap().len(), 1);
    assert_eq!(workspace.audited("approval.approved").len(), 1);
    assert!(workspace.audit().verify().unwrap().ok);
}

#[test]
fn a_rate_is_shared() {
    assert_eq!(race(&Workspace::new("rates: { sender_per_minute: 40 }"), "rate"), 40);
}

#[test]
fn money_is_exact() {
    let workspace = Workspace::new("");
    assert_eq!(race(&workspace, "money"), 20);
    assert_eq!(workspace.open().budget().wait().unwrap().spent_today_eur, 2.0);
}

#[test]
fn the_hourly_limit_is_exact_and_who_misses_it_pays_nothing() {
    let workspace = Workspace::new("");
    assert_eq!(race(&workspace, "hourly"), 25);
    assert_eq!(workspace.open().budget().wait().unwrap().spent_today_eur, 0.25);
}

#[test]
fn an_idempotency_key_is_claimed_once() {
    assert_eq!(race(&Workspace::new(""), "key"), 1);
}
