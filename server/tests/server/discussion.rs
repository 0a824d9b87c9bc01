//! Comments, and what has changed between a review's versions.

use argot_proto::v1::*;
use tonic::Code::{FailedPrecondition, InvalidArgument, NotFound, ResourceExhausted};

use crate::harness::*;

fn on(path: &str, line: u32) -> AddCommentRequest {
    let place = Place { path: path.into(), line, in_base: false };
    AddCommentRequest { number: 1, text: "Why?".into(), place: Some(place), ..Default::default() }
}

fn reply(reply_to: u32) -> AddCommentRequest {
    AddCommentRequest { number: 1, text: " So.\r\nThere. ".into(), reply_to, ..Default::default() }
}

fn since(number: u64, since_version: u32) -> ShowReviewRequest {
    ShowReviewRequest { number, since_version, since_last_look: since_version == 0, summary_only: false }
}

#[tokio::test]
async fn comments_follow_their_lines_through_updates() {
    let world = World::new().await;
    world.approved(&world.alice, vec![file("Lib", "1;\r\n2;\r\n")]).await;
    world.rae.show(1).await.unwrap();
    world.rae.comment(on("lib", 1)).await.unwrap();
    world.alice.comment(reply(1)).await.unwrap();
    world.rae.comment(reply(2)).await.unwrap();
    world.alice.push(vec![edit("Lib", "1;\r\n2;\r\n", "7;\n8;\n2;\n")]).await;
    world.alice.update(1, &[]).await.unwrap();
    // Rae still looks at version 1.
    world.rae.comment(on("lib", 2)).await.unwrap();

    let comments = world.bob.show(1).await.unwrap().comments;
    let places: Vec<_> = comments.iter().map(|it| (it.reply_to, it.version, &it.quoted[..], it.present_line)).collect();
    assert_eq!(places, [(0, 1, "1;", 0), (1, 1, "1;", 0), (1, 1, "1;", 0), (0, 1, "2;", 3)]);
    assert_eq!((&comments[1].text[..], &comments[1].place.as_ref().unwrap().path[..]), ("So.\nThere.", "Lib"));
}

#[tokio::test]
async fn a_comment_needs_a_text_and_a_place_that_exists() {
    let world = World::new().await;
    world.approved(&world.alice, vec![file("lib", "1;")]).await;
    for (request, code, words) in [
        (on("lib", 0), InvalidArgument, "no line 0"),
        (on("lib", 2), InvalidArgument, "no line 2"),
        (on("other", 1), NotFound, "does not change other"),
        (reply(1), NotFound, "no comment 1"),
        (AddCommentRequest { version: 2, ..on("lib", 1) }, NotFound, "no version 2"),
        (AddCommentRequest { text: "\n".into(), ..on("lib", 1) }, InvalidArgument, "empty"),
        (AddCommentRequest { text: "x".repeat(8193), ..on("lib", 1) }, ResourceExhausted, "at most 8192"),
    ] {
        assert_refused(world.rae.comment(request).await, code, words);
    }
    assert_eq!(world.rae.show(1).await.unwrap().comments, []);
}

#[tokio::test]
async fn a_second_look_shows_only_what_is_new() {
    let world = World::new().await;
    world.approved(&world.alice, vec![file("same", "1;"), file("edited", "1;"), file("dropped", "1;")]).await;
    world.rae.show(1).await.unwrap();
    world.alice.push(vec![edit("edited", "1;", "2;"), file("added", "3;")]).await;
    world.alice.update(1, &["same", "edited", "added"]).await.unwrap();

    let shown = world.rae.show_with(since(1, 0)).await.unwrap();
    let hunks: Vec<_> = shown.diffs.iter().map(|diff| diff.hunks.split_once('\n').unwrap().1).collect();
    assert_eq!((shown.since_version, hunks), (1, vec!["+3;\n", "-1;\n", "-1;\n+2;\n"]));
    world.rae.approve(1).await.unwrap();

    // Rex never saw version 1, so neither the changes since then nor a summary show him the review.
    world.rex.show_with(since(1, 1)).await.unwrap();
    world.rex.show_with(ShowReviewRequest { summary_only: true, ..since(1, 0) }).await.unwrap();
    assert_refused(world.rex.approve(1).await, FailedPrecondition, "not been shown");
    assert_eq!(world.rex.show_with(since(1, 0)).await.unwrap().since_version, 0);
    world.rex.approve(1).await.unwrap();
}

#[tokio::test]
async fn the_same_text_over_a_new_base_is_shown_again() {
    let world = World::new().await;
    world.release(vec![file("a", "1;")]).await;
    let number = world.approved(&world.alice, vec![edit("a", "1;", "2;")]).await;
    world.rae.show(number).await.unwrap();
    world.release(vec![edit("a", "1;", "9;")]).await;
    world.alice.push(vec![edit("a", "9;", "2;")]).await;
    world.alice.update(number, &[]).await.unwrap();
    assert!(world.rae.show_with(since(number, 0)).await.unwrap().diffs[0].hunks.ends_with("-9;\n+2;\n"));
}

#[tokio::test]
async fn reviews_are_listed_in_pages() {
    let world = World::new().await;
    for path in ["a", "b", "c", "d"] {
        world.approved(&world.alice, vec![file(path, "1;")]).await;
    }
    world.alice.close(2).await.unwrap();
    for (all, before, limit, expected) in
        [(true, 0, 1, &[4][..]), (true, 4, 2, &[3, 2]), (false, 3, 0, &[1]), (true, 1, 0, &[])]
    {
        let request = ListReviewsRequest { all, before, limit, waiting_for_me: false };
        assert_eq!(world.rae.list_reviews_with(request).await.unwrap(), expected);
    }
}
