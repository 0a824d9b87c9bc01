//! The children in which a real server runs tests: what they hold, and what happens when either side dies.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::site::Site;

/// A review whose first test never ends by itself, and the child that runs it.
fn spinning() -> (Site, Pid) {
    let site = Site::start();
    site.write("work/spin.argot", "Test A = Func() { While(True) {} }; Test B = Func() {};");
    site.ok("alice", &["push", "work"]);
    site.ok("alice", &["review", "open", "-m", "Spin"]);
    // The time limit has a thread of its own, which starts with the test.
    let is_busy =
        |child: &Pid| read(*child, "cmdline").contains("sandbox") && !read(*child, "status").contains("Threads:\t1\n");
    let child = wait_for(|| children(&site).into_iter().find(is_busy));
    (site, child)
}

fn children(site: &Site) -> Vec<Pid> {
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    let processes = names.filter_map(|name| Pid::from_raw(name.to_str()?.parse().ok()?));
    processes.filter(|it| read(*it, "status").contains(&format!("PPid:\t{}\n", site.server_id()))).collect()
}

fn read(process: Pid, file: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default()
}

fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let mut looks = (0..3000).map(|_| look().ok_or_else(|| std::thread::sleep(Duration::from_millis(20))));
    looks.find_map(Result::ok).expect("it happens within a minute")
}

fn checks(site: &Site) -> Value {
    serde_json::from_str::<Value>(&site.ok("alice", &["review", "show", "1", "--json"])).unwrap()["checks"].take()
}

fn finished(site: &Site) -> Value {
    wait_for(|| Some(checks(site)).filter(|checks| checks["state"] != "running"))
}

#[test]
fn a_child_is_confined_and_dies_with_the_server() {
    let (mut site, child) = spinning();
    assert_eq!(read(child, "environ"), "");
    assert!(read(child, "status").contains("Seccomp:\t2"));
    for descriptor in fs::read_dir(format!("/proc/{child}/fd")).unwrap() {
        let target = fs::read_link(descriptor.unwrap().path()).unwrap().display().to_string();
        assert!(target == "/dev/null" || target.starts_with("socket:"), "{target}");
    }
    // Once stopped, it cannot end by finishing its test.
    kill_process(child, Signal::STOP).unwrap();
    site.kill_server();
    wait_for(|| read(child, "cmdline").is_empty().then_some(()));
}

#[test]
fn a_child_that_is_killed_gives_neither_a_pass_nor_a_failure() {
    let (site, child) = spinning();
    kill_process(child, Signal::KILL).unwrap();
    let cut_short = finished(&site);
    assert_eq!([&cut_short["passed_count"], &cut_short["failed_count"]], [1, 0]);
    assert!(cut_short["state"] == "incomplete" && cut_short["trouble"].as_str().unwrap().contains("SIGKILL"));
    let again = checks(&site);
    assert!(again["state"] == "running" && again["cached_count"] == 1, "{again}");
}

#[test]
fn a_child_that_the_kernel_stops_fails_only_its_test() {
    for (signal, kind) in [(Signal::XCPU, "Time"), (Signal::ABORT, "Crash")] {
        let (site, child) = spinning();
        kill_process(child, signal).unwrap();
        let checks = finished(&site);
        assert!(checks["state"] == "failed" && checks["passed_count"] == 1, "{checks}");
        assert_eq!(checks["tests"][0]["failure"]["kind"], kind);
    }
}
