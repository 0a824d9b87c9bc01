//! Makes the index, in one walk over the resolved tree.

use std::sync::LazyLock;

use argot_syntax::ast::{
    self, Argument, BuiltinId, CaptureSource, Expr, ExprKind, FuncId, LinkId, Name, Place, Script, Slot, Step,
};
use argot_syntax::{Builtins, Draft, Lexeme, Span};
use argot_vm::BuiltinNames;

use super::{Frame, Index, Mention, Origin, OriginId, Record, RecordId, Referent, Role, Variable};
use crate::document::start;

/// `Type`, `Class` and `New`, whose results have members, and the built-in that no script names but interpolation calls.
static SPECIAL: LazyLock<[Option<BuiltinId>; 4]> =
    LazyLock::new(|| ["Type", "Class", "New", "Format (literal)"].map(|name| BuiltinNames.find(name)));

impl Index {
    pub fn of(draft: &Draft) -> Index {
        let script = &draft.script;
        let frame =
            |it: &ast::Function| Frame { variables: vec![Variable::default(); it.variables.len()], ..Frame::default() };
        let index = Index { frames: script.functions.iter().map(frame).collect(), ..Index::default() };
        let mut walk = Walk { draft, script, index, function: FuncId::MAIN, definition: FuncId::MAIN };
        for (link, id) in script.links.iter().zip(0..) {
            walk.mention(link.name.span, Referent::Link(LinkId(id)), Role::Declares);
        }
        for definition in &script.definitions {
            walk.definition = definition.function;
            walk.mention(definition.name.span, Referent::Definition(definition.function), Role::Declares);
            walk.function(definition.function, None);
        }
        walk.definition = FuncId::MAIN;
        walk.function(FuncId::MAIN, None);
        // The walk is nearly in order, which this sort makes use of. A mended statement may assign a name twice.
        walk.index.mentions.sort_by_key(|mention| start(mention.span));
        walk.index.mentions.dedup_by_key(|mention| start(mention.span));
        walk.index
    }
}

struct Walk<'a> {
    draft: &'a Draft,
    script: &'a Script,
    index: Index,
    function: FuncId,
    /// The outermost function around the walk.
    definition: FuncId,
}

impl Walk<'_> {
    fn function(&mut self, id: FuncId, parent: Option<FuncId>) {
        let (function, outer) = (&self.script.functions[id.0 as usize], std::mem::replace(&mut self.function, id));
        self.frame(id).parent = parent;
        for (parameter, slot) in function.parameters.iter().zip(0..) {
            let origin = parameter.default.as_ref().map_or(Origin::Unknown, |default| self.expression(default));
            // A callback or a method takes what it is given.
            let is_needed = parameter.in_out || parent.is_some();
            self.set(ast::Variable { name: parameter.name, slot: Slot(slot) }, origin, is_needed);
        }
        let result = self.block(&function.body);
        self.give(result);
        self.function = outer;
    }

    fn block(&mut self, block: &[Expr]) -> Origin {
        block.iter().fold(Origin::Unknown, |_, statement| self.expression(statement))
    }

    fn expression(&mut self, expression: &Expr) -> Origin {
        match &expression.kind {
            ExprKind::Func(id) => {
                self.function(*id, Some(self.function));
                return Origin::Func(*id);
            }
            ExprKind::Structure(fields) => return self.record(fields, false, Origin::Unknown),
            ExprKind::Field(base, name) => {
                let base = self.expression(base);
                return self.member(base, *name, Role::Reads);
            }
            ExprKind::Call(callee, arguments) => {
                let callee = self.name(callee, Role::Calls).unwrap_or_else(|| self.expression(callee));
                return self.call(callee, arguments);
            }
            ExprKind::Method(name, arguments) => {
                let receiver = self.argument(&arguments[0]);
                let method = self.member(receiver, *name, Role::Calls);
                return self.call(method, &arguments[1..]);
            }
            ExprKind::Assign(place, None, value) => return self.assignment(place, value),
            ExprKind::Assign(place, _, value) => _ = (self.place(place), self.expression(value)),
            ExprKind::Step(place, _) => _ = self.place(place),
            ExprKind::Return(Some(value)) => {
                let value = self.expression(value);
                self.give(value);
            }
            ExprKind::ForEach(it) => {
                it.key.iter().for_each(|key| self.set(*key, Origin::Unknown, false));
                self.set(it.item, Origin::Unknown, true);
                self.children(expression);
            }
            ExprKind::Try(it) => {
                self.block(&it.body);
                self.set(it.error, Origin::Error, true);
                self.block(&it.handler);
            }
            _ => return self.name(expression, Role::Reads).unwrap_or_else(|| self.children(expression)),
        }
        Origin::Unknown
    }

    /// Gives the origin of the last branch of a choice, which stands for them all.
    fn children(&mut self, expression: &Expr) -> Origin {
        let mut last = Origin::Unknown;
        expression.kind.for_each_child(&mut |child| last = self.expression(child));
        if matches!(expression.kind, ExprKind::If(..) | ExprKind::Scenario(..)) { last } else { Origin::Unknown }
    }

    /// Notes an expression that is just a name.
    fn name(&mut self, expression: &Expr, role: Role) -> Option<Origin> {
        let referent = match expression.kind {
            ExprKind::Local(slot) => Referent::Variable(self.function, slot),
            ExprKind::Capture(capture) => self.captured(self.function, capture),
            ExprKind::Definition(id) => {
                self.frame(id).is_used |= id != self.definition;
                Referent::Definition(id)
            }
            ExprKind::Import(link, symbol) => {
                // The tree does not keep the link's name, but it is the nearest one before.
                let base = self.draft.lexemes.before(expression.span).find(|(lexeme, _)| *lexeme == Lexeme::Name);
                base.into_iter().for_each(|(_, span)| _ = self.mention(span, Referent::Link(link), Role::Reads));
                Referent::Import(link, symbol)
            }
            ExprKind::Builtin(id) if Some(id) == SPECIAL[3] => return Some(Origin::Unknown),
            ExprKind::Builtin(id) => Referent::Builtin(id),
            ExprKind::Name(_) => Referent::Unbound,
            _ => return None,
        };
        Some(self.read(expression.span, referent, role))
    }

    fn captured(&self, function: FuncId, capture: u32) -> Referent {
        let Some(parent) = self.index.frame(function).parent else { return Referent::Unbound };
        match self.script.functions[function.0 as usize].captures[capture as usize].source {
            CaptureSource::Local(slot) => Referent::Variable(parent, slot),
            CaptureSource::Capture(outer) => self.captured(parent, outer),
        }
    }

    fn call(&mut self, callee: Origin, arguments: &[Argument]) -> Origin {
        let builtin = if let Origin::Named(Referent::Builtin(id)) = callee { Some(id) } else { None };
        let [is_type, is_class, is_new, _] = SPECIAL.map(|special| special == builtin);
        let (mut maker, mut last) = (callee, Origin::Unknown);
        for (position, argument) in arguments.iter().enumerate() {
            last = match argument {
                Argument::Value(Expr { kind: ExprKind::Structure(fields), .. }) => {
                    self.record(fields, is_type || is_class, maker)
                }
                argument => self.argument(argument),
            };
            maker = if is_new && position == 0 { last } else { maker };
        }
        if is_type || is_class { last } else { Origin::ResultOf(self.keep(maker)) }
    }

    fn argument(&mut self, argument: &Argument) -> Origin {
        match argument {
            Argument::Value(value) => self.expression(value),
            Argument::InOut(place) => self.place(place),
        }
    }

    fn record(&mut self, fields: &[(Name, Expr)], is_type: bool, fills: Origin) -> Origin {
        let id = RecordId(self.index.records.len() as u32);
        self.index.records.push(Record { members: Vec::with_capacity(fields.len()), is_type, fills });
        for ((name, value), position) in fields.iter().zip(0..) {
            self.mention(name.span, Referent::Entry(id, position), Role::Declares);
            let origin = self.expression(value);
            if let (true, ExprKind::Func(method)) = (is_type, &value.kind)
                && !self.script.functions[method.0 as usize].parameters.is_empty()
            {
                self.frame(*method).variables[0].origin = Origin::Record(id);
            }
            self.index.records[id.0 as usize].members.push((*name, origin));
        }
        Origin::Record(id)
    }

    fn assignment(&mut self, place: &Place, value: &Expr) -> Origin {
        let origin = self.expression(value);
        if place.steps.is_empty() {
            self.set(place.root, origin, false);
            return origin;
        }
        self.place(place);
        // Assigning to a field of a Structure may add it.
        if let ([Step::Field(name)], Referent::Variable(function, slot)) = (&place.steps[..], self.variable(place.root))
            && let Origin::Record(id) = self.index.variable(function, slot).origin
            && let Record { members, is_type: false, .. } = &mut self.index.records[id.0 as usize]
        {
            members.push((*name, origin));
        }
        origin
    }

    /// Notes a place that is both read and changed.
    fn place(&mut self, place: &Place) -> Origin {
        let role = |depth| if depth == place.steps.len() { Role::Writes } else { Role::Reads };
        let root = self.read(place.root.name.span, self.variable(place.root), role(0));
        place.steps.iter().zip(1..).fold(root, |base, (step, depth)| match step {
            Step::Field(name) => self.member(base, *name, role(depth)),
            Step::Index(index) => {
                self.expression(index);
                Origin::Unknown
            }
        })
    }

    /// A place has no slot if the resolver refused it.
    fn variable(&self, ast::Variable { name, slot }: ast::Variable) -> Referent {
        let names = &self.script.names;
        let own = self.script.functions[self.function.0 as usize].variables.get(slot.0 as usize);
        let is_bound = own.is_some_and(|symbol| names.key(*symbol) == names.key(name.symbol));
        if is_bound { Referent::Variable(self.function, slot) } else { Referent::Unbound }
    }

    fn set(&mut self, variable: ast::Variable, origin: Origin, is_needed: bool) {
        let (referent, mut role) = (self.variable(variable), Role::Writes);
        if let Referent::Variable(function, slot) = referent {
            let known = &mut self.frame(function).variables[slot.0 as usize];
            if known.name.is_none() {
                (known.name, role) = (Some(variable.name), Role::Declares);
            }
            if matches!(known.origin, Origin::Unknown | Origin::Named(Referent::Builtin(_))) {
                known.origin = origin;
            }
            known.is_needed |= is_needed;
        }
        self.mention(variable.name.span, referent, role);
    }

    fn read(&mut self, span: Span, referent: Referent, role: Role) -> Origin {
        if let Referent::Variable(function, slot) = referent {
            self.frame(function).variables[slot.0 as usize].is_needed = true;
        }
        self.mention(span, referent, role)
    }

    fn member(&mut self, base: Origin, name: Name, role: Role) -> Origin {
        let base = self.keep(base);
        self.mention(name.span, Referent::Member(base, name.symbol), role)
    }

    fn mention(&mut self, span: Span, referent: Referent, role: Role) -> Origin {
        self.index.mentions.push(Mention { span, referent, role, function: self.function });
        Origin::Named(referent)
    }

    /// The last result that tells something counts, as the earlier ones are mostly special cases.
    fn give(&mut self, result: Origin) {
        if result != Origin::Unknown {
            self.frame(self.function).result = result;
        }
    }

    fn keep(&mut self, origin: Origin) -> OriginId {
        self.index.origins.push(origin);
        OriginId(self.index.origins.len() as u32 - 1)
    }

    fn frame(&mut self, function: FuncId) -> &mut Frame {
        &mut self.index.frames[function.0 as usize]
    }
}
