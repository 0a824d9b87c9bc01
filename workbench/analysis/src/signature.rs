//! Help for the call that a cursor is in.

use std::sync::Arc;

use argot_syntax::{Lexeme, Span};

use crate::index::{Origin, Referent};
use crate::meaning::Home;
use crate::{Description, Document, Kind, Surroundings, library};

pub struct CallHelp {
    pub callee: Description,
    /// The position of the parameter that is being given. It may be past the last.
    pub parameter: usize,
}

impl Document {
    pub fn call_help(self: &Arc<Self>, offset: usize, around: &dyn Surroundings) -> Option<CallHelp> {
        let (name, argument) = self.open_call(offset)?;
        let callee = self.callee(name, around)?;
        // A method's receiver is its first argument.
        let parameter = argument + usize::from(callee.kind == Kind::Method);
        let is_variadic = callee.parameters.last().is_some_and(|last| last.ends_with("..."));
        Some(CallHelp {
            parameter: if is_variadic { parameter.min(callee.parameters.len() - 1) } else { parameter },
            callee,
        })
    }

    /// The name before the innermost `(` that is open at a cursor, and the number of commas since.
    fn open_call(&self, offset: usize) -> Option<(Span, usize)> {
        // Brackets that were made up just before the cursor are those that are still to be typed.
        let lexemes = self.draft.lexemes.before(self.lines.span(offset));
        let mut lexemes = lexemes.skip_while(|(_, span)| span.length == 0).peekable();
        let (mut depth, mut commas) = (0, 0);
        loop {
            match (lexemes.next()?.0, lexemes.peek()?) {
                (Lexeme::Mark(b')' | b']' | b'}'), _) => depth += 1,
                (Lexeme::Mark(b'(' | b'[' | b'{'), _) if depth > 0 => depth -= 1,
                (Lexeme::Mark(b'('), (Lexeme::Name, name)) => return Some((*name, commas)),
                (Lexeme::Mark(b'{'), (Lexeme::Mark(b')') | Lexeme::Name, _)) => return None,
                (Lexeme::Mark(b'(' | b'[' | b'{'), _) => commas = 0,
                (Lexeme::Mark(b','), _) if depth == 0 => commas += 1,
                _ => {}
            }
        }
    }

    fn callee(self: &Arc<Self>, name: Span, around: &dyn Surroundings) -> Option<Description> {
        let (home, mention) = (Home::of(self), self.mention_at(self.lines.bytes(name).start)?);
        let named = home.meanings(mention, around).into_iter().next()?.description;
        if matches!(named.kind, Kind::Func | Kind::Method | Kind::Type) {
            return Some(named);
        }
        // A Const, a variable or a field that holds a Func.
        match home.infer(Origin::Named(mention.referent), around)? {
            (home, Origin::Func(id)) => Some(home.document.with_parameters(named, id)),
            (_, Origin::Named(Referent::Builtin(id))) => Some(named.taking(library::builtin(id)?.parameters.clone())),
            _ => None,
        }
    }
}
