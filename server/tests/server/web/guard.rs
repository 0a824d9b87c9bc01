//! Sessions, forged forms, and headers.

use argot_proto::v1::AddCommentRequest;
use tonic::Code;

use super::agent::{Agent, between};
use crate::access::ROUTES;
use crate::harness::*;

/// Prod holds `lib/a` and `main`, and review 2 is Alice's.
pub async fn world_with_a_review() -> World {
    let world = World::new().await;
    world.release(vec![file("lib/a", "A = Const(1);"), file("main", "1;")]).await;
    let remark = AddCommentRequest { number: 1, text: "Unreviewed remark".into(), ..Default::default() };
    world.rae.comment(remark).await.unwrap();
    world.alice.push(vec![file("draft", "Unreviewed = Const(2);")]).await;
    world.alice.open(&[]).await.unwrap();
    world
}

#[tokio::test]
async fn no_forged_form_does_anything() {
    let world = world_with_a_review().await;
    let (rae, other) = (Agent::of(&world, &world.rae).await, Agent::of(&world, &world.rae).await);
    let own = format!("Origin: http://{}\r\n", rae.address);
    for target in ROUTES.iter().filter_map(|(route, _)| route.strip_prefix("POST ")) {
        let fields = [("text", "Hello"), ("token", &world.rex.token)];
        for csrf in ["", "00", &other.csrf] {
            Agent { csrf: csrf.into(), ..rae.clone() }.post(target, &fields).await.assert(403, "another session");
        }
        let neighbour = format!("{own}Sec-Fetch-Site: same-site\r\n");
        for headers in ["", "Origin: null\r\n", "Origin: http://127.0.0.1\r\n", &neighbour] {
            rae.post_with(target, headers, &fields).await.assert(403, "another site");
        }
        rae.get(target).await.assert(if target == "/sign-in" { 303 } else { 405 }, "");
    }
    let shown = world.rae.show(2).await.unwrap();
    assert_eq!((shown.comments.len(), shown.last_shown_version, shown.review.unwrap().rejections.len()), (0, 0, 0));
    let proxied = "Origin: https://argot.example\r\nSec-Fetch-Site: same-origin\r\n";
    rae.post_with("/reviews/2/comment", proxied, &[("text", "Hello")]).await.assert(303, "");
}

#[tokio::test]
async fn a_session_begins_with_a_new_cookie_that_scripts_cannot_read() {
    let world = World::new().await;
    let stranger = Agent::stranger(&world).await;
    stranger.post("/sign-in", &[("token", "argot_wrong")]).await.assert(401, "does not know that token");
    let padded = format!(" {}\r\n", world.rae.token);
    let answer = stranger.post("/sign-in", &[("token", &padded)]).await;
    assert!(answer.header("set-cookie").ends_with("; Path=/; Max-Age=43200; HttpOnly; SameSite=Lax"), "{answer:?}");
    assert!(!answer.cookie().contains(&world.rae.token));
    assert_eq!(stranger.get("/prod?at=0").await.header("location"), "/sign-in?next=/prod%3Fat%3D0");
    let over_tls = format!("Origin: https://{}\r\n", stranger.address);
    assert!(
        stranger
            .post_with("/sign-in", &over_tls, &[("token", &padded)])
            .await
            .header("set-cookie")
            .ends_with("; Secure")
    );
}

#[tokio::test]
async fn a_session_ends_at_sign_out_with_its_user_or_as_the_oldest_of_too_many() {
    let world = World::new().await;
    let (leaving, oldest) = (Agent::of(&world, &world.rae).await, Agent::of(&world, &world.rae).await);
    let rex = Agent::of(&world, &world.rex).await;
    let is_live = async |agent: &Agent| agent.get("/prod").await.status == 200;
    assert!(leaving.post("/sign-out", &[]).await.header("set-cookie").contains("Max-Age=0"));
    assert!(!is_live(&leaving).await);
    for _ in 0..16 {
        assert!(is_live(&oldest).await);
        Agent::of(&world, &world.rae).await;
    }
    assert!(!is_live(&oldest).await && is_live(&rex).await);
    assert!(!is_live(&Agent { cookie: rex.cookie.replace("rex", "rae"), ..rex.clone() }).await);
    world.admin.disable("rex").await.unwrap();
    assert!(!is_live(&rex).await);
    rex.post("/sign-in", &[("token", &world.rex.token)]).await.assert(401, "disabled");
}

#[tokio::test]
async fn signing_in_leads_only_to_this_server() {
    let world = World::new().await;
    let (stranger, rae) = (Agent::stranger(&world).await, Agent::of(&world, &world.rae).await);
    let foreign = ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "a.example", "/\r\nA: b", ""];
    for (next, expected) in foreign.map(|next| (next, "/")).into_iter().chain([("/prod?at=0", "/prod?at=0")]) {
        let signed_in = stranger.post("/sign-in", &[("token", &world.rex.token), ("next", next)]).await;
        let already = rae.get(&format!("/sign-in?{}", serde_urlencoded::to_string([("next", next)]).unwrap())).await;
        assert_eq!([signed_in.header("location"), already.header("location")], [expected; 2]);
    }
}

#[tokio::test]
async fn every_answer_has_the_protective_headers_and_only_assets_are_cached() {
    let world = world_with_a_review().await;
    let rae = Agent::of(&world, &world.rae).await;
    let script = between(&rae.page("/").await, "<script type=\"module\" src=\"", "\"").remove(0);
    let targets = [
        ("/reviews/2", 200),
        ("/sign-in", 303),
        ("/nothing", 404),
        ("/assets/old/argot.js", 404),
        ("/reviews/x", 400),
        ("/reviews/2?since=9", 404),
        ("/prod?at=-1", 400),
        ("/prod/source/a/%2E%2E/b", 400),
        ("/prod/source/%FF", 400),
        ("/revisions/0", 404),
        (&script, 200),
    ];
    for (target, status) in targets {
        let answer = rae.get(target).await;
        answer.assert(status, if status >= 400 { "role=\"alert\"" } else { "" });
        let policy = answer.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none';") && policy.ends_with("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe"));
        assert_eq!(answer.header("x-content-type-options"), "nosniff");
        assert_eq!(answer.header("cache-control") == "no-store", target != script);
    }
}

#[tokio::test]
async fn an_unknown_service_is_still_unimplemented() {
    let world = World::new().await;
    let mut client = tonic::client::Grpc::new(world.rae.channel.clone());
    client.ready().await.unwrap();
    let (path, codec) = ("/argot.v2.Other/Call".parse().unwrap(), tonic_prost::ProstCodec::<(), ()>::default());
    assert_refused(client.unary(tonic::Request::new(()), path, codec).await, Code::Unimplemented, "");
}
