//! What a script offers to others and needs of them. Links are checked with this, without running or parsing.
//!
//! A function's signature is read from its code. The rest is the script's section of `lines`: the links, each with its
//! uses and their calls, and then what each public `Const` and `Type` is when it is called.

use std::ops::Deref;

use argot_syntax::Span;
use argot_syntax::ast::{self, DefinitionKind};
use argot_syntax::limits::MAX_DIAGNOSTICS;
use argot_syntax::names::{fold, nearest};

use super::calls::{Call, Callee, Survey};
use super::sections::{Reader, Sections, SectionsWriter};
use super::{Damage, Directory, Unit};
use crate::limits::MAX_ALIASES;
use crate::{Diagnostic, ScriptPath, standard};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The public definitions, in the order of the source.
    pub definitions: Vec<Definition>,
    pub links: Vec<Link>,
    /// The positions of the definitions, in order of key.
    by_key: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// The case-folded name.
    pub key: String,
    pub kind: DefinitionKind,
    callee: Callee,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub path: ScriptPath,
    pub line: u32,
    pub column: u32,
    /// The first use of each definition.
    pub uses: Vec<Use>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub name: String,
    /// The case-folded name.
    pub key: String,
    pub line: u32,
    pub column: u32,
    pub calls: Vec<Call>,
}

impl Unit {
    pub fn interface(&self) -> Result<Interface, Damage> {
        let (directory, mut reader) = (Directory::read(&self.code)?, Sections::read(&self.lines)?.get(0)?);
        let links = (0..directory.link_count()).map(|_| Link::read(&mut reader)).collect::<Result<Vec<_>, _>>()?;
        let mut listed = directory.definitions().collect::<Result<Vec<_>, _>>()?;
        listed.sort_unstable_by_key(|(.., function)| function.0);
        let mut definitions = Vec::with_capacity(listed.len());
        for (name, kind, function) in listed {
            let callee = match kind {
                DefinitionKind::Func => Callee::Takes(directory.function(function)?.signature),
                DefinitionKind::Const | DefinitionKind::Type | DefinitionKind::Class => Callee::read(&mut reader)?,
            };
            definitions.push(Definition { name: name.to_owned(), key: fold(name), kind, callee });
        }
        Ok(Interface::new(definitions, links))
    }
}

impl Interface {
    /// What the script's unit would give, without the cost of compiling it. The script may be a draft.
    pub fn of(script: &ast::Script) -> Interface {
        let (survey, spelling) = (Survey::new(script), |name: ast::Name| script.names.spelling(name.symbol));
        let used = |(name, calls): (&ast::Name, _)| {
            let Span { line, column, .. } = name.span;
            Use { name: spelling(*name).to_owned(), key: fold(spelling(*name)), line, column, calls }
        };
        let links = script.links.iter().zip(survey.calls()).map(|(link, calls)| {
            let uses = link.uses.iter().zip(calls).map(used).collect();
            Link { path: link.path.clone(), line: link.span.line, column: link.span.column, uses }
        });
        let public = script.definitions.iter().filter(|it| !spelling(it.name).starts_with('_'));
        let definitions = public.map(|it| {
            let (name, callee) = (spelling(it.name), survey.function(it.function, MAX_ALIASES));
            Definition { name: name.to_owned(), key: fold(name), kind: it.kind, callee }
        });
        Interface::new(definitions.collect(), links.collect())
    }

    fn new(definitions: Vec<Definition>, links: Vec<Link>) -> Interface {
        let mut by_key: Vec<_> = (0..definitions.len() as u32).collect();
        by_key.sort_unstable_by_key(|position| &definitions[*position as usize].key);
        Interface { definitions, links, by_key }
    }

    /// The tests: the Funcs named `Test ...` that need no arguments.
    pub fn tests(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|it| {
            it.key.starts_with("test ")
                && it.kind == DefinitionKind::Func
                && matches!(it.callee, Callee::Takes(signature) if signature.required == 0)
        })
    }

    /// Whether every link that was whole with `old` is sure to be whole with this.
    pub fn can_replace(&self, old: &Interface) -> bool {
        old.definitions.iter().all(|was| {
            self.find(&was.key).is_some_and(|now| match (was.callee, now.callee) {
                (Callee::Never, _) | (_, Callee::Unknown) => true,
                (Callee::Takes(was), Callee::Takes(now)) => {
                    now.required <= was.required && now.parameters >= was.parameters && now.in_out == was.in_out
                }
                (was, now) => old
                    .aliased(was)
                    .zip(self.aliased(now))
                    .is_some_and(|(was, now)| was.0.path.key() == now.0.path.key() && was.1.key == now.1.key),
            })
        })
    }

    /// Whether it offers a definition of that script as its own, so that a change there reaches its callers.
    pub fn passes_on(&self, key: &str) -> bool {
        self.definitions.iter().filter_map(|it| self.aliased(it.callee)).any(|(link, _)| link.path.key() == key)
    }

    fn find(&self, key: &str) -> Option<&Definition> {
        let at = |position: &u32| &self.definitions[*position as usize];
        self.by_key.binary_search_by_key(&key, |position| &at(position).key).ok().map(|found| at(&self.by_key[found]))
    }

    fn aliased(&self, callee: Callee) -> Option<(&Link, &Use)> {
        let Callee::Alias { link, used } = callee else { return None };
        let link = self.links.get(link as usize)?;
        Some((link, link.uses.get(used as usize)?))
    }

    /// What a definition is in the end, and the script that says so if that is another.
    fn follow<T: Deref<Target = Interface>, E>(
        &self,
        mut callee: Callee,
        find: &impl Fn(&ScriptPath) -> Result<Option<T>, E>,
    ) -> Result<(Callee, Option<ScriptPath>), E> {
        let (mut holder, mut home) = (None::<T>, None);
        for _ in 0..MAX_ALIASES {
            let Some((link, used)) = holder.as_deref().unwrap_or(self).aliased(callee) else { break };
            // What is missing is reported in the script that links it.
            let next = find(&link.path)?;
            callee = next.as_deref().and_then(|next| next.find(&used.key)).map_or(Callee::Unknown, |it| it.callee);
            (home, holder) = (Some(link.path.clone()), next);
        }
        Ok((callee, home))
    }
}

/// How much of a link is checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Rigour {
    /// That its script and definitions exist, which a run needs. A call that does not fit raises `Arity` if it is reached.
    Definitions,
    /// Also that its calls fit.
    Calls,
}

enum Found<T> {
    Shipped(&'static Interface),
    Given(T),
}

impl<T: Deref<Target = Interface>> Deref for Found<T> {
    type Target = Interface;

    fn deref(&self) -> &Interface {
        match self {
            Found::Shipped(interface) => interface,
            Found::Given(interface) => interface,
        }
    }
}

impl Link {
    /// What is wrong with this link, given a way to find the scripts that do not come with the VM.
    pub fn check<T: Deref<Target = Interface>, E>(
        &self,
        rigour: Rigour,
        find: impl Fn(&ScriptPath) -> Result<Option<T>, E>,
    ) -> Result<Vec<Diagnostic>, E> {
        let find = |path: &ScriptPath| match standard::find(path.key()) {
            Some(shipped) => Ok(Some(Found::Shipped(shipped.interface()))),
            None => find(path).map(|found| found.map(Found::Given)),
        };
        let path = self.path.as_str();
        let Some(target) = find(&self.path)? else {
            let span = Span { line: self.line, column: self.column, length: path.chars().count() as u32 + 2 };
            let error = span.error(format!("there is no script `{path}`"));
            return Ok(vec![match standard::is_reserved(self.path.key()) {
                true => error.with_help(format!("{}: {}", standard::RESERVED, standard::listing())),
                false => error.with_help("a link's path counts from the root, and has no `.argot`"),
            }]);
        };
        let mut errors = Vec::new();
        for used in &self.uses {
            let room = MAX_DIAGNOSTICS - errors.len();
            match target.find(&used.key) {
                _ if room == 0 => break,
                None => errors.push(used.missing(path, &target)),
                Some(_) if rigour == Rigour::Definitions || used.calls.is_empty() => {}
                Some(definition) => {
                    let (callee, home) = target.follow(definition.callee, &find)?;
                    let home = home.as_ref().unwrap_or(&self.path);
                    errors
                        .extend(used.calls.iter().filter_map(|call| call.misfit(&used.name, callee, home)).take(room));
                }
            }
        }
        errors.sort_by_key(|error| (error.line, error.column));
        Ok(errors)
    }

    fn read(reader: &mut Reader<'_>) -> Result<Link, Damage> {
        let path = ScriptPath::parse(reader.text()?).map_err(|_| Damage::Malformed)?;
        let mut link = Link { path, line: reader.number()?, column: reader.number()?, uses: Vec::new() };
        for _ in 0..reader.number()? {
            let (name, line, column) = (reader.text()?, reader.number()?, reader.number()?);
            let calls = (0..reader.number()?).map(|_| Call::read(reader)).collect::<Result<_, _>>()?;
            link.uses.push(Use { name: name.to_owned(), key: fold(name), line, column, calls });
        }
        Ok(link)
    }
}

impl Use {
    fn missing(&self, path: &str, target: &Interface) -> Diagnostic {
        let span = Span { line: self.line, column: self.column, length: self.name.chars().count() as u32 };
        let error = span.error(format!("`{path}` has no public definition `{}`", self.name));
        let suggestion = nearest(&self.name, target.definitions.iter().map(|definition| definition.name.as_str()));
        Diagnostic { help: suggestion.map(|name| format!("did you mean `{name}`?")), ..error }
    }
}

pub(super) fn write(writer: &mut SectionsWriter, script: &ast::Script) {
    let placed = |writer: &mut SectionsWriter, text: &str, span: Span| {
        writer.text(text);
        writer.number(span.line);
        writer.number(span.column);
    };
    let survey = Survey::new(script);
    for (link, calls) in script.links.iter().zip(survey.calls()) {
        placed(writer, link.path.as_str(), link.span);
        writer.number(link.uses.len() as u32);
        for (name, calls) in link.uses.iter().zip(calls) {
            placed(writer, script.names.spelling(name.symbol), name.span);
            writer.number(calls.len() as u32);
            calls.iter().for_each(|call| call.write(writer));
        }
    }
    for definition in &script.definitions {
        if definition.kind != DefinitionKind::Func && !script.names.spelling(definition.name.symbol).starts_with('_') {
            survey.function(definition.function, MAX_ALIASES).write(writer);
        }
    }
    writer.end_section();
}
