//! Descriptions under their full names, such as `std/curves.Flat`, and the search among them.

use argot_analysis::{Description, Document, Kind};
use argot_syntax::Span;
use argot_syntax::names::{fold, nearest, tidy};

use crate::failure::{Failure, Outcome};
use crate::limits::MAX_SUGGESTIONS;

#[derive(Default)]
pub struct Manual {
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    /// A built-in or a form has none.
    pub script: Option<String>,
    pub full_name: String,
    pub description: Description,
}

impl Manual {
    pub fn add_builtins(&mut self) {
        let all = argot_analysis::forms().iter().chain(argot_analysis::builtins());
        self.entries.extend(all.map(|it| Entry { script: None, full_name: it.name.clone(), description: it.clone() }));
    }

    /// Adds a script, its public definitions, and their members.
    pub fn add(&mut self, script: &str, document: &Document) {
        let mut members = document.descriptions();
        members.retain(|it| it.kind != Kind::Link && !it.name.starts_with('_'));
        let (name, span) = (script.to_owned(), Span::START);
        let (kind, signature, doc) = (Kind::Script, name.clone(), document.about());
        let whole = Description { name, kind, signature, parameters: Vec::new(), doc, span, end: span, members };
        self.add_within(script, script.to_owned(), whole);
    }

    /// The entries whose full names end with the query and the scripts in a folder of that name, or else a failure that suggests others.
    pub fn find(&self, query: &str) -> Outcome<Vec<Entry>> {
        let wanted = fold(&query.split('.').map(tidy).collect::<Vec<_>>().join("."));
        let is_wanted = |entry: &&Entry| {
            fold(&entry.full_name)
                .strip_suffix(&wanted)
                .is_some_and(|it| it.is_empty() || it.ends_with(['.', '/', ':']))
        };
        let folder = format!("{wanted}/");
        let is_inside = |it: &&Entry| it.description.kind == Kind::Script && fold(&it.full_name).starts_with(&folder);
        let found: Vec<_> = self.entries.iter().filter(|it| is_wanted(it) || is_inside(it)).cloned().collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let mend = match self.suggestions(last_part(&wanted))[..] {
            [] => "`argot doc` lists the built-ins and the scripts".to_owned(),
            ref names => format!("did you mean `{}`?", names.join("`, `")),
        };
        Err(Failure::Request(format!("nothing is named `{}`; {mend}", tidy(query))))
    }

    /// The names that hold this one, and then the likeliest slip.
    fn suggestions(&self, wanted: &str) -> Vec<&str> {
        if wanted.is_empty() {
            return Vec::new();
        }
        let name = |entry: &Entry| fold(last_part(&entry.full_name));
        let slip = nearest(wanted, self.entries.iter().map(|entry| last_part(&entry.full_name))).map(fold);
        let slips = self.entries.iter().filter(|entry| Some(name(entry)) == slip);
        let longer = self.entries.iter().filter(|entry| name(entry).contains(wanted) && Some(name(entry)) != slip);
        longer.take(MAX_SUGGESTIONS).chain(slips.take(MAX_SUGGESTIONS)).map(|it| it.full_name.as_str()).collect()
    }

    fn add_within(&mut self, script: &str, full_name: String, description: Description) {
        let members = description.members.clone();
        self.entries.push(Entry { script: Some(script.into()), full_name: full_name.clone(), description });
        members.into_iter().for_each(|it| self.add_within(script, format!("{full_name}.{}", it.name), it));
    }
}

pub fn last_part(name: &str) -> &str {
    name.rsplit(['.', '/', ':']).next().unwrap_or(name)
}
