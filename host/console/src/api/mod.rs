//! The JSON that the page reads and posts. It is the page's own, and may change in any release.

mod amount;
mod approvals;
mod arguments;
mod budget;
mod grants;
mod history;
mod neurons;
mod policy;
mod session;
mod setup;

use axum::http::HeaderMap;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, MethodRouter, get, on, post};
use axum::{Extension, Json, Router};
use neuron_host::{Caller, Result, Seen};
use neuron_http::Reply;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use self::arguments::Arguments;
use crate::{Console, guard, sign_in};

/// The rows on one page of any list.
const PAGE_ROWS: usize = 50;

/// Carries the revision of what was on screen when an action was chosen.
const SEEN_HEADER: &str = "x-console-seen";

/// The arguments of a handler that takes none.
type Nothing = IgnoredAny;

/// Whoever is signed in reaches every handler. Their `Caller` decides what they may do.
pub(crate) fn router(console: &Console) -> Router<Console> {
    Router::new()
        .route("/links", post(session::invite))
        .route("/sessions", get(session::list))
        .route("/sessions/end", post(session::end))
        .route("/setup", read(setup::connection))
        .route("/nodes", read(setup::nodes))
        .route("/neurons", read(neurons::list))
        .route("/neuron", read(neurons::show))
        .route("/neuron/stats", read(neurons::stats))
        .route("/neuron/source", read(neurons::source))
        .route("/neuron/state", act(neurons::set_state))
        .route("/neuron/rollback", act(neurons::rollback))
        .route("/graph", read(neurons::graph))
        .route("/calls", read(history::calls))
        .route("/call", read(history::call))
        .route("/find", read(history::find))
        .route("/traces", read(history::recent_traces))
        .route("/audit", read(history::audit))
        .route("/audit/verify", act(history::verify_audit))
        .route("/budget", read(budget::usual_caps))
        .route("/budget/raise", act(budget::raise))
        .route("/budget/end-raise", act(budget::end_raise))
        .route("/policy", read(policy::overview))
        .route("/policy/held-back", read(policy::held_back))
        .route("/policy/try", act(policy::explain))
        .route("/policy/text", read(policy::text))
        .route("/policy/check", act(policy::check))
        .route("/policy/save", act(policy::save))
        .route("/policy/reset-escalation", act(policy::reset_escalation))
        .route("/pulse", read(session::pulse))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/proposal", read(approvals::review))
        .route("/proposal/image", read(approvals::image))
        .route("/proposal/progress", read(approvals::progress))
        .route("/answer", post(approvals::answer))
        .route("/undo", act(approvals::undo))
        .route("/grants", read(grants::grants))
        .route("/grants/revoke", act(grants::revoke_grant))
        .route("/never", read(grants::never_list))
        .route("/never/add", act(grants::add_never))
        .route("/never/revoke", act(grants::revoke_never))
        .route_layer(from_fn_with_state(console.clone(), guard::session))
}

/// A handler that takes the signed-in caller and its arguments, and gives JSON.
trait Handler<A>: Copy + Send + Sync + 'static {
    fn call(self, caller: Caller, arguments: A) -> impl Future<Output = Result<Value>> + Send;
}

impl<A, F, Answer> Handler<A> for F
where
    F: Fn(Caller, A) -> Answer + Copy + Send + Sync + 'static,
    Answer: Future<Output = Result<Value>> + Send,
{
    fn call(self, caller: Caller, arguments: A) -> impl Future<Output = Result<Value>> + Send {
        self(caller, arguments)
    }
}

fn read<A: DeserializeOwned + Send + 'static>(handler: impl Handler<A>) -> MethodRouter<Console> {
    route(MethodFilter::GET, handler)
}

fn act<A: DeserializeOwned + Send + 'static>(handler: impl Handler<A>) -> MethodRouter<Console> {
    route(MethodFilter::POST, handler)
}

fn route<A: DeserializeOwned + Send + 'static>(
    method: MethodFilter,
    handler: impl Handler<A>,
) -> MethodRouter<Console> {
    on(
        method,
        move |Extension(caller): Extension<Caller>,
              headers: HeaderMap,
              Arguments(arguments): Arguments<A>| async move {
            let seen = headers.get(SEEN_HEADER).map(|it| String::from_utf8_lossy(it.as_bytes()));
            let caller = caller.having_seen(Seen { version: seen.map(Into::into), unseen: false });
            Reply::Ok(Json(handler.call(caller, arguments).await?))
        },
    )
}

/// One page of a list that is in memory. Past its end, the last.
fn page_of<T: Serialize>(all: &[T], offset: usize) -> Value {
    let offset = offset.min(all.len().saturating_sub(1) / PAGE_ROWS * PAGE_ROWS);
    let rows = &all[offset..all.len().min(offset + PAGE_ROWS)];
    json!({ "rows": rows, "offset": offset, "size": PAGE_ROWS, "total": all.len() })
}

/// Cuts rows, of which one too many were asked for, and gives the cursor of the next page.
fn cut<T, C>(rows: &mut Vec<T>, size: usize, cursor: impl FnOnce(&T) -> C) -> Option<C> {
    let has_more = rows.len() > size;
    rows.truncate(size);
    rows.last().filter(|_| has_more).map(cursor)
}
