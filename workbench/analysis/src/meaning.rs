//! What a name means: where it is declared, also in another script, and how to describe it.

use std::sync::Arc;

use argot_syntax::ast::{LinkId, Name};
use argot_syntax::{Lexeme, Span};
use argot_vm::ScriptPath;

use crate::document::start;
use crate::index::{Mention, Origin, RecordId, Referent};
use crate::limits::{MAX_INFERENCE_STEPS, MAX_OFFERS, MAX_SEARCHED_LINKS};
use crate::{Description, Document, Kind, Surroundings, library};

pub struct Meaning {
    pub description: Description,
    /// A built-in or a form has none.
    pub home: Option<Home>,
}

/// A document, and its path unless it is the one that was asked about.
#[derive(Clone)]
pub struct Home {
    pub document: Arc<Document>,
    pub script: Option<ScriptPath>,
}

impl Document {
    /// The name or link's path at a cursor, and what it means. A field or method may mean several things.
    pub fn meanings(self: &Arc<Self>, offset: usize, around: &dyn Surroundings) -> Option<(Span, Vec<Meaning>)> {
        let (home, cursor) = (Home::of(self), self.lines.span(offset));
        if let Some(mention) = self.mention_at(offset) {
            return Some((mention.span, home.meanings(mention, around)));
        }
        let (lexeme, span) = self.draft.lexemes.before(Span { column: cursor.column + 1, ..cursor }).next()?;
        if start(span.after()) <= start(cursor) {
            return None;
        } else if lexeme == Lexeme::Name {
            return Some((span, vec![Meaning::outside(library::form(&self.key_at(span))?)]));
        }
        let link = self.script().links.iter().position(|link| link.span == span)?;
        Some((span, vec![home.linked(LinkId(link as u32), around)?.as_script()]))
    }
}

impl Meaning {
    pub(crate) fn outside(description: &Description) -> Meaning {
        Meaning { description: description.clone(), home: None }
    }
}

impl Home {
    pub(crate) fn of(document: &Arc<Document>) -> Home {
        Home { document: document.clone(), script: None }
    }

    pub(crate) fn meanings(&self, mention: &Mention, around: &dyn Surroundings) -> Vec<Meaning> {
        let document = &*self.document;
        let own = match mention.referent {
            Referent::Variable(function, slot) => document.describe_variable(function, slot),
            Referent::Definition(function) => document.definition(function).map(|it| document.describe(it)),
            // From its declaration, the way leads on to the script.
            Referent::Link(link) if document.link(link).name.span == mention.span => {
                return Vec::from_iter(self.linked(link, around).map(|home| home.as_script()));
            }
            Referent::Link(link) => {
                let mut described = document.describe_link(document.link(link));
                if described.doc.is_empty() {
                    described.doc = self.at_hand(link, around).map(|it| it.document.about()).unwrap_or_default();
                }
                Some(described)
            }
            Referent::Import(link, symbol) => {
                let find = |home: Home| {
                    Some(home.has(home.document.describe(home.document.public_definition(&document.key(symbol))?)))
                };
                return Vec::from_iter(self.linked(link, around).and_then(find));
            }
            Referent::Builtin(id) => return Vec::from_iter(library::builtin(id).map(Meaning::outside)),
            Referent::Unbound => {
                return Vec::from_iter(library::form(&document.key_at(mention.span)).map(Meaning::outside));
            }
            Referent::Member(base, symbol) => {
                return self.members_named(document.index.origin(base), &document.key(symbol), around);
            }
            Referent::Entry(record, position) => {
                let member = document.index.record(record).members[position as usize];
                let filled = self.record_of(document.index.record(record).fills, around);
                let declared = filled.and_then(|(home, record)| home.member(record, &document.key(member.0.symbol)));
                return vec![declared.unwrap_or_else(|| self.has(document.describe_member(record, member)))];
            }
        };
        Vec::from_iter(own.map(|description| self.has(description)))
    }

    /// The Structure, Type, Class, Func, built-in or error that a value comes down to.
    pub(crate) fn infer(&self, origin: Origin, around: &dyn Surroundings) -> Option<(Home, Origin)> {
        self.follow(origin, around, &mut { MAX_INFERENCE_STEPS })
    }

    pub(crate) fn record_of(&self, origin: Origin, around: &dyn Surroundings) -> Option<(Home, RecordId)> {
        if let (home, Origin::Record(record)) = self.infer(origin, around)? { Some((home, record)) } else { None }
    }

    /// Where to look for the members of a value of which nothing is known: this script, and the Types that it links.
    pub(crate) fn likely_records(&self, around: &dyn Surroundings) -> Vec<(Home, RecordId)> {
        let links = (0..self.document.script().links.len().min(MAX_SEARCHED_LINKS) as u32)
            .filter_map(|link| self.at_hand(LinkId(link), around));
        let mut records = Vec::new();
        for home in [self.clone()].into_iter().chain(links) {
            let index = &home.document.index;
            let is_likely = |id: &RecordId| home.script.is_none() || index.record(*id).is_type;
            records.extend(index.record_ids().filter(is_likely).map(|id| (home.clone(), id)));
        }
        records.sort_by_key(|(home, id)| !home.document.index.record(*id).is_type);
        records
    }

    pub(crate) fn linked(&self, link: LinkId, around: &dyn Surroundings) -> Option<Home> {
        let path = &self.document.link(link).path;
        Some(Home { document: around.linked(path)?, script: Some(path.clone()) })
    }

    fn at_hand(&self, link: LinkId, around: &dyn Surroundings) -> Option<Home> {
        let path = &self.document.link(link).path;
        (argot_vm::standard::is_reserved(path.key()) || around.is_at_hand(path)).then(|| self.linked(link, around))?
    }

    fn follow(&self, origin: Origin, around: &dyn Surroundings, steps: &mut u32) -> Option<(Home, Origin)> {
        *steps = steps.checked_sub(1)?;
        let (document, index) = (&*self.document, &self.document.index);
        let (home, next) = match origin {
            Origin::Named(Referent::Variable(function, slot)) => (self.clone(), index.variable(function, slot).origin),
            Origin::Named(Referent::Definition(id)) if document.function(id).is_constant => {
                (self.clone(), index.frame(id).result)
            }
            Origin::Named(Referent::Definition(id)) => (self.clone(), Origin::Func(id)),
            Origin::Named(Referent::Import(link, symbol)) => {
                let home = self.linked(link, around)?;
                let function = home.document.public_definition(&document.key(symbol))?.function;
                (home, Origin::Named(Referent::Definition(function)))
            }
            Origin::Named(Referent::Member(base, symbol)) => {
                let (home, Origin::Record(record)) = self.follow(index.origin(base), around, steps)? else {
                    return None;
                };
                let (_, origin) = home.find_member(record, &document.key(symbol))?;
                (home, origin)
            }
            Origin::ResultOf(callee) => match self.follow(index.origin(callee), around, steps)? {
                (home, Origin::Func(id)) => (home.clone(), home.document.index.frame(id).result),
                made @ (_, Origin::Record(_)) => made,
                _ => return None,
            },
            Origin::Record(_) | Origin::Func(_) | Origin::Error | Origin::Named(Referent::Builtin(_)) => {
                return Some((self.clone(), origin));
            }
            Origin::Unknown | Origin::Named(_) => return None,
        };
        home.follow(next, around, steps)
    }

    fn members_named(&self, base: Origin, key: &str, around: &dyn Surroundings) -> Vec<Meaning> {
        let named = |(home, record): (Home, RecordId)| home.member(record, key);
        match self.record_of(base, around).and_then(named) {
            Some(sure) => vec![sure],
            None => self.likely_records(around).into_iter().filter_map(named).take(MAX_OFFERS).collect(),
        }
    }

    fn member(&self, record: RecordId, key: &str) -> Option<Meaning> {
        Some(self.has(self.document.describe_member(record, self.find_member(record, key)?)))
    }

    fn find_member(&self, record: RecordId, key: &str) -> Option<(Name, Origin)> {
        self.document.members(record).find(|(name, _)| self.document.key(name.symbol) == key)
    }

    fn as_script(&self) -> Meaning {
        let named = Description::plain(self.script.as_ref().map_or("", ScriptPath::as_str), Kind::Script);
        let signature = format!("Link(\"{}\")", named.name);
        self.has(Description { signature, doc: self.document.about(), ..named })
    }

    fn has(&self, description: Description) -> Meaning {
        Meaning { description, home: Some(self.clone()) }
    }
}
