//! What a worker is sent when it starts.

use std::collections::{BTreeMap, VecDeque};

use argot_proto::v1::load_response::Kind;
use argot_proto::v1::*;
use tonic::Code::FailedPrecondition;

use crate::harness::*;

/// A script that links these paths, and differs from others by `mark`.
fn linking(paths: &[impl AsRef<str>], mark: usize) -> String {
    let links = paths.iter().enumerate().map(|(number, path)| format!("L{number} = Link(\"{}\");\n", path.as_ref()));
    links.collect::<String>() + &format!("Mark = Const({mark});")
}

async fn tree() -> World {
    let world = World::new().await;
    world
        .release(vec![
            file("main", linking(&["a", "b"], 0)),
            file("a", linking(&["c", "main"], 0)),
            file("b", linking(&["c"], 0)),
            file("c", "Mark = Const(0);"),
            file("other", linking(&["a"], 0)),
        ])
        .await;
    world
}

#[tokio::test]
async fn a_first_start_gets_the_closure_breadth_first() {
    let world = tree().await;
    let loaded = world.worker.load("prod", "MAIN", None).await.unwrap();
    assert_eq!(
        (loaded.head.kind(), loaded.head.revision, loaded.paths()),
        (Kind::Full, 1, vec!["main", "a", "b", "c"])
    );
    let (mut code_bytes, mut lines_bytes) = (0, 0);
    for script in &loaded.scripts {
        let source = text(&world.worker.read("prod", &[&script.path], false).await.unwrap()[0].source);
        let unit = argot_vm::compile(&source).unwrap();
        assert_eq!((plain(&script.code), plain(&script.lines)), (unit.code.clone(), unit.lines.clone()));
        assert_eq!(script.unit_hash[..], argot_proto::unit_hash(&unit.code, &unit.lines));
        assert_eq!(&world.worker.fetch(&script.path, &source, Payload::Unit).await.unwrap(), script);
        (code_bytes, lines_bytes) = (code_bytes + unit.code.len() as u64, lines_bytes + unit.lines.len() as u64);
    }
    assert_eq!((loaded.head.code_bytes, loaded.head.lines_bytes), (code_bytes, lines_bytes));
}

#[tokio::test]
async fn a_later_start_gets_only_what_changed() {
    let mut world = tree().await;
    let first = world.worker.load("prod", "main", None).await.unwrap().head;
    world.release(vec![file("other", linking(&["a"], 1))]).await;
    let same = world.worker.load("prod", "main", Some(&first)).await.unwrap();
    assert_eq!((same.head.kind(), same.head.revision, same.scripts.len()), (Kind::Unchanged, 2, 0));

    world.release(vec![file("c", "Mark = Const(1);")]).await;
    assert_eq!(world.worker.load("prod", "main", Some(&first)).await.unwrap().paths(), ["c"]);
    world.release(vec![file("main", linking(&["a", "d"], 0)), file("d", "")]).await;
    for restart in [false, true] {
        if restart {
            world.restart().await;
        }
        let delta = world.worker.load("prod", "main", Some(&first)).await.unwrap();
        assert_eq!(
            (delta.head.kind(), delta.paths(), &delta.removed),
            (Kind::Delta, vec!["main", "d", "c"], &vec!["b".into()])
        );
        assert_eq!(world.worker.load("prod", "other", Some(&delta.head)).await.unwrap().paths(), ["other"]);
        assert_eq!(world.worker.load("prod", "c", Some(&delta.head)).await.unwrap().head.kind(), Kind::Full);
    }
    assert_eq!(world.worker.load("prod@1", "main", Some(&first)).await.unwrap().head.kind(), Kind::Unchanged);
    for revision in [1, 99] {
        let unknown = load_response::Head { digest: hash("unknown"), revision, ..first.clone() };
        assert_eq!(world.worker.load("prod", "main", Some(&unknown)).await.unwrap().head.kind(), Kind::Full);
    }
}

#[tokio::test]
async fn a_worker_of_another_bytecode_version_gets_sources() {
    let world = tree().await;
    let request = LoadRequest { bytecode_version: argot_vm::BYTECODE_VERSION + 1, ..load_request("prod", "c", None) };
    let loaded = world.worker.load_with(request).await.unwrap();
    assert_eq!((loaded.head.payload(), &loaded.scripts[0].code), (Payload::Source, &None));
    assert_eq!(text(&loaded.scripts[0].source), "Mark = Const(0);");
}

#[tokio::test]
async fn the_links_of_drafts_are_checked_whichever_end_changes() {
    let world = World::new().await;
    let (uses_f, has_f, has_g) = ("L = Link(\"lib\");\nL.F();", "F = Func() { 1 };", "G = Func() { 1 };");
    world.release(vec![file("main", uses_f), file("lib", has_f)]).await;
    let load = |target| world.alice.load(target, "main", None);
    assert_eq!(load("dev").await.unwrap().head.digest, load("prod").await.unwrap().head.digest);
    for (change, place) in [
        (file("lib", has_g), "main:2:"),
        (deletion("lib"), "main:1:"),
        (file("main", uses_f.replace("L.F", "L.G")), "main:2:"),
    ] {
        world.alice.push(vec![change]).await;
        assert_refused(load("dev").await, FailedPrecondition, place);
        world.alice.push(vec![file("main", uses_f), file("lib", has_f)]).await;
        load("dev").await.unwrap();
    }

    // Prod moves under a draft and a review that were whole.
    world.alice.push(vec![file("main", format!("{uses_f} 1;"))]).await;
    world.alice.open(&[]).await.unwrap();
    assert_eq!(load("dev").await.unwrap().head.digest, load("review/2").await.unwrap().head.digest);
    world.release(vec![file("main", "1;"), file("lib", has_g)]).await;
    assert_refused(load("dev").await, FailedPrecondition, "main:2:");
    assert_refused(load("review/2").await, FailedPrecondition, "main:2:");
}

/// Random edits of a graph, against a plain walk of it.
#[tokio::test]
async fn deltas_keep_a_worker_equal_to_a_fresh_start() {
    const SCRIPTS: usize = 12;
    let mut stream = blake3::Hasher::new().update(b"seed").finalize_xof();
    let mut random = |bound: usize| {
        let mut byte = [0];
        stream.fill(&mut byte);
        usize::from(byte[0]) % bound
    };
    let world = World::new().await;
    let mut graph: BTreeMap<_, _> =
        (0..SCRIPTS).map(|number| (format!("s{number}"), (Vec::<String>::new(), 0))).collect();
    world.release(graph.iter().map(|(path, (links, mark))| file(path, linking(links, *mark))).collect()).await;
    let (mut held, mut image) = (None, BTreeMap::new());
    for round in 1..60 {
        let path = format!("s{}", if round % 8 == 1 { 0 } else { random(SCRIPTS) });
        let (links, mark) = graph.get_mut(&path).unwrap();
        *mark = round;
        if random(3) > 0 {
            *links = (0..1 + random(3)).map(|_| format!("s{}", random(SCRIPTS))).collect();
        }
        world.release(vec![file(&path, linking(links, round))]).await;
        if random(4) == 0 {
            continue;
        }
        let loaded = world.worker.load("prod", "s0", held.as_ref()).await.unwrap();
        image.retain(|path, _| loaded.head.kind() != Kind::Full && !loaded.removed.contains(path));
        for script in loaded.scripts {
            assert_ne!(image.insert(script.path, script.source_hash.clone()), Some(script.source_hash));
        }
        let (mut expected, mut queue) = (BTreeMap::new(), VecDeque::from(["s0".to_owned()]));
        while let Some(path) = queue.pop_front() {
            let (links, mark) = &graph[&path];
            if expected.insert(path, hash(&linking(links, *mark))).is_none() {
                queue.extend(links.iter().cloned());
            }
        }
        assert_eq!(image, expected, "round {round}");
        let fresh = world.worker.load(&format!("prod@{}", loaded.head.revision), "s0", None).await.unwrap();
        assert_eq!(fresh.head.digest, loaded.head.digest, "round {round}");
        held = Some(loaded.head);
    }
}
