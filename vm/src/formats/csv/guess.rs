//! The option `Guess`: a column takes the type that all of its filled cells have, and otherwise stays Strings.

use super::header::Header;
use super::numbers::{self, Spelled};
use super::{CellType, Doubt, Mark, dates};
use crate::runtime::Outcome;

/// What a column's cells have shown so far.
#[derive(Clone, Default)]
struct Signs {
    of: Option<CellType>,
    /// The marks of numbers such as `1,234`, which are whole only if the table has the other as its decimal mark.
    open_marks: Vec<Mark>,
}

pub fn give_types(header: &mut Header<'_>, given: Option<Mark>) -> Outcome<()> {
    let (mut rows, mut columns) = (header.body.rows(), vec![Signs::default(); header.columns.len()]);
    let mut marks = Vec::new();
    while let Some(row) = rows.next()? {
        for (signs, cell) in columns.iter_mut().zip(row.cells().map(str::trim)) {
            if !cell.is_empty() && signs.of != Some(CellType::String) {
                let of = number(cell, &mut marks, &mut signs.open_marks).unwrap_or_else(|| other(cell));
                signs.of = Some(signs.of.map_or(of, |before| join(before, of)));
            }
        }
    }
    let marks = given.map_or(marks, |mark| vec![mark]);
    for ((_, column), signs) in header.columns.iter_mut().zip(columns) {
        let is_whole = signs.open_marks.iter().all(|mark| marks == [mark.other()]);
        column.of = match signs.of {
            Some(CellType::Int) if !is_whole => CellType::Float,
            of => of.unwrap_or(CellType::String),
        };
    }
    Ok(())
}

/// Codes are no numbers: `007`, `555 123 456`, `26875E101`, and more digits than an Int holds.
fn number(cell: &str, marks: &mut Vec<Mark>, open_marks: &mut Vec<Mark>) -> Option<CellType> {
    if cell.parse::<i64>().is_ok() {
        return Some(if numbers::is_plain(cell) { CellType::Int } else { CellType::String });
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if cell
        .split_once(['e', 'E'])
        .is_some_and(|(before, after)| before.len() > 1 && is_digits(before) && is_digits(after))
    {
        return None;
    }
    let spelled = Spelled::of(cell).filter(|spelled| !spelled.looks_like_code())?;
    let (shown, list) = match spelled.mark() {
        Ok(mark) => (mark, &mut *marks),
        Err(Doubt::Ambiguous) => (spelled.last_mark(), open_marks),
        Err(Doubt::Malformed) => return None,
    };
    list.extend(shown.filter(|mark| !list.contains(mark)));
    if spelled.is_scaled() || spelled.mark().is_ok_and(|mark| mark.is_some() && mark == spelled.last_mark()) {
        return Some(CellType::Float);
    }
    spelled.plain(spelled.last_mark().map_or(Mark::Point, Mark::other))?.parse::<i64>().ok().map(|_| CellType::Int)
}

fn other(cell: &str) -> CellType {
    if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
        CellType::Bool
    } else if dates::read(cell, None) != Err(Doubt::Malformed) {
        CellType::Date
    } else {
        CellType::String
    }
}

/// The type of a column that has cells of both.
fn join(one: CellType, other: CellType) -> CellType {
    match (one, other) {
        _ if one == other => one,
        (CellType::Int, CellType::Float) | (CellType::Float, CellType::Int) => CellType::Float,
        _ => CellType::String,
    }
}
