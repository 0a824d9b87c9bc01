//! Finds a table in a text, from its first rows: the separator, the header below any title, and the wanted columns.

use std::collections::HashSet;

use argot_syntax::names::fold;

use super::rows::{Row, Source};
use super::{CellType, Column, Reading, formulas};
use crate::limits::CSV_SAMPLE_ROWS;
use crate::runtime::Outcome;
use crate::value::heap;

const OTHER_SEPARATORS: [u8; 3] = [b';', b'\t', b'|'];

pub struct Header<'a> {
    pub place: Source<'a>,
    pub body: Source<'a>,
    pub width: usize,
    /// The columns that are wanted, each with the index of its cell.
    pub columns: Vec<(usize, Column)>,
}

/// Where the rows start, and what separates their cells.
pub fn source<'a>(text: &'a str, reading: &Reading) -> Source<'a> {
    let after_line = |rest: &'a str| {
        let end = rest.trim_start_matches(|c| c != '\r' && c != '\n');
        end.strip_prefix("\r\n").or(end.get(1..))
    };
    let mut lines = std::iter::successors(Some(text.trim_start_matches('\u{FEFF}')), |rest| after_line(rest));
    let mut rest = lines.nth(reading.skipped_lines).unwrap_or_default();
    let mut separator = reading.separator;
    // Excel's own way to name the separator.
    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named, b'\r' | b'\n', ..] = rest.as_bytes() {
        (separator, rest) = (separator.or(Some(*named)), &rest[5..]);
    }
    let with = |separator| Source { text, at: text.len() - rest.len(), separator };
    let merit = |source: &Source<'_>| {
        (reading.columns.as_deref().map(|wanted| best_match(*source, wanted).map(|it| it.0)), regularity(*source))
    };
    let choose = || {
        let rivals = OTHER_SEPARATORS.into_iter().filter(|byte| memchr::memchr(*byte, rest.as_bytes()).is_some());
        // Of equals the earlier stays.
        rivals.map(with).fold(with(b','), |best, rival| if merit(&rival) > merit(&best) { rival } else { best })
    };
    separator.map_or_else(choose, with)
}

/// Nothing if the text has no rows.
pub fn find<'a>(source: Source<'a>, wanted: Option<&[Column]>) -> Outcome<Option<Header<'a>>> {
    let at = match wanted {
        Some(wanted) => best_match(source, wanted).map_or(source.at, |(_, at)| at),
        None => below_title(source)?,
    };
    let place = Source { at, ..source };
    let mut rows = place.rows();
    let Some(row) = rows.next()? else { return Ok(None) };
    let (width, columns) = (row.width(), wanted.map_or_else(|| all_columns(row), |wanted| pick_columns(row, wanted))?);
    Ok(Some(Header { place, body: rows.source, width, columns }))
}

/// Something of each of the first rows. An error only ends them, since the separator may be the wrong one.
fn sample<T>(source: Source<'_>, describe: impl Fn(Row<'_>) -> T) -> Vec<T> {
    let mut rows = source.rows();
    (0..CSV_SAMPLE_ROWS).map_while(|_| rows.next().ok()?.map(&describe)).collect()
}

/// How many of the first rows agree on a number of cells above one, and that number.
fn regularity(source: Source<'_>) -> Option<(usize, usize)> {
    let lengths = sample(source, |row| row.len());
    let votes = |length: &usize| (lengths.iter().filter(|other| *other == length).count(), *length);
    lengths.iter().filter(|length| **length > 1).map(votes).max().filter(|(votes, _)| *votes > 1 || lengths.len() < 3)
}

/// How many of the wanted columns the earliest row with the most of them has, and its offset.
fn best_match(source: Source<'_>, wanted: &[Column]) -> Option<(usize, usize)> {
    let keys: Vec<_> = wanted.iter().map(|column| loosely(&column.name)).collect();
    let matches = sample(source, |row| {
        let cells: HashSet<_> = row.cells().map(loosely).collect();
        (keys.iter().filter(|key| cells.contains(*key)).count(), row.source.at)
    });
    matches.into_iter().rev().max_by_key(|(count, _)| *count)
}

/// The offset of the first row that is not a lone cell above a wider table.
fn below_title(source: Source<'_>) -> Outcome<usize> {
    let Some((_, length)) = regularity(source) else { return Ok(source.at) };
    let firsts = sample(source, |row| {
        let filled = row.cells().filter(|cell| !cell.trim().is_empty()).count();
        let has_number = row.cells().any(|cell| cell.trim().starts_with(|c: char| c.is_ascii_digit()));
        let is_prose = source.separator != b',' && (length == 2 || row.cells().any(|cell| cell.starts_with(' ')));
        (filled == 1 && (row.width() == 1 || length > 2), has_number || is_prose, row.source.at)
    });
    match firsts.into_iter().enumerate().find(|(_, (is_title, ..))| !is_title) {
        Some((1.., (_, true, at))) => Err(Source { at, ..source }.fault(
            "this may be the header below a title, or data below a header of one cell; \
             say which with the option `Skip`, `Separator` or `Columns`",
        )),
        found => Ok(found.map_or(source.at, |(_, (.., at))| at)),
    }
}

fn all_columns(row: Row<'_>) -> Outcome<Vec<(usize, Column)>> {
    let mut seen = HashSet::new();
    let column = |(index, cell): (usize, &str)| {
        let name = match formulas::unguarded(cell.trim()) {
            "" => format!("Column {}", index + 1),
            name => name.to_owned(),
        };
        if !seen.insert(name.clone()) {
            let mend = "rename one, or read it with `Header: False`";
            return Err(row.source.fault(format_args!("the header has {name:?} twice; {mend}")));
        }
        Ok((index, Column { name, of: CellType::String }))
    };
    row.cells().take(row.width()).enumerate().map(column).collect()
}

fn pick_columns(row: Row<'_>, wanted: &[Column]) -> Outcome<Vec<(usize, Column)>> {
    let keys: Vec<_> = row.cells().map(loosely).collect();
    let pick = |column: &Column| {
        heap::poll()?;
        let (name, key) = (&column.name, loosely(&column.name));
        let mut found: Vec<_> = (0..keys.len()).filter(|index| keys[*index] == key).collect();
        if found.len() > 1 && found.iter().any(|index| row.cell(*index).trim() == name) {
            found.retain(|index| row.cell(*index).trim() == name);
        }
        let shown = || row.cells().take(row.width()).map(str::trim).collect::<Vec<_>>().join(", ");
        match found[..] {
            [index] => Ok((index, column.clone())),
            [] => Err(row.source.fault(format_args!("the header has no column {name:?}; it has {:.300}", shown()))),
            _ => Err(row.source.fault(format_args!("the header has {name:?} twice; rename one"))),
        }
    };
    wanted.iter().map(pick).collect()
}

/// A column's name, whatever its letter case and however its words are joined.
fn loosely(name: &str) -> String {
    fold(formulas::unguarded(name.trim())).replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "")
}
