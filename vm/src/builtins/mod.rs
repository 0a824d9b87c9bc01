//! The one table of built-ins: name, arity, documentation and code. The resolver and all engines read it.
//!
//! Bytecode names a built-in by its position here, so reordering the table needs a new `BYTECODE_VERSION`.

pub mod collections;
pub mod numbers;
mod program;
mod sort;
mod strings;

use argot_syntax::Span;
use argot_syntax::ast::{Argument, BuiltinId, Expr, ExprKind};

use crate::runtime::{Fault, Outcome, Runtime, Signature, same_name};
use crate::value::{Items, Text, Value};

pub struct Builtin {
    pub id: Id,
    pub name: &'static str,
    pub signature: Signature,
    pub code: Code,
}

#[derive(Clone, Copy)]
pub enum Code {
    Constant(fn() -> Value),
    Reads(fn(Call<'_>) -> Outcome),
    /// Its first argument is in-out, and the call holds the others.
    Changes(fn(&mut Value, Call<'_>) -> Outcome),
}

/// The arguments of a built-in, whose number has been checked.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub runtime: &'a Runtime,
    pub arguments: &'a [Value],
    pub name: &'static &'static str,
}

/// The table, as the resolver sees it.
pub struct Table;

const MANY: u32 = u32::MAX;

macro_rules! builtins {
    ($($(#[$doc:meta])* $id:ident $name:literal $least:literal ..= $most:tt $kind:ident($code:expr);)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Id { $($(#[$doc])* $id),* }

        pub static ALL: &[Builtin] = &[$(Builtin {
            id: Id::$id,
            name: $name,
            signature: Signature {
                required: $least,
                parameters: $most,
                in_out: matches!(Code::$kind($code), Code::Changes(_)) as u32,
            },
            code: Code::$kind($code),
        }),*];
    };
}

builtins! {
    /// The absence of a value.
    Null "Null" 0..=0 Constant(|| Value::NULL);
    /// Truth.
    True "True" 0..=0 Constant(|| Value::bool(true));
    /// Falsehood.
    False "False" 0..=0 Constant(|| Value::bool(false));
    /// The Float nearest to π.
    Pi "Pi" 0..=0 Constant(|| Value::float(std::f64::consts::PI));
    /// The Float above all others.
    Infinity "Infinity" 0..=0 Constant(|| Value::float(f64::INFINITY));
    /// The Float that is not a number.
    NaN "NaN" 0..=0 Constant(|| Value::float(f64::NAN));

    /// `Print(...)` writes its arguments joined by spaces, and a newline.
    Print "Print" 0..=MANY Reads(|call| program::write(call, " ", "\n"));
    /// `Write(...)` writes its arguments and nothing else.
    Write "Write" 0..=MANY Reads(|call| program::write(call, "", ""));
    /// `Fixed(X, Digits)` gives a number's text with so many decimals.
    Fixed "Fixed" 2..=2 Reads(numbers::fixed);
    /// `String(X)` gives the printed form of any value.
    String "String" 1..=1 Reads(strings::string);
    /// `Int(X)` converts a Float toward zero, or reads signed decimal text.
    Int "Int" 1..=1 Reads(numbers::int);
    /// `Float(X)` converts an Int, or reads text.
    Float "Float" 1..=1 Reads(numbers::float);
    /// `Type Name(X)` gives the name of a value's type.
    TypeName "Type Name" 1..=1 Reads(program::type_name);

    /// `Abs(X)` gives a number without its sign.
    Abs "Abs" 1..=1 Reads(numbers::abs);
    /// `Min(A, B, ...)` gives the first least argument, or NaN if any is.
    Min "Min" 2..=MANY Reads(|call| numbers::extreme(call, argot_syntax::ast::Operator::Less));
    /// `Max(A, B, ...)` gives the first greatest argument, or NaN if any is.
    Max "Max" 2..=MANY Reads(|call| numbers::extreme(call, argot_syntax::ast::Operator::Greater));
    /// `Div(A, B)` divides Ints, rounding down.
    Div "Div" 2..=2 Reads(numbers::div);
    /// `Floor(X)` gives the Int at or below.
    Floor "Floor" 1..=1 Reads(|call| numbers::whole(call, f64::floor));
    /// `Ceil(X)` gives the Int at or above.
    Ceil "Ceil" 1..=1 Reads(|call| numbers::whole(call, f64::ceil));
    /// `Round(X)` gives the nearest Int, with halves away from zero.
    Round "Round" 1..=1 Reads(|call| numbers::whole(call, f64::round));
    /// `Sqrt(X)` gives the square root.
    Sqrt "Sqrt" 1..=1 Reads(|call| Ok(Value::float(call.number(0)?.sqrt())));
    /// `Exp(X)` gives e to the power of X.
    Exp "Exp" 1..=1 Reads(|call| Ok(Value::float(numbers::exp(call.number(0)?))));
    /// `Log(X)` gives the natural logarithm.
    Log "Log" 1..=1 Reads(|call| Ok(Value::float(numbers::log(call.number(0)?))));
    /// `Sin(X)` gives the sine of radians.
    Sin "Sin" 1..=1 Reads(|call| Ok(Value::float(numbers::sin(call.number(0)?))));
    /// `Cos(X)` gives the cosine of radians.
    Cos "Cos" 1..=1 Reads(|call| Ok(Value::float(numbers::cos(call.number(0)?))));
    /// `Is NaN(X)` tests a number.
    IsNaN "Is NaN" 1..=1 Reads(|call| Ok(Value::bool(call.number(0)?.is_nan())));

    /// `Bit And(A, B)` keeps the bits that are in both.
    BitAnd "Bit And" 2..=2 Reads(|call| Ok(Value::int(call.int(0)? & call.int(1)?)));
    /// `Bit Or(A, B)` keeps the bits that are in either.
    BitOr "Bit Or" 2..=2 Reads(|call| Ok(Value::int(call.int(0)? | call.int(1)?)));
    /// `Bit Xor(A, B)` keeps the bits that are in just one.
    BitXor "Bit Xor" 2..=2 Reads(|call| Ok(Value::int(call.int(0)? ^ call.int(1)?)));
    /// `Shift Left(A, Count)` drops the bits that leave.
    ShiftLeft "Shift Left" 2..=2 Reads(|call| Ok(Value::int(call.int(0)? << numbers::shift_count(call)?)));
    /// `Shift Right(A, Count)` keeps the sign.
    ShiftRight "Shift Right" 2..=2 Reads(|call| Ok(Value::int(call.int(0)? >> numbers::shift_count(call)?)));

    /// `Size(X)` counts items, code points, keys or fields.
    Size "Size" 1..=1 Reads(collections::size);
    /// `Contains(X, Y)` looks for an item, a substring, a key or a field's name.
    Contains "Contains" 2..=2 Reads(collections::contains);
    /// `Array(N, Fill)` gives N copies of a value.
    Array "Array" 2..=2 Reads(collections::array);
    /// `Range(From, To)` gives the Ints from From, without To.
    Range "Range" 2..=2 Reads(collections::range);
    /// `Append(&A, X)` adds an item at the end.
    Append "Append" 2..=2 Changes(|array, call| collections::append(array, call.arguments[0].clone()).map(|()| Value::NULL));
    /// `Pop(&A)` removes and gives the last item.
    Pop "Pop" 1..=1 Changes(collections::pop);
    /// `Insert(&A, I, X)` adds an item before index I.
    Insert "Insert" 3..=3 Changes(collections::insert);
    /// `Remove(&X, I)` removes and gives an item, a key's value or a field.
    Remove "Remove" 2..=2 Changes(collections::remove);
    /// `Slice(X, From, To)` gives a part of an Array or a String, without To.
    Slice "Slice" 3..=3 Reads(collections::slice);
    /// `Reverse(A)` gives the items from last to first.
    Reverse "Reverse" 1..=1 Reads(collections::reverse);
    /// `Sort(A)` and `Sort(A, Key Func)` give the items in rising order, and keep the order of equal ones.
    Sort "Sort" 1..=2 Reads(sort::sort);
    /// `Sum(A)` adds from left to right, starting at 0.
    Sum "Sum" 1..=1 Reads(collections::sum);
    /// `Transform(A, F)` gives F of each item.
    Transform "Transform" 2..=2 Reads(collections::transform);
    /// `Filter(A, F)` gives the items for which F is True.
    Filter "Filter" 2..=2 Reads(collections::filter);
    /// `Fold(A, Start, F)` calls `F(Total, Item)` for each item.
    Fold "Fold" 3..=3 Reads(collections::fold);
    /// `Map()` and `Map([[Key, Value], ...])` make a Map.
    Map "Map" 0..=1 Reads(collections::map);
    /// `Keys(M)` gives a Map's keys or a Structure's field names.
    Keys "Keys" 1..=1 Reads(|call| collections::entries(call, |key, _| key));
    /// `Values(M)` gives a Map's or a Structure's values.
    Values "Values" 1..=1 Reads(|call| collections::entries(call, |_, value| value));
    /// `Get(M, Key, Default)` reads a key or field that may be missing.
    Get "Get" 3..=3 Reads(collections::get);

    /// `Split(S, Separator)` gives the parts between separators, empty ones too.
    Split "Split" 2..=2 Reads(strings::split);
    /// `Join(Strings, Separator)` gives one String.
    Join "Join" 2..=2 Reads(strings::join);
    /// `Upper(S)` gives the text in upper case.
    Upper "Upper" 1..=1 Reads(|call| strings::recased(call, str::make_ascii_uppercase, str::to_uppercase));
    /// `Lower(S)` gives the text in lower case.
    Lower "Lower" 1..=1 Reads(|call| strings::recased(call, str::make_ascii_lowercase, str::to_lowercase));
    /// `Trim(S)` removes white space from both ends.
    Trim "Trim" 1..=1 Reads(strings::trim);
    /// `Replace(S, Old, New)` replaces every match, from the left.
    Replace "Replace" 3..=3 Reads(strings::replace);
    /// `Find(S, Part)` gives the position of the first match, or -1.
    Find "Find" 2..=2 Reads(strings::find);
    /// `Starts With(S, Part)` tests the start.
    StartsWith "Starts With" 2..=2 Reads(|call| Ok(Value::bool(call.str(0)?.starts_with(call.str(1)?))));
    /// `Ends With(S, Part)` tests the end.
    EndsWith "Ends With" 2..=2 Reads(|call| Ok(Value::bool(call.str(0)?.ends_with(call.str(1)?))));
    /// `Code(S, I)` gives the code point at a position.
    Code "Code" 2..=2 Reads(strings::code);
    /// `Char(Code)` gives the String of one code point.
    Char "Char" 1..=1 Reads(strings::char);

    /// `Type(Name, Members)` makes a Type. Members that are Funcs become methods.
    Type "Type" 2..=2 Reads(program::new_type);
    /// `Set Method(T, Name, F)` adds or replaces a method for all instances.
    SetMethod "Set Method" 3..=3 Reads(program::set_method);
    /// `Throw(Message)`, `Throw(Kind, Message)` and `Throw(E)` raise an error.
    Throw "Throw" 1..=2 Reads(program::throw);
    /// `Assert(C)` and `Assert(C, Message)` raise `Assert` unless C is True.
    Assert "Assert" 1..=2 Reads(program::assert);
    /// `Arguments()` gives the Strings after `--`.
    Arguments "Arguments" 0..=0 Reads(program::arguments);
    /// `Clock()` gives monotonic seconds.
    Clock "Clock" 0..=0 Reads(program::clock);
    /// `Host(Name, ...)` calls a function that the embedder registered.
    Host "Host" 1..=MANY Reads(program::host);

    /// The second half of `Sort(A, Key Func)`, for compiled code. No script can spell its name.
    SortByKeys "Sort (by keys)" 2..=2 Reads(|call| sort::by_keys(call.runtime, call.items(0)?, call.items(1)?));
    /// Checks the arguments of a `Range` that was compiled as a counter, and fails as `Range` would. The name finds
    /// the earlier entry.
    CheckRange "Range" 2..=2 Reads(|call| Ok(Value::int(call.int(0)? | call.int(1)?)));
}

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

impl Builtin {
    pub fn constant(&self) -> Option<Value> {
        if let Code::Constant(value) = self.code { Some(value()) } else { None }
    }

    /// Calls the built-in. The number of arguments must have been checked.
    #[inline(always)]
    pub fn call(&'static self, runtime: &Runtime, arguments: &mut [Value]) -> Outcome {
        match (self.code, arguments) {
            (Code::Changes(_), [target, rest @ ..]) => self.change(runtime, target, rest),
            (_, arguments) => self.read(runtime, arguments),
        }
    }

    #[inline(always)]
    pub fn read(&'static self, runtime: &Runtime, arguments: &[Value]) -> Outcome {
        let Code::Reads(code) = self.code else {
            unreachable!("`{}` was checked to have no in-out parameter", self.name)
        };
        code(Call { runtime, arguments, name: &self.name })
    }

    #[inline(always)]
    pub fn change(&'static self, runtime: &Runtime, target: &mut Value, arguments: &[Value]) -> Outcome {
        let Code::Changes(code) = self.code else {
            unreachable!("`{}` was checked to have an in-out parameter", self.name)
        };
        code(target, Call { runtime, arguments, name: &self.name })
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn int(self, index: usize) -> Outcome<i64> {
        self.expect(index, "an Int", Value::as_int)
    }

    #[inline(always)]
    pub fn number(self, index: usize) -> Outcome<f64> {
        self.expect(index, "a number", Value::as_number)
    }

    #[inline(always)]
    pub fn text(self, index: usize) -> Outcome<Text<'a>> {
        self.expect(index, "a String", Value::as_text)
    }

    #[inline(always)]
    pub fn str(self, index: usize) -> Outcome<&'a str> {
        self.text(index).map(Text::as_str)
    }

    #[inline(always)]
    pub fn items(self, index: usize) -> Outcome<Items<'a>> {
        self.expect(index, "an Array", Value::as_items)
    }

    #[inline(always)]
    pub fn expect<T>(self, index: usize, wanted: &str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Outcome<T> {
        let argument = &self.arguments[index];
        convert(argument).ok_or_else(|| wrong_argument(self.name, wanted, argument))
    }
}

#[cold]
pub fn wrong_argument(builtin: &str, wanted: &str, found: &Value) -> Fault {
    Fault::wrong_type(format_args!("`{builtin}` needs {wanted}"), found)
}

impl argot_syntax::Builtins for Table {
    fn find(&self, name: &str) -> Option<BuiltinId> {
        let is_named = |builtin: &&Builtin| builtin.name.len() <= name.len() && same_name(builtin.name, name);
        ALL.iter().find(is_named).map(|builtin| BuiltinId(builtin.id as u32))
    }

    fn names(&self) -> Vec<&'static str> {
        ALL.iter().map(|builtin| builtin.name).filter(|name| argot_syntax::names::is_name(name)).collect()
    }
}
