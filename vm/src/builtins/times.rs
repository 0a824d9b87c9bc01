//! The built-ins on Times and zones.

use jiff::Timestamp;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::TimeZone;

use super::dates::unreadable;
use super::{Call, excerpt, wrong_argument};
use crate::library::date::out_of_range;
use crate::library::{Date, Time, time};
use crate::runtime::Outcome;
use crate::value::Value;

builtins! {
    /// A Time is an instant, to the nanosecond, and the zone in which it is read. It prints as `2024-02-29T14:30:00Z` or
    /// `2024-07-01T09:00:00+01:00[Europe/London]`. Times compare, sort and serve as keys by their instant alone. `T + 90` and
    /// `T - 0.5` move by seconds, and `To - From` is the Float of seconds between two.
    ///
    /// It has the fields of a Date, and `Hour`, `Minute`, `Second`, `Nanosecond`, `Zone`, `Offset` (seconds ahead of UTC) and
    /// `Unix Seconds`. A zone is a name such as `"America/New_York"` or `"UTC"`, or an offset such as `"+05:30"`. Argot carries
    /// the zones' rules, and never uses the machine's own zone.
    "Times":

    /// `Time(Text)` reads a printed form, or a date and time with an offset. `Time(X, Zone)` also takes text without an offset,
    /// a Date (for the start of that day) or Unix seconds. A time of day that the zone's clocks skip or repeat raises `Value`.
    "Time" 1..=2 Reads(|call| Value::opaque(new(call)?));
    /// `In Zone(T, Zone)` gives the same instant, as it is read in another zone.
    "In Zone" 2..=2 Reads(|call| Value::opaque(call.opaque::<Time>(0, "a Time")?.with_time_zone(zone(call, 1)?)));
    /// `Now()` gives the present, in UTC. Today in Tokyo is `Date(In Zone(Now(), "Asia/Tokyo"))`.
    "Now" 0..=0 Reads(now);
}

fn now(call: Call<'_>) -> Outcome {
    call.runtime.check_effect(call.name)?;
    // This marks the run as having read a clock, so that a check does not remember its result.
    call.runtime.started.get_or_init(std::time::Instant::now);
    Value::opaque(Time::new(Timestamp::now(), TimeZone::UTC))
}

fn new(call: Call<'_>) -> Outcome<Time> {
    let (given, zone) = (&call.arguments[0], call.optional(1, zone)?);
    if let Some(text) = given.as_str() {
        return parse(text, zone).map_err(|why| unreadable(text, "a Time", why));
    }
    let zone = zone.ok_or_else(|| wrong_argument(call.name, "a String unless it is given a zone", given))?;
    let time = match (given.downcast::<Date>(), time::length(given)) {
        (Some(date), _) => date.to_zoned_datetime(zone),
        (_, Some(length)) => Timestamp::from_duration(length?).map(|instant| Time::new(instant, zone)),
        _ => return Err(wrong_argument(call.name, "a String, a Date or a number of seconds", given)),
    };
    time.map_err(|_| out_of_range())
}

fn parse(text: &str, zone: Option<TimeZone>) -> Result<Time, Box<dyn std::error::Error>> {
    let pieces = Pieces::parse(text).map_err(|_| "write a day and a time of day as \"2024-02-29T14:30:00Z\"")?;
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let time = match (pieces.time_zone_annotation(), pieces.to_numeric_offset(), &zone) {
        (Some(_), ..) => text.parse()?,
        (_, Some(offset), _) => Time::new(offset.to_timestamp(clock)?, TimeZone::fixed(offset)),
        (.., Some(zone)) if pieces.time().is_none() => pieces.date().to_zoned_datetime(zone.clone())?,
        (.., Some(zone)) => {
            let unclear = "that zone's clocks skip or repeat it; add the offset that you mean, such as +01:00";
            let found = zone.to_ambiguous_timestamp(clock);
            Time::new(if found.is_ambiguous() { Err(unclear)? } else { found.compatible()? }, zone.clone())
        }
        _ => Err("it has no offset; end it with Z or one such as +01:00, or write `Time(Text, Zone)`")?,
    };
    Ok(zone.map_or_else(|| time.clone(), |zone| time.with_time_zone(zone)))
}

fn zone(call: Call<'_>, index: usize) -> Outcome<TimeZone> {
    let name = call.str(index)?;
    // The parser also takes POSIX rules, which a Time could not print.
    let zone =
        if name.starts_with(['+', '-']) { DateTimeParser::new().parse_time_zone(name) } else { TimeZone::get(name) };
    zone.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let mend = "write one such as \"Europe/London\", \"UTC\" or \"+05:30\"";
        call.bad_value(format_args!("knows no zone {}; {mend}", excerpt(name)))
    })
}
