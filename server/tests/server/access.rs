//! Users, tokens and roles.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use argot_proto::v1::*;
use prost::Message;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::harness::*;
use crate::objects::at;

/// Each call, and the roles that may make it: developer, reviewer, worker, admin.
const CALLS: &[(&str, &str)] = &[
    ("WhoAmI", "drwa"),
    ("AddUser", "a"),
    ("ListUsers", "a"),
    ("DisableUser", "a"),
    ("Push", "dr"),
    ("Read prod", "drwa"),
    ("Read prod@1", "drwa"),
    ("Read dev", "dra"),
    ("Read dev/bob", "dra"),
    ("Read review/1", "dra"),
    ("Log", "drwa"),
    ("ReadSince prod", "drwa"),
    ("ReadSince dev/bob", "dra"),
    ("LookUp prod", "drwa"),
    ("LookUp dev/bob", "dra"),
    ("Compare prod", "drwa"),
    ("Compare dev/bob", "dra"),
    ("Blame prod", "drwa"),
    ("Blame dev/bob", "dra"),
    ("Dependents prod", "drwa"),
    ("Dependents dev/bob", "dra"),
    ("Browse prod", "drwa"),
    ("Browse dev/bob", "dra"),
    ("Grep prod", "drwa"),
    ("Grep dev/bob", "dra"),
    ("ListDatabases", "dra"),
    ("DropDatabase", "dr"),
    ("OpenReview", "dr"),
    ("UpdateReview", "dr"),
    ("ShowReview", "dra"),
    ("ListReviews", "dra"),
    ("ApproveReview", "r"),
    ("AddComment", "dr"),
    ("RejectReview", "r"),
    ("LiftRejection", "r"),
    ("RollBack", "dr"),
    ("ShowPolicy", "dra"),
    ("PromoteReview", "dr"),
    ("CloseReview", "dr"),
    ("Load prod", "drwa"),
    ("Load prod@1", "drwa"),
    ("Load dev", "dra"),
    ("Load dev/bob", "dra"),
    ("Load review/1", "dra"),
    ("Fetch", "drwa"),
    ("ListAudit", "dra"),
    ("ExportAudit", "dra"),
    ("ShowRevision", "dra"),
    ("Watch", "drwa"),
    ("ListNodes", "dra"),
    ("AddNode", "a"),
    ("RemoveNode", "a"),
    ("FindSnapshot dev", "drwa"),
    ("FindSnapshot dev/bob", "dra"),
    ("ReadObjects prod", "drwa"),
    ("ReadObjects dev/bob", "dra"),
    ("ListChangedObjects prod", "drwa"),
    ("ListChangedObjects dev/bob", "dra"),
    ("ListClasses prod", "drwa"),
    ("ListClasses dev/bob", "dra"),
    ("ObjectHistory prod", "drwa"),
    ("ObjectHistory dev/bob", "dra"),
    ("CommitObjects dev", "drwa"),
    ("CommitObjects prod", ""),
    ("Collect", "a"),
];

async fn call(client: &Client, name: &str) -> Result<()> {
    match name.split_once(' ').unwrap_or((name, "")) {
        ("WhoAmI", _) => client.users().who_am_i(WhoAmIRequest {}).await.map(drop),
        ("AddUser", _) => client.add_user("new", Role::Developer).await.map(drop),
        ("ListUsers", _) => client.users().list_users(ListUsersRequest {}).await.map(drop),
        ("DisableUser", _) => client.disable("new").await.map(drop),
        ("Push", _) => client.try_push("", vec![file("mine", "1;")]).await.map(drop),
        ("Read", target) => client.read(target, &[], false).await.map(drop),
        ("Log", _) => client.log("", 0).await.map(drop),
        ("ReadSince", target) => client.since(target, 0).await.map(drop),
        ("LookUp", target) => {
            client.scripts().look_up(LookUpRequest { target: target.into(), paths: vec![] }).await.map(drop)
        }
        ("Compare", target) => client.compare(target, "prod", &[]).await.map(drop),
        ("Blame", target) => client.blame(target, "main").await.map(drop),
        ("Dependents", target) => client.dependents(target, "main", true).await.map(drop),
        ("Browse", target) => client.browse(target, "").await.map(drop),
        ("Grep", target) => client.grep(GrepRequest { target: target.into(), ..Default::default() }).await.map(drop),
        ("DropDatabase", _) => {
            client.try_push("spare", Vec::new()).await.ok();
            client.drop_database("spare", false).await.map(drop)
        }
        ("ListDatabases", _) => client.databases("").await.map(drop),
        ("OpenReview", _) => client.open(&[]).await.map(drop),
        ("UpdateReview", _) => client.update(99, &[]).await.map(drop),
        ("ShowReview", _) => client.show(1).await.map(drop),
        ("ListReviews", _) => client.list_reviews(true).await.map(drop),
        ("ApproveReview", _) => client.approve(99).await.map(drop),
        ("AddComment", _) => client.comment(AddCommentRequest { number: 99, ..Default::default() }).await.map(drop),
        ("RejectReview", _) => client.reject(99).await.map(drop),
        ("LiftRejection", _) => client.lift(99, "", "").await.map(drop),
        ("RollBack", _) => client.roll_back(0, &[], "").await.map(drop),
        ("ShowPolicy", _) => client.policy("prod", &[]).await.map(drop),
        ("PromoteReview", _) => client.promote(99).await.map(drop),
        ("CloseReview", _) => client.close(99).await.map(drop),
        ("Load", target) => client.load(target, "main", None).await.map(drop),
        ("Fetch", _) => client.fetch("main", "1;", Payload::Source).await.map(drop),
        ("ListAudit", _) => client.audit().list_audit(ListAuditRequest::default()).await.map(drop),
        ("ExportAudit", _) => client.audit().export_audit(ExportAuditRequest::default()).await.map(drop),
        ("ShowRevision", _) => client.revision(1).await.map(drop),
        ("Watch", _) => client.loader().watch(WatchRequest::default()).await.map(drop),
        ("ListNodes", _) => client.cluster().list_nodes(ListNodesRequest {}).await.map(drop),
        ("AddNode", _) => {
            client.cluster().add_node(AddNodeRequest { address: "127.0.0.1:1".into(), replica: true }).await.map(drop)
        }
        ("RemoveNode", _) => client.cluster().remove_node(RemoveNodeRequest { node: "2".into() }).await.map(drop),
        ("FindSnapshot", target) => client.snapshot(target).await.map(drop),
        ("ReadObjects", target) => client.select(&at(target, 0), None).await.map(drop),
        ("ListChangedObjects", target) => {
            let request = ListChangedObjectsRequest { snapshot: Some(at(target, 0)), ..Default::default() };
            client.objects().list_changed_objects(request).await.map(drop)
        }
        ("ListClasses", target) => client.objects().list_classes(at(target, 0)).await.map(drop),
        ("ObjectHistory", target) => client.history(&at(target, 0), "T").await.map(drop),
        ("CommitObjects", target) => client.commit(target, Vec::new(), Vec::new()).await.map(drop),
        ("Collect", _) => client.cluster().collect(CollectRequest::default()).await.map(drop),
        _ => panic!("no call {name}"),
    }
}

#[tokio::test]
async fn every_call_admits_exactly_its_roles() {
    let world = World::new().await;
    world.release(vec![file("main", "1;")]).await;
    world.admin.disable("rex").await.unwrap();
    let strangers = [world.admin.with_token(""), world.admin.with_token("argot_0000"), world.rex.clone()];
    let feed = world.admin.add_user("feed", Role::Data).await.unwrap();
    for (name, roles) in CALLS {
        let users = [('d', &world.alice), ('r', &world.rae), ('w', &world.worker), ('a', &world.admin)];
        // The data role is a worker's in all else.
        for (role, client) in users.into_iter().chain((*name != "CommitObjects prod").then_some(('w', &feed))) {
            match call(client, name).await {
                result if !roles.contains(role) => assert_refused(result, Code::PermissionDenied, "role, which cannot"),
                Err(status) => assert!(status.message().contains("no review 99"), "{name} as {role}: {status}"),
                Ok(()) => {}
            }
        }
        for (client, words) in strangers.iter().zip(["no token", "does not know that token", "disabled"]) {
            assert_refused(call(client, name).await, Code::Unauthenticated, words);
        }
    }
}

#[test]
fn the_table_of_roles_holds_every_call() {
    let files = prost_types::FileDescriptorSet::decode(argot_proto::DESCRIPTORS).unwrap().file;
    let methods = files.iter().flat_map(|file| &file.service).flat_map(|service| &service.method);
    let tested: BTreeSet<_> = CALLS.iter().map(|(call, _)| call.split(' ').next().unwrap()).collect();
    assert_eq!(methods.map(|method| method.name()).collect::<BTreeSet<_>>(), tested);
}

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
    assert_eq!(list.service.iter().filter(|service| service.name.starts_with("argot.v1.")).count(), 7);
}
