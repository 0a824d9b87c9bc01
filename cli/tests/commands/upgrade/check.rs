//! `argot upgrade --check`, with the next release against this one's server.

use std::fs;

use argot_vm::COMPILER_FINGERPRINT;
use serde_json::Value;

use super::next::{NEXT, NEXT_FINGERPRINT};
use crate::site::{ARGOT, Site, succeeded};

/// The exit status, the listing and the notes.
fn check(site: &Site, options: &[&str]) -> (Option<i32>, String, String) {
    let mut check = site.command(&*NEXT, "grid");
    let output = check.args(["upgrade", "--check"]).args(options).env("TMPDIR", site.path("scratch")).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_check_lists_what_the_next_release_would_break() {
    let site = Site::with_fragile_prod();
    fs::create_dir(site.path("scratch")).unwrap();
    assert_eq!(site.ok("grid", &["upgrade", "--check", "--json"]), "[]");
    assert!(site.ok("", &["--version"]).contains(COMPILER_FINGERPRINT));
    assert!(succeeded(site.command(&*NEXT, "").arg("--version")).contains(NEXT_FINGERPRINT));

    // A rollback at once runs no tests, and so can leave one that fails.
    site.write("work/policy.toml", "[rollback]\nusers = [\"bob\"]");
    site.write("work/lib/rate.argot", "Rate = Const(1);");
    site.promote();
    site.write("work/lib/rate.argot", "Rate = Const(2);");
    site.write("work/rated.argot", "R = Link(\"lib/rate\");\nTest Two = Func() { R.Rate == 2 };");
    site.write("work/far.argot", "R = Link(\"report\");\nTest Far = Func() { R.Keep(); True };");
    site.promote();
    site.ok("bob", &["rollback", "--to", "2", "lib/rate", "--now", "-m", "Losses"]);

    let before = site.ok("admin", &["audit", "verify"]);
    let (status, listing, notes) = check(&site, &["--json", "--old", ARGOT]);
    let faults: Vec<Value> = serde_json::from_str(&listing).expect(&notes);
    let brief = |it: &Value| format!("{} {} {}", it["path"], it["fails"], it["fails_today"]).replace('"', "");
    let expected = [
        "far test false",
        "lib/older compile null",
        "lib/past compile null",
        "line test false",
        "rated test true",
        "report link null",
        "smooth link null",
    ];
    assert_eq!((status, faults.iter().map(brief).collect::<Vec<_>>()), (Some(1), expected.map(String::from).into()));
    assert_eq!(faults[2]["problems"][0]["line"], 2);
    assert!(notes.contains("4 scripts would not compile or link, and 2 tests would fail"), "{notes}");

    let (status, listing, notes) = check(&site, &[]);
    assert!(listing.contains("BROKEN  smooth would not link\n    smooth:2:"), "{listing}");
    assert!(listing.contains("FAILED  rated: Test Two"), "{listing}");
    assert!(status == Some(1) && notes.contains("3 tests would fail") && notes.contains("--old"), "{notes}");
    assert_eq!(site.ok("admin", &["audit", "verify"]), before);
    assert_eq!(fs::read_dir(site.path("scratch")).unwrap().count(), 0, "the copy of prod is removed");
}
