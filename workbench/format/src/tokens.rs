//! A script's tokens as the style wants them: with its spaces and semicolons, and without commas at the ends of lists.
//!
//! Each token knows its column if all the script were one line, so the width of any stretch is a subtraction. What may
//! not stand on one line counts as wider than any line.

use std::borrow::Cow;
use std::ops::Range;

use argot_syntax::Diagnostic;
use argot_syntax::names::{is_tidy, tidy};
use argot_syntax::outline::{Binding, Bracket, Lexeme, Role, outline};
use unicode_width::UnicodeWidthStr;

use crate::LINE_WIDTH;

const TOO_WIDE: usize = LINE_WIDTH + 1;

pub struct Tokens<'a> {
    /// The last one is empty, and stands for the script's end.
    pub list: Vec<Token<'a>>,
    comments: Vec<Comment<'a>>,
}

pub struct Token<'a> {
    pub text: Cow<'a, str>,
    pub role: Role,
    /// In the source, since the token or comment before: 0, 1, or 2 for any blank lines.
    pub line_ends_before: u8,
    /// Whether a space sets it apart from the token before it on a line.
    pub is_spaced: bool,
    pub ends_statement: bool,
    /// Whether a statement's `;` is to follow.
    pub has_semicolon: bool,
    /// Whether a comment before it needs a line end, or holds one.
    pub follows_break: bool,
    /// For a bracket, the other of its pair.
    partner: u32,
    /// How many comments come before it in the script.
    comments_before: u32,
    columns: Range<usize>,
}

pub struct Comment<'a> {
    pub text: &'a str,
    pub line_ends_before: u8,
}

impl<'a> Tokens<'a> {
    pub fn read(text: &'a str) -> Result<Self, Diagnostic> {
        let tokens = Tokens { list: Vec::with_capacity((text.len() / 4).min(1 << 16)), comments: Vec::new() };
        let mut reader = Reader { tokens, open: Vec::new(), statement: 0, line_ends: 0, comma: None };
        outline(text, |lexeme| reader.take(lexeme))?;
        reader.push(Lexeme { text: "", role: Role::Close, line_ends_before: 1, ends_statement: false });
        reader.tokens.measure();
        Ok(reader.tokens)
    }

    /// The width of these tokens on one line.
    pub fn width(&self, tokens: Range<usize>) -> usize {
        self.list[tokens.end - 1].columns.end - self.list[tokens.start].columns.start
    }

    /// The same, with the space and comments before the first.
    pub fn width_after(&self, tokens: Range<usize>) -> usize {
        self.list[tokens.end - 1].columns.end - self.list[tokens.start - 1].columns.end
    }

    pub fn partner(&self, bracket: usize) -> usize {
        self.list[bracket].partner as usize
    }

    /// The tokens of a stretch that lie inside none of its brackets. A pair of brackets counts as its first.
    pub fn outermost(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |&at: &usize| Some(if let Role::Open(_) = self.list[at].role { self.partner(at) } else { at } + 1);
        let end = tokens.end;
        std::iter::successors(Some(tokens.start), move |at| if *at < end { next(at) } else { None })
            .take_while(move |at| *at < end)
    }

    /// Those between this token and the one before.
    pub fn comments_before(&self, token: usize) -> &[Comment<'a>] {
        let start = token.checked_sub(1).map_or(0, |before| self.list[before].comments_before);
        &self.comments[start as usize..self.list[token].comments_before as usize]
    }

    /// Whether a comment before this token touches the token before it, as in `F(/* none */)`.
    pub fn is_comment_tight(&self, token: usize) -> bool {
        token == 0 || matches!(self.list[token - 1].role, Role::Open(bracket) if bracket != Bracket::Block)
    }

    /// Whether a space sets a token apart from a comment before it.
    pub fn is_spaced_from_comment(&self, token: usize) -> bool {
        match self.list[token].role {
            Role::Close => self.list[self.partner(token)].role == Role::Open(Bracket::Block),
            role => !matches!(role, Role::Comma | Role::Semicolon),
        }
    }

    fn measure(&mut self) {
        let mut column = 0;
        for at in 0..self.list.len() {
            let (token, comments) = (&self.list[at], self.comments_before(at));
            let breaks = |comment: &Comment| comment.line_ends_before > 0 || comment.text.contains('\n');
            let follows_break = !comments.is_empty() && (token.line_ends_before > 0 || comments.iter().any(breaks));
            column += if follows_break || self.is_kept_apart(at) {
                TOO_WIDE
            } else if comments.is_empty() {
                usize::from(token.is_spaced)
            } else {
                let spaces = usize::from(self.is_spaced_from_comment(at)) + comments.len();
                let texts: usize = comments.iter().map(|comment| width(comment.text)).sum();
                texts + spaces - usize::from(self.is_comment_tight(at))
            };
            let is_long = token.role == Role::Literal && token.text.contains('\n');
            let end = column + if is_long { TOO_WIDE } else { width(&token.text) } + usize::from(token.has_semicolon);
            (self.list[at].columns, self.list[at].follows_break) = (column..end, follows_break);
            column = end;
        }
    }

    fn opens_control_block(&self, at: usize) -> bool {
        let name = || if self.list[at - 1].role == Role::Close { self.partner(at - 1) - 1 } else { at - 1 };
        self.list[at].role == Role::Open(Bracket::Block) && self.list[name()].role != Role::Form
    }

    /// Statements share no line, and nor do nested control forms. A block, an Array or a Structure that the author
    /// opened out stays so.
    fn is_kept_apart(&self, at: usize) -> bool {
        let (Some(before), token) = (at.checked_sub(1).map(|it| &self.list[it]), &self.list[at]) else { return false };
        let opens = matches!(before.role, Role::Open(Bracket::Block | Bracket::Array | Bracket::Structure));
        let nests = token.role == Role::Control && self.opens_control_block(at - 1);
        token.role != Role::Close && (before.ends_statement || nests || (opens && token.line_ends_before > 0))
    }
}

/// How many columns the text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    /// Each open bracket, and the start of the statement around it.
    open: Vec<(usize, usize)>,
    /// Where the innermost statement starts.
    statement: usize,
    /// The line ends before tokens that were left out, which pass to whatever comes next.
    line_ends: u8,
    /// A comma that is kept unless it ends its list, as the number of comments that come before it.
    comma: Option<u32>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, lexeme: Lexeme<'a>) {
        let Tokens { list, comments } = &mut self.tokens;
        let line_ends_before = self.line_ends.max(lexeme.line_ends_before.min(2) as u8);
        let is_in_head = self.open.last().is_some_and(|(open, _)| list[*open].role != Role::Open(Bracket::Block));
        match lexeme.role {
            Role::Comment => {
                comments.push(Comment { text: lexeme.text.trim_end(), line_ends_before });
                self.line_ends = 0;
            }
            Role::Comma => {
                // A comma moves ahead of comments that end a line, so that it starts none.
                let start = list.last().map_or(0, |token| token.comments_before);
                let is_plain = |comment: &Comment| comment.line_ends_before == 0 && !comment.text.contains('\n');
                let stays = line_ends_before == 0 && comments[start as usize..].iter().all(is_plain);
                self.comma = Some(if stays { comments.len() as u32 } else { start });
                self.line_ends = line_ends_before;
            }
            Role::Semicolon if !is_in_head => {
                if let Some(last) = list.last_mut().filter(|last| last.ends_statement) {
                    last.has_semicolon = true;
                }
                self.line_ends = line_ends_before;
            }
            _ => self.push(lexeme),
        }
    }

    fn push(&mut self, Lexeme { text, role, line_ends_before, ends_statement }: Lexeme<'a>) {
        if let Some(comments_before) = self.comma.take().filter(|_| role != Role::Close) {
            self.tokens.list.push(Token { comments_before, ..Token::new(",".into(), Role::Comma) });
        }
        if self.tokens.list.last().is_some_and(|last| last.ends_statement) {
            self.end_statement(role == Role::Close && !self.open.is_empty());
        }
        let Tokens { list, comments } = &mut self.tokens;
        let mut token = Token {
            line_ends_before: std::mem::take(&mut self.line_ends).max(line_ends_before.min(2) as u8),
            // Two minus signs that touched would be `--`.
            is_spaced: list.last().is_some_and(|last| is_spaced(last.role, role) || (last.text == "-" && text == "-")),
            ends_statement,
            comments_before: comments.len() as u32,
            ..Token::new(if role == Role::Name && !is_tidy(text) { tidy(text).into() } else { text.into() }, role)
        };
        let at = list.len();
        if let Role::Open(_) = role {
            self.open.push((at, std::mem::replace(&mut self.statement, at + 1)));
        } else if let Some((open, statement)) = self.open.pop_if(|_| role == Role::Close) {
            (list[open].partner, token.partner, self.statement) = (at as u32, open as u32, statement);
            token.is_spaced = list[open].role == Role::Open(Bracket::Block) && open + 1 < at;
        }
        list.push(token);
    }

    fn end_statement(&mut self, ends_block: bool) {
        let list = &mut self.tokens.list;
        let (first, last) = (&list[self.statement], &list[list.len() - 1]);
        let has_semicolon = match first.role {
            Role::Control => false,
            // Without a `;`, a block's last statement reads as its value. That is the author's to say.
            _ if ends_block => last.has_semicolon,
            // It reads as a control form, but its `;` may be all that keeps the next statement from joining on.
            Role::Form if first.text == "Scenario" && last.text == "}" => last.has_semicolon,
            _ => true,
        };
        self.statement = list.len();
        list[self.statement - 1].has_semicolon = has_semicolon;
    }
}

impl<'a> Token<'a> {
    fn new(text: Cow<'a, str>, role: Role) -> Self {
        let (is_spaced, ends_statement, has_semicolon, follows_break) = Default::default();
        let (line_ends_before, partner, comments_before, columns) = Default::default();
        Token {
            text,
            role,
            line_ends_before,
            is_spaced,
            ends_statement,
            has_semicolon,
            follows_break,
            partner,
            comments_before,
            columns,
        }
    }
}

fn is_spaced(before: Role, role: Role) -> bool {
    use Role::*;
    match (before, role) {
        (_, Comma | Semicolon | Dot | Postfix | Infix(Binding::Field)) => false,
        (Open(bracket), _) => bracket == Bracket::Block,
        (Prefix | Dot, _) => false,
        (Infix(_) | Comma | Semicolon, _) => true,
        (_, Open(bracket)) => bracket == Bracket::Block,
        _ => true,
    }
}
