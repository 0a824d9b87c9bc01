//! The built-ins on Dates.

use jiff::Span;

use super::{Call, excerpt};
use crate::library::date::out_of_range;
use crate::library::{Date, Time};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::Value;

builtins! {
    /// A Date is a day of the Gregorian calendar, in the years -9999 to 9999, and prints as `2024-02-29`. Dates compare, sort
    /// and serve as keys. `D + 30` and `D - 30` move by days, and `To - From` is the Int of days between two.
    ///
    /// Its fields are Ints, and cannot be assigned: `Year`, `Month`, `Day`, `Weekday` (1 is Monday and 7 Sunday),
    /// `Day Of Year`, `Days In Month` and `Days In Year`.
    "Dates":

    /// `Date("2024-02-29")` and `Date(Year, Month, Day)` make a Date, or raise `Value` if there is no such day.
    /// `Date(Text, "%d/%m/%Y")` reads another [layout](#formatting), and `Date(Time)` gives a Time's day in its zone.
    "Date" 1..=3 Reads(|call| Value::opaque(new(call)?));
    /// `Add Days(X, N)` moves a Date or a Time by days of the calendar. A Time keeps its time of day when the clocks change.
    "Add Days" 2..=2 Reads(|call| moved(call, Span::try_days));
    /// `Add Months(X, N)` moves a Date or a Time by months. A day that the month lacks becomes its last.
    "Add Months" 2..=2 Reads(|call| moved(call, Span::try_months));
    /// `Add Years(X, N)` moves a Date or a Time by years. 29 February may become the 28th.
    "Add Years" 2..=2 Reads(|call| moved(call, Span::try_years));
    /// `End Of Month(D)` gives the last day of a Date's month.
    "End Of Month" 1..=1 Reads(|call| Value::opaque(call.opaque::<Date>(0, "a Date")?.last_of_month()));
    /// `Is Leap Year(Year)` tests an Int.
    "Is Leap Year" 1..=1 Reads(|call| Ok(Value::bool(of_parts(call.int(0)?.rem_euclid(400), 2, 29).is_some())));
}

fn new(call: Call<'_>) -> Outcome<Date> {
    match call.arguments {
        [given] if let Some(date) = given.downcast() => Ok(*date),
        [given] if let Some(time) = given.downcast::<Time>() => Ok(time.date()),
        [_] => {
            let text = call.expect(0, "a String, a Time or three Ints", Value::as_str)?;
            let mend =
                "write a day of the calendar as \"2024-02-29\", or give the layout, as in `Date(Text, \"%d/%m/%Y\")`";
            text.parse().map_err(|_| unreadable(text, "a Date", mend))
        }
        [_, _] => {
            let (text, layout) = (call.str(0)?, call.str(1)?);
            let refusal = |why: &dyn ToString| unreadable(text, "a Date in that layout", why.to_string());
            let date = Date::strptime(layout, text).map_err(|why| refusal(&why))?;
            // `%Y` would take the 24 of 29/02/24 for a year of the first century.
            if date.year().abs() < 1000 && !text.contains(&format!("{:04}", date.year().abs())) {
                return Err(refusal(&"`%Y` is a year of four digits; write `%y` for one of two"));
            }
            Ok(date)
        }
        _ => {
            let (year, month, day) = (call.int(0)?, call.int(1)?, call.int(2)?);
            let missing = || call.bad_value(format_args!("finds no day {day} in month {month} of the year {year}"));
            of_parts(year, month, day).ok_or_else(missing)
        }
    }
}

#[cold]
pub fn unreadable(text: &str, wanted: &str, why: impl ToString) -> Fault {
    Fault::new(Kind::Value, format!("{} cannot be read as {wanted}: {:.300}", excerpt(text), why.to_string()))
}

fn of_parts(year: i64, month: i64, day: i64) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn moved(call: Call<'_>, unit: fn(Span, i64) -> Result<Span, jiff::Error>) -> Outcome {
    let span = unit(Span::new(), call.int(1)?);
    let result = match call.arguments[0].downcast::<Time>() {
        Some(time) => span.and_then(|span| time.checked_add(span)).map(Value::opaque),
        None => {
            let date = call.opaque::<Date>(0, "a Date or a Time")?;
            span.and_then(|span| date.checked_add(span)).map(Value::opaque)
        }
    };
    result.map_err(|_| out_of_range())?
}
