//! A request as a task: its body goes out in pieces, and its response comes back in pieces.

use std::future::poll_fn;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use neuron_core::Result;
use tokio::sync::mpsc;
use tokio_util::sync::PollSender;

use super::{Task, TaskId, Tasks, misused, never_ended};
use crate::bindings::tasks::ResponseHead;
use crate::quota::Held;
use crate::state::State;
use crate::tape::{Answer, Begun, Deck, PartialResponse, Request, Slot};
use crate::{
    CtxError, HttpRequest, HttpResponse, MAX_TAPE_BYTES, Pending, Reply, StreamedBody,
    StreamedResponse,
};

/// The most that is read at once, and the size of the pieces in which a body is sent.
pub(crate) const PIECE_BYTES: usize = 64 << 10;
/// Pieces that wait between the guest and the network, in each direction. It is enough for a small
/// response, with its head and its end, to free its connection before the guest looks at it.
const QUEUED_PIECES: usize = 3;

/// Says that a request's body will be written later, and gives its length if that is known.
pub(crate) struct Streamed(pub(crate) Option<u64>);

/// What the network has for the guest, in this order. The last two are final.
enum Event {
    Head(ResponseHead),
    /// A piece of the body, and how much of it has been read.
    Piece(Vec<u8>, usize),
    End,
    Failed(CtxError),
}

pub(super) struct RequestTask {
    upload: Option<OpenBody>,
    /// A body that has ended. Closing its channel would break off a request that was turned down,
    /// and with it the response that says why.
    _ended_upload: Option<OpenBody>,
    /// The request, until its body is whole and it goes on the tape.
    asked: Option<Request>,
    slot: Slot,
    /// In a replay, it closes where the recording ends.
    events: mpsc::Receiver<Event>,
    next: Option<Event>,
    has_responded: bool,
}

/// A streamed body that has not ended.
struct OpenBody {
    /// Closed in a replay.
    pieces: PollSender<Vec<u8>>,
    /// How many bytes the announced length still asks for.
    missing: Option<u64>,
}

impl RequestTask {
    pub(super) fn is_ready(&mut self, cx: &mut Context<'_>) -> bool {
        match self.upload {
            Some(_) => self.poll_room(cx).is_ready(),
            None => self.poll_event(cx).is_ready() && self.next.is_some(),
        }
    }

    /// Waits until `next` is set, or nothing more can come.
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self.next {
            Some(_) => Poll::Ready(()),
            None => self.events.poll_recv(cx).map(|event| self.next = event),
        }
    }

    /// Waits until a piece of the body can be sent. False if the server wants no more.
    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let is_turned_down = self.poll_event(cx).is_ready()
            && !matches!(self.next, Some(Event::Head(ResponseHead { status: ..300, .. })));
        match &mut self.upload {
            Some(body) if !is_turned_down => body.pieces.poll_reserve(cx).map(|room| room.is_ok()),
            _ => Poll::Ready(false),
        }
    }

    async fn send_piece(&mut self, piece: &[u8]) {
        if poll_fn(|cx| self.poll_room(cx)).await
            && let Some(body) = &mut self.upload
        {
            // If this fails, so has the request, which `response` will report.
            drop(body.pieces.send_item(piece.to_vec()));
        }
    }

    /// Finds the request its place on the tape, or in a replay its response.
    fn put_on_tape(&mut self, deck: &mut Deck) -> Result<()> {
        let (response, last) = match deck.begin(self.asked.take())? {
            Begun::Live(slot) => {
                self.slot = slot;
                return Ok(());
            }
            Begun::Replayed(Answer::Http(Ok(response))) => (Some(response), Some(Event::End)),
            Begun::Replayed(Answer::Http(Err(failed))) => (None, Some(Event::Failed(failed))),
            Begun::Replayed(Answer::PartialHttp(PartialResponse { response, failure })) => {
                (Some(response), failure.map(Event::Failed))
            }
            Begun::Replayed(_) => (None, None),
        };
        let start = response.into_iter().flat_map(|HttpResponse { status, headers, body }| {
            let piece = (!body.is_empty()).then_some(Event::Piece(body, 0));
            [Event::Head(ResponseHead { status, headers })].into_iter().chain(piece)
        });
        let (recorded, events) = mpsc::channel(QUEUED_PIECES);
        start.chain(last).for_each(|event| drop(recorded.try_send(event)));
        self.events = events;
        Ok(())
    }
}

/// Passes a response on as fast as the guest reads it. `request_bytes` is held until its head is in.
async fn receive(
    response: Pending<'static, StreamedResponse>,
    request_bytes: Held,
    guest: &mpsc::Sender<Event>,
) -> Reply<()> {
    let StreamedResponse { status, headers, mut body } = response.await?;
    drop(request_bytes);
    drop(guest.send(Event::Head(ResponseHead { status, headers })).await);
    while let Some(piece) = body.next().await.transpose()? {
        if !piece.is_empty() {
            drop(guest.send(Event::Piece(piece, 0)).await);
        }
    }
    Ok(())
}

impl Tasks {
    fn request(&mut self, id: TaskId) -> Reply<&mut RequestTask> {
        match self.open.get_mut(&id) {
            Some(Task::Request(request)) => Ok(request),
            _ => misused(format!("task {id} is not an open request")),
        }
    }
}

/// Gives the guest the error of a [`Reply`], from a function whose own error ends the call.
macro_rules! or_reply {
    ($reply:expr) => {
        match $reply {
            Ok(value) => value,
            Err(failed) => return Ok(Err(failed)),
        }
    };
}

impl State {
    /// Waits only while the call already has as much in flight as it may.
    pub(crate) async fn start_request(
        &mut self,
        request: HttpRequest,
        streamed: Option<Streamed>,
    ) -> Result<TaskId> {
        let id = self.tasks.next_id()?;
        let (guest, events) = mpsc::channel(QUEUED_PIECES);
        let (upload, body) = streamed
            .map(|Streamed(length)| {
                let (sender, pieces) = mpsc::channel(QUEUED_PIECES);
                let open = OpenBody { pieces: PollSender::new(sender), missing: length };
                (open, StreamedBody { length, pieces })
            })
            .unzip();
        let asked = self.deck.note(|| Request::Http(request.clone()));
        let (_ended_upload, slot, next, has_responded) = Default::default();
        let mut task =
            RequestTask { upload, _ended_upload, asked, slot, events, next, has_responded };
        if task.upload.is_none() {
            task.put_on_tape(&mut self.deck)?;
        }
        if !self.deck.is_playing() {
            let place = self.tasks.in_flight.hold_request().await;
            let bytes = self.tasks.in_flight.hold_request_bytes(request.size()).await;
            let response = self.services.http(request, body);
            self.tasks.jobs.add(id, async move {
                let ended = receive(response, bytes, &guest).await;
                drop(place);
                drop(guest.send(ended.map_or_else(Event::Failed, |()| Event::End)).await);
            });
        }
        self.tasks.open.insert(id, Task::Request(Box::new(task)));
        Ok(id)
    }

    pub(crate) async fn write_body(&mut self, id: TaskId, bytes: &[u8]) -> Result<Reply<()>> {
        let taped_bytes = self.tasks.taped_upload_bytes.saturating_add(bytes.len());
        let task = or_reply!(self.tasks.request(id));
        let Some(OpenBody { missing, .. }) = &mut task.upload else {
            return Ok(misused("the request has no body that is still open"));
        };
        if let Some(missing) = missing {
            let Some(rest) = missing.checked_sub(bytes.len() as u64) else {
                return Ok(misused("the request's body is longer than its announced length"));
            };
            *missing = rest;
        }
        if taped_bytes > MAX_TAPE_BYTES {
            task.asked = None;
            self.deck.outgrow()?;
        }
        if let Some(Request::Http(asked)) = &mut task.asked {
            asked.body.extend_from_slice(bytes);
        }
        for piece in bytes.chunks(PIECE_BYTES) {
            task.send_piece(piece).await;
        }
        self.tasks.taped_upload_bytes = taped_bytes;
        Ok(Ok(()))
    }

    /// Does nothing if the request has no body that is still open.
    pub(crate) async fn end_body(&mut self, id: TaskId) -> Result<Reply<()>> {
        let task = or_reply!(self.tasks.request(id));
        let Some(OpenBody { missing, .. }) = task.upload else { return Ok(Ok(())) };
        if let Some(missing @ 1..) = missing {
            return Ok(misused(format!(
                "the request's body lacks {missing} of its announced bytes"
            )));
        }
        task.send_piece(&[]).await;
        task._ended_upload = task.upload.take();
        task.put_on_tape(&mut self.deck).map(Ok)
    }

    pub(crate) async fn response_head(&mut self, id: TaskId) -> Result<Reply<ResponseHead>> {
        or_reply!(self.end_body(id).await?);
        let task = or_reply!(self.tasks.request(id));
        if task.has_responded {
            return Ok(misused("the request has already given its response"));
        }
        poll_fn(|cx| task.poll_event(cx)).await;
        let head = match task.next.take() {
            Some(Event::Head(head)) => Ok(head),
            Some(Event::Failed(failed)) => {
                task.next = Some(Event::Failed(failed.clone()));
                Err(failed)
            }
            _ => return Err(never_ended()),
        };
        task.has_responded = true;
        self.deck.fill(task.slot, || match head.clone() {
            Ok(ResponseHead { status, headers }) => {
                let response = HttpResponse { status, headers, body: Vec::new() };
                Answer::PartialHttp(PartialResponse { response, failure: None })
            }
            Err(failed) => Answer::Http(Err(failed)),
        });
        Ok(head)
    }

    /// At most `max` bytes of a response's body; none at its end.
    pub(crate) async fn read_body(&mut self, id: TaskId, max: usize) -> Result<Reply<Vec<u8>>> {
        let task = or_reply!(self.tasks.request(id));
        if !task.has_responded {
            return Ok(misused("the request's response must be fetched before its body"));
        }
        poll_fn(|cx| task.poll_event(cx)).await;
        let (piece, start) = match &mut task.next {
            Some(Event::Piece(piece, start)) => (piece, start),
            Some(Event::End) => {
                self.deck.end_response(task.slot, None);
                return Ok(Ok(Vec::new()));
            }
            Some(Event::Failed(failed)) => {
                self.deck.end_response(task.slot, Some(failed));
                return Ok(Err(failed.clone()));
            }
            Some(Event::Head(_)) | None => return Err(never_ended()),
        };
        let available = (piece.len() - *start).min(max).min(PIECE_BYTES);
        let length = self.deck.piece_length(id, available);
        let bytes = piece[*start..][..length].to_vec();
        *start += length;
        if *start == piece.len() {
            task.next = None;
        }
        self.deck.extend_response(task.slot, &bytes);
        Ok(Ok(bytes))
    }
}
