//! The steps that take a data folder from each format to the next.
//!
//! A step leaves a folder that the older format's releases still open, makes its work durable, and can be done again.
//! Only then does `FORMAT` change, by one rename. So after a crash at any point the next start just begins again.
//!
//! The index needs no step: each start holds it against the packs, and makes one of any other layout again.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::current::{Release, VERSION, keys};
use crate::{Folder, frame, replace_record};

type Step = fn(&Folder) -> io::Result<()>;

/// The steps that lead on from format 1, from format 2, and so on.
const STEPS: [&[Step]; VERSION as usize - 1] = [&[make_private, note_release]];

/// Takes a folder of this format to the next.
pub(crate) fn take(folder: &Folder, format: u32) -> io::Result<()> {
    STEPS[format as usize - 1].iter().try_for_each(|step| step(folder))
}

/// Format 1 left the modes of most files to the umask. Whatever else lies in the folder is not ours to change.
fn make_private(folder: &Folder) -> io::Result<()> {
    let mut changed = Vec::new();
    for part in [folder.log(), folder.identity(), folder.index(), folder.packs(), folder.git(), folder.loads()] {
        // A part may be a link to another disk.
        if part.try_exists()? {
            restrict(&part.canonicalize()?, &mut changed)?;
        }
    }
    // After all the changes, so that the first sync commits them together.
    changed.iter().try_for_each(|path| fs::File::open(path)?.sync_all())
}

fn restrict(path: &Path, changed: &mut Vec<PathBuf>) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if !found.is_dir() && !found.is_file() {
        return Ok(());
    }
    match fs::set_permissions(path, Permissions::from_mode(found.permissions().mode() & 0o700)) {
        // It is another user's, as `lost+found` is.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
        result => result?,
    }
    changed.push(path.to_owned());
    if found.is_dir() { fs::read_dir(path)?.try_for_each(|entry| restrict(&entry?.path(), changed)) } else { Ok(()) }
}

/// Format 1 kept no record of its release, which the audit log is to name. The newest unit tells the compiler.
fn note_release(folder: &Folder) -> io::Result<()> {
    let mut packs = fs::read_dir(folder.packs())?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    packs.retain(|path| path.extension().is_some_and(|extension| extension == "pack"));
    packs.sort();
    let mut compiler = None;
    while compiler.is_none()
        && let Some(pack) = packs.pop()
    {
        // A key follows its size.
        compiler = frame::all(&fs::read(pack)?).filter_map(|(_, it)| keys::compiler_of_unit(it.get(1..)?)).last();
    }
    replace_record(&folder.migrated_from(), &Release::of_format_1(compiler.unwrap_or_default())).map(drop)
}
