//! Clusters of real processes, each behind a wire that a test can cut.

mod backups;
mod damage;
mod faults;
mod membership;
mod objects;
mod operating;
pub mod power;
mod tokens;
mod upgrade;
mod wire;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use argot_client::messages::node::Role;
use argot_client::{Client, Settings};
use wire::Wires;

use crate::site::{ARGOT, Site, succeeded};

/// Nodes are numbered from 0 here. The site's commands go to all of them.
struct Cluster {
    site: Site,
    /// What a node is started as.
    program: PathBuf,
    wires: Arc<Wires>,
    processes: Vec<Option<Child>>,
    _turn: MutexGuard<'static, ()>,
}

/// One cluster is as much as a small machine can run without starving its heartbeats.
static TURN: Mutex<()> = Mutex::new(());

impl Cluster {
    /// A lone server with its users, and wires for some more.
    fn found(size: usize) -> Cluster {
        Cluster::found_at(Site::without_server(), size)
    }

    /// Its nodes speak TLS if the site has an authority.
    fn found_at(site: Site, size: usize) -> Cluster {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let processes = (0..size).map(|_| None).collect();
        let mut cluster = Cluster { site, program: ARGOT.into(), wires: Wires::lay(size), processes, _turn };
        cluster.site.address = (0..size).map(|node| cluster.url(node)).collect::<Vec<_>>().join(",");
        cluster.start(0, &[]);
        cluster.site.add_users();
        cluster
    }

    fn of_three(size: usize) -> Cluster {
        let mut cluster = Cluster::found(size);
        cluster.join(1, &[]);
        cluster.join(2, &[]);
        cluster
    }

    fn url(&self, node: usize) -> String {
        format!("{}://{}", if self.site.ca.is_some() { "https" } else { "http" }, self.wires.address(node))
    }

    fn folder(node: usize) -> String {
        if node == 0 { "data".into() } else { format!("data-{node}") }
    }

    fn serve(&self, node: usize, user: &str, flags: &[&str]) -> Command {
        fs::create_dir_all(self.copies(node)).unwrap();
        let mut serve = self.site.command("sh", user);
        serve.env("LD_PRELOAD", &*power::RECORDER).env("ARGOT_SYNCED", self.copies(node));
        // Without its signal, a limit on the size of files fails writes as a full disk does.
        serve.args(["-c", "trap '' XFSZ; exec \"$0\" \"$@\""]).arg(&self.program);
        serve.args(["serve", "--listen", "127.0.0.1:0", "--data", &Cluster::folder(node)]);
        serve.args(["--advertise", &self.wires.address(node).to_string()]).args(flags);
        self.site.ca.iter().for_each(|ca| _ = serve.args(crate::tls::TLS).arg("--ca").arg(ca));
        serve
    }

    /// Through whichever node runs.
    fn join(&mut self, node: usize, flags: &[&str]) {
        let through = self.url(self.processes.iter().rposition(Option::is_some).unwrap());
        self.start(node, &[&["--join", &through], flags].concat());
    }

    fn start(&mut self, node: usize, flags: &[&str]) {
        let log = self.site.path(format!("log-{node}"));
        let mut serve = self.serve(node, if flags.is_empty() { "" } else { "admin" }, flags);
        let errors = File::options().create(true).append(true).open(&log).unwrap();
        let process = self.processes[node].insert(serve.stdout(Stdio::piped()).stderr(errors).spawn().unwrap());
        self.wires.plug(node, Some(process.id()));
        let ready = BufReader::new(process.stdout.take().unwrap()).lines().next();
        assert!(ready.is_some(), "node {node} did not start: {}", fs::read_to_string(log).unwrap());
    }

    fn kill(&mut self, node: usize) {
        self.wires.plug(node, None);
        if let Some(mut process) = self.processes[node].take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    fn signal(&self, node: usize, signal: &str) {
        succeeded(
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.processes[node].as_ref().unwrap().id())]),
        );
    }

    /// A command that goes to one node alone.
    fn at(&self, node: usize, user: &str, arguments: &[&str]) -> Command {
        let mut command = self.site.argot(user, arguments);
        command.env("ARGOT_SERVER", self.url(node));
        command
    }

    fn get(&self, node: usize, path: &str) -> String {
        let mut site = self.site.twin();
        site.address = self.url(node);
        site.http(&format!("GET {path}"), &format!("Authorization: Bearer {}\r\n", site.tokens["alice"]), "")
    }

    fn client_at(&self, node: usize, user: &str) -> Client {
        let (token, cache) = (Some(self.site.tokens[user].clone()), Some(self.site.path("cache")));
        Client::new(Settings { server: Some(self.url(node)), token, ca: self.site.ca.clone(), cache, cache_mib: None })
            .unwrap()
    }

    fn leader(&self) -> Option<usize> {
        let leader = self.site.client("admin").nodes().ok()?.into_iter().find(|node| node.role() == Role::Leader)?;
        (0..self.processes.len()).find(|node| self.wires.address(*node).to_string() == leader.address)
    }

    /// Makes `prod:main` print this.
    fn release(&self, value: u32) {
        self.site.write("work/main.argot", format!("Print({value});"));
        self.site.promote();
    }

    #[track_caller]
    fn assert_runs(&self, node: usize, output: &str) {
        assert_eq!(succeeded(&mut self.at(node, "grid", &["run", "prod:main"])), output);
    }

    /// All that a node holds, as far as commands show it.
    fn state(&self, node: usize) -> String {
        let listings: [&[&str]; 4] = [
            &["ls", "--json"],
            &["ls", "dev/alice", "--json"],
            &["review", "list", "--all", "--json"],
            &["audit", "verify"],
        ];
        listings.map(|listing| succeeded(&mut self.at(node, "admin", listing))).concat()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for node in 0..self.processes.len() {
            self.kill(node);
            if std::thread::panicking() {
                eprintln!(
                    "node {node}:\n{}",
                    fs::read_to_string(self.site.path(format!("log-{node}"))).unwrap_or_default()
                );
            }
        }
    }
}
