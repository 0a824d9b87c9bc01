//! A worker's cache: what a start fetches and writes, and what it does about damage.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use argot_client::Stage;
use argot_proto::v1::{Blob, LoadResponse};

use crate::relay::Relay;
use crate::site::{DEAD_SERVER, Site, failed, succeeded};

fn site_with_program(libraries: usize) -> Site {
    let site = Site::start();
    site.write_program(libraries);
    site.promote();
    site
}

fn run_through(site: &Site, relay: &Relay, target: &str) -> Command {
    let mut command = site.argot("grid", &["run", target]);
    command.env("ARGOT_SERVER", &relay.address);
    command
}

#[test]
fn bytes_fetched_and_written_follow_the_size_of_the_change() {
    let site = site_with_program(300);
    let relay = Relay::start(&site, |_| {}, |_| {});
    let start = |target, expected| {
        let written =
            site.layer_bytes_written(|| assert_eq!(succeeded(&mut run_through(&site, &relay, target)), expected));
        (relay.take_answered_bytes(), written)
    };
    let cold = start("prod:main", "300");
    let is_small = |(fetched, written)| fetched < cold.0 / 50 && (1..cold.1 / 50).contains(&written);

    site.write("work/other.argot", "S = Link(\"main\"); Print(\"other\");");
    site.promote();
    assert!(matches!(start("prod:main", "300"), (..128, 0)), "a change outside the closure costs nothing");
    assert!(is_small(start("prod:other", "other")), "another entry shares what the cache holds");

    site.write_library(7, 11);
    site.promote();
    assert!(is_small(start("prod:main", "310")));
    assert!(matches!(start("prod:main", "310"), (..128, 0)));
    assert!(matches!(start("prod@1:main", "300"), (..128, 0)));
}

#[test]
fn a_cache_that_has_followed_many_changes_equals_a_fresh_one() {
    let site = site_with_program(40);
    for round in 0..12 {
        site.write_program(40 - round % 4 * 3);
        site.write_library(round, 100);
        site.promote();
        site.ok("grid", &["build", "prod:main", "-o", "followed.argotc"]);
        succeeded(
            site.argot("grid", &["build", "prod:main", "-o", "fresh.argotc"])
                .env("ARGOT_CACHE", format!("cache{round}")),
        );
        assert_eq!(fs::read(site.path("followed.argotc")).unwrap(), fs::read(site.path("fresh.argotc")).unwrap());
    }
}

#[test]
fn any_damage_is_fetched_again() {
    let site = site_with_program(6);
    // The trace in the output depends on the line tables.
    site.write(
        "work/lib/s5.argot",
        "Value = Func() {\n Try { Throw(\"x\") } Catch(E) { Print(E.Script, E.Line); 1 } };",
    );
    site.promote();
    site.ok("grid", &["run", "prod:main"]);
    site.write_library(0, 10);
    site.promote();
    assert_eq!(site.ok("grid", &["run", "prod:main"]), "lib/s5 2\n15");

    let (client, target) = (site.client("grid"), "prod:main".parse().unwrap());
    let sound = site.ok("grid", &["disasm", "prod:main"]);
    site.with_each_damage(23, |damage| {
        let output = site.argot("grid", &["run", "prod:main"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "lib/s5 2\n15\n", "{damage}");
        for script in client.load(&target).unwrap().disassemble(Stage::Optimised).unwrap() {
            assert!(sound.contains(script.unwrap().1.trim()), "{damage}");
        }
    });
}

#[test]
fn offline_never_runs_damaged_code() {
    let site = site_with_program(1);
    site.ok("grid", &["run", "prod:main"]);
    site.with_each_damage(29, |damage| {
        let output = site.argot("grid", &["run", "--offline", "prod:main"]).output().unwrap();
        let refused = String::from_utf8_lossy(&output.stderr).contains("no sound copy") && output.stdout.is_empty();
        assert!(output.stdout == b"1\n" || (refused && output.status.code() == Some(1)), "{damage}: {output:?}");
    });
}

#[test]
fn a_mended_cache_serves_the_next_start() {
    let site = site_with_program(50);
    site.ok("grid", &["run", "prod:main"]);
    let (layer, mut bytes) = site.cache_files().into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    // The text stands in the record's key and path, and then in the code.
    let places: Vec<_> =
        (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"s42") && !bytes[..at].ends_with(b"/")).collect();
    bytes[*places.last().unwrap()] ^= 1;
    site.write(layer, &bytes);

    let written = site.layer_bytes_written(|| assert_eq!(site.ok("grid", &["run", "prod:main"]), "50"));
    assert!((1..bytes.len() / 10).contains(&written), "only that unit is fetched, not {written} bytes");
    assert_eq!(site.layer_bytes_written(|| assert_eq!(site.ok("grid", &["run", "prod:main"]), "50")), 0);
    assert_eq!(site.ok("grid", &["run", "--offline", "prod:main"]), "50");
}

#[test]
fn a_server_of_another_bytecode_version_sends_source() {
    let site = site_with_program(3);
    let no_units = |answer: &mut LoadResponse| assert!(answer.scripts.iter().all(|script| script.code.is_none()));
    let relay = Relay::start(&site, |request| request.bytecode_version += 1, no_units);
    assert_eq!(succeeded(&mut run_through(&site, &relay, "prod:main")), "3");
    relay.take_answered_bytes();
    assert_eq!(succeeded(&mut run_through(&site, &relay, "prod:main")), "3");
    assert!(relay.take_answered_bytes() < 128, "what was compiled is cached");
}

#[test]
fn a_faulty_answer_is_neither_run_nor_kept() {
    let site = site_with_program(3);
    let swap =
        |answer: &mut LoadResponse| answer.scripts.iter_mut().for_each(|script| script.lines = Some(Blob::plain("x")));
    let drop_one = |answer: &mut LoadResponse| drop(answer.scripts.pop());
    for (alter, complaint) in [(swap as fn(&mut LoadResponse), "does not match its hash"), (drop_one, "scripts of 4")] {
        let relay = Relay::start(&site, |_| {}, alter);
        assert!(failed(&mut run_through(&site, &relay, "prod:main")).contains(complaint));
        assert!(site.cache_files().is_empty());
    }
}

#[test]
fn many_processes_share_one_private_cache_while_prod_moves() {
    let site = site_with_program(100);
    let start = || site.argot("grid", &["run", "prod:main"]).stdout(Stdio::piped()).spawn().unwrap();
    for value in 2..5 {
        let workers: Vec<_> = (0..8).map(|_| start()).collect();
        site.write_library(0, value);
        site.write_library(99, value);
        site.promote();
        for worker in workers {
            let total: i64 =
                String::from_utf8(worker.wait_with_output().unwrap().stdout).unwrap().trim().parse().unwrap();
            assert!([96 + 2 * value, 98 + 2 * value].contains(&total), "{total} is half of a promotion");
        }
    }
    for path in site.cache_files().into_keys().chain([site.path("cache/images-1")]) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn offline_keeps_servers_databases_and_users_apart() {
    let site = site_with_program(1);
    site.write_library(0, 5);
    site.ok("alice", &["push", "work"]);
    assert_eq!([site.ok("alice", &["run", "prod:main"]), site.ok("alice", &["run", "dev:main"])], ["1", "5"]);
    let offline = |user, target| site.argot(user, &["run", "--offline", target]);
    assert_eq!(
        [succeeded(&mut offline("alice", "prod:main")), succeeded(&mut offline("alice", "dev:main"))],
        ["1", "5"]
    );
    assert!(failed(&mut offline("bob", "dev:main")).contains("no sound copy"));
    assert!(failed(offline("alice", "prod:main").env("ARGOT_SERVER", DEAD_SERVER)).contains("no sound copy"));
    assert_eq!(
        succeeded(offline("alice", "prod:main").env("ARGOT_SERVER", format!("{DEAD_SERVER},{}", site.address))),
        "1"
    );
}

#[test]
fn a_worker_runs_when_the_cache_cannot_be_written() {
    let site = site_with_program(100);
    site.write("file", "");
    assert_eq!(succeeded(site.argot("grid", &["run", "prod:main"]).env("ARGOT_CACHE", "file/cache")), "100");
    // A limit on the size of files fails a write midway, as a full disk does.
    let full_disk = format!("trap '' XFSZ; ulimit -f 2; exec '{}' run prod:main", crate::site::ARGOT);
    assert_eq!(succeeded(site.command("sh", "grid").args(["-c", &full_disk])), "100");
    assert!(site.cache_files().is_empty());
}
