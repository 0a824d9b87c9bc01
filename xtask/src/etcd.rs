//! A cluster of etcd on loopback, with its default settings but for room to write in.

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::daemon::{Daemon, free_address};
use crate::peers::Found;
use crate::work_folder;

pub struct Etcd {
    /// The leader comes first, in both.
    pub urls: Vec<String>,
    pub nodes: Vec<Daemon>,
    _scratch: TempDir,
}

impl Etcd {
    pub fn start(etcd: &Found, size: usize) -> Result<Etcd> {
        let scratch = TempDir::new_in(work_folder())?;
        let urls = || (0..size).map(|_| Ok(format!("http://{}", free_address()?))).collect::<Result<Vec<_>>>();
        let (peers, mut urls, mut nodes) = (urls()?, urls()?, Vec::new());
        let members: Vec<_> = peers.iter().enumerate().map(|(node, url)| format!("n{node}={url}")).collect();
        for (node, (peer, url)) in peers.iter().zip(&urls).enumerate() {
            let job = etcd.job().inside(scratch.path()).args([
                format!("--name=n{node}"),
                format!("--initial-cluster={}", members.join(",")),
                format!("--listen-peer-urls={peer}"),
                format!("--initial-advertise-peer-urls={peer}"),
                format!("--listen-client-urls={url}"),
                format!("--advertise-client-urls={url}"),
                format!("--quota-backend-bytes={}", 8u64 << 30),
            ]);
            nodes.push(Daemon::spawn(job, scratch.path().join(format!("{node}.log")))?);
        }
        nodes.iter_mut().try_for_each(|node| node.wait_for("ready to serve client requests"))?;
        let leader = nodes.iter().position(|node| node.output().is_ok_and(|log| log.contains("became leader")));
        let leader = leader.context("etcd has no leader")?;
        urls.swap(0, leader);
        nodes.swap(0, leader);
        Ok(Etcd { urls, nodes, _scratch: scratch })
    }
}
