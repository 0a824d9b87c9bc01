//! The built-ins on numbers. Native code calls the same functions of the maths library, so results agree to the bit.

use std::num::IntErrorKind;

use argot_syntax::ast::Operator;
use smallvec::SmallVec;

use super::Call;
use crate::limits::MAX_FIXED_DIGITS;
use crate::operations::{arithmetic, compare, print};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::Value;

/// Floats from the negation of this, and below it, fit an Int.
pub const INT_LIMIT: f64 = -(i64::MIN as f64);

#[allow(unsafe_code)]
unsafe extern "C" {
    pub safe fn exp(x: f64) -> f64;
    pub safe fn log(x: f64) -> f64;
    pub safe fn sin(x: f64) -> f64;
    pub safe fn cos(x: f64) -> f64;
    pub safe fn round(x: f64) -> f64;
}

pub fn fixed(call: Call<'_>) -> Outcome {
    let (number, digits) = (call.number(0)?, call.int(1)?);
    if !(0..=MAX_FIXED_DIGITS).contains(&digits) {
        return Err(Fault::new(Kind::Value, format!("`Fixed` gives 0 to {MAX_FIXED_DIGITS} digits, not {digits}")));
    } else if !number.is_finite() {
        return Value::string(print::float(&mut ryu::Buffer::new(), number));
    }
    let digits = digits as usize;
    let Some(mut units) = scaled(number.abs(), digits) else { return Value::string(&format!("{number:.digits$}")) };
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
    Value::string(str::from_utf8(&text).unwrap_or_default())
}

/// `magnitude * 10^digits`, exactly rounded with halves to even, if machine words can hold the work.
fn scaled(magnitude: f64, digits: usize) -> Option<u64> {
    let (bits, scale) = (magnitude.to_bits(), 10u64.checked_pow(digits as u32)?);
    let shift = 1075u64.checked_sub(bits >> 52).filter(|shift| (1..128).contains(shift))?;
    let product = u128::from(bits & ((1 << 52) - 1) | 1 << 52) * u128::from(scale);
    let below_half = (1 << (shift - 1)) - 1;
    ((product + below_half + (product >> shift & 1)) >> shift).try_into().ok()
}

pub fn int(call: Call<'_>) -> Outcome {
    let Some(text) = call.arguments[0].as_str() else { return whole(call, |number| number) };
    text.parse().map(Value::int).map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow if text.bytes().skip(1).all(|it| it.is_ascii_digit()) => {
            Fault::overflow()
        }
        _ => unparsable(text, "an Int"),
    })
}

pub fn float(call: Call<'_>) -> Outcome {
    match call.arguments[0].as_str() {
        Some(text) => text.parse().map(Value::float).map_err(|_| unparsable(text, "a Float")),
        None => call.number(0).map(Value::float),
    }
}

#[inline(always)]
pub fn whole(call: Call<'_>, rounding: impl Fn(f64) -> f64) -> Outcome {
    if let Some(int) = call.arguments[0].as_int() {
        return Ok(Value::int(int));
    }
    match rounding(call.number(0)?) {
        number if (-INT_LIMIT..INT_LIMIT).contains(&number) => Ok(Value::int(number as i64)),
        number if number.is_nan() => Err(Fault::new(Kind::Value, "NaN cannot be made an Int")),
        _ => Err(Fault::overflow()),
    }
}

pub fn abs(call: Call<'_>) -> Outcome {
    match call.arguments[0].as_int() {
        Some(int) => int.checked_abs().map(Value::int).ok_or_else(Fault::overflow),
        None => Ok(Value::float(call.number(0)?.abs())),
    }
}

/// `Min` or `Max`: an argument wins when it `beats` the best so far, and the first NaN wins for good.
#[inline(always)]
pub fn extreme(call: Call<'_>, beats: Operator) -> Outcome {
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

pub fn div(call: Call<'_>) -> Outcome {
    match (call.int(0)?, call.int(1)?) {
        (_, 0) => Err(arithmetic::zero_division()),
        (i64::MIN, -1) => Err(Fault::overflow()),
        (a, b) => Ok(Value::int(a / b - i64::from(a % b != 0 && (a ^ b) < 0))),
    }
}

pub fn shift_count(call: Call<'_>) -> Outcome<i64> {
    match call.int(1)? {
        count @ 0..=63 => Ok(count),
        count => Err(Fault::new(Kind::Value, format!("a shift is by 0 to 63 bits, not {count}"))),
    }
}

#[cold]
fn unparsable(text: &str, wanted: &str) -> Fault {
    Fault::new(Kind::Value, format!("{:?} cannot be read as {wanted}", &text[..text.floor_char_boundary(60)]))
}
