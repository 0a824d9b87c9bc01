//! `+ - * / % **` and unary `-`.

use argot_syntax::ast::Operator;

use crate::runtime::{Fault, Kind, Outcome, Runtime, Special};
use crate::value::{Tag, Value};

/// The common cases, small enough to inline. `None` leaves the rest, errors included, to [`apply`].
#[inline(always)]
pub fn quick(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
        return match operator {
            Operator::Add => a.checked_add(b).map(Value::int),
            Operator::Subtract => a.checked_sub(b).map(Value::int),
            Operator::Multiply => a.checked_mul(b).map(Value::int),
            Operator::Divide if b != 0 => Some(Value::float(a as f64 / b as f64)),
            Operator::Remainder if b != 0 => Some(Value::int(int_remainder(a, b))),
            _ => None,
        };
    }
    let (a, b) = match (left.as_float(), right.as_float()) {
        (Some(a), Some(b)) => (a, b),
        _ => {
            std::hint::cold_path();
            (left.as_number()?, right.as_number()?)
        }
    };
    match operator {
        Operator::Add => Some(Value::float(a + b)),
        Operator::Subtract => Some(Value::float(a - b)),
        Operator::Multiply => Some(Value::float(a * b)),
        Operator::Divide if b != 0.0 => Some(Value::float(a / b)),
        _ => None,
    }
}

/// `None` unless both operands are numbers.
pub fn on_numbers(operator: Operator, left: &Value, right: &Value) -> Option<Outcome> {
    let (a, b) = (left.as_number()?, right.as_number()?);
    Some(match (quick(operator, left, right), operator, left.as_int(), right.as_int()) {
        (Some(result), ..) => Ok(result),
        (_, Operator::Divide | Operator::Remainder, ..) if b == 0.0 => Err(zero_division()),
        (_, Operator::Remainder, ..) => Ok(Value::float(float_remainder(a, b))),
        (_, Operator::Power, Some(base), Some(exponent @ 0..)) => int_power(base, exponent),
        (_, Operator::Power, ..) => Ok(Value::float(float_power(a, b))),
        _ => Err(Fault::overflow()),
    })
}

pub fn apply(runtime: &Runtime, operator: Operator, left: &Value, right: &Value) -> Outcome {
    let joins = operator == Operator::Add;
    if let Some(result) = quick(operator, left, right) {
        Ok(result)
    } else if let (true, Some(a), Some(b)) = (joins, left.as_text(), right.as_text()) {
        a.joined(b)
    } else if let Some(method) = special(operator).and_then(|special| special.of(left)) {
        runtime.call(&method, &mut [left.clone(), right.clone()], 0)
    } else if let (true, Some(a), Some(b)) = (joins, left.as_items(), right.as_items()) {
        let mut joined = a.copy(b.len())?;
        joined.extend(b)?;
        Ok(joined)
    } else {
        on_numbers(operator, left, right)
            .or_else(|| left.as_opaque().or(right.as_opaque())?.operate(runtime, operator, left, right))
            .unwrap_or_else(|| Err(mismatch(operator, left, right)))
    }
}

/// `target = target op right`, which appends in place to a String or an Array. An error leaves `target` as it was.
#[inline]
pub fn update(runtime: &Runtime, operator: Operator, target: &mut Value, right: &Value) -> Outcome<()> {
    let joins = operator == Operator::Add;
    if let (true, Tag::String, Some(text)) = (joins, target.tag(), right.as_text()) {
        target.push_text(text)
    } else if joins
        && target.tag().is_array()
        && let Some(items) = right.as_items()
    {
        target.extend(items)
    } else {
        apply(runtime, operator, target, right).map(|result| target.set(result))
    }
}

/// The negation of a number, unless it overflows.
#[inline(always)]
pub fn quick_negate(value: &Value) -> Option<Value> {
    value.as_float().map(|float| Value::float(-float)).or_else(|| value.as_int()?.checked_neg().map(Value::int))
}

pub fn negate(runtime: &Runtime, value: &Value) -> Outcome {
    match (quick_negate(value), Special::Negate.of(value)) {
        (Some(result), _) => Ok(result),
        (_, Some(method)) => runtime.call(&method, &mut [value.clone()], 0),
        _ if let Some(result) = value.as_opaque().and_then(|opaque| opaque.negate(runtime)) => result,
        _ if value.as_int().is_some() => Err(Fault::overflow()),
        _ => Err(Fault::wrong_type("`-` takes a number, or an instance with a `Negate` method", value)),
    }
}

/// The method that gives an instance this operator.
pub fn special(operator: Operator) -> Option<Special> {
    match operator {
        Operator::Add => Some(Special::Add),
        Operator::Subtract => Some(Special::Subtract),
        Operator::Multiply => Some(Special::Multiply),
        Operator::Divide => Some(Special::Divide),
        _ => None,
    }
}

/// The remainder with the sign of `b`, which is not zero.
#[inline(always)]
pub fn int_remainder(a: i64, b: i64) -> i64 {
    let rest = a.wrapping_rem(b);
    if rest != 0 && (rest ^ b) < 0 { rest + b } else { rest }
}

pub extern "C" fn float_remainder(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

pub extern "C" fn float_power(base: f64, exponent: f64) -> f64 {
    // C compilers do the same: the product is correctly rounded, and far quicker.
    if exponent == 2.0 { base * base } else { base.powf(exponent) }
}

fn int_power(base: i64, exponent: i64) -> Outcome {
    // Only 0, 1 and -1 survive a huge exponent, and for them its parity decides.
    let exponent = u32::try_from(exponent).unwrap_or(64 + (exponent % 2) as u32);
    base.checked_pow(exponent).map(Value::int).ok_or_else(Fault::overflow)
}

#[cold]
pub fn zero_division() -> Fault {
    Fault::new(Kind::ZeroDivision, "division by zero")
}

#[cold]
pub fn mismatch(operator: Operator, left: &Value, right: &Value) -> Fault {
    let has_text = operator == Operator::Add && (left.tag() == Tag::String || right.tag() == Tag::String);
    let mend = match [left.type_name(), right.type_name()] {
        _ if has_text => "; convert with `String(X)` first",
        ["Decimal", "Float"] | ["Float", "Decimal"] => "; convert with `Decimal(X, Places)` or `Float(X)` first",
        _ => "",
    };
    Fault::new(
        Kind::Type,
        format!("`{}` cannot take {} and {}{mend}", operator.text(), left.described(), right.described()),
    )
}
