//! Reads the control forms and `Func`. No name is reserved, so each is recognised by the brackets that follow it.

use super::Parser;
use crate::ast::{Arm, Expr, ExprKind, ForEach, FuncId, Loop, Name, Parameter, Slot, Try, Variable};
use crate::lexer::{Kind, Parsed};
use crate::names::Form;

impl Parser {
    /// The form that starts at the cursor.
    pub(super) fn form_ahead(&self) -> Option<Form> {
        let form = self.form_at(self.at)?;
        let next = self.token(self.at + 1).kind;
        let has_shape = match form {
            Form::If | Form::While | Form::ForEach | Form::Func => self.head_and_block_at(self.at + 1),
            Form::Scenario => self.head_and_block_at(self.at + 1),
            Form::For => self.head_and_block_at(self.at + 1) || self.semicolon_inside(self.at + 1),
            Form::Break | Form::Continue | Form::Return => next == Kind::Mark(b'('),
            Form::Try => next == Kind::Mark(b'{'),
            _ => false,
        };
        has_shape.then_some(form)
    }

    pub(super) fn form(&mut self, form: Form) -> Parsed<Expr> {
        let span = self.span();
        self.tokens.list[self.at].landmarks.is_form = true;
        if form == Form::Func {
            let function = self.function()?;
            return self.node(ExprKind::Func(function), span);
        }
        self.advance();
        let kind = match form {
            Form::If => self.if_form()?,
            Form::While => {
                let condition = Some(self.parenthesised()?);
                ExprKind::Loop(Box::new(Loop { start: None, condition, step: None, body: self.block()? }))
            }
            Form::For => self.for_form()?,
            Form::ForEach => self.for_each_form()?,
            Form::Try => self.try_form()?,
            Form::Scenario => ExprKind::Scenario(Box::new(self.parenthesised()?), self.block()?),
            _ => match (form, self.list(*b"()", Self::expression)?) {
                (Form::Break, values) if values.is_empty() => ExprKind::Break,
                (Form::Continue, values) if values.is_empty() => ExprKind::Continue,
                (Form::Return, mut values) if values.len() <= 1 => ExprKind::Return(values.pop().map(Box::new)),
                (Form::Return, values) => {
                    self.recover(span.error("`Return` takes one value").with_help("return an Array: `[A, B]`"))?;
                    ExprKind::Array(values)
                }
                _ => return Err(span.error("`Break` and `Continue` take no value").into()),
            },
        };
        self.node(kind, span)
    }

    pub(super) fn function(&mut self) -> Parsed<FuncId> {
        self.in_new_function(|parser| {
            parser.advance();
            let (mut position, mut has_default) = (0, false);
            let parameters = parser.list(*b"()", |parser| {
                position += 1;
                parser.parameter(position, &mut has_default)
            })?;
            parser.check_distinct(parameters.iter().map(|parameter| parameter.name), "parameter")?;
            let body = parser.block()?;
            let function = parser.current_function();
            (function.parameters, function.body) = (parameters, body);
            Ok(())
        })
    }

    /// Whether `(...) {` stands at `index`. Brackets that never close count, for the sake of the error that follows.
    fn head_and_block_at(&self, index: usize) -> bool {
        self.token(index).kind == Kind::Mark(b'(')
            && self.after_brackets(index, b'(').is_none_or(|after| self.token(after).kind == Kind::Mark(b'{'))
    }

    fn semicolon_inside(&self, open: usize) -> bool {
        let Some(end) = self.after_brackets(open, b'(') else { return false };
        let mut index = open + 1;
        while index < end && self.token(index).kind != Kind::Mark(b';') {
            index = self.token(index).partner.map_or(index, |close| close as usize) + 1;
        }
        index < end
    }

    fn parameter(&mut self, position: usize, has_default: &mut bool) -> Parsed<Parameter> {
        if self.peek() == Kind::Mark(b'&') {
            self.check_in_out_position(position)?;
        }
        let (in_out, name) = (self.accept(b'&'), self.name("a parameter's name")?);
        let mut default = None;
        if self.peek() == Kind::Assign(None) {
            self.advance();
            default = Some(self.expression()?);
        }
        let (problem, help) = match default {
            Some(_) if in_out => ("is in-out, so it cannot have a default", "remove the `&` or the default"),
            None if *has_default => ("has no default, but follows one that has", "put parameters with defaults last"),
            _ => {
                *has_default = default.is_some();
                return Ok(Parameter { name, in_out, default });
            }
        };
        self.recover(name.span.error(format!("the parameter `{}` {problem}", self.spelling(name))).with_help(help))?;
        Ok(Parameter { name, in_out, default })
    }

    fn if_form(&mut self) -> Parsed<ExprKind> {
        let mut arms = Vec::new();
        loop {
            let span = self.token(self.at - 1).span;
            arms.push(Arm { span, condition: self.parenthesised()?, body: self.block()? });
            self.at += match (self.form_at(self.at), self.token(self.at + 1).kind) {
                (Some(Form::ElseIf), _) if self.head_and_block_at(self.at + 1) => 1,
                (Some(Form::Else), Kind::Name(_)) if self.form_at(self.at + 1) == Some(Form::If) => 2,
                (Some(Form::Else), Kind::Mark(b'{')) => {
                    self.advance();
                    return Ok(ExprKind::If(arms, self.block()?));
                }
                _ => return Ok(ExprKind::If(arms, Vec::new())),
            };
        }
    }

    fn for_form(&mut self) -> Parsed<ExprKind> {
        let (start, condition, step) = self.bracketed(*b"()", |parser| {
            let start = parser.optional_until(b';')?;
            if !parser.accept(b';') {
                let help = "write `For(Init; Condition; Step)`, or `For Each(X, Items)`";
                parser.recover(parser.unexpected("`;`").with_help(help))?;
            }
            let condition = parser.optional_until(b';')?;
            parser.expect(b';').or_else(|error| parser.recover(error))?;
            Ok((start, condition, parser.optional_until(b')')?))
        })?;
        Ok(ExprKind::Loop(Box::new(Loop { start, condition, step, body: self.block()? })))
    }

    fn optional_until(&mut self, mark: u8) -> Parsed<Option<Expr>> {
        if self.peek() == Kind::Mark(mark) { Ok(None) } else { self.expression().map(Some) }
    }

    fn for_each_form(&mut self) -> Parsed<ExprKind> {
        let span = self.span();
        let mut parts = self.list(*b"()", Self::expression)?;
        let (Some(items), Some(item), key, None) = (parts.pop(), parts.pop(), parts.pop(), parts.pop()) else {
            let error = span.error("`For Each` takes one or two names, and then what it walks");
            return Err(error.with_help("write `For Each(X, Items)` or `For Each(K, X, Items)`").into());
        };
        let key = key.map(|key| self.own_variable(&key)).transpose()?;
        let item = self.own_variable(&item)?;
        Ok(ExprKind::ForEach(Box::new(ForEach { key, item, items, body: self.block()? })))
    }

    fn try_form(&mut self) -> Parsed<ExprKind> {
        let body = self.block()?;
        if self.form_at(self.at) != Some(Form::Catch) {
            self.recover(self.unexpected("`Catch`").with_help("write `Try {...} Catch(E) {...}`"))?;
            return Ok(ExprKind::If(Vec::new(), body));
        }
        self.advance();
        let name = self.parenthesised()?;
        let error = self.own_variable(&name)?;
        Ok(ExprKind::Try(Box::new(Try { body, error, handler: self.block()? })))
    }

    fn own_variable(&mut self, name: &Expr) -> Parsed<Variable> {
        let ExprKind::Name(symbol) = name.kind else {
            return Err(name.span.error("expected the name of a variable here").into());
        };
        let name = Name { symbol, span: name.span };
        self.current_function().assigned.push((name, true));
        Ok(Variable { name, slot: Slot::default() })
    }
}
