//! Gives each cell its column's type. A cell with two readings follows the other cells of the table, if they agree.

use std::cell::OnceCell;

use super::header::Header;
use super::numbers::{self, Spelled};
use super::rows::Row;
use super::{Column, Doubt, Mark, Order, Reading, dates, formulas};
use crate::builtins::excerpt;
use crate::library::{Decimal, decimal};
use crate::runtime::Outcome;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellType {
    String,
    Int,
    Float,
    Decimal,
    Date,
    Bool,
}

pub struct Cells<'a> {
    header: &'a Header<'a>,
    reading: &'a Reading,
    /// What the table's unambiguous cells show, from when it is first needed.
    marks: OnceCell<Vec<Mark>>,
    orders: OnceCell<Vec<Order>>,
}

impl CellType {
    pub fn named(name: &str) -> Option<CellType> {
        use CellType::*;
        [String, Int, Float, Decimal, Date, Bool].into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(name))
    }

    fn is_number(self) -> bool {
        matches!(self, CellType::Int | CellType::Float | CellType::Decimal)
    }
}

#[inline]
pub fn text(cell: &str, trims: bool) -> Outcome {
    Value::string(formulas::unguarded(if trims { trimmed(cell) } else { cell }))
}

/// Few cells have anything to trim, and two bytes tell that sooner than decoding them does.
#[inline]
fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

impl<'a> Cells<'a> {
    pub fn new(header: &'a Header<'a>, reading: &'a Reading) -> Cells<'a> {
        Cells { header, reading, marks: OnceCell::new(), orders: OnceCell::new() }
    }

    #[inline]
    pub fn value(&self, row: Row<'_>, index: usize, column: &Column) -> Outcome {
        if column.of == CellType::String {
            return text(row.cell(index), self.reading.trims);
        }
        let cell = trimmed(row.cell(index));
        self.typed(cell, column.of).unwrap_or_else(|doubt| {
            let problem = match (doubt, column.of) {
                (Doubt::Ambiguous, CellType::Date) => {
                    "may start with the day or the month; give the option `Date Order`"
                }
                (Doubt::Ambiguous, _) => "may have decimals or thousands; give the option `Decimal Mark`",
                (_, CellType::Date) => "is not a date with a year of four digits",
                (_, CellType::Bool) => "is not True or False",
                (_, CellType::Int) => "is not a whole number that an Int holds",
                (_, CellType::Decimal) => "is not a number that a Decimal holds",
                _ => "is not a number",
            };
            Err(row.source.fault(format_args!("{} in the column {:?} {problem}", excerpt(cell), column.name)))
        })
    }

    fn typed(&self, cell: &str, of: CellType) -> Result<Outcome, Doubt> {
        let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
        match of {
            _ if cell.is_empty() => Ok(Ok(Value::NULL)),
            CellType::Bool if is_any(["true", "yes", "y", "1"]) => Ok(Ok(Value::bool(true))),
            CellType::Bool if is_any(["false", "no", "n", "0"]) => Ok(Ok(Value::bool(false))),
            CellType::Date => self.date(cell),
            CellType::Int => self.number(cell, of, whole_number).map(|int| Ok(Value::int(int))),
            CellType::Float => self.number(cell, of, |text| text.parse().ok()).map(|float| Ok(Value::float(float))),
            CellType::Decimal => self.number(cell, of, exact_number).map(decimal::value),
            CellType::Bool | CellType::String => Err(Doubt::Malformed),
        }
    }

    #[inline]
    fn number<T>(&self, cell: &str, of: CellType, parse: impl Fn(&str) -> Option<T>) -> Result<T, Doubt> {
        let is_plain = match self.reading.mark {
            Some(mark) => mark == Mark::Point,
            None => !numbers::may_be_grouped(cell) || self.marks.get().is_some_and(|marks| *marks == [Mark::Point]),
        };
        if is_plain && let Some(number) = parse(cell) {
            return Ok(number);
        }
        let spelled = Spelled::of(cell).ok_or(Doubt::Malformed)?;
        let mark = self.reading.mark.map_or_else(|| self.mark_of(&spelled, of), Ok)?;
        spelled.plain(mark).and_then(|text| parse(&text)).ok_or(Doubt::Malformed)
    }

    fn mark_of(&self, spelled: &Spelled<'_>, of: CellType) -> Result<Mark, Doubt> {
        match spelled.mark() {
            Err(Doubt::Ambiguous) => {}
            plain => return plain.map(|mark| mark.unwrap_or(Mark::Point)),
        }
        let marks =
            self.marks.get_or_init(|| self.survey(CellType::is_number, |cell| Spelled::of(cell)?.mark().ok()?));
        match (&marks[..], spelled.last_mark()) {
            ([mark], _) => Ok(*mark),
            // Where commas are decimal marks, semicolons separate.
            ([], Some(Mark::Point)) if self.header.body.separator != b';' => Ok(Mark::Point),
            ([], Some(mark)) if of == CellType::Int => Ok(mark.other()),
            _ => Err(Doubt::Ambiguous),
        }
    }

    fn date(&self, cell: &str) -> Result<Outcome, Doubt> {
        let survey = || self.survey(|of| of == CellType::Date, |cell| dates::read(cell, None).ok()?.1);
        let (date, _) = match dates::read(cell, self.reading.order) {
            Err(Doubt::Ambiguous) if let [order] = self.orders.get_or_init(survey)[..] => {
                dates::read(cell, Some(order))
            }
            read => read,
        }?;
        Ok(Value::opaque(date))
    }

    /// Each different thing that the cells of some columns show. A faulty row ends it, and is reported in its turn.
    fn survey<T: PartialEq>(&self, is_wanted: fn(CellType) -> bool, shows: fn(&str) -> Option<T>) -> Vec<T> {
        let (mut rows, mut shown) = (self.header.body.rows(), Vec::new());
        while let Ok(Some(row)) = rows.next() {
            for (index, _) in self.header.columns.iter().filter(|(_, column)| is_wanted(column.of)) {
                shown.extend(shows(trimmed(row.cell(*index))).filter(|it| !shown.contains(it)));
            }
        }
        shown
    }
}

/// A spreadsheet may show a whole number with decimals that are zeros.
#[inline]
fn whole_number(text: &str) -> Option<i64> {
    let padded = || text.split_once('.').filter(|(_, decimals)| decimals.bytes().all(|byte| byte == b'0'));
    text.parse().ok().or_else(|| padded()?.0.parse().ok())
}

fn exact_number(text: &str) -> Option<Decimal> {
    Decimal::from_str_exact(text).or_else(|_| Decimal::from_scientific(text)).ok()
}
