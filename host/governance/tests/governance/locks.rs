//! What waits, and for how long, while another process holds a lock.

use std::fs::File;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use neuron_core::ErrorClass;
use neuron_governance::Admission;
use rusqlite::Connection;
use tokio::runtime::Builder;

use crate::support::*;

fn hold_write_lock(workspace: &Workspace, file: &str) -> Connection {
    let holder = Connection::open(workspace.state(file)).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    holder
}

#[test]
fn an_allowed_call_stays_on_its_thread_whatever_else_is_being_written() {
    let workspace = Workspace::new("");
    let (governance, echo) = (workspace.open(), Neuron::new("echo"));
    let id = agent_token(&governance, "ada").info.id;
    governance.report_cost(None, eur(0.5)).wait().unwrap();
    allowed(decide(&governance, &echo.call("ada")));

    let _writers =
        ["approvals.sqlite", "audit.sqlite"].map(|file| hold_write_lock(&workspace, file));
    let head = File::open(workspace.state("audit.sqlite.head")).unwrap();
    head.lock().unwrap();
    // There is no runtime here, so handing work to another thread would panic.
    let call = echo.call("ada");
    let admit = pin!(governance.admit(&call, Admission { token: Some(&id), ..hourly(9) }));
    let Poll::Ready(ruling) = admit.poll(&mut Context::from_waker(Waker::noop())) else {
        panic!("it waited")
    };
    assert!(is_allowed(ruling));
}

#[test]
fn a_lock_that_is_never_released_gives_an_error_and_takes_one_thread() {
    let workspace = Workspace::new("");
    let governance = Arc::new(workspace.open());
    let id = agent_token(&governance, "ada").info.id;
    allowed(decide(&governance, &Neuron::new("echo").call("ada")));
    let holder = hold_write_lock(&workspace, "usage.sqlite");

    let runtime =
        Builder::new_current_thread().max_blocking_threads(2).enable_all().build().unwrap();
    runtime.block_on(async {
        let start = |_| {
            let governance = governance.clone();
            tokio::spawn(async move {
                governance.admit(&Neuron::new("echo").call("ada"), Admission::default()).await
            })
        };
        let calls: Vec<_> = (0..200).map(start).collect();
        governance.revoke_token(&id, &operator()).await.unwrap();
        for call in calls {
            let error = call.await.unwrap().unwrap_err();
            assert!(error.class == ErrorClass::Host && error.message.contains("usage.sqlite"));
            assert!(error.hint.unwrap().contains("suspended"));
        }
    });
    drop(holder);
    allowed(decide(&governance, &Neuron::new("echo").call("ada")));
}
