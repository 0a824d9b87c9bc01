//! What the operators, places and loops of the language do. Every engine calls these, so they cannot disagree.

pub mod arithmetic;
pub mod compare;
pub mod fields;
pub mod items;
pub mod opaque;
pub mod print;

use argot_syntax::ast::Operator;

use crate::runtime::{Fault, Outcome, Runtime};
use crate::value::Value;

/// Applies any binary operator.
#[inline]
pub fn binary(runtime: &Runtime, operator: Operator, left: &Value, right: &Value) -> Outcome {
    if operator.is_comparison() {
        compare::test(runtime, operator, left, right).map(Value::bool)
    } else {
        arithmetic::apply(runtime, operator, left, right)
    }
}

/// The result of an operator on two scalars, if it raises no error. This is all that the compiler folds.
pub fn fold(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    if operator.is_comparison() {
        compare::quick(operator, left, right).map(Value::bool)
    } else {
        arithmetic::on_numbers(operator, left, right)?.ok()
    }
}

#[inline(always)]
pub fn condition(value: &Value) -> Outcome<bool> {
    value.as_bool().ok_or_else(|| Fault::wrong_type("a condition must be True or False", value))
}
