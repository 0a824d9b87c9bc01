//! Restarts, and what a crash or a bad disk leaves behind.
//!
//! Power loss can take any unsynced write, from any file. Putting back an earlier copy of one part of the folder gives
//! that state exactly.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use argot_proto::v1::WhoAmIRequest;
use argot_server::Server;
use tonic::Code;

use crate::harness::*;

pub fn put_back(folder: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) {
    files_under(folder).keys().for_each(|path| fs::remove_file(path).unwrap());
    files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
}

fn alter(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

async fn state(world: &World) -> String {
    let identity = world.alice.users().who_am_i(WhoAmIRequest {}).await.unwrap().into_inner();
    let scripts = (world.alice.contents("prod").await, world.alice.contents("dev").await);
    let history = (world.alice.log("", 0).await.unwrap(), world.alice.show(2).await.unwrap());
    format!("{:?}", (identity, scripts, history, world.worker.load("prod", "main", None).await.unwrap()))
}

async fn fill(world: &World) {
    world.release(vec![file("main", "L = Link(\"lib\");"), file("lib", "1;")]).await;
    world.approved(&world.alice, vec![file("lib", "2;")]).await;
}

#[tokio::test]
async fn what_the_index_or_the_packs_lost_is_replayed_from_the_log() {
    for lost in [&[][..], &["index"], &["packs"], &["index", "packs"]] {
        let mut world = World::new().await;
        world.stop().await;
        let copies: Vec<_> =
            lost.iter().map(|part| world.data().join(part)).map(|part| (files_under(&part), part)).collect();
        world.start().await.unwrap();
        fill(&world).await;
        let before = state(&world).await;
        world.stop().await;
        copies.iter().for_each(|(files, part)| put_back(part, files));
        world.start().await.unwrap();
        assert_eq!(state(&world).await, before, "without {lost:?}");
        assert_eq!(world.alice.promote(2).await.unwrap().revision, 2);
    }
}

/// Pushes until the log has been cut, and gives the number of pushes.
async fn cut_the_log(world: &World) -> usize {
    let log_bytes = || world.data().join("commands.log").metadata().unwrap().len();
    let (mut pushes, mut largest) = (0, 0);
    while log_bytes() >= largest {
        assert!(pushes < 40, "the log was never cut");
        largest = log_bytes();
        world.bob.push(vec![file(&format!("bulk{pushes}"), bulky_source(pushes, 8 << 20))]).await;
        pushes += 1;
    }
    pushes
}

#[tokio::test(flavor = "multi_thread")]
async fn the_index_is_rebuilt_from_the_packs_even_after_the_log_was_cut() {
    let mut world = World::new().await;
    let (index, pack) = (world.data().join("index"), world.data().join("packs/00000001.pack"));
    world.stop().await;
    let early = files_under(&index);
    alter(&pack, |bytes| bytes.extend([0xAB; 33]));
    world.start().await.unwrap();
    fill(&world).await;
    let pushes = cut_the_log(&world).await;
    let before = state(&world).await;

    let lose_power = || {
        fs::write(index.join("SEAL"), "inode 1 in boot 1\n").unwrap();
        alter(&index.join("db"), |bytes| bytes[1000..].fill(0xAB));
    };
    let losses: [&dyn Fn(); 3] = [&lose_power, &|| fs::remove_dir_all(&index).unwrap(), &|| put_back(&index, &early)];
    for loss in losses {
        world.stop().await;
        loss();
        world.start().await.unwrap();
        assert_eq!(state(&world).await, before);
        assert_eq!(world.bob.changes("dev").await.len(), pushes);
    }
    assert_eq!(world.alice.promote(2).await.unwrap().revision, 2);

    // Packs that lack a write never give an index with a hole in it.
    world.stop().await;
    lose_power();
    alter(&pack, |bytes| bytes[20] ^= 1);
    let damaged = files_under(&world.data());
    let error = world.start().await.unwrap_err().to_string();
    assert!(error.contains("the packs have lost what write 0 stored"), "{error}");
    assert!(files_under(&world.data()) == damaged);
}

#[tokio::test]
async fn a_torn_pack_loses_nothing() {
    let mut world = World::new().await;
    fill(&world).await;
    let (before, pack) = (state(&world).await, world.data().join("packs/00000001.pack"));
    let tears: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[20..].fill(0),
        |bytes| bytes.extend([0xAB; 33]),
    ];
    for tear in tears {
        world.stop().await;
        alter(&pack, tear);
        world.start().await.unwrap();
        assert_eq!(state(&world).await, before);
    }
}

#[tokio::test]
async fn a_torn_log_loses_only_the_write_in_progress_and_all_of_it() {
    let mut world = World::new().await;
    let (data, log) = (world.data(), world.data().join("commands.log"));
    world.alice.push(vec![file("kept", "1;")]).await;
    world.stop().await;
    let earlier = files_under(&data);
    world.start().await.unwrap();
    let start = world.log().len();
    world.alice.push(vec![file("a", "2;"), file("b", "3;")]).await;
    world.stop().await;
    let whole = world.log();

    let zeroed =
        |range: std::ops::Range<usize>| [&whole[..range.start], &vec![0; range.len()], &whole[range.end..]].concat();
    let cut = [1, 15, 16, 17, whole.len() - start - 1].map(|length| whole[..start + length].to_vec());
    for torn in cut.into_iter().chain([zeroed(start..start + 16), zeroed(start + 40..whole.len())]) {
        put_back(&data, &earlier);
        fs::write(&log, torn).unwrap();
        world.start().await.unwrap();
        assert_eq!(world.alice.changes("dev").await, ["kept"]);
        world.alice.push(vec![file("later", "4;")]).await;
        world.stop().await;
        world.start().await.unwrap();
        assert_eq!(world.alice.changes("dev").await, ["kept", "later"]);
        world.stop().await;
    }
}

#[tokio::test]
async fn damage_to_the_logs_last_frame_loses_nothing_that_was_applied() {
    let mut world = World::new().await;
    fill(&world).await;
    let before = state(&world).await;
    world.stop().await;
    let last = world.log().len() - 1;
    alter(&world.data().join("commands.log"), |bytes| bytes[last] ^= 1);
    world.start().await.unwrap();
    assert_eq!(state(&world).await, before);
    world.alice.promote(2).await.unwrap();
    world.restart().await;
    assert_eq!(world.worker.log("", 0).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_folder_that_lost_its_log_is_refused() {
    let mut world = World::new().await;
    world.stop().await;
    fs::remove_file(world.data().join("commands.log")).unwrap();
    let error = world.start().await.unwrap_err().to_string();
    assert!(error.contains("commands.log is missing"), "{error}");
}

#[tokio::test]
async fn damage_in_the_middle_of_the_log_is_refused_untouched() {
    let mut world = World::new().await;
    world.stop().await;
    let log = world.data().join("commands.log");
    alter(&log, |bytes| bytes[100] ^= 1);
    let damaged = fs::read(&log).unwrap();
    let error = world.start().await.unwrap_err().to_string();
    assert!(error.contains("commands.log fails its checksum"), "{error}");
    assert_eq!(fs::read(&log).unwrap(), damaged);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_is_cut_and_what_it_held_survives() {
    let mut world = World::new().await;
    fill(&world).await;
    let pushes = cut_the_log(&world).await;
    let before = state(&world).await;
    world.restart().await;
    assert_eq!(state(&world).await, before);
    assert_eq!(world.bob.changes("dev").await.len(), pushes);
    assert!(text(&world.bob.read("dev", &["bulk0"], false).await.unwrap()[0].source) == bulky_source(0, 8 << 20));

    // With no copy left in the log, a flipped bit is reported and not served, until the source is pushed again.
    world.stop().await;
    alter(&world.data().join("packs/00000001.pack"), |bytes| bytes[1 << 20] ^= 1);
    world.start().await.unwrap();
    assert_refused(world.bob.read("dev", &["bulk0"], false).await.map(drop), Code::DataLoss, "missing or altered");
    world.bob.push(vec![file("bulk0", bulky_source(0, 8 << 20))]).await;
    world.bob.read("dev", &["bulk0"], false).await.unwrap();
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let mut world = World::new().await;
    world.stop().await;
    fs::write(world.data().join("FORMAT"), "argot 99\n").unwrap();
    let before = files_under(&world.data());
    let error = world.start().await.unwrap_err().to_string();
    assert!(error.contains("it has format 99") && error.contains("run a newer Argot"), "{error}");
    assert!(files_under(&world.data()) == before);
}

#[tokio::test]
async fn a_folder_or_an_address_in_use_is_refused() {
    let (one, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let any_port = "127.0.0.1:0".parse().unwrap();
    let first = Server::start(one.path(), any_port).await.unwrap();
    assert_eq!(first.new_admin_token_file(), Some(&*one.path().join("admin.token")));
    let refusal = async |data: &Path, address| Server::start(data, address).await.map(drop).unwrap_err().to_string();
    assert!(refusal(one.path(), any_port).await.contains("another server is using it"));
    assert!(refusal(other.path(), first.address()).await.contains("cannot listen on"));
    assert_eq!(files_under(other.path()).len(), 0);

    first.run(sandbox(), async {}).await.unwrap();
    assert_eq!(Server::start(one.path(), any_port).await.unwrap().new_admin_token_file(), None);
}
