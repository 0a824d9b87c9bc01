//! What a collection frees, and what it must not.

use std::fs;

use argot_proto::v1::{CollectRequest, CollectResponse, DropDatabaseRequest, Payload};
use tonic::Code;

use crate::harness::*;

const SIZE: usize = 100_000;

async fn collect_garbage(admin: &Client, keep_seconds: Option<u64>) -> CollectResponse {
    admin.cluster().collect(CollectRequest { keep_seconds }).await.unwrap().into_inner()
}

#[tokio::test(flavor = "multi_thread")]
async fn old_drafts_go_and_all_that_was_reviewed_stays() {
    let (mut world, source) = (World::new().await, |seed| bulky_source(seed, SIZE));
    world.release(vec![file("lib", source(0))]).await;
    world.release(vec![edit("lib", &source(0), &source(1))]).await;
    let closed = world.approved(&world.alice, vec![file("draft", source(2))]).await;
    world.alice.close(closed).await.unwrap();
    for seed in 3..=20 {
        world.alice.push(vec![file("draft", source(seed))]).await;
    }
    world.bob.push(vec![file("draft", source(3))]).await;
    world.bob.push_to("trial", vec![file("dropped", source(21))]).await;
    world
        .bob
        .scripts()
        .drop_database(DropDatabaseRequest { name: "trial".into(), discard_changes: true })
        .await
        .unwrap();

    assert_eq!(collect_garbage(&world.admin, None).await.drafts, 0);
    assert_eq!(text(&world.alice.fetch("draft", &source(10), Payload::Source).await.unwrap().source), source(10));
    let CollectResponse { drafts, bytes_before, bytes_after } = collect_garbage(&world.admin, Some(0)).await;
    assert!(drafts == 19 && bytes_after * 4 < bytes_before, "{drafts} drafts; {bytes_before} to {bytes_after} bytes");
    for (path, seed) in [("draft", 10), ("dropped", 21)] {
        assert_refused(world.alice.fetch(path, &source(seed), Payload::Source).await, Code::NotFound, "no version");
    }

    for is_rebuilt in [false, true] {
        world.stop().await;
        if is_rebuilt {
            fs::remove_dir_all(world.data().join("index")).unwrap();
        }
        world.start().await.unwrap();
        let kept = [("prod@1", "lib", 0), ("prod", "lib", 1), ("review/3", "draft", 2), ("dev/bob", "draft", 3)];
        for (target, path, seed) in kept.into_iter().chain([("dev/alice", "draft", 20)]) {
            assert!(
                text(&world.alice.read(target, &[path], false).await.unwrap()[0].source) == source(seed),
                "{target}"
            );
            world.alice.load(target, path, None).await.unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn garbage_that_is_pushed_again_during_a_collection_stays() {
    let world = World::new().await;
    world.release(vec![file("lib", "1;")]).await;
    let collect = async {
        loop {
            collect_garbage(&world.admin, Some(0)).await;
        }
    };
    let push_and_read = async {
        for source in (0..300).map(|turn| format!("{};", turn % 7 + 2)) {
            world.alice.push(vec![file("draft", &source)]).await;
            assert_eq!(world.alice.contents("dev").await, [format!("draft: {source}"), "lib: 1;".into()]);
        }
    };
    tokio::select! {
        () = collect => {}
        () = push_and_read => {}
    }
}

#[tokio::test]
async fn a_folder_with_neither_its_base_nor_its_index_is_refused_untouched() {
    let mut world = World::new().await;
    let log_bytes = || world.log().len();
    let uncut_bytes = log_bytes();
    collect_garbage(&world.admin, None).await;
    // Until then the log could stand in for the base.
    while log_bytes() >= uncut_bytes {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    world.stop().await;
    let (base, seal) = (world.data().join("packs/base"), world.data().join("index/SEAL"));
    let whole = fs::read(&base).unwrap();
    fs::remove_file(&base).unwrap();
    fs::remove_file(seal).unwrap();
    let error = world.start().await.unwrap_err().to_string();
    assert!(error.contains("the packs have lost what write 0 stored"), "{error}");

    fs::write(&base, &whole[..whole.len() - 1]).unwrap();
    let damaged = files_under(&world.data());
    let error = world.start().await.unwrap_err().to_string();
    assert!(error.contains("packs/base fails its checksum"), "{error}");
    assert!(files_under(&world.data()) == damaged);
}

#[tokio::test]
async fn a_forgotten_draft_that_is_pushed_from_a_folder_is_stored_as_a_conflict() {
    let world = World::new().await;
    world.release(vec![file("lib", "1;")]).await;
    for source in ["2;", "3;"] {
        world.bob.push(vec![file("lib", source)]).await;
    }
    collect_garbage(&world.admin, Some(0)).await;
    assert_eq!(world.alice.push(vec![edit("lib", "2;", "2;")]).await.conflicts, ["lib"]);
    assert_eq!(world.alice.contents("dev").await, ["lib: 2;"]);
}

#[tokio::test]
async fn what_a_review_froze_keeps_its_writers_and_its_origin() {
    let world = World::new().await;
    world.rex.push(vec![file("lent", "1;")]).await;
    world.rex.close(world.rex.open(&[]).await.unwrap().number).await.unwrap();
    world.rex.push(vec![deletion("lent")]).await;
    let open = world.approved(&world.bob, vec![file("lib", "1;")]).await;
    world.bob.push(vec![edit("lib", "1;", "2;")]).await;
    collect_garbage(&world.admin, Some(0)).await;

    world.alice.push(vec![edit("lent", "1;", "1;")]).await;
    assert_eq!(world.alice.open(&[]).await.unwrap().contributors, ["alice", "rex"]);
    world.bob.promote(open).await.unwrap();
    assert_eq!(world.bob.read("dev", &["lib"], true).await.unwrap()[0].base, hash("1;"));
}
