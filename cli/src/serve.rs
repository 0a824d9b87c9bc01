//! `serve`: runs a server until it is told to stop.

use argot_server::Server;
use argot_testing::Sandbox;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::arguments::Serve;
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print};

/// The one line of standard output, which the server's address follows. The server is ready once it is printed.
pub const READY: &str = "Listening on ";

pub fn serve(arguments: &Serve) -> Outcome {
    // openraft warns of what is routine in an election.
    let levels = Targets::new().with_default(LevelFilter::WARN).with_target("openraft", LevelFilter::ERROR);
    tracing_subscriber::fmt().with_writer(std::io::stderr).finish().with(levels).init();
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::to("start the server's threads"))?;
    runtime.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::to("watch for signals"))?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Failure::to("watch for signals"))?;
        let started = Server::start(&arguments.data, arguments.listen).await;
        let server = started.map_err(|error| Failure::Request(error.to_string()))?;
        if let Some(file) = server.new_admin_token_file() {
            note(format_args!("Created a new database. The admin's token is in {}", file.display()));
        }
        // A server has work to do whether or not anyone reads its output.
        print(format_args!("{READY}http://{}", server.address())).ok();
        let stop = async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        server.run(Sandbox::new(&["sandbox"], arguments.limits.get()), stop).await.map_err(Failure::to("go on serving"))
    })
}
