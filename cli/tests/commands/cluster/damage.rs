//! Flipped bits on the nodes of a cluster, which mend each other.

use std::fs;
use std::path::PathBuf;

use argot_migrations::frame;

use super::Cluster;
use crate::fsck::{flip, flip_source, only_pack};
use crate::site::{failed, succeeded};

impl Cluster {
    fn file(&self, node: usize, name: &str) -> PathBuf {
        self.site.path(Cluster::folder(node)).join(name)
    }

    /// Afterwards a node has its scripts only in its one pack, which this gives.
    fn compact(&self, node: usize) -> PathBuf {
        succeeded(&mut self.at(node, "admin", &["cluster", "collect"]));
        only_pack(&self.file(node, ""))
    }
}

#[test]
fn nodes_mend_each_other_and_pass_no_damage_on() {
    let mut cluster = Cluster::found(3);
    cluster.release(1);
    cluster.join(1, &[]);
    cluster.release(2);
    let leader = cluster.leader().unwrap();
    let pack = cluster.compact(leader);
    flip_source(&pack, "Print(1);");
    flip(&cluster.file(leader, "packs/base"), 100, 0);
    cluster.join(2, &[]);
    assert!(succeeded(&mut cluster.at(2, "admin", &["fsck"])).starts_with("Node 3 is sound."));

    flip_source(&cluster.compact(2), "Print(2);");
    assert_eq!(succeeded(&mut cluster.at(2, "alice", &["cat", "prod:main"])), "Print(2);");

    let seed = std::env::var("ARGOT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    for (node, name) in [(0, "pack"), (2, "index/db"), (1, "commands.log")] {
        let path = if name == "pack" { cluster.compact(node) } else { cluster.file(node, name) };
        cluster.kill(node);
        let used_bytes = fs::read(&path).unwrap().iter().rposition(|byte| *byte != 0).unwrap() + 1;
        // The log's first frame, which cannot pass for a torn one.
        flip(
            &path,
            random.usize(..if name == "commands.log" { frame::HEADER_BYTES } else { used_bytes }),
            random.u8(..8),
        );
        if name == "commands.log" {
            assert!(failed(&mut cluster.serve(node, "", &[])).contains("`argot fsck --data data-1` says how"));
            let report = cluster.site.argot("", &["fsck", "--data", "data-1", "--mend"]).output().unwrap();
            assert!(report.status.code() == Some(1) && String::from_utf8_lossy(&report.stdout).contains("--join"));
            fs::remove_dir_all(cluster.site.path("data-1")).unwrap();
            cluster.join(node, &[]);
        } else {
            cluster.start(node, &[]);
        }
        let (admin, case) = (cluster.client_at(node, "admin"), format!("seed {seed}, {name}"));
        for revision in [1, 2] {
            let source = admin.source(&format!("prod@{revision}:main").parse().unwrap()).expect(&case);
            assert_eq!(source, format!("Print({revision});"), "{case}");
        }
        assert_eq!((admin.fsck(true).unwrap().unmended, admin.fsck(false).unwrap().damage), (0, vec![]), "{case}");
    }
}
