//! A cluster that is upgraded one node at a time, and serves throughout.

use std::collections::BTreeSet;
use std::fs;

use super::Cluster;
use crate::site::until;
use crate::upgrade::next::{NEXT, NEXT_FINGERPRINT};

#[test]
fn nodes_of_two_releases_serve_together() {
    let mut cluster = Cluster::of_three(4);
    cluster.join(3, &["--replica"]);
    cluster.release(0);
    cluster.program = NEXT.clone();
    for (node, value) in [3, 2, 1, 0].into_iter().zip(1..) {
        cluster.assert_runs(node, &(value - 1).to_string());
        cluster.signal(node, "TERM");
        assert!(cluster.processes[node].take().unwrap().wait().unwrap().success());
        cluster.release(value);
        cluster.start(node, &[]);
        let mark = cluster.site.path(Cluster::folder(node)).join("index/COMPILED");
        until(|| fs::read(&mark).is_ok_and(|compiler| compiler == NEXT_FINGERPRINT.as_bytes()));
        until(|| cluster.site.upgrades().len() == value as usize);
        (0..4).for_each(|node| cluster.assert_runs(node, &value.to_string()));
        assert_eq!(
            cluster.site.ok("admin", &["cluster", "status"]).matches(NEXT_FINGERPRINT).count() as u32,
            value % 4
        );
    }
    let actors = Vec::from_iter(cluster.site.upgrades().iter().map(|sentence| sentence[..6].to_owned()));
    assert_eq!(actors, ["node 4", "node 3", "node 2", "node 1"]);
    assert_eq!(BTreeSet::from_iter((0..4).map(|node| cluster.state(node))).len(), 1);
}
