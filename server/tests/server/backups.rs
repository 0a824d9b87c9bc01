//! Backups that are damaged, old, or all that is left of a server.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use argot_migrations::frame;
use argot_server::{check_folder, restore};

use crate::damage::{answers, back_up_stopped, filled, parts};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_that_cannot_start_is_saved_by_a_backup_of_what_is_left() {
    let mut world = filled().await;
    let right = format!("{:?}", &answers(&world).await[..6]);
    world.stop().await;
    let (data, file) = (world.data(), world.data().with_file_name("backup"));
    fs::remove_file(data.join("commands.log")).unwrap();
    let report = check_folder(&data, true, None).unwrap();
    assert!(parts(&report) == [("log", false)] && report.damage[0].remedy.contains("--partial"), "{report:?}");
    let back_up = |partial| back_up_stopped(&data, partial, &file);
    assert!(back_up(false).unwrap_err().to_string().contains("commands.log is missing"));
    back_up(true).unwrap();
    fs::remove_dir_all(&data).unwrap();
    restore(&file, &data).unwrap();
    world.start().await.unwrap();
    assert_eq!(format!("{:?}", &answers(&world).await[..6]), right);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_that_is_cut_or_altered_anywhere_is_refused() {
    let world = filled().await;
    let (whole, folder) = (world.admin.back_up(false).await.unwrap(), tempfile::tempdir().unwrap());
    let (file, data) = (folder.path().join("backup"), folder.path().join("data"));
    let mut random = fastrand::Rng::with_seed(1);
    let ends = frame::all(&whole).map(|(offset, _)| offset as usize).chain([0, 5, whole.len() - 1]);
    let mut faulty = Vec::from_iter(ends.map(|end| whole[..end].to_vec()).chain([[&whole[..], b"\n"].concat()]));
    for bit in (8 * 12..8 * 15).chain((0..30).map(|_| random.usize(..8 * whole.len()))) {
        faulty.push(whole.clone());
        faulty.last_mut().unwrap()[bit / 8] ^= 1 << (bit % 8);
    }
    for bytes in faulty {
        fs::write(&file, &bytes).unwrap();
        let error = restore(&file, &data).map(drop).unwrap_err().to_string();
        assert!(
            ["cut short or altered", "not a file that", "run a newer"].iter().any(|it| error.contains(it)),
            "{error}"
        );
        assert_eq!(files_under(folder.path()), BTreeMap::<PathBuf, _>::from([(file.clone(), bytes)]));
        assert!(!data.exists());
    }
    let secret = fs::read(world.data().join("NODE")).unwrap().split_off(frame::HEADER_BYTES + 1);
    assert!(!whole.windows(32).any(|window| window == &secret[..32]));
}

/// If this fails, a change needs a new format; the file never changes.
#[test]
fn a_backup_of_format_1_is_restored_whole() {
    let (file, data) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1.backup"), tempfile::tempdir().unwrap());
    let backup = restore(&file, data.path()).unwrap();
    assert_eq!((backup.format, backup.summary.revision.0), (1, 1));
    let format = fs::read_to_string(data.path().join("FORMAT")).unwrap();
    assert_eq!(format, format!("argot {}\n", argot_migrations::current::VERSION));
    let report = check_folder(data.path(), false, None).unwrap();
    assert_eq!((report.damage, report.objects, report.audit_entries), (vec![], 5, 16));
}
