//! What holds a sender's private data, for its approver.

use axum::body::Bytes;
use axum::{Extension, Json};
use neuron_host::{Caller, Mark};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Reply;
use crate::extract::{self, NoParams, Params};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ForgetBody {
    #[serde(default)]
    stored: bool,
}

pub async fn list(caller: Extension<Caller>) -> Reply<Json<Vec<Mark>>> {
    Ok(Json(caller.marks(None).await?))
}

pub async fn forget(
    caller: Extension<Caller>,
    _: Params<NoParams>,
    body: Bytes,
) -> Reply<Json<Value>> {
    let ForgetBody { stored } = extract::fields(&caller, &body).await?;
    Ok(Json(json!({ "ended": caller.forget_reads(stored).await? })))
}
