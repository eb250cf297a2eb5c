//! Marks on what holds private data.

use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::new_database;
use neuron_core::{Effect, Source};
use neuron_store::{Change, Holder, HolderKind, Mark};

use super::{AWKWARD, Handle, START, after, event, long_text, node, on_both_stores, race};

pub(super) fn file(path: &str) -> Holder {
    Holder::new(HolderKind::File, "", path)
}

pub(super) fn mark(holder: Holder, tool: &str) -> Mark {
    let sources = [Source::from(Effect::Tool(tool.into()))].into_iter().collect();
    Mark { holder, sources, expires_at: None }
}

/// The tools whose data `holder` has, sorted.
pub(super) async fn tools_in(store: &Handle, holder: Holder) -> Vec<String> {
    let sources = store.sources(vec![holder.clone()]).await.unwrap();
    store.catch_up().await.unwrap();
    assert_eq!(store.known_sources(vec![holder]).await.unwrap(), sources);
    let mut tools: Vec<_> =
        sources.iter().map(|it| it.effect.to_string().replace("tool:", "")).collect();
    tools.sort();
    tools
}

async fn has_marks(store: &Handle) -> bool {
    store.standing(None).await.unwrap().unwrap().has_marks
}

#[tokio::test]
async fn a_file_holds_what_is_marked_at_above_or_beneath_it_in_any_letter_case() {
    on_both_stores(async |a, b| {
        assert!(!has_marks(&b).await);
        let deep = format!("/deep/{}", long_text());
        let marked = [
            ("/home/Ada", "above"),
            ("/home/ada/notes", "at"),
            ("/home/ada/NOTES/É/x", "beneath"),
            ("/home/ada/notes.txt", "before"),
            ("/home/ada/notes0", "next"),
            (&format!("{deep}/a/x"), "deep"),
            (&format!("{deep}/b/x"), "beside"),
        ];
        a.mark(marked.iter().map(|(path, tool)| mark(file(path), tool)).collect(), START)
            .await
            .unwrap();
        assert!(has_marks(&b).await);
        assert_eq!(tools_in(&b, file("/HOME/ada/notes")).await, ["above", "at", "beneath"]);
        assert_eq!(tools_in(&b, file("/home/ada/notes/É")).await, ["above", "at", "beneath"]);
        assert_eq!(tools_in(&b, file("/home/ada/notes/é")).await, ["above", "at"]);
        assert_eq!(tools_in(&b, file(&format!("{deep}/a"))).await, ["deep"]);
        assert_eq!(tools_in(&b, file("/")).await.len(), 7);

        let remove = |path| b.change(Change::RemoveMarks(vec![file(path)]), event("ended"));
        assert_eq!(tools_in(&a, file("/home")).await.len(), 5);
        assert!(remove("/home/ada/Notes").await.unwrap());
        assert!(!remove("/home/ada/notes").await.unwrap());
        assert_eq!(tools_in(&a, file("/home")).await, ["above", "before", "next"]);
        assert!(remove("/").await.unwrap());
        assert!(!has_marks(&a).await);
    })
    .await;
}

#[tokio::test]
async fn marks_are_listed_by_sender_and_dropped_when_they_expire() {
    on_both_stores(async |a, b| {
        let session = |sender| Holder::new(HolderKind::Session, sender, sender);
        let mut marks: Vec<_> = AWKWARD.map(|sender| mark(session(sender), "mail")).into();
        marks[0].expires_at = Some(after(10));
        a.mark(marks.clone(), START).await.unwrap();
        for (sender, mark) in AWKWARD.iter().zip(&marks) {
            assert_eq!(b.marks(Some(sender)).await.unwrap(), std::slice::from_ref(mark));
        }
        b.mark(vec![mark(session("zoe"), "a"), mark(session("zoe"), "b")], after(10))
            .await
            .unwrap();
        assert_eq!(a.marks(None).await.unwrap().len(), 4);
        assert!(tools_in(&a, session(AWKWARD[0])).await.is_empty());
        assert_eq!(tools_in(&a, session("zoe")).await, ["a", "b"]);
    })
    .await;
}

#[tokio::test]
async fn racing_marks_of_one_holder_lose_no_source() {
    on_both_stores(async |a, b| {
        let holder = || Holder::new(HolderKind::Session, "ada", "");
        let add = |store: Handle, at| async move {
            store.mark(vec![mark(holder(), &format!("tool-{at}"))], START).await.unwrap();
        };
        add(b.clone(), 0).await;
        assert_eq!(tools_in(&a, holder()).await.len(), 1);
        race([&a, &b], 12, add).await;
        assert_eq!(tools_in(&a, holder()).await.len(), 12);
    })
    .await;
}

#[tokio::test]
async fn no_node_believes_that_nothing_is_marked_once_a_kv_store_is() {
    let url = new_database();
    let link = Link::to(&url);
    let (a, b) = (node(&url, "a"), node(link.url(), "b"));
    let known = b.standing(None).await.unwrap().unwrap().version;
    link.stall_notifications(true);
    a.mark(vec![mark(Holder::new(HolderKind::Session, "ada", ""), "mail")], START).await.unwrap();
    a.mark(vec![mark(Holder::new(HolderKind::Kv, "ada", "notes"), "mail")], START).await.unwrap();
    assert!(b.standing(Some(known)).await.unwrap().unwrap().has_marks);
}
