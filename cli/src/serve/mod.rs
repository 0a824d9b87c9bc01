//! `serve`: runs a server until it is told to stop.

mod arguments;
mod logs;

use std::os::unix::process::CommandExt;
use std::process::Command;

use argot_client::Settings;
use argot_server::{Server, Tls};
use argot_testing::Sandbox;
pub use arguments::Arguments;
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::{Failure, Outcome};
use crate::terminal::{hint, print};

/// The one line of standard output, which the server's address follows. The server is ready once it is printed.
pub const READY: &str = "Listening on ";

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
}

pub fn serve(arguments: Arguments) -> Outcome {
    crate::allocator::prepare_for_heavy_use();
    argot_server::keep_files_private();
    let arguments = arguments.with_file()?;
    let (data, options) = (arguments.data()?, arguments.options(Settings::from_environment()?.token)?);
    logs::start(arguments.log_level.unwrap_or_default(), arguments.log_format.unwrap_or_default());
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::to("start the server's threads"))?;
    let mut must_restart = false;
    let served = runtime.block_on(async {
        let signals = Signals::watch().map_err(Failure::to("watch for signals"))?;
        let started = Server::start_with(data, arguments.listen(), options).await;
        let server = started.map_err(|error| Failure::Request(error.to_string()))?;
        if let Some(file) = server.new_admin_token_file() {
            tracing::info!("created a new database; the admin's token is in {}", file.display());
        }
        tokio::spawn(announce(server.ready(), server.url()));
        let (tls, index_failed, must_restart) = (server.tls(), server.index_failed(), &mut must_restart);
        let stop = async move {
            tokio::select! {
                () = signals.stop(&tls) => drop(sd_notify::notify(&[NotifyState::Stopping])),
                () = index_failed => {
                    tracing::error!("the index is damaged; starting again to make it anew");
                    *must_restart = true;
                }
            }
        };
        Ok::<_, Failure>(server.run(Sandbox::new(&["sandbox"], arguments.test_limits()), stop).await)
    })?;
    if must_restart {
        // The same process, so whatever supervises it sees no failure, and the same program, even if its file was replaced.
        let mut again = Command::new("/proc/self/exe");
        return Err(Failure::to("start again")(again.arg0("argot").args(std::env::args_os().skip(1)).exec()));
    }
    served.map_err(Failure::to("go on serving"))
}

/// A server has work to do whether or not anyone reads its output.
async fn announce(ready: impl Future<Output = Result<(), argot_server::Error>>, url: String) {
    match ready.await {
        Ok(()) => {
            sd_notify::notify(&[NotifyState::Ready]).ok();
            print(format_args!("{READY}{url}")).ok();
            hint("A browser can open that address, and sign in with a token");
        }
        Err(error) => tracing::error!("{error}"),
    }
}

impl Signals {
    fn watch() -> std::io::Result<Signals> {
        let (interrupt, terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(Signals { interrupt, terminate, hangup: signal(SignalKind::hangup())? })
    }

    /// Ends at a signal to stop, and reads the certificates again at each SIGHUP until then.
    ///
    /// A second signal does nothing, as `timeout` and some supervisors send two.
    async fn stop(mut self, tls: &Tls) {
        loop {
            tokio::select! {
                _ = self.interrupt.recv() => return,
                _ = self.terminate.recv() => return,
                _ = self.hangup.recv() => tls.reload(),
            }
        }
    }
}
