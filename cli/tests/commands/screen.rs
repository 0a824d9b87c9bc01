//! A command on a pseudo-terminal of its own, with a keyboard to press and a screen to read.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

/// Only a command that hangs is silent for so long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Screen {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Screen {
    /// The terminal controls the command, so `\x03` is a real Ctrl-C.
    #[allow(unsafe_code)]
    pub fn start(mut command: Command) -> Screen {
        let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
        let name = pty::ptsname(&screen, Vec::new()).unwrap();
        let device = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let copy = || device.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(copy()).stdout(copy()).stderr(copy());
        let take_control =
            move || Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(&device))?);
        // SAFETY: it makes two system calls, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(take_control) }.spawn().unwrap();
        let (keyboard, (sender, output)) = (File::from(screen), channel());
        let (mut screen, mut buffer) = (keyboard.try_clone().unwrap(), [0; 4096]);
        // Reading ends with an error once the command has closed its end.
        thread::spawn(move || {
            while screen.read(&mut buffer).is_ok_and(|n| n > 0 && sender.send(buffer[..n].to_vec()).is_ok()) {}
        });
        Screen { child, keyboard, output, unread: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// What is shown from the end of the last such text to the end of this one.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        loop {
            if let Some(start) = self.unread.windows(text.len()).position(|part| part == text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..start + text.len()).collect()).unwrap();
            }
            assert!(self.read(), "it ended without {text:?}, after {:?}", String::from_utf8_lossy(&self.unread));
        }
    }

    /// Waits for the command's end, and gives the rest of what it showed.
    #[track_caller]
    pub fn finish(mut self) -> (ExitStatus, String) {
        while self.read() {}
        (self.child.wait().unwrap(), String::from_utf8(std::mem::take(&mut self.unread)).unwrap())
    }

    #[track_caller]
    fn read(&mut self) -> bool {
        match self.output.recv_timeout(PATIENCE) {
            Ok(bytes) => self.unread.extend(bytes),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("it hangs after {:?}", String::from_utf8_lossy(&self.unread)),
        }
        true
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
