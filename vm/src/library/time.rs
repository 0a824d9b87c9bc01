//! Times: instants, to the nanosecond, each with the zone in which it is read. The zones' rules are part of the
//! program, so a script gives the same on every machine.

use std::cmp::Ordering;

use argot_syntax::ast::Operator;
use jiff::SignedDuration;

use super::Time;
use super::date::{self, Part, int, out_of_range, part};
use crate::Data;
use crate::operations::print;
use crate::runtime::{Outcome, Runtime};
use crate::value::Value;
use crate::value::opaque::Behaviour;

const PARTS: [Part<Time>; 7] = [
    ("Hour", |time| int(time.hour())),
    ("Minute", |time| int(time.minute())),
    ("Second", |time| int(time.second())),
    ("Nanosecond", |time| int(time.subsec_nanosecond())),
    ("Zone", |time| Value::string(&zone_name(time).map_or_else(|| time.strftime("%:z").to_string(), str::to_owned))),
    ("Offset", |time| int(time.offset().seconds())),
    ("Unix Seconds", |time| int(time.timestamp().as_nanosecond().div_euclid(1_000_000_000) as i64)),
];

/// A number of seconds.
pub fn length(seconds: &Value) -> Option<Outcome<SignedDuration>> {
    Some(match seconds.as_int() {
        Some(seconds) => Ok(SignedDuration::from_secs(seconds)),
        None => SignedDuration::try_from_secs_f64(seconds.as_float()?).map_err(|_| out_of_range()),
    })
}

/// `None` for a fixed offset.
fn zone_name(time: &Time) -> Option<&str> {
    time.time_zone().iana_name()
}

impl Behaviour for Time {
    fn type_name(&self) -> &'static str {
        "Time"
    }

    fn print(&self, _: &Runtime, out: &mut String, _: u32) -> Outcome<()> {
        let text = match zone_name(self) {
            Some("UTC") => self.timestamp().to_string(),
            Some(_) => self.to_string(),
            None => self.timestamp().display_with_offset(self.offset()).to_string(),
        };
        print::push(out, &text)
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        Ok(other.downcast() == Some(self))
    }

    fn is_identical(&self, other: &Value) -> Outcome<bool> {
        Ok(other.downcast().is_some_and(|other: &Time| self == other && self.time_zone() == other.time_zone()))
    }

    fn order(&self, other: &Value) -> Option<Outcome<Ordering>> {
        Some(Ok(self.cmp(other.downcast()?)))
    }

    fn key(&self) -> Option<Value> {
        Some(Value::int(self.timestamp().as_nanosecond() as i64))
    }

    fn operate(&self, _: &Runtime, operator: Operator, left: &Value, right: &Value) -> Option<Outcome> {
        let moved = match (operator, left.downcast::<Time>(), right.downcast::<Time>()) {
            (Operator::Subtract, Some(to), Some(from)) => {
                return Some(Ok(Value::float(to.duration_since(from).as_secs_f64())));
            }
            (Operator::Subtract, Some(_), _) => length(right)?.map(|length| self.checked_sub(length)),
            (Operator::Add, ..) => length(right).or_else(|| length(left))?.map(|length| self.checked_add(length)),
            _ => return None,
        };
        Some(moved.and_then(|moved| Value::opaque(moved.map_err(|_| out_of_range())?)))
    }

    fn field(&self, name: &str) -> Option<Outcome> {
        part(&PARTS, self, name).or_else(|| part(&date::PARTS, &self.date(), name))
    }

    fn member_names(&self) -> Vec<&'static str> {
        PARTS.iter().map(|(name, _)| *name).chain(self.date().member_names()).collect()
    }

    fn export(&self) -> Option<Data> {
        Some(Data::Time(self.clone()))
    }
}
