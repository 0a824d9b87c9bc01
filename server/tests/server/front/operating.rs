//! What an operator sees: the metrics, the health, and a stop.

use argot_server::Limits;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::*;

#[tokio::test]
async fn metrics_count_by_route_and_status_and_take_no_label_from_a_caller() {
    let world = World::new().await;
    world.release(vec![file("main", "1;")]).await;
    assert_refused(world.alice.show(7).await, Code::NotFound, "");
    get(&world, "/made-up/path", "").await;
    get(&world, "/reviews/123", "").await;
    let lines = [
        "argot_requests_total{route=\"/argot.v1.Users/AddUser\",status=\"Ok\"} 5",
        "argot_requests_total{route=\"/argot.v1.Reviews/ShowReview\",status=\"NotFound\"} 1",
        "argot_requests_total{route=\"/reviews\",status=\"303\"} 1",
        "argot_requests_total{route=\"other\",status=\"303\"} 1",
        "argot_request_duration_seconds_count{route=\"/argot.v1.Users/AddUser\"} 5",
        "argot_connections 2",
        "argot_healthy 1",
        "argot_prod_revision 1",
        "argot_raft_role{role=\"leader\"} 1",
    ];
    let mut text = String::new();
    until(async || {
        text = scrape(&world, &world.admin).await.body;
        lines.iter().all(|wanted| text.lines().any(|line| line == *wanted))
    })
    .await;
    assert!(text.contains("argot_store_bytes{part=\"packs\"} ") && !text.contains("{part=\"packs\"} 0"), "{text}");
    assert!(!text.contains("made-up") && !text.contains("alice"), "{text}");
    scrape(&world, &world.worker).await.assert(403, "cannot read anything but prod");
    get(&world, "/metrics", "").await.assert(401, "no token was given");
}

#[tokio::test]
async fn a_stop_lets_watchers_go_refuses_new_calls_and_finishes_those_in_progress() {
    let mut world = World::within(Limits { stop_timeout: Duration::from_secs(600), ..Limits::default() }).await;
    let (pushing, mut watch) = (Pushing::begin(&world.alice), world.worker.begin_watch().await.unwrap());
    let mut health = HealthClient::new(world.admin.channel.clone());
    let mut health = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    watch.message().await.unwrap();
    until_pushing(&world, 1).await;
    let late = world.bob.on_new_connection(&world);
    let meanwhile = async {
        assert_refused(watch.message().await, Code::Unavailable, "stopping");
        assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
        until(async || late.greet().await.is_err_and(|status| status.message() == "this node is stopping")).await;
        pushing.finish("last").await.unwrap();
        assert!(health.message().await.unwrap().is_none());
    };
    tokio::join!(world.stop(), meanwhile);
    world.start().await.unwrap();
    assert_eq!(world.alice.read("dev", &["last"], true).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_stop_waits_only_so_long_for_a_call_that_never_ends() {
    let mut world = World::within(Limits { stop_timeout: Duration::from_millis(1), ..Limits::default() }).await;
    let pushing = Pushing::begin(&world.alice);
    until_pushing(&world, 1).await;
    world.stop().await;
    assert!(pushing.answer.await.unwrap().is_err());
}
