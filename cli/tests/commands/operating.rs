//! `argot serve` as a service: its config file, its log, its word to systemd, and a lack of file descriptors.

use std::fs;
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::Value;

use crate::site::{ARGOT, SERVE, Site, failed, until};
use crate::tls::between;

#[test]
fn the_example_config_works_as_users_save_it_and_options_override_it() {
    let mut site = Site::without_server();
    site.certify("ca.pem", |_| {});
    let example = include_str!("../../../deploy/argot.toml").replace("/var/lib/argot", "../data");
    let example = example.replace("/etc/argot", "..").replace("\n#max-", "\nmax-").replace('\n', "\r\n");
    site.write("etc/argot.toml", format!("\u{FEFF}{example}test-time = \"2s\"\r\nlog-level = \"DEBUG\"\r\n"));
    let flags = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--max-connections", "77"];
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    let mut serve = site.argot("", &["serve", "--config", "etc/argot.toml"]);
    site.start_with(serve.args(flags).env("NOTIFY_SOCKET", site.path("notify")).stderr(site.new_log()));
    site.add_users();
    let mut monitor = site.twin();
    monitor.address = format!("http://{}", between(&site.log(), "\"metrics\":\"", "\""));
    assert!(monitor.http("GET /metrics", "", "").contains("\nargot_connection_limit 77\n"));
    assert!(monitor.http("GET /health", "", "").ends_with("\nSERVING\n"));
    assert!(monitor.http("GET /sign-in", "", "").starts_with("HTTP/1.0 404"));
    site.stop_server();
    assert!(site.log().contains("\"level\":\"DEBUG\""));
    for word in ["READY=1\n", "STOPPING=1\n"] {
        let mut heard = [0; 32];
        let size = systemd.recv(&mut heard).unwrap();
        assert_eq!(&heard[..size], word.as_bytes());
    }
}

#[test]
fn a_fault_in_the_config_file_is_named_with_its_place() {
    let site = Site::without_server();
    for (text, words) in [
        ("data = 'd'\r\n  lissen = 1", "argot.toml:2:3: unknown field `lissen`, expected one of `data`, `listen`"),
        ("\u{FEFF}listen = '7420'", "argot.toml:1:10: write it as HOST:PORT"),
        ("idle-timeout = 'soon'", "argot.toml:1:16: write a time"),
        ("max-connections = 0", "argot.toml:1:19: invalid value: integer `0`"),
        ("log-level = 'loud'", "argot.toml:1:13: write one of error, warn, info, debug"),
        ("data = 'd'\ntls-key = 'k'", "TLS needs both"),
        ("", "name the database's folder"),
    ] {
        site.write("argot.toml", text);
        let output = site.argot("", &["serve", "--config", "argot.toml"]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(words), "{message}");
    }
}

#[test]
fn the_fullest_log_tells_what_happened_and_holds_no_secret_and_no_forged_line() {
    for format in ["text", "json"] {
        let mut site = Site::without_server();
        site.start_logged(&["--log-level", "debug", "--log-format", format]);
        site.add_users();
        let (token, unknown) = (site.tokens["rae"].clone(), "5".repeat(64));
        site.write("work/main.argot", "Print(1);");
        site.ok("alice", &["push", "work"]);
        site.ok("alice", &["review", "open", "-m", &format!("Use \"{token}\"")]);
        site.ok("rae", &["review", "approve", "1"]);
        site.ok("alice", &["review", "promote", "1"]);
        failed(site.argot("", &["ls"]).env("ARGOT_TOKEN", &unknown));
        site.sign_in(&site.address, &unknown);
        let [_, signed_in] = site.sign_in(&site.address, &token);
        let cookie = between(&signed_in, "set-cookie: ", ";");
        site.http(&format!("GET /prod/{token}%0Aforged?token={unknown}"), &format!("Cookie: {cookie}\r\n"), "");
        site.stop_server();

        let log = site.log();
        let events = [
            "started",
            "a new leader",
            "promoted a review",
            "argot_(hidden)",
            "a sign-in failed",
            "answered",
            "stopped",
        ];
        assert!(events.iter().all(|event| log.contains(event)), "{log}");
        let longest_number = log.split(|c: char| !c.is_ascii_hexdigit()).map(str::len).max().unwrap();
        assert!(longest_number < 32 && !log.contains("forged"), "{log}");
        let is_json = |line| serde_json::from_str::<Value>(line).is_ok_and(|event| event["timestamp"].is_string());
        assert!(log.lines().all(|line| is_json(line) == (format == "json")), "{log}");
    }
}

#[test]
fn a_server_raises_its_limit_on_files_and_outlasts_a_lack_of_them() {
    let mut site = Site::without_server();
    let mut serve = site.command("sh", "");
    serve.args(["-c", "ulimit -Sn 64; ulimit -Hn 256; exec \"$0\" \"$@\"", ARGOT]).args(SERVE);
    site.start_with(serve.stderr(site.new_log()));
    site.add_users();
    assert!(site.log().contains("files=256 connections=160"), "{}", site.log());

    let process = site.server_id();
    let allow = |files| {
        prlimit(Pid::from_raw(process as i32), Resource::Nofile, Rlimit { current: Some(files), maximum: Some(256) })
    };
    allow(fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64).unwrap();
    let started = std::time::Instant::now();
    let waiting = [(); 32].map(|()| TcpStream::connect(site.address.trim_start_matches("http://")).unwrap());
    until(|| site.log().matches("cannot accept a connection, and will try again").count() >= 3);
    allow(256).unwrap();
    drop(waiting);
    let metrics = site.http("GET /metrics", &format!("Authorization: Bearer {}\r\n", site.tokens["alice"]), "");
    // It has waited after each failure.
    let failures: u128 = between(&metrics, "\nargot_accept_failures_total ", "\n").parse().unwrap();
    assert!((3..=1 + started.elapsed().as_millis() / 100).contains(&failures), "{failures}");
}
