//! Names: what they may hold, when two are the same, and a script's table of them.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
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
    /// The same, unless the script has a `Class` of its own.
    Class,
    Scenario,
}

const FORMS: [(Form, &str); 17] = [
    (Form::If, "If"),
    (Form::Else, "Else"),
    (Form::ElseIf, "Else If"),
    (Form::While, "While"),
    (Form::For, "For"),
    (Form::ForEach, "For Each"),
    (Form::Break, "Break"),
    (Form::Continue, "Continue"),
    (Form::Return, "Return"),
    (Form::Try, "Try"),
    (Form::Catch, "Catch"),
    (Form::Func, "Func"),
    (Form::Const, "Const"),
    (Form::Link, "Link"),
    (Form::Type, "Type"),
    (Form::Class, "Class"),
    (Form::Scenario, "Scenario"),
];

impl Form {
    /// As the manual writes it.
    pub(crate) fn spelling(self) -> &'static str {
        FORMS[self as usize].1
    }
}

/// The names of one script.
#[derive(Debug)]
pub struct Names {
    /// The spellings and the folded names, one after another.
    text: String,
    symbols: Vec<(Range<usize>, Key)>,
    keys: HashTable<(Range<usize>, Key)>,
    hasher: RandomState,
}

impl Names {
    /// The name as it was written, with one space between words.
    pub fn spelling(&self, symbol: Symbol) -> &str {
        &self.text[self.symbols[symbol.0 as usize].0.clone()]
    }

    pub fn key(&self, symbol: Symbol) -> Key {
        self.symbols[symbol.0 as usize].1
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols.len()
    }

    pub(crate) fn with_room(names: usize) -> Self {
        let (text, symbols) = (String::with_capacity(32 * names), Vec::with_capacity(names));
        let mut names = Self { text, symbols, keys: HashTable::with_capacity(names), hasher: RandomState::default() };
        FORMS.iter().for_each(|(_, text)| _ = names.key_of(text));
        names
    }

    pub(crate) fn add(&mut self, text: &str) -> Symbol {
        let spelling = if is_tidy(text) { Cow::Borrowed(text) } else { Cow::Owned(tidy(text)) };
        let (key, start) = (self.key_of(&spelling), self.text.len());
        self.text += &spelling;
        self.symbols.push((start..self.text.len(), key));
        Symbol(self.symbols.len() as u32 - 1)
    }

    fn key_of(&mut self, spelling: &str) -> Key {
        let (start, next) = (self.text.len(), Key(self.keys.len() as u32));
        if spelling.is_ascii() {
            self.text += spelling;
            self.text[start..].make_ascii_lowercase();
        } else {
            self.text += &fold(spelling);
        }
        let folded = |(range, _): &(Range<usize>, Key)| &self.text[range.clone()];
        let (new, hash) = ((start..self.text.len(), next), |entry: &_| self.hasher.hash_one(folded(entry)));
        self.keys.entry(hash(&new), |entry| folded(entry) == folded(&new), hash).or_insert(new).get().1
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
    if is_tidy(text) {
        return text.trim_matches(' ').to_owned();
    }
    text.split([' ', '\t']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Whether no more than one space stands between words.
pub fn is_tidy(text: &str) -> bool {
    let pairs = text.bytes().zip(text.bytes().skip(1));
    !pairs.fold(text.ends_with('\t'), |found, (a, b)| found | (a == b'\t') | ((a == b' ') & (b == b' ')))
}

/// Whether `text` could be written in a script as one name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.ends_with(continues_word) && text.chars().all(continues_name)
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

#[inline(always)]
pub(crate) fn continues_name(c: char) -> bool {
    // One load, as the tests for each kind of character would each be a branch that is hard to predict.
    const ASCII: [bool; 128] = {
        let (mut table, mut byte) = ([false; 128], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b' ' | b'\t');
            byte += 1;
        }
        table
    };
    ASCII.get(c as usize).copied().unwrap_or_else(|| continues_word(c))
}

#[inline]
pub(crate) fn continues_word(c: char) -> bool {
    use Category::{DecimalNumber, EnclosingMark, NonspacingMark, SpacingMark};
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || c == '_';
    }
    starts_name(c) || matches!(get_general_category(c), NonspacingMark | SpacingMark | EnclosingMark | DecimalNumber)
}
