//! A proxy in front of each node, at an address that outlasts its restarts. It can hold back all that passes between one
//! node and the others, while clients still reach every node. Linux tells it whose sockets are whose.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::Duration;

pub struct Wires {
    addresses: Vec<SocketAddr>,
    processes: Mutex<Vec<Option<u32>>>,
    isolated: Mutex<Option<usize>>,
}

impl Wires {
    pub fn lay(size: usize) -> Arc<Wires> {
        let listeners: Vec<_> = (0..size).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let addresses = listeners.iter().map(|listener| listener.local_addr().unwrap()).collect();
        let wires = Arc::new(Wires { addresses, processes: Mutex::new(vec![None; size]), isolated: Mutex::new(None) });
        for (node, listener) in listeners.into_iter().enumerate() {
            let wires = wires.clone();
            spawn(move || listener.incoming().flatten().for_each(|caller| _ = wires.connect(node, caller)));
        }
        wires
    }

    pub fn address(&self, node: usize) -> SocketAddr {
        self.addresses[node]
    }

    pub fn plug(&self, node: usize, process: Option<u32>) {
        self.processes.lock().unwrap()[node] = process;
    }

    pub fn isolate(&self, node: Option<usize>) {
        *self.isolated.lock().unwrap() = node;
    }

    fn connect(self: &Arc<Self>, node: usize, caller: TcpStream) -> Option<()> {
        let processes = self.processes.lock().unwrap().clone();
        processes[node]?;
        let sockets = fs::read_to_string("/proc/net/tcp").ok()?;
        let ports = |process: &Option<u32>| process.map(|process| ports(&sockets, process)).unwrap_or_default();
        let (port, _) = ports(&processes[node]).into_iter().find(|(_, remote)| *remote == 0)?;
        let ends = (caller.peer_addr().ok()?.port(), self.addresses[node].port());
        let from = processes.iter().position(|process| ports(process).contains(&ends));
        let callee = TcpStream::connect(("127.0.0.1", port)).ok()?;
        for (input, output) in [(caller.try_clone().ok()?, callee.try_clone().ok()?), (callee, caller)] {
            let wires = self.clone();
            let is_cut = move || {
                let isolated = *wires.isolated.lock().unwrap();
                from.is_some_and(|from| (isolated == Some(from)) != (isolated == Some(node)))
            };
            spawn(move || carry(input, output, is_cut));
        }
        Some(())
    }
}

/// What a cut holds back arrives late, as on a real network.
fn carry(mut input: TcpStream, mut output: TcpStream, is_cut: impl Fn() -> bool) {
    let mut buffer = vec![0; 1 << 16];
    output.set_nodelay(true).ok();
    loop {
        let size = input.read(&mut buffer).unwrap_or(0);
        while is_cut() {
            sleep(Duration::from_millis(10));
        }
        if size == 0 || output.write_all(&buffer[..size]).is_err() {
            return drop(output.shutdown(Shutdown::Both));
        }
    }
}

/// The local and remote port of each of a process's sockets.
fn ports(sockets: &str, process: u32) -> Vec<(u16, u16)> {
    let files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let own: Vec<_> = files.filter_map(|file| fs::read_link(file.path()).ok()).collect();
    let port = |address: &str| u16::from_str_radix(address.rsplit(':').next()?, 16).ok();
    let rows = sockets.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[9] != "0" && own.contains(&format!("socket:[{}]", row[9]).into()))
        .filter_map(|row| port(row[1]).zip(port(row[2])))
        .collect()
}
