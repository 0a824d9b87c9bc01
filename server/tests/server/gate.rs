//! The rules of review and promotion.

use argot_proto::v1::review::State;
use argot_proto::v1::*;
use futures_util::future::join_all;
use tonic::Code::{FailedPrecondition, InvalidArgument, NotFound, PermissionDenied};

use crate::harness::*;

const LIBRARY: &str = "Rate = Func() { 1 }; Spread = Func() { 2 };";
const LIBRARY_WITHOUT_RATE: &str = "Spread = Func() { 2 };";
const USES_RATE: &str = "L = Link(\"lib\");\nPrint(L.Rate());";

#[tokio::test]
async fn an_approved_review_becomes_the_next_revision() {
    let world = World::new().await;
    world.release(vec![file("a", "1;\n2;\n"), file("b", "1;")]).await;
    world.alice.push(vec![file("a", "1;\r\n3;\r\n"), deletion("b"), file("c", "4;")]).await;
    let number = world.alice.open(&[]).await.unwrap().number;

    let shown = world.rae.show(number).await.unwrap();
    let hunks: Vec<_> = shown.diffs.iter().map(|diff| &diff.hunks[..]).collect();
    assert_eq!(hunks, ["@@ -1,2 +1,2 @@\n 1;\n-2;\n+3;\n", "@@ -1 +0,0 @@\n-1;\n", "@@ -0,0 +1 @@\n+4;\n"]);
    assert_eq!(world.rae.approve(number).await.unwrap().approvers, ["rae"]);
    assert_eq!(world.worker.contents("prod").await, ["a: 1;\n2;\n", "b: 1;"]);

    let promoted = world.bob.promote(number).await.unwrap();
    assert_eq!((promoted.state(), promoted.revision), (State::Promoted, 2));
    assert_eq!(world.worker.contents("prod").await, ["a: 1;\r\n3;\r\n", "c: 4;"]);
    assert_eq!(world.worker.contents("prod@1").await, ["a: 1;\n2;\n", "b: 1;"]);
    assert_eq!(world.alice.changes("dev").await, [""; 0]);
    assert_eq!(world.rae.show(number).await.unwrap().diffs, shown.diffs);

    let log = world.worker.log("", 0).await.unwrap();
    let Revision { number: 2, review: 2, changes: 3, author, approvers, promoter, .. } = &log[0] else {
        panic!("{log:?}")
    };
    assert_eq!([author, &approvers[0], promoter], ["alice", "rae", "bob"]);
    for (path, limit, count) in [("", 0, 2), ("", 1, 1), ("B", 0, 2), ("c", 0, 1)] {
        assert_eq!(world.worker.log(path, limit).await.unwrap().len(), count);
    }
}

#[tokio::test]
async fn a_diff_shows_the_lines_that_the_compiler_sees() {
    let world = World::new().await;
    world.release(vec![file("a", "// Note\n"), file("b", "1;\n\n2;\n")]).await;
    world.alice.push(vec![file("a", "// Note\rPrint(1);\n"), file("b", "\u{FEFF}1;\r\n\r2;")]).await;
    let shown = world.rae.show(world.alice.open(&[]).await.unwrap().number).await.unwrap();
    let hunks: Vec<_> = shown.diffs.iter().map(|diff| &diff.hunks[..]).collect();
    assert_eq!(hunks, ["@@ -1 +1,2 @@\n // Note\n+Print(1);\n", ""]);
}

#[tokio::test]
async fn promotion_needs_the_approval_of_an_enabled_reviewer_who_is_not_the_author() {
    let world = World::new().await;
    world.rae.push(vec![file("a", "1;")]).await;
    let review = world.rae.open(&[]).await.unwrap();
    assert_refused(world.rae.approve(1).await, PermissionDenied, "you contributed to review 1");
    assert_refused(world.rae.approve_digest(1, review.digest).await, PermissionDenied, "you contributed to review 1");
    assert_refused(world.rae.promote(1).await, FailedPrecondition, "lacks approvals");
    world.rex.approve(1).await.unwrap();
    world.admin.disable("rex").await.unwrap();
    assert_refused(world.rae.promote(1).await, FailedPrecondition, "lacks approvals");
    assert_eq!(world.worker.contents("prod").await, [""; 0]);
}

#[tokio::test]
async fn a_review_is_frozen_until_its_author_updates_it() {
    let world = World::new().await;
    let number = world.approved(&world.alice, vec![file("a", "1;")]).await;
    assert_eq!(world.alice.update(number, &[]).await.unwrap().approvers, ["rae"]);
    assert_refused(world.rex.update(number, &[]).await, PermissionDenied, "belongs to alice");
    world.alice.push(vec![edit("a", "1;", "2;")]).await;
    assert_eq!(world.rae.contents("review/1").await, ["a: 1;"]);
    world.alice.promote(number).await.unwrap();
    assert_eq!(world.worker.contents("prod").await, ["a: 1;"]);

    // What was pushed on top of the review is now an ordinary change to prod.
    assert_eq!(world.alice.push(vec![edit("a", "2;", "3;")]).await.conflicts, [""; 0]);
    world.rae.approve(world.alice.open(&[]).await.unwrap().number).await.unwrap();
    assert_eq!(world.alice.promote(2).await.unwrap().revision, 2);
    assert_eq!(world.rae.contents("review/1").await, ["a: 1;"]);
}

#[tokio::test]
async fn an_update_voids_approvals_even_if_it_is_undone() {
    let world = World::new().await;
    let number = world.approved(&world.alice, vec![file("a", "1;")]).await;
    world.rae.show(number).await.unwrap();
    for source in ["2;", "1;"] {
        world.alice.push(vec![file("a", source)]).await;
        assert_eq!(world.alice.update(number, &[]).await.unwrap().approvers, [""; 0]);
        assert_refused(world.alice.promote(number).await, FailedPrecondition, "lacks approvals");
        assert_refused(world.rae.approve(number).await, FailedPrecondition, "not been shown");
    }
}

#[tokio::test]
async fn a_reviewer_approves_only_what_they_were_shown() {
    let mut world = World::new().await;
    world.alice.push(vec![file("a", "1;")]).await;
    world.alice.open(&[]).await.unwrap();
    let first = world.rae.show(1).await.unwrap().review.unwrap().digest;
    world.alice.push(vec![file("a", "2;")]).await;
    let second = world.alice.update(1, &[]).await.unwrap().digest;
    world.rae.list_reviews(false).await.unwrap();

    assert_refused(world.rae.approve(1).await, FailedPrecondition, "not been shown");
    assert_refused(world.rae.approve_digest(1, first.clone()).await, FailedPrecondition, "not the digest");
    assert_refused(world.rae.approve_digest(1, second.slice(..8)).await, InvalidArgument, "32 bytes");
    world.rae.show(1).await.unwrap();
    world.restart().await;
    assert_refused(world.rex.approve(1).await, FailedPrecondition, "not been shown");
    assert_refused(world.rae.approve_digest(1, first).await, FailedPrecondition, "not the digest");
    world.rae.approve(1).await.unwrap();
    assert_eq!(world.rex.approve_digest(1, second).await.unwrap().approvers, ["rae", "rex"]);
}

#[tokio::test]
async fn a_review_takes_the_scripts_and_folders_that_it_names() {
    let world = World::new().await;
    assert_refused(world.alice.open(&[]).await, FailedPrecondition, "no changes");
    world.alice.push(["lib", "lib/a", "library/b", "other"].map(|path| file(path, "1;")).into()).await;
    assert_refused(world.alice.open(&["lib", "li"]).await, FailedPrecondition, "no change at li;");
    for title in ["", " ", "a\nb", "a\u{1b}b", &"a".repeat(501)] {
        let request = OpenReviewRequest { title: title.into(), ..Default::default() };
        assert_refused(world.alice.reviews().open_review(request).await, InvalidArgument, "needs a title");
    }
    world.alice.open(&["LIB/"]).await.unwrap();
    assert_eq!(world.rae.changes("review/1").await, ["lib", "lib/a"]);
    world.alice.push(vec![file("lib/c", "1;")]).await;
    world.alice.update(1, &[]).await.unwrap();
    assert_eq!(world.rae.changes("review/1").await, ["lib", "lib/a", "lib/c"]);
    world.alice.update(1, &["other"]).await.unwrap();
    world.alice.update(1, &[]).await.unwrap();
    assert_eq!(world.rae.changes("review/1").await, ["other"]);
}

#[tokio::test]
async fn a_review_that_has_ended_takes_nothing_more() {
    let world = World::new().await;
    world.release(vec![file("a", "1;")]).await;
    world.approved(&world.alice, vec![file("b", "1;")]).await;
    world.approved(&world.alice, vec![file("c", "1;")]).await;
    assert_refused(world.bob.close(2).await, PermissionDenied, "belongs to alice");
    assert_eq!(world.alice.close(2).await.unwrap().state(), State::Closed);
    for (number, author, words) in [(1, &world.bob, "promoted already, as revision 1"), (2, &world.alice, "is closed")]
    {
        assert_refused(author.promote(number).await, FailedPrecondition, words);
        assert_refused(author.update(number, &[]).await, FailedPrecondition, words);
        assert_refused(author.close(number).await, FailedPrecondition, words);
        assert_refused(world.rex.approve(number).await, FailedPrecondition, words);
    }
    assert_eq!(world.bob.list_reviews(false).await.unwrap(), [3]);
    world.rex.close(3).await.unwrap();
    assert_eq!(world.bob.list_reviews(true).await.unwrap(), [3, 2, 1]);
    assert_refused(world.bob.show(4).await, NotFound, "no review 4");
}

#[tokio::test]
async fn promotion_is_refused_whole_if_prod_changed_one_of_its_scripts() {
    let world = World::new().await;
    world.release(vec![file("changed", "1;"), file("deleted", "1;")]).await;
    let files = ["added", "changed", "deleted", "unrelated"].map(|path| file(path, "2;"));
    let number = world.approved(&world.alice, files.into()).await;
    world.release(vec![file("added", "3;"), file("changed", "3;"), deletion("deleted")]).await;

    assert_refused(world.alice.promote(number).await, FailedPrecondition, "meanwhile: added, changed, deleted");
    assert_eq!(world.rae.show(number).await.unwrap().problems.len(), 3);
    assert_eq!(world.worker.contents("prod").await, ["added: 3;", "changed: 3;"]);
    world.alice.update(number, &[]).await.unwrap();
    assert_refused(world.alice.promote(number).await, FailedPrecondition, "conflicts with prod");

    world.alice.push(vec![edit("added", "3;", "4;"), edit("changed", "3;", "3;"), deletion("deleted")]).await;
    world.alice.update(number, &[]).await.unwrap();
    assert_eq!(world.rae.show(number).await.unwrap().problems, []);
    world.rae.approve(number).await.unwrap();
    world.alice.promote(number).await.unwrap();
    assert_eq!(world.worker.contents("prod").await, ["added: 4;", "changed: 3;", "unrelated: 2;"]);
}

#[tokio::test]
async fn promotion_is_refused_if_it_would_break_a_link() {
    let world = World::new().await;
    world.release(vec![file("lib", LIBRARY), file("main", USES_RATE)]).await;
    for (change, place) in [
        (file("new", "L = Link(\"nowhere\");"), "new:1:"),
        (file("new", "L = Link(\"lib\");\n\nL.Missing();"), "new:3:"),
        (file("lib", LIBRARY_WITHOUT_RATE), "main:2:"),
        (deletion("lib"), "main:1:"),
    ] {
        let number = world.approved(&world.alice, vec![change]).await;
        assert_refused(world.alice.promote(number).await, FailedPrecondition, place);
        assert!(world.rae.show(number).await.unwrap().checks.unwrap().problems[0].rendered.starts_with(place));
    }
    assert_eq!(world.worker.log("", 0).await.unwrap().len(), 1);

    // A dependent stops counting once it drops its link, in the same review or an earlier one.
    world.release(vec![file("lib", LIBRARY_WITHOUT_RATE), file("main", "1;")]).await;
    world.release(vec![file("main", "L = Link(\"LIB\");")]).await;
    let number = world.approved(&world.bob, vec![deletion("lib")]).await;
    assert_refused(world.bob.promote(number).await, FailedPrecondition, "main:1:");
    world.release(vec![deletion("main")]).await;
    world.bob.promote(number).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn reviews_that_are_sound_apart_cannot_break_prod_together() {
    let world = World::new().await;
    for round in 0..10 {
        let library = format!("lib{round}");
        world.release(vec![file(&library, LIBRARY)]).await;
        let user = file(&format!("main{round}"), USES_RATE.replace("lib", &library));
        let numbers = [
            world.approved(&world.alice, vec![user]).await,
            world.approved(&world.bob, vec![file(&library, LIBRARY_WITHOUT_RATE)]).await,
            world.approved(&world.bob, vec![file(&format!("unrelated{round}"), "1;")]).await,
        ];
        let [one, other, unrelated] =
            join_all(numbers.map(|number| world.rex.promote(number))).await.try_into().unwrap();
        unrelated.unwrap();
        assert_ne!(one.is_ok(), other.is_ok());
        assert_refused(one.and(other), FailedPrecondition, "broken links");
    }
}
