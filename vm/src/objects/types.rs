//! Finds the Class or Type that stored data names. Data carries no code, so it is the running program's own.

use std::cell::RefCell;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::runtime::{Fault, Kind, Outcome, Runtime, Script, Type, same_name};
use crate::stored::name_key;

#[derive(Default)]
pub struct Types {
    /// Those that the script has given to the built-ins, and their identities.
    met: RefCell<(Vec<&'static Type>, HashSet<u64>)>,
    /// By the identity of the Class whose object names it, and the name as stored.
    found: RefCell<HashMap<(u64, bool), ByName>>,
}

type ByName = HashMap<String, &'static Type>;

impl Types {
    pub fn remember(&self, of: &'static Type) {
        let (types, identities) = &mut *self.met.borrow_mut();
        types.extend(identities.insert(of.identity).then_some(of));
    }

    /// The nearest to `owner`: itself, or a definition of its script or of what that links. After those come the ones
    /// that the run has met, and the definitions of the rest of the program.
    pub fn find(&self, runtime: &Runtime, name: &str, is_class: bool, owner: &'static Type) -> Outcome<&'static Type> {
        let asker = (owner.identity, is_class);
        if let Some(found) = self.found.borrow().get(&asker).and_then(|found| found.get(name)) {
            return Ok(found);
        }
        let key = name_key(name);
        let is_it = |of: &&'static Type| of.class().is_some() == is_class && name_key(&of.name) == key;
        let home = Vec::from_iter(owner.definition.get().and_then(|function| function.script()));
        let ways: [&dyn Fn() -> Outcome<Option<&'static Type>>; 5] = [
            &|| Ok(Some(owner).filter(is_it)),
            &|| search(runtime, home.clone(), Some(name), &is_it),
            &|| Ok(self.met.borrow().0.iter().copied().rfind(is_it)),
            &|| search(runtime, runtime.loaded_scripts(), Some(name), &is_it),
            &|| search(runtime, runtime.loaded_scripts(), None, &is_it),
        ];
        let found = ways.iter().find_map(|way| way().transpose()).transpose()?.ok_or_else(|| {
            let (kind, owner) = (if is_class { "Class" } else { "Type" }, &owner.name);
            let what = format!("a stored {owner} needs the {kind} {name:?}, which this program does not define");
            Fault::new(Kind::Name, format!("{what}; link the script that does, and let its definition be public"))
        })?;
        self.found.borrow_mut().entry(asker).or_default().insert(name.to_owned(), found);
        Ok(found)
    }
}

/// Goes through these scripts and all that they link, nearest first. With a name, it computes no other definition.
fn search(
    runtime: &Runtime,
    scripts: Vec<&'static Script>,
    name: Option<&str>,
    is_it: &dyn Fn(&&'static Type) -> bool,
) -> Outcome<Option<&'static Type>> {
    let (mut pending, mut seen) = (VecDeque::from(scripts), HashSet::default());
    while let Some(script) = pending.pop_front() {
        if !seen.insert(&script.key) {
            continue;
        }
        for definition in
            script.type_definitions()?.into_iter().filter(|it| name.is_none_or(|name| same_name(it, name)))
        {
            if let Some(found) = script.definition(definition)?.definition_value(runtime)?.as_type().filter(is_it) {
                return Ok(Some(found));
            }
        }
        pending.extend(script.linked()?);
    }
    Ok(None)
}
