//! The one table of built-ins: name, arity, documentation and code. The resolver and all engines read it.
//!
//! The areas' rows are joined while Rust compiles, so a start does nothing for them. Bytecode names a built-in by its
//! position. `BYTECODE_VERSION` follows the number of rows by itself, but must be raised when they are reordered.

use argot_syntax::Span;
use argot_syntax::ast::{Argument, BuiltinId, Expr, ExprKind};
use argot_syntax::names::{fold, is_name};

use super::{AREAS, Call};
use crate::runtime::{Outcome, Runtime, Signature};
use crate::value::Value;

/// Defines `AREA`: a title, and rows such as `"Name" 1..=2 Reads(function);`. Doc comments make the library's page,
/// which leaves out a row that has none. `"Name" as Id` gives a row its [`Id`].
///
/// The kinds of row are those of [`Code`], and three that native code calls directly: `OfFloat` and `OfFloats` take a
/// function of one or two Floats, and `Draw` one of a random source.
macro_rules! builtins {
    (
        $(#[doc = $about:literal])* $title:literal:
        $($(#[doc = $doc:literal])* $name:literal $(as $id:ident)? $least:literal ..= $most:tt $kind:ident($code:expr);)*
    ) => {
        pub(super) const AREA: $crate::builtins::table::Area = {
            #[allow(unused_imports)]
            use $crate::builtins::table::{Area, Builtin, Code, Direct, Id, MANY};
            Area {
                title: $title,
                about: concat!($($about, "\n"),*),
                docs: &[$(concat!($($doc, "\n"),*)),*],
                rows: &[$(Builtin { id: [$(Id::$id,)? Id::Other][0], ..builtins!(@row $name $least $most $kind $code) }),*],
            }
        };
    };
    (@row $name:literal $least:literal $most:tt OfFloat $code:expr) => {{
        extern "C" fn direct(x: f64) -> f64 {
            $code(x)
        }
        let code = Code::Reads(|call| Ok($crate::value::Value::float(direct(call.number(0)?))));
        Builtin { direct: Direct::OfFloat(direct), ..Builtin::new($name, $least, $most, code) }
    }};
    (@row $name:literal $least:literal $most:tt OfFloats $code:expr) => {{
        extern "C" fn direct(x: f64, y: f64) -> f64 {
            $code(x, y)
        }
        let code = Code::Reads(|call| Ok($crate::value::Value::float(direct(call.number(0)?, call.number(1)?))));
        Builtin { direct: Direct::OfFloats(direct), ..Builtin::new($name, $least, $most, code) }
    }};
    (@row $name:literal $least:literal $most:tt Draw $code:expr) => {{
        extern "C" fn direct(source: $crate::value::opaque::Unique) -> f64 {
            source.downcast().map_or(f64::NAN, $code)
        }
        let code = Code::Changes(|source, call| Ok($crate::value::Value::float($code(source_in(source, call)?))));
        Builtin { direct: Direct::Draw(direct), ..Builtin::new($name, $least, $most, code) }
    }};
    (@row $name:literal $least:literal $most:tt $kind:ident $code:expr) => {
        Builtin::new($name, $least, $most, Code::$kind($code))
    };
}

#[derive(Clone, Copy)]
pub struct Builtin {
    pub id: Id,
    pub name: &'static str,
    pub signature: Signature,
    pub code: Code,
    pub direct: Direct,
}

#[derive(Clone, Copy)]
pub enum Code {
    Constant(fn() -> Value),
    Reads(fn(Call<'_>) -> Outcome),
    /// Its first argument is in-out, and the call holds the others.
    Changes(fn(&mut Value, Call<'_>) -> Outcome),
}

/// What native code calls with bare payloads, once it has checked their tags. `Code` calls the same function, so the
/// engines agree to the bit.
#[derive(Clone, Copy)]
pub enum Direct {
    None,
    OfFloat(extern "C" fn(f64) -> f64),
    OfFloats(extern "C" fn(f64, f64) -> f64),
    /// It gives NaN, and changes nothing, if the value is not a random source.
    Draw(extern "C" fn(crate::value::opaque::Unique) -> f64),
}

/// The built-ins that the compiler or the native tier treats in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Id {
    Other,
    Type, Throw, Assert,
    Class, OpenScenario, CloseScenarios,
    Int, Float, Abs, Min, Max, Div, Floor, Ceil, Round, Sqrt, IsNaN,
    BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight,
    Code, Char, StartsWith,
    Size, Contains, Get, Range, CheckRange, Append, Pop, Slice, Sort, SortByKeys, Transform, Filter, Fold,
}

pub struct Area {
    pub title: &'static str,
    pub about: &'static str,
    /// By row. They lie apart so that a program that does not print them does not hold them.
    pub docs: &'static [&'static str],
    pub rows: &'static [Builtin],
}

/// The table, as the resolver sees it.
pub struct Table;

pub const MANY: u32 = u32::MAX;

const COUNT: usize = {
    let (mut count, mut area) = (0, 0);
    while area < AREAS.len() {
        (count, area) = (count + AREAS[area].rows.len(), area + 1);
    }
    count
};

pub static ALL: [Builtin; COUNT] = {
    let (mut all, mut area) = ([AREAS[0].rows[0]; COUNT], 0);
    let mut rest = all.as_mut_slice();
    while area < AREAS.len() {
        let (rows, after) = rest.split_at_mut(AREAS[area].rows.len());
        rows.copy_from_slice(AREAS[area].rows);
        (rest, area) = (after, area + 1);
    }
    all
};

#[inline(always)]
pub fn get(id: BuiltinId) -> &'static Builtin {
    &ALL[id.0 as usize]
}

/// The two arguments and the place of an expression that is a plain call of `Range`.
pub fn range_call(expression: &Expr) -> Option<([&Expr; 2], Span)> {
    let ExprKind::Call(callee, arguments) = &expression.kind else { return None };
    match (&callee.kind, arguments.as_slice()) {
        (ExprKind::Builtin(id), [Argument::Value(from), Argument::Value(to)]) if get(*id).id == Id::Range => {
            Some(([from, to], expression.span))
        }
        _ => None,
    }
}

impl Id {
    pub const fn position(self) -> BuiltinId {
        let mut position = 0;
        while ALL[position].id as u8 != self as u8 {
            position += 1;
        }
        BuiltinId(position as u32)
    }
}

impl Builtin {
    pub const fn new(name: &'static str, required: u32, parameters: u32, code: Code) -> Builtin {
        let signature = Signature { required, parameters, in_out: matches!(code, Code::Changes(_)) as u32 };
        Builtin { id: Id::Other, name, signature, code, direct: Direct::None }
    }

    pub fn constant(&self) -> Option<Value> {
        if let Code::Constant(value) = self.code { Some(value()) } else { None }
    }

    /// Calls the built-in. The number of arguments must have been checked.
    #[inline(always)]
    pub fn call(&self, runtime: &Runtime, arguments: &mut [Value]) -> Outcome {
        match (self.code, arguments) {
            (Code::Changes(_), [target, rest @ ..]) => self.change(runtime, target, rest),
            (_, arguments) => self.read(runtime, arguments),
        }
    }

    #[inline(always)]
    pub fn read(&self, runtime: &Runtime, arguments: &[Value]) -> Outcome {
        let Code::Reads(code) = self.code else {
            unreachable!("`{}` was checked to have no in-out parameter", self.name)
        };
        code(Call { runtime, arguments, name: &self.name })
    }

    #[inline(always)]
    pub fn change(&self, runtime: &Runtime, target: &mut Value, arguments: &[Value]) -> Outcome {
        let Code::Changes(code) = self.code else {
            unreachable!("`{}` was checked to have an in-out parameter", self.name)
        };
        code(target, Call { runtime, arguments, name: &self.name })
    }
}

impl argot_syntax::Builtins for Table {
    fn find(&self, name: &str) -> Option<BuiltinId> {
        // The names are ASCII, though other letters fold to theirs.
        let folded = (!name.is_ascii()).then(|| fold(name));
        let name = folded.as_deref().unwrap_or(name);
        ALL.iter()
            .position(|builtin| builtin.name.eq_ignore_ascii_case(name))
            .map(|position| BuiltinId(position as u32))
    }

    fn names(&self) -> Vec<&'static str> {
        ALL.iter().map(|builtin| builtin.name).filter(|name| is_name(name)).collect()
    }
}
