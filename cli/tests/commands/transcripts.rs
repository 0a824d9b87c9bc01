//! Golden transcripts. In `../transcripts`, a line `USER$ COMMAND` is run by `sh` with that user's token. Its standard
//! output follows, then its standard error after `! `, then its exit status unless that is 0. Lines that start with `#`
//! are comments. `UPDATE_SNAPSHOTS=1 cargo test` rewrites the files.

use std::path::Path;
use std::{env, fs};

use crate::site::{ARGOT, Site};

macro_rules! transcripts {
    ($($name:ident),*) => { $(#[test] fn $name() { check(stringify!($name)); })* };
}

transcripts!(
    audit,
    bad_push,
    capabilities,
    check_command,
    checks,
    collect,
    connecting,
    coverage,
    daily,
    debugging,
    desk,
    doc,
    drafts,
    folders,
    format,
    graph,
    history,
    images,
    init,
    object_files,
    objects,
    policy,
    profile,
    pull,
    rebase,
    repl,
    review,
    running,
    stale,
    standard,
    testing,
    tokens,
    users,
    watch
);

fn check(name: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/transcripts/{name}.txt"));
    let (expected, site) = (fs::read_to_string(&file).unwrap(), Site::start());
    let mut actual = String::new();
    for line in expected.lines() {
        let prompt = line.split_once("$ ").filter(|(user, _)| user.bytes().all(|byte| byte.is_ascii_lowercase()));
        if let Some((user, command)) = prompt {
            actual += &format!("{line}\n{}", run(&site, user, command));
        } else if line.is_empty() || line.starts_with('#') {
            actual += &format!("{line}\n");
        }
    }
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        return fs::write(file, actual).unwrap();
    }
    let first_difference = actual.lines().zip(expected.lines()).position(|(left, right)| left != right);
    assert!(
        actual == expected,
        "{name}.txt differs at line {:?}; it is now:\n{actual}",
        first_difference.map(|at| at + 1)
    );
}

fn run(site: &Site, user: &str, command: &str) -> String {
    let script = format!("put() {{ mkdir -p \"$(dirname \"$1\")\" && printf -- \"$2\\n\" > \"$1\"; }}\n{command}");
    let mut shell = site.command("sh", user);
    shell.args(["-c", &script]).env("PATH", search_path()).env("SERVER_ID", site.server_id().to_string());
    let output = shell.env("EXAMPLES", concat!(env!("CARGO_MANIFEST_DIR"), "/../examples")).output().unwrap();
    let mut text = String::new();
    for (prefix, bytes) in [("", &output.stdout), ("! ", &output.stderr)] {
        for line in String::from_utf8_lossy(bytes).lines() {
            // An empty line of output must not pass for one of the transcript's own.
            text +=
                if line.is_empty() && prefix.is_empty() { ".".into() } else { format!("{prefix}{line}") }.trim_end();
            text += "\n";
        }
    }
    if !output.status.success() {
        text += &format!("[{}]\n", output.status);
    }
    without_times(&text.replace(site.path("").to_str().unwrap(), "SITE/").replace(&site.address, "SERVER"))
}

/// A `PATH` on which `argot` is the one under test.
pub fn search_path() -> String {
    format!("{}:{}", Path::new(ARGOT).parent().unwrap().display(), env::var("PATH").unwrap())
}

pub fn without_times(text: &str) -> String {
    let is_time = |word: &&str| humantime::parse_rfc3339(word).is_ok();
    text.split([' ', ',', '"', '\n']).filter(is_time).fold(text.into(), |text, time| text.replace(time, "TIME"))
}
