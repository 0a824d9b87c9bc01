//! Lays out a store's files with no store open: from a backup's parts, or as a shadow of another folder.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use argot_migrations::create_folder;
use argot_migrations::current::keys;
use argot_migrations::current::peers::Part;

use super::base::NewBase;
use super::packs::Packs;
use super::seal::Seal;

/// Writes parts as they are, so they can be of any format. The first opening of the folder makes its index.
pub struct Unpacker {
    packs: Packs,
    base_path: PathBuf,
    base: Option<NewBase>,
}

impl Unpacker {
    pub fn new(data: &Path) -> io::Result<Unpacker> {
        let packs = data.join("packs");
        create_folder(&packs)?;
        Ok(Unpacker { base_path: packs.join("base"), packs: Packs::open(packs)?, base: None })
    }

    pub fn add(&mut self, part: Part) -> io::Result<()> {
        match part {
            Part::Object(hash, zstd) => self.packs.append(keys::object(hash).as_bytes(), &zstd).map(drop),
            Part::Entry(entry, frame) => self.packs.append(keys::rows(entry).as_bytes(), &frame).map(drop),
            Part::Base(entry) => {
                NewBase::create(self.base_path.with_extension("sent"), entry).map(|base| self.base = Some(base))
            }
            Part::BasePage(page) => self.base.iter_mut().try_for_each(|base| base.add_page(&page)),
            Part::BaseEnd => self.base.take().map_or(Ok(()), |base| base.replace(&self.base_path)),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        self.packs.sync()
    }
}

/// Makes a folder that opens as `from` does, and takes all the writes. sled cannot open an index without changing it, so
/// that is copied. The packs never change, so they are linked.
pub fn shadow(from: &Path, to: &Path) -> io::Result<()> {
    let both = |name| (from.join(name), to.join(name));
    let present = |name| Some(both(name)).filter(|(from, _)| from.exists());
    let mut copied = ["FORMAT", "NODE", "commands.log", "index", "loads"].into_iter().filter_map(present);
    copied.try_for_each(|(from, to)| copy(&from, &to))?;
    fs::create_dir(to.join("packs"))?;
    present("packs").map_or(Ok(()), |(from, to)| Packs::link(&from, &to))?;
    present("packs/base").map_or(Ok(()), |(from, to)| symlink(from, to))?;
    Seal::pass_on(&from.join("index"), &to.join("index"))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        // Not `fs::copy`, which would keep a file of a read-only folder so.
        return io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|it| copy(&it.path(), &to.join(it.file_name()))))
}
