//! Flipped bits in every kind of file: what is served, what `fsck` says, and what it mends.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use argot_migrations::current::{Hash, Row, keys};
use argot_migrations::{codec, frame};
use argot_proto::v1::*;
use argot_server::{Backup, OfflineError, back_up_folder, check_folder, restore};
use tonic::Code;

use crate::harness::*;
use crate::objects::{at, save, with_feed};
use crate::recovery::put_back;

const LIB: &str = "Rate = 1;";

impl Client {
    pub async fn fsck(&self, mend: bool) -> Result<FsckResponse> {
        Ok(self.cluster().fsck(FsckRequest { mend }).await?.into_inner())
    }

    pub async fn back_up(&self, partial: bool) -> Result<Vec<u8>> {
        let messages = collect(self.cluster().backup(BackupRequest { partial }).await).await?;
        Ok(messages.into_iter().flat_map(|message| message.chunk).collect())
    }
}

/// Some of all that a store holds, in the base, and some more that the log holds too.
pub async fn filled() -> World {
    let (world, feed) = with_feed().await;
    world.release(vec![file("main", "L = Link(\"lib\");"), file("lib", LIB)]).await;
    let note = format!("{{\"Note\":\"{}\"}}", "long ".repeat(500));
    feed.commit("prod", Vec::new(), vec![save("large", &note), save("small", "{\"Size\":1}")]).await.unwrap();
    world.alice.push(vec![file("draft", "3;")]).await;
    let uncut_bytes = world.log().len();
    world.admin.cluster().collect(CollectRequest::default()).await.unwrap();
    until(|| world.log().len() < uncut_bytes).await;
    world.release(vec![file("other", "4;")]).await;
    world.worker.load("prod", "main", None).await.unwrap();
    world.admin.disable("rex").await.unwrap();
    world
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn answers(world: &World) -> Vec<Result<String>> {
    fn shown(answer: Result<impl std::fmt::Debug>) -> Result<String> {
        answer.map(|answer| format!("{answer:?}"))
    }
    let World { alice, worker, rex, .. } = world;
    vec![
        shown(alice.read("prod@1", &[], false).await),
        shown(alice.read("dev", &[], false).await),
        shown(alice.log("", 0).await),
        shown(alice.show(2).await.map(|shown| shown.diffs)),
        shown(worker.select(&at("prod", 1), None).await),
        shown(worker.load("prod", "main", None).await.map(|loaded| loaded.scripts)),
        shown(collect(alice.audit().export_audit(ExportAuditRequest::default()).await).await),
        Ok(format!("{:?}", rex.log("", 0).await.map_err(|status| status.code()))),
    ]
}

fn flip(path: &Path, bit: usize) {
    let (file, mut byte) = (File::options().read(true).write(true).open(path).unwrap(), [0]);
    file.read_exact_at(&mut byte, bit as u64 / 8).unwrap();
    file.write_all_at(&[byte[0] ^ 1 << (bit % 8)], bit as u64 / 8).unwrap();
}

/// In the newest frame of the packs whose key starts so.
fn flip_frame(data: &Path, key: &[u8]) {
    let packs = files_under(&data.join("packs"));
    let frames = packs.iter().flat_map(|(path, bytes)| frame::all(bytes).map(move |frame| (path, frame)));
    let (path, (offset, payload)) = frames.filter(|(_, (_, it))| it.get(1..=key.len()) == Some(key)).last().unwrap();
    flip(path, 8 * (offset as usize + payload.len()));
}

fn flip_source(data: &Path, source: &str) {
    flip_frame(data, keys::object(Hash::of(source.as_bytes())).as_bytes());
}

pub fn back_up_stopped(data: &Path, partial: bool, file: &Path) -> std::result::Result<u64, OfflineError> {
    tokio::task::block_in_place(|| back_up_folder(data, partial, &mut File::create(file).unwrap()))
}

pub fn parts(report: &FsckResponse) -> Vec<(&str, bool)> {
    report.damage.iter().map(|damage| (&damage.part[..], damage.is_mended)).collect()
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flipped_bit_is_never_served_and_is_mended() {
    let mut world = filled().await;
    let right: Vec<_> = answers(&world).await.into_iter().map(Result::unwrap).collect();
    world.stop().await;
    let (data, backup) = (world.data(), world.data().with_file_name("backup"));
    back_up_stopped(&data, false, &backup).unwrap();
    let (sound, seed) = (files_under(&data), setting("ARGOT_SEED", 1));
    let mut random = fastrand::Rng::with_seed(seed);
    let kinds = [".pack", ".pack", ".pack", "base", "index/db", "index/db", "index/", "commands.log", "NODE", "loads/"];
    for kind in kinds.iter().cycle().take(setting("ARGOT_FLIPS", 10) as usize) {
        let of_kind =
            sound.iter().filter(|(path, _)| path.strip_prefix(&data).unwrap().to_str().unwrap().contains(kind));
        let (path, bytes) = random.choice(Vec::from_iter(of_kind.filter(|(_, bytes)| !bytes.is_empty()))).unwrap();
        let bit = random.usize(..8 * (bytes.iter().rposition(|byte| *byte != 0).unwrap() + 1));
        let case = format!("seed {seed}, bit {bit} of {}", path.display());
        put_back(&data, &sound);
        flip(path, bit);
        let damaged = files_under(&data);
        let is_found = check_folder(&data, false, None).unwrap().unmended > 0;
        assert!(files_under(&data) == damaged, "{case}");
        // A pack has dead frames, and an index has dead space and rows that nothing needs.
        assert!(is_found || kind.contains("pack") || kind.contains("index"), "{case}");

        match world.start().await {
            Err(error) => assert!(is_found && error.to_string().contains("`argot fsck --data"), "{case}: {error}"),
            Ok(()) => {
                for (answer, right) in answers(&world).await.iter().zip(&right) {
                    let is_told = |status: &tonic::Status| is_found && status.code() == Code::DataLoss;
                    assert!(answer.as_ref().map_or_else(is_told, |answer| answer == right), "{case}: {answer:?}");
                }
                world.stop().await;
            }
        }
        let report = check_folder(&data, true, Some(&backup)).unwrap();
        assert_eq!(report.unmended, 0, "{case}: {report:?}");
        fs::remove_dir_all(data.join("index")).unwrap();
        world.start().await.expect(&case);
        assert_eq!(Vec::from_iter(answers(&world).await.into_iter().flatten()), right, "{case}");
        assert_eq!(world.admin.fsck(false).await.unwrap().damage, [], "{case}");
        world.stop().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_server_mends_all_that_it_has_twice() {
    let mut world = filled().await;
    let (data, right) = (world.data(), format!("{:?}", answers(&world).await));
    world.restart().await;
    world.bob.push(vec![file("logged", "5;")]).await;
    ["NODE", "commands.log", "loads/3", "packs/base"].iter().for_each(|file| flip(&data.join(file), 200));
    flip_frame(&data, keys::units().as_bytes());
    flip_source(&data, "5;");
    for mend in [false, true] {
        let report = world.admin.fsck(mend).await.unwrap();
        assert_eq!(parts(&report), ["node", "log", "loads", "history", "object", "unit"].map(|part| (part, mend)));
    }
    assert_eq!(world.admin.fsck(false).await.unwrap().damage, []);
    assert!(world.alice.revision(3).await.unwrap().loads_are_partial);
    world.stop().await;
    fs::remove_dir_all(data.join("index")).unwrap();
    world.start().await.unwrap();
    assert_eq!(format!("{:?}", answers(&world).await), right);
}

#[tokio::test(flavor = "multi_thread")]
async fn damage_ends_a_backup_and_starts_a_scrub() {
    let world = filled().await;
    flip_frame(&world.data(), keys::all_rows().as_bytes());
    assert_refused(world.admin.back_up(true).await, Code::DataLoss, "the packs have lost what write");
    while !world.admin.fsck(false).await.unwrap().damage.is_empty() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    world.admin.back_up(false).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_source_is_named_and_enters_no_backup() {
    let mut world = filled().await;
    world.release(vec![edit("lib", LIB, "Rate = 2;")]).await;
    world.alice.push(vec![file("copy", LIB)]).await;
    world.admin.cluster().collect(CollectRequest::default()).await.unwrap();
    until(|| world.log().len() < 200).await;
    flip_source(&world.data(), LIB);
    let (file, restored) = (world.data().with_file_name("backup"), world.data().with_file_name("restored"));
    // Once the index has been made again, it knows nothing of the frame.
    for state in ["is altered, in packs/", "is missing"] {
        let [damage] = &world.admin.fsck(true).await.unwrap().damage[..] else { panic!("one fault") };
        assert!(damage.description.contains(state) && damage.remedy.contains("--from BACKUP"), "{damage:?}");
        assert_eq!(damage.touches, ["prod@2:lib (to revision 3)", "dev/alice:copy", "review/2:lib"]);
        assert_refused(world.admin.back_up(false).await, Code::DataLoss, "would lack 1 of its objects");
        fs::write(&file, world.admin.back_up(true).await.unwrap()).unwrap();
        assert_eq!(Backup::check(&file).unwrap().summary.lost_objects, 1);
        world.stop().await;
        fs::remove_dir_all(world.data().join("index")).unwrap();
        world.start().await.unwrap();
    }
    restore(&file, &restored).unwrap();
    assert_eq!(parts(&check_folder(&restored, false, None).unwrap()), [("object", false)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forged_object_and_a_broken_chain_are_found() {
    let mut world = filled().await;
    world.stop().await;
    let data = world.data();
    let (pack, mut bytes) =
        files_under(&data.join("packs")).into_iter().rfind(|(it, _)| it.extension().is_some()).unwrap();
    let key = keys::object(Hash::of(LIB.as_bytes()));
    frame::append(&mut bytes, 0, &[&[33], key.as_bytes(), &Blob::compress(b"Rate = 9;").into_zstd()].concat());
    fs::write(pack, bytes).unwrap();
    let mut forged = Vec::new();
    for (offset, page) in frame::all(&fs::read(data.join("packs/base")).unwrap()) {
        let mut page = page.to_vec();
        if offset > 0 && !page.is_empty() {
            let mut rows: Vec<Row> = codec::decode(&plain(&Some(Blob::zstd(page)))).unwrap();
            rows.retain(|row| row.key != keys::audit_entry(3).as_bytes());
            page = Blob::compress(&codec::encode(&rows)).into_zstd().into();
        }
        frame::append(&mut forged, 0, &page);
    }
    fs::write(data.join("packs/base"), forged).unwrap();
    let report = check_folder(&data, false, None).unwrap();
    assert_eq!(parts(&report)[..3], [("index", false), ("object", false), ("audit", false)]);
    assert!(report.damage[2].description.contains("entry 3 is missing"), "{report:?}");
}

#[tokio::test]
async fn an_index_that_sled_takes_for_an_empty_one_is_found() {
    let mut world = World::new().await;
    world.stop().await;
    // In the header of its only segment.
    flip(&world.data().join("index/db"), 72);
    let report = check_folder(&world.data(), false, None).unwrap();
    assert!(parts(&report) == [("index", false)] && report.audit_entries > 5, "{report:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_whose_source_is_lost_can_be_replaced() {
    let mut world = filled().await;
    world.stop().await;
    flip_source(&world.data(), LIB);
    let unit = keys::unit(argot_vm::COMPILER_FINGERPRINT, Hash::of(LIB.as_bytes()));
    flip_frame(&world.data(), unit.as_bytes());
    world.start().await.unwrap();
    assert_refused(world.worker.load("prod", "main", None).await.map(drop), Code::DataLoss, "missing or altered");
    let review = world.approved(&world.alice, vec![edit("lib", LIB, "Rate = 2;")]).await;
    let diffs = format!("{:?}", world.rae.show(review).await.unwrap().diffs);
    assert!(diffs.contains("-(The server has lost this text.)") && diffs.contains("+Rate = 2;"), "{diffs}");
    world.alice.promote(review).await.unwrap();
    world.worker.load("prod", "main", None).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_index_that_is_the_last_copy_is_kept() {
    let mut world = filled().await;
    let right = format!("{:?}", answers(&world).await);
    world.stop().await;
    let (data, log, sound) = (world.data(), world.data().join("commands.log"), files_under(&world.data()));

    // A mend while the log is away.
    flip_frame(&data, keys::all_rows().as_bytes());
    fs::remove_file(&log).unwrap();
    assert_eq!(parts(&check_folder(&data, true, None).unwrap()), [("history", true), ("log", false)]);
    assert_eq!(check_folder(&data, false, None).unwrap().audit_entries, audit_entries(&data, &sound));

    // A start that is killed while it checks the index.
    flip(&data.join("packs/base"), 200);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let inode = data.join("index").metadata().unwrap().ino();
    fs::write(data.join("index/SEAL"), format!("checking 0 inode {inode} in boot {boot}")).unwrap();
    assert_eq!(parts(&check_folder(&data, false, None).unwrap()), [("history", false)]);
    world.start().await.unwrap();
    assert_eq!(format!("{:?}", answers(&world).await), right);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_partial_backup_lacks_only_what_is_lost() {
    let mut world = filled().await;
    world.release(vec![file("last", "5;")]).await;
    world.stop().await;
    let (data, file) = (world.data(), world.data().with_file_name("backup"));
    fs::remove_file(data.join("commands.log")).unwrap();
    let sound = files_under(&data);
    let saved = || {
        back_up_stopped(&data, true, &file).unwrap();
        let summary = Backup::check(&file).unwrap().summary;
        (summary.revision.0, summary.lost_objects)
    };
    let (newest, _) = saved();
    flip_source(&data, "4;");
    fs::remove_file(data.join("index/SEAL")).unwrap();
    assert_eq!(saved(), (newest, 1));

    put_back(&data, &sound);
    let frames = sound.iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "pack"));
    let entries = frames
        .flat_map(|(_, bytes)| frame::all(bytes).filter_map(|(_, it)| keys::entry_of_rows(it.get(1..=it[0].into())?)));
    flip_frame(&data, keys::rows(entries.max().unwrap() - 3).as_bytes());
    assert_eq!(saved(), (newest, 0));
}

/// Of the folder as it was, which it is again afterwards.
fn audit_entries(data: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) -> u64 {
    put_back(data, files);
    check_folder(data, false, None).unwrap().audit_entries
}
