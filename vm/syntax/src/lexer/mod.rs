//! Turns text into tokens. Each opening bracket learns its partner, so the parser can tell a form by its shape.

mod balance;
mod mend;
mod templates;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use crate::ast::Operator;
use crate::diagnostic::is_hidden_control;
use crate::limits::MAX_BRACKET_DEPTH;
use crate::names::{Names, Symbol, continues_name, continues_word, starts_name};
use crate::{Diagnostic, Span};
pub(crate) use mend::tokenise_draft;

pub(crate) type Parsed<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Name(Symbol),
    Int(i64),
    Float(f64),
    /// An index into [`Tokens::strings`].
    String(u32),
    /// A stretch of an interpolated string, between two of its expressions.
    Piece {
        text: u32,
        is_first: bool,
        is_last: bool,
    },
    Operator(Operator),
    Assign(Option<Operator>),
    /// `++` or `--`.
    Step(Operator),
    And,
    Or,
    /// One of `( ) [ ] { } , ; : . ? ! &`.
    Mark(u8),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    /// It has no length if the token was made up to mend a draft.
    pub span: Span,
    /// For an opening bracket, the index of the token that closes it.
    pub partner: Option<u32>,
    pub landmarks: Landmarks,
}

/// What the parser has found a token to be, where that does not show in the tree.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Landmarks {
    pub opens_block: bool,
    /// It is a form's name, and no variable or field that is spelled like one.
    pub is_form: bool,
    pub ends_statement: bool,
}

pub(crate) struct Tokens {
    pub list: Vec<Token>,
    pub strings: Vec<Box<str>>,
    pub names: Names,
}

/// The text without its byte-order mark, and with `\n` ending each line.
pub fn normalise(source: &str) -> Cow<'_, str> {
    let source = source.strip_prefix('\u{FEFF}').unwrap_or(source);
    if source.contains('\r') { source.replace("\r\n", "\n").replace('\r', "\n").into() } else { source.into() }
}

/// Where the code starts: after a first line such as `#!/usr/bin/env argot`.
pub(crate) fn after_interpreter_line(text: &str) -> usize {
    if text.starts_with("#!") { text.find('\n').unwrap_or(text.len()) } else { 0 }
}

pub(crate) fn tokenise(text: &str) -> Parsed<Tokens> {
    tokenise_with(text, |_| {})
}

/// Also tells `locate` the bytes of each token.
pub(crate) fn tokenise_with(text: &str, locate: impl FnMut(Range<usize>)) -> Parsed<Tokens> {
    let mut lexer = Lexer::with_room(text);
    lexer.run(locate)?;
    Ok(lexer.tokens)
}

fn too_deep(span: Span) -> Diagnostic {
    let error = span.error(format!("brackets and blocks nest more than {MAX_BRACKET_DEPTH} deep here"));
    error.with_help("move the inner part into a variable or a function")
}

pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    /// The offset that `line` and `column` describe.
    counted: usize,
    line: u32,
    column: u32,
    tokens: Tokens,
    symbols: HashMap<&'a str, Symbol>,
    open: Vec<usize>,
    holes: Vec<templates::Hole>,
    /// The errors that were passed over, if errors may be.
    mended: Option<Vec<Diagnostic>>,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        // A guess at the number of names, which saves growing their tables.
        let room = (text.len() / 48).min(4096);
        let tokens = Tokens { list: Vec::new(), strings: Vec::new(), names: Names::with_room(room) };
        let symbols = HashMap::with_capacity_and_hasher(room, Default::default());
        let (open, holes) = (Vec::new(), Vec::new());
        Lexer { text, at: 0, counted: 0, line: 1, column: 1, tokens, symbols, open, holes, mended: None }
    }

    /// A lexer that is to keep all of the tokens.
    fn with_room(text: &'a str) -> Self {
        let mut lexer = Lexer::new(text);
        lexer.tokens.list.reserve(text.len() / 4);
        lexer
    }

    /// The first token from `offset` on, and where it lies. Of a bad one, only the start is known.
    pub(crate) fn token_from(&mut self, offset: usize) -> (Option<Kind>, Range<usize>) {
        (self.at, self.counted) = (offset, offset);
        self.tokens.strings.clear();
        let (is_sound, start) = (self.skip_space().is_ok(), self.at);
        let kind = if start == self.text.len() { Some(Kind::End) } else { self.token().ok().filter(|_| is_sound) };
        if kind.is_none() {
            self.holes.clear();
        }
        (kind, start..self.at)
    }

    pub(crate) fn names(&self) -> &Names {
        &self.tokens.names
    }

    fn run(&mut self, mut locate: impl FnMut(Range<usize>)) -> Parsed<()> {
        let is_ascii = self.text.is_ascii();
        if !is_ascii && let Some((at, c)) = self.text.char_indices().find(|(_, c)| is_hidden_control(*c)) {
            let message = format!("the bidirectional control character U+{:04X} can disguise code", c as u32);
            let help = format!("remove it, or write `\\u{{{:X}}}` in a string", c as u32);
            self.fail(at, message, help).or_else(|error| self.pass_over(error))?;
            (self.counted, self.line, self.column) = (0, 1, 1);
        }
        self.at = after_interpreter_line(self.text);
        self.span_at(self.at);
        loop {
            while let Err(error) = self.skip_space() {
                self.pass_over(error)?;
                self.skip_line();
            }
            let start = self.at;
            let (line, column) = (self.line, self.column);
            let kind = match if start == self.text.len() { Ok(Kind::End) } else { self.token() } {
                Ok(kind) => kind,
                Err(error) => {
                    self.mend(error, start, Span { line, column, length: 0 })?;
                    continue;
                }
            };
            if is_ascii && !matches!(kind, Kind::String(_)) {
                self.pass_plain_text();
            } else {
                self.span_at(self.at);
            }
            let span = Span { line, column, length: if self.line == line { (self.column - column).max(1) } else { 1 } };
            self.tokens.list.push(Token { kind, span, partner: None, landmarks: Landmarks::default() });
            locate(start..self.at);
            match kind {
                Kind::End => return Ok(()),
                Kind::Mark(mark) => self.pair_brackets(mark, span)?,
                _ => {}
            }
        }
    }

    fn pair_brackets(&mut self, mark: u8, span: Span) -> Parsed<()> {
        let index = self.tokens.list.len() - 1;
        let opener = match mark {
            b'(' | b'[' | b'{' if self.open.len() == MAX_BRACKET_DEPTH => return Err(too_deep(span).into()),
            b'(' | b'[' | b'{' => {
                self.open.push(index);
                return Ok(());
            }
            b')' => b'(',
            b']' => b'[',
            b'}' => b'{',
            _ => return Ok(()),
        };
        // A mismatch is left for the parser, which can say what it expected.
        match self.open.pop().map(|open| &mut self.tokens.list[open]) {
            Some(open) if open.kind == Kind::Mark(opener) => open.partner = Some(index as u32),
            _ => self.open.clear(),
        }
        Ok(())
    }

    /// Offsets must be asked for in rising order, which makes counting linear.
    fn span_at(&mut self, offset: usize) -> Span {
        for &byte in &self.text.as_bytes()[self.counted..offset] {
            if byte == b'\n' {
                (self.line, self.column) = (self.line + 1, 1);
            } else {
                self.column += u32::from(byte & 0xC0 != 0x80);
            }
        }
        self.counted = offset;
        Span { line: self.line, column: self.column, length: 1 }
    }

    /// Counts up to the cursor, over text that is known to be ASCII and on one line.
    fn pass_plain_text(&mut self) {
        self.column += (self.at - std::mem::replace(&mut self.counted, self.at)) as u32;
    }

    fn fail<T>(&mut self, offset: usize, message: impl Into<String>, help: impl Into<String>) -> Parsed<T> {
        Err(self.span_at(offset).error(message).with_help(help).into())
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn skip_line(&mut self) {
        self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        self.span_at(self.at);
    }

    #[inline(always)]
    fn skip_while(&mut self, test: impl Fn(char) -> bool) {
        let ascii =
            self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii() && test(char::from(**byte)));
        self.at += ascii.count();
        if !self.byte(0).is_ascii() {
            self.at += self.rest().find(|c| !test(c)).unwrap_or(self.rest().len());
        }
    }

    fn skip_space(&mut self) -> Parsed<()> {
        loop {
            self.skip_while(|c| c == ' ' || c == '\t');
            self.pass_plain_text();
            match self.byte(0) {
                b'\n' => (self.at, self.counted, self.line, self.column) = (self.at + 1, self.at + 1, self.line + 1, 1),
                b'/' if self.byte(1) == b'/' => self.skip_line(),
                b'/' if self.byte(1) == b'*' => {
                    let Some(length) = self.rest()[2..].find("*/") else {
                        return self.fail(self.at, "this comment never ends", "close it with `*/`");
                    };
                    self.at += length + 4;
                    self.span_at(self.at);
                }
                _ => return Ok(()),
            }
        }
    }

    fn token(&mut self) -> Parsed<Kind> {
        match self.holes.pop() {
            Some(hole) => self.token_in_hole(hole),
            None => self.plain_token(),
        }
    }

    fn plain_token(&mut self) -> Parsed<Kind> {
        use Operator::*;
        let arithmetic =
            |byte| [Add, Subtract, Multiply, Divide, Remainder].into_iter().find(|it| it.text().as_bytes() == [byte]);
        let (kind, length) = match (self.byte(0), self.byte(1)) {
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => return self.number(),
            (b'"', _) => return self.quoted_string(),
            (b'$', b'"') => return self.first_piece(),
            (b'`', _) => return self.raw_string(),
            (b'*', b'*') => (Kind::Operator(Power), 2),
            (b'+', b'+') => (Kind::Step(Add), 2),
            (b'-', b'-') => (Kind::Step(Subtract), 2),
            (b'&', b'&') => (Kind::And, 2),
            (b'|', b'|') => (Kind::Or, 2),
            (b'=', b'=') => (Kind::Operator(Equal), 2),
            (b'!', b'=') => (Kind::Operator(NotEqual), 2),
            (b'<', b'=') => (Kind::Operator(LessOrEqual), 2),
            (b'>', b'=') => (Kind::Operator(GreaterOrEqual), 2),
            (b'<', _) => (Kind::Operator(Less), 1),
            (b'>', _) => (Kind::Operator(Greater), 1),
            (b'=', _) => (Kind::Assign(None), 1),
            (byte @ (b'+' | b'-' | b'*' | b'/' | b'%'), b'=') => (Kind::Assign(arithmetic(byte)), 2),
            (byte @ (b'+' | b'-' | b'*' | b'/' | b'%'), _) => (Kind::Operator(arithmetic(byte).unwrap_or(Add)), 1),
            (mark @ (b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b':' | b'.' | b'?' | b'!' | b'&'), _) => {
                (Kind::Mark(mark), 1)
            }
            _ if self.rest().starts_with(starts_name) => return Ok(self.name()),
            _ => return self.stray_character(),
        };
        self.at += length;
        Ok(kind)
    }

    fn stray_character(&mut self) -> Parsed<Kind> {
        let c = self.rest().chars().next().unwrap_or_default();
        let help = match c {
            '^' => "write `**` for a power, or `Bit Xor(A, B)`",
            '|' => "write `||` for \"or\", or `Bit Or(A, B)`",
            '$' => "an interpolated string is written `$\"Total: {X}\"`",
            '#' => "a comment starts with `//`",
            '\'' | '‘' | '’' | '“' | '”' => "a string stands between straight double quotes, as in \"text\"",
            '\0' => "save the file as UTF-8",
            _ if c.is_whitespace() => "replace it with an ordinary space",
            _ => "remove it, or put it in a string",
        };
        let shown = if c.is_ascii_graphic() { format!("`{c}`") } else { format!("U+{:04X}", c as u32) };
        self.fail(self.at, format!("the character {shown} has no meaning here"), help)
    }

    fn name(&mut self) -> Kind {
        let start = self.at;
        self.skip_while(continues_name);
        let text = self.text[start..self.at].trim_ascii_end();
        self.at = start + text.len();
        Kind::Name(*self.symbols.entry(text).or_insert_with(|| self.tokens.names.add(text)))
    }

    fn number(&mut self) -> Parsed<Kind> {
        let start = self.at;
        let is_digit = |c: char| c.is_ascii_digit() || c == '_';
        let is_hex = self.byte(0) == b'0' && self.byte(1) | 0x20 == b'x';
        let mut is_float = false;
        if !is_hex {
            self.skip_while(is_digit);
            if self.byte(0) == b'.' && self.byte(1).is_ascii_digit() {
                (is_float, self.at) = (true, self.at + 1);
                self.skip_while(is_digit);
            }
            if self.byte(0) | 0x20 == b'e' {
                (is_float, self.at) = (true, self.at + 1 + usize::from(matches!(self.byte(1), b'+' | b'-')));
            }
        }
        self.skip_while(continues_word);
        let text = &self.text[start..self.at];
        let digits =
            if text.bytes().any(|byte| byte == b'_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
        let number = match (is_float, is_hex) {
            (true, _) => digits.parse().map(Kind::Float).map_err(|_| None),
            (_, true) => i64::from_str_radix(&digits[2..], 16).map(Kind::Int).map_err(Some),
            _ => digits.parse().map(Kind::Int).map_err(Some),
        };
        match number {
            Ok(kind) if !text.ends_with('_') => Ok(kind),
            Err(Some(error)) if *error.kind() == std::num::IntErrorKind::PosOverflow => {
                self.fail(start, "this Int is above 9223372036854775807", "write it as a Float, with `.0`")
            }
            _ => self.fail(start, "this is not a number", "write numbers as `42`, `1_000`, `0xFF`, `1.5` or `1e-9`"),
        }
    }

    fn keep(&mut self, text: impl Into<Box<str>>) -> u32 {
        self.tokens.strings.push(text.into());
        self.tokens.strings.len() as u32 - 1
    }

    fn raw_string(&mut self) -> Parsed<Kind> {
        let Some((text, _)) = self.rest()[1..].split_once('`') else {
            return self.fail(self.at, "this string never ends", "close it with a backtick");
        };
        self.at += text.len() + 2;
        Ok(Kind::String(self.keep(text)))
    }

    fn quoted_string(&mut self) -> Parsed<Kind> {
        let (start, mut text) = (self.at, String::new());
        self.at += 1;
        loop {
            let from = self.at;
            self.skip_while(|c| !matches!(c, '"' | '\\' | '\n'));
            text += &self.text[from..self.at];
            match self.byte(0) {
                b'"' => break,
                b'\\' => text.push(self.escape()?),
                _ => {
                    let help = "close it with `\"`; a string of several lines stands between backticks";
                    return self.fail(start, "this string does not end on its line", help);
                }
            }
        }
        self.at += 1;
        Ok(Kind::String(self.keep(text)))
    }

    fn escape(&mut self) -> Parsed<char> {
        let code_point = |rest: &str| {
            let (digits, _) = rest.strip_prefix("\\u{")?.split_once('}')?;
            let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
            Some((char::from_u32(code)?, digits.len() + 4))
        };
        let escape = match self.byte(1) {
            b'n' => Some(('\n', 2)),
            b't' => Some(('\t', 2)),
            b'r' => Some(('\r', 2)),
            b'0' => Some(('\0', 2)),
            byte @ (b'\\' | b'"') => Some((byte as char, 2)),
            _ => code_point(self.rest()),
        };
        let Some((c, length)) = escape else {
            let help = "the escapes are \\n \\t \\r \\0 \\\\ \\\" and \\u{...} with a code point in hexadecimal";
            return self.fail(self.at, "this is not an escape", help);
        };
        self.at += length;
        Ok(c)
    }
}
