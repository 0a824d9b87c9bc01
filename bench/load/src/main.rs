//! Puts one load on a running Argot or etcd, and prints one figure. It is apart from `xtask`, as it must be optimised.
//!
//! Both stores get the same scripts through the same gRPC client, from one thread, on a connection for each client.

mod argot;
mod delay;
mod etcd;
mod grpc;
mod loads;
mod scripts;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use argot::Argot;
use clap::{Parser, Subcommand};
use etcd::Etcd;
use loads::Store;
use scripts::Scripts;

/// The server's, so that the compiler alone is as fast as it is there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    /// The URLs of the nodes that the clients are spread over
    #[arg(long, value_delimiter = ',')]
    nodes: Vec<String>,
    /// An admin's token. Without one, the nodes are etcd's
    #[arg(long)]
    token: Option<String>,
    /// A generated code base, which the scripts are cut from
    #[arg(long, default_value = ".")]
    corpus: PathBuf,
    /// The size of a script
    #[arg(long, default_value_t = 1000)]
    bytes: usize,
    #[command(subcommand)]
    load: Load,
}

#[derive(Subcommand)]
enum Load {
    /// Durable writes of new scripts, per second
    Write { count: usize },
    /// Linearizable reads of a script, per second
    Read { count: usize },
    /// Linearizable answers to whether a script has changed, per second
    Poll { count: usize },
    /// From a release at the first node until all watchers of another node have it, in ms at the 99th percentile
    Notify { node: String, watchers: usize, releases: usize },
    /// The longest time without an acknowledged write, in ms
    Pause { seconds: u64 },
    /// Until all of so many workers, which start at once, have the closure of an entry of prod, in ms
    Crowd { entry: String, workers: usize },
    /// Scripts that the compiler alone takes per second, on all cores
    Compile { count: usize },
    /// Forwards connections for ever, and delays what they carry by so many ms each way
    Delay { listen: SocketAddr, to: SocketAddr, delay_ms: u64 },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let figure = match (&arguments.load, &arguments.token) {
        (&Load::Delay { listen, to, delay_ms }, _) => {
            return delay::forward(listen, to, Duration::from_millis(delay_ms)).await;
        }
        (Load::Compile { count }, _) => Scripts::cut(&arguments.corpus, arguments.bytes)?.compile(*count),
        (Load::Crowd { entry, workers }, Some(token)) => {
            argot::crowd(loads::clients(&arguments.nodes, *workers, Argot::connector(token)).await?, entry).await?
        }
        (_, Some(token)) => measure(&arguments, Argot::connector(token)).await?,
        (_, None) => measure(&arguments, Etcd::connect).await?,
    };
    println!("{figure}");
    Ok(())
}

async fn measure<S: Store>(arguments: &Arguments, connect: impl AsyncFn(&str) -> Result<S>) -> Result<f64> {
    let (nodes, scripts) = (&arguments.nodes, Scripts::cut(&arguments.corpus, arguments.bytes)?);
    let clients = async |nodes, count| loads::clients(nodes, count, &connect).await;
    match arguments.load {
        Load::Write { count } => loads::write(clients(nodes, loads::CLIENTS).await?, &scripts, count).await,
        Load::Read { count } => loads::read(clients(nodes, loads::CLIENTS).await?, &scripts, count).await,
        Load::Poll { count } => loads::poll(clients(nodes, loads::CLIENTS).await?, &scripts, count).await,
        Load::Notify { ref node, watchers, releases } => {
            let watchers = clients(std::slice::from_ref(node), watchers).await?;
            loads::notify(connect(&nodes[0]).await?, watchers, &scripts, releases).await
        }
        Load::Pause { seconds } => {
            loads::pause(clients(nodes, nodes.len()).await?, &scripts, Duration::from_secs(seconds)).await
        }
        Load::Crowd { .. } | Load::Compile { .. } | Load::Delay { .. } => anyhow::bail!("that load is not for etcd"),
    }
}
