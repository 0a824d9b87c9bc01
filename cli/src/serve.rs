//! `serve`: runs a server until it is told to stop.

use argot_client::Settings;
use argot_server::{Joining, Place, Server};
use argot_testing::Sandbox;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::arguments::Serve;
use crate::failure::{Failure, Outcome};
use crate::terminal::{hint, note, print};

/// The one line of standard output, which the server's address follows. The server is ready once it is printed.
pub const READY: &str = "Listening on ";

pub fn serve(arguments: &Serve) -> Outcome {
    crate::allocator::prepare_for_heavy_use();
    // openraft logs each failed call to a node that is down, many times a second. What stops it is logged as ours.
    let levels = Targets::new().with_default(LevelFilter::WARN).with_target("openraft", LevelFilter::OFF);
    // To report that a line could not be written, as on a full disk, it would write another and panic.
    tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false).finish().with(levels).init();
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::to("start the server's threads"))?;
    runtime.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::to("watch for signals"))?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Failure::to("watch for signals"))?;
        let token = Settings::from_environment()?.token;
        let joining = arguments.join.clone().map(|node| Joining { node, token, replica: arguments.replica });
        let place = Place { advertise: arguments.advertise.clone(), joining };
        let started = Server::start_at(&arguments.data, arguments.listen, place).await;
        let server = started.map_err(|error| Failure::Request(error.to_string()))?;
        if let Some(file) = server.new_admin_token_file() {
            note(format_args!("Created a new database. The admin's token is in {}", file.display()));
        }
        let (ready, address) = (server.ready(), server.address());
        tokio::spawn(async move {
            // A server has work to do whether or not anyone reads its output.
            match ready.await {
                Ok(()) => {
                    print(format_args!("{READY}http://{address}")).ok();
                    hint("A browser can open that address, and sign in with a token");
                }
                Err(error) => note(format_args!("error: {error}")),
            }
        });
        let stop = async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        server.run(Sandbox::new(&["sandbox"], arguments.limits.get()), stop).await.map_err(Failure::to("go on serving"))
    })
}
