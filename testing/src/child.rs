//! The child's side of a sandbox: it confines itself before it has seen any script, and then runs tests.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use argot_proto::MAX_RESPONSE_BYTES;
use argot_proto::v1::{Blob, LinkedScript};
use argot_vm::{LoadError, Script, ScriptPath, Scripts, TestLimits, Unit};

use crate::confine::{close_inherited_files, confine};
use crate::limits::KEPT_CODE_BYTES;
use crate::wire::{self, News, Report, Setup, Test};

/// All that the process which a [`Sandbox`](crate::Sandbox) starts has to do. It ends when the server hangs up.
pub fn serve_sandbox() -> ! {
    let closed = close_inherited_files();
    if let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() {
        let server = Arc::new(Server { socket: socket.into(), kept: Mutex::default() });
        let Err(error) = closed.and_then(|()| serve(&server));
        // If this fails too, nobody is left to tell.
        server.tell(News::Trouble(error.to_string())).ok();
    }
    std::process::exit(1)
}

fn serve(server: &Arc<Server>) -> io::Result<std::convert::Infallible> {
    let Setup { processor_microseconds, memory_bytes } = server.hear()?;
    let limits = TestLimits {
        processor_time: Duration::from_micros(processor_microseconds),
        memory_bytes: memory_bytes as usize,
    };
    confine(limits)?;
    server.tell(News::Confined(()))?;
    loop {
        let Test { path, name } = server.hear()?;
        let path = ScriptPath::parse(&path).map_err(io::Error::other)?;
        let ran = crate::run(server.clone(), &path, &name, limits).map_err(io::Error::other)?;
        server.tell(if ran.is_conclusive { News::Conclusive(ran.result) } else { News::Doubtful(ran.result) })?;
    }
}

struct Server {
    socket: UnixStream,
    /// Scripts by key, and their size.
    kept: Mutex<(HashMap<String, Script>, usize)>,
}

impl Server {
    fn tell(&self, news: News) -> io::Result<()> {
        wire::send(&self.socket, &Report { news: Some(news) })
    }

    fn hear<M: prost::Message + Default>(&self) -> io::Result<M> {
        wire::receive(&self.socket, MAX_RESPONSE_BYTES)
    }

    fn fetch(&self, key: &str) -> io::Result<Script> {
        self.tell(News::Needs(key.to_owned()))?;
        let LinkedScript { path, code, lines, .. } = self.hear()?;
        let plain = |part: Option<Blob>| part.unwrap_or_default().decode(MAX_RESPONSE_BYTES).map_err(io::Error::other);
        Ok(Script { path, unit: Unit { code: plain(code)?, lines: plain(lines)? } })
    }
}

impl Scripts for Server {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        let (scripts, bytes) = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(script) = scripts.get(key) {
            return Ok(script.clone());
        }
        let script = self.fetch(key).map_err(|error| LoadError(format!("cannot get {key}: {error}")))?;
        *bytes += script.unit.code.len() + script.unit.lines.len();
        if *bytes <= KEPT_CODE_BYTES {
            scripts.insert(key.to_owned(), script.clone());
        }
        Ok(script)
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        Err(LoadError(format!("a sandbox has only the bytecode of {key}")))
    }
}
