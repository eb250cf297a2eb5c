//! The console's catalogue and lifetimes. Its pages are tested in a browser, in `tests/python`.

use jiff::{SignedDuration, Timestamp};
use neuron_host::Clock;
use neuron_server::{ServeOptions, Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::World;

/// Starts a server, and gives its sign-in link.
async fn serve(world: &World) -> String {
    let options = ServeOptions { listen: ([127, 0, 0, 1], 0).into(), ..ServeOptions::default() };
    let server = Server::bind(world.host().clone(), options).await.unwrap();
    let link = server.sign_in_link().to_owned();
    tokio::spawn(server.run(std::future::pending()));
    link
}

/// The reply's status, and the cookie that it sets.
async fn get(url: &str, cookie: &str) -> (u16, String) {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).await.unwrap();
    let head = format!("host: {address}\r\ncookie: {cookie}\r\nconnection: close");
    stream.write_all(format!("GET /{path} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    let set = reply.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
    (reply[9..12].parse().unwrap(), set.unwrap_or_default().to_owned())
}

#[tokio::test]
async fn a_link_lasts_a_day_and_a_session_thirty() {
    let clock = Clock::manual(Timestamp::now());
    let world = World::on(clock.clone());
    let (used, unused) = (serve(&world).await, serve(&world).await);
    let home = used.split_once("sign-in").unwrap().0;

    clock.advance(SignedDuration::from_hours(23));
    let (status, cookie) = get(&used, "").await;
    assert_eq!(status, 303);
    clock.advance(SignedDuration::from_hours(1));
    assert_eq!(get(&unused, "").await, (401, String::new()));

    clock.advance(SignedDuration::from_hours(30 * 24 - 2));
    assert_eq!(get(home, &format!("other=é; {cookie}")).await.0, 200);
    clock.advance(SignedDuration::from_hours(1));
    assert_eq!(get(home, &cookie).await.0, 401);
}

#[test]
fn every_language_has_the_same_labels_and_placeholders() {
    assert_eq!(neuron_console::MESSAGES.faults(), [""; 0]);
}
