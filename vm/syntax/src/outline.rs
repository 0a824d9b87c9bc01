//! All of a script's text but its spaces, for tools that lay it out: each token and comment, with the part that the
//! parser found it to play.

use crate::Diagnostic;
use crate::ast::Operator;
use crate::lexer::{Kind, Token, after_interpreter_line, normalise, tokenise_with};
use crate::names::{Form, Names};
pub use crate::parser::Level;
use crate::parser::{parse, parse_tokens};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lexeme<'a> {
    /// As it was written, except that a form's name is spelled as in the manual.
    pub text: &'a str,
    pub role: Role,
    /// How many line ends lie between it and the lexeme before.
    pub line_ends_before: u32,
    /// It is a statement's last token, not counting the `;`.
    pub ends_statement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A comment, or a first line that starts with `#!`.
    Comment,
    Name,
    /// A form that is a whole statement if it starts one, such as `If`.
    Control,
    /// `Else`, `Else If` or `Catch`.
    Sequel,
    /// Any other form, such as `Func`.
    Form,
    /// A number or a string. An interpolated string is one lexeme.
    Literal,
    Open(Bracket),
    Close,
    /// `-`, `!` or `&` before its operand.
    Prefix,
    /// `++` or `--`.
    Postfix,
    Infix(Binding),
    Dot,
    Comma,
    Semicolon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    Round,
    Index,
    Array,
    Structure,
    Block,
}

/// What stands between two operands, from the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// The `:` after a field's name.
    Field,
    Assignment,
    /// The `:` of a choice.
    Otherwise,
    /// Its `?`.
    Choice,
    Binary(Level),
    Power,
}

/// Gives `take` the lexemes of [normalised](normalise) text, if it parses. Its names need not be bound.
pub fn outline<'a>(text: &'a str, mut take: impl FnMut(Lexeme<'a>)) -> Result<(), Diagnostic> {
    crate::check_size(text)?;
    let mut places = Vec::with_capacity(text.len() / 4);
    let parsed = tokenise_with(text, |place| places.push(place)).and_then(|tokens| parse_tokens(tokens, true));
    let (script, tokens) = parsed.map_err(|error| *error)?;
    let (mut at, mut index) = (after_interpreter_line(text), 0);
    if at > 0 {
        take(Lexeme { text: &text[..at], role: Role::Comment, line_ends_before: 0, ends_statement: false });
    }
    let mut before = Before { roles: [Role::Semicolon; 2], ends_statement: false };
    loop {
        let (token, start) = (&tokens[index], places[index].start);
        let line_ends_before = comments(&text[at..start], &mut take);
        let (role, spelling) = match token.kind {
            Kind::End => return Ok(()),
            Kind::Name(_) => name(&tokens[index..], &script.names, &before),
            _ => (before.role_of(token), None),
        };
        if let Kind::Piece { .. } = token.kind {
            index += last_piece(&tokens[index..]);
        }
        let ends_statement = tokens[index].landmarks.ends_statement;
        (at, index) = (places[index].end, index + 1);
        take(Lexeme { text: spelling.unwrap_or(&text[start..at]), role, line_ends_before, ends_statement });
        before = Before { roles: [before.roles[1], role], ends_statement };
    }
}

/// Whether the text fails to parse only because it ends too soon, so that more lines could mend it.
pub fn is_unfinished(text: &str) -> bool {
    const ENDINGS: [&str; 3] = ["the script ends", "is never closed", "never ends"];
    parse(&normalise(text)).is_err_and(|error| ENDINGS.iter().any(|ending| error.message.ends_with(ending)))
}

/// The two tokens before the one that is being looked at.
struct Before {
    roles: [Role; 2],
    ends_statement: bool,
}

impl Before {
    fn role_of(&self, token: &Token) -> Role {
        use Operator::*;
        let follows_operand =
            !self.ends_statement && matches!(self.roles[1], Role::Name | Role::Literal | Role::Close | Role::Postfix);
        match token.kind {
            Kind::Operator(Subtract) if !follows_operand => Role::Prefix,
            Kind::Operator(Power) => Role::Infix(Binding::Power),
            Kind::Operator(_) | Kind::And | Kind::Or => Role::Infix(Binding::Binary(Level::of(token.kind))),
            Kind::Assign(_) => Role::Infix(Binding::Assignment),
            Kind::Step(_) => Role::Postfix,
            Kind::Mark(b'(') => Role::Open(Bracket::Round),
            Kind::Mark(b'[') => Role::Open(if follows_operand { Bracket::Index } else { Bracket::Array }),
            Kind::Mark(b'{') if token.landmarks.opens_block => Role::Open(Bracket::Block),
            Kind::Mark(b'{') => Role::Open(Bracket::Structure),
            Kind::Mark(b')' | b']' | b'}') => Role::Close,
            Kind::Mark(b':') if matches!(self.roles, [Role::Open(Bracket::Structure) | Role::Comma, Role::Name]) => {
                Role::Infix(Binding::Field)
            }
            Kind::Mark(b':') => Role::Infix(Binding::Otherwise),
            Kind::Mark(b'?') => Role::Infix(Binding::Choice),
            Kind::Mark(b'.') => Role::Dot,
            Kind::Mark(b',') => Role::Comma,
            Kind::Mark(b';') => Role::Semicolon,
            Kind::Mark(_) => Role::Prefix,
            _ => Role::Literal,
        }
    }
}

/// The role of the name that `tokens` start with, and its spelling if it is a form.
fn name(tokens: &[Token], names: &Names, before: &Before) -> (Role, Option<&'static str>) {
    let form = if let Kind::Name(symbol) = tokens[0].kind { names.form(symbol) } else { None };
    // Within a statement, only the rest of a form can follow a block with a name.
    let is_sequel = !before.ends_statement && matches!(before.roles[1], Role::Close | Role::Sequel);
    let role = match form {
        _ if is_sequel => Role::Sequel,
        _ if !tokens[0].landmarks.is_form => return (Role::Name, None),
        Some(Form::If | Form::While | Form::For | Form::ForEach | Form::Try) => Role::Control,
        // These may be the script's own names.
        Some(Form::Type | Form::Class) => return (Role::Name, None),
        _ => Role::Form,
    };
    (role, form.map(Form::spelling))
}

/// Where the interpolated string ends that `tokens` start with.
fn last_piece(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let is_end = |token: &Token| {
        if let Kind::Piece { is_first, is_last, .. } = token.kind {
            depth += i32::from(is_first) - i32::from(is_last);
        }
        depth == 0
    };
    tokens.iter().position(is_end).expect("a string that parsed has an end")
}

/// Takes the comments from what lies between two tokens, and counts the line ends after the last.
fn comments<'a>(mut rest: &'a str, take: &mut impl FnMut(Lexeme<'a>)) -> u32 {
    loop {
        let space = rest.bytes().take_while(|byte| *byte != b'/');
        let (length, line_ends_before) = space.fold((0, 0), |(all, ends), it| (all + 1, ends + u32::from(it == b'\n')));
        rest = &rest[length..];
        let end = match rest.strip_prefix("/*") {
            _ if rest.is_empty() => return line_ends_before,
            Some(inside) => inside.find("*/").map(|length| length + 4),
            None => rest.find('\n'),
        };
        let (text, after) = rest.split_at(end.unwrap_or(rest.len()));
        take(Lexeme { text, role: Role::Comment, line_ends_before, ends_statement: false });
        rest = after;
    }
}
