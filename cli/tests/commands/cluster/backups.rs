//! A backup of a cluster in use, and the cluster that grows from it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use argot_client::messages::watch_response::Kind;
use serde_json::Value;

use super::Cluster;
use crate::site::{failed, succeeded, until};

impl Cluster {
    /// Gives the pushes that had been acknowledged before the backup began. Each writes its number to two scripts.
    fn back_up_under_load(&self, node: usize) -> u32 {
        let (site, pushed, is_done) = (self.site.twin(), AtomicU32::new(0), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for turn in (1..200).take_while(|_| !is_done.load(SeqCst)) {
                    ["one", "two"].iter().for_each(|name| site.write(format!("bob/{name}.argot"), format!("{turn};")));
                    site.ok("bob", &["push", "bob"]);
                    pushed.store(turn, SeqCst);
                    if turn % 2 == 0 {
                        site.ok("admin", &["cluster", "collect", "--keep", "0s"]);
                    }
                }
            });
            until(|| pushed.load(SeqCst) > 1 || writer.is_finished());
            let before = pushed.load(SeqCst);
            let backed_up = self.at(node, "admin", &["backup", "backup"]).output().unwrap();
            is_done.store(true, SeqCst);
            assert!(backed_up.status.success(), "{backed_up:?}");
            before
        })
    }
}

#[test]
fn a_backup_from_any_node_is_restored_as_a_cluster_of_its_own() {
    let mut cluster = Cluster::found(3);
    cluster.join(1, &["--replica"]);
    cluster.release(1);
    cluster.assert_runs(1, "1");
    let pushed = cluster.back_up_under_load(1);
    assert_eq!(cluster.site.path("backup").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(failed(&mut cluster.site.argot("admin", &["backup", "backup"])).contains("is there already"));
    let anchor = cluster.site.ok("admin", &["audit", "verify"]);
    let mut watch = cluster.client_at(0, "grid").watch(None);
    assert_eq!(watch.next().unwrap().unwrap().kind(), Kind::Start);

    // The old history gets a revision 2, which the worker's cache holds. Its replica then goes on calling the same address.
    cluster.release(2);
    cluster.assert_runs(0, "2");
    assert_eq!(watch.next().unwrap().unwrap().kind(), Kind::Revision);
    cluster.kill(0);
    let restore = ["restore", "backup", "--data", "data"];
    assert!(failed(&mut cluster.site.argot("", &restore)).contains("not empty"));
    fs::remove_dir_all(cluster.site.path("data")).unwrap();
    assert!(cluster.site.ok("", &restore).starts_with("Restored revision 1 "));
    cluster.start(0, &[]);
    cluster.site.address = cluster.url(0);
    cluster.assert_runs(0, "1");
    assert_eq!(watch.find_map(Result::ok).unwrap().kind(), Kind::OtherHistory);

    let [one, two] = ["dev:one", "dev:two"].map(|script| cluster.site.ok("bob", &["cat", script]));
    assert!(one == two && one.trim_end_matches(';').parse::<u32>().unwrap() >= pushed, "{one} {two} {pushed}");
    let newest = cluster.site.ok("admin", &["audit", "log", "-n", "1"]);
    assert!(newest.contains("was restored from the backup that admin took"), "{newest}");
    cluster.site.ok("admin", &["audit", "verify", "--anchor", &anchor]);
    let revision: Value = serde_json::from_str(&cluster.site.ok("admin", &["revision", "1", "--json"])).unwrap();
    assert_eq!(revision["loads"][0]["user"], "grid");

    // The same folder, with the same edit, is pushed again: its record was of the old history.
    cluster.site.promote();
    cluster.start(2, &["--join", &cluster.url(0)]);
    cluster.assert_runs(2, "2");
    assert_eq!(cluster.site.client("admin").nodes().unwrap().len(), 2);
    let old = succeeded(&mut cluster.at(1, "admin", &["cluster", "status"]));
    assert!(old.lines().next().unwrap().ends_with("no answer"), "{old}");
    cluster.site.ok("admin", &["fsck"]);
}
