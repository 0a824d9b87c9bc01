//! Half-written scripts. The lexer and the parser mend what they cannot read and go on, so that an editor gets a tree
//! and every error. A script without errors gives just the tree that it is compiled from.

use crate::ast::Script;
use crate::lexer::{Kind, Token, normalise};
use crate::limits::MAX_DIAGNOSTICS;
use crate::{Builtins, Diagnostic, Span, check_size, parser, resolver};

pub struct Draft {
    /// With errors, it is not fit to run. A missing value is an `If` without arms, a missing field has an empty name,
    /// and a name that means nothing stays a `Name`.
    pub script: Script,
    pub errors: Vec<Diagnostic>,
    pub lexemes: Lexemes,
    /// The lines that had to be mended, in order.
    mended_lines: Vec<u32>,
}

/// The tokens of a draft. Its brackets are balanced, if need be by some that have no length.
pub struct Lexemes(Vec<Token>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lexeme {
    Name,
    /// One of `( ) [ ] { } , ; : . ? ! &`.
    Mark(u8),
    Other,
}

/// Parses a script as far as it can be, and binds its names.
pub fn draft(source: &str, builtins: &dyn Builtins) -> Draft {
    let refusal = check_size(source).err();
    let text = normalise(if refusal.is_some() { "" } else { source });
    let (mut script, tokens, mut mends) = parser::parse_draft(&text);
    let mut errors = mends.errors;
    errors.extend(refusal);
    // The first fault that is found in a line is the cause of the others.
    errors.sort_by_key(|error| error.line);
    errors.dedup_by_key(|error| error.line);
    mends.lines.extend(errors.iter().map(|error| error.line));
    mends.lines.sort_unstable();
    let unbound = resolver::resolve(&mut script, builtins).err().unwrap_or_default();
    let mut draft = Draft { script, errors, lexemes: Lexemes(tokens), mended_lines: mends.lines };
    let unbound: Vec<_> = unbound.into_iter().filter(|error| !draft.was_mended(error.line)).collect();
    draft.errors.extend(unbound);
    draft.errors.sort_by_key(|error| (error.line, error.column));
    draft.errors.truncate(MAX_DIAGNOSTICS);
    draft
}

impl Draft {
    /// Whether the tree holds all that the text says.
    pub fn is_whole(&self) -> bool {
        self.mended_lines.is_empty()
    }

    /// Whether this line of the tree is partly a guess, so that nothing more should be said against it.
    pub fn was_mended(&self, line: u32) -> bool {
        self.mended_lines.binary_search(&line).is_ok()
    }
}

impl Lexemes {
    /// Those that start before a place, the nearest first.
    pub fn before(&self, place: Span) -> impl Iterator<Item = (Lexeme, Span)> {
        self.0[..self.count_before(place)].iter().rev().filter_map(lexeme)
    }

    /// Those that start at a place, or after it.
    pub fn from(&self, place: Span) -> impl Iterator<Item = (Lexeme, Span)> {
        self.0[self.count_before(place)..].iter().filter_map(lexeme)
    }

    fn count_before(&self, place: Span) -> usize {
        self.0.partition_point(|token| (token.span.line, token.span.column) < (place.line, place.column))
    }
}

fn lexeme(token: &Token) -> Option<(Lexeme, Span)> {
    match token.kind {
        Kind::End => None,
        Kind::Name(_) => Some((Lexeme::Name, token.span)),
        Kind::Mark(mark) => Some((Lexeme::Mark(mark), token.span)),
        _ => Some((Lexeme::Other, token.span)),
    }
}
