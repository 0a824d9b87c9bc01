//! The stores in `tests/stores`, one of each format, which every later release must open whole.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use argot_migrations::current::VERSION;
use serde_json::Value;

use crate::cluster::power::{RECORDER, lose_power, sync_all};
use crate::site::{SERVE, Site, succeeded};

fn stored(format: u32, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/format-{format}.{extension}"))
}

impl Site {
    fn unpack(format: u32) -> Site {
        let mut site = Site::without_server();
        succeeded(site.command("tar", "").args(["--no-same-owner", "-xpzf"]).arg(stored(format, "tar.gz")));
        site.tokens.insert("admin", site.token("admin"));
        site
    }

    fn format(&self) -> u32 {
        fs::read_to_string(self.path("data/FORMAT")).unwrap().trim_start_matches("argot ").trim().parse().unwrap()
    }

    fn token(&self, user: &str) -> String {
        fs::read_to_string(self.path("tokens").join(user)).unwrap()
    }

    /// Asks the first of the questions that the format's own release was asked.
    fn assert_answers(&self, format: u32, count: usize) {
        let text = fs::read_to_string(stored(format, "txt")).unwrap();
        let mut recorded = Vec::<(&str, &str, String)>::new();
        for line in text.lines() {
            match line.split_once("$ ").filter(|(user, _)| user.bytes().all(|byte| byte.is_ascii_lowercase())) {
                Some((user, command)) => recorded.push((user, command, String::new())),
                None => recorded.last_mut().unwrap().2 += &format!("{line}\n"),
            }
        }
        assert!(recorded.len() > 40);
        for (user, command, expected) in recorded.into_iter().take(count) {
            let mut shell = self.command("sh", "");
            shell.args(["-c", command]).env("PATH", crate::transcripts::search_path());
            let answer = succeeded(shell.env("ARGOT_TOKEN", self.token(user)));
            let is_same = match serde_json::from_str(&expected) {
                Ok(expected) => holds(&serde_json::from_str(&answer).unwrap(), &expected),
                Err(_) => answer == expected.trim(),
            };
            assert!(is_same, "format {format}: `{command}` gives\n{answer}\nand gave\n{expected}");
        }
    }

    fn assert_migrated(&self) {
        assert_eq!(self.format(), VERSION);
        let [upgrade] = &self.upgrades()[..] else { panic!("{:?}", self.upgrades()) };
        let from = "node 1 went from Argot 0.1.0 (format 1, compiler d642526d66c6497ca2724b08337bd6c2) to";
        assert!(upgrade.starts_with(from), "{upgrade}");
    }

    /// Of the files that have these names in the data folder.
    fn assert_private(&self, names: &[PathBuf]) {
        // The index may be made anew, in a private folder.
        for name in names.iter().filter(|name| name.parent() != Some(Path::new("index"))) {
            let mode = self.path("data").join(name).metadata().map_or(0, |found| found.permissions().mode());
            assert_eq!(mode & 0o077, 0, "{}", name.display());
        }
    }

    /// Runs a server that ends at one of its syncs, before that is done.
    fn crash_at(&self, sync: usize) {
        let mut serve = self.argot("", &SERVE);
        serve.env("LD_PRELOAD", &*RECORDER).env("ARGOT_SYNCED", self.path("synced"));
        let status =
            serve.env("ARGOT_LAST_SYNC", sync.to_string()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        assert_eq!(status.unwrap().code(), Some(99), "at sync {sync}");
    }
}

/// A later release may say more, and a review's checks are not stored.
fn holds(answer: &Value, recorded: &Value) -> bool {
    match (answer, recorded) {
        (Value::Object(answer), Value::Object(recorded)) => {
            recorded.iter().all(|(key, old)| key == "checks" || answer.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => answer == recorded,
    }
}

#[test]
fn the_store_of_each_format_opens_whole_and_goes_on() {
    for format in 1..=VERSION {
        let mut site = Site::unpack(format);
        site.start_server();
        site.assert_answers(format, usize::MAX);
        site.tokens.insert("alice", site.token("alice"));
        assert_eq!(site.ok("alice", &["review", "promote", "6"]), "5");
        site.ok("admin", &["audit", "verify"]);
    }
}

#[test]
fn the_backup_of_each_format_is_restored_whole() {
    // Format 1 had no backups.
    for format in 2..=VERSION {
        let mut site = Site::unpack(format);
        fs::remove_dir_all(site.path("data")).unwrap();
        site.ok("", &["restore", "backup", "--data", "data"]);
        site.start_server();
        site.assert_answers(format, usize::MAX);
    }
}

#[test]
fn a_migration_survives_a_crash_or_power_loss_at_each_sync() {
    let template = Site::unpack(1);
    let copy = |from: &Site, names: &[&str]| {
        let mut site = Site::without_server();
        succeeded(Command::new("cp").arg("-a").args(names.iter().map(|name| from.path(name))).arg(site.path("")));
        site.tokens = from.tokens.clone();
        site
    };
    let files = walkdir::WalkDir::new(template.path("data")).into_iter().map(Result::unwrap);
    let names = Vec::from_iter(files.map(|file| file.path().strip_prefix(template.path("data")).unwrap().to_owned()));
    let (mut formats, mut sync) = (Vec::new(), 0);
    // The newest format shows one sync before it is durable.
    while !formats.ends_with(&[VERSION; 2]) {
        // Each file and folder but three is synced for its new mode. A crash at the first and the last stands for all.
        sync = if sync == 1 { names.len() - 3 } else { sync + 1 };
        let crashed = copy(&template, &["data", "tokens"]);
        sync_all(&crashed.path("data"), &crashed.path("synced"));
        crashed.crash_at(sync);
        formats.push(crashed.format());
        let mut killed = copy(&crashed, &["data", "tokens"]);
        let mut unpowered = crashed;
        lose_power(&unpowered.path("data"), &unpowered.path("synced"));
        for site in [&mut killed, &mut unpowered] {
            site.start_server();
            site.assert_answers(1, 1);
            site.assert_migrated();
        }
        killed.assert_private(&names);
    }
    assert!(formats.starts_with(&[1; 4]), "{formats:?}");
}
