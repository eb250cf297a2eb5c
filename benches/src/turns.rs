//! Times echo a turn at a time, so that another process can take turns with this one.

use std::io;

use neuron_host::{Host, HostOptions};

use crate::samples::Samples;
use crate::world::sample_echo;

pub const COMMAND: &str = "__turns";

/// Answers each line, a number of calls, with their times. The workspace is the environment's.
pub async fn serve() {
    let host = Host::open(HostOptions::from_env(None).unwrap()).unwrap();
    for line in io::stdin().lines() {
        let mut samples = Samples::default();
        sample_echo(&host, "echo-twin", line.unwrap().parse().unwrap(), &mut samples).await;
        println!("{}", serde_json::to_string(&samples).unwrap());
    }
}
