//! Users, and what lies open without a token.

use std::os::unix::fs::PermissionsExt;

use argot_proto::v1::*;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::harness::*;

#[tokio::test]
async fn a_worker_cannot_fetch_a_draft_by_its_hash() {
    let world = World::new().await;
    world.release(vec![file("main", "1;")]).await;
    world.release(vec![file("main", "2;")]).await;
    world.alice.push(vec![file("main", "3;")]).await;
    assert_eq!(text(&world.worker.fetch("main", "1;", Payload::Source).await.unwrap().source), "1;");
    assert_eq!(text(&world.rae.fetch("main", "3;", Payload::Source).await.unwrap().source), "3;");
    assert_refused(world.worker.fetch("main", "3;", Payload::Source).await, Code::NotFound, "no version");
    assert_refused(world.rae.fetch("main", "4;", Payload::Unit).await, Code::NotFound, "no version");
}

#[tokio::test]
async fn the_digest_of_a_draft_tells_a_worker_nothing() {
    let world = World::new().await;
    world.release(vec![file("main", "1;")]).await;
    world.alice.push(vec![file("main", "M = Link(\"merger\");"), file("merger", "1;")]).await;
    let draft = world.alice.load("dev", "main", None).await.unwrap().head;
    assert_eq!(world.alice.load("prod", "main", Some(&draft)).await.unwrap().removed, ["merger"]);
    let loaded = world.worker.load("prod", "main", Some(&draft)).await.unwrap();
    assert_eq!((loaded.head.kind(), loaded.removed.len()), (load_response::Kind::Full, 0));
}

#[tokio::test]
async fn users_are_added_listed_and_disabled() {
    let World { admin, .. } = &World::new().await;
    assert_refused(admin.add_user("ALICE", Role::Reviewer).await.map(drop), Code::AlreadyExists, "alice already");
    for name in ["", "a/b", "..", "a b", "\u{430}lice", "a\u{1b}[2J", &"a".repeat(65)] {
        let status = admin.add_user(name, Role::Developer).await.map(drop).unwrap_err();
        assert!(status.message().contains("is no user name") && !status.message().contains('\u{1b}'), "{status}");
    }
    assert_refused(admin.add_user("x", Role::Unspecified).await.map(drop), Code::InvalidArgument, "needs a role");
    assert_refused(admin.disable("admin").await, Code::FailedPrecondition, "yourself");
    assert_refused(admin.disable("nobody").await, Code::NotFound, "no user nobody");
    assert!(admin.disable("Bob").await.unwrap().disabled);

    let users = admin.users().list_users(ListUsersRequest {}).await.unwrap().into_inner().users;
    let users: Vec<_> = users.iter().map(|user| (&user.name[..], user.role(), user.disabled)).collect();
    assert_eq!(
        users[..3],
        [("admin", Role::Admin, false), ("alice", Role::Developer, false), ("bob", Role::Developer, true)]
    );
    assert_eq!(users.len(), 6);
}

#[tokio::test]
async fn the_folder_is_private_and_holds_no_token_but_the_admins_file() {
    let mut world = World::new().await;
    world.stop().await;
    let mode = |name: &str| world.data().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "admin.token", "commands.log", "index", "packs"].map(mode), [0o700, 0o600, 0o600, 0o700, 0o700]);
    for (path, bytes) in files_under(&world.data()) {
        let holds = |client: &Client| String::from_utf8_lossy(&bytes).contains(&client.token);
        assert_eq!((holds(&world.admin), holds(&world.alice)), (path.ends_with("admin.token"), false));
    }
}

#[tokio::test]
async fn health_and_reflection_need_no_token() {
    let world = World::new().await;
    let mut health = HealthClient::new(world.admin.channel.clone());
    let checked = health.check(HealthCheckRequest { service: "argot.v1.Loader".into() }).await.unwrap();
    assert_eq!(checked.get_ref().status(), ServingStatus::Serving);

    let list =
        ServerReflectionRequest { host: String::new(), message_request: Some(MessageRequest::ListServices("".into())) };
    let mut reflection = ServerReflectionClient::new(world.admin.channel.clone());
    let mut replies = reflection.server_reflection_info(futures_util::stream::iter([list])).await.unwrap().into_inner();
    let Some(MessageResponse::ListServicesResponse(list)) = replies.message().await.unwrap().unwrap().message_response
    else {
        panic!("no list of services");
    };
    let services = crate::access::services(argot_proto::DESCRIPTORS).count();
    assert_eq!(list.service.iter().filter(|service| service.name.starts_with("argot.v1.")).count(), services);
}
