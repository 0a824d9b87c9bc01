//! What may replace or discard a draft.

use argot_proto::v1::push_response::Outcome;
use argot_proto::v1::*;
use futures_util::future::join_all;
use futures_util::stream;
use tonic::Code::{FailedPrecondition, NotFound};

use crate::harness::*;

impl Client {
    pub async fn drop_database(&self, name: &str, discard_changes: bool) -> Result<u32> {
        let request = DropDatabaseRequest { name: name.into(), discard_changes };
        Ok(self.scripts().drop_database(request).await?.into_inner().discarded)
    }

    /// Whether it was stored.
    async fn push_sparing(&self, files: Vec<File>) -> bool {
        let request = PushRequest { files, last: true, spare_unseen_drafts: true, ..Default::default() };
        let answer = self.scripts().push(stream::iter([request])).await.unwrap().into_inner();
        matches!(answer.outcome, Some(Outcome::Stored(_)))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_simultaneous_edits_to_one_draft_exactly_one_is_stored() {
    let world = World::new().await;
    world.alice.push(vec![file("a", "0;")]).await;
    let push = |n| world.alice.push_sparing(vec![file(&format!("b{n}"), "1;"), edit("a", "0;", &format!("{n};"))]);
    let stored = join_all((1..9).map(push)).await;
    let winner = stored.iter().position(|stored| *stored).unwrap() + 1;
    assert_eq!(world.alice.contents("dev").await, [format!("a: {winner};"), format!("b{winner}: 1;")]);

    assert!(!world.alice.push_sparing(vec![file("a", "9;")]).await);
    assert!(!world.alice.push_sparing(vec![deletion("a")]).await);
    assert!(world.alice.push_sparing(vec![File { seen: vec![hash(&format!("{winner};"))], ..file("a", "9;") }]).await);
}

#[tokio::test]
async fn an_edit_from_nothing_is_based_on_no_script() {
    let world = World::new().await;
    world.release(vec![file("a", "1;")]).await;
    assert_eq!(world.alice.push(vec![file("a", "2;")]).await.unbased, ["a"]);
    assert_eq!(world.alice.push(vec![File { from_nothing: true, ..file("a", "2;") }]).await.conflicts, ["a"]);
    world.alice.push(vec![File { from_nothing: true, ..deletion("a") }]).await;
    assert_eq!(world.alice.contents("dev").await, ["a: 1;"]);
}

#[tokio::test]
async fn a_dropped_database_is_gone_and_its_name_starts_afresh() {
    let mut world = World::new().await;
    world.alice.push_to("trial", vec![file("a", "1;"), file("b", "1;")]).await;
    let old = world.alice.load("dev/alice/trial", "a", None).await.unwrap();
    assert_refused(world.alice.drop_database("trial", false).await, FailedPrecondition, "holds changes");
    assert_refused(world.alice.drop_database("", true).await, FailedPrecondition, "default");
    assert_refused(world.bob.drop_database("trial", true).await, NotFound, "no database dev/bob/trial");
    assert_eq!(world.alice.drop_database("Trial", true).await.unwrap(), 2);
    assert_refused(world.alice.drop_database("trial", true).await, NotFound, "no database");
    assert_eq!(world.alice.databases("").await.unwrap(), [""; 0]);

    world.alice.push_to("trial", vec![file("a", "2;")]).await;
    assert_ne!(world.alice.load("dev/alice/trial", "a", None).await.unwrap().head.digest, old.head.digest);
    world.restart().await;
    assert_eq!(world.alice.contents("dev/alice/trial").await, ["a: 2;"]);
}
