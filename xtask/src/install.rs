//! Follows the README's ways to install, into a temporary folder. They take two release builds, which is why they are no tests.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::job::Job;
use crate::{build_argot, release, root, target_folder};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Way {
    /// `cargo install` from the checkout
    Path,
    /// `cargo install` from the checkout's git URL
    Git,
    /// The release archive
    Archive,
    /// A program outside the workspace that names the client library by that URL
    Library,
}

pub fn try_out(ways: &[Way]) -> Result<()> {
    for &way in if ways.is_empty() { Way::value_variants() } else { ways } {
        let scratch = TempDir::new()?;
        let (outside, url) = (scratch.path(), format!("file://{}", root().display()));
        // Sharing it spares building the libraries again.
        let cargo = Job::new(env!("CARGO")).env("CARGO_TARGET_DIR", target_folder()).inside(outside);
        let install = cargo.args(["install", "--locked", "--root", "."]);
        match way {
            Way::Path => {
                install.arg("--path").arg(root().join("cli")).run().and_then(|_| demo(&outside.join("bin")))?
            }
            Way::Git => install.args(["--git", &url, "argot"]).run().and_then(|_| demo(&outside.join("bin")))?,
            Way::Archive => {
                let archive = release::archive(&build_argot()?)?;
                let check = Job::new("sha256sum").arg("--check").arg(archive.with_added_extension("sha256"));
                check.inside(&archive.with_file_name("")).run()?;
                Job::new("tar")
                    .args(["--extract", "--strip-components=1", "--file"])
                    .arg(archive)
                    .inside(outside)
                    .run()?;
                demo(outside)?;
            }
            Way::Library => embed(&cargo, outside, &url)?,
        }
        println!("{way:?}: works");
    }
    Ok(())
}

fn demo(folder: &Path) -> Result<()> {
    let output = Job::new(folder.join("argot")).arg("demo").inside(folder).text()?;
    ensure!(output.lines().filter(|line| line.starts_with("Total")).count() == 3, "the demo printed:\n{output}");
    Ok(())
}

/// It has no lock file, so it gets the newest libraries that our manifests allow.
fn embed(cargo: &Job, outside: &Path, url: &str) -> Result<()> {
    cargo.args(["init", "--name", "worker", "--vcs", "none"]).run()?;
    cargo.args(["add", "--git", url, "argot-client"]).run()?;
    fs::copy(root().join("client/examples/price.rs"), outside.join("src/main.rs"))?;
    cargo.arg("build").run()?;

    let cluster = Cluster::start(&build_argot()?)?;
    cluster.release(&root().join("examples/pricing"))?;
    let price = cluster.worker.with_program(target_folder().join("debug/worker")).text()?;
    ensure!(price.starts_with("Float(108.110895"), "the worker printed {price}");
    Ok(())
}
