//! Names: what they may hold, when two are the same, and a script's table of them.

use foldhash::HashMap;
use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// One spelling of a name in a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

/// The identity of a name in a script, shared by all of its spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(crate) u32);

/// The names that have a shape of their own in the grammar. Their keys come first in every table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    If,
    Else,
    ElseIf,
    While,
    For,
    ForEach,
    Break,
    Continue,
    Return,
    Try,
    Catch,
    Func,
    Const,
    Link,
    /// An ordinary built-in, except that a call of it can be a definition.
    Type,
}

const FORMS: [(Form, &str); 15] = [
    (Form::If, "if"),
    (Form::Else, "else"),
    (Form::ElseIf, "else if"),
    (Form::While, "while"),
    (Form::For, "for"),
    (Form::ForEach, "for each"),
    (Form::Break, "break"),
    (Form::Continue, "continue"),
    (Form::Return, "return"),
    (Form::Try, "try"),
    (Form::Catch, "catch"),
    (Form::Func, "func"),
    (Form::Const, "const"),
    (Form::Link, "link"),
    (Form::Type, "type"),
];

/// The names of one script.
#[derive(Debug)]
pub struct Names {
    symbols: Vec<(Box<str>, Key)>,
    keys: HashMap<Box<str>, Key>,
}

impl Names {
    /// The name as it was written, with one space between words.
    pub fn spelling(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.0 as usize].0
    }

    pub fn key(&self, symbol: Symbol) -> Key {
        self.symbols[symbol.0 as usize].1
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols.len()
    }

    pub(crate) fn new() -> Self {
        let keys = FORMS.iter().zip(0..).map(|((_, text), key)| ((*text).into(), Key(key))).collect();
        Self { symbols: Vec::new(), keys }
    }

    pub(crate) fn add(&mut self, text: &str) -> Symbol {
        let spelling = tidy(text);
        let next = Key(self.keys.len() as u32);
        let key = *self.keys.entry(fold(&spelling).into()).or_insert(next);
        self.symbols.push((spelling.into(), key));
        Symbol(self.symbols.len() as u32 - 1)
    }

    pub(crate) fn form(&self, symbol: Symbol) -> Option<Form> {
        FORMS.get(self.key(symbol).0 as usize).map(|(form, _)| *form)
    }

    pub(crate) fn key_count(&self) -> usize {
        self.keys.len()
    }
}

/// Removes the differences of letter case, by Unicode's full case folding.
pub fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { unicase::UniCase::unicode(text).to_folded_case() }
}

/// The words of a name, with one space between them.
pub fn tidy(text: &str) -> String {
    if !text.contains('\t') && !text.contains("  ") {
        return text.trim_matches(' ').to_owned();
    }
    text.split([' ', '\t']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Whether `text` could be written in a script as one name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name)
        && text.ends_with(continues_word)
        && text.chars().all(|c| continues_word(c) || c == ' ' || c == '\t')
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 100;
    let name = fold(name);
    let allowed = name.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| name.len() <= LONGEST_COMPARED && candidate.len().abs_diff(name.len()) <= allowed * 2)
        .map(|candidate| (strsim::osa_distance(&name, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

pub(crate) fn starts_name(c: char) -> bool {
    use Category::{LowercaseLetter, ModifierLetter, OtherLetter, TitlecaseLetter, UppercaseLetter};
    if c.is_ascii() {
        return c.is_ascii_alphabetic() || c == '_';
    }
    matches!(
        get_general_category(c),
        UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
    )
}

pub(crate) fn continues_word(c: char) -> bool {
    use Category::{DecimalNumber, EnclosingMark, NonspacingMark, SpacingMark};
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || c == '_';
    }
    starts_name(c) || matches!(get_general_category(c), NonspacingMark | SpacingMark | EnclosingMark | DecimalNumber)
}
