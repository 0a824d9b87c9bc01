//! A cluster as a firm runs it: over TLS, watched by a monitor, and restarted one node at a time.

use std::fs;

use super::Cluster;
use crate::site::{Site, until};

#[test]
fn a_cluster_works_over_tls_and_a_leader_that_stops_hands_over() {
    let mut site = Site::without_server();
    site.certify("ca.pem", |_| {});
    let mut cluster = Cluster::found_at(site, 3);
    cluster.release(1);
    cluster.join(1, &[]);
    cluster.join(2, &[]);
    cluster.release(2);
    (0..3).for_each(|node| cluster.assert_runs(node, "2"));
    until(|| {
        cluster.leader().is_some_and(|leader| cluster.get(leader, "/metrics").matches("lag_entries{").count() == 2)
    });

    // A loaded machine may change the leader by itself in between, or starve the heir.
    let has_handed_over = (0..5).any(|_| {
        let mut leader = 0;
        until(|| cluster.leader().map(|found| leader = found).is_some());
        cluster.signal(leader, "TERM");
        assert!(cluster.processes[leader].take().unwrap().wait().unwrap().success());
        cluster.assert_runs((leader + 1) % 3, "2");
        cluster.start(leader, &[]);
        until(|| cluster.get(leader, "/health").ends_with("\nSERVING\n"));
        fs::read_to_string(cluster.site.path(format!("log-{leader}"))).unwrap().contains("handed over the lead")
    });
    assert!(has_handed_over);
    cluster.release(3);
    cluster.kill(1);
    cluster.kill(2);
    until(|| cluster.get(0, "/health").contains("NOT_SERVING: this node is cut off"));
    assert!(cluster.get(0, "/metrics").contains("\nargot_healthy 0\n"));
}
