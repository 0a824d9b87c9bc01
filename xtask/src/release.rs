//! The release archive: the binary, with the manual, the examples, the protocol, service files and shell completions.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::job::Job;
use crate::{root, target_folder};

/// As the last commit has them, so that nothing which merely lies in the checkout is shipped.
const SHIPPED: [&str; 7] = ["README.md", "CHANGELOG.md", "deploy", "docs", "examples", "proto/argot/v1", "std/*.argot"];

pub fn archive(argot: &Path) -> Result<PathBuf> {
    let host = Job::new("rustc").args(["--print", "host-tuple"]).text()?;
    let name = format!("argot-{}-{host}", env!("CARGO_PKG_VERSION"));
    let (scratch, git) = (TempDir::new()?, Job::new("git").inside(root()));
    let (folder, tar) = (scratch.path().join(&name), Job::new("tar").inside(scratch.path()));
    let committed = scratch.path().join("committed.tar");
    git.args(["archive", &format!("--prefix={name}/"), "--output"]).arg(&committed).arg("HEAD").args(SHIPPED).run()?;
    tar.args(["--extract", "--file"]).arg(committed).run()?;
    fs::copy(argot, folder.join("argot"))?;
    fs::create_dir(folder.join("completions"))?;
    for (shell, file) in [("bash", "argot.bash"), ("fish", "argot.fish"), ("zsh", "_argot")] {
        fs::write(folder.join("completions").join(file), Job::new(argot).args(["completions", shell]).run()?.stdout)?;
    }

    // The same commit and binary give the same bytes.
    let time = git.args(["log", "-1", "--format=--mtime=@%ct"]).text()?;
    let alike = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX", &time];
    let (output, file) = (target_folder().join("dist"), format!("{name}.tar.gz"));
    fs::create_dir_all(&output)?;
    tar.args(alike).args(["--create", "--gzip", "--file"]).arg(output.join(&file)).arg(name).run()?;
    fs::write(output.join(format!("{file}.sha256")), Job::new("sha256sum").arg(&file).inside(&output).run()?.stdout)?;
    Ok(output.join(file))
}
