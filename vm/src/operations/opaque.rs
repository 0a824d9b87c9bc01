//! Comparisons in which either side is an opaque value. They give `None` if neither is, or if there is no order.

use std::cmp::Ordering;

use crate::runtime::Outcome;
use crate::value::Value;

pub fn equal(left: &Value, right: &Value) -> Option<Outcome<bool>> {
    match left.as_opaque() {
        Some(opaque) => Some(opaque.equals(right)),
        None => Some(right.as_opaque()?.equals(left)),
    }
}

pub fn order(left: &Value, right: &Value) -> Option<Outcome<Ordering>> {
    match left.as_opaque() {
        Some(opaque) => opaque.order(right),
        None => Some(right.as_opaque()?.order(left)?.map(Ordering::reverse)),
    }
}
