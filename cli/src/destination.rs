//! A file that a report goes to. It is made before the run, so that a wrong path does not cost a long one.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Outcome};
use crate::terminal::note;

pub struct Destination {
    path: PathBuf,
    file: File,
}

impl Destination {
    pub fn create(path: &Path) -> Outcome<Destination> {
        let is_code = |extension: &str| ["argot", "argotc"].iter().any(|it| it.eq_ignore_ascii_case(extension));
        if path.extension().and_then(|it| it.to_str()).is_some_and(is_code) {
            return Err(Failure::Usage(format!(
                "{} is named like a script; give the report another name",
                path.display()
            )));
        }
        let file = File::create(path).map_err(Failure::to(&format!("write {}", path.display())))?;
        Ok(Destination { path: path.to_owned(), file })
    }

    pub fn write(self, content: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Outcome {
        let (path, mut file) = (self.path.display(), BufWriter::new(self.file));
        content(&mut file).and_then(|()| file.flush()).map_err(Failure::to(&format!("write {path}")))?;
        note(format_args!("Wrote {path}"));
        Ok(())
    }
}
