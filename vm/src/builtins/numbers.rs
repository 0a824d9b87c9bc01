//! The built-ins that convert, round and compare numbers, and those on bits.

use std::num::IntErrorKind;

use argot_syntax::ast::Operator;
use smallvec::SmallVec;

use super::{Call, excerpt};
use crate::library::{Decimal, decimal};
use crate::limits::MAX_FIXED_DIGITS;
use crate::operations::{arithmetic, compare, print};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::Value;

builtins! {
    /// `Abs`, `Min`, `Max` and the conversions take [Decimals](#decimals) too.
    "Numbers":

    /// `Infinity` is the Float above all others.
    "Infinity" 0..=0 Constant(|| Value::float(f64::INFINITY));
    /// `NaN` is the Float that is not a number.
    "NaN" 0..=0 Constant(|| Value::float(f64::NAN));

    /// `Int(X)` converts a Float or a Decimal toward zero, or reads signed decimal text.
    "Int" as Int 1..=1 Reads(int);
    /// `Float(X)` converts an Int or a Decimal, or reads text.
    "Float" as Float 1..=1 Reads(float);
    /// `Fixed(X, Digits)` gives a number's text with so many decimals, as C's `%.*f` does. `NaN` and `Infinity` keep
    /// their printed forms, and a Decimal's halves go away from zero.
    "Fixed" 2..=2 Reads(fixed);

    /// `Abs(X)` gives a number without its sign.
    "Abs" as Abs 1..=1 Reads(abs);
    /// `Min(A, B, ...)` gives the first least argument, or NaN if any is.
    "Min" as Min 2..=MANY Reads(|call| extreme(call, Operator::Less));
    /// `Max(A, B, ...)` gives the first greatest argument, or NaN if any is.
    "Max" as Max 2..=MANY Reads(|call| extreme(call, Operator::Greater));
    /// `Div(A, B)` divides Ints, rounding down.
    "Div" as Div 2..=2 Reads(div);
    /// `Floor(X)` gives the Int at or below.
    "Floor" as Floor 1..=1 Reads(|call| whole(call, f64::floor, Decimal::floor));
    /// `Ceil(X)` gives the Int at or above.
    "Ceil" as Ceil 1..=1 Reads(|call| whole(call, f64::ceil, Decimal::ceil));
    /// `Round(X)` gives the nearest Int, with halves away from zero.
    "Round" as Round 1..=1 Reads(|call| whole(call, f64::round, |exact| decimal::rounded(*exact, 0)));
    /// `Is NaN(X)` tests a number.
    "Is NaN" as IsNaN 1..=1 Reads(|call| Ok(Value::bool(call.number(0)?.is_nan())));

    /// `Bit And(A, B)` keeps the bits that are in both.
    "Bit And" as BitAnd 2..=2 Reads(|call| Ok(Value::int(call.int(0)? & call.int(1)?)));
    /// `Bit Or(A, B)` keeps the bits that are in either.
    "Bit Or" as BitOr 2..=2 Reads(|call| Ok(Value::int(call.int(0)? | call.int(1)?)));
    /// `Bit Xor(A, B)` keeps the bits that are in just one.
    "Bit Xor" as BitXor 2..=2 Reads(|call| Ok(Value::int(call.int(0)? ^ call.int(1)?)));
    /// `Shift Left(A, Count)` drops the bits that leave. Count is 0 to 63.
    "Shift Left" as ShiftLeft 2..=2 Reads(|call| Ok(Value::int(call.int(0)? << shift_count(call)?)));
    /// `Shift Right(A, Count)` keeps the sign. Count is 0 to 63.
    "Shift Right" as ShiftRight 2..=2 Reads(|call| Ok(Value::int(call.int(0)? >> shift_count(call)?)));
}

/// Floats from the negation of this, and below it, fit an Int.
pub const INT_LIMIT: f64 = -(i64::MIN as f64);

#[allow(unsafe_code)]
unsafe extern "C" {
    pub safe fn round(x: f64) -> f64;
}

fn fixed(call: Call<'_>) -> Outcome {
    let exact = call.arguments[0].downcast::<Decimal>();
    let (number, digits) = (if exact.is_some() { 0.0 } else { call.number(0)? }, call.int(1)?);
    if !(0..=MAX_FIXED_DIGITS).contains(&digits) {
        return Err(Fault::new(Kind::Value, format!("`Fixed` gives 0 to {MAX_FIXED_DIGITS} digits, not {digits}")));
    } else if let Some(exact) = exact {
        return Value::string(&decimal::fixed(*exact, digits as usize));
    }
    fixed_float(number, digits as usize, Value::string)
}

/// Gives `keep` the text of a Float with so many decimals.
#[inline]
pub fn fixed_float<T>(number: f64, digits: usize, keep: impl FnOnce(&str) -> T) -> T {
    if !number.is_finite() {
        return keep(print::float(&mut ryu::Buffer::new(), number));
    }
    let Some(mut units) = scaled(number.abs(), digits) else { return keep(&format!("{number:.digits$}")) };
    let mut text = SmallVec::<[u8; 32]>::new();
    while units > 0 || text.len() <= digits {
        if digits > 0 && text.len() == digits {
            text.push(b'.');
        }
        text.push(b'0' + (units % 10) as u8);
        units /= 10;
    }
    text.extend(number.is_sign_negative().then_some(b'-'));
    text.reverse();
    keep(str::from_utf8(&text).unwrap_or_default())
}

/// `magnitude * 10^digits`, exactly rounded with halves to even, if machine words can hold the work.
fn scaled(magnitude: f64, digits: usize) -> Option<u64> {
    let (bits, scale) = (magnitude.to_bits(), 10u64.checked_pow(digits as u32)?);
    let shift = 1075u64.checked_sub(bits >> 52).filter(|shift| (1..128).contains(shift))?;
    let product = u128::from(bits & ((1 << 52) - 1) | 1 << 52) * u128::from(scale);
    let below_half = (1 << (shift - 1)) - 1;
    ((product + below_half + (product >> shift & 1)) >> shift).try_into().ok()
}

fn int(call: Call<'_>) -> Outcome {
    let Some(text) = call.arguments[0].as_str() else { return whole(call, |number| number, Decimal::trunc) };
    text.parse().map(Value::int).map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow if text.bytes().skip(1).all(|it| it.is_ascii_digit()) => {
            Fault::overflow()
        }
        _ => unparsable(text, "an Int"),
    })
}

fn float(call: Call<'_>) -> Outcome {
    match call.arguments[0].as_str() {
        Some(text) => text.parse().map(Value::float).map_err(|_| unparsable(text, "a Float")),
        None if let Some(exact) = call.arguments[0].downcast() => Ok(Value::float(decimal::to_float(*exact))),
        None => call.number(0).map(Value::float),
    }
}

#[inline(always)]
fn whole(call: Call<'_>, rounding: impl Fn(f64) -> f64, exactly: fn(&Decimal) -> Decimal) -> Outcome {
    if let Some(int) = call.arguments[0].as_int() {
        return Ok(Value::int(int));
    } else if let Some(exact) = call.arguments[0].downcast() {
        return exactly(exact).mantissa().try_into().map(Value::int).map_err(|_| Fault::overflow());
    }
    match rounding(call.number(0)?) {
        number if (-INT_LIMIT..INT_LIMIT).contains(&number) => Ok(Value::int(number as i64)),
        number if number.is_nan() => Err(Fault::new(Kind::Value, "NaN cannot be made an Int")),
        _ => Err(Fault::overflow()),
    }
}

fn abs(call: Call<'_>) -> Outcome {
    match call.arguments[0].as_int() {
        Some(int) => int.checked_abs().map(Value::int).ok_or_else(Fault::overflow),
        None if let Some(exact) = call.arguments[0].downcast::<Decimal>() => Value::opaque(exact.abs()),
        None => Ok(Value::float(call.number(0)?.abs())),
    }
}

/// `Min` or `Max`: an argument wins when it `beats` the best so far, and the first NaN wins for good.
#[inline(always)]
fn extreme(call: Call<'_>, beats: Operator) -> Outcome {
    let is_nan = |value: &Value| value.as_float().is_some_and(f64::is_nan);
    let mut best = &call.arguments[0];
    for next in &call.arguments[1..] {
        let wins =
            compare::quickest(beats, next, best).map_or_else(|| compare::test(call.runtime, beats, next, best), Ok)?;
        if wins || (is_nan(next) && !is_nan(best)) {
            best = next;
        }
    }
    Ok(best.clone())
}

fn div(call: Call<'_>) -> Outcome {
    match (call.int(0)?, call.int(1)?) {
        (_, 0) => Err(arithmetic::zero_division()),
        (i64::MIN, -1) => Err(Fault::overflow()),
        (a, b) => Ok(Value::int(a / b - i64::from(a % b != 0 && (a ^ b) < 0))),
    }
}

fn shift_count(call: Call<'_>) -> Outcome<i64> {
    match call.int(1)? {
        count @ 0..=63 => Ok(count),
        count => Err(Fault::new(Kind::Value, format!("a shift is by 0 to 63 bits, not {count}"))),
    }
}

#[cold]
fn unparsable(text: &str, wanted: &str) -> Fault {
    Fault::new(Kind::Value, format!("{} cannot be read as {wanted}", excerpt(text)))
}
