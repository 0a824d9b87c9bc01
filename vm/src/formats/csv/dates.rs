//! Dates as spreadsheets show them: `2024-02-29`, `29/02/2024`, `2/29/2024`, `29.02.2024`, `29-Feb-2024`, `Feb 29, 2024`.
//! A year of two digits is refused, since bonds run for longer than any guess at its century holds.

use super::Doubt;
use crate::library::Date;

/// How a date of only numbers starts, when its year comes last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// The date, and its order if it has one that it shows by itself or was given.
pub fn read(cell: &str, given: Option<Order>) -> Result<(Date, Option<Order>), Doubt> {
    const MIDNIGHTS: [&str; 5] = [" 00:00:00", "T00:00:00", " 0:00:00", " 00:00", " 0:00"];
    let text = MIDNIGHTS.iter().find_map(|time| cell.strip_suffix(time)).unwrap_or(cell);
    let mut parts = text.split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty());
    let [first, second, year] = match [(); 4].map(|()| parts.next()) {
        [Some(all), None, ..] if all.len() == 8 && all.is_ascii() => {
            return unordered(&all[..4], &all[4..6], &all[6..]);
        }
        [Some(year), Some(month), Some(day), None] if is_year(year) => return unordered(year, month, day),
        [Some(first), Some(second), Some(year), None] => [first, second, year],
        _ => return Err(Doubt::Malformed),
    };
    let is_word = |part: &str| part.starts_with(char::is_alphabetic);
    if is_word(first) {
        return unordered(year, first, second);
    } else if is_word(second) {
        return unordered(year, second, first);
    }
    // No country writes points with the month first.
    let order = given.or(text.contains('.').then_some(Order::DayFirst));
    let day_first = date(year, second, first).filter(|_| order != Some(Order::MonthFirst));
    match (day_first, date(year, first, second).filter(|_| order != Some(Order::DayFirst))) {
        (Some(one), Some(other)) if one == other => Ok((one, None)),
        (Some(_), Some(_)) => Err(Doubt::Ambiguous),
        (Some(date), None) => Ok((date, Some(Order::DayFirst))),
        (None, Some(date)) => Ok((date, Some(Order::MonthFirst))),
        (None, None) => Err(Doubt::Malformed),
    }
}

fn unordered(year: &str, month: &str, day: &str) -> Result<(Date, Option<Order>), Doubt> {
    date(year, month, day).map(|date| (date, None)).ok_or(Doubt::Malformed)
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let named = |format| jiff::fmt::strtime::parse(format, month).ok()?.month();
    let month = month.parse().ok().or_else(|| named("%b")).or_else(|| named("%B"))?;
    Date::new(year.parse().ok().filter(|_| is_year(year))?, month, day.parse().ok()?).ok()
}

fn is_year(part: &str) -> bool {
    part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit())
}
