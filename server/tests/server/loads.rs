//! The record of which workers have loaded a revision.

use argot_proto::v1::LoadRequest;
use tonic::Code;

use crate::harness::*;

async fn loads(world: &World, revision: u64) -> Vec<String> {
    let loads = world.admin.revision(revision).await.unwrap().loads;
    assert!(loads.iter().all(|it| 0 < it.first_unix_ms && it.first_unix_ms <= it.last_unix_ms));
    let mut lines = Vec::from_iter(
        loads.iter().map(|it| format!("{} {} {} {} {}", it.user, it.host, it.address, it.entry, it.count)),
    );
    lines.sort();
    lines
}

#[tokio::test]
async fn every_answered_load_of_prod_counts_for_its_revision() {
    let mut world = World::new().await;
    world.release(vec![file("Main", "1;"), file("other", "1;")]).await;
    let held = world.worker.load("prod", "main", None).await.unwrap().head;
    world.worker.load("prod", "MAIN", Some(&held)).await.unwrap();
    world.release(vec![file("other", "2;")]).await;
    world.worker.load("prod", "main", Some(&held)).await.unwrap();
    let host = format!("a\nb\u{1b}{}", "x".repeat(5000));
    world.alice.load_with(LoadRequest { host, ..load_request("prod@1", "other", None) }).await.unwrap();
    world.alice.load("dev", "main", None).await.unwrap();
    world.worker.load("prod", "absent", None).await.unwrap_err();

    let alice = format!("alice a\\nb\\u{{1B}}{}... 127.0.0.1 other 1", "x".repeat(196));
    assert_eq!(loads(&world, 1).await, [&alice, "worker node-1 127.0.0.1 Main 2"]);
    assert_eq!(loads(&world, 2).await, ["worker node-1 127.0.0.1 Main 1"]);

    let before = world.admin.revision(2).await.unwrap().loads.remove(0);
    world.restart().await;
    world.worker.load("prod", "main", Some(&held)).await.unwrap();
    let after = world.admin.revision(2).await.unwrap().loads.remove(0);
    assert_eq!((after.count, after.first_unix_ms), (2, before.first_unix_ms));
    assert!(after.last_unix_ms > before.last_unix_ms);
    assert_refused(world.admin.revision(3).await, Code::NotFound, "from 1 to 2");
}
