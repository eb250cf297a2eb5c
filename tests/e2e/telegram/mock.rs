//! The methods of the Bot API that the bot uses, with their documented limits.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::harness::eventually;

pub const TOKEN: &str = "4242:made-up_BotSecret";

pub struct Mock {
    pub address: SocketAddr,
    chats: Arc<Mutex<Chats>>,
}

#[derive(Default)]
pub struct Chats {
    /// What the bot sent, as it was sent.
    pub sent: Vec<Value>,
    pub edits: Vec<Value>,
    /// The files that the bot sent and has not deleted, each with its `text`.
    pub files: Vec<Value>,
    pub toasts: Vec<Value>,
    pub unconfirmed: Vec<Value>,
    pub last_update: i64,
    /// Each `sendMessage`, taken or not.
    pub attempts: Vec<Instant>,
    /// The next replies to `sendMessage`.
    pub faults: VecDeque<(u16, Value)>,
    pub blocked_by: Option<i64>,
    /// Every method answers 502, as from a proxy that quotes the URL.
    pub is_down: bool,
    pub refused_while_down: usize,
    /// The most requests for updates that were ever open together.
    pub most_polls: usize,
    /// Each open one has a clone.
    polls: Arc<()>,
    last_message: i64,
}

impl Mock {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, chats) = (listener.local_addr().unwrap(), Arc::default());
        let router =
            Router::new().route("/{bot}/{method}", post(method)).with_state(Arc::clone(&chats));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { address, chats }
    }

    pub fn chats(&self) -> MutexGuard<'_, Chats> {
        self.chats.lock()
    }

    pub async fn until<T>(&self, what: &str, look: impl Fn(&Chats) -> Option<T>) -> T {
        eventually(what, async || look(&self.chats())).await
    }

    /// The first message with this proposal's buttons.
    pub async fn prompt(&self, proposal: &str) -> Value {
        self.until("a prompt", |chats| {
            chats
                .sent
                .iter()
                .find(|sent| sent["reply_markup"].to_string().contains(proposal))
                .cloned()
        })
        .await
    }

    /// The edit of `prompt` that holds `words`.
    pub async fn edit(&self, prompt: &Value, words: &str) -> Value {
        let fits = |edit: &&Value| {
            edit["message_id"] == prompt["message_id"] && super::text(edit).contains(words)
        };
        self.until(words, |chats| chats.edits.iter().find(fits).cloned()).await
    }

    /// Presses the first or second button of `message`, and gives the tap's id.
    pub fn press(&self, user: i64, message: &Value, button: usize) -> String {
        self.press_button(user, message, &message["reply_markup"]["inline_keyboard"][0][button])
    }

    /// Taps the button with this label, and gives what the bot then says.
    pub async fn tap_labelled(&self, user: i64, message: &Value, label: &str) -> String {
        let rows = message["reply_markup"]["inline_keyboard"].as_array().unwrap();
        let mut buttons = rows.iter().flat_map(|row| row.as_array().unwrap());
        let button = buttons.find(|button| button["text"] == label).expect(label);
        self.toast(&self.press_button(user, message, button)).await
    }

    fn press_button(&self, user: i64, message: &Value, button: &Value) -> String {
        let data = &button["callback_data"];
        let mut chats = self.chats();
        let id = format!("tap-{}", chats.last_update);
        chats.push(json!({ "callback_query": { "id": id, "from": { "id": user }, "message": message, "data": data } }));
        id
    }

    /// What the bot tells whoever made that tap.
    pub async fn toast(&self, tap: &str) -> String {
        let found = |chats: &Chats| {
            chats.toasts.iter().find(|toast| toast["callback_query_id"] == tap).cloned()
        };
        super::text(&self.until("a toast", found).await).to_owned()
    }

    pub async fn tap(&self, user: i64, message: &Value, button: usize) -> String {
        self.toast(&self.press(user, message, button)).await
    }

    /// Types `text`, in a message that also has the fields of `extra`.
    pub fn write(&self, user: i64, text: &str, extra: Value) {
        let mut chats = self.chats();
        let mut message = chats.stamp(user, json!({ "text": text, "from": { "id": user } }));
        message.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap_or_default());
        chats.push(json!({ "message": message }));
    }

    /// Types, and gives the bot's reply.
    pub async fn say(&self, user: i64, text: &str, extra: Value) -> String {
        let before = self.chats().sent.len();
        self.write(user, text, extra);
        let reply = |chats: &Chats| {
            chats.sent[before..].iter().find(|sent| sent["reply_markup"].is_null()).cloned()
        };
        super::text(&self.until("a reply", reply).await).to_owned()
    }

    pub async fn all_confirmed(&self) {
        self.until("confirmation", |chats| chats.unconfirmed.is_empty().then_some(())).await;
    }
}

impl Chats {
    pub fn push(&mut self, mut update: Value) {
        self.last_update += 1;
        update["update_id"] = self.last_update.into();
        self.unconfirmed.push(update);
    }

    fn stamp(&mut self, chat: i64, mut message: Value) -> Value {
        self.last_message += 1;
        message["message_id"] = self.last_message.into();
        message["date"] = jiff::Timestamp::now().as_second().into();
        message["chat"] = json!({ "id": chat, "type": "private" });
        message
    }

    fn call(&mut self, bot: &str, method: &str, arguments: &Value) -> Result<Value, (u16, Value)> {
        let refuse =
            |status, description: &str| Err((status, json!({ "description": description })));
        let length = arguments["text"].as_str().unwrap_or_default().encode_utf16().count();
        let buttons =
            arguments["reply_markup"]["inline_keyboard"][0].as_array().into_iter().flatten();
        let data_fits = buttons
            .into_iter()
            .all(|button| (1..=64).contains(&button["callback_data"].as_str().unwrap().len()));
        match method {
            _ if self.is_down => {
                self.refused_while_down += 1;
                refuse(502, &format!("no upstream for /{bot}/{method}"))
            }
            _ if bot != format!("bot{TOKEN}") => refuse(401, "Unauthorized"),
            "getUpdates" => {
                self.unconfirmed
                    .retain(|update| update["update_id"].as_i64() >= arguments["offset"].as_i64());
                Ok(json!(self.unconfirmed))
            }
            "answerCallbackQuery" if length <= 200 => {
                self.toasts.push(arguments.clone());
                Ok(json!(true))
            }
            "editMessageText" if (1..=4096).contains(&length) => {
                let mut edit = arguments.clone();
                (edit["date"], edit["chat"]) = (1.into(), json!({ "id": arguments["chat_id"] }));
                self.edits.push(edit);
                Ok(json!(true))
            }
            "sendDocument" => {
                let chat = arguments["chat_id"].as_str().unwrap().parse().unwrap();
                let file = self.stamp(chat, json!({ "text": arguments["document"] }));
                self.files.push(file.clone());
                Ok(file)
            }
            "deleteMessage" => {
                self.files.retain(|file| file["message_id"] != arguments["message_id"]);
                Ok(json!(true))
            }
            "sendMessage" if (1..=4096).contains(&length) && data_fits => {
                self.attempts.push(Instant::now());
                let chat = arguments["chat_id"].as_i64().unwrap();
                if let Some(fault) = self.faults.pop_front() {
                    return Err(fault);
                }
                if self.blocked_by == Some(chat) {
                    return refuse(403, "Forbidden: bot was blocked by the user");
                }
                let message = self.stamp(chat, arguments.clone());
                self.sent.push(message.clone());
                Ok(message)
            }
            _ => refuse(400, "Bad Request"),
        }
    }
}

async fn method(
    State(chats): State<Arc<Mutex<Chats>>>,
    Path((bot, method)): Path<(String, String)>,
    body: String,
) -> (StatusCode, Json<Value>) {
    let arguments = serde_json::from_str(&body).unwrap_or_else(|_| form_fields(&body));
    let _open_poll = (method == "getUpdates").then(|| {
        let mut chats = chats.lock();
        chats.most_polls = chats.most_polls.max(Arc::strong_count(&chats.polls));
        chats.polls.clone()
    });
    loop {
        let called = chats.lock().call(&bot, &method, &arguments);
        match called {
            Ok(updates) if updates == json!([]) => {
                tokio::time::sleep(Duration::from_millis(5)).await
            }
            Ok(result) => return (StatusCode::OK, Json(json!({ "ok": true, "result": result }))),
            Err((status, mut body)) => {
                (body["ok"], body["error_code"]) = (false.into(), status.into());
                return (StatusCode::from_u16(status).unwrap(), Json(body));
            }
        }
    }
}

/// The fields of a `multipart/form-data` body, whose first line is its boundary.
fn form_fields(body: &str) -> Value {
    let boundary = body.lines().next().unwrap();
    let fields = body.split(boundary).filter_map(|part| {
        let (head, content) = part.split_once("\r\n\r\n")?;
        Some((head.split('"').nth(1)?, content.strip_suffix("\r\n")?))
    });
    fields.collect()
}
