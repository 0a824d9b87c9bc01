//! How a name is shown to a reader: its kind, its signature, and the comment that was written for it.

use argot_syntax::ast::{self, DefinitionKind, FuncId, Name, Slot};
use argot_syntax::{Colour, Lexeme, Span, highlight};

use crate::Document;
use crate::index::{Origin, RecordId};
use crate::limits::{MAX_COMMENT_LINES, MAX_COMMENTED_LINE_BYTES, MAX_QUOTED_BYTES, MAX_QUOTED_TOKENS};

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub name: String,
    pub kind: Kind,
    /// On one line, as in `Shift(Curve, Amount = 1)` or `Rate = Const(0.05)`.
    pub signature: String,
    /// As they stand in the signature.
    pub parameters: Vec<String>,
    pub doc: String,
    /// Its name and its last token, if it is in a script.
    pub span: Span,
    pub end: Span,
    /// The fields and methods of a Type or a Class.
    pub members: Vec<Description>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Func,
    Const,
    Type,
    Class,
    Link,
    Field,
    Method,
    Variable,
    Parameter,
    Form,
    Script,
}

impl From<DefinitionKind> for Kind {
    fn from(kind: DefinitionKind) -> Kind {
        match kind {
            DefinitionKind::Func => Kind::Func,
            DefinitionKind::Const => Kind::Const,
            DefinitionKind::Type => Kind::Type,
            DefinitionKind::Class => Kind::Class,
        }
    }
}

impl Description {
    pub(crate) fn plain(name: &str, kind: Kind) -> Description {
        let (span, parameters, members) = (Span::START, Vec::new(), Vec::new());
        Description {
            name: name.into(),
            kind,
            signature: name.into(),
            parameters,
            doc: String::new(),
            span,
            end: span,
            members,
        }
    }

    pub(crate) fn taking(self, parameters: Vec<String>) -> Description {
        Description { signature: format!("{}({})", self.name, parameters.join(", ")), parameters, ..self }
    }
}

impl Document {
    /// The comment that opens the script, unless it belongs to a definition right below it.
    pub fn about(&self) -> String {
        let code = self.draft.lexemes.from(Span::START).next().map_or(u32::MAX, |(_, span)| span.line);
        let is_text =
            |number: &u32| !self.lines.line(*number).trim().is_empty() && !self.lines.line(*number).starts_with("#!");
        let lines = (1..code).take(MAX_COMMENT_LINES).skip_while(|number| !is_text(number)).take_while(is_text);
        let is_defined = self.script().definitions.first().is_some_and(|first| first.name.span.line == code);
        let last = lines.last().filter(|last| last + 1 < code || !is_defined);
        last.map(|last| self.comment_above(last + 1)).unwrap_or_default()
    }

    /// The links and definitions, private ones too, in the order of the text.
    pub fn descriptions(&self) -> Vec<Description> {
        let links = self.script().links.iter().map(|link| self.describe_link(link));
        let mut all: Vec<_> = links.chain(self.script().definitions.iter().map(|it| self.describe(it))).collect();
        all.sort_by_key(|it| crate::document::start(it.span));
        all
    }

    /// The same, and then the variables of the main body.
    pub fn symbols(&self) -> Vec<Description> {
        let slots = (0..self.index.frame(FuncId::MAIN).variables.len() as u32).map(Slot);
        self.descriptions()
            .into_iter()
            .chain(slots.filter_map(|slot| self.describe_variable(FuncId::MAIN, slot)))
            .collect()
    }

    pub(crate) fn describe(&self, definition: &ast::Definition) -> Description {
        let function = definition.function;
        let named =
            Description { end: self.function(function).end, ..self.named(definition.name, definition.kind.into()) };
        match (definition.kind, self.members_of(definition)) {
            (DefinitionKind::Func, _) => self.with_parameters(named, function),
            (_, Some(record)) => {
                let members: Vec<_> = self.members(record).map(|it| self.describe_member(record, it)).collect();
                let fields = members.iter().filter(|it| it.kind == Kind::Field).map(|it| it.signature.as_str());
                let fields = format!("{{{}}}", fields.collect::<Vec<_>>().join(", "));
                match definition.kind {
                    DefinitionKind::Type => Description { members, ..named.taking(vec![fields]) },
                    _ => Description { signature: format!("{} = Class({fields})", named.name), members, ..named },
                }
            }
            _ => self.with_value(named, " = "),
        }
    }

    pub(crate) fn describe_link(&self, link: &ast::Link) -> Description {
        let named = self.named(link.name, Kind::Link);
        Description { signature: format!("{} = Link(\"{}\")", named.name, link.path), end: link.span, ..named }
    }

    pub(crate) fn describe_variable(&self, function: FuncId, slot: Slot) -> Option<Description> {
        let variable = self.index.variable(function, slot);
        let is_parameter = (slot.0 as usize) < self.function(function).parameters.len();
        let named = self.named(variable.name?, if is_parameter { Kind::Parameter } else { Kind::Variable });
        Some(match variable.origin {
            Origin::Func(id) => self.with_parameters(named, id),
            _ => self.with_value(named, " = "),
        })
    }

    pub(crate) fn describe_member(&self, record: RecordId, (name, origin): (Name, Origin)) -> Description {
        let Origin::Func(id) = origin else { return self.with_value(self.named(name, Kind::Field), ": ") };
        let kind = if self.index.record(record).is_type { Kind::Method } else { Kind::Field };
        self.with_parameters(Description { end: self.function(id).end, ..self.named(name, kind) }, id)
    }

    /// The members of a Type or a Class, if they are written out.
    pub(crate) fn members_of(&self, definition: &ast::Definition) -> Option<RecordId> {
        match (definition.kind, self.index.frame(definition.function).result) {
            (DefinitionKind::Type | DefinitionKind::Class, Origin::Record(record)) => Some(record),
            _ => None,
        }
    }

    pub(crate) fn members(&self, record: RecordId) -> impl Iterator<Item = (Name, Origin)> {
        self.index.record(record).members.iter().copied()
    }

    pub(crate) fn with_parameters(&self, named: Description, function: FuncId) -> Description {
        let written = |parameter: &ast::Parameter| {
            let name = self.spelling(parameter.name.symbol);
            match parameter.default {
                Some(_) => format!("{name} = {}", self.value_after(parameter.name.span).as_deref().unwrap_or("...")),
                None => format!("{}{name}", if parameter.in_out { "&" } else { "" }),
            }
        };
        named.taking(self.function(function).parameters.iter().map(written).collect())
    }

    fn with_value(&self, named: Description, sign: &str) -> Description {
        let Some(value) = self.value_after(named.span) else { return named };
        Description { signature: format!("{}{sign}{value}", named.name), ..named }
    }

    fn named(&self, name: Name, kind: Kind) -> Description {
        let plain = Description::plain(self.spelling(name.symbol), kind);
        Description { doc: self.comment_of(name.span), span: name.span, end: name.span, ..plain }
    }

    /// The text of the value that a name is given, if it is short.
    fn value_after(&self, name: Span) -> Option<String> {
        let mut lexemes = self.draft.lexemes.from(name).skip(1).take(MAX_QUOTED_TOKENS);
        let (_, sign) = lexemes.next().filter(|(_, sign)| matches!(self.lines.quote(*sign), "=" | ":"))?;
        let mut depth = 0;
        let (_, end) = lexemes.find(|(lexeme, _)| {
            depth += i32::from(matches!(lexeme, Lexeme::Mark(b'(' | b'[' | b'{')));
            depth -= i32::from(matches!(lexeme, Lexeme::Mark(b')' | b']' | b'}')));
            depth < 0 || (depth == 0 && matches!(lexeme, Lexeme::Mark(b',' | b';')))
        })?;
        let (_, last) = self.draft.lexemes.before(end).next()?;
        let text = self.lines.text().get(self.lines.bytes(sign).end..self.lines.bytes(last).end)?;
        (last.line == sign.line && text.len() <= MAX_QUOTED_BYTES).then(|| text.trim().to_owned())
    }

    /// The comment above a name that starts its line, or else the one that ends that line.
    fn comment_of(&self, name: Span) -> String {
        let line = self.lines.line(name.line);
        let previous = self.draft.lexemes.before(name).find(|(lexeme, _)| *lexeme != Lexeme::Mark(b'&'));
        if previous.is_some_and(|(_, span)| span.line == name.line) {
            return String::new();
        }
        let above = self.comment_above(name.line);
        let last = (above.is_empty() && line.len() <= MAX_COMMENTED_LINE_BYTES && line.contains('/'))
            .then(|| highlight(line).last());
        match last.flatten() {
            Some((range, Colour::Comment)) => uncomment(&line[range]).to_owned(),
            _ => above,
        }
    }

    /// The lines that hold only comments, up to an empty one.
    fn comment_above(&self, line: u32) -> String {
        let code = self.draft.lexemes.before(Span { line, ..Span::START }).next().map_or(0, |(_, span)| span.line);
        let (mut lines, mut is_in_block) = (Vec::new(), false);
        for text in (code + 1..line).rev().take(MAX_COMMENT_LINES).map(|number| self.lines.line(number).trim()) {
            is_in_block |= text.ends_with("*/");
            if !is_in_block && !text.starts_with("//") {
                break;
            }
            is_in_block &= !text.starts_with("/*");
            lines.push(uncomment(text));
        }
        lines.reverse();
        lines.join("\n").trim().to_owned()
    }
}

fn uncomment(line: &str) -> &str {
    let text = match line.strip_prefix("//") {
        Some(rest) => rest.trim_start_matches('/'),
        None => line.trim_end_matches("*/").trim_start_matches("/*").trim_start_matches('*'),
    };
    text.strip_prefix(' ').unwrap_or(text).trim_end()
}
