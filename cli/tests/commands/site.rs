//! A temporary folder with a running server and its users, driven through the real binary.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use argot_client::{Client, Settings};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const ARGOT: &str = env!("CARGO_BIN_EXE_argot");

/// Binding a port below 1024 takes privilege, so no other test can be listening here.
pub const DEAD_SERVER: &str = "http://127.0.0.1:1";

pub const SERVE: [&str; 5] = ["serve", "--data", "data", "--listen", "127.0.0.1:0"];

pub struct Site {
    pub address: String,
    pub tokens: HashMap<&'static str, String>,
    /// The authority that commands and clients trust.
    pub ca: Option<PathBuf>,
    server: Option<Child>,
    folder: Arc<TempDir>,
}

impl Site {
    pub fn without_server() -> Site {
        Site {
            address: DEAD_SERVER.into(),
            tokens: HashMap::new(),
            ca: None,
            server: None,
            folder: TempDir::new().unwrap().into(),
        }
    }

    /// The same folder and users, for another thread.
    pub fn twin(&self) -> Site {
        Site {
            address: self.address.clone(),
            tokens: self.tokens.clone(),
            ca: self.ca.clone(),
            server: None,
            folder: self.folder.clone(),
        }
    }

    pub fn start() -> Site {
        let mut site = Site::without_server();
        site.start_server();
        site.add_users();
        site
    }

    pub fn add_users(&mut self) {
        self.tokens.insert("admin", fs::read_to_string(self.path("data/admin.token")).unwrap());
        for (name, role) in [("alice", "developer"), ("bob", "developer"), ("rae", "reviewer"), ("grid", "worker")] {
            let token = self.ok("admin", &["user", "add", name, "--role", role]);
            self.tokens.insert(name, token);
        }
    }

    /// Starts on a new port, as another test may have taken the old one.
    pub fn start_server(&mut self) {
        self.start_with(self.argot("", &SERVE).stderr(Stdio::null()));
    }

    /// With more options, and with what it logs in [`Site::log`].
    pub fn start_logged(&mut self, flags: &[&str]) {
        self.start_with(self.argot("", &SERVE).args(flags).stderr(self.new_log()));
    }

    pub fn start_with(&mut self, serve: &mut Command) {
        let mut server = serve.stdout(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(server.stdout.take().unwrap()).lines().next();
        self.server = Some(server);
        self.address = ready.expect("the server starts").unwrap().replace("Listening on ", "");
    }

    pub fn new_log(&self) -> fs::File {
        fs::File::create(self.path("log")).unwrap()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap()).into_owned()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.server.as_ref().unwrap()), signal).unwrap();
    }

    /// As its operator would.
    pub fn stop_server(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.server.take().unwrap().wait().unwrap().success());
    }

    /// As `kill -9` does.
    pub fn kill_server(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    pub fn server_id(&self) -> u32 {
        self.server.as_ref().map_or(0, Child::id)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A command in this site's folder, with `user`'s token, and out of reach of the real home folder.
    pub fn command(&self, program: impl AsRef<Path>, user: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path("")).stdin(Stdio::null());
        command
            .env("HOME", self.path("home"))
            .env_remove("XDG_CONFIG_HOME")
            .env_remove("XDG_STATE_HOME")
            .env_remove("ARGOT_CACHE_MIB");
        command.env("ARGOT_SERVER", &self.address).env("ARGOT_CACHE", self.path("cache"));
        command.env("ARGOT_CA", self.ca.clone().unwrap_or_default());
        command.env("ARGOT_TOKEN", self.tokens.get(user).map_or("", |token| token.trim()));
        command
    }

    pub fn argot(&self, user: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(ARGOT, user);
        command.args(arguments);
        command
    }

    /// The trimmed standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, user: &str, arguments: &[&str]) -> String {
        succeeded(&mut self.argot(user, arguments))
    }

    pub fn client(&self, user: &str) -> Client {
        let (server, token) = (Some(self.address.clone()), Some(self.tokens[user].clone()));
        Client::new(Settings { server, token, ca: self.ca.clone(), cache: Some(self.path("cache")), cache_mib: None })
            .unwrap()
    }

    /// Takes the folder `work` all the way to prod.
    pub fn promote(&self) {
        self.ok("alice", &["push", "work", "--delete"]);
        let review = self.ok("alice", &["review", "open", "-m", "A change"]);
        self.ok("rae", &["review", "approve", &review]);
        self.ok("alice", &["review", "promote", &review]);
    }

    /// Writes `work/main.argot`, which prints the sum of the values of `count` libraries. Each starts as 1.
    pub fn write_program(&self, count: usize) {
        let links = (0..count).map(|n| format!("L{n} = Link(\"lib/s{n}\"); Total += L{n}.Value();\n"));
        self.write("work/main.argot", format!("Total = 0;\n{}Print(Total);", links.collect::<String>()));
        (0..count).for_each(|n| self.write_library(n, 1));
    }

    pub fn write_library(&self, number: usize, value: i64) {
        self.write(
            format!("work/lib/s{number}.argot"),
            format!("Value = Func() {{ Size(\"s{number}\") * 0 + {value} }};"),
        );
    }

    /// The cache's heads and layers, with their content.
    pub fn cache_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = fs::read_dir(self.path("cache/images-1")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|file| !file.ends_with("tally")).map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    }

    /// The size of the layers that `action` adds to the cache.
    pub fn layer_bytes_written(&self, action: impl FnOnce()) -> usize {
        let before = self.cache_files();
        action();
        let is_new_layer = |file: &PathBuf| !before.contains_key(file) && file.to_string_lossy().contains("/layer-");
        self.cache_files().iter().filter(|(file, _)| is_new_layer(file)).map(|(_, bytes)| bytes.len()).sum()
    }

    /// Calls `check` once for each way to damage the cache: a file lost, cut short, or with a bit flipped. `step` apart,
    /// the flips reach every part of every file.
    pub fn with_each_damage(&self, step: usize, mut check: impl FnMut(&str)) {
        let sound = self.cache_files();
        assert!(!sound.is_empty());
        for (file, bytes) in &sound {
            let flipped = (0..bytes.len()).step_by(step).map(|at| {
                let mut bytes = bytes.clone();
                bytes[at] ^= 1 << (at % 8);
                (format!("flipped at {at}"), Some(bytes))
            });
            let cut =
                [0, bytes.len() / 2, bytes.len() - 1].map(|at| (format!("cut at {at}"), Some(bytes[..at].to_vec())));
            for (damage, content) in flipped.chain(cut).chain([("lost".into(), None)]) {
                fs::remove_dir_all(self.path("cache")).unwrap();
                sound.iter().filter(|(other, _)| *other != file).for_each(|(other, bytes)| self.write(other, bytes));
                content.into_iter().for_each(|content| self.write(file, content));
                check(&format!("{} {damage}", file.display()));
            }
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.kill_server();
    }
}

#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to hold");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn succeeded(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap().trim().to_owned()
}

/// The standard error of a command that must exit with 1, and print no result.
#[track_caller]
pub fn failed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert_eq!((status.code(), String::from_utf8_lossy(&stdout).as_ref()), (Some(1), ""));
    String::from_utf8(stderr).unwrap()
}
