//! Who may do what: every RPC and web route, called as every role and as every kind of stranger.

use std::collections::BTreeSet;
use std::path::Path;

use argot_proto::v1::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use regex::Regex;
use tonic::Code;

use crate::harness::*;
use crate::objects::at;
use crate::tokens::ended;
use crate::web::agent::{Agent, Answer, between};
use crate::web::guard::world_with_a_review;

/// The roles are developer, reviewer, worker, data (a feed) and admin. A dash is a caller with no token that works.
const ANYBODY: &str = "drwfa-";

/// Each call of `argot.v1` that takes a token, and the roles that may make it.
const CALLS: &[(&str, &str)] = &[
    ("WhoAmI", "drwfa"),
    ("AddUser", "a"),
    ("ListUsers", "a"),
    ("DisableUser", "a"),
    ("AddToken", "dra"),
    ("AddToken grid", "a"),
    ("ListTokens", "dra"),
    ("ListTokens bob", "a"),
    ("RotateToken grid", "a"),
    ("RevokeToken grid", "a"),
    ("Push", "dr"),
    ("Read prod", "drwfa"),
    ("Read prod@1", "drwfa"),
    ("Read dev", "dra"),
    ("Read dev/bob", "dra"),
    ("Read review/1", "dra"),
    ("Log", "drwfa"),
    ("ReadSince prod", "drwfa"),
    ("ReadSince dev/bob", "dra"),
    ("LookUp prod", "drwfa"),
    ("LookUp dev/bob", "dra"),
    ("Compare prod", "drwfa"),
    ("Compare dev/bob", "dra"),
    ("Blame prod", "drwfa"),
    ("Blame dev/bob", "dra"),
    ("Dependents prod", "drwfa"),
    ("Dependents dev/bob", "dra"),
    ("Browse prod", "drwfa"),
    ("Browse dev/bob", "dra"),
    ("Grep prod", "drwfa"),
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
    ("Load prod", "drwfa"),
    ("Load prod@1", "drwfa"),
    ("Load dev", "dra"),
    ("Load dev/bob", "dra"),
    ("Load review/1", "dra"),
    ("Fetch", "drwfa"),
    ("ListAudit", "dra"),
    ("ExportAudit", "dra"),
    ("ShowRevision", "dra"),
    ("Watch", "drwfa"),
    ("ListNodes", "dra"),
    ("AddNode", "a"),
    ("RemoveNode", "a"),
    ("FindSnapshot dev", "drwfa"),
    ("FindSnapshot dev/bob", "dra"),
    ("ReadObjects prod", "drwfa"),
    ("ReadObjects dev", "drfa"),
    ("ReadObjects dev/bob", "dra"),
    ("ListChangedObjects prod", "drwfa"),
    ("ListChangedObjects dev/bob", "dra"),
    ("ListClasses prod", "drwfa"),
    ("ListClasses dev/bob", "dra"),
    ("ObjectHistory prod", "drwfa"),
    ("ObjectHistory dev/bob", "dra"),
    ("CommitObjects dev", "drfa"),
    ("CommitObjects prod", "f"),
    ("Collect", "a"),
    ("Backup", "a"),
    ("Fsck", "a"),
];

/// The calls that no token has a bearing on: they are open to anybody, or take another secret.
const TOKENLESS_CALLS: &[(&str, &str)] = &[
    ("/argot.v1.Recovery/RecoverAdmin", ""),
    ("/argot.peers.Peers/Call", ""),
    ("/argot.peers.Peers/Install", ""),
    ("/grpc.health.v1.Health/Check", ANYBODY),
    ("/grpc.health.v1.Health/Watch", ANYBODY),
    ("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", ANYBODY),
    ("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", ANYBODY),
];

/// Each route, and the roles that it does not forbid.
pub const ROUTES: &[(&str, &str)] = &[
    ("GET /sign-in", ANYBODY),
    ("GET /assets/V/argot.js", ANYBODY),
    ("GET /health", ANYBODY),
    ("GET /metrics", "dra"),
    ("GET /prod.git/HEAD", "drwfa"),
    ("GET /prod.git/info/refs", "drwfa"),
    ("GET /", "drwfa"),
    ("GET /prod", "drwfa"),
    ("GET /prod/folder/lib", "drwfa"),
    ("GET /prod/source/lib/a", "drwfa"),
    ("GET /prod/blame/lib/a?at=1", "drwfa"),
    ("GET /prod/history/lib/a", "drwfa"),
    ("GET /prod/bytecode/lib/a", "drwfa"),
    ("GET /prod/dependents/lib/a", "drwfa"),
    ("GET /revisions", "drwfa"),
    ("GET /revisions/1", "drwfa"),
    ("GET /revisions/1/rows?path=lib/a", "drwfa"),
    ("GET /revisions/1/loads", "dra"),
    ("GET /reviews/2", "dra"),
    ("GET /reviews/2/conversation", "dra"),
    ("GET /reviews/2/rows?version=1&path=draft", "dra"),
    ("GET /reviews/2/checks?version=1", "dra"),
    ("POST /reviews/2/seen?version=1", "dra"),
    ("POST /reviews/2/comment", "dr"),
    ("POST /reviews/2/reject", "r"),
    ("POST /reviews/2/lift", "r"),
    ("POST /reviews/2/approve", "r"),
    ("POST /reviews/2/promote", "dr"),
    ("POST /reviews/2/close", "dr"),
    ("POST /sign-out", "drwfa"),
    ("POST /sign-in", "drwfa"),
];

struct Caller {
    role: char,
    client: Client,
    /// A stranger's was signed in while the token worked, if it ever did.
    agent: Agent,
    /// What a stranger is told.
    refusal: &'static str,
}

#[tokio::test]
async fn every_call_and_route_admits_exactly_its_roles() {
    let world = world_with_a_review().await;
    world.admin.add_user("grid", Role::Worker).await.unwrap();
    let callers = callers(&world).await;
    for Caller { role, client, refusal, .. } in &callers {
        for (name, roles) in TOKENLESS_CALLS {
            let result = call(&world, client, name).await.map_err(|status| status.code());
            assert_eq!(result, if roles.contains(*role) { Ok(()) } else { Err(Code::Unauthenticated) }, "{name}");
        }
        for (name, _) in CALLS.iter().filter(|_| *role == '-') {
            assert_refused(call(&world, client, name).await, Code::Unauthenticated, refusal);
        }
    }
    let digest = blake3::Hash::from_slice(&world.bob.show(2).await.unwrap().review.unwrap().digest).unwrap().to_hex();
    let assets = between(&callers[0].agent.page("/sign-in").await, "/assets/", "/").remove(0);
    for (route, roles) in ROUTES {
        for caller @ Caller { role, .. } in &callers {
            let answer = visit(&world, caller, &route.replace('V', &assets), &digest).await;
            let is_right = match (role, roles.contains(*role)) {
                // The first to promote ends the review.
                (_, true) => [200, 303].contains(&answer.status) || answer.body.contains("promoted"),
                ('-', _) => answer.status == 401 || answer.header("location").starts_with("/sign-in"),
                (_, false) => answer.status == 403,
            };
            assert!(is_right, "{route} as {role}: {answer:?}");
            assert!(!"-wf".contains(*role) || !answer.body.contains("Unreviewed"), "{route} as {role}");
        }
    }
    for (name, roles) in CALLS {
        for Caller { role, client, .. } in callers.iter().filter(|caller| caller.role != '-') {
            let refusal = call(&world, client, name).await.err();
            let says = |words| refusal.as_ref().is_some_and(|status| status.message().contains(words));
            let is_right = match roles.contains(*role) {
                true => refusal.is_none() || says("no review 99") || says("only a run of a script"),
                false => says("role, which cannot") && refusal.as_ref().unwrap().code() == Code::PermissionDenied,
            };
            assert!(is_right, "{name} as {role}: {refusal:?}");
        }
    }
}

#[test]
fn every_call_has_a_row() {
    let declared = Regex::new(r"rpc (\w+)\(").unwrap();
    let files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../proto/argot"));
    let sources = String::from_utf8(files.into_values().flatten().collect()).unwrap();
    let mut methods = Vec::from_iter(declared.captures_iter(&sources).map(|found| found[1].to_owned()));
    let rows = CALLS.iter().chain(TOKENLESS_CALLS).filter(|(call, _)| !call.starts_with("/grpc."));
    let tested = BTreeSet::from_iter(rows.map(|(call, _)| call.split(' ').next().unwrap()));
    let mut tested = Vec::from_iter(tested.into_iter().map(|call| call.rsplit('/').next().unwrap()));
    methods.sort();
    tested.sort();
    assert_eq!(methods, tested);
}

/// A router cannot be asked for its routes, so they are read from the source.
#[test]
fn every_route_has_a_row() {
    let files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let files = Vec::from_iter(files.iter().map(|(path, bytes)| (path, str::from_utf8(bytes).unwrap())));
    let all = String::from_iter(files.iter().map(|(_, source)| *source));
    let other_ways = Regex::new(r"\.(nest|nest_service|route_service|fallback|fallback_service)\([^,)]*").unwrap();
    let other_ways = BTreeSet::from_iter(other_ways.find_iter(&all).map(|found| found.as_str()));
    assert_eq!(Vec::from_iter(other_ways), [".fallback(StatusCode::NOT_FOUND", ".nest(\"/reviews/{number}\""]);

    let route = Regex::new(r#"^\s*(?:"([^"]*)"|(?:\w+::)*(\w+)),\s*([^\n]*)"#).unwrap();
    let [method, field] = [r"\b(get|post|put|patch|delete|any|on)\(", r"\{\w+\}"].map(|it| Regex::new(it).unwrap());
    for (path, source) in files {
        for found in source.split(".route(").skip(1).map(|call| route.captures(call).unwrap()) {
            let constant = |name| between(&all, &format!("const {name}: &str = \""), "\"").remove(0);
            let pattern = found.get(1).map_or_else(|| constant(&found[2]), |literal| literal.as_str().to_owned());
            let nest = if path.ends_with("web/review/mod.rs") { "/reviews/{number}" } else { "" };
            let pattern = format!("{nest}{}", if nest.is_empty() { &pattern } else { pattern.trim_end_matches('/') });
            let pattern = field.replace_all(&pattern, "[^/]+").replace("{*path}", ".+").replace("{*name}", ".+");
            assert!(method.is_match(&found[3]), "{}", &found[0]);
            for method in method.captures_iter(&found[3]) {
                let row = Regex::new(&format!(r"^{} {pattern}(\?.*)?$", method[1].to_uppercase())).unwrap();
                assert!(ROUTES.iter().any(|(route, _)| row.is_match(route)), "no row matches {row}");
            }
        }
    }
}

pub fn services(descriptors: &[u8]) -> impl Iterator<Item = prost_types::ServiceDescriptorProto> {
    prost_types::FileDescriptorSet::decode(descriptors).unwrap().file.into_iter().flat_map(|file| file.service)
}

async fn callers(world: &World) -> Vec<Caller> {
    let (World { admin, .. }, mut callers) = (world, Vec::new());
    let expired = world.rex.add_token("", Some(1), false).await.unwrap();
    expired.until_refused().await;
    for (token, refusal) in [("", "no token"), ("argot_0000", "does not know that token"), (&expired.token, "expired")]
    {
        callers.push(Caller {
            role: '-',
            client: admin.with_token(token),
            agent: Agent::stranger(world).await,
            refusal,
        });
    }
    for refusal in ["disabled", "revoked", "rotated"] {
        let (client, agent) = ended(world, refusal, async |client| Agent::of(world, client).await).await;
        callers.push(Caller { role: '-', client, agent, refusal });
    }
    let feed = admin.add_user("feed", Role::Data).await.unwrap();
    for (role, client) in [('w', &world.worker), ('f', &feed), ('a', admin), ('d', &world.alice), ('r', &world.rae)] {
        callers.push(Caller { role, client: client.clone(), agent: Agent::of(world, client).await, refusal: "" });
    }
    callers
}

async fn visit(world: &World, Caller { client, agent, .. }: &Caller, route: &str, digest: &str) -> Answer {
    match route.split_once(' ').unwrap() {
        (_, target) if target.starts_with("/prod.git") => {
            let password = BASE64_STANDARD.encode(format!("x:{}", client.token));
            agent.send(route, &format!("Authorization: Basic {password}\r\n"), "").await
        }
        (_, "/metrics") => agent.send(route, &format!("Authorization: Bearer {}\r\n", client.token), "").await,
        ("GET", target) => agent.get(target).await,
        (_, "/sign-in") => Agent::stranger(world).await.post("/sign-in", &[("token", &client.token)]).await,
        (_, target) => agent.post(target, &[("text", "Hello"), ("digest", digest)]).await,
    }
}

async fn spare_token(world: &World) -> String {
    world.admin.add_token("grid", None, false).await.unwrap().token_id()
}

/// Sends an empty message to a path.
async fn call_with_nothing(client: &Client, path: &str) -> Result<()> {
    let mut grpc = tonic::client::Grpc::new(client.authorised());
    grpc.ready().await.unwrap();
    let (request, codec) = (tonic::Request::new(()), tonic_prost::ProstCodec::<(), ()>::default());
    grpc.server_streaming(request, path.parse().unwrap(), codec).await.map(drop)
}

async fn call(world: &World, client: &Client, name: &str) -> Result<()> {
    match name.split_once(' ').unwrap_or((name, "")) {
        ("WhoAmI", _) => client.users().who_am_i(WhoAmIRequest {}).await.map(drop),
        ("AddUser", _) => client.add_user("new", Role::Developer).await.map(drop),
        ("ListUsers", _) => client.users().list_users(ListUsersRequest {}).await.map(drop),
        ("DisableUser", _) => client.disable("new").await.map(drop),
        ("AddToken", user) => client.add_token(user, None, false).await.map(drop),
        ("ListTokens", user) => client.tokens(user).await.map(drop),
        ("RotateToken", _) => client.rotate(&spare_token(world).await, None, 0).await.map(drop),
        ("RevokeToken", _) => client.revoke(&spare_token(world).await).await.map(drop),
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
        ("AddNode", _) => client
            .cluster()
            .add_node(AddNodeRequest {
                address: "127.0.0.1:1".into(),
                replica: true,
                format: argot_migrations::current::VERSION,
            })
            .await
            .map(drop),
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
        ("Backup", _) => client.back_up(false).await.map(drop),
        ("Fsck", _) => client.fsck(false).await.map(drop),
        _ => call_with_nothing(client, name).await,
    }
}
