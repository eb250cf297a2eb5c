//! Connecting, migrating, and following other nodes' changes.

use neuron_artifacts::postgres::new_database;

use crate::connect;

#[test]
fn nodes_that_start_together_make_one_store() {
    let url = new_database();
    let ids: Vec<_> = std::thread::scope(|scope| {
        let nodes: Vec<_> = (0..4).map(|_| scope.spawn(|| connect(&url).id().to_owned())).collect();
        nodes.into_iter().map(|node| node.join().unwrap()).collect()
    });
    assert!(ids.iter().all(|id| *id == ids[0] && id.len() == 36), "{ids:?}");
}
