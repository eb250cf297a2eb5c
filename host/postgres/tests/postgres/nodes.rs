//! The tables of processes and messages.

use std::time::Duration;

use neuron_artifacts::postgres::{new_database, query};
use neuron_postgres::nodes::{
    Claimed, Connections, Delivery, Heartbeat, Mailbox, Message, Posted, Processes,
};

use crate::connect;

const LONG: Duration = Duration::from_secs(600);

/// A server and a program on the node `n`, and a command there.
async fn start() -> (String, Processes, Mailbox) {
    let url = new_database();
    let database = connect(&url);
    let processes = Processes::new(database.clone());
    for process in ["server", "program", "command"] {
        let heartbeat = Heartbeat {
            process: process.into(),
            node: "n".into(),
            host_name: "machine".into(),
            address: (process == "server").then(|| "a:1".into()),
            acts_for_node: process != "command",
            is_draining: false,
            running_calls: 0,
        };
        processes.join(heartbeat).await.unwrap();
    }
    (url, processes, Mailbox::new(database))
}

fn message(id: &str, recipient: &str) -> Message {
    Message { id: id.into(), recipient: recipient.into(), body: b"\0\xff".into() }
}

#[tokio::test]
async fn a_message_is_taken_or_withdrawn_and_never_both() {
    let (_, _, mailbox) = start().await;
    for id in (0..40).map(|number| number.to_string()) {
        assert_eq!(mailbox.post(message(&id, "n"), "ada", LONG).await.unwrap(), Posted::Stored);
        let (taken, withdrawn) =
            tokio::join!(mailbox.take("server", Vec::new()), mailbox.withdraw(&id));
        assert_eq!(taken.unwrap().len() + usize::from(withdrawn.unwrap()), 1);
        mailbox.delete(&id).await.unwrap();
    }
    mailbox.post(message("late", "n"), "ada", Duration::ZERO).await.unwrap();
    assert_eq!(mailbox.take("server", Vec::new()).await.unwrap(), []);
    assert_eq!(mailbox.check("late").await.unwrap(), Delivery::Overdue);
}

#[tokio::test]
async fn a_nodes_message_goes_to_its_server_else_to_a_program_and_only_once() {
    let (_, processes, mailbox) = start().await;
    let take = async |process| mailbox.take(process, Vec::new()).await.unwrap();
    mailbox.post(message("a", "n"), "ada", LONG).await.unwrap();
    assert_eq!((take("program").await, take("command").await), (vec![], vec![]));
    assert_eq!(take("server").await, [message("a", "n")]);
    // The answer to that may have been lost, so it is repeated until the server says it runs it.
    assert_eq!(take("server").await, [message("a", "n")]);
    assert_eq!(mailbox.take("server", vec!["a".into()]).await.unwrap(), []);
    assert_eq!(mailbox.check("a").await.unwrap(), Delivery::Taken);

    processes.leave("server").await.unwrap();
    assert_eq!(mailbox.check("a").await.unwrap(), Delivery::Lost);
    mailbox.post(message("b", "n"), "ada", LONG).await.unwrap();
    assert_eq!((take("command").await, take("program").await), (vec![], vec![message("b", "n")]));
    for reply in ["first", "second"] {
        mailbox.reply("b", reply.into()).await.unwrap();
    }
    assert_eq!(mailbox.check("b").await.unwrap(), Delivery::Replied("first".into()));
    processes.leave("program").await.unwrap();
    assert_eq!(mailbox.post(message("c", "n"), "ada", LONG).await.unwrap(), Posted::NobodyPresent);
}

#[tokio::test]
async fn messages_and_connections_are_bounded_and_nothing_stays_for_ever() {
    let (url, processes, mailbox) = start().await;
    let connections = Connections::new(connect(&url), [0; 32]);
    for number in 0..=u8::MAX {
        let posted = mailbox.post(message(&number.to_string(), "command"), "ada", LONG).await;
        assert_eq!(posted.unwrap(), Posted::Stored);
        connections.add([number; 32], vec![number]).await.unwrap();
    }
    assert_eq!(
        mailbox.post(message("more", "command"), "ada", LONG).await.unwrap(),
        Posted::NoRoom
    );
    assert_eq!(
        mailbox.post(message("more", "command"), "bob", LONG).await.unwrap(),
        Posted::Stored
    );
    assert_eq!(connections.get([0; 32]).await.unwrap(), Some(vec![0]));
    connections.add(std::array::from_fn(|at| at as u8), Vec::new()).await.unwrap();
    assert_eq!(connections.get([1; 32]).await.unwrap(), None);
    processes.claim([0; 32], "server", None).await.unwrap();

    let count = "SELECT count(*) FROM neuron_host.processes UNION ALL
                 SELECT count(*) FROM neuron_host.messages UNION ALL
                 SELECT count(*) FROM neuron_host.holders UNION ALL
                 SELECT count(*) FROM neuron_host.connections ORDER BY 1";
    processes.prune().await.unwrap();
    assert_eq!(query(&url, count).concat(), ["1", "3", "256", "257"]);
    query(
        &url,
        "SET search_path = neuron_host; UPDATE processes SET last_seen_at = '2000-01-01';
         UPDATE messages SET take_by = '2000-01-01'; UPDATE holders SET claimed_at = '2000-01-01';
         UPDATE connections SET used_at = '2000-01-01'",
    );
    processes.prune().await.unwrap();
    assert_eq!(query(&url, count).concat(), ["0"; 4]);
}

#[tokio::test]
async fn a_holder_keeps_its_claim_until_it_is_gone_or_named_as_silent() {
    let (_, processes, _) = start().await;
    let claim = async |process, silent| processes.claim([1; 32], process, silent).await.unwrap();
    assert_eq!(claim("server", None).await, Claimed::Held);
    assert_eq!(claim("program", Some("command")).await, Claimed::HeldBy("server".into()));
    assert_eq!(claim("program", Some("server")).await, Claimed::TakenOver);
    assert_eq!(claim("program", None).await, Claimed::Held);
    processes.leave("program").await.unwrap();
    assert_eq!(claim("server", None).await, Claimed::TakenOver);
}
