//! One script's text, with all that the text alone tells.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use argot_syntax::ast::{self, FuncId, Function, LinkId, Script};
use argot_syntax::names::{Symbol, fold, tidy};
use argot_syntax::{Draft, Lexeme, Span, draft};
use argot_vm::{BuiltinNames, Interface};

use crate::index::{Index, Mention};
use crate::{Lines, Problem};

pub struct Document {
    pub(crate) lines: Lines,
    pub(crate) draft: Draft,
    pub(crate) index: Index,
    interface: OnceLock<Arc<Interface>>,
    pub(crate) own_problems: OnceLock<Vec<Problem>>,
}

impl Document {
    /// Any text will do: what is half-written is mended.
    pub fn new(source: impl Into<String>) -> Document {
        Document::of(Lines::new(source.into()))
    }

    pub(crate) fn of(lines: Lines) -> Document {
        let draft = draft(lines.text(), &BuiltinNames);
        Document { index: Index::of(&draft), lines, draft, interface: OnceLock::new(), own_problems: OnceLock::new() }
    }

    pub fn lines(&self) -> &Lines {
        &self.lines
    }

    pub fn interface(&self) -> &Arc<Interface> {
        self.interface.get_or_init(|| Arc::new(Interface::of(self.script())))
    }

    pub(crate) fn script(&self) -> &Script {
        &self.draft.script
    }

    pub(crate) fn function(&self, id: FuncId) -> &Function {
        &self.script().functions[id.0 as usize]
    }

    pub(crate) fn link(&self, id: LinkId) -> &ast::Link {
        &self.script().links[id.0 as usize]
    }

    /// The definition that a function is, or computes.
    pub(crate) fn definition(&self, function: FuncId) -> Option<&ast::Definition> {
        let definitions = &self.script().definitions;
        definitions.binary_search_by_key(&function.0, |it| it.function.0).ok().map(|found| &definitions[found])
    }

    pub(crate) fn public_definition(&self, key: &str) -> Option<&ast::Definition> {
        self.script().definitions.iter().find(|it| !key.starts_with('_') && self.key(it.name.symbol) == key)
    }

    pub(crate) fn spelling(&self, symbol: Symbol) -> &str {
        self.script().names.spelling(symbol)
    }

    /// What a name is known by in other scripts.
    pub(crate) fn key(&self, symbol: Symbol) -> String {
        fold(self.spelling(symbol))
    }

    pub(crate) fn key_at(&self, span: Span) -> String {
        fold(&tidy(self.lines.quote(span)))
    }

    /// The name that a cursor is in, or at either end of.
    pub(crate) fn mention_at(&self, offset: usize) -> Option<&Mention> {
        let cursor = self.lines.span(offset);
        let count = self.index.mentions.partition_point(|it| start(it.span) <= start(cursor));
        self.index.mentions[..count].last().filter(|it| start(cursor) <= start(it.span.after()))
    }

    /// The keys of the names that stand in a half-written part which the tree lacks, so that their meaning is unknown.
    pub(crate) fn lost_names(&self) -> HashSet<String> {
        if self.draft.is_whole() {
            return HashSet::new();
        }
        let is_lost =
            |span: &Span| self.index.mentions.binary_search_by_key(&start(*span), |it| start(it.span)).is_err();
        let names = self.draft.lexemes.from(Span::START).filter(|(lexeme, _)| *lexeme == Lexeme::Name);
        names.map(|(_, span)| span).filter(is_lost).map(|span| self.key_at(span)).collect()
    }
}

/// What spans are put in order by.
pub fn start(span: Span) -> (u32, u32) {
    (span.line, span.column)
}
