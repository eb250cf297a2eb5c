//! Runs the periodic upkeep that a long-running host needs.

use std::time::Duration;

use neuron_host::Host;
use tokio::time::sleep;

/// An expired proposal keeps its input and its staged change for at most this long.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(30);
/// A neuron is found to be dormant when it is listed.
const LISTING_INTERVAL: Duration = Duration::from_secs(3600);

/// Never returns.
pub(crate) async fn run(host: Host) {
    let upkeep = async {
        loop {
            host.upkeep().await;
            sleep(UPKEEP_INTERVAL).await;
        }
    };
    let listing = async {
        loop {
            sleep(LISTING_INTERVAL).await;
            if let Err(error) = host.operator("server").neurons().await {
                tracing::warn!("cannot look for dormant neurons: {error:#}");
            }
        }
    };
    tokio::join!(upkeep, listing);
}
