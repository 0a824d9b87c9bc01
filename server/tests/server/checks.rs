//! The checks of a review: links, calls and tests, against prod as it would be afterwards.

use std::time::Duration;

use argot_proto::v1::checks::State;
use argot_proto::v1::{Checks, File};
use tonic::Code;

use crate::harness::*;

const RATE: &str = "Rate = Func(Days) { 1 };";
const PRICE: &str = "R = Link(\"rates\"); Price = Func() { R.Rate(1) + 10 };";
const BOOK: &str =
    "P = Link(\"price\"); Test Limit = Func() { Print(P.Price()); Assert(P.Price() <= 12, \"too dear\") };";

/// The book links the price, and that the rates. Another script has a test and links nothing.
async fn world() -> World {
    let world = World::new().await;
    let apart = file("apart", "Test Apart = Func() {};");
    world.release(vec![file("rates", RATE), file("price", PRICE), file("Book", BOOK), apart]).await;
    world
}

async fn finished(world: &World, number: u64) -> Checks {
    loop {
        let checks = world.alice.show(number).await.unwrap().checks.unwrap();
        if checks.state() != State::Running {
            return checks;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn checked(world: &World, files: Vec<File>) -> (u64, Checks) {
    let number = world.approved(&world.alice, files).await;
    (number, finished(world, number).await)
}

fn counts(checks: &Checks) -> (State, [u32; 3]) {
    assert_eq!(checks.test_count, checks.passed_count + checks.failed_count, "{checks:?}");
    (checks.state(), [checks.passed_count, checks.failed_count, checks.cached_count])
}

fn problems(checks: &Checks) -> Vec<String> {
    checks.problems.iter().map(|problem| format!("{}: {}", problem.path, problem.message)).collect()
}

fn dependents(checks: &Checks) -> Vec<(&str, u32)> {
    checks.dependents.iter().map(|dependent| (&dependent.path[..], dependent.distance)).collect()
}

#[tokio::test]
async fn a_change_must_fit_the_calls_of_its_dependents() {
    let world = world().await;
    for (source, message) in [
        ("Rate = Func(Days, Basis) { 1 };", "`Rate` takes 2 arguments, but was given 1"),
        ("Rate = Func() { 1 };", "`Rate` takes 0 arguments, but was given 1"),
        ("Rate = Func(&Days) { 1 };", "argument 1 of `Rate` is in-out, so it needs `&`"),
        ("Rate = Const(1);", "`Rate` is neither a Func nor a Type, so it cannot be called"),
        ("_Rate = Func(Days) { 1 };", "`rates` has no public definition `Rate`"),
    ] {
        let (number, checks) = checked(&world, vec![file("rates", source)]).await;
        assert_eq!((counts(&checks), problems(&checks)), ((State::Failed, [0; 3]), vec![format!("price: {message}")]));
        assert_refused(world.alice.promote(number).await, Code::FailedPrecondition, message);
    }
    let (number, checks) = checked(&world, vec![file("rates", "Rate = Func(Days, Basis = 365) { 1 };")]).await;
    assert_eq!(counts(&checks), (State::Passed, [1, 0, 0]));
    world.alice.promote(number).await.unwrap();
}

#[tokio::test]
async fn a_call_is_checked_through_every_script_that_passes_the_definition_on() {
    let world = world().await;
    let passing = |path: &str, from: &str| file(path, format!("L = Link(\"{from}\"); Rate = Const(L.Rate);"));
    let caller = file("caller", "L = Link(\"outer\"); L.Rate(1);");
    world.release(vec![file("source", RATE), passing("inner", "source"), passing("outer", "inner"), caller]).await;
    let (_, checks) = checked(&world, vec![file("source", "Rate = Func() { 1 };")]).await;
    assert_eq!(problems(&checks), ["caller: `Rate` takes 0 arguments, but was given 1"]);
    let (_, checks) = checked(&world, vec![file("other", "Rate = Func(A, B) {};"), passing("inner", "other")]).await;
    assert_eq!(problems(&checks), ["caller: `Rate` takes 2 arguments, but was given 1"]);
}

#[tokio::test]
async fn the_tests_of_changed_scripts_and_of_all_their_dependents_must_pass() {
    let world = world().await;
    let (number, checks) = checked(&world, vec![file("rates", "Rate = Func(D) { 5 }; Test Own = Func() {};")]).await;
    assert_eq!((counts(&checks), dependents(&checks)), ((State::Failed, [1, 1, 0]), vec![("price", 1), ("Book", 2)]));
    let (failed, failure) = (&checks.tests[0], checks.tests[0].failure.clone().unwrap());
    assert_eq!([&failed.path, &failed.name, &failed.output], ["Book", "Test Limit", "15\n"]);
    assert_eq!(failure.rendered, "Book:1:66: Assert: too dear\n  in Test Limit (Book:1:66)");
    assert_refused(world.alice.promote(number).await, Code::FailedPrecondition, "Book:1:66: Assert: too dear");

    world.alice.push(vec![file("rates", "Rate = Func(D) { 2 };")]).await;
    world.alice.update(number, &[]).await.unwrap();
    world.rae.show(number).await.unwrap();
    world.rae.approve(number).await.unwrap();
    assert_eq!(world.alice.promote(number).await.unwrap().revision, 2);
}

#[tokio::test]
async fn two_green_reviews_cannot_break_prod_together() {
    let user = || file("user", "L = Link(\"apart\"); L.Test Apart();");
    let dearer = [file("rates", "Rate = Func(D) { 2 };"), file("price", PRICE.replace("10", "11"))];
    let new_test = file("new", "P = Link(\"price\"); Test New = Func() { P.Price() == 11 };");
    for (pair, words) in [
        ([file("apart", ""), user()], "has no public definition"),
        ([file("apart", "Test Apart = Func(X) {};"), user()], "takes 1 argument, but was given 0"),
        (dearer.clone(), "too dear"),
        ([dearer[0].clone(), new_test], "the test gave False"),
    ] {
        for first in 0..2 {
            let (world, mut numbers) = (world().await, Vec::new());
            for change in [&pair[first], &pair[1 - first]] {
                let (number, checks) = checked(&world, vec![change.clone()]).await;
                assert_eq!(checks.state(), State::Passed);
                numbers.push(number);
            }
            world.alice.promote(numbers[0]).await.unwrap();
            assert_refused(world.alice.promote(numbers[1]).await, Code::FailedPrecondition, words);
            assert_eq!(finished(&world, numbers[1]).await.state(), State::Failed);
        }
    }
}

#[tokio::test]
async fn of_two_promotions_at_once_that_fail_together_only_one_lands() {
    let world = world().await;
    let (one, _) = checked(&world, vec![file("rates", "Rate = Func(D) { 2 };")]).await;
    let (other, _) = checked(&world, vec![file("price", PRICE.replace("10", "11"))]).await;
    let (one, other) = tokio::join!(world.alice.promote(one), world.bob.promote(other));
    assert_ne!(one.is_ok(), other.is_ok());
    assert_refused(one.and(other), Code::FailedPrecondition, "too dear");
}

#[tokio::test]
async fn a_result_is_reused_until_something_in_the_test_s_closure_changes() {
    let world = world().await;
    let ring = |name: &str, other: &str| {
        file(name, format!("L = Link(\"{other}\"); B = Link(\"book\"); Test It = Func() {{ \"{name}\" == \"a\" }};"))
    };
    let (number, checks) = checked(&world, vec![ring("a", "b"), ring("b", "a")]).await;
    assert_eq!(counts(&checks), (State::Failed, [1, 1, 0]));
    world.release(vec![file("apart", "")]).await;
    let checks = finished(&world, number).await;
    assert_eq!((checks.revision, counts(&checks)), (2, (State::Failed, [1, 1, 2])));
    world.release(vec![file("rates", "Rate = Func(D) { 0 };")]).await;
    assert_eq!(counts(&finished(&world, number).await), (State::Failed, [1, 1, 0]));
}

#[tokio::test]
async fn dependents_follow_prod_as_links_come_and_go() {
    let world = world().await;
    let (number, _) = checked(&world, vec![file("rates", "Rate = Func(D) { 2 };")]).await;
    world.release(vec![file("late", "R = Link(\"book\");")]).await;
    assert_eq!(dependents(&finished(&world, number).await), [("price", 1), ("Book", 2), ("late", 3)]);
    world.release(vec![file("late", "R = Link(\"book\"); Test Late = Func() {};")]).await;
    assert_eq!(counts(&finished(&world, number).await), (State::Passed, [2, 0, 1]));
    world.release(vec![file("price", "Price = Func() { 1 };")]).await;
    let checks = finished(&world, number).await;
    assert_eq!((checks.dependent_count, counts(&checks)), (0, (State::Passed, [0; 3])));
    world
        .release(
            (0..600).map(|n| file(&format!("many/{n}"), "R = Link(\"rates\"); Test It = Func() { R.Rate };")).collect(),
        )
        .await;
    let checks = finished(&world, number).await;
    assert_eq!((checks.dependent_count, checks.dependents.len()), (600, 500));
    assert_eq!((counts(&checks), checks.tests.len()), ((State::Passed, [600, 0, 0]), 100));
}

#[tokio::test]
async fn a_test_that_runs_wild_fails_alone_and_is_not_remembered() {
    let world = world().await;
    let wild = r#"Test A = Func() { While(True) { Print("more") } };
        Test B = Func() { Array(1_000_000_000_000, 0) };
        Test C = Func() { S = "x"; While(True) { S += S } };
        Test D = Func() { Clock() < 0 };
        Test E = Func() { Test E() + 1 };
        Test F = Func() { Host("Read", "file") };
        Test G = Func() { Sum(Transform(Range(0, 100_000), Func(X) { X % 2 })) == 50_000 };"#;
    let number = world.approved(&world.alice, vec![file("wild", wild)]).await;
    world.release(vec![file("apart", "Test Other = Func() {};")]).await;
    let checks = finished(&world, number).await;
    let kinds: Vec<_> = checks.tests.iter().map(|test| test.failure.as_ref().map_or("", |it| &it.kind)).collect();
    assert_eq!(kinds, ["Time", "Memory", "Memory", "Assert", "Depth", "Name", ""]);
    assert!(checks.tests[0].output.len() < 5000 && checks.tests[0].failure.as_ref().unwrap().line == 1);

    world.release(vec![file("apart", "")]).await;
    let cached: Vec<_> = finished(&world, number).await.tests.iter().map(|test| test.cached).collect();
    assert_eq!(cached, [false, false, false, false, true, true, true]);
}

#[tokio::test]
async fn checks_are_made_again_after_a_restart_that_cut_them_short() {
    let mut world = world().await;
    let number = world.approved(&world.alice, vec![file("slow", "Test A = Func() { While(True) {} };")]).await;
    world.restart().await;
    assert_refused(world.alice.promote(number).await, Code::FailedPrecondition, "past its time limit");
}

#[tokio::test]
async fn a_sandbox_that_cannot_start_passes_no_test_and_holds_up_no_review_without_one() {
    let mut world = world().await;
    world.sandbox = || argot_testing::Sandbox::new(&["--list"], Default::default());
    world.restart().await;
    let (number, checks) = checked(&world, vec![file("rates", "Rate = Func(D) { 2 };")]).await;
    assert_eq!((checks.state(), checks.passed_count, checks.failed_count), (State::Incomplete, 0, 0));
    assert_refused(world.alice.promote(number).await, Code::Aborted, "cannot start a sandbox");
    world.release(vec![file("untested", "R = Link(\"book\");")]).await;

    world.sandbox = sandbox;
    world.restart().await;
    world.alice.promote(number).await.unwrap();
}
