//! `docs/library.md` is made from the table of built-ins. `UPDATE_SNAPSHOTS=1 cargo test` rewrites it.

use std::{env, fs};

#[test]
fn the_page_is_current() {
    let (path, page) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/library.md"), argot_vm::library_page());
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/library.md is stale; run this with UPDATE_SNAPSHOTS=1");
}
