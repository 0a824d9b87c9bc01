//! `fsck` on a lone server, and what its clients and its process do about damage.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use argot_migrations::current::{Hash, Row, keys};
use argot_migrations::{codec, frame};
use argot_proto::v1::Blob;
use serde_json::{Value, json};

use crate::site::{Site, failed, succeeded, until};

pub fn flip(path: &Path, offset: usize, bit: u8) {
    let byte = fs::read(path).unwrap()[offset] ^ 1 << bit;
    File::options().write(true).open(path).unwrap().write_all_at(&[byte], offset as u64).unwrap();
}

pub fn flip_source(pack: &Path, source: &str) {
    let (bytes, key) = (fs::read(pack).unwrap(), keys::object(Hash::of(source.as_bytes())));
    let found = frame::all(&bytes).filter(|(_, payload)| payload[1..].starts_with(key.as_bytes())).last();
    flip(pack, found.map(|(offset, payload)| offset as usize + payload.len()).unwrap(), 0);
}

/// The pack that a collection leaves, once the log holds no second copy of what was promoted.
pub fn only_pack(data: &Path) -> PathBuf {
    until(|| !fs::read(data.join("commands.log")).unwrap().windows(8).any(|window| window == b"A change"));
    let files = fs::read_dir(data.join("packs")).unwrap().map(|file| file.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == "pack")).max().unwrap()
}

#[test]
fn a_lost_script_is_read_from_another_server_and_mended_from_a_backup() {
    let (mut site, mut other) = (Site::start(), Site::without_server());
    site.write("work/main.argot", "Print(1);");
    site.promote();
    site.ok("admin", &["backup", "backup"]);
    site.ok("admin", &["cluster", "collect"]);
    flip_source(&only_pack(&site.path("data")), "Print(1);");
    let report = site.argot("admin", &["fsck", "--json"]).output().unwrap();
    let damage = &serde_json::from_slice::<Value>(&report.stdout).unwrap()["damage"][0];
    assert_eq!(report.status.code(), Some(1));
    assert_eq!(damage["touches"], json!(["prod:main (revision 1)", "review/1:main"]));

    let mut cat = site.argot("alice", &["cat", "prod:main"]);
    assert!(failed(&mut cat).contains("should run `argot fsck --mend`"));
    other.ok("", &["restore", site.path("backup").to_str().unwrap(), "--data", "data"]);
    other.start_server();
    assert_eq!(succeeded(cat.env("ARGOT_SERVER", format!("{},{}", site.address, other.address))), "Print(1);");

    let mend = ["fsck", "--data", "data", "--mend", "--from", "backup"];
    assert!(failed(&mut site.argot("", &mend)).contains("a server is using it"));
    site.kill_server();
    assert!(site.ok("", &mend).starts_with("mended: object "));
    site.start_server();
    assert_eq!(site.ok("alice", &["cat", "prod:main"]), "Print(1);");
}

#[test]
fn a_server_whose_index_is_wrong_starts_again_by_itself() {
    let mut site = Site::without_server();
    site.start_logged(&[]);
    site.tokens.insert("admin", fs::read_to_string(site.path("data/admin.token")).unwrap());
    site.ok("admin", &["cluster", "collect"]);
    // The server has all of so small an index in memory. So the base gains a row in its place.
    let mut base = fs::read(site.path("data/packs/base")).unwrap();
    base.truncate(base.len() - frame::HEADER_BYTES);
    let page = Blob::compress(&codec::encode(&vec![Row { key: b"~~".into(), value: Some(vec![1]) }])).into_zstd();
    [&page[..], &[]].iter().for_each(|page| frame::append(&mut base, 0, page));
    site.write("data/packs/base", base);
    let report = site.argot("admin", &["fsck"]).output().unwrap();
    assert!(report.stdout.starts_with(b"damaged: index/ holds other rows"), "{report:?}");
    let second_url = |log: String| Some(log.split("url=\"").nth(2)?.split_once('"')?.0.to_owned());
    until(|| second_url(site.log()).is_some());
    site.address = second_url(site.log()).unwrap();
    site.ok("admin", &["fsck"]);
    site.stop_server();
}
