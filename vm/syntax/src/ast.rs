//! The tree of a script. The parser builds it, and the resolver replaces each `Name` by what it means.
//!
//! Chains of binary operators and of `Else If` are flat lists, so a long one costs no stack.

use crate::names::{Names, Symbol};
use crate::{ScriptPath, Span};

/// An index into [`Script::functions`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FuncId(pub u32);

/// An index into [`Function::variables`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(pub u32);

/// An index into the table of built-ins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltinId(pub u32);

/// An index into [`Script::links`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(pub u32);

#[derive(Debug)]
pub struct Script {
    pub names: Names,
    /// The main body comes first. The value of a `Const`, `Type` or `Class` is a function without parameters.
    pub functions: Vec<Function>,
    pub definitions: Vec<Definition>,
    pub links: Vec<Link>,
}

impl FuncId {
    pub const MAIN: FuncId = FuncId(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionKind {
    Func,
    Const,
    Type,
    Class,
}

#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub symbol: Symbol,
    pub span: Span,
}

#[derive(Debug)]
pub struct Definition {
    pub name: Name,
    pub kind: DefinitionKind,
    pub function: FuncId,
}

#[derive(Debug)]
pub struct Link {
    pub name: Name,
    pub path: ScriptPath,
    pub span: Span,
    /// The first use of each definition.
    pub uses: Vec<Name>,
}

#[derive(Debug, Default)]
pub struct Function {
    /// The definition, variable or field that the function was written for.
    pub name: Option<Symbol>,
    pub span: Span,
    /// Its last token. The main body has none.
    pub end: Span,
    /// Whether this computes a `Const`, a `Type` or a `Class`.
    pub is_constant: bool,
    pub parameters: Vec<Parameter>,
    pub body: Block,
    /// The parameters, then the other local variables.
    pub variables: Vec<Symbol>,
    pub captures: Vec<Capture>,
    /// Each bare name that the function assigns, and whether a `For Each` or `Catch` makes it the function's own.
    pub(crate) assigned: Vec<(Name, bool)>,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: Name,
    pub in_out: bool,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub struct Capture {
    pub name: Symbol,
    pub source: CaptureSource,
}

/// Where the enclosing function holds a captured value.
#[derive(Clone, Copy, Debug)]
pub enum CaptureSource {
    Local(Slot),
    Capture(u32),
}

pub type Block = Vec<Expr>;

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    /// The token that an error in this operation points at.
    pub span: Span,
    /// Whether evaluating this may change a variable.
    pub writes: bool,
    pub(crate) depth: u16,
}

#[derive(Debug)]
pub enum ExprKind {
    Int(i64),
    Float(f64),
    String(Box<str>),
    /// Gone once the script is resolved.
    Name(Symbol),
    Local(Slot),
    Capture(u32),
    Definition(FuncId),
    Import(LinkId, Symbol),
    Builtin(BuiltinId),
    Array(Vec<Expr>),
    Structure(Vec<(Name, Expr)>),
    Func(FuncId),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Box<Expr>, Vec<Operation>),
    /// Each operand has the span of the operator that tests it.
    Logical {
        is_and: bool,
        operands: Vec<(Span, Expr)>,
    },
    Field(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<Argument>),
    /// The first argument is the receiver.
    Method(Name, Vec<Argument>),
    Assign(Box<Place>, Option<Operator>, Box<Expr>),
    /// `X++` or `X--`.
    Step(Box<Place>, Operator),
    /// `If`, and also `C ? A : B`.
    If(Vec<Arm>, Block),
    Loop(Box<Loop>),
    ForEach(Box<ForEach>),
    Break,
    Continue,
    Return(Option<Box<Expr>>),
    Try(Box<Try>),
    /// The overrides, and the block that sees them.
    Scenario(Box<Expr>, Block),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}

#[derive(Debug)]
pub struct Operation {
    pub operator: Operator,
    pub span: Span,
    pub right: Expr,
}

#[derive(Debug)]
pub enum Argument {
    Value(Expr),
    InOut(Place),
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: Name,
    pub slot: Slot,
}

#[derive(Debug)]
pub struct Place {
    pub root: Variable,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub enum Step {
    Field(Name),
    Index(Expr),
}

#[derive(Debug)]
pub struct Arm {
    pub span: Span,
    pub condition: Expr,
    pub body: Block,
}

/// `For`, and also `While`.
#[derive(Debug)]
pub struct Loop {
    pub start: Option<Expr>,
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Block,
}

#[derive(Debug)]
pub struct ForEach {
    pub key: Option<Variable>,
    pub item: Variable,
    pub items: Expr,
    pub body: Block,
}

#[derive(Debug)]
pub struct Try {
    pub body: Block,
    pub error: Variable,
    pub handler: Block,
}

impl Operator {
    pub const ALL: [Operator; 12] = {
        use Operator::*;
        [Add, Subtract, Multiply, Divide, Remainder, Power, Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual]
    };

    pub fn text(self) -> &'static str {
        ["+", "-", "*", "/", "%", "**", "<", "<=", ">", ">=", "==", "!="][self as usize]
    }

    pub fn is_comparison(self) -> bool {
        self as u8 >= Operator::Less as u8
    }
}

impl Function {
    /// How many arguments a call must give.
    pub fn required(&self) -> usize {
        self.parameters.iter().take_while(|parameter| parameter.default.is_none()).count()
    }

    /// Bit `n` is set when parameter `n` is in-out.
    pub fn in_out_mask(&self) -> u32 {
        mask(self.parameters.iter().map(|parameter| parameter.in_out))
    }
}

impl Argument {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Argument::Value(_) => None,
            Argument::InOut(place) => Some(place),
        }
    }

    /// Bit `n` is set when argument `n` is in-out.
    pub fn in_out_mask(arguments: &[Argument]) -> u32 {
        mask(arguments.iter().map(|argument| argument.place().is_some()))
    }
}

impl Place {
    /// Whether one of the places may lie inside another, so that storing the outer back can make the inner fail.
    /// Otherwise the places can be emptied during the call, and the callee changes their values without a copy.
    pub fn any_may_nest(places: &[&Place], names: &Names) -> bool {
        let may_meet = |(a, b): (&Step, &Step)| match (a, b) {
            (Step::Field(a), Step::Field(b)) => names.key(a.symbol) == names.key(b.symbol),
            _ => true,
        };
        let may_hold = |outer: &Place, inner: &Place| {
            outer.root.slot == inner.root.slot
                && outer.steps.len() < inner.steps.len()
                && outer.steps.iter().zip(&inner.steps).all(may_meet)
        };
        places.iter().any(|outer| places.iter().any(|inner| may_hold(outer, inner)))
    }

    pub fn indexes(&self) -> impl Iterator<Item = &Expr> {
        self.steps.iter().filter_map(|step| if let Step::Index(index) = step { Some(index) } else { None })
    }
}

impl ExprKind {
    /// Calls `visit` with each expression directly inside this one. The body of a nested function is not inside it.
    pub fn for_each_child<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        use ExprKind::*;
        match self {
            Int(_) | Float(_) | String(_) | Name(_) | Local(_) | Capture(_) | Definition(_) | Import(..) => {}
            Builtin(_) | Func(_) | Break | Continue | Return(None) => {}
            Negate(inner) | Not(inner) | Field(inner, _) | Return(Some(inner)) => visit(inner),
            Array(items) => items.iter().for_each(visit),
            Structure(fields) => fields.iter().for_each(|(_, value)| visit(value)),
            Binary(first, rest) => [&**first].into_iter().chain(rest.iter().map(|next| &next.right)).for_each(visit),
            Logical { operands, .. } => operands.iter().for_each(|(_, operand)| visit(operand)),
            Index(base, index) => [&**base, index].into_iter().for_each(visit),
            Call(_, arguments) | Method(_, arguments) => {
                if let Call(callee, _) = self {
                    visit(callee);
                }
                for argument in arguments {
                    match argument {
                        Argument::Value(value) => visit(value),
                        Argument::InOut(place) => place.indexes().for_each(&mut *visit),
                    }
                }
            }
            Assign(place, _, value) => place.indexes().chain([&**value]).for_each(visit),
            Step(place, _) => place.indexes().for_each(visit),
            If(arms, otherwise) => {
                arms.iter()
                    .flat_map(|arm| [&arm.condition].into_iter().chain(&arm.body))
                    .chain(otherwise)
                    .for_each(visit);
            }
            Loop(it) => it.start.iter().chain(&it.condition).chain(&it.step).chain(&it.body).for_each(visit),
            ForEach(it) => [&it.items].into_iter().chain(&it.body).for_each(visit),
            Scenario(overrides, body) => [&**overrides].into_iter().chain(body).for_each(visit),
            Try(it) => it.body.iter().chain(&it.handler).for_each(visit),
        }
    }
}

fn mask(flags: impl Iterator<Item = bool>) -> u32 {
    flags.zip(0..u32::BITS).fold(0, |mask, (flag, bit)| mask | u32::from(flag) << bit)
}
