//! How a cluster grows, shrinks and mends, and what a node says when it is cut off.

use std::fs;

use argot_client::messages::watch_response::Kind;

use super::Cluster;
use crate::site::{failed, succeeded};

impl Cluster {
    /// Each node's id and role, with the leader as one of the voters.
    fn roles(&self) -> String {
        let status = self.site.ok("admin", &["cluster", "status"]).replace("leader", "voter");
        let role = |line: &str| line.split_whitespace().step_by(2).take(2).collect::<Vec<_>>().join(" ");
        status.lines().map(role).collect::<Vec<_>>().join(", ")
    }

    fn log_holds(&self, node: usize, text: &str) -> bool {
        let log = fs::read(self.site.path(Cluster::folder(node)).join("commands.log")).unwrap();
        log.windows(text.len()).any(|window| window == text.as_bytes())
    }
}

#[test]
fn a_lone_server_grows_into_a_cluster_with_its_data() {
    let mut cluster = Cluster::found(4);
    cluster.release(1);
    assert!(cluster.log_holds(0, "A change"));
    cluster.join(1, &[]);
    cluster.join(2, &[]);
    cluster.kill(2);
    cluster.release(2);
    cluster.join(3, &["--replica"]);
    cluster.start(2, &[]);
    assert_eq!(cluster.roles(), "1 voter, 2 voter, 3 voter, 4 replica");
    for node in [2, 3] {
        cluster.assert_runs(node, "2");
        assert!(!cluster.log_holds(node, "A change"), "node {node} came by it through a snapshot");
    }

    cluster.site.write("work/main.argot", "Print(3);");
    succeeded(&mut cluster.at(3, "alice", &["push", "work"]));
    succeeded(&mut cluster.at(2, "alice", &["review", "open", "-m", "Through any node"]));
    assert!(failed(&mut cluster.at(3, "alice", &["review", "approve", "3"])).contains("developer role"));
    succeeded(&mut cluster.at(1, "rae", &["review", "approve", "3"]));
    assert_eq!(succeeded(&mut cluster.at(3, "alice", &["review", "promote", "3"])), "3");

    // Each must be able to rebuild its index from what it was sent.
    (0..4).for_each(|node| cluster.kill(node));
    (0..4).for_each(|node| fs::remove_dir_all(cluster.site.path(Cluster::folder(node)).join("index")).unwrap());
    (0..4).for_each(|node| cluster.start(node, &[]));
    for node in 0..4 {
        cluster.assert_runs(node, "3");
        assert_eq!(cluster.state(node), cluster.state(0));
    }
}

#[test]
fn a_node_that_was_away_while_garbage_was_collected_catches_up() {
    let mut cluster = Cluster::of_three(4);
    cluster.release(1);
    // The others keep what it lacks through one collection. After that it gets their base.
    for collections in [1, 2] {
        cluster.site.write("drafts/gone.argot", format!("{collections};"));
        cluster.site.ok("alice", &["push", "drafts"]);
        cluster.assert_runs(2, &collections.to_string());
        cluster.kill(2);
        cluster.site.ok("alice", &["revert", "gone"]);
        cluster.release(collections + 1);
        for _ in 0..collections {
            succeeded(&mut cluster.at(cluster.leader().unwrap(), "admin", &["cluster", "collect", "--keep", "0s"]));
        }
        cluster.start(2, &[]);
        assert_eq!(cluster.state(2), cluster.state(0));
    }
    cluster.join(3, &["--replica"]);
    for node in [2, 3] {
        cluster.kill(node);
        cluster.discard_unsynced(node);
        cluster.start(node, &[]);
        assert_eq!(cluster.state(node), cluster.state(0));
        assert_eq!(succeeded(&mut cluster.at(node, "grid", &["run", "prod@1:main"])), "1");
    }
}

#[test]
fn only_an_admin_lets_a_node_join_and_only_an_empty_one() {
    let mut cluster = Cluster::found(2);
    let join = ["--join", &cluster.url(0)];
    assert!(failed(&mut cluster.serve(1, "", &join)).contains("needs an admin's token"));
    assert!(failed(&mut cluster.serve(1, "rae", &join)).contains("reviewer role"));
    cluster.start(1, &[]);
    cluster.kill(1);
    assert!(failed(&mut cluster.serve(1, "admin", &join)).contains("a database of its own"));
    assert!(failed(&mut cluster.at(0, "admin", &["cluster", "remove", "1"])).contains("no majority"));
    assert_eq!(cluster.roles(), "1 voter");
}

#[test]
fn a_wiped_node_is_replaced_and_a_removed_one_says_so() {
    let mut cluster = Cluster::of_three(3);
    cluster.release(1);
    cluster.kill(0);
    fs::remove_dir_all(cluster.site.path("data")).unwrap();
    assert!(failed(&mut cluster.site.argot("admin", &["cluster", "remove", "2"])).contains("no majority"));
    cluster.join(0, &[]);
    assert_eq!(cluster.roles(), "2 voter, 3 voter, 4 voter");
    cluster.assert_runs(0, "1");

    let leader = cluster.leader().unwrap();
    cluster.site.ok("admin", &["cluster", "remove", &cluster.url(leader)]);
    cluster.release(2);
    cluster.assert_runs((leader + 1) % 3, "2");
    let late = cluster.at(leader, "grid", &["run", "prod:main"]).output().unwrap();
    assert!(late.stdout == b"2\n" || String::from_utf8_lossy(&late.stderr).contains("has been removed"), "{late:?}");
}

#[test]
fn a_leader_that_is_cut_off_serves_old_code_only_to_those_who_ask_for_it() {
    let mut cluster = Cluster::of_three(3);
    cluster.release(1);
    let old = cluster.leader().unwrap();
    cluster.assert_runs(old, "1");
    let mut watch = cluster.client_at(old, "grid").watch(None);
    assert_eq!(watch.next().unwrap().unwrap().kind(), Kind::Start);
    cluster.wires.isolate(Some(old));
    cluster.site.address = cluster.url((old + 1) % 3);
    cluster.release(2);

    let refusal = failed(&mut cluster.at(old, "grid", &["run", "prod:main", "--max-staleness", "1ms"]));
    assert!(refusal.contains("cut off"), "{refusal}");
    let stale = cluster.at(old, "grid", &["run", "prod:main", "--max-staleness", "1h"]).output().unwrap();
    assert!(stale.stdout == b"1\n" && stale.stderr.starts_with(b"Using revision 1,"), "{stale:?}");
    assert!(watch.next().unwrap().unwrap_err().to_string().contains("cut off"));

    cluster.wires.isolate(None);
    cluster.assert_runs(old, "2");
    assert_eq!(watch.next().unwrap().unwrap().cursor.unwrap().revision, 2);
}
