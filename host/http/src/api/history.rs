//! A sender's own past calls.

use axum::body::Bytes;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use neuron_host::{Caller, JournalRow};

use crate::extract::{self, NoParams, Params, Segment};
use crate::{Reply, reply};

pub async fn invocation(
    caller: Extension<Caller>,
    Segment(id): Segment,
) -> Reply<Json<JournalRow>> {
    Ok(Json(caller.invocation(&id).await?))
}

pub async fn trace(
    caller: Extension<Caller>,
    Segment(id): Segment,
) -> Reply<Json<Vec<JournalRow>>> {
    Ok(Json(caller.trace(&id, None).await?))
}

/// A success is the bare value, `{restored}`. A proposal or a failure has the usual result shape.
pub async fn undo(caller: Extension<Caller>, Segment(id): Segment, _: Params<NoParams>) -> Reply {
    let result = caller.undo(&id).await;
    Ok(match &result.value {
        Some(restored) => Json(restored).into_response(),
        None => reply::result(&result),
    })
}

pub async fn annotate(
    caller: Extension<Caller>,
    Segment(id): Segment,
    _: Params<NoParams>,
    body: Bytes,
) -> Reply<Json<JournalRow>> {
    caller.annotate(&id, extract::fields(&caller, &body).await?).await?;
    invocation(caller, Segment(id)).await
}
