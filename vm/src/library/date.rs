//! Dates: days of the Gregorian calendar, from the year -9999 to 9999.

use std::cmp::Ordering;

use argot_syntax::ast::Operator;
use jiff::SignedDuration;

use super::Date;
use crate::Data;
use crate::operations::print;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::Value;
use crate::value::opaque::Behaviour;

/// The name of a field, and how it is computed.
pub type Part<T> = (&'static str, fn(&T) -> Outcome);

pub const PARTS: [Part<Date>; 7] = [
    ("Year", |date| int(date.year())),
    ("Month", |date| int(date.month())),
    ("Day", |date| int(date.day())),
    ("Weekday", |date| int(date.weekday().to_monday_one_offset())),
    ("Day Of Year", |date| int(date.day_of_year())),
    ("Days In Month", |date| int(date.days_in_month())),
    ("Days In Year", |date| int(date.days_in_year())),
];

pub fn part<T>(parts: &[Part<T>], of: &T, name: &str) -> Option<Outcome> {
    parts.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, compute)| compute(of))
}

pub fn int(number: impl Into<i64>) -> Outcome {
    Ok(Value::int(number.into()))
}

#[cold]
pub fn out_of_range() -> Fault {
    Fault::new(Kind::Overflow, "the result lies outside the years -9999 to 9999")
}

fn later(date: Date, days: Option<i64>) -> Outcome {
    let length = days.and_then(|days| days.checked_mul(SECONDS_PER_DAY)).map(SignedDuration::from_secs);
    Value::opaque(length.and_then(|length| date.checked_add(length).ok()).ok_or_else(out_of_range)?)
}

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

impl Behaviour for Date {
    fn type_name(&self) -> &'static str {
        "Date"
    }

    fn print(&self, _: &Runtime, out: &mut String, _: u32) -> Outcome<()> {
        print::push(out, &self.to_string())
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        Ok(other.downcast() == Some(self))
    }

    fn order(&self, other: &Value) -> Option<Outcome<Ordering>> {
        Some(Ok(self.cmp(other.downcast()?)))
    }

    fn key(&self) -> Option<Value> {
        Some(Value::int(i64::from(self.year()) << 16 | i64::from(self.month()) << 8 | i64::from(self.day())))
    }

    fn operate(&self, _: &Runtime, operator: Operator, left: &Value, right: &Value) -> Option<Outcome> {
        Some(match (operator, left.as_int(), right.as_int()) {
            (Operator::Add, Some(days), _) | (Operator::Add, _, Some(days)) => later(*self, Some(days)),
            (Operator::Subtract, _, Some(days)) => later(*self, days.checked_neg()),
            (Operator::Subtract, ..) => {
                int(left.downcast::<Date>()?.duration_since(*right.downcast()?).as_secs() / SECONDS_PER_DAY)
            }
            _ => return None,
        })
    }

    fn field(&self, name: &str) -> Option<Outcome> {
        part(&PARTS, self, name)
    }

    fn member_names(&self) -> Vec<&'static str> {
        PARTS.iter().map(|(name, _)| *name).collect()
    }

    fn export(&self) -> Option<Data> {
        Some(Data::Date(*self))
    }
}
