//! Semantic highlighting: the lexer's colours for what is no name, and for each name what it is bound to.

use std::collections::HashMap;
use std::ops::Range;

use argot_syntax::{Colour, Span, highlight, normalise};

use crate::document::start;
use crate::index::{Mention, Origin, Referent, Role};
use crate::{Document, Kind, Lines, Position, Surroundings, library};

/// A stretch of one line.
#[derive(Debug)]
pub struct Stroke {
    pub range: Range<Position>,
    pub shade: Shade,
    pub is_declaration: bool,
    pub is_builtin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shade {
    Comment,
    String,
    Number,
    Name(Kind),
}

impl Document {
    /// In order, and apart from each other.
    pub fn strokes(&self, around: &dyn Surroundings) -> Vec<Stroke> {
        let kinds = |path| {
            let interface = around.offered(path).ok().flatten();
            interface.iter().flat_map(|it| &it.definitions).map(|it| (it.key.clone(), it.kind.into())).collect()
        };
        let imports: Vec<HashMap<_, _>> = self.script().links.iter().map(|link| kinds(&link.path)).collect();
        let named =
            self.index.mentions.iter().filter_map(|mention| {
                Some((mention.span, Shade::Name(self.kind_of(mention, &imports)?), Some(mention)))
            });
        let mut spans: Vec<_> =
            named.chain(self.lexical().into_iter().map(|(span, shade)| (span, shade, None))).collect();
        spans.retain(|(span, ..)| span.length > 0);
        spans.sort_by_key(|(span, ..)| start(*span));
        spans.dedup_by(|next, kept| start(next.0) < start(kept.0.after()));
        let stroke = |(span, shade, mention): (Span, Shade, Option<&Mention>)| Stroke {
            range: self.lines.range(span),
            shade,
            is_declaration: mention.is_some_and(|it| it.role == Role::Declares),
            is_builtin: mention.is_some_and(|it| matches!(it.referent, Referent::Builtin(_))),
        };
        spans.into_iter().map(stroke).collect()
    }

    fn kind_of(&self, mention: &Mention, imports: &[HashMap<String, Kind>]) -> Option<Kind> {
        let if_called = |called, otherwise| if mention.role == Role::Calls { called } else { otherwise };
        Some(match mention.referent {
            Referent::Variable(function, slot) if (slot.0 as usize) < self.function(function).parameters.len() => {
                Kind::Parameter
            }
            Referent::Variable(..) => Kind::Variable,
            Referent::Definition(function) => self.definition(function)?.kind.into(),
            Referent::Link(_) => Kind::Link,
            Referent::Import(link, symbol) => {
                imports[link.0 as usize].get(&self.key(symbol)).copied().unwrap_or(if_called(Kind::Func, Kind::Const))
            }
            Referent::Builtin(id) => library::builtin(id)?.kind,
            Referent::Member(..) => if_called(Kind::Method, Kind::Field),
            Referent::Entry(record, position) => match self.index.record(record).members[position as usize] {
                (_, Origin::Func(_)) => Kind::Method,
                _ => Kind::Field,
            },
            Referent::Unbound => return None,
        })
    }

    /// Comments, strings, numbers and forms, cut into lines.
    fn lexical(&self) -> Vec<(Span, Shade)> {
        let (lines, mut spans) = (Lines::new(normalise(self.lines.text()).into_owned()), Vec::new());
        for (range, colour) in highlight(lines.text()) {
            let shade = match colour {
                Colour::Comment => Shade::Comment,
                Colour::String => Shade::String,
                Colour::Number => Shade::Number,
                Colour::Form => Shade::Name(Kind::Form),
                Colour::Call | Colour::Definition => continue,
            };
            let mut offset = range.start;
            for piece in lines.text()[range].split('\n') {
                spans.push((Span { length: piece.chars().count() as u32, ..lines.span(offset) }, shade));
                offset += piece.len() + 1;
            }
        }
        spans
    }
}
