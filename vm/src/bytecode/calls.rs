//! Whether calls fit, within a script and from one to another, as far as the text alone tells.
//!
//! Only what is certain is recorded. A Func that passes through a variable, a field or a call's result is unknown, and
//! so raises no false alarm.

use argot_syntax::Span;
use argot_syntax::ast::{self, Argument, Expr, ExprKind, FuncId, LinkId};
use argot_syntax::names::Key;
use foldhash::HashMap;

use super::Damage;
use super::sections::{Reader, SectionsWriter};
use crate::builtins::{self, Id};
use crate::limits::MAX_ALIASES;
use crate::runtime::Signature;
use crate::{Diagnostic, ScriptPath};

/// One call of a linked definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    line: u32,
    column: u32,
    count: u32,
    in_out: u32,
}

/// What a value is to one who calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Callee {
    Unknown,
    /// Neither a Func nor a Type.
    Never,
    Takes(Signature),
    /// Another script's definition, by the positions of the link and of its use.
    Alias {
        link: u32,
        used: u32,
    },
}

/// Reads callees and calls from a syntax tree.
pub(super) struct Survey<'a> {
    script: &'a ast::Script,
    /// The position of each use within its link.
    uses: HashMap<(LinkId, Key), u32>,
}

/// The calls of a script's own definitions and of built-ins that cannot work. A link's are left to [`Link::check`].
///
/// [`Link::check`]: super::Link::check
pub fn misfit_calls(script: &ast::Script) -> Vec<Diagnostic> {
    let (survey, mut errors) = (Survey::new(script), Vec::new());
    survey.each_call(&mut |callee, call| {
        let name = match callee.kind {
            ExprKind::Builtin(id) => builtins::get(id).name,
            ExprKind::Func(id) | ExprKind::Definition(id) => {
                script.functions[id.0 as usize].name.map_or("Func", |name| script.names.spelling(name))
            }
            _ => return,
        };
        errors.extend(call.fault(name, survey.value(callee, MAX_ALIASES)));
    });
    errors
}

impl Call {
    /// Why the call cannot work, if it cannot. `home` is the script that defines the callee.
    pub(super) fn misfit(self, name: &str, callee: Callee, home: &ScriptPath) -> Option<Diagnostic> {
        Some(self.fault(name, callee)?.with_help(format!("change this call, or the definition in `{home}`")))
    }

    fn fault(self, name: &str, callee: Callee) -> Option<Diagnostic> {
        let message = match callee {
            Callee::Unknown | Callee::Alias { .. } => return None,
            Callee::Never => format!("`{name}` is neither a Func nor a Type, so it cannot be called"),
            Callee::Takes(it) => it.check(|| name, self.count as usize, self.in_out).err()?.into_error().message,
        };
        Some(Span { line: self.line, column: self.column, length: 1 }.error(message))
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Call, Damage> {
        let mut next = || reader.number();
        Ok(Call { line: next()?, column: next()?, count: next()?, in_out: next()? })
    }

    pub(super) fn write(self, writer: &mut SectionsWriter) {
        [self.line, self.column, self.count, self.in_out].into_iter().for_each(|number| writer.number(number));
    }
}

impl Callee {
    pub fn read(reader: &mut Reader<'_>) -> Result<Callee, Damage> {
        let mut next = || reader.number();
        Ok(match next()? {
            0 => Callee::Unknown,
            1 => Callee::Never,
            2 => Callee::Takes(Signature { required: next()?, parameters: next()?, in_out: next()? }),
            3 => Callee::Alias { link: next()?, used: next()? },
            _ => return Err(Damage::Malformed),
        })
    }

    pub fn write(self, writer: &mut SectionsWriter) {
        let numbers: &[u32] = match self {
            Callee::Unknown => &[0],
            Callee::Never => &[1],
            Callee::Takes(Signature { required, parameters, in_out }) => &[2, required, parameters, in_out],
            Callee::Alias { link, used } => &[3, link, used],
        };
        numbers.iter().for_each(|number| writer.number(*number));
    }
}

impl<'a> Survey<'a> {
    pub fn new(script: &'a ast::Script) -> Survey<'a> {
        let mut uses = HashMap::default();
        for (link, id) in script.links.iter().zip(0..) {
            uses.extend(link.uses.iter().map(|name| (LinkId(id), script.names.key(name.symbol))).zip(0..));
        }
        Survey { script, uses }
    }

    /// By link, and then by use.
    pub fn calls(&self) -> Vec<Vec<Vec<Call>>> {
        let mut calls: Vec<_> = self.script.links.iter().map(|link| vec![Vec::new(); link.uses.len()]).collect();
        if !self.uses.is_empty() {
            self.each_call(&mut |callee, call| {
                if let Callee::Alias { link, used } = self.value(callee, MAX_ALIASES) {
                    calls[link as usize][used as usize].push(call);
                }
            });
        }
        calls
    }

    fn each_call(&self, visit: &mut impl FnMut(&Expr, Call)) {
        for function in &self.script.functions {
            let defaults = function.parameters.iter().filter_map(|parameter| parameter.default.as_ref());
            defaults.chain(&function.body).for_each(|expression| gather(expression, visit));
        }
    }

    /// What a function is, or the constant that it computes, if that shows within so many steps.
    pub fn function(&self, id: FuncId, steps: usize) -> Callee {
        let function = &self.script.functions[id.0 as usize];
        match &function.body[..] {
            [value] if function.is_constant => self.value(value, steps),
            _ => Callee::Takes(Signature::of(function)),
        }
    }

    fn value(&self, value: &Expr, steps: usize) -> Callee {
        use ExprKind::*;
        let Some(steps) = steps.checked_sub(1) else { return Callee::Unknown };
        match &value.kind {
            Int(_) | Float(_) | String(_) | Array(_) | Structure(_) | Not(_) | Logical { .. } => Callee::Never,
            // An operator gives a Func only by a method of an instance on its left, and no literal is an instance.
            Negate(left) | Binary(left, _) if self.value(left, steps) == Callee::Never => Callee::Never,
            Func(id) | Definition(id) => self.function(*id, steps),
            Import(link, name) => {
                Callee::Alias { link: link.0, used: self.uses[&(*link, self.script.names.key(*name))] }
            }
            Builtin(id) if builtins::get(*id).constant().is_some() => Callee::Never,
            Builtin(id) => Callee::Takes(builtins::get(*id).signature),
            Call(callee, _) if builtin(callee) == Some(Id::Type) => Callee::Takes(Signature::CONSTRUCTOR),
            Call(callee, _) if builtin(callee) == Some(Id::Class) => Callee::Never,
            _ => Callee::Unknown,
        }
    }
}

/// Gives `visit` each call in an expression, with its callee. A callback is called too.
fn gather(expression: &Expr, visit: &mut impl FnMut(&Expr, Call)) {
    if let ExprKind::Call(callee, arguments) = &expression.kind {
        let call = |Span { line, column, .. }, count, in_out| Call { line, column, count, in_out };
        match (builtin(callee), &arguments[..]) {
            (Some(Id::Transform | Id::Filter | Id::Sort), [_, Argument::Value(it)]) => visit(it, call(it.span, 1, 0)),
            (Some(Id::Fold), [_, _, Argument::Value(it)]) => visit(it, call(it.span, 2, 0)),
            _ => {}
        }
        visit(callee, call(expression.span, arguments.len() as u32, Argument::in_out_mask(arguments)));
    }
    expression.kind.for_each_child(&mut |child| gather(child, visit));
}

fn builtin(expression: &Expr) -> Option<Id> {
    if let ExprKind::Builtin(id) = expression.kind { Some(builtins::get(id).id) } else { None }
}
