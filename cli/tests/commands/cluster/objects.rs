//! Stored objects on a cluster: any node takes commits and lookups, and all come to hold the same.

use super::Cluster;
use crate::site::succeeded;

#[test]
fn objects_are_replicated_and_outlive_their_leader() {
    let mut cluster = Cluster::of_three(4);
    cluster.site.release_booking();
    let book = |cluster: &Cluster, node, name| cluster.at(node, "feed", &["run", "prod:book", "--", name, "4"]).spawn();
    let workers = [(0, "a"), (1, "b"), (2, "c")].map(|(node, name)| book(&cluster, node, name).unwrap());
    assert!(workers.into_iter().all(|mut worker| worker.wait().unwrap().success()));
    cluster.site.write("large.json", format!(r#"[{{"Name": "0", "By": "b", "Note": "{}"}}]"#, "x".repeat(3 << 20)));
    succeeded(&mut cluster.at(1, "alice", &["object", "import", "Ticket", "large.json"]));

    let leader = cluster.leader().unwrap();
    cluster.kill(leader);
    cluster.site.ok("feed", &["run", "prod:book", "--", "b", "2"]);
    cluster.start(leader, &[]);
    cluster.join(3, &["--replica"]);
    let state = |node| {
        let reads: [&[&str]; 4] = [
            &["object", "list", "Ticket", "--db", "prod", "--where", "By=b"],
            &["object", "export", "Ticket"],
            &["object", "history", "Ticket", "0", "--json"],
            &["audit", "verify"],
        ];
        reads.map(|read| succeeded(&mut cluster.at(node, "alice", read)))
    };
    let first = state(0);
    assert_eq!((first[0].lines().count(), first[1].matches("\"By\"").count()), (6, 14));
    assert!(first[1].len() > 3 << 20 && (1..4).all(|node| state(node) == first));
}
