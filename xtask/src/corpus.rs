//! One large code base in four languages, with each peer's copy in the form that it starts fastest from.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::job::Job;
use crate::peers::{Found, HERMES, LUAJIT, PYTHON};
use crate::{root, work_folder};

/// `sparse` runs 2% of the functions, and `wide` 20%.
pub const ENTRIES: [&str; 2] = ["sparse", "wide"];

pub struct Corpus {
    folder: PathBuf,
    hermes: Found,
    luajit: Found,
    python: Found,
}

impl Corpus {
    /// Generates and compiles the code base, unless the same generator and peers have done so before.
    pub fn prepare(scripts: u32) -> Result<Corpus> {
        let mut python = PYTHON.find()?;
        // The `python3` on PATH is often a version manager's script, which takes longer than Python itself.
        python.path = python.job().args(["-c", "import sys; print(sys.executable)"]).text()?.into();
        let folder = work_folder().join(format!("corpus-{scripts}"));
        let corpus = Corpus { folder, hermes: HERMES.find()?, luajit: LUAJIT.find()?, python };
        let stamp = corpus.folder.join("stamp");
        let inputs = corpus.peer_titles() + &fs::read_to_string(root().join("bench/corpus.py"))?;
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&inputs) {
            eprintln!("Writing {scripts} scripts in each language, and compiling them for the peers");
            if corpus.folder.exists() {
                fs::remove_dir_all(&corpus.folder)?;
            }
            corpus.generate(scripts)?;
            fs::write(stamp, inputs)?;
        }
        Ok(corpus)
    }

    pub fn peer_titles(&self) -> String {
        format!("{}, {} and {}", self.hermes.title, self.luajit.title, self.python.title)
    }

    /// Hermes, LuaJIT and CPython on an entry: lazy, precompiled, and with their collectors off.
    pub fn peers_running(&self, entry: &str) -> [Job; 3] {
        let hermes = self.hermes.job().args(["-gc-init-heap=256M", "-gc-min-heap=256M", "-gc-alloc-young=false"]);
        let luajit = self.luajit.job().args(["-joff", "-e", "collectgarbage('stop')"]);
        let python = self.python.job().args(["-E", "-S", "-c"]);
        [
            hermes.arg(format!("{entry}.hbc")).inside(&self.folder.join("js")),
            luajit.arg(format!("{entry}.lua")).inside(&self.folder.join("lua-bytecode")),
            python.arg(format!("import gc; gc.disable(); import {entry}")).inside(&self.folder.join("python")),
        ]
    }

    /// LuaJIT compiling every script, and keeping nothing.
    pub fn luajit_compiling(&self) -> Result<Job> {
        self.compile_lua("lua", &[])
    }

    /// Makes a working folder of the Argot scripts, and gives their size in bytes.
    pub fn check_out(&self, destination: &Path) -> Result<u64> {
        copy_files(&self.folder.join("argot"), destination)
    }

    fn generate(&self, scripts: u32) -> Result<()> {
        let generator = generator(&self.python, scripts);
        for language in ["argot", "lua", "python", "js"] {
            let job = generator.arg(self.folder.join(language)).args(["--lazy", "--language", language]);
            job.args((language == "js").then_some("--bundle")).run()?;
        }
        copy_files(&self.folder.join("lua"), &self.folder.join("lua-bytecode"))?;
        self.compile_lua("lua-bytecode", &["--write"])?.run()?;
        let compile_all = ["-m", "compileall", "-q", "-j0", "--invalidation-mode=unchecked-hash", "python"];
        self.python.job().args(compile_all).inside(&self.folder).run()?;
        let hermesc = Job::new(self.hermes.path.with_file_name("hermesc")).inside(&self.folder.join("js"));
        for entry in ENTRIES {
            hermesc.args(["-O", "-w", "-emit-binary", &format!("-out={entry}.hbc"), &format!("{entry}.js")]).run()?;
        }
        Ok(())
    }

    fn compile_lua(&self, folder: &str, flags: &[&str]) -> Result<Job> {
        let folder = self.folder.join(folder);
        Ok(self
            .luajit
            .job()
            .arg(root().join("bench/compile.lua"))
            .args(flags)
            .args(files_under(&folder)?)
            .inside(&folder))
    }
}

/// The folder of a code base in Argot alone. It is written once.
pub fn argot_scripts(scripts: u32) -> Result<PathBuf> {
    scripts_in("argot", scripts)
}

/// The same in any language of the generator's.
pub fn scripts_in(language: &str, scripts: u32) -> Result<PathBuf> {
    let folder = work_folder().join(format!("{language}-{scripts}"));
    if !folder.exists() {
        eprintln!("Writing {scripts} scripts");
        let unfinished = tempfile::tempdir_in(work_folder())?;
        generator(&PYTHON.find()?, scripts)
            .arg(unfinished.path().join("scripts"))
            .args(["--language", language])
            .run()?;
        fs::rename(unfinished.path().join("scripts"), &folder)?;
    }
    Ok(folder)
}

fn generator(python: &Found, scripts: u32) -> Job {
    python.job().arg(root().join("bench/corpus.py")).arg(format!("--scripts={scripts}"))
}

pub fn copy_files(source: &Path, destination: &Path) -> Result<u64> {
    let mut bytes = 0;
    for file in files_under(source)? {
        fs::create_dir_all(destination.join(&file).with_file_name(""))?;
        bytes += fs::copy(source.join(&file), destination.join(&file))?;
    }
    Ok(bytes)
}

/// Paths that count from `folder`.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(folder)?.into());
        }
    }
    Ok(files)
}
