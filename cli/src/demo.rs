//! `demo`: takes the example library from a folder to a worker. Every command that it shows is run, by this binary,
//! against a real server in a temporary folder.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::failure::{Failure, Outcome};
use crate::serve::READY;
use crate::terminal::print;

macro_rules! example {
    ($($file:literal),*) => { [$((concat!("pricing/", $file), include_str!(concat!("../../examples/pricing/", $file)))),*] };
}

const LIBRARY: [(&str, &str); 5] =
    example!("argot.toml", "lib/bonds.argot", "lib/curves.argot", "risk/eod.argot", "risk/live.argot");

pub fn demo() -> Outcome {
    print("# Start a server. Its first start writes the admin's token.")?;
    print("$ argot serve --data data --listen 127.0.0.1:0 &")?;
    let mut demo = Demo::start().map_err(Failure::to("start the demo"))?;
    print(format_args!("{READY}{}", demo.address))?;

    print("\n# The admin adds a developer, a reviewer and a worker. Each command prints a token.")?;
    for (name, role) in [("alice", "developer"), ("rae", "reviewer"), ("grid", "worker")] {
        let token = demo.run("admin", &["user", "add", name, "--role", role])?;
        demo.tokens.insert(name, token);
    }

    print("\n# Alice pushes a pricing library to her own database, and proposes it for prod.")?;
    demo.run("alice", &["push", "pricing"])?;
    let review = demo.run("alice", &["review", "open", "-m", "Add the pricing library"])?;
    print("\n# Nothing reaches prod without a reviewer's approval.")?;
    demo.step("alice", &["review", "promote", &review], false)?;
    let first_revision = demo.approve_and_promote(&review)?;

    print("\n# A worker fetches the compiled scripts, and runs them.")?;
    demo.run("grid", &["run", "prod:risk/eod"])?;

    print("\n# Alice edits pricing/lib/curves.argot. This time Rae reads the diff first.")?;
    demo.edit("pricing/lib/curves.argot", "Years / 5.0", "Years / 3.0").map_err(Failure::to("edit the example"))?;
    demo.run("alice", &["push", "pricing"])?;
    let review = demo.run("alice", &["review", "open", "-m", "Reach the long rate sooner"])?;
    demo.run("rae", &["review", "show", &review])?;
    demo.approve_and_promote(&review)?;

    print("\n# The worker's next start fetches that one script. Every past revision still runs.")?;
    demo.run("grid", &["run", "prod:risk/eod"])?;
    demo.run("grid", &["run", &format!("prod@{first_revision}:risk/eod")])?;
    print("\n# The server and its folder are now removed. The README shows the same steps by hand.")
}

struct Demo {
    binary: PathBuf,
    server: Child,
    folder: TempDir,
    address: String,
    tokens: HashMap<&'static str, String>,
}

impl Demo {
    fn start() -> io::Result<Demo> {
        let (binary, folder) = (std::env::current_exe()?, tempfile::Builder::new().prefix("argot-demo-").tempdir()?);
        for (file, text) in LIBRARY {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text)?;
        }
        let mut serve = Command::new(&binary);
        serve.args(["serve", "--data", "data", "--listen", "127.0.0.1:0"]).current_dir(&folder);
        let server = serve.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut demo = Demo { binary, server, folder, address: String::new(), tokens: HashMap::new() };

        let ready = demo.server.stdout.take().and_then(|output| BufReader::new(output).lines().next()).transpose()?;
        let Some(address) = ready.as_deref().and_then(|line| line.strip_prefix(READY)) else {
            let errors = demo.server.stderr.take().map(io::read_to_string).transpose()?;
            return Err(io::Error::other(errors.unwrap_or_default()));
        };
        demo.address = address.to_owned();
        demo.tokens.insert("admin", fs::read_to_string(demo.folder.path().join("data/admin.token"))?);
        Ok(demo)
    }

    fn approve_and_promote(&self, review: &str) -> Outcome<String> {
        self.run("rae", &["review", "approve", review])?;
        self.run("alice", &["review", "promote", review])
    }

    fn edit(&self, file: &str, old: &str, new: &str) -> io::Result<()> {
        let path = self.folder.path().join(file);
        fs::write(&path, fs::read_to_string(&path)?.replace(old, new))
    }

    fn run(&self, user: &str, arguments: &[&str]) -> Outcome<String> {
        self.step(user, arguments, true)
    }

    /// Shows a command, runs it as `user`, shows what it printed, and gives its result.
    fn step(&self, user: &str, arguments: &[&str], should_succeed: bool) -> Outcome<String> {
        let quoted = |word: &&str| if word.contains(' ') { format!("\"{word}\"") } else { (*word).to_owned() };
        print(format_args!("{user}$ argot {}", arguments.iter().map(quoted).collect::<Vec<_>>().join(" ")))?;
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(&self.folder).env("ARGOT_CACHE", self.folder.path().join("cache"));
        command.env("ARGOT_SERVER", &self.address).env("ARGOT_TOKEN", &self.tokens[user]);
        let output = command.output().map_err(Failure::to("run the demo"))?;
        let (result, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        print(format!("{errors}{result}").trim_end())?;
        if output.status.success() != should_succeed {
            return Err(Failure::Request(format!("the demo's last command ended unexpectedly ({})", output.status)));
        }
        Ok(result.trim().to_owned())
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}
