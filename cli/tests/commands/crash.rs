//! `kill -9` of the server, or of the client, in the middle of a push.

use std::process::Stdio;
use std::time::Instant;

use crate::site::Site;

const SCRIPTS: usize = 60;

/// Several messages' worth of scripts, of which each tells the round that wrote it.
fn write_round(site: &Site, round: u32) {
    let padding = format!("// {}\n", "x".repeat(60_000));
    (0..SCRIPTS)
        .for_each(|n| site.write(format!("work/s{n}.argot"), format!("// {round}\n{padding}Value = Const({n});")));
}

/// The one round that all the stored scripts are from.
fn stored_round(site: &Site) -> u32 {
    let client = site.client("alice");
    let round =
        |n| client.source(&format!("dev:s{n}").parse().unwrap()).unwrap().lines().next().unwrap()[3..].parse().unwrap();
    let rounds: Vec<u32> = (0..SCRIPTS).map(round).collect();
    assert!(rounds.iter().all(|round| *round == rounds[0]), "half a push was stored: {rounds:?}");
    rounds[0]
}

#[test]
fn a_killed_push_is_stored_whole_or_not_at_all() {
    let mut site = Site::start();
    write_round(&site, 0);
    let started = Instant::now();
    site.ok("alice", &["push", "work"]);
    let (duration, mut stored) = (started.elapsed(), 0);

    // The kills are spread over the time that a push takes, and a little beyond.
    for round in 1..=12 {
        write_round(&site, round);
        let mut push =
            site.argot("alice", &["push", "work"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration * round / 10);
        if round % 3 == 1 {
            push.kill().unwrap();
        }
        site.kill_server();
        let acknowledged = push.wait().unwrap().success();
        site.start_server();
        let now = stored_round(&site);
        assert!(now == round || (now == stored && !acknowledged), "round {round} left round {now}");
        stored = now;
    }

    // Whatever became of the last one, pushing again completes it, and that survives too.
    site.ok("alice", &["push", "work"]);
    site.kill_server();
    site.start_server();
    assert_eq!(stored_round(&site), 12);
    site.promote();
}
