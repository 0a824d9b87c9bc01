//! Loads scripts and functions into a VM, each at its first use. Damaged bytecode is fetched again, in mid-run too.

use std::cell::Cell;

use argot_syntax::ast::{DefinitionKind, FuncId, LinkId};

use super::{Body, Fault, Function, Kind, Outcome, Runtime, Signature, same_name};
use crate::bytecode::{Code, Damage, Directory, Notes, verify};
use crate::tree::Parsed;
use crate::{Engine, LoadError, ScriptPath, Unit, builtins, standard};

pub struct Script {
    pub path: String,
    pub key: Box<str>,
    form: Cell<Form>,
    functions: &'static [Cell<Option<&'static Function>>],
    links: &'static [Cell<Option<&'static Script>>],
    /// Kept here so that damaged line tables can be fetched again while an error is raised.
    runtime: &'static Runtime,
}

#[derive(Clone, Copy)]
enum Form {
    Bytecode(&'static Unit, Directory<'static>),
    Tree(&'static Parsed),
}

impl Runtime {
    pub fn script(&self, key: &str) -> Outcome<&'static Script> {
        if let Some(script) = self.loaded.borrow().get(key) {
            return Ok(script);
        }
        let found = standard::find(key).map_or_else(|| self.scripts.find(key), |shipped| Ok(shipped.script()))?;
        let form = match self.options.engine {
            Engine::Tree => self.parse(key, &found.path)?,
            _ => self.open(found.unit).or_else(|damage| self.reopen(key, &found.path, damage))?,
        };
        let script = self.keep_script(found.path, key, form);
        self.loaded.borrow_mut().insert(&script.key, script);
        Ok(script)
    }

    /// A script that no link can reach, some of whose functions are those of other scripts.
    pub fn unlisted_script(
        &self,
        tree: Parsed,
        borrowed: &[(FuncId, &'static Function)],
    ) -> (&'static Script, &'static Parsed) {
        let tree = self.code.keep(tree);
        // No path is empty, so no other thread takes this script for one of its own.
        let script = self.keep_script("<input>".to_owned(), "", Form::Tree(tree));
        borrowed.iter().for_each(|(id, function)| script.borrow(*id, function));
        (script, tree)
    }

    fn keep_script(&self, path: String, key: &str, form: Form) -> &'static Script {
        let (functions, links) = match form {
            Form::Bytecode(_, directory) => (directory.function_count(), directory.link_count()),
            Form::Tree(tree) => (tree.functions.len(), tree.links.len()),
        };
        self.code.keep(Script {
            path,
            key: key.into(),
            form: Cell::new(form),
            functions: self.code.keep_defaults(functions),
            links: self.code.keep_defaults(links),
            runtime: self.pinned(),
        })
    }

    /// In the order of their keys.
    pub fn loaded_scripts(&self) -> Vec<&'static Script> {
        let mut scripts: Vec<_> = self.loaded.borrow().values().copied().collect();
        scripts.sort_unstable_by_key(|script| &script.key);
        scripts
    }

    fn parse(&self, key: &str, path: &str) -> Outcome<Form> {
        let source = standard::source(&*self.scripts, key)?;
        let tree = argot_syntax::analyse(&source, &builtins::Table);
        let tree = tree.map_err(|errors| LoadError(errors[0].render(path, Some(&source))))?;
        Ok(Form::Tree(self.code.keep(Parsed::new(tree))))
    }

    fn open(&self, unit: Unit) -> Result<Form, Damage> {
        let unit = self.code.keep(unit);
        Ok(Form::Bytecode(unit, Directory::read(&unit.code)?))
    }

    fn reopen(&self, key: &str, path: &str, damage: Damage) -> Outcome<Form> {
        let fresh = self.scripts.refetch(key).map_err(|why| LoadError(format!("{path}: {damage}; {why}")))?;
        self.open(fresh.unit).map_err(|damage| damaged(path, damage))
    }
}

impl Script {
    /// Has a definition of an unlisted script stand for a function of another.
    pub fn borrow(&self, id: FuncId, function: &'static Function) {
        self.functions[id.0 as usize].set(Some(function));
    }

    pub fn tree(&self) -> Option<&'static Parsed> {
        if let Form::Tree(tree) = self.form.get() { Some(tree) } else { None }
    }

    pub fn function(&'static self, id: FuncId) -> Outcome<&'static Function> {
        let cell = self.functions.get(id.0 as usize).ok_or_else(|| damaged(&self.path, Damage::Malformed))?;
        if let Some(function) = cell.get() {
            return Ok(function);
        }
        let runtime = self.runtime;
        let function = if let Form::Tree(tree) = self.form.get() {
            let signature = Signature::of(&tree.functions[id.0 as usize]);
            Function::new(Body::Tree(self, tree), id, signature, Code::default(), &[], 0)
        } else {
            let code =
                self.read(|_, directory| directory.function(id).and_then(|code| verify(&code).map(|()| code)))?;
            let sites = runtime.code.keep_defaults(code.sites as usize);
            Function::new(Body::Bytecode(self), id, code.signature, code, sites, runtime.native.first_heat)
        };
        let function = runtime.code.keep(function);
        cell.set(Some(function));
        Ok(function)
    }

    /// The function behind a public definition.
    pub fn definition(&'static self, name: &str) -> Outcome<&'static Function> {
        let id = match self.form.get() {
            _ if name.starts_with('_') => None,
            Form::Bytecode(..) => self.read(|_, directory| directory.find(name))?,
            Form::Tree(tree) => {
                let mut definitions = tree.definitions.iter();
                definitions.find(|it| same_name(tree.names.spelling(it.name.symbol), name)).map(|it| it.function)
            }
        };
        self.function(
            id.ok_or_else(|| Fault::new(Kind::Name, format!("{} has no public definition `{name}`", self.path)))?,
        )
    }

    /// The names of its public `Type`s and `Class`es, in order.
    pub fn type_definitions(&self) -> Outcome<Vec<&'static str>> {
        let all: Vec<_> = match self.form.get() {
            Form::Bytecode(..) => {
                self.read(|_, directory| directory.definitions().map(|it| it.map(|it| (it.0, it.1))).collect())?
            }
            Form::Tree(tree) => {
                tree.definitions.iter().map(|it| (tree.names.spelling(it.name.symbol), it.kind)).collect()
            }
        };
        let is_type = |kind| matches!(kind, DefinitionKind::Type | DefinitionKind::Class);
        let mut names: Vec<_> =
            all.into_iter().filter(|it| is_type(it.1) && !it.0.starts_with('_')).map(|it| it.0).collect();
        names.sort_unstable();
        Ok(names)
    }

    pub fn linked(&self) -> Outcome<Vec<&'static Script>> {
        (0..self.links.len()).map(|id| self.link(LinkId(id as _))).collect()
    }

    pub fn link(&self, id: LinkId) -> Outcome<&'static Script> {
        let cell = self.links.get(id.0 as usize).ok_or_else(|| damaged(&self.path, Damage::Malformed))?;
        if let Some(script) = cell.get() {
            return Ok(script);
        }
        let key = match self.form.get() {
            Form::Bytecode(..) => self.read(|_, directory| directory.link_key(id))?,
            Form::Tree(tree) => ScriptPath::key(&tree.links[id.0 as usize].path),
        };
        let script = self.runtime.script(key)?;
        cell.set(Some(script));
        Ok(script)
    }

    /// The names and lines of a function's bytecode, if they can be had.
    pub fn notes(&self, id: FuncId) -> Option<Notes<'static>> {
        self.read(|unit, _| Notes::read(unit, id)).ok()
    }

    /// Reads from the unit, and once more from a fresh copy if it proves damaged.
    fn read<T>(&self, read: impl Fn(&'static Unit, Directory<'static>) -> Result<T, Damage>) -> Outcome<T> {
        let attempt = || match self.form.get() {
            Form::Bytecode(unit, directory) => read(unit, directory),
            Form::Tree(_) => Err(Damage::Malformed),
        };
        attempt().or_else(|damage| {
            self.form.set(self.runtime.reopen(&self.key, &self.path, damage)?);
            attempt().map_err(|damage| damaged(&self.path, damage))
        })
    }
}

impl From<LoadError> for Fault {
    fn from(error: LoadError) -> Fault {
        Fault::new(Kind::Load, error.0)
    }
}

pub fn damaged(path: &str, damage: Damage) -> Fault {
    Fault::new(Kind::Load, format!("{path}: {damage}"))
}
