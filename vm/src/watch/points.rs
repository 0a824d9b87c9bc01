//! Where a script can stop: at the first token of each statement, and at the test of each `Else If`.

use argot_syntax::ast::{Argument, Expr, ExprKind, Function};
use argot_syntax::{Diagnostic, Span};

use crate::builtins;

/// What a watcher can be told of one script.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The lines at which [`Event::Line`](super::Event::Line) can come, in order.
    pub lines: Vec<u32>,
    /// The main body comes first.
    pub functions: Vec<Heading>,
}

#[derive(Clone, Debug)]
pub struct Heading {
    /// The definition, variable or field that the function was written for.
    pub name: Option<String>,
    pub line: u32,
    /// Whether it computes a `Const`, a `Type` or a `Class`.
    pub is_constant: bool,
}

pub fn outline(source: &str) -> Result<Outline, Vec<Diagnostic>> {
    let (script, mut lines) = (argot_syntax::analyse(source, &builtins::Table)?, Vec::new());
    for function in &script.functions {
        lines.extend(function.body.iter().map(|statement| start(statement).line));
        let defaults = function.parameters.iter().flat_map(|parameter| &parameter.default);
        function.body.iter().chain(defaults).for_each(|expression| collect(expression, &mut lines));
    }
    lines.sort_unstable();
    lines.dedup();
    let heading = |function: &Function| {
        let name = function.name.map(|name| script.names.spelling(name).to_owned());
        Heading { name, line: function.span.line, is_constant: function.is_constant }
    };
    Ok(Outline { lines, functions: script.functions.iter().map(heading).collect() })
}

fn collect(expression: &Expr, lines: &mut Vec<u32>) {
    let mut add = |block: &[Expr]| lines.extend(block.iter().map(|statement| start(statement).line));
    match &expression.kind {
        ExprKind::If(arms, otherwise) => {
            arms.iter().map(|arm| &arm.body).chain([otherwise]).for_each(|block| add(block));
            arms.iter().skip(1).for_each(|arm| add(std::slice::from_ref(&arm.condition)));
        }
        ExprKind::Try(form) => [&form.body, &form.handler].into_iter().for_each(|block| add(block)),
        ExprKind::Scenario(_, body) => add(body),
        ExprKind::Loop(form) => add(&form.body),
        ExprKind::ForEach(form) => add(&form.body),
        _ => {}
    }
    if matches!(expression.kind, ExprKind::Loop(_) | ExprKind::ForEach(_)) {
        lines.push(expression.span.line);
    }
    expression.kind.for_each_child(&mut |child| collect(child, lines));
}

/// The first token of an expression, whose own span is that of its operator.
pub fn start(mut expression: &Expr) -> Span {
    let position = |span: Span| (span.line, span.column);
    loop {
        expression = match &expression.kind {
            ExprKind::Assign(place, ..) | ExprKind::Step(place, _) => return place.root.name.span,
            ExprKind::Binary(first, _) | ExprKind::Field(first, _) => first,
            ExprKind::Index(first, _) | ExprKind::Call(first, _) => first,
            ExprKind::Logical { operands, .. } => &operands[0].1,
            ExprKind::Method(_, arguments) => match &arguments[0] {
                Argument::Value(receiver) => receiver,
                Argument::InOut(place) => return place.root.name.span,
            },
            ExprKind::If(arms, _) if position(arms[0].condition.span) < position(expression.span) => &arms[0].condition,
            _ => return expression.span,
        };
    }
}
