//! Tokens that expire, are rotated and are revoked, and who may do that to whose.

use std::future::poll_fn;
use std::time::Duration;

use argot_proto::v1::token::State;
use argot_proto::v1::*;
use argot_server::RecoveryKey;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use tonic::Code;
use tonic::codegen::{Service, http};
use tonic::transport::Channel;

use crate::harness::*;

const HOUR_MS: u64 = 3_600_000;

impl Client {
    pub fn token_id(&self) -> String {
        blake3::hash(self.token.as_bytes()).to_hex()[..12].to_owned()
    }

    pub async fn add_token(&self, user: &str, lifetime_ms: Option<u64>, replace: bool) -> Result<Client> {
        let added = self.users().add_token(AddTokenRequest { user: user.into(), lifetime_ms, replace }).await?;
        Ok(self.with_token(&added.get_ref().token))
    }

    pub async fn rotate(&self, id: &str, lifetime_ms: Option<u64>, overlap_ms: u64) -> Result<Client> {
        let next = self.users().rotate_token(RotateTokenRequest { id: id.into(), lifetime_ms, overlap_ms }).await?;
        Ok(self.with_token(&next.get_ref().token))
    }

    pub async fn revoke(&self, id: &str) -> Result<Token> {
        Ok(self.users().revoke_token(RevokeTokenRequest { id: id.into() }).await?.into_inner())
    }

    pub async fn tokens(&self, user: &str) -> Result<Vec<Token>> {
        collect(self.users().list_tokens(ListTokensRequest { user: user.into(), all: true }).await).await
    }

    async fn own_token(&self) -> Result<Token> {
        Ok(self.users().who_am_i(WhoAmIRequest {}).await?.into_inner().token.unwrap())
    }

    async fn expiry(&self) -> Option<i64> {
        self.own_token().await.unwrap().expires_unix_ms
    }

    pub async fn until_refused(&self) {
        while self.own_token().await.is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn last_audited(&self) -> String {
        let request = ListAuditRequest { limit: 1, ..Default::default() };
        collect(self.audit().list_audit(request).await).await.unwrap().remove(0).entries.remove(0).sentence
    }
}

/// A new reviewer's token, which has met this fate since `begin` used it.
pub async fn ended<T>(world: &World, fate: &str, begin: impl AsyncFn(&Client) -> T) -> (Client, T) {
    let name = format!("user-{:x}", fastrand::u64(..));
    let client = world.admin.add_user(&name, Role::Reviewer).await.unwrap();
    let begun = begin(&client).await;
    match fate {
        "disabled" => drop(world.admin.disable(&name).await.unwrap()),
        "revoked" => drop(world.admin.revoke(&client.token_id()).await.unwrap()),
        _ => drop(client.rotate("", None, 50).await.unwrap()),
    }
    client.until_refused().await;
    (client, begun)
}

/// Its window is so small that the server cannot send ahead.
fn slow_channel(world: &World) -> Channel {
    Channel::from_shared(format!("http://{}", world.address()))
        .unwrap()
        .initial_stream_window_size(1 << 14)
        .connect_lazy()
}

#[tokio::test]
async fn the_end_of_a_token_ends_its_watch_its_push_and_its_read() {
    let world = &World::new().await;
    world.alice.push((0..6).map(|n| file(&format!("s{n}"), bulky_source(n, 300_000))).collect()).await;
    let begin = async |client: &Client| {
        let mut watch = client.loader().watch(WatchRequest::default()).await.unwrap().into_inner();
        watch.message().await.unwrap();
        let slow = Client { channel: slow_channel(world), ..client.clone() };
        let content = read_request::Content::Plain.into();
        let read = slow.scripts().read(ReadRequest { target: "dev/alice".into(), content, ..Default::default() }).await;
        let (mut scripts, first) =
            (client.scripts(), PushRequest { files: vec![file("a", "1;")], ..Default::default() });
        let push = tokio::spawn(async move { scripts.push(stream::iter([first]).chain(stream::pending())).await });
        (watch, read, push)
    };
    for fate in ["disabled", "revoked", "rotated"] {
        let (_, (mut watch, read, push)) = ended(world, fate, begin).await;
        assert_refused(watch.message().await, Code::Unauthenticated, fate);
        assert_refused(collect(read).await.map(drop), Code::Unauthenticated, fate);
        assert_refused(push.await.unwrap(), Code::Unauthenticated, fate);
    }
}

#[tokio::test]
async fn a_revocation_cuts_a_git_download_short() {
    let world = World::new().await;
    world.release((0..5).map(|n| file(&format!("s{n}"), bulky_source(n, 500_000))).collect()).await;
    let (mut channel, password) = (slow_channel(&world), BASE64_STANDARD.encode(format!(":{}", world.worker.token)));
    let mut get = async |name: &str| {
        let request =
            http::Request::get(format!("/prod.git/{name}")).header("authorization", format!("Basic {password}"));
        poll_fn(|context| channel.poll_ready(context)).await.unwrap();
        axum::body::Body::new(channel.call(request.body(Default::default()).unwrap()).await.unwrap().into_body())
    };
    let read = |body| axum::body::to_bytes(body, usize::MAX);
    while !read(get("info/refs").await).await.unwrap().ends_with(b"main\n") {}
    let packs = String::from_utf8(read(get("objects/info/packs").await).await.unwrap().into()).unwrap();
    let pack = format!("objects/pack/{}", packs.lines().last().unwrap().trim_start_matches("P "));
    assert!(read(get(&pack).await).await.unwrap().len() > 1 << 20);
    let download = get(&pack).await;
    world.admin.revoke(&world.worker.token_id()).await.unwrap();
    assert!(read(download).await.is_err());
}

#[tokio::test]
async fn a_call_that_was_let_in_writes_nothing_after_a_revocation() {
    let World { admin, alice, .. } = &World::new().await;
    let (mut grpc, (release, released)) =
        (tonic::client::Grpc::new(alice.authorised()), tokio::sync::oneshot::channel());
    let call = async {
        grpc.ready().await.unwrap();
        let message = tonic::Request::new(stream::once(async { released.await.unwrap() }));
        let codec = tonic_prost::ProstCodec::<AddTokenRequest, IssuedToken>::default();
        grpc.client_streaming(message, "/argot.v1.Users/AddToken".parse().unwrap(), codec).await
    };
    let revoke = async {
        alice.own_token().await.unwrap();
        admin.revoke(&alice.token_id()).await.unwrap();
        release.send(AddTokenRequest::default()).ok();
    };
    assert_refused(tokio::join!(call, revoke).0, Code::Unauthenticated, "revoked");
}

#[tokio::test]
async fn a_quiet_watch_ends_when_its_token_expires() {
    let World { alice, .. } = &World::new().await;
    // A loaded machine may need a longer life to get the watch open.
    for lifetime_ms in (7..20).map(|power| 1 << power) {
        let brief = alice.add_token("", Some(lifetime_ms), false).await.unwrap();
        if let Ok(watch) = brief.loader().watch(WatchRequest::default()).await {
            return assert_refused(collect(Ok(watch)).await, Code::Unauthenticated, "has expired");
        }
    }
    panic!("no watch began");
}

#[tokio::test]
async fn a_fleet_moves_over_while_both_of_its_tokens_work() {
    let mut world = World::new().await;
    let (id, mut watch) =
        (world.worker.token_id(), world.worker.loader().watch(WatchRequest::default()).await.unwrap());
    let next = world.admin.rotate(&id, None, HOUR_MS).await.unwrap();
    assert!(world.admin.last_audited().await.starts_with(&format!("admin rotated worker's token {id}, which ends")));
    assert_refused(world.admin.rotate(&id, None, HOUR_MS).await.map(drop), Code::FailedPrecondition, "successor");
    world.release(vec![file("main", "1;")]).await;
    assert!(watch.get_mut().skip(1).next().await.unwrap().is_ok());
    world.restart().await;
    let states = async || Vec::from_iter(world.admin.tokens("worker").await.unwrap().iter().map(Token::state));
    assert_eq!(states().await, [State::Retiring, State::Active]);
    world.worker.load("prod", "main", None).await.unwrap();
    world.admin.revoke(&id).await.unwrap();
    assert_eq!(states().await, [State::Revoked, State::Active]);
    assert_eq!(world.worker.with_token(&next.token).expiry().await, None);
}

#[tokio::test]
async fn nothing_outlives_the_token_that_made_it() {
    let World { admin, .. } = &World::new().await;
    let stolen = admin.add_token("", Some(HOUR_MS), false).await.unwrap();
    let end = stolen.expiry().await;
    let lasting = admin.add_token("", None, false).await.unwrap();
    let made = [
        stolen.add_token("", None, false).await,
        stolen.add_token("bob", None, true).await,
        stolen.add_user("mole", Role::Admin).await,
        stolen.rotate(&lasting.token_id(), None, 0).await,
        stolen.rotate("", None, 9 * HOUR_MS).await,
        Ok(stolen.clone()),
    ];
    for client in made {
        assert_eq!((client.unwrap().expiry().await, end.is_some()), (end, true));
    }
    assert_refused(stolen.add_token("", Some(2 * HOUR_MS), false).await.map(drop), Code::PermissionDenied, "outlive");
    let node = stolen
        .cluster()
        .add_node(AddNodeRequest {
            address: "127.0.0.1:1".into(),
            replica: true,
            format: argot_migrations::current::VERSION,
        })
        .await;
    assert_refused(node, Code::PermissionDenied, "outlive");
    for lifetime_ms in [0, u64::MAX] {
        assert_refused(
            admin.add_token("", Some(lifetime_ms), false).await.map(drop),
            Code::InvalidArgument,
            "lifetime",
        );
    }
}

#[tokio::test]
async fn an_admin_cannot_act_as_a_reviewer_unnoticed() {
    let World { admin, rae, alice, .. } = &World::new().await;
    let old = rae.token_id();
    assert_refused(admin.add_token("rae", None, false).await.map(drop), Code::FailedPrecondition, "--replace");
    assert_refused(admin.rotate(&old, None, HOUR_MS).await.map(drop), Code::FailedPrecondition, "--replace");
    assert_refused(alice.add_token("rae", None, true).await.map(drop), Code::PermissionDenied, "ask an admin");
    let new = admin.add_token("rae", None, true).await.unwrap().token_id();
    assert_refused(rae.own_token().await, Code::Unauthenticated, "revoked");
    let sentence = format!("admin made token {new} for rae, which never expires, and revoked {old}");
    assert_eq!(admin.last_audited().await, sentence);
}

#[tokio::test]
async fn some_admin_always_keeps_a_token_that_does_not_expire() {
    let World { admin, .. } = &World::new().await;
    let request = AddUserRequest { name: "ann".into(), role: Role::Admin.into(), lifetime_ms: Some(HOUR_MS) };
    let ann = admin.with_token(&admin.users().add_user(request).await.unwrap().get_ref().token);
    let attempts = [
        admin.revoke(&admin.token_id()).await.map(drop),
        admin.rotate("", Some(HOUR_MS), 0).await.map(drop),
        admin.add_token("", Some(HOUR_MS), true).await.map(drop),
        ann.disable("admin").await.map(drop),
        ann.add_token("admin", None, true).await.map(drop),
    ];
    attempts.into_iter().for_each(|result| assert_refused(result, Code::FailedPrecondition, "no admin would be left"));
    admin.add_token("ann", None, true).await.unwrap();
    assert_eq!(admin.revoke(&admin.token_id()).await.unwrap().state(), State::Revoked);
}

#[tokio::test]
async fn whoever_can_write_the_data_folder_recovers_an_admin() {
    let world = World::new().await;
    let recover = async |key: &str, user: &str| {
        let mut recovery = recovery_client::RecoveryClient::new(world.admin.with_token(key).authorised());
        recovery.recover_admin(RecoverAdminRequest { user: user.into() }).await
    };
    let proof = RecoveryKey::leave_in(&world.data()).unwrap();
    assert_refused(recover(&proof.key, "rae").await, Code::NotFound, "name one of admin");
    let issued = recover(&proof.key, "admin").await.unwrap().into_inner();
    assert!(!format!("{issued:?}").contains(&issued.token));
    assert!(world.admin.with_token(&issued.token).last_audited().await.contains("through a node's data folder"));
    assert_refused(world.admin.own_token().await, Code::Unauthenticated, "revoked");
    let key = proof.key.clone();
    drop(proof);
    assert_refused(recover(&key, "admin").await, Code::Unauthenticated, "data folder");
}

#[tokio::test]
async fn a_rotation_whose_answer_was_lost_can_be_sent_again() {
    let World { alice, .. } = &World::new().await;
    let rotate = async |id: &str| {
        let mut request = tonic::Request::new(RotateTokenRequest::default());
        request.metadata_mut().insert("argot-request", id.repeat(32).parse().unwrap());
        alice.users().rotate_token(request).await.map(|issued| issued.into_inner().token)
    };
    let token = rotate("a").await.unwrap();
    assert_eq!(rotate("a").await.unwrap(), token);
    let known = [&"a".repeat(32), &format!("Bearer {}", alice.token), "/argot.v1.Users/RotateToken"].join("\0");
    let guess = blake3::keyed_hash(&blake3::derive_key("argot request 1", known.as_bytes()), b"secret");
    assert!(!token.ends_with(&*guess.to_hex()), "the request alone must not tell the token");
    assert_refused(rotate("b").await, Code::Unauthenticated, "rotated");
    assert_eq!(alice.with_token(&token).tokens("").await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_user_keeps_a_hundred_tokens_and_ended_ones_make_room() {
    let World { alice, .. } = &World::new().await;
    let added = futures_util::future::try_join_all((1..100).map(|_| alice.add_token("", None, false))).await.unwrap();
    assert_refused(alice.add_token("", None, false).await.map(drop), Code::ResourceExhausted, "revoke some");
    added[0].rotate("", None, 0).await.unwrap();
    assert_refused(added[0].own_token().await, Code::Unauthenticated, "does not know");
    assert_eq!(alice.tokens("").await.unwrap().len(), 100);
}
