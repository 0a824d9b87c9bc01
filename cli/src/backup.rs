//! `backup` and `restore`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use argot_server::Backup;
use clap::Args;
use indicatif::HumanBytes;
use serde_json::json;

use crate::arguments::Format;
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_json, time};

#[derive(Args)]
pub struct BackUp {
    /// The file to write. It appears only once it is whole
    file: PathBuf,
    /// Read the data folder of a server that is not running, and ask none
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Take the place of a file that is there
    #[arg(long)]
    replace: bool,
    /// Take what is left of a damaged database
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Restore {
    /// A file that `argot backup` wrote
    file: PathBuf,
    /// The data folder to make. It must be empty, or not be there
    #[arg(long, value_name = "DIR", required_unless_present = "check")]
    data: Option<PathBuf>,
    /// Only check that the file is whole
    #[arg(long, conflicts_with = "data")]
    check: bool,
    #[command(flatten)]
    format: Format,
}

pub fn back_up(BackUp { file, data, replace, partial, format }: &BackUp) -> Outcome {
    let write = format!("write {}", file.display());
    if file.is_dir() {
        return Err(Failure::to(&write)("it is a folder; name a file"));
    } else if file.exists() && !replace {
        return Err(Failure::to(&write)("it is there already; choose another name, or add --replace"));
    }
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let prefix = Path::new(file.file_name().unwrap_or_default()).with_added_extension("unfinished-");
    let mut unfinished = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder).map_err(Failure::to(&write))?;
    let lost_writes = match data {
        Some(data) => argot_server::back_up_folder(data, *partial, &mut unfinished)
            .map_err(Failure::to(&format!("back up {}", data.display())))?,
        None => crate::client()?.back_up(unfinished.path(), *partial).map(|_| 0)?,
    };
    if lost_writes > 0 {
        note(format_args!("warning: it ends at the first write that is lost, and so lacks the last {lost_writes}"));
    }
    unfinished.as_file().sync_data().map_err(Failure::to(&write))?;
    let backup = Backup::check(unfinished.path()).map_err(Failure::to(&write))?;
    let placed = if *replace { unfinished.persist(file) } else { unfinished.persist_noclobber(file) };
    placed.map_err(io::Error::from).and_then(|_| File::open(folder)?.sync_all()).map_err(Failure::to(&write))?;
    report("Backed up", &backup, format)
}

pub fn restore(Restore { file, data, format, .. }: &Restore) -> Outcome {
    let Some(data) = data else {
        let backup = Backup::check(file).map_err(Failure::to(&format!("use {}", file.display())))?;
        return report("The backup is whole, and holds", &backup, format);
    };
    argot_server::keep_files_private();
    let task = format!("restore {} to {}", file.display(), data.display());
    report("Restored", &argot_server::restore(file, data).map_err(Failure::to(&task))?, format)?;
    note(format_args!("Stop any node of the old cluster, then run `argot serve --data {}`.", data.display()));
    note("Users and tokens are as they were at the backup, so disable or revoke again any that were ended since.");
    Ok(())
}

fn report(verb: &str, Backup { format, summary, checksum, size_bytes }: &Backup, output: &Format) -> Outcome {
    let (revision, taken, lost) = (summary.revision.0, time(summary.taken_unix_ms), summary.lost_objects);
    if lost > 0 {
        note(format_args!("warning: it lacks {lost} of the database's objects; `argot fsck` names them"));
    }
    if output.json {
        return print_json(&json!({
            "revision": revision,
            "time": taken,
            "taken_by": summary.taken_by.0,
            "format": format,
            "bytes": size_bytes,
            "checksum": checksum.to_string(),
            "lost_objects": lost,
        }));
    }
    let (size, checksum) = (HumanBytes(*size_bytes), &checksum.to_string()[..12]);
    print(format_args!("{verb} revision {revision} and all else as of {taken} ({size}, checksum {checksum})"))
}
