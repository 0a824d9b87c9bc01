//! Each limit refuses whoever passes it, and nobody else.

use std::io::{Read, Write};
use std::net::TcpStream;

use argot_proto::MAX_REQUEST_BYTES;
use argot_proto::v1::{AddTokenRequest, Blob, File, ReadRequest, file, read_request};
use argot_server::Limits;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::{select, try_join_all};
use tonic::Code::{ResourceExhausted, Unauthenticated};

use super::*;

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so_while_monitors_are_served() {
    let world = World::within(Limits { connections: 3.try_into().unwrap(), ..Limits::default() }).await;
    let others = [(); 2].map(|()| TcpStream::connect(world.address()).unwrap());
    let late = world.alice.on_new_connection(&world);
    assert_refused(late.greet().await, ResourceExhausted, "has all the connections that it takes");
    get(&world, "/sign-in", "").await.assert(429, "has all the connections that it takes");
    get(&world, "/health", "").await.assert(200, "SERVING");
    world.bob.greet().await.unwrap();
    drop(others);
    until(async || late.greet().await.is_ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn silent_slow_and_idle_connections_are_closed_but_a_watcher_s_is_not() {
    let (mut world, soon) = (World::new().await, Duration::from_millis(300));
    world.limits = Limits { handshake_timeout: soon, idle_timeout: soon, ..world.limits };
    world.restart().await;
    let mut watch = None;
    until(async || world.worker.begin_watch().await.map(|stream| watch = Some(stream)).is_ok()).await;
    let form = "POST /sign-in HTTP/1.1\r\nHost: a\r\nOrigin: http://a\r\nContent-Length: 9\r\n\r\ntok";
    let starts = ["", "PRI * HT", "GET / HTTP/1.1\r\nHost: a\r\n", "GET /health HTTP/1.1\r\nHost: a\r\n\r\n", form];
    let http2 = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    let address = world.address();
    let closed = starts.into_iter().chain([http2]).map(|start| {
        tokio::task::spawn_blocking(move || {
            let mut socket = TcpStream::connect(address).unwrap();
            socket.write_all(start.as_bytes()).unwrap();
            socket.set_read_timeout(Some(Duration::from_secs(50))).unwrap();
            let ended = socket.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
            assert!(matches!(ended, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{start:?}: {ended:?}");
        })
    });
    try_join_all(closed).await.unwrap();
    let mut watch = watch.unwrap();
    world.release(vec![file("main", "1;")]).await;
    watch.message().await.unwrap();
    assert_eq!(watch.message().await.unwrap().unwrap().paths, ["main"]);
}

#[tokio::test]
async fn a_connection_carries_so_many_streams_and_the_next_waits() {
    let world = World::new().await;
    let mut watches = try_join_all((0..1024).map(|_| world.worker.begin_watch())).await.unwrap();
    let worker = world.worker.clone();
    let next = tokio::spawn(async move { worker.greet().await });
    world.bob.on_new_connection(&world).push(vec![file("main", "1;")]).await;
    assert!(!next.is_finished());
    watches.pop();
    next.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_user_s_requests_are_limited_on_grpc_the_web_and_git_together() {
    let world = World::within(Limits { user_requests: 3.try_into().unwrap(), ..Limits::default() }).await;
    let (browser, mut watches) = (Agent::of(&world, &world.alice).await, Vec::new());
    until(async || {
        watches.extend(world.alice.begin_watch().await);
        watches.len() == 3
    })
    .await;
    let words = "alice has 3 requests in progress, which is the limit";
    assert_refused(world.alice.on_new_connection(&world).greet().await, ResourceExhausted, words);
    browser.get("/prod").await.assert(429, words);
    get(&world, "/prod.git/HEAD", &as_git(&world.alice.token)).await.assert(429, words);
    world.bob.greet().await.unwrap();
    watches.pop();
    until(async || world.alice.greet().await.is_ok()).await;
}

#[tokio::test]
async fn a_client_that_reads_nothing_loses_its_requests_with_its_token() {
    let idle_timeout = Duration::from_millis(300);
    let mut world = World::new().await;
    world.limits =
        Limits { user_requests: 2.try_into().unwrap(), idle_timeout, handshake_timeout: idle_timeout, ..world.limits };
    world.restart().await;
    let channel = Channel::from_shared(format!("http://{}", world.address())).unwrap().initial_stream_window_size(0);
    let thief = Client { channel: channel.connect_lazy(), ..world.worker.clone() };
    let _unread = [thief.begin_watch().await.unwrap(), thief.begin_watch().await.unwrap()];
    let request = AddTokenRequest { user: "worker".into(), replace: true, ..Default::default() };
    let issued = world.admin.on_new_connection(&world).users().add_token(request).await.unwrap().into_inner();
    let heir = world.worker.with_token(&issued.token);
    until(async || heir.greet().await.is_ok()).await;
}

#[tokio::test]
async fn a_begun_answer_waits_for_a_turn_at_each_page() {
    let world = World::new().await;
    world.alice.push((0..8).map(|n| file(&format!("s{n}"), bulky_source(n, 300_000))).collect()).await;
    let channel =
        Channel::from_shared(format!("http://{}", world.address())).unwrap().initial_stream_window_size(1 << 14);
    let slow = Client { channel: channel.connect_lazy(), ..world.alice.clone() };
    let request =
        ReadRequest { target: "dev".into(), content: read_request::Content::Plain.into(), ..Default::default() };
    let begun = slow.scripts().read(request).await;
    let mut stalled = Vec::from_iter((0..256).map(|_| Pushing::begin(&world.alice)));
    until_pushing(&world, 256).await;
    let mut rest = std::pin::pin!(collect(begun));
    assert!(tokio::time::timeout(Duration::from_millis(500), &mut rest).await.is_err());
    stalled.pop().unwrap().finish("first").await.unwrap();
    assert!(rest.await.is_ok());
}

#[tokio::test]
async fn a_user_who_has_taken_all_her_turns_waits_and_holds_up_nobody() {
    let world = World::new().await;
    let mut stalled = Vec::from_iter((0..256).map(|_| Pushing::begin(&world.alice)));
    until_pushing(&world, 256).await;
    let next = tokio::spawn(Pushing::begin(&world.alice).finish("next"));
    until_pushing(&world, 257).await;
    world.bob.push(vec![file("main", "1;")]).await;
    assert!(!next.is_finished());
    stalled.pop().unwrap().finish("first").await.unwrap();
    next.await.unwrap().unwrap();
    assert_eq!(world.alice.read("dev", &[], true).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_user_s_requests_hold_only_so_much_memory() {
    let world = World::within(Limits { user_memory_mib: 1.try_into().unwrap(), ..Limits::default() }).await;
    let [mut one, mut other] = [(); 2].map(|()| Pushing::begin(&world.alice));
    for push in [&one, &other] {
        push.messages.send(PushRequest { files: vec![spaces(700 << 10)], ..Default::default() }).unwrap();
    }
    let (refused, _) = select(&mut one.answer, &mut other.answer).await.factor_first();
    assert_refused(refused.unwrap(), ResourceExhausted, "the requests of alice hold 1 MiB");
    world.bob.push(vec![spaces(700 << 10)]).await;
    drop((one, other));
    until(async || world.alice.try_push("", vec![spaces(700 << 10)]).await.is_ok()).await;
}

#[tokio::test]
async fn failed_sign_ins_are_limited_everywhere_and_lock_out_no_valid_token() {
    let world = World::within(Limits { failed_sign_ins: 1.try_into().unwrap(), ..Limits::default() }).await;
    let (stranger, browser) = (world.alice.with_token("argot_0"), Agent::stranger(&world).await);
    // Neither of these has tried a token.
    get(&world, "/prod.git/HEAD", "").await.assert(401, "Give an Argot token");
    assert_eq!(browser.get("/prod").await.status, 303);
    assert_refused(stranger.greet().await, Unauthenticated, "does not know that token");

    let words = "too many sign-ins from your address have failed";
    assert_refused(stranger.greet().await, ResourceExhausted, words);
    browser.post("/sign-in", &[("token", "argot_0")]).await.assert(429, words);
    get(&world, "/prod.git/HEAD", &as_git("argot_0")).await.assert(429, words);
    scrape(&world, &stranger).await.assert(429, words);

    world.alice.greet().await.unwrap();
    Agent::of(&world, &world.alice).await.page("/prod").await;
    get(&world, "/prod.git/HEAD", &as_git(&world.alice.token)).await.assert(200, "ref: ");
}

#[tokio::test]
async fn messages_forms_and_headers_past_their_sizes_are_refused() {
    let world = World::new().await;
    let refused = world.alice.on_new_connection(&world).try_push("", vec![spaces(MAX_REQUEST_BYTES)]).await;
    assert_refused(refused, ResourceExhausted, "a message is too large (found");
    let browser = Agent::stranger(&world).await;
    let form = "x".repeat((256 << 10) + 1);
    let origin = format!("Origin: http://{}\r\n", world.address());
    browser.send("POST /sign-in", &origin, &form).await.assert(413, "a form has at most 262144 bytes");
    let address = world.address();
    let endless_header = move || {
        let (mut socket, mut status) = (TcpStream::connect(address).unwrap(), [0; 12]);
        let mut head = b"GET / HTTP/1.1\r\nLong: ".to_vec();
        head.resize(64 << 10, b'x');
        socket.write_all(&head).unwrap();
        socket.read_exact(&mut status).map(|()| status).unwrap()
    };
    assert_eq!(&tokio::task::spawn_blocking(endless_header).await.unwrap(), b"HTTP/1.1 431");
}

fn as_git(token: &str) -> String {
    format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("any:{token}")))
}

fn spaces(size_bytes: usize) -> File {
    File { action: Some(file::Action::Source(Blob::plain(vec![b' '; size_bytes]))), ..file("spaces", "") }
}
