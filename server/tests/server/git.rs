//! The git mirror, as stock git sees it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use argot_proto::v1::OpenReviewRequest;

use crate::harness::*;
use crate::policy::governed;

#[track_caller]
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").current_dir(folder);
    let output = command.args(["-c", "core.quotePath=false"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Waits for this revision's commit, which must be the branch's, in a repository in which fsck finds nothing.
async fn checked(world: &World, revision: u64) -> (PathBuf, String) {
    let (repository, commit) = (world.data().join("prod.git"), world.rae.revision(revision).await.unwrap().commit);
    assert_eq!(git(&repository, &["rev-parse", "HEAD"]).trim(), commit);
    assert_eq!(git(&repository, &["fsck", "--strict", "--full", "--no-progress"]), "");
    (repository, commit)
}

/// The files of a new clone, which is as wary of names as git is on any system.
fn cloned(repository: &Path) -> Vec<(String, String)> {
    let clone = tempfile::tempdir().unwrap();
    let wary = ["-c", "core.protectHFS=true", "-c", "core.protectNTFS=true", "-c", "transfer.fsckObjects=true"];
    git(clone.path(), &[&wary[..], &["clone", "--no-local", repository.to_str().unwrap(), "."]].concat());
    let read = |name: &str| (name.to_owned(), fs::read_to_string(clone.path().join(name)).unwrap());
    git(clone.path(), &["ls-files", "-z"]).split_terminator('\0').map(read).collect()
}

fn packs(repository: &Path) -> Vec<PathBuf> {
    files_under(&repository.join("objects")).into_keys().collect()
}

#[tokio::test]
async fn each_revision_is_a_commit_that_says_who_made_it() {
    let mut world = governed("[rollback]\nusers = ['alice']\n").await;
    world.alice.push(vec![file("risk/var", "\u{FEFF}2;\r\n"), deletion("tools/x")]).await;
    let request = OpenReviewRequest { title: "Approved-by: rex".into(), ..Default::default() };
    let review = world.alice.reviews().open_review(request).await.unwrap().into_inner();
    world.rae.approve(review.number).await.unwrap();
    world.bob.promote(review.number).await.unwrap();
    let (repository, _) = checked(&world, 2).await;
    let log = git(&repository, &["log", "-1", "--format=%an %cn%n%s%n%(trailers:only)"]);
    let digest = blake3::Hash::from_slice(&review.digest).unwrap();
    let expected = format!(
        "alice bob\nRevision 2: Approved-by: rex\nRevision: 2\nReview: 2\nDigest: {digest}\nApproved-by: rae\n\
         Promoted-by: bob\nAudit-anchor: {}\n\n",
        world.rae.verify(&[]).await.anchor.unwrap()
    );
    assert_eq!(log, expected);
    assert_eq!(git(&repository, &["log", "-1", "--format=%s", "--grep=^Approved-by: rex", "HEAD^!"]), "");
    let files = cloned(&repository);
    assert_eq!(
        (&files[0].0[..], &files[1..]),
        ("policy.toml", &[("risk/var.argot".into(), "\u{FEFF}2;\r\n".into())][..])
    );

    // Approvals that follow a rollback leave its commit as it was.
    let number = world.alice.roll_back(1, &[], "# --- >8 ---").await.unwrap().number;
    let (_, commit) = checked(&world, 3).await;
    let trailers =
        git(&repository, &["log", "-1", "--format=%(trailers:key=Rollback-to,key=Rollback-reason,key=Approved-by)"]);
    assert_eq!(trailers, "Rollback-to: 1\nRollback-reason: # --- >8 ---\n\n");
    assert_eq!(git(&repository, &["diff", "HEAD~2", "HEAD"]), "");
    world.rae.approve(number).await.unwrap();
    world.stop().await;
    fs::remove_dir_all(&repository).unwrap();
    world.start().await.unwrap();
    assert_eq!(checked(&world, 3).await.1, commit);
}

#[tokio::test]
async fn every_script_has_a_file_of_its_own_whatever_its_name() {
    let (world, long, deep) = (World::new().await, "?".repeat(240), "d/".repeat(100) + "x");
    let folders =
        [".git", ".GIT", "git~1", ".git.", ".git ", ".g\u{200C}it", "\u{FEFF}.git", ".git::$INDEX_ALLOCATION"];
    let more =
        [".gitmodules", "gitmod~1", "gi7eba~1", ".gitattributes", "%2Egit", "con", "a.argot", "policy.toml", &long];
    let mut paths: Vec<_> = folders.iter().chain(&more).zip(0..).map(|(name, at)| format!("{name}/s{at}")).collect();
    paths.extend(
        ["a", "a/b", "a-b", "a.argot", "Lib/x", "lib/y", ".git", "-rf", "\"q\"", &long, &deep].map(String::from),
    );
    let source = |path: &String| format!("// {path}\n").replace(['\u{200C}', '\u{FEFF}'], "_");
    world.release(paths.iter().map(|path| file(path, source(path))).collect()).await;
    let (repository, _) = checked(&world, 1).await;
    let (mut expected, mut found): (Vec<_>, Vec<_>) =
        (paths.iter().map(source).collect(), cloned(&repository).into_iter().map(|(_, text)| text).collect());
    expected.sort();
    found.sort();
    assert_eq!(found, expected);

    world.release(paths.iter().map(|path| deletion(&path.to_uppercase())).collect()).await;
    assert_eq!(cloned(&checked(&world, 2).await.0), []);
    world.release(vec![file("LIB/X", "1;")]).await;
    assert_eq!(cloned(&checked(&world, 3).await.0), [("LIB/X.argot".into(), "1;".into())]);
}

#[tokio::test]
async fn a_revision_adds_what_it_changed_and_files_stay_few() {
    let world = World::new().await;
    world.release((0..300).map(|n| file(&format!("f{}/s{n}", n % 10), bulky_source(n, 500))).collect()).await;
    let (repository, _) = checked(&world, 1).await;
    assert_eq!(packs(&repository).len(), 2);
    let objects = || git(&repository, &["count-objects", "-v"]).lines().nth(2).unwrap().to_owned();
    assert_eq!(objects(), "in-pack: 312");
    for revision in 2..=30 {
        world.release(vec![file("f1/s1", format!("{revision};"))]).await;
        checked(&world, revision).await;
        assert!(revision > 2 || objects() == "in-pack: 316", "a script, two folders and a commit");
    }
    assert!(packs(&repository).len() < 2 * 30, "no pack was merged and removed");
    assert_eq!(cloned(&repository).len(), 300);
}

#[tokio::test]
async fn a_server_that_is_stopped_commits_its_last_revision_first() {
    let mut world = World::new().await;
    world.release(vec![file("main", "1;")]).await;
    world.stop().await;
    assert_eq!(cloned(&world.data().join("prod.git")), [("main.argot".into(), "1;".into())]);
}

#[tokio::test]
async fn a_lost_or_damaged_repository_comes_back_with_the_same_commits() {
    let mut world = World::new().await;
    for source in ["1;", "2;"] {
        world.release(vec![file("lib/a", source)]).await;
    }
    let (repository, commit) = checked(&world, 2).await;
    let flip = |file: &Path| {
        let mut bytes = fs::read(file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::remove_file(file).and_then(|()| fs::write(file, bytes)).unwrap();
    };
    let cut = |file: &Path, size_bytes| {
        let bytes = fs::read(file).unwrap();
        fs::remove_file(file).and_then(|()| fs::write(file, &bytes[..size_bytes])).unwrap();
    };
    let other = World::new().await;
    other.release(vec![file("other", "1;")]).await;
    let (foreign, _) = checked(&other, 1).await;
    let damages: [&dyn Fn(); 12] = [
        &|| fs::remove_dir_all(&repository).unwrap(),
        &|| flip(&packs(&repository)[0]),
        &|| flip(&packs(&repository)[1]),
        &|| cut(&packs(&repository)[0], 1100),
        &|| cut(&packs(&repository)[1], 15),
        &|| cut(&packs(&repository)[1], 0),
        &|| fs::remove_file(&packs(&repository)[1]).unwrap(),
        &|| flip(&repository.join("argot-state")),
        &|| ["HEAD", "config"].into_iter().for_each(|name| fs::write(repository.join(name), "[").unwrap()),
        &|| drop(git(&repository, &["update-ref", "HEAD", "HEAD~"])),
        &|| drop(git(&repository, &["gc"])),
        &|| {
            fs::remove_dir_all(&repository).unwrap();
            assert!(Command::new("cp").arg("-r").args([&foreign, &repository]).status().unwrap().success());
        },
    ];
    for damage in damages {
        world.stop().await;
        damage();
        world.start().await.unwrap();
        assert_eq!(checked(&world, 2).await.1, commit);
    }

    // A sound one is kept, and one that goes while the server runs is made again too.
    let marker = repository.join("description");
    fs::write(&marker, "").unwrap();
    world.restart().await;
    checked(&world, 2).await;
    assert!(marker.exists());
    fs::rename(&repository, world.data().join("gone")).unwrap();
    world.release(vec![file("lib/a", "3;")]).await;
    checked(&world, 3).await;
    assert_eq!(git(&repository, &["rev-parse", "HEAD~"]).trim(), commit);
}
