//! What a script offers to others and needs of them. Links are checked with this, without running or parsing.

use std::collections::HashSet;

use argot_syntax::Span;
use argot_syntax::ast::{self, DefinitionKind};
use argot_syntax::limits::MAX_DIAGNOSTICS;
use argot_syntax::names::{fold, nearest};

use super::sections::{Sections, SectionsWriter};
use super::{Damage, Directory, Unit};
use crate::{Diagnostic, ScriptPath};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The public definitions, in the order of the source.
    pub definitions: Vec<Definition>,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// The case-folded name.
    pub key: String,
    pub kind: DefinitionKind,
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
}

impl Unit {
    pub fn interface(&self) -> Result<Interface, Damage> {
        let mut definitions = Directory::read(&self.code)?.definitions().collect::<Result<Vec<_>, _>>()?;
        definitions.sort_unstable_by_key(|(.., function)| function.0);
        let definitions =
            definitions.into_iter().map(|(name, kind, _)| Definition { name: name.to_owned(), key: fold(name), kind });
        let (mut reader, mut links) = (Sections::read(&self.lines)?.get(0)?, Vec::new());
        while !reader.0.is_empty() {
            let path = ScriptPath::parse(reader.text()?).map_err(|_| Damage::Malformed)?;
            let mut link = Link { path, line: reader.number()?, column: reader.number()?, uses: Vec::new() };
            for _ in 0..reader.number()? {
                let name = reader.text()?;
                link.uses.push(Use {
                    name: name.to_owned(),
                    key: fold(name),
                    line: reader.number()?,
                    column: reader.number()?,
                });
            }
            links.push(link);
        }
        Ok(Interface { definitions: definitions.collect(), links })
    }
}

impl Link {
    /// What is wrong with this link, given the script that it names, if there is one.
    pub fn check(&self, target: Option<&Interface>) -> Vec<Diagnostic> {
        let span =
            |line, column, text: &str, quotes| Span { line, column, length: text.chars().count() as u32 + quotes };
        let path = self.path.as_str();
        let Some(target) = target else {
            let error = span(self.line, self.column, path, 2).error(format!("there is no script `{path}`"));
            return vec![error.with_help("a link's path counts from the root, and has no `.argot`")];
        };
        // For the usual few uses, a search costs less than building a set.
        let keys = || target.definitions.iter().map(|definition| definition.key.as_str());
        let set = (self.uses.len() > 16).then(|| keys().collect::<HashSet<_>>());
        let is_defined = |key: &str| set.as_ref().map_or_else(|| keys().any(|it| it == key), |set| set.contains(key));
        let report = |used: &Use| {
            let message = format!("`{path}` has no public definition `{}`", used.name);
            let error = span(used.line, used.column, &used.name, 0).error(message);
            let suggestion = nearest(&used.name, target.definitions.iter().map(|definition| definition.name.as_str()));
            Diagnostic { help: suggestion.map(|name| format!("did you mean `{name}`?")), ..error }
        };
        self.uses.iter().filter(|used| !is_defined(&used.key)).take(MAX_DIAGNOSTICS).map(report).collect()
    }
}

pub(super) fn write_links(writer: &mut SectionsWriter, script: &ast::Script) {
    let placed = |writer: &mut SectionsWriter, text: &str, span: Span| {
        writer.text(text);
        writer.number(span.line);
        writer.number(span.column);
    };
    for link in &script.links {
        placed(writer, link.path.as_str(), link.span);
        writer.number(link.uses.len() as u32);
        link.uses.iter().for_each(|name| placed(writer, script.names.spelling(name.symbol), name.span));
    }
    writer.end_section();
}
