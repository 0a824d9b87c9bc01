//! The server's side of a sandbox: it starts a child, hands it tests and scripts, and tells why it died.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use argot_proto::v1::{LinkedScript, TestResult};
use argot_vm::{RunError, ScriptPath, TestLimits};

use crate::limits::{MAX_REPORT_BYTES, PATIENCE, SPARE_TIME, TURN};
use crate::wire::{self, News, Report, Setup, Test};
use crate::{Ran, failure};

/// How to start a child: this very program, even if its file has been replaced since.
pub struct Sandbox {
    arguments: Vec<String>,
    limits: TestLimits,
    /// The sockets of its children, until it is closed.
    sockets: Mutex<Option<Vec<Weak<UnixStream>>>>,
}

/// A confined process. It is killed when this is dropped, and when the thread that started it ends in any way.
pub struct Child {
    process: process::Child,
    socket: Arc<UnixStream>,
    /// When its turn began, unless it has ended.
    started: Option<Instant>,
}

impl Sandbox {
    /// Given `arguments`, this program must call [`serve_sandbox`](crate::serve_sandbox).
    pub fn new(arguments: &[&str], limits: TestLimits) -> Sandbox {
        let arguments = arguments.iter().map(ToString::to_string).collect();
        Sandbox { arguments, limits, sockets: Mutex::new(Some(Vec::new())) }
    }

    pub fn start(&self) -> io::Result<Child> {
        let (socket, theirs) = UnixStream::pair()?;
        let socket = self.register(socket)?;
        let patience = Some((self.limits.processor_time + SPARE_TIME) * PATIENCE);
        socket.set_read_timeout(patience)?;
        socket.set_write_timeout(patience)?;
        // In a group of its own, it is spared the Ctrl-C that begins the server's shutdown.
        let process = (Command::new("/proc/self/exe").arg0("argot").args(&self.arguments).env_clear())
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut child = Child { process, socket, started: None };
        let (time, memory_bytes) = (self.limits.processor_time, self.limits.memory_bytes as u64);
        let setup = Setup { processor_microseconds: time.as_micros() as u64, memory_bytes };
        match wire::send(&child.socket, &setup).and_then(|()| child.hear()) {
            Ok(News::Confined(())) => child.started = Some(Instant::now()),
            Ok(_) => return Err(out_of_turn()),
            Err(error) if error.kind() == ErrorKind::Other => return Err(error),
            Err(_) => return Err(io::Error::other(format!("its process ended with {}", child.end()?))),
        }
        Ok(child)
    }

    /// Makes every test that is running end with an error, and starts no more children.
    pub fn close(&self) {
        let sockets = self.sockets.lock().unwrap_or_else(PoisonError::into_inner).take();
        for socket in sockets.iter().flatten().filter_map(Weak::upgrade) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    fn register(&self, socket: UnixStream) -> io::Result<Arc<UnixStream>> {
        let (socket, mut sockets) = (Arc::new(socket), self.sockets.lock().unwrap_or_else(PoisonError::into_inner));
        let sockets = sockets.as_mut().ok_or_else(|| io::Error::other("the server is stopping"))?;
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.push(Arc::downgrade(&socket));
        Ok(socket)
    }
}

impl Child {
    /// Whether it takes another test.
    pub fn is_fresh(&self) -> bool {
        self.started.is_some_and(|started| started.elapsed() < TURN)
    }

    /// `supply` gives a script by its key. An error is the server's trouble, and says nothing of the test.
    pub fn run(
        &mut self,
        script: &ScriptPath,
        name: &str,
        supply: impl Fn(&str) -> io::Result<LinkedScript>,
    ) -> io::Result<Ran> {
        let ran = self.converse(Test { path: script.to_string(), name: name.into() }, supply);
        Ok(ran.or_else(|error| self.explain(error))?.named(script, name))
    }

    fn converse(&self, test: Test, supply: impl Fn(&str) -> io::Result<LinkedScript>) -> io::Result<Ran> {
        wire::send(&self.socket, &test)?;
        loop {
            match self.hear()? {
                News::Needs(key) => wire::send(&self.socket, &supply(&key).map_err(io::Error::other)?)?,
                News::Conclusive(result) => return Ok(Ran { result, is_conclusive: true }),
                News::Doubtful(result) => return Ok(Ran { result, is_conclusive: false }),
                News::Confined(()) | News::Trouble(_) => return Err(out_of_turn()),
            }
        }
    }

    fn hear(&self) -> io::Result<News> {
        match wire::receive::<Report>(&self.socket, MAX_REPORT_BYTES)?.news.ok_or_else(out_of_turn)? {
            News::Trouble(trouble) => Err(io::Error::other(trouble)),
            news => Ok(news),
        }
    }

    /// A child that the kernel stopped at a limit, or that crashed, has failed its test. One that was killed has not.
    fn explain(&mut self, error: io::Error) -> io::Result<Ran> {
        let status = self.end()?;
        let (kind, message) = match (error.kind(), status.signal()) {
            (ErrorKind::Other, _) => return Err(error),
            (ErrorKind::WouldBlock, _) => return Err(io::Error::other("the machine gave the test no time to run")),
            (_, Some(libc::SIGXCPU)) => ("Time", "the script ran past its time limit".into()),
            (_, Some(libc::SIGABRT | libc::SIGSEGV | libc::SIGBUS | libc::SIGILL)) => {
                ("Crash", format!("the test ended its process, perhaps for lack of memory, with {status}"))
            }
            _ => return Err(io::Error::other(format!("the test's process ended with {status}"))),
        };
        let failure = Some(failure(RunError { kind: kind.into(), message, ..RunError::default() }));
        Ok(Ran { result: TestResult { failure, ..TestResult::default() }, is_conclusive: false })
    }

    fn end(&mut self) -> io::Result<process::ExitStatus> {
        self.started = None;
        self.process.kill()?;
        self.process.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end().ok();
    }
}

fn out_of_turn() -> io::Error {
    io::Error::other("the test's process spoke out of turn")
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::time::Duration;

    use argot_proto::v1::Blob;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(300);

    fn start() -> Child {
        let limits = TestLimits { processor_time: LIMIT, ..TestLimits::default() };
        Sandbox::new(&["--ignored", "--exact", "sandbox::tests::be_a_sandbox"], limits).start().unwrap()
    }

    fn run(supply: impl Fn(&str) -> io::Result<LinkedScript>) -> io::Result<Ran> {
        start().run(&ScriptPath::parse("main").unwrap(), "Test It", supply)
    }

    #[test]
    #[ignore = "the other tests start this as their child"]
    fn be_a_sandbox() {
        if std::env::args().next().is_some_and(|name| name == "argot") {
            crate::serve_sandbox()
        }
    }

    #[test]
    fn waiting_does_not_count_against_a_test() {
        let unit = argot_vm::compile("Test It = Func() { For(I = 0; I < 5000; I++) {} };").unwrap();
        let ran = run(|path| {
            std::thread::sleep(2 * LIMIT);
            let [code, lines] = [&unit.code, &unit.lines].map(|part| Some(Blob::compress(part)));
            Ok(LinkedScript { path: path.into(), code, lines, ..LinkedScript::default() })
        });
        assert_eq!(ran.unwrap().result.failure, None);
    }

    #[test]
    fn a_script_that_the_server_cannot_supply_gives_no_result() {
        assert_eq!(run(|_| Err(io::Error::other("the disk failed"))).unwrap_err().to_string(), "the disk failed");
        assert!(run(|_| Ok(LinkedScript::default())).is_err());
    }

    #[test]
    fn a_child_closes_what_the_server_had_inherited() {
        // Unlike what Rust opens, this copy outlives the start of another program.
        let inherited = rustix::io::dup(std::fs::File::open("Cargo.toml").unwrap()).unwrap();
        let child = start();
        let held = std::fs::read_link(format!("/proc/{}/fd/{}", child.process.id(), inherited.as_raw_fd()));
        assert!(!held.is_ok_and(|file| file.ends_with("Cargo.toml")));
    }
}
