//! Reads operators, calls, places and literals.

use foldhash::HashSet;

use super::Parser;
use super::recovery::gap;
use crate::Span;
use crate::ast::{Argument, Arm, Expr, ExprKind, Name, Operation, Operator, Place, Slot, Step, Variable};
use crate::lexer::{Kind, Parsed};
use crate::limits::MAX_IN_OUT_POSITION;

/// How tightly a binary operator binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    None,
    Or,
    And,
    Equality,
    Order,
    Sum,
    Product,
}

impl Level {
    #[inline(always)]
    pub(crate) fn of(kind: Kind) -> Level {
        use Operator::*;
        match kind {
            Kind::Or => Level::Or,
            Kind::And => Level::And,
            Kind::Operator(Equal | NotEqual) => Level::Equality,
            Kind::Operator(Less | LessOrEqual | Greater | GreaterOrEqual) => Level::Order,
            Kind::Operator(Add | Subtract) => Level::Sum,
            Kind::Operator(Multiply | Divide | Remainder) => Level::Product,
            _ => Level::None,
        }
    }
}

impl Parser {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let mut target = self.binary(Level::None)?;
        if matches!(self.peek(), Kind::Mark(b'?')) {
            target = self.conditional(target)?;
        }
        let Kind::Assign(operator) = self.peek() else { return Ok(target) };
        let span = self.advance().span;
        let place = self.assigned_place(target, span)?;
        let value = self.nested(Self::expression)?;
        if place.steps.is_empty() {
            self.name_function(&value, place.root.name);
        }
        self.node(ExprKind::Assign(Box::new(place), operator, Box::new(value)), span)
    }

    pub(super) fn parenthesised(&mut self) -> Parsed<Expr> {
        self.bracketed(*b"()", |parser| {
            let inner = parser.expression()?;
            parser.accept(b',');
            Ok(inner)
        })
    }

    /// Refuses a name that stands twice among `names`.
    pub(super) fn check_distinct(&mut self, names: impl ExactSizeIterator<Item = Name>, what: &str) -> Parsed<()> {
        let mut seen = HashSet::default();
        let may_repeat = names.len() > 1;
        match names.filter(|_| may_repeat).find(|name| !seen.insert(self.tokens.names.key(name.symbol))) {
            Some(name) => {
                let error = name.span.error(format!("the {what} `{}` is repeated", self.spelling(name)));
                self.recover(error.with_help("rename or remove one of them; letter case does not tell names apart"))
            }
            None => Ok(()),
        }
    }

    fn conditional(&mut self, mut last: Expr) -> Parsed<Expr> {
        let (start, mut arms) = (self.span(), Vec::new());
        while matches!(self.peek(), Kind::Mark(b'?')) {
            let span = self.advance().span;
            let body = vec![self.nested(Self::expression)?];
            self.expect(b':').or_else(|error| self.recover(error))?;
            arms.push(Arm { span, condition: last, body });
            last = self.binary(Level::None)?;
        }
        self.node(ExprKind::If(arms, vec![last]), start)
    }

    fn level(&self) -> Level {
        match Level::of(self.peek()) {
            Level::Sum if self.breaks_statement(self.at) => Level::None,
            level => level,
        }
    }

    /// Reads the operators that bind more tightly than `above`.
    fn binary(&mut self, above: Level) -> Parsed<Expr> {
        let mut left = self.unary()?;
        loop {
            left = match self.level() {
                level if level <= above => return Ok(left),
                level @ (Level::Or | Level::And) => self.logical_chain(left, level)?,
                level => self.operator_chain(left, level)?,
            };
        }
    }

    fn logical_chain(&mut self, first: Expr, level: Level) -> Parsed<Expr> {
        let span = self.span();
        let mut operands = vec![(span, first)];
        while self.level() == level {
            operands.push((self.advance().span, self.nested(|parser| parser.binary(level))?));
        }
        self.node(ExprKind::Logical { is_and: level == Level::And, operands }, span)
    }

    fn operator_chain(&mut self, first: Expr, level: Level) -> Parsed<Expr> {
        let (start, mut rest) = (self.span(), Vec::with_capacity(1));
        while let Kind::Operator(operator) = self.peek()
            && self.level() == level
        {
            let span = self.advance().span;
            if level == Level::Order && !rest.is_empty() {
                self.recover(span.error("comparisons do not chain").with_help("write `A < B && B < C`"))?;
            }
            rest.push(Operation { operator, span, right: self.nested(|parser| parser.binary(level))? });
        }
        self.node(ExprKind::Binary(Box::new(first), rest), start)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let make = match self.peek() {
            Kind::Operator(Operator::Subtract) => ExprKind::Negate,
            Kind::Mark(b'!') => ExprKind::Not,
            _ => return self.power(),
        };
        let span = self.advance().span;
        let operand = self.nested(Self::unary)?;
        self.node(make(Box::new(operand)), span)
    }

    fn power(&mut self) -> Parsed<Expr> {
        let start = self.at;
        let primary = match self.nested(Self::primary) {
            Ok(primary) => primary,
            // What follows a value looks back at its last token, and here there is none.
            Err(error) if self.at == 0 => return Err(error),
            Err(error) => self.give_up(error, start)?,
        };
        let base = self.postfix(primary)?;
        if !matches!(self.peek(), Kind::Operator(Operator::Power)) {
            return Ok(base);
        }
        let span = self.advance().span;
        let operation = Operation { operator: Operator::Power, span, right: self.nested(Self::unary)? };
        self.node(ExprKind::Binary(Box::new(base), vec![operation]), span)
    }

    fn postfix(&mut self, mut base: Expr) -> Parsed<Expr> {
        loop {
            let mut span = self.span();
            let kind = match self.peek() {
                Kind::Mark(b'(' | b'[') if self.breaks_statement(self.at) => return Ok(base),
                Kind::Mark(b'(') => ExprKind::Call(Box::new(base), self.arguments()?),
                Kind::Mark(b'[') => {
                    ExprKind::Index(Box::new(base), Box::new(self.bracketed(*b"[]", Self::expression)?))
                }
                Kind::Mark(b'.') if self.method_ahead() => {
                    base = self.method(Argument::Value(base))?;
                    continue;
                }
                Kind::Mark(b'.') => ExprKind::Field(Box::new(base), self.field()?),
                Kind::Step(operator) => {
                    span = self.advance().span;
                    ExprKind::Step(Box::new(self.assigned_place(base, span)?), operator)
                }
                _ => return Ok(base),
            };
            base = self.node(kind, span)?;
        }
    }

    fn field(&mut self) -> Parsed<Name> {
        self.advance();
        self.name("a field's name").or_else(|error| self.missing_name(error))
    }

    fn method_ahead(&self) -> bool {
        matches!((self.peek(), self.token(self.at + 2).kind), (Kind::Mark(b'.'), Kind::Mark(b'(')))
    }

    fn method(&mut self, receiver: Argument) -> Parsed<Expr> {
        let (name, span) = (self.field()?, self.span());
        let mut arguments = self.arguments()?;
        arguments.insert(0, receiver);
        self.node(ExprKind::Method(name, arguments), span)
    }

    fn arguments(&mut self) -> Parsed<Vec<Argument>> {
        let mut position = 0;
        self.list(*b"()", |parser| {
            position += 1;
            if !parser.in_out_argument_ahead() {
                return parser.expression().map(Argument::Value);
            }
            parser.check_in_out_position(position)?;
            parser.in_out_place().map(Argument::InOut)
        })
    }

    pub(super) fn check_in_out_position(&self, position: usize) -> Parsed<()> {
        if position <= MAX_IN_OUT_POSITION {
            return Ok(());
        }
        let error = self.span().error(format!("`&` can stand only among the first {MAX_IN_OUT_POSITION} arguments"));
        Err(error.with_help("move the in-out parameters to the front").into())
    }

    /// Tells `&X.F` as a whole argument from an expression that starts with `&X.Method()`.
    fn in_out_argument_ahead(&self) -> bool {
        let mut index = self.at + 2;
        while matches!(self.peek(), Kind::Mark(b'&')) {
            index = match self.token(index).kind {
                Kind::Mark(b'.') => index + 2,
                Kind::Mark(b'[') if let Some(after) = self.after_brackets(index, b'[') => after,
                kind => return kind != Kind::Mark(b'('),
            };
        }
        false
    }

    fn in_out_place(&mut self) -> Parsed<Place> {
        self.advance();
        let root = Variable { name: self.name("a variable after `&`")?, slot: Slot::default() };
        let mut steps = Vec::new();
        loop {
            steps.push(match self.peek() {
                Kind::Mark(b'.') if !self.method_ahead() => Step::Field(self.field()?),
                Kind::Mark(b'[') => Step::Index(self.bracketed(*b"[]", Self::expression)?),
                _ => return Ok(Place { root, steps }),
            });
        }
    }

    fn assigned_place(&mut self, mut target: Expr, operator: Span) -> Parsed<Place> {
        let mut steps = Vec::new();
        loop {
            let (base, step) = match target.kind {
                ExprKind::Field(base, name) => (base, Step::Field(name)),
                ExprKind::Index(base, index) => (base, Step::Index(*index)),
                ExprKind::Name(symbol) => {
                    let name = Name { symbol, span: target.span };
                    if steps.is_empty() {
                        self.current_function().assigned.push((name, false));
                    }
                    steps.reverse();
                    return Ok(Place { root: Variable { name, slot: Slot::default() }, steps });
                }
                _ => {
                    let error = operator.error("only a variable, or a field or item of one, can be assigned");
                    return Err(error.with_help("to compare two values, write `==`").into());
                }
            };
            steps.push(step);
            target = *base;
        }
    }

    fn primary(&mut self) -> Parsed<Expr> {
        if let Some(form) = self.form_ahead() {
            return self.form(form);
        }
        let span = self.span();
        let kind = match self.peek() {
            Kind::Name(symbol) => ExprKind::Name(symbol),
            Kind::Int(value) => ExprKind::Int(value),
            Kind::Float(value) => ExprKind::Float(value),
            Kind::String(index) => ExprKind::String(std::mem::take(&mut self.tokens.strings[index as usize])),
            Kind::Piece { is_first: true, .. } => return self.interpolation(),
            Kind::Mark(b'(') => return self.bracketed(*b"()", Self::expression),
            Kind::Mark(b'[') => {
                let items = self.list(*b"[]", Self::expression)?;
                return self.node(ExprKind::Array(items), span);
            }
            Kind::Mark(b'{') => return self.structure(),
            Kind::Mark(b'&') => return self.in_out_method(),
            Kind::Step(_) => {
                return Err(self.unexpected("a value").with_help("`++` and `--` follow a variable").into());
            }
            _ => return Err(self.unexpected("a value").into()),
        };
        self.advance();
        Ok(Expr { kind, span, writes: false, depth: 1 })
    }

    /// An interpolated string is a call of `Format`, by a name that no script can hide.
    fn interpolation(&mut self) -> Parsed<Expr> {
        let (span, mut template, mut arguments) = (self.span(), String::new(), Vec::new());
        loop {
            let (text, is_last) = match self.peek() {
                Kind::Piece { text, is_first, is_last } if is_first == arguments.is_empty() => (text, is_last),
                _ => return Err(self.unexpected("`}`").into()),
            };
            self.advance();
            template += &self.tokens.strings[text as usize];
            if is_last {
                break;
            }
            arguments.push(Argument::Value(self.expression()?));
        }
        arguments.insert(0, Argument::Value(self.node(ExprKind::String(template.into()), span)?));
        let format = ExprKind::Name(self.tokens.names.add("Format (literal)"));
        self.node(ExprKind::Call(Box::new(self.node(format, span)?), arguments), span)
    }

    fn in_out_method(&mut self) -> Parsed<Expr> {
        let (span, place) = (self.span(), self.in_out_place()?);
        if !self.method_ahead() {
            let error = span.error("`&` marks an in-out argument or receiver");
            self.recover(error.with_help("write `F(&X)` or `&X.Method()`"))?;
            return self.node(ExprKind::Step(Box::new(place), Operator::Add), span);
        }
        self.method(Argument::InOut(place))
    }

    fn structure(&mut self) -> Parsed<Expr> {
        let span = self.span();
        let fields = self.list(*b"{}", |parser| {
            let name = parser.name("a field's name")?;
            if !parser.accept(b':') {
                parser.recover(parser.unexpected("`:`").with_help("this `{` starts a Structure: `{Name: Value}`"))?;
                return Ok((name, gap(name.span)));
            }
            let value = parser.expression()?;
            parser.name_function(&value, name);
            Ok((name, value))
        })?;
        self.check_distinct(fields.iter().map(|(name, _)| *name), "field")?;
        self.node(ExprKind::Structure(fields), span)
    }

    /// Lets traces call a function by the name that it was written for.
    fn name_function(&mut self, value: &Expr, name: Name) {
        if let ExprKind::Func(id) = value.kind {
            self.functions[id.0 as usize].name = Some(name.symbol);
        }
    }
}
