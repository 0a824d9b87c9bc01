//! Disks that fail: power loss, which takes every byte and every name that was not synced, and a disk that is full.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::Cluster;
use crate::site::{failed, succeeded, until};

pub static RECORDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libsynced.so");
    let mut rustc = Command::new("rustc");
    rustc.current_dir(env!("CARGO_MANIFEST_DIR")).args(["--edition=2024", "--crate-type=cdylib", "-o"]).arg(&library);
    succeeded(rustc.arg("tests/commands/cluster/synced.rs"));
    library
});

impl Cluster {
    pub fn copies(&self, node: usize) -> PathBuf {
        self.site.path(format!("synced-{node}"))
    }

    /// Of a node that has been killed.
    pub fn discard_unsynced(&self, node: usize) {
        let data = self.site.path(Cluster::folder(node));
        lose_power(&data, &self.copies(node));
        // What is on the disk now stays there.
        fs::remove_dir_all(self.copies(node)).unwrap();
        sync_all(&data, &self.copies(node));
    }

    fn grpc_health(&self, node: usize) -> ServingStatus {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut health =
                HealthClient::new(tonic::transport::Channel::from_shared(self.url(node)).unwrap().connect_lazy());
            health.check(HealthCheckRequest::default()).await.unwrap().get_ref().status()
        })
    }

    /// No file of the node can grow from now on.
    fn fill_disk(&self, node: usize) {
        let process = Pid::from_child(self.processes[node].as_ref().unwrap());
        prlimit(Some(process), Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    }
}

/// Leaves a data folder only what was synced.
pub fn lose_power(data: &Path, copies: &Path) {
    fs::remove_dir_all(data).unwrap();
    restore(data, &fs::read_to_string(copies.join("root")).unwrap(), copies);
    // The same kernel runs on, which it would not.
    if fs::read_to_string(data.join("index/SEAL")).is_ok_and(|seal| seal.contains("boot")) {
        fs::write(data.join("index/SEAL"), "another boot").unwrap();
    }
}

pub fn sync_all(data: &Path, copies: &Path) {
    fs::create_dir(copies).unwrap();
    let mut find = Command::new("find");
    find.arg(data).args(["-exec", "sync", "--data", "{}", "+"]);
    succeeded(find.env("LD_PRELOAD", &*RECORDER).env("ARGOT_SYNCED", copies));
}

fn restore(folder: &Path, inode: &str, copies: &Path) {
    fs::create_dir(folder).unwrap();
    for line in fs::read_to_string(copies.join(inode)).unwrap_or_default().lines() {
        let [kind, inode, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        match kind {
            "folder" => restore(&folder.join(name), inode, copies),
            _ => fs::write(folder.join(name), fs::read(copies.join(inode)).unwrap_or_default()).unwrap(),
        }
    }
}

#[test]
fn every_acknowledged_write_survives_when_all_nodes_lose_power() {
    for size in [1, 3] {
        let mut cluster = Cluster::found(size);
        (1..size).for_each(|node| cluster.join(node, &[]));
        let (site, mut acknowledged) = (cluster.site.twin(), Vec::new());
        for round in 0..3 {
            cluster.release(round);
            let has_power = AtomicBool::new(true);
            let push = |number: usize| {
                let name = format!("s{round}_{number}");
                site.write(format!("drafts/{name}.argot"), format!("Name = Const(\"{name}\");"));
                site.argot("bob", &["push", "drafts"]).output().unwrap().status.success().then_some(name)
            };
            scope(|threads| {
                let pushes =
                    threads.spawn(|| Vec::from_iter((0..).take_while(|_| has_power.load(Ordering::SeqCst)).map(push)));
                // The first round has only a log. The others have a base, compacted packs and a log that was cut.
                (0..round).for_each(|_| drop(site.ok("admin", &["cluster", "collect", "--keep", "0s"])));
                sleep(Duration::from_millis(400));
                has_power.store(false, Ordering::SeqCst);
                (0..size).for_each(|node| cluster.kill(node));
                (0..size).for_each(|node| cluster.discard_unsynced(node));
                (0..size).for_each(|node| cluster.start(node, &[]));
                acknowledged.extend(pushes.join().unwrap().into_iter().flatten());
            });
            for node in 0..size {
                cluster.assert_runs(node, &round.to_string());
                let stored = succeeded(&mut cluster.at(node, "bob", &["diff", "prod", "dev"]));
                assert!(
                    acknowledged.iter().all(|name| stored.contains(&format!("\"{name}\""))),
                    "{acknowledged:?}: {stored}"
                );
                assert_eq!(cluster.state(node), cluster.state(0));
            }
        }
        assert!(!acknowledged.is_empty());
    }
}

#[test]
fn a_full_disk_stops_one_node_and_loses_nothing() {
    let mut cluster = Cluster::found(3);
    cluster.release(1);
    cluster.fill_disk(0);
    cluster.site.write("work/main.argot", "Print(2);");
    assert!(failed(&mut cluster.at(0, "alice", &["push", "work"])).contains("has stopped taking writes"));
    cluster.assert_runs(0, "1");
    until(|| cluster.get(0, "/health").contains("NOT_SERVING: this node has stopped taking writes"));
    until(|| cluster.grpc_health(0) == ServingStatus::NotServing);
    cluster.kill(0);
    cluster.start(0, &[]);
    cluster.release(2);

    cluster.join(1, &[]);
    cluster.join(2, &[]);
    let full = cluster.leader().unwrap();
    cluster.fill_disk(full);
    cluster.release(3);
    assert!(failed(&mut cluster.at(full, "grid", &["run", "prod:main"])).contains("has stopped"));
    cluster.kill(full);
    cluster.start(full, &[]);
    for node in 0..3 {
        cluster.assert_runs(node, "3");
        assert_eq!(cluster.state(node), cluster.state(0));
    }
}
