//! Stock git against a running server: a clone over HTTP, and `kill -9` while commits are being written.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::site::{Site, succeeded};

pub fn git(site: &Site, arguments: &[&str]) -> Command {
    let mut git = site.command("git", "");
    git.args(arguments).env("GIT_TERMINAL_PROMPT", "0").env("GIT_CONFIG_NOSYSTEM", "1").env("no_proxy", "127.0.0.1");
    git
}

fn commit(site: &Site, revision: u64) -> String {
    site.client("rae").revision(Some(revision)).unwrap().commit
}

#[test]
fn git_clones_and_pulls_over_http_with_a_token() {
    let site = Site::start();
    let url = |token: &str| site.address.replace("//", &format!("//any:{}@", token.trim())) + "/prod.git";
    site.write_program(2);
    site.promote();
    succeeded(&mut git(&site, &["clone", &url(&site.tokens["grid"]), "clone"]));
    site.write_library(1, 5);
    site.promote();
    succeeded(&mut git(&site, &["-C", "clone", "pull", "--ff-only"]));
    succeeded(&mut git(&site, &["-C", "clone", "fsck", "--strict"]));
    assert_eq!(succeeded(&mut git(&site, &["-C", "clone", "rev-parse", "HEAD"])), commit(&site, 2));
    assert_eq!(fs::read(site.path("clone/lib/s1.argot")).unwrap(), fs::read(site.path("work/lib/s1.argot")).unwrap());

    site.ok("admin", &["user", "disable", "grid"]);
    for token in [&site.tokens["grid"], "argot_0000", ""] {
        let refusal = git(&site, &["ls-remote", &url(token)]).output().unwrap();
        assert!(String::from_utf8_lossy(&refusal.stderr).contains("Authentication failed"), "{refusal:?}");
    }
}

#[test]
fn a_killed_server_loses_no_commit_and_leaves_git_nothing_broken() {
    let mut site = Site::start();
    let mut commits = Vec::new();
    // A start makes the mirror write at once, so these kills fall before, in and after its work.
    for round in 0..8 {
        (0..60).for_each(|n| site.write_library(n, round));
        site.promote();
        site.kill_server();
        site.start_server();
        std::thread::sleep(Duration::from_millis(round as u64 * round as u64));
        site.kill_server();
        if round > 0 {
            succeeded(&mut git(&site, &["-C", "data/prod.git", "fsck", "--strict"]));
        }
        site.start_server();
        commits.push(commit(&site, round as u64 + 1));
    }
    let log = |site: &Site| succeeded(&mut git(site, &["-C", "data/prod.git", "log", "--reverse", "--format=%H"]));
    assert_eq!(log(&site), commits.join("\n"));

    site.kill_server();
    fs::remove_dir_all(site.path("data/prod.git")).unwrap();
    site.start_server();
    commit(&site, 8);
    assert_eq!(log(&site), commits.join("\n"));
    site.ok("rae", &["audit", "verify"]);
}
