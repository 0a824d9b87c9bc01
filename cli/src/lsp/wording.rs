//! The analysis's places, kinds and texts, in the protocol's terms.

use std::ops;

use argot_analysis::{Description, Kind, Lines, Problem, Shade, Topic};
use gen_lsp_types::{
    Code, CompletionItemKind, Diagnostic, DiagnosticSeverity, DiagnosticTag, Documentation, MarkupContent, MarkupKind,
    Message, Position, Range, SymbolKind,
};
use serde_json::{Value, json};

const TOKEN_TYPES: &str =
    "comment string number keyword function method property variable parameter namespace type class";
const TOKEN_MODIFIERS: [&str; 3] = ["declaration", "readonly", "defaultLibrary"];

pub fn offset(lines: &Lines, Position { line, character }: Position) -> usize {
    lines.offset(argot_analysis::Position { line, character })
}

pub fn range(range: ops::Range<argot_analysis::Position>) -> Range {
    let [start, end] = [range.start, range.end].map(|it| Position::new(it.line, it.character));
    Range { start, end }
}

pub fn diagnostic(problem: &Problem, lines: &Lines) -> Diagnostic {
    let (found, is_unused) = (&problem.diagnostic, problem.topic == Topic::Unused);
    let is_warning = is_unused || problem.topic == Topic::Unchecked;
    Diagnostic {
        range: range(lines.range(problem.span())),
        severity: Some(if is_warning { DiagnosticSeverity::Warning } else { DiagnosticSeverity::Error }),
        code: Some(Code::String(problem.topic.name().into())),
        source: Some("argot".into()),
        message: Message::String(found.help.iter().fold(found.message.clone(), |text, help| text + "\n" + help)),
        tags: is_unused.then(|| vec![DiagnosticTag::Unnecessary]),
        ..Diagnostic::default()
    }
}

/// A comment may be anybody's, so it gets no links, images or HTML.
pub fn markdown(comment: &str) -> MarkupContent {
    let mut value = String::with_capacity(comment.len());
    for (at, character) in comment.char_indices() {
        let is_tag =
            character == '<' && comment[at + 1..].starts_with(|next: char| next.is_alphabetic() || next == '/');
        if is_tag || (matches!(character, '(' | ':') && comment[..at].ends_with(']')) {
            // A space of no width breaks the markup, and unlike a backslash does not show between backticks.
            value.extend(if is_tag { [character, '\u{200B}'] } else { ['\u{200B}', character] });
        } else {
            value.push(character);
        }
    }
    MarkupContent { kind: MarkupKind::Markdown, value }
}

pub fn documentation(described: &Description) -> Option<Documentation> {
    (!described.doc.is_empty()).then(|| Documentation::MarkupContent(markdown(&described.doc)))
}

pub fn completion_kind(kind: Kind) -> CompletionItemKind {
    kinds(kind).0
}

pub fn symbol_kind(kind: Kind) -> SymbolKind {
    kinds(kind).1
}

pub fn legend() -> Value {
    json!({"tokenTypes": TOKEN_TYPES.split(' ').collect::<Vec<_>>(), "tokenModifiers": TOKEN_MODIFIERS})
}

/// The positions in the legend of a token's type and modifiers.
pub fn token(stroke: &argot_analysis::Stroke) -> (u32, u32) {
    let name = match stroke.shade {
        Shade::Comment => "comment",
        Shade::String => "string",
        Shade::Number => "number",
        Shade::Name(kind) => kinds(kind).2,
    };
    let modifiers = [stroke.is_declaration, stroke.shade == Shade::Name(Kind::Const), stroke.is_builtin];
    let position = TOKEN_TYPES.split(' ').position(|it| it == name).unwrap_or_default();
    (position as u32, modifiers.into_iter().zip(0..).map(|(is_set, bit)| u32::from(is_set) << bit).sum())
}

fn kinds(kind: Kind) -> (CompletionItemKind, SymbolKind, &'static str) {
    use {CompletionItemKind as Item, SymbolKind as Symbol};
    match kind {
        Kind::Func => (Item::Function, Symbol::Function, "function"),
        Kind::Const => (Item::Constant, Symbol::Constant, "variable"),
        Kind::Type => (Item::Struct, Symbol::Struct, "type"),
        Kind::Class => (Item::Class, Symbol::Class, "class"),
        Kind::Link => (Item::Module, Symbol::Module, "namespace"),
        Kind::Field => (Item::Field, Symbol::Field, "property"),
        Kind::Method => (Item::Method, Symbol::Method, "method"),
        Kind::Variable => (Item::Variable, Symbol::Variable, "variable"),
        Kind::Parameter => (Item::Variable, Symbol::Variable, "parameter"),
        Kind::Form => (Item::Keyword, Symbol::Key, "keyword"),
        Kind::Script => (Item::File, Symbol::File, "string"),
    }
}
