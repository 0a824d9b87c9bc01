//! A watcher that does not read.

use argot_proto::v1::WatchRequest;
use argot_proto::v1::watch_response::Kind;
use tonic::transport::Channel;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_watcher_holds_up_nobody_and_is_told_what_it_missed() {
    const REVISIONS: u64 = 1010;
    let world = World::new().await;
    // So small a window that the server cannot send ahead.
    let channel = Channel::from_shared(format!("http://{}", world.address())).unwrap().initial_stream_window_size(16);
    let slow = Client { channel: channel.connect_lazy(), ..world.worker.clone() };
    let watch = async |client: &Client| client.loader().watch(WatchRequest::default()).await.unwrap().into_inner();
    let (mut slow, mut quick) = (watch(&slow).await, watch(&world.worker).await);
    assert_eq!(quick.message().await.unwrap().unwrap().kind(), Kind::Start);
    for revision in 1..=REVISIONS {
        world.release(vec![file("main", format!("{revision};"))]).await;
        assert_eq!(quick.message().await.unwrap().unwrap().cursor.unwrap().revision, revision);
    }

    let mut told = Vec::new();
    while told.last().is_none_or(|(_, revision)| *revision < REVISIONS) {
        let message = slow.message().await.unwrap().unwrap();
        told.push((message.kind(), message.cursor.unwrap().revision));
    }
    assert_eq!(told.pop(), Some((Kind::TooSlow, REVISIONS)));
    assert!(told.iter().map(|(_, revision)| *revision).eq(0..told.len() as u64), "{told:?}");
    world.release(vec![file("next", "1;")]).await;
    assert_eq!(slow.message().await.unwrap().unwrap().paths, ["next"]);
}
