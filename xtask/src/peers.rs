//! Finds the runtimes that Argot is measured against, and installs those that are missing.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result};

use crate::job::Job;
use crate::work_folder;

pub struct Peer {
    name: &'static str,
    /// The usual name of its program.
    program: &'static str,
    version_flag: &'static str,
    /// An older one on PATH would flatter Argot, and is passed over.
    oldest: (u32, u32),
    source: Source,
}

pub struct Found {
    pub path: PathBuf,
    pub title: String,
}

enum Source {
    /// A package of conda-forge, and its program.
    Conda(&'static str, &'static str),
    /// A package of npm, and its program's path under `node_modules`.
    Npm(&'static str, &'static str),
}

pub const LUAJIT: Peer = Peer::new("LuaJIT", "luajit", "-v", (2, 1), Source::Conda("luajit", "luajit"));
pub const NODE: Peer = Peer::new("Node", "node", "--version", (26, 0), Source::Conda("nodejs", "node"));
pub const LUA: Peer = Peer::new("Lua", "lua5.4", "-v", (5, 4), Source::Conda("lua=5.4", "lua"));
pub const PYTHON: Peer = Peer::new("Python", "python3", "--version", (3, 11), Source::Conda("python", "python3"));
pub const GNU_TIME: Peer = Peer::new("Time", "time", "--version", (0, 0), Source::Conda("time", "time"));
pub const ETCD: Peer = Peer::new("etcd", "etcd", "--version", (3, 4), Source::Conda("etcd", "etcd"));
pub const HERMES: Peer = Peer::new("Hermes", "hermes", "--version", (0, 12), HERMES_PACKAGE);

const HERMES_PACKAGE: Source = Source::Npm("hermes-engine-cli", "hermes-engine-cli/linux64-bin/hermes");

impl Peer {
    pub fn find(&self) -> Result<Found> {
        let setting = format!("ARGOT_BENCH_{}", self.name.to_uppercase());
        let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|folder| folder.join(self.program))
            .find(|path| {
                self.version(path).is_ok_and(|version| major_and_minor(&version).unwrap_or_default() >= self.oldest)
            });
        let path = match env::var_os(&setting).map(PathBuf::from).or(on_path) {
            Some(path) => path::absolute(path)?,
            None => {
                self.install().with_context(|| format!("cannot install {}; set {setting} to its path", self.name))?
            }
        };
        Ok(Found { title: format!("{} {}", self.name, self.version(&path)?), path })
    }

    const fn new(
        name: &'static str,
        program: &'static str,
        flag: &'static str,
        oldest: (u32, u32),
        source: Source,
    ) -> Peer {
        Peer { name, program, version_flag: flag, oldest, source }
    }

    fn version(&self, path: &PathBuf) -> Result<String> {
        let text = Job::new(path).arg(self.version_flag).text()?;
        // Hermes first names the LLVM that it was built with.
        let own_text = text.split_once("Hermes release version").map_or(&*text, |(_, rest)| rest);
        let mut words = own_text.split_whitespace().map(|word| word.trim_start_matches('v'));
        Ok(words.find(|word| major_and_minor(word).is_some()).unwrap_or("of unknown version").into())
    }

    fn install(&self) -> Result<PathBuf> {
        let folder = work_folder().join("peers").join(self.program);
        let (installer, path) = match self.source {
            Source::Conda(package, program) => (
                Job::new("micromamba").args(["create", "--yes", "--channel", "conda-forge", package]),
                folder.join("bin").join(program),
            ),
            Source::Npm(package, program) => {
                (Job::new("npm").args(["install", "--no-save", package]), folder.join("node_modules").join(program))
            }
        };
        if !path.exists() {
            eprintln!("Installing {} in {}", self.name, folder.display());
            installer.arg("--prefix").arg(&folder).run()?;
        }
        Ok(path)
    }
}

impl Found {
    pub fn job(&self) -> Job {
        Job::new(&self.path)
    }
}

/// Python, in an environment of its own that has a package from PyPI.
pub fn python_with(requirement: &str) -> Result<Job> {
    let folder = work_folder().join("peers").join(requirement.split('=').next().unwrap_or(requirement));
    let python = Job::new(folder.join("bin/python"));
    if !folder.exists() {
        eprintln!("Installing {requirement} in {}", folder.display());
        PYTHON.find()?.job().args(["-m", "venv"]).arg(&folder).run()?;
    }
    python.args(["-m", "pip", "install", "--quiet", requirement]).run()?;
    Ok(python)
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
