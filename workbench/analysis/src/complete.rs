//! Completion. A marker is put at the cursor and the text analysed again, so the front end itself says what kind of name
//! stands there and where it starts, however many words it has.

use std::collections::HashSet;
use std::sync::Arc;

use argot_syntax::ast::{FuncId, LinkId, Slot};
use argot_syntax::names::{fold, is_name};
use argot_vm::standard;

use crate::index::{Mention, Origin, RecordId, Referent, Role};
use crate::limits::MAX_OFFERS;
use crate::meaning::Home;
use crate::{Description, Document, Kind, Surroundings, library};

/// It goes on with any name, and makes none that a script would have.
const MARKER: &str = "_argot_cursor_";

#[derive(Default)]
pub struct Completion {
    /// An item's name replaces the text from this offset up to the cursor.
    pub start: usize,
    /// The best first.
    pub items: Vec<Description>,
}

/// The names, or the paths of a link, that could stand at a byte offset.
pub fn complete(source: &str, offset: usize, around: &dyn Surroundings) -> Completion {
    let Some((before, after)) = source.split_at_checked(offset) else { return Completion::default() };
    let home = Home::of(&Arc::new(Document::new([before, MARKER, after].concat())));
    let mention = home.document.mention_at(offset + 1);
    let name = mention.map(|mention| home.document.lines.bytes(mention.span).start);
    let Some(start) = name.or_else(|| path_start(&home.document, offset)).filter(|start| *start <= offset) else {
        return Completion { start: offset, items: Vec::new() };
    };
    let mut offers = Offers::new(&source[start..offset]);
    match mention {
        Some(mention) => {
            offers.seen.insert(home.document.key_at(mention.span));
            offers.names(&home, mention, around);
        }
        None => offers.paths(&source[start..offset], around),
    }
    Completion { start, items: offers.best.into_iter().flatten().take(MAX_OFFERS).collect() }
}

/// How well a name fits what was typed, from 0 for the best. Both are folded.
pub fn fit(name: &str, typed: &str) -> Option<usize> {
    let mut words = name.split([' ', '/', '_']);
    let mut letters = name.chars();
    match () {
        () if name.starts_with(typed) => Some(0),
        () if typed.split([' ', '/']).all(|part| words.any(|word| word.starts_with(part))) => Some(1),
        () => typed.chars().all(|wanted| letters.any(|letter| letter == wanted)).then_some(2),
    }
}

/// Where the path starts, if the cursor is in that of a link. Its string may lack an end.
fn path_start(document: &Document, offset: usize) -> Option<usize> {
    let line = document.lines.span(offset).line;
    let quotes = document.script().links.iter().filter(|link| link.span.line == line);
    let quote = quotes.map(|link| document.lines.bytes(link.span).start).rfind(|quote| *quote < offset)?;
    let typed = document.lines.text()[quote..offset].strip_prefix(['"', '`'])?;
    (!typed.contains(['"', '`'])).then_some(quote + 1)
}

struct Offers {
    typed: String,
    /// A name hides those that are offered after it.
    seen: HashSet<String>,
    /// By fit.
    best: [Vec<Description>; 3],
}

impl Offers {
    fn new(typed: &str) -> Offers {
        let words: Vec<_> = typed.split([' ', '\t']).filter(|word| !word.is_empty()).collect();
        let typed = fold(&words.join(" ")) + if typed.ends_with([' ', '\t']) { " " } else { "" };
        Offers { typed, seen: HashSet::new(), best: Default::default() }
    }

    fn add(&mut self, name: &str, describe: impl FnOnce() -> Option<Description>) {
        let key = fold(name);
        if let Some(rank) = fit(&key, &self.typed).filter(|rank| self.best[*rank].len() < MAX_OFFERS)
            && self.seen.insert(key)
        {
            self.best[rank].extend(describe());
        }
    }

    fn add_plain(&mut self, name: &str, kind: Kind) {
        self.add(name, || Some(Description::plain(name, kind)));
    }

    fn names(&mut self, home: &Home, mention: &Mention, around: &dyn Surroundings) {
        let index = &home.document.index;
        match mention.referent {
            Referent::Import(link, _) => self.imports(home, link, around),
            Referent::Member(base, _) => self.members(home, index.origin(base), around),
            Referent::Entry(record, _) => {
                self.seen.extend(home.document.members(record).map(|(name, _)| home.document.key(name.symbol)));
                if let Some((home, record)) = home.record_of(index.record(record).fills, around) {
                    self.record(&home, record);
                    self.best.iter_mut().for_each(|items| items.retain(|item| item.kind == Kind::Field));
                }
            }
            // A new name is being chosen.
            Referent::Definition(_) | Referent::Link(_) if mention.role == Role::Declares => {}
            Referent::Variable(function, slot)
                if (slot.0 as usize) < home.document.function(function).parameters.len() => {}
            _ => self.in_scope(&home.document, mention.function),
        }
    }

    fn in_scope(&mut self, document: &Document, function: FuncId) {
        for scope in document.index.scopes(function) {
            for (symbol, slot) in document.function(scope).variables.iter().zip(0..) {
                self.add(document.spelling(*symbol), || document.describe_variable(scope, Slot(slot)));
            }
        }
        for link in &document.script().links {
            self.add(document.spelling(link.name.symbol), || Some(document.describe_link(link)));
        }
        self.definitions(document, |_| true);
        library::forms().iter().chain(library::builtins()).for_each(|it| self.add(&it.name, || Some(it.clone())));
    }

    fn definitions(&mut self, document: &Document, is_visible: fn(&str) -> bool) {
        for definition in &document.script().definitions {
            let name = document.spelling(definition.name.symbol);
            self.add(name, || is_visible(name).then(|| document.describe(definition)));
        }
    }

    /// Until a stored script's source has come, its interface gives the names.
    fn imports(&mut self, home: &Home, link: LinkId, around: &dyn Surroundings) {
        if let Some(linked) = home.linked(link, around) {
            self.definitions(&linked.document, |name| !name.starts_with('_'));
        } else if let Ok(Some(interface)) = around.offered(&home.document.link(link).path) {
            interface.definitions.iter().for_each(|it| self.add_plain(&it.name, it.kind.into()));
        }
    }

    fn members(&mut self, home: &Home, base: Origin, around: &dyn Surroundings) {
        match home.infer(base, around) {
            Some((home, Origin::Record(record))) => return self.record(&home, record),
            Some((_, Origin::Error)) => {
                return library::ERROR_FIELDS.iter().for_each(|name| self.add_plain(name, Kind::Field));
            }
            _ => home.likely_records(around).iter().for_each(|(home, record)| self.record(home, *record)),
        }
        for mention in &home.document.index.mentions {
            if let Referent::Member(_, symbol) = mention.referent
                && is_name(home.document.spelling(symbol))
            {
                let kind = if mention.role == Role::Calls { Kind::Method } else { Kind::Field };
                self.add_plain(home.document.spelling(symbol), kind);
            }
        }
    }

    fn record(&mut self, Home { document, .. }: &Home, record: RecordId) {
        for member in document.members(record) {
            self.add(document.spelling(member.0.symbol), || Some(document.describe_member(record, member)));
        }
    }

    fn paths(&mut self, typed: &str, around: &dyn Surroundings) {
        let shipped = standard::ALL.iter().map(|script| script.path).filter(|path| !path.starts_with("std/internal/"));
        shipped.for_each(|path| self.add_plain(path, Kind::Script));
        around.paths(typed, &mut |path| self.add_plain(path, Kind::Script));
        self.best.iter_mut().for_each(|items| items.sort_by(|one, other| one.name.cmp(&other.name)));
    }
}
