//! Restoring a past revision: by review, and at once.

use argot_proto::v1::review::State;
use tonic::Code::{FailedPrecondition, NotFound, PermissionDenied};

use crate::harness::*;
use crate::policy::{POLICY, governed};

/// Alice can roll back at once. Revision 2 edits `risk/var`, deletes `tools/x`, adds `new` and touches the policy.
async fn after_a_bad_release() -> World {
    let policy = format!("{POLICY}[rollback]\nusers = ['alice']\n");
    let world = governed(&policy).await;
    let files =
        vec![file("risk/var", "2;"), deletion("tools/x"), file("new", "2;"), file("policy.toml", policy + "# 2")];
    let number = world.approved(&world.bob, files).await;
    world.rex.approve(number).await.unwrap();
    world.bob.promote(number).await.unwrap();
    world
}

#[tokio::test]
async fn a_rollback_is_a_review_like_any_other() {
    let world = after_a_bad_release().await;
    let review = world.bob.roll_back(1, &[], "").await.unwrap();
    assert_eq!((&review.title[..], review.changes), ("Roll back to revision 1", 4));
    assert_refused(world.bob.update(review.number, &[]).await, FailedPrecondition, "cannot be updated");
    world.rae.approve(review.number).await.unwrap();
    assert_refused(world.bob.promote(review.number).await, FailedPrecondition, "from rex");
    world.rex.approve(review.number).await.unwrap();
    assert_eq!(world.bob.promote(review.number).await.unwrap().revision, 3);
    assert_eq!(world.bob.contents("prod").await, world.bob.contents("prod@1").await);
    assert_refused(world.bob.roll_back(1, &[], "").await, FailedPrecondition, "nothing to roll back");
}

#[tokio::test]
async fn a_rollback_takes_the_scripts_and_folders_that_it_names() {
    let world = after_a_bad_release().await;
    let number = world.bob.roll_back(1, &["Tools/", "new"], "").await.unwrap().number;
    assert_eq!(world.bob.changes(&format!("review/{number}")).await, ["new", "tools/x"]);
    assert_refused(world.bob.roll_back(1, &["tool"], "").await, NotFound, "never held");
    assert_refused(world.bob.roll_back(3, &[], "").await, NotFound, "no revision 3");
}

#[tokio::test]
async fn a_rollback_at_once_leaves_the_policy_and_waits_for_its_review() {
    let world = after_a_bad_release().await;
    let review = world.alice.roll_back(1, &[], "Wrong prices").await.unwrap();
    assert_eq!((review.state(), review.revision), (State::FollowUp, 3));
    let prod = world.bob.contents("prod").await;
    assert!(prod[0].ends_with("# 2") && prod[1..] == ["risk/var: 1;", "tools/x: 1;"], "{prod:?}");

    let number = review.number;
    assert_refused(world.alice.close(number).await, FailedPrecondition, "promoted already");
    assert_refused(world.alice.promote(number).await, FailedPrecondition, "promoted already");
    world.rae.reject(number).await.unwrap();
    assert_eq!(world.rex.approve(number).await.unwrap().state(), State::FollowUp);
    assert_eq!(world.bob.list_reviews(false).await.unwrap(), [number]);
    let ended = world.rae.lift(number, "", "").await.unwrap();
    assert_eq!((ended.state(), ended.revision, ended.approvers), (State::Promoted, 3, vec!["rex".to_owned()]));
    assert_eq!(world.bob.list_reviews(false).await.unwrap(), [0; 0]);
}

#[tokio::test]
async fn two_reviewers_stand_in_for_an_only_owner_who_rolled_back_at_once() {
    let world = governed(&format!("{POLICY}[rollback]\nusers = ['rex']\n")).await;
    let number = world.approved(&world.bob, vec![file("risk/var", "2;")]).await;
    world.rex.approve(number).await.unwrap();
    world.bob.promote(number).await.unwrap();
    let number = world.rex.roll_back(1, &[], "Wrong prices").await.unwrap().number;
    assert_eq!(world.rae.approve(number).await.unwrap().state(), State::FollowUp);
    let ria = world.admin.add_user("ria", argot_proto::v1::Role::Reviewer).await.unwrap();
    assert_eq!(ria.approve(number).await.unwrap().state(), State::Promoted);
}

#[tokio::test]
async fn a_rollback_at_once_is_for_those_named_and_breaks_no_link() {
    let world = after_a_bad_release().await;
    assert_refused(world.rex.roll_back(1, &[], "Why").await, PermissionDenied, "does not name you");
    assert_refused(world.alice.roll_back(1, &["policy.toml"], "Why").await, PermissionDenied, "only by review");
    assert_refused(world.alice.roll_back(0, &[], "Why").await, PermissionDenied, "nothing stood in prod");
    world.release(vec![file("main", "N = Link(\"new\");")]).await;
    assert_refused(world.alice.roll_back(1, &["new"], "Why").await, FailedPrecondition, "broken links");
    assert_eq!(world.bob.list_reviews(false).await.unwrap(), [0; 0]);
    assert_eq!(world.bob.log("", 0).await.unwrap().len(), 3);
}
