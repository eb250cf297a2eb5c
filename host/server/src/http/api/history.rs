//! A sender's own past calls.

use axum::Json;
use axum::body::Bytes;
use neuron_host::governance::Role;
use neuron_host::registry::Call;
use neuron_host::{Autonomy, Error, ErrorClass, Host, Result};
use serde_json::{Value, json};

use super::budget::refusal_of_costs;
use crate::http::Reply;
use crate::http::extract::{self, App, Caller, NoParams, Params, Segment};

pub async fn invocation(shared: App, token: Caller, Segment(id): Segment) -> Reply<Json<Call>> {
    Ok(Json(shared.blocking(move |host| host.own_call(&id, &token.sender)).await?))
}

pub async fn trace(shared: App, token: Caller, Segment(id): Segment) -> Reply<Json<Vec<Call>>> {
    Ok(Json(shared.blocking(move |host| host.registry().trace(&id, Some(&token.sender))).await?))
}

pub async fn undo(
    shared: App,
    token: Caller,
    Segment(id): Segment,
    _: Params<NoParams>,
) -> Reply<Json<Value>> {
    if token.role == Role::Agent {
        let token = token.clone();
        shared.blocking(move |host| ensure_may_write(host, &token)).await?;
    }
    let paths = shared.host.undo(&id, &token.sender).await?;
    let restored: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    Ok(Json(json!({ "restored": restored })))
}

pub async fn annotate(
    shared: App,
    token: Caller,
    Segment(id): Segment,
    _: Params<NoParams>,
    body: Bytes,
) -> Reply<Json<Call>> {
    let notes = extract::fields(&shared, body).await?;
    let charges_cost = refusal_of_costs(&shared, &token.sender).await?.is_none();
    shared.host.annotate_with(&id, &token.sender, notes, charges_cost).await?;
    invocation(shared, token, Segment(id)).await
}

/// An undo changes files, and the call may have been made with a stronger token of the same sender.
fn ensure_may_write(host: &Host, token: &Caller) -> Result<()> {
    let policy = &host.governance().in_force()?.policy;
    if let Some(error) = policy.broken() {
        return Err(error.clone());
    }
    if token.autonomy.unwrap_or_else(|| policy.autonomy(&token.sender)) == Autonomy::ReadOnly {
        return Err(Error::new(
            ErrorClass::Policy,
            "a `read_only` agent cannot undo, since that changes files",
        )
        .hint("the person can run `neuron undo`"));
    }
    Ok(())
}
