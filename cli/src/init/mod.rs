//! `init`: starts a folder of scripts, with a small program and its tests. It replaces nothing.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use argot_client::ScriptFolder;
use clap::Args;

use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print};

const MARKER: (&str, &str) = ("argot.toml", "# Script paths count from this folder.\n");
const EXAMPLE: [(&str, &str); 2] =
    [("lib/interest.argot", include_str!("lib/interest.argot")), ("main.argot", include_str!("main.argot"))];

#[derive(Args)]
pub struct Arguments {
    /// The folder, which is made if it is missing. One that holds scripts gets only its argot.toml
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn init(Arguments { folder }: Arguments) -> Outcome {
    let make = |path: &Path| format!("make {}", path.display());
    fs::create_dir_all(&folder).map_err(Failure::to(&make(&folder)))?;
    let found = ScriptFolder::under(&folder)?;
    if let Some(root) = found.first().map(|it| &it.root).filter(|root| root.join(MARKER.0).exists()) {
        note(format_args!("{} has its argot.toml already, so nothing was written", root.display()));
        return Ok(());
    }
    let is_empty = found.iter().all(|it| it.files.is_empty() && it.problems.is_empty());
    // The marker comes last, so that a start that fails can be tried again.
    for (name, text) in EXAMPLE.iter().filter(|_| is_empty).chain([&MARKER]) {
        let path = folder.join(name);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            File::create_new(&path)?.write_all(text.as_bytes())
        };
        write().map_err(Failure::to(&make(&path)))?;
        print(path.strip_prefix(".").unwrap_or(&path).display())?;
    }
    if is_empty {
        note("In that folder, try `argot run main.argot`, `argot test` and `argot repl`.");
    }
    Ok(())
}
