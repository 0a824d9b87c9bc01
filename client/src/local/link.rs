//! Follows a script's links through a folder, breadth first, compiling each level in parallel. Then checks the links.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use argot_image::{Entry, Layers};
use argot_vm::{Diagnostic, Interface, LoadError, Script, ScriptPath, Scripts, Unit, standard};

use crate::parallel::map_in_parallel;
use crate::root::{ROOT_MARKER, Root, strip_extension};
use crate::{Error, files};

/// The script that is run.
pub struct EntryFile {
    pub script: ScriptPath,
    /// What running code calls it.
    pub path: String,
    /// What compile errors call it.
    pub file: String,
    pub source: String,
}

pub struct Compiled {
    pub key: String,
    pub file: String,
    pub entry: Entry,
    pub was_cached: bool,
    interface: Interface,
}

/// The entry and all that it links, or every problem in them.
pub fn link(root: &mut Root, entry: &EntryFile, cached: &Layers) -> Result<Vec<Compiled>, Error> {
    follow(root, Some(entry), Vec::new(), cached)
}

/// These files and all that they link, as one program in memory, or every problem in them.
pub fn link_folder(root: &mut Root, files: Vec<(ScriptPath, String)>) -> Result<impl Scripts + use<>, Error> {
    let scripts = follow(root, None, files, &Layers::default())?;
    Ok(InMemory(scripts.into_iter().map(|script| (script.key, script.entry.into())).collect()))
}

struct InMemory(HashMap<String, Script>);

impl Scripts for InMemory {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        self.0.get(key).cloned().ok_or_else(|| LoadError(format!("there is no script {key}")))
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        Err(LoadError(format!("only the bytecode of {key} was kept")))
    }
}

fn follow(
    root: &mut Root,
    entry: Option<&EntryFile>,
    files: Vec<(ScriptPath, String)>,
    cached: &Layers,
) -> Result<Vec<Compiled>, Error> {
    let compile_entry = |it: &EntryFile| compile_unless_cached(&it.script, &it.path, &it.file, &it.source, cached);
    let mut scripts = Vec::from_iter(entry.map(compile_entry).transpose()?);
    let starts = files.iter().map(|(path, _)| path).chain(entry.map(|entry| &entry.script));
    let mut seen: HashSet<_> = starts.map(|path| path.key().to_owned()).collect();
    let mut level: Vec<_> = files.into_iter().map(|(path, file)| (path, Ok(file))).collect();
    let (mut broken, mut problems, mut followed) = (HashSet::new(), Vec::new(), 0);
    while followed < scripts.len() || !level.is_empty() {
        let links = scripts[followed..].iter().flat_map(|script| &script.interface.links);
        let unseen = links.map(|link| &link.path).filter(|path| seen.insert(path.key().to_owned()));
        level.extend(unseen.filter_map(|path| Some((path.clone(), root.find(path).transpose()?))));
        followed = scripts.len();

        let load = |(path, file): (ScriptPath, Result<String, Error>)| {
            file.and_then(|file| load(&root.folder, &path, &file, cached)).map_err(|error| (path, error))
        };
        for outcome in map_in_parallel(std::mem::take(&mut level), load) {
            match outcome {
                Ok(script) => scripts.push(script),
                Err((path, error)) => {
                    broken.insert(path.key().to_owned());
                    problems.push(error.to_string());
                }
            }
        }
    }
    problems.extend(check_links(&root.folder, entry, &scripts, &broken));
    let unreserved = |keys: &HashSet<String>| keys.iter().filter(|key| !standard::is_reserved(key)).count();
    if unreserved(&seen) > scripts.len() + unreserved(&broken) && !root.folder.join(ROOT_MARKER).is_file() {
        let folder = root.folder.display();
        problems
            .push(format!("note: the root is {folder}; an empty {ROOT_MARKER} in a folder above makes that the root"));
    }
    if problems.is_empty() { Ok(scripts) } else { Err(Error::Problems(problems)) }
}

pub fn compile(file: &str, source: &str) -> Result<Unit, Error> {
    compile_with(argot_vm::compile, file, source)
}

pub fn compile_with(
    compiler: fn(&str) -> Result<Unit, Vec<Diagnostic>>,
    file: &str,
    source: &str,
) -> Result<Unit, Error> {
    compiler(source).map_err(|errors| Error::Problems(render(&errors, file, Some(source))))
}

pub fn decode(file: &str, bytes: Vec<u8>) -> Result<String, Error> {
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::Problems(vec![format!("{file}:{line}: error: this file is not UTF-8 text; save it as UTF-8")])
    })
}

fn load(root: &Path, script: &ScriptPath, file: &str, cached: &Layers) -> Result<Compiled, Error> {
    compile_unless_cached(script, strip_extension(file).unwrap_or(file), file, &read(root, file)?, cached)
}

fn read(root: &Path, file: &str) -> Result<String, Error> {
    decode(file, files::read_script(&root.join(file))?)
}

fn compile_unless_cached(
    script: &ScriptPath,
    path: &str,
    file: &str,
    source: &str,
    cached: &Layers,
) -> Result<Compiled, Error> {
    if standard::is_reserved(script.key()) {
        let problem = format!("{file}: error: {}; move this to another folder", standard::RESERVED);
        return Err(Error::Problems(vec![problem]));
    }
    let source_hash = blake3::hash(source.as_bytes()).into();
    let old = cached.get(script.key()).ok().flatten().filter(|old| old.source_hash == source_hash && old.path == path);
    let (unit, interface, was_cached) = match old.map(|old| (old.unit.interface(), old.unit)) {
        Some((Ok(interface), unit)) => (unit, interface, true),
        _ => {
            let unit = compile(file, source)?;
            let interface = unit.interface().map_err(|damage| Error::Load(format!("{file}: {damage}")))?;
            (unit, interface, false)
        }
    };
    let entry = Entry { path: path.to_owned(), source_hash, unit };
    Ok(Compiled { key: script.key().to_owned(), file: file.to_owned(), entry, was_cached, interface })
}

/// Links to `broken` scripts are passed over, as those have been reported already.
fn check_links(root: &Path, entry: Option<&EntryFile>, scripts: &[Compiled], broken: &HashSet<String>) -> Vec<String> {
    let interfaces: HashMap<_, _> = scripts.iter().map(|script| (script.key.as_str(), &script.interface)).collect();
    let find =
        |path: &ScriptPath| if broken.contains(path.key()) { Err(()) } else { Ok(interfaces.get(path.key()).copied()) };
    let mut problems = Vec::new();
    for script in scripts {
        let mut errors: Vec<_> = script
            .interface
            .links
            .iter()
            .flat_map(|it| it.check(argot_vm::Rigour::Definitions, find).unwrap_or_default())
            .collect();
        errors.sort_by_key(|error| (error.line, error.column));
        if !errors.is_empty() {
            let entry = entry.filter(|entry| entry.script.key() == script.key);
            let source = entry.map(|entry| entry.source.clone()).or_else(|| read(root, &script.file).ok());
            problems.extend(render(&errors, &script.file, source.as_deref()));
        }
    }
    problems
}

fn render(errors: &[Diagnostic], file: &str, source: Option<&str>) -> Vec<String> {
    errors.iter().map(|error| error.render(file, source)).collect()
}
