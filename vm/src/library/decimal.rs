//! Decimals: up to 28 digits, and the number of them that follow the point.
//!
//! The crate's own sums and products round in silence when they run out of digits. These are exact or fail.

use std::cmp::Ordering;

use argot_syntax::ast::Operator;
use rust_decimal::RoundingStrategy;

use super::Decimal;
use crate::Data;
use crate::limits::QUOTIENT_PLACES;
use crate::operations::{arithmetic, compare, print};
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::Value;
use crate::value::opaque::Behaviour;

/// A Decimal, or an Int as one.
#[inline]
pub fn exact(value: &Value) -> Option<Decimal> {
    value.downcast().copied().or_else(|| value.as_int().map(Decimal::from))
}

/// The value of a result, in which zero has no sign.
pub fn value(mut decimal: Decimal) -> Outcome {
    decimal.set_sign_negative(decimal.mantissa() < 0);
    Value::opaque(decimal)
}

/// With at most so many decimals, and halves away from zero.
pub fn rounded(decimal: Decimal, places: u32) -> Decimal {
    decimal.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
}

/// The text with exactly so many decimals.
pub fn fixed(decimal: Decimal, places: usize) -> String {
    let short = rounded(decimal, places.min(Decimal::MAX_SCALE as usize) as u32);
    let (sign, point) = (if short.mantissa() < 0 { "-" } else { "" }, short.scale() == 0 && places > 0);
    format!("{sign}{}{}{}", short.abs(), if point { "." } else { "" }, "0".repeat(places - short.scale() as usize))
}

/// The nearest Float.
pub fn to_float(decimal: Decimal) -> f64 {
    if decimal.mantissa().abs() < 1 << f64::MANTISSA_DIGITS && decimal.scale() <= 22 {
        // Both are exact as Floats, so the division rounds once.
        return decimal.mantissa() as f64 / 10i128.pow(decimal.scale()) as f64;
    }
    decimal.array_string().as_ref().parse::<f64>().unwrap_or(f64::NAN).copysign(decimal.mantissa() as f64)
}

#[cold]
pub fn too_many_digits() -> Fault {
    Fault::new(Kind::Overflow, "the result needs more than the 28 digits of a Decimal; use `Round To` on the way")
}

/// `units / 10^places`, without only those zeros at its end that do not fit.
#[inline]
fn fit(mut units: i128, mut places: u32) -> Option<Decimal> {
    loop {
        match Decimal::try_from_i128_with_scale(units, places) {
            Err(_) if places > 0 && units % 10 == 0 => (units, places) = (units / 10, places - 1),
            result => return result.ok(),
        }
    }
}

/// Applies an operation to two numbers' units, at the places of the finer.
#[inline(always)]
fn aligned(a: Decimal, b: Decimal, combine: impl Fn(i128, i128) -> Option<i128>) -> Option<Decimal> {
    let places = a.scale().max(b.scale());
    if a.scale() == b.scale() {
        return fit(combine(a.mantissa(), b.mantissa())?, places);
    }
    let units = |it: Decimal| it.mantissa().checked_mul(10i128.pow(places - it.scale()));
    fit(combine(units(a)?, units(b)?)?, places)
}

fn product(a: Decimal, b: Decimal) -> Option<Decimal> {
    fit(a.mantissa().checked_mul(b.mantissa())?, a.scale() + b.scale())
}

fn quotient(a: Decimal, b: Decimal) -> Option<Decimal> {
    let mut result = a.checked_div(b)?.normalize();
    if product(result, b.normalize()) == Some(a) {
        result.rescale(result.scale().max(a.scale().saturating_sub(b.scale())));
        return Some(result);
    }
    // The crate's quotient must have a digit to spare, or it has been rounded already.
    let has_room = result.abs() < Decimal::from(10i64.pow(Decimal::MAX_SCALE - QUOTIENT_PLACES));
    result = rounded(result, QUOTIENT_PLACES);
    result.rescale(QUOTIENT_PLACES);
    has_room.then_some(result)
}

/// With the sign of `b`, as for other numbers.
fn remainder(a: Decimal, b: Decimal) -> Option<Decimal> {
    let mut rest = a.checked_rem(b)?;
    rest.rescale(a.scale().max(b.scale()));
    if rest.is_zero() || rest.is_sign_negative() == b.is_sign_negative() {
        Some(rest)
    } else {
        aligned(rest, b, i128::checked_add)
    }
}

fn power(base: Decimal, exponent: u64) -> Option<Decimal> {
    let half = if exponent < 2 { Decimal::ONE } else { power(base, exponent / 2)? };
    product(product(half, half)?, if exponent % 2 == 1 { base } else { Decimal::ONE })
}

fn calculate(operator: Operator, a: Decimal, b: Decimal) -> Option<Decimal> {
    match operator {
        Operator::Add => aligned(a, b, i128::checked_add),
        Operator::Subtract => aligned(a, b, i128::checked_sub),
        Operator::Multiply => product(a, b),
        Operator::Divide => quotient(a, b),
        Operator::Remainder => remainder(a, b),
        _ => power(a, b.mantissa() as u64),
    }
}

/// The Int or Float that has exactly this value.
fn plain(decimal: Decimal) -> Option<Value> {
    let short = decimal.normalize();
    if let (0, Ok(int)) = (short.scale(), short.mantissa().try_into()) {
        return Some(Value::int(int));
    }
    let fives = 5i128.pow(short.scale());
    let halves = short.mantissa() / fives;
    let is_exact = short.mantissa() % fives == 0 && halves as f64 as i128 == halves;
    is_exact.then(|| Value::float(halves as f64 / f64::from(1u32 << short.scale())))
}

impl Behaviour for Decimal {
    fn type_name(&self) -> &'static str {
        "Decimal"
    }

    fn print(&self, _: &Runtime, out: &mut String, _: u32) -> Outcome<()> {
        print::push(out, &self.to_string())
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        Ok(match exact(other) {
            Some(other) => *self == other,
            None => plain(*self).and_then(|plain| compare::flat_equal(&plain, other)) == Some(true),
        })
    }

    fn is_identical(&self, other: &Value) -> Outcome<bool> {
        Ok(other.downcast().map(Decimal::serialize) == Some(self.serialize()))
    }

    fn order(&self, other: &Value) -> Option<Outcome<Ordering>> {
        Some(Ok(self.cmp(&exact(other)?)))
    }

    fn key(&self) -> Option<Value> {
        let digest = |short: Decimal| xxhash_rust::xxh3::xxh3_64(&short.serialize()) as i64;
        plain(*self).or_else(|| Some(Value::int(digest(self.normalize()))))
    }

    fn operate(&self, _: &Runtime, operator: Operator, left: &Value, right: &Value) -> Option<Outcome> {
        let (a, b) = (exact(left)?, exact(right)?);
        Some(match operator {
            Operator::Divide | Operator::Remainder if b.is_zero() => Err(arithmetic::zero_division()),
            Operator::Power if right.as_int()? < 0 => {
                Err(Fault::new(Kind::Value, "a Decimal has no negative powers; write `1 / X ** N`"))
            }
            // Zeros at the ends of the operands may be all that there is no room for.
            _ => calculate(operator, a, b)
                .or_else(|| calculate(operator, a.normalize(), b.normalize()))
                .map_or_else(|| Err(too_many_digits()), value),
        })
    }

    fn negate(&self, _: &Runtime) -> Option<Outcome> {
        Some(value(-*self))
    }

    fn export(&self) -> Option<Data> {
        Some(Data::Decimal(*self))
    }
}
