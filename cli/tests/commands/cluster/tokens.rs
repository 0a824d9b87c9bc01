//! A token that ends at one node ends at all.

use super::Cluster;
use crate::site::{failed, succeeded};

#[test]
fn a_revocation_ends_the_watches_at_every_node_and_no_log_holds_a_token() {
    let mut cluster = Cluster::found(3);
    cluster.join(1, &[]);
    cluster.join(2, &["--replica"]);
    let mut watches = [0, 1, 2].map(|node| cluster.client_at(node, "alice").watch(None));
    assert!(watches.iter_mut().all(|watch| watch.next().unwrap().is_ok()));
    let id = cluster.site.client("alice").who_am_i().unwrap().token.unwrap().id;
    succeeded(&mut cluster.at(1, "admin", &["token", "revoke", &id]));
    cluster.site.write("work/main.argot", "1;");
    for (node, mut watch) in watches.into_iter().enumerate() {
        assert!(watch.next().unwrap().unwrap_err().to_string().contains("has been revoked"));
        assert!(failed(&mut cluster.at(node, "alice", &["push", "work"])).contains("has been revoked"));
    }
    let recovered = succeeded(&mut cluster.at(2, "", &["token", "recover", "--data", "data-2"]));
    cluster.site.tokens.insert("recovered", recovered);
    succeeded(&mut cluster.at(0, "recovered", &["user", "list"]));
    let logs =
        [0, 1, 2].map(|node| std::fs::read_to_string(cluster.site.path(format!("log-{node}"))).unwrap()).concat();
    assert!(cluster.site.tokens.values().all(|token| !logs.contains(token.trim())));
}
