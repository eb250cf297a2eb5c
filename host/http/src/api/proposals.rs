//! A sender's proposals: its agent follows them, and its approver decides.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::{Extension, Json};
use neuron_host::{Answer, CallResult, Caller, Error, Progress, Proposal, Review, Seen, Stop};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::extract::{self, NoParams, Params, Segment};
use crate::{App, Reply, overloaded};

const MAX_WAIT_SECONDS: u64 = 120;
/// Any process may decide, so the store is asked.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitQuery {
    #[serde(default)]
    wait_s: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AnswerBody {
    answer: Answer,
    version: Option<String>,
    #[serde(default)]
    unseen: bool,
}

#[derive(Deserialize)]
pub struct ReviewQuery {
    #[serde(default)]
    whole: bool,
}

/// As [`Progress`], with the outcome that an approver may see.
#[derive(Serialize)]
pub struct Decided {
    proposal: Proposal,
    outcome: Option<CallResult>,
}

pub async fn list(caller: Extension<Caller>) -> Reply<Json<Vec<Proposal>>> {
    Ok(Json(caller.pending(None).await?))
}

pub async fn progress(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    Segment(id): Segment,
    Params(WaitQuery { wait_s }): Params<WaitQuery>,
) -> Reply<Json<Progress>> {
    if wait_s > MAX_WAIT_SECONDS {
        let error = Error::usage(format!("`wait_s` is at most {MAX_WAIT_SECONDS}"));
        return Err(error.hint("ask again while the proposal is pending").into());
    }
    let deadline = Instant::now() + Duration::from_secs(wait_s);
    let mut share = None;
    loop {
        let progress = caller.progress(&id).await?;
        if progress.is_over() || Instant::now() >= deadline || app.stopping.is_cancelled() {
            return Ok(Json(progress));
        }
        if share.is_none() {
            let full = || overloaded("too many of this sender's requests wait for a proposal");
            share = Some(app.long_polls.try_take(caller.sender(), 1).ok_or_else(full)?);
        }
        sleep(POLL_INTERVAL).await;
    }
}

pub async fn review(
    caller: Extension<Caller>,
    Segment(id): Segment,
    Params(query): Params<ReviewQuery>,
) -> Reply<Json<Review>> {
    Ok(Json(caller.review_as(&id, None, query.whole).await?))
}

pub async fn answer(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    Segment(id): Segment,
    _: Params<NoParams>,
    body: Bytes,
) -> Reply<Json<Decided>> {
    let AnswerBody { answer, version, unseen } = extract::fields(&caller, &body).await?;
    let outcome = app.answer(&caller.having_seen(Seen { version, unseen }), &id, answer).await?;
    // The answer is spent, so a shutdown must not replace its reply with `cancelled`.
    let proposal = caller.stopped_by(Stop::default()).progress(&id).await?.proposal;
    Ok(Json(Decided { proposal, outcome }))
}
