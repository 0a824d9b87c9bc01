//! Opens a data folder of format 1's earliest days, row by row. The folder never changes. Fuller ones of each format are
//! read through the commands, in `cli/tests/stores`.

use std::fmt::Debug;
use std::fs;
use std::sync::Arc;

use argot_migrations::Folder;
use argot_migrations::codec::Record;
use argot_migrations::current::keys::Key;
use argot_migrations::current::*;

use crate::git::Mirror;
use crate::names::Target;
use crate::raft::Cluster;
use crate::store::Store;
use crate::view::{View, head};

pub const FILES: [&str; 3] = ["FORMAT", "commands.log", "packs/00000001.pack"];

#[tokio::test]
async fn format_1_opens_from_its_packs_and_from_its_log_alone() {
    for files in [&FILES[..], &FILES[..2]] {
        let (cluster, _data) = open_released(files).await;
        assert_eq!(describe(&cluster.store), include_str!("../tests/format-1/state.txt"), "from {files:?}");
        // Auditors keep commit ids, so they are a part of the format.
        assert_eq!(newest_commit(&cluster.store).await, "d9dd84d50378387fbd2fd58335db6ad27976f40e");
        cluster.stop().await.unwrap();
    }
}

pub async fn open_released(files: &[&str]) -> (Arc<Cluster>, tempfile::TempDir) {
    let released = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let data = tempfile::tempdir().unwrap();
    fs::create_dir(data.path().join("packs")).unwrap();
    for file in files {
        fs::copy(released.join(file), data.path().join(file)).unwrap();
    }
    (Cluster::start(Folder::open(data.path()).unwrap(), "127.0.0.1:0".into(), Default::default()).await.unwrap(), data)
}

async fn newest_commit(store: &Arc<Store>) -> String {
    let (mirror, head) = (Arc::new(Mirror::new(store.folder.git())), head(&store.index).unwrap());
    let _following = mirror.clone().follow(store.clone()).unwrap();
    assert!(mirror.reaches(head).await);
    mirror.commit(head).unwrap().to_string()
}

fn describe(store: &Store) -> String {
    let (alice, rae) = (UserName("alice".into()), UserName("rae".into()));
    let (database, review) = (Database { owner: alice, name: String::new() }, ReviewId(3));
    let tables = [
        rows(store, keys::cluster()),
        rows(store, keys::users()),
        rows(store, keys::promotions()),
        store.index.names(keys::dependents("lib/rates")).map(|name| format!("{:?}\n", name.unwrap())).collect(),
        rows(store, keys::overlay(&database)),
        rows(store, keys::origins("main", None)),
        rows(store, keys::reviews()),
        rows(store, keys::open_reviews()),
        rows(store, keys::selection(review)),
        rows(store, keys::shown(review, &rae)),
        rows(store, keys::approvals(review, ReviewVersion(2))),
        // The newest entry is the upgrade's.
        rows(store, keys::audit()).split_once('\n').filter(|(newest, _)| newest.contains("Upgraded")).unwrap().1.into(),
    ];
    let mut text = tables.concat();
    for target in [Target::Revision(Revision(1)), Target::Database(database), Target::Review(review)] {
        let view = View::of(&store.index, &target).unwrap();
        for entry in view.list(&store.index, None, false).unwrap().into_values() {
            text +=
                &format!("{target}:{} {:?}\n", entry.path.spelled, store.source(entry.content.unwrap().hash).unwrap());
        }
    }
    text
}

fn rows<V: Record + Debug>(store: &Store, table: Key<V>) -> String {
    let rows: String = store.index.scan(&table).map(|row| format!("{:?}\n", row.unwrap())).collect();
    assert!(!rows.is_empty(), "no row under {}", table.as_bytes().escape_ascii());
    rows
}
