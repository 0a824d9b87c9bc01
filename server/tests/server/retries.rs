//! A write that is sent again, and a watch that is taken up again.

use argot_proto::v1::watch_response::Kind;
use argot_proto::v1::*;
use tonic::{Code, Request, Streaming};

use crate::harness::*;

fn attempt<T>(message: T, number: u32) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("argot-request", "0123456789abcdef".parse().unwrap());
    request.metadata_mut().insert("argot-attempt", number.into());
    request
}

#[tokio::test]
async fn a_write_that_is_sent_again_gets_the_same_answer_even_after_a_restart() {
    let mut world = World::new().await;
    world.alice.push(vec![file("a", "1;")]).await;
    world.bob.push(vec![file("b", "1;")]).await;
    let mut tokens = Vec::new();
    for number in 1..=2 {
        let open = || attempt(OpenReviewRequest { title: "Once".into(), ..Default::default() }, number);
        assert_eq!(world.alice.reviews().open_review(open()).await.unwrap().get_ref().number, 1);
        assert_eq!(world.bob.reviews().open_review(open()).await.unwrap().get_ref().number, 2);
        let approve = attempt(ApproveReviewRequest { number: 1, ..Default::default() }, number);
        world.rae.reviews().approve_review(approve).await.unwrap();
        let promoted = world.alice.reviews().promote_review(attempt(PromoteReviewRequest { number: 1 }, number)).await;
        assert_eq!(promoted.unwrap().get_ref().revision, 1);
        let add = attempt(AddUserRequest { name: "new".into(), role: Role::Worker.into(), lifetime_ms: None }, number);
        tokens.push(world.admin.users().add_user(add).await.unwrap().into_inner().token);
        world.restart().await;
    }
    assert_eq!(tokens[0], tokens[1]);
    assert_eq!(world.admin.with_token(&tokens[1]).contents("prod").await, ["a: 1;"]);
    assert_eq!(world.rae.list_reviews(true).await.unwrap(), [2, 1]);
}

#[tokio::test]
async fn an_attempt_that_was_held_up_does_not_undo_a_refusal() {
    let world = World::new().await;
    world.alice.push(vec![file("a", "1;")]).await;
    world.alice.open(&[]).await.unwrap();
    let promote =
        async |number| world.alice.reviews().promote_review(attempt(PromoteReviewRequest { number: 1 }, number)).await;
    assert_refused(promote(2).await, Code::FailedPrecondition, "lacks approvals");
    world.rae.approve(1).await.unwrap();
    assert_refused(promote(1).await, Code::FailedPrecondition, "a later attempt");
    promote(3).await.unwrap();
}

async fn watch(client: &Client, after: Option<Cursor>) -> Streaming<WatchResponse> {
    client.loader().watch(WatchRequest { after }).await.unwrap().into_inner()
}

async fn next(stream: &mut Streaming<WatchResponse>, kind: Kind, revision: u64) -> WatchResponse {
    let message = stream.message().await.unwrap().unwrap();
    assert_eq!((message.kind(), message.cursor.as_ref().unwrap().revision), (kind, revision));
    message
}

#[tokio::test]
async fn a_cursor_resumes_in_its_own_history_and_in_no_other() {
    let mut world = World::new().await;
    world.release(vec![file("a", "1;")]).await;
    world.stop().await;
    let backup = files_under(&world.data());
    world.start().await.unwrap();
    let mut stream = watch(&world.worker, None).await;
    let first = next(&mut stream, Kind::Start, 1).await.cursor;
    world.release(vec![file("B", "2;"), deletion("a")]).await;
    let second = next(&mut stream, Kind::Revision, 2).await;
    assert_eq!(second.paths, ["a", "B"]);
    world.stop().await;
    assert_refused(stream.message().await, Code::Unavailable, "stopping");

    std::fs::remove_dir_all(world.data()).unwrap();
    for (file, bytes) in backup {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, bytes).unwrap();
    }
    world.start().await.unwrap();
    for newest in 1..=3 {
        next(&mut watch(&world.worker, second.cursor.clone()).await, Kind::OtherHistory, newest).await;
        world.release(vec![file("a", format!("{newest}0;"))]).await;
    }
    let mut stream = watch(&world.worker, first).await;
    next(&mut stream, Kind::Start, 1).await;
    for revision in 2..=4 {
        next(&mut stream, Kind::Revision, revision).await;
    }
    world.admin.disable("worker").await.unwrap();
    world.release(vec![file("a", "5;")]).await;
    assert_refused(stream.message().await, Code::Unauthenticated, "disabled");
}

#[tokio::test]
async fn no_user_can_call_as_a_peer() {
    let world = World::new().await;
    let mut peers = argot_proto::peers::peers_client::PeersClient::with_interceptor(
        world.admin.channel.clone(),
        world.admin.clone(),
    );
    assert_refused(peers.call(futures_util::stream::empty()).await, Code::Unauthenticated, "only the nodes");
}

#[tokio::test]
async fn a_removal_that_is_sent_again_names_its_node() {
    let world = World::new().await;
    let add =
        AddNodeRequest { address: "127.0.0.1:1".into(), replica: true, format: argot_migrations::current::VERSION };
    world.admin.cluster().add_node(add).await.unwrap();
    let remove = || RemoveNodeRequest { node: "127.0.0.1:1".into() };
    for number in 1..=2 {
        assert_eq!(world.admin.cluster().remove_node(attempt(remove(), number)).await.unwrap().get_ref().id, 2);
    }
    assert_refused(world.admin.cluster().remove_node(remove()).await, Code::NotFound, "127.0.0.1:1");
}
