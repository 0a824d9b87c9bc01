//! Pushes, user databases and their bases.

use argot_proto::v1::push_response::Outcome;
use argot_proto::v1::*;
use argot_vm::MAX_SOURCE_BYTES;
use futures_util::stream;
use tonic::Code::{FailedPrecondition, InvalidArgument, NotFound, ResourceExhausted};

use crate::harness::*;

#[tokio::test]
async fn a_user_database_holds_only_what_differs_from_prod() {
    let world = World::new().await;
    world.release(vec![file("Lib/A", "1;"), file("lib/b", "1;"), file("same", "1;")]).await;
    let files = || vec![file("LIB/a", "2;"), deletion("lib/b"), file("new", ""), file("same", "1;"), deletion("never")];
    assert_eq!(world.alice.push(files()).await.changed, 3);
    assert_eq!(world.alice.push(files()).await.changed, 0);
    assert_eq!(world.alice.push_to("Trial", vec![file("new", "3;")]).await.database, "dev/alice/trial");

    assert_eq!(world.bob.contents("dev/Alice").await, ["Lib/A: 2;", "new: ", "same: 1;"]);
    assert_eq!(world.bob.changes("dev/alice").await, ["Lib/A", "lib/b", "new"]);
    assert_eq!(world.bob.contents("dev/alice/trial").await, ["Lib/A: 1;", "lib/b: 1;", "new: 3;", "same: 1;"]);
    assert_eq!(world.bob.contents("dev").await, world.bob.contents("prod").await);
    let [script] = &world.alice.read("dev", &["lib"], false).await.unwrap()[..] else { panic!("not one script") };
    assert_eq!((&script.hash, &script.base, script.size_bytes), (&hash("2;"), &hash("1;"), 2));

    world.alice.push(vec![edit("lib/a", "2;", "1;"), file("lib/b", "1;"), deletion("new")]).await;
    assert_eq!(world.alice.changes("dev").await, [""; 0]);
}

#[tokio::test]
async fn what_is_missing_or_misspelt_is_named() {
    let world = World::new().await;
    for (target, path, code, words) in [
        ("prod", "risk/eod", NotFound, "prod has no script risk/eod"),
        ("prod", "../eod", InvalidArgument, "not a script path"),
        ("prod@1", "a", NotFound, "no revision 1"),
        ("prod@x", "a", InvalidArgument, "no target"),
        ("staging", "a", InvalidArgument, "no target"),
        ("dev/nobody", "a", NotFound, "no user nobody"),
        ("dev/bob/none", "a", NotFound, "no database dev/bob/none"),
        ("dev/bob/a/b", "a", InvalidArgument, "no database name"),
        ("review/1", "a", NotFound, "no review 1"),
    ] {
        assert_refused(world.alice.read(target, &[path], false).await, code, words);
        assert_refused(world.alice.load(target, path, None).await, code, words);
    }
    assert_refused(world.alice.log("a", 0).await, NotFound, "prod has no script a");
    assert_refused(world.alice.try_push("../prod", vec![]).await, InvalidArgument, "no database name");
}

#[tokio::test]
async fn a_bad_push_names_every_bad_file_and_stores_nothing() {
    let world = World::new().await;
    let stored = || (files_under(&world.data().join("packs")), world.log());
    let before = stored();
    let mut files: Vec<_> = (0..600).map(|number| file(&format!("good/{number}"), format!("{number};"))).collect();
    files.insert(0, file("first", "1;\nX = ;"));
    files.extend([
        file("second", "\n\nPrint(Unknown);"),
        file("GOOD/1", "1;"),
        file("../outside", "1;"),
        file("/absolute", "1;"),
        file("escape\u{1b}[2J\n", "1;"),
        file("latin", b"1;\n// caf\xe9"),
        file("huge", vec![b' '; MAX_SOURCE_BYTES + 1]),
        File { action: Some(file::Action::Source(Blob::zstd("junk"))), ..file("junk", "") },
        File { action: None, ..file("nothing", "") },
        File { base: "short".into(), ..file("short", "") },
    ]);
    let Outcome::Rejected(rejected) = world.alice.try_push("", files).await.unwrap() else { panic!("it was stored") };
    let places: Vec<_> = rejected.problems.iter().map(|problem| format!("{}:{}", problem.path, problem.line)).collect();
    assert_eq!(
        places.join(" "),
        "../outside:0 /absolute:0 GOOD/1:0 escape\\u{1B}[2J\\n:0 first:2 huge:0 junk:0 latin:2 nothing:0 second:3 short:0"
    );
    for problem in &rejected.problems {
        assert!(problem.rendered.starts_with(&problem.path) && !problem.rendered.contains('\u{1b}'), "{problem:?}");
    }

    let unfinished = PushRequest { files: vec![file("good", "1;")], ..Default::default() };
    assert_refused(world.alice.scripts().push(stream::iter([unfinished])).await, InvalidArgument, "nothing was stored");
    let too_many = (0..50_001).map(|number| deletion(&number.to_string())).collect();
    let too_many = PushRequest { files: too_many, last: true, ..Default::default() };
    assert_refused(
        world.alice.scripts().push(stream::iter([too_many])).await,
        ResourceExhausted,
        "at most 50000 files",
    );
    assert!(stored() == before);
    assert_eq!(world.alice.contents("dev").await, [""; 0]);
}

/// The compiler runs on threads with ordinary stacks.
#[tokio::test]
async fn no_depth_of_nesting_ends_the_server() {
    let world = World::new().await;
    let shapes = [("(", ")"), ("[", "]"), ("Func() {", "}"), ("If(True) {", "}"), ("-", ""), ("", ".A"), ("2 ** ", "")];
    for (open, close) in shapes {
        let mut stored = Vec::new();
        for depth in [95, 195, 340, 690, 100_000] {
            let source = format!("X = 1; Print({}X{});", format!("{open} ").repeat(depth), close.repeat(depth));
            let outcome = world.alice.try_push("", vec![file("deep", source)]).await.unwrap();
            stored.push(matches!(outcome, Outcome::Stored(_)));
        }
        assert!(stored[0] && !stored[4], "{open}{close}: {stored:?}");
    }
}

#[tokio::test]
async fn a_stale_folder_never_undoes_a_colleagues_change() {
    let world = World::new().await;
    world.release(vec![file("a", "1;")]).await;
    world.alice.push(vec![edit("a", "1;", "10;")]).await;
    world.alice.push(vec![edit("a", "10;", "11;")]).await;
    world.release(vec![file("a", "2;")]).await;
    // That Bob proposes the old version again makes no other folder current.
    world.bob.push(vec![edit("a", "2;", "1;")]).await;

    for (database, file) in [
        ("", file("a", "11;")),
        ("", edit("a", "11;", "12;")),
        ("", edit("a", "10;", "13;")),
        ("", edit("a", "1;", "14;")),
        ("other", edit("a", "14;", "15;")),
        ("", edit("a", "never pushed", "16;")),
        ("", File { base: hash("1;"), ..deletion("a") }),
    ] {
        assert_eq!(world.alice.push_to(database, vec![file]).await.conflicts, ["a"]);
    }
    let number = world.approved(&world.alice, vec![edit("a", "never pushed", "17;")]).await;
    assert_eq!(world.rae.show(number).await.unwrap().problems.len(), 1);
    assert_refused(world.alice.promote(number).await, FailedPrecondition, "conflicts with prod");

    // A file that was not edited is no change, however old.
    world.alice.push(vec![edit("a", "1;", "1;")]).await;
    assert_eq!(world.alice.contents("dev").await, ["a: 2;"]);
}

#[tokio::test]
async fn work_that_started_from_current_content_has_no_conflict() {
    let world = World::new().await;
    world.release(vec![file("a", "1;")]).await;
    for (author, database, file) in [
        (&world.alice, "", edit("a", "1;", "2;")),
        (&world.alice, "", edit("a", "2;", "3;")),
        (&world.alice, "", edit("a", "2;", "4;")),
        (&world.alice, "other", edit("a", "4;", "5;")),
        (&world.bob, "", edit("a", "5;", "6;")),
        (&world.bob, "", file("a", "7;")),
        (&world.bob, "", edit("new", "from another server", "8;")),
    ] {
        let stored = author.push_to(database, vec![file]).await;
        assert_eq!((stored.changed, stored.conflicts.len()), (1, 0));
    }
}

#[tokio::test]
async fn promotion_drops_equal_entries_from_every_database() {
    let world = World::new().await;
    world.alice.push_to("trial", vec![file("a", "1;"), file("b", "2;")]).await;
    world.release(vec![file("a", "1;"), file("b", "1;")]).await;
    world.release(vec![file("a", "3;")]).await;
    assert_eq!(world.alice.contents("dev/alice/trial").await, ["a: 3;", "b: 2;"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_never_sees_half_a_push() {
    let world = World::new().await;
    let round = |number: u32| (0..300).map(|path| file(&format!("s{path}"), format!("{number};"))).collect();
    world.alice.push(round(0)).await;
    for number in 1..10 {
        let reads = async {
            for _ in 0..3 {
                let scripts = world.bob.read("dev/alice", &[], false).await.unwrap();
                assert!(scripts.len() == 300 && scripts.iter().all(|script| script.hash == scripts[0].hash));
            }
        };
        tokio::join!(world.alice.push(round(number)), reads);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_too_large_for_one_log_entry_is_staged() {
    let world = World::new().await;
    let path = |number: usize| format!("{}/{number}", "folder".repeat(30));
    let source =
        |number: usize| format!("Next = Link(\"{}\");\n{}", path((number + 1) % 3000), bulky_source(number, 900));
    world.alice.push((0..3000).map(|number| file(&path(number), source(number))).collect()).await;
    world.rae.approve(world.alice.open(&[]).await.unwrap().number).await.unwrap();
    world.alice.promote(1).await.unwrap();
    assert_eq!(world.worker.load("prod", &path(0), None).await.unwrap().scripts.len(), 3000);
    let number = world.approved(&world.bob, vec![deletion(&path(1))]).await;
    assert_refused(world.bob.promote(number).await, FailedPrecondition, &format!("{}:1:", path(0)));
}
