//! Binds each name to a variable, a capture, a definition, a link or a built-in, and enforces the rules of scope.
//!
//! It walks in the order of the text, which is what "a read stands before every assignment" is judged by.

use std::mem::{replace, take};

use foldhash::{HashMap, HashSet};

use crate::Diagnostic;
use crate::ast::{
    Argument, BuiltinId, Capture, CaptureSource, Expr, ExprKind, FuncId, Function, Link, LinkId, Name, Place, Script,
    Slot, Step, Variable,
};
use crate::limits::MAX_DIAGNOSTICS;
use crate::names::{Form, Key, Names, Symbol, fold, nearest};

/// The names that every script may use.
pub trait Builtins {
    /// Finds a built-in, whatever the letter case of `name`.
    fn find(&self, name: &str) -> Option<BuiltinId>;
    fn names(&self) -> Vec<&'static str>;
}

pub(crate) fn resolve(script: &mut Script, builtins: &dyn Builtins) -> Result<(), Vec<Diagnostic>> {
    let Script { names, functions, definitions, links } = script;
    let mut resolver = Resolver {
        globals: vec![None; names.key_count()],
        main_variables: functions[0].assigned.iter().map(|(name, _)| names.key(name.symbol)).collect(),
        names,
        builtins,
        functions,
        links: &mut [],
        used: HashSet::default(),
        scopes: Vec::new(),
        errors: Vec::new(),
    };
    let mut globals: Vec<_> = definitions.iter().map(|it| (it.name, Global::Definition(it.function))).collect();
    globals.extend(links.iter().zip(0..).map(|(link, id)| (link.name, Global::Link(LinkId(id)))));
    globals.sort_by_key(|(name, _)| (name.span.line, name.span.column));
    resolver.links = links;
    for (name, global) in globals {
        if resolver.globals[resolver.names.key(name.symbol).0 as usize].replace((name.symbol, global)).is_some() {
            resolver.report(name, "is defined twice", "rename or remove one; letter case does not tell names apart");
        }
    }
    for id in definitions.iter().map(|definition| definition.function).chain([FuncId::MAIN]) {
        resolver.function(id);
    }
    let mut errors = resolver.errors;
    errors.sort_by_key(|error| (error.line, error.column));
    errors.dedup();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

#[derive(Clone, Copy)]
enum Global {
    Definition(FuncId),
    Link(LinkId),
    Builtin(BuiltinId),
}

struct Resolver<'a> {
    names: &'a Names,
    builtins: &'a dyn Builtins,
    functions: &'a mut [Function],
    links: &'a mut [Link],
    /// By key. A built-in is entered at its first use.
    globals: Vec<Option<(Symbol, Global)>>,
    main_variables: HashSet<Key>,
    used: HashSet<(LinkId, Key)>,
    /// The function being walked, last, after those that enclose it.
    scopes: Vec<Scope>,
    errors: Vec<Diagnostic>,
}

#[derive(Default)]
struct Scope {
    slots: HashMap<Key, Slot>,
    variables: Vec<Symbol>,
    /// By slot: whether an assignment has been passed.
    assigned: Vec<bool>,
    captures: Vec<Capture>,
    captured: HashMap<Key, u32>,
    loops: u32,
    in_loop_block: bool,
    /// Reads that are sound only if the outermost loop around them assigns their variable.
    early_reads: Vec<Variable>,
}

impl Resolver<'_> {
    fn function(&mut self, id: FuncId) {
        let mut function = take(&mut self.functions[id.0 as usize]);
        self.scopes.push(Scope::default());
        let assigned = take(&mut function.assigned);
        function.parameters.iter().for_each(|parameter| self.declare(parameter.name));
        for &(name, is_own) in &assigned {
            let key = self.names.key(name.symbol);
            if id == FuncId::MAIN
                && matches!(self.globals[key.0 as usize], Some((_, Global::Definition(_) | Global::Link(_))))
            {
                let help = "choose another name for the variable; a `Const` or other definition never changes";
                self.report(name, "is a definition, so the main body cannot assign it", help);
            }
            if is_own || self.owner(key).is_none() {
                self.declare(name);
            }
        }
        for (slot, parameter) in function.parameters.iter_mut().enumerate() {
            self.expressions(&mut parameter.default);
            // A draft's repeated parameters share a slot.
            self.scope().assigned.get_mut(slot).into_iter().for_each(|assigned| *assigned = true);
        }
        self.expressions(&mut function.body);
        let scope = self.scopes.pop().unwrap_or_default();
        (function.variables, function.captures) = (scope.variables, scope.captures);
        self.functions[id.0 as usize] = function;
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("names are resolved only inside a function")
    }

    fn declare(&mut self, name: Name) {
        let key = self.names.key(name.symbol);
        let scope = self.scope();
        scope.slots.entry(key).or_insert_with(|| {
            scope.variables.push(name.symbol);
            scope.assigned.push(false);
            Slot(scope.variables.len() as u32 - 1)
        });
    }

    /// The innermost scope that has this variable.
    fn owner(&self, key: Key) -> Option<(usize, Slot)> {
        self.scopes.iter().enumerate().rev().find_map(|(level, scope)| Some((level, *scope.slots.get(&key)?)))
    }

    fn expressions<'e>(&mut self, expressions: impl IntoIterator<Item = &'e mut Expr>) {
        expressions.into_iter().for_each(|expression| self.expression(expression));
    }

    fn expression(&mut self, expression: &mut Expr) {
        use ExprKind::*;
        let span = expression.span;
        match &mut expression.kind {
            Int(_) | Float(_) | String(_) | Local(_) | Capture(_) | Definition(_) | Import(..) | Builtin(_) => {}
            Name(symbol) => expression.kind = self.read(self::Name { symbol: *symbol, span }),
            Func(id) => self.function(*id),
            Field(base, name) => match self.import(base, *name) {
                Some(import) => *expression = import,
                None => self.expression(base),
            },
            Method(name, arguments) => {
                if let Argument::Value(receiver) = &arguments[0]
                    && let Some(import) = self.import(receiver, *name)
                {
                    arguments.remove(0);
                    expression.kind = Call(Box::new(import), take(arguments));
                    return self.expression(expression);
                }
                self.arguments(arguments);
            }
            Call(callee, arguments) => {
                self.expression(callee);
                self.arguments(arguments);
            }
            Array(items) => self.expressions(items),
            Structure(fields) => self.expressions(fields.iter_mut().map(|(_, value)| value)),
            Negate(inner) | Not(inner) => self.expression(inner),
            Return(value) => self.expressions(value.as_deref_mut()),
            Binary(first, rest) => {
                self.expressions([&mut **first].into_iter().chain(rest.iter_mut().map(|it| &mut it.right)))
            }
            Logical { operands, .. } => self.expressions(operands.iter_mut().map(|(_, operand)| operand)),
            Index(base, index) => self.expressions([&mut **base, index]),
            Assign(place, operator, value) => self.assignment(place, operator.is_some(), Some(value)),
            Step(place, _) => self.assignment(place, true, None),
            If(arms, otherwise) => {
                self.expressions(arms.iter_mut().flat_map(|arm| [&mut arm.condition].into_iter().chain(&mut arm.body)));
                self.expressions(otherwise);
            }
            Loop(it) => {
                self.expressions(&mut it.start);
                self.in_loop(it.condition.iter_mut().chain(&mut it.step), &mut it.body);
            }
            ForEach(it) => {
                self.expression(&mut it.items);
                it.key.iter_mut().chain([&mut it.item]).for_each(|variable| self.set_own(variable));
                self.in_loop(None, &mut it.body);
            }
            Try(it) => {
                self.expressions(&mut it.body);
                self.set_own(&mut it.error);
                self.expressions(&mut it.handler);
            }
            Scenario(overrides, body) => self.expressions([&mut **overrides].into_iter().chain(body)),
            Break | Continue if self.scope().in_loop_block => {}
            Break | Continue => self.push(span.error("`Break` and `Continue` belong inside the block of a loop")),
        }
    }

    fn in_loop<'e>(&mut self, head: impl IntoIterator<Item = &'e mut Expr>, body: &mut [Expr]) {
        self.scope().loops += 1;
        self.expressions(head);
        let outer = replace(&mut self.scope().in_loop_block, true);
        self.expressions(body);
        let scope = self.scope();
        (scope.in_loop_block, scope.loops) = (outer, scope.loops - 1);
        if scope.loops == 0 {
            for read in take(&mut scope.early_reads) {
                self.check_assigned(self.scopes.len() - 1, read);
            }
        }
    }

    fn arguments(&mut self, arguments: &mut [Argument]) {
        for argument in arguments {
            match argument {
                Argument::Value(value) => self.expression(value),
                Argument::InOut(place) => _ = self.place(place, true),
            }
        }
    }

    fn assignment(&mut self, place: &mut Place, reads: bool, value: Option<&mut Expr>) {
        let is_local = self.place(place, reads || !place.steps.is_empty());
        self.expressions(value);
        if is_local && place.steps.is_empty() {
            self.scope().assigned[place.root.slot.0 as usize] = true;
        }
    }

    /// Binds a place that is to be changed, and says whether its root is a variable of this function.
    fn place(&mut self, place: &mut Place, reads: bool) -> bool {
        let (name, level) = (place.root.name, self.scopes.len() - 1);
        let owner = self.owner(self.names.key(name.symbol));
        match owner {
            Some((owner, slot)) if owner == level => {
                place.root.slot = slot;
                if reads {
                    self.check_assigned(level, place.root);
                }
            }
            Some(_) => {
                let help = "a Func captures a copy; return the new value instead, or choose another name";
                self.report(name, "is a variable of an enclosing function, so it is read-only here", help);
            }
            None => self.report(name, "is not a variable, so it cannot be changed", "first assign it to a variable"),
        }
        self.expressions(
            place.steps.iter_mut().filter_map(|step| if let Step::Index(index) = step { Some(index) } else { None }),
        );
        owner.is_some_and(|(owner, _)| owner == level)
    }

    fn set_own(&mut self, variable: &mut Variable) {
        let key = self.names.key(variable.name.symbol);
        let scope = self.scope();
        variable.slot = scope.slots[&key];
        scope.assigned[variable.slot.0 as usize] = true;
    }

    fn check_assigned(&mut self, level: usize, read: Variable) {
        let scope = &mut self.scopes[level];
        if scope.assigned[read.slot.0 as usize] {
            return;
        } else if scope.loops > 0 {
            return scope.early_reads.push(read);
        }
        let spelling = self.names.spelling(read.name.symbol);
        let hidden = match self.global(read.name) {
            Some(Global::Builtin(_)) => "built-in",
            Some(_) => "definition",
            None => return self.report(read.name, "is read before it is set", "assign it first"),
        };
        let problem =
            format!("is read before it is set: assigning it makes a variable that hides the {hidden} `{spelling}`");
        self.report(read.name, &problem, "give the variable another name");
    }

    fn read(&mut self, name: Name) -> ExprKind {
        let key = self.names.key(name.symbol);
        if let Some((level, slot)) = self.owner(key) {
            self.check_assigned(level, Variable { name, slot });
            let source = self.scopes[level + 1..].iter_mut().fold(CaptureSource::Local(slot), |source, scope| {
                CaptureSource::Capture(*scope.captured.entry(key).or_insert_with(|| {
                    scope.captures.push(Capture { name: name.symbol, source });
                    scope.captures.len() as u32 - 1
                }))
            });
            return match source {
                CaptureSource::Local(slot) => ExprKind::Local(slot),
                CaptureSource::Capture(index) => ExprKind::Capture(index),
            };
        }
        match self.global(name) {
            Some(Global::Definition(function)) => return ExprKind::Definition(function),
            Some(Global::Builtin(builtin)) => return ExprKind::Builtin(builtin),
            Some(Global::Link(_)) => {
                let help = format!("write `{}.Definition`", self.names.spelling(name.symbol));
                self.report(name, "is a link, which is not a value", &help);
            }
            None if self.errors.len() < MAX_DIAGNOSTICS => self.unknown(name),
            None => {}
        }
        ExprKind::Name(name.symbol)
    }

    fn global(&mut self, name: Name) -> Option<Global> {
        let entry = &mut self.globals[self.names.key(name.symbol).0 as usize];
        if entry.is_none() {
            *entry = self.builtins.find(self.names.spelling(name.symbol)).map(|id| (name.symbol, Global::Builtin(id)));
        }
        entry.map(|(_, global)| global)
    }

    /// `base.name` as a definition of another script, if `base` is the name of a link.
    fn import(&mut self, base: &Expr, name: Name) -> Option<Expr> {
        let ExprKind::Name(symbol) = base.kind else { return None };
        let key = self.names.key(symbol);
        let (None, Some((_, Global::Link(link)))) = (self.owner(key), self.globals[key.0 as usize]) else {
            return None;
        };
        if self.names.spelling(name.symbol).starts_with('_') {
            self.report(name, "starts with `_`, so it is private to its script", "use one of its public definitions");
        }
        if self.used.insert((link, self.names.key(name.symbol))) {
            self.links[link.0 as usize].uses.push(name);
        }
        Some(Expr { kind: ExprKind::Import(link, name.symbol), span: name.span, writes: false, depth: 1 })
    }

    fn unknown(&mut self, name: Name) {
        let spelling = self.names.spelling(name.symbol);
        if self.main_variables.contains(&self.names.key(name.symbol)) {
            let help = format!("define it as `{spelling} = Const(...);`, or pass it as an argument");
            return self.report(name, "is a variable of the main body, which a definition cannot read", &help);
        }
        let (first, rest) = spelling.split_once(' ').unwrap_or((spelling, ""));
        let help = match (self.names.form(name.symbol), fold(first).as_str()) {
            (_, "return") => format!("write `Return({rest})`"),
            (Some(Form::Break | Form::Continue), _) => format!("write `{spelling}()`"),
            (Some(Form::Const | Form::Link), _) => format!("`Name = {spelling}(...);` stands alone, at the top level"),
            (Some(Form::Else | Form::ElseIf | Form::Catch), _) => "it must directly follow its form's block".to_owned(),
            (Some(_), _) | (_, "else") => "a block needs its braces: `{ ... }`".to_owned(),
            _ => {
                let variables = self.scopes.iter().flat_map(|scope| scope.variables.iter().copied());
                let own = variables.chain(self.globals.iter().flatten().map(|(symbol, _)| *symbol));
                let known = own.map(|symbol| self.names.spelling(symbol)).chain(self.builtins.names());
                nearest(spelling, known)
                    .map_or("assign or define it first".to_owned(), |it| format!("did you mean `{it}`?"))
            }
        };
        self.report(name, "is not a variable, a definition or a built-in", &help);
    }

    fn report(&mut self, name: Name, problem: &str, help: &str) {
        self.push(name.span.error(format!("`{}` {problem}", self.names.spelling(name.symbol))).with_help(help));
    }

    fn push(&mut self, error: Diagnostic) {
        if self.errors.len() < MAX_DIAGNOSTICS {
            self.errors.push(error);
        }
    }
}
