//! Makes the rows of a table into values.

use std::collections::VecDeque;

use super::cells::{self, Cells};
use super::header::{self, Header};
use super::rows::{Row, Source};
use super::{Reading, guess};
use crate::formats::layout::Layout;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::{Tag, Value};

pub fn read(runtime: &Runtime, text: &str, reading: &Reading) -> Outcome {
    let ways = [reading.columns.is_some(), reading.guesses, !reading.has_header];
    if ways.into_iter().filter(|is_chosen| *is_chosen).count() > 1 {
        return Err(Fault::new(Kind::Value, "give only one of the options `Columns`, `Guess` and `Header: False`"));
    }
    let source = header::source(text, reading);
    let source =
        reading.footer_rows.filter(|count| *count > 0).map_or(Ok(source), |count| without_footer(source, count))?;
    if !reading.has_header {
        return each_row(source, |row| {
            let cells = Value::array_with_room(Tag::Mixed, row.len())?;
            row.cells().try_fold(cells, |mut all, cell| all.push(cells::text(cell, reading.trims)?).map(|()| all))
        });
    }
    match header::find(source, reading.columns.as_deref())? {
        Some(header) => table(runtime, header, reading),
        None if reading.columns.is_some() => Err(Fault::new(Kind::Value, "the CSV is empty: it has not even a header")),
        None => Value::empty_array(),
    }
}

fn table(runtime: &Runtime, mut header: Header<'_>, reading: &Reading) -> Outcome {
    if reading.guesses {
        guess::give_types(&mut header, reading.mark)?;
    }
    let keys = header.columns.iter().map(|(_, column)| Value::string(&column.name)).collect::<Outcome<Vec<_>>>()?;
    let (layout, cells) = (Layout::of(runtime, &keys)?, Cells::new(&header, reading));
    let (mut values, mut last) = (Vec::new(), None);
    let rows = each_row(header.body, |row| {
        check_width(&header, row)?;
        last = Some(row.source.at);
        for (index, column) in &header.columns {
            values.push(cells.value(row, *index, column)?);
        }
        layout.fill(runtime, &keys, values.drain(..))
    })?;
    let is_typed = reading.guesses || reading.columns.is_some();
    match last.filter(|_| is_typed && reading.footer_rows.is_none()) {
        Some(at) => check_not_totals(Source { at, ..header.body }).map(|()| rows),
        None => Ok(rows),
    }
}

fn each_row(source: Source<'_>, mut convert: impl FnMut(Row<'_>) -> Outcome) -> Outcome {
    let (mut rows, mut all) = (source.rows(), Value::empty_array()?);
    while let Some(row) = rows.next()? {
        all.push(convert(row)?)?;
    }
    Ok(all)
}

/// A row of another width has its cells under the wrong names, or is a footer, or was cut short.
fn check_width(header: &Header<'_>, row: Row<'_>) -> Outcome<()> {
    let (count, mend) = match row.len() {
        count if count < header.width => (count, "complete the row, or leave out last rows with the option `Footer`"),
        count if count == header.width || row.width() <= header.width => return Ok(()),
        _ => (row.width(), "quote a cell that holds the separator, or pass over a title with the option `Skip`"),
    };
    let (line, width, plural) = (header.place.line(), header.width, if count == 1 { "" } else { "s" });
    Err(row
        .source
        .fault(format_args!("it has {count} cell{plural}, but the header on line {line} has {width}; {mend}")))
}

/// The text without its last rows.
fn without_footer(source: Source<'_>, count: usize) -> Outcome<Source<'_>> {
    let (mut rows, mut last) = (source.rows(), VecDeque::new());
    while let Some(row) = rows.next()? {
        last.push_back(row.source.at);
        last.drain(..last.len().saturating_sub(count));
    }
    Ok(Source { text: &source.text[..last.front().copied().unwrap_or(source.text.len())], ..source })
}

/// A last row of totals would be counted twice by whoever sums the table.
fn check_not_totals(last: Source<'_>) -> Outcome<()> {
    let is_label =
        |cell: &str| ["total", "totals", "grand total", "sum"].iter().any(|it| it.eq_ignore_ascii_case(cell));
    if last.rows().next()?.is_some_and(|row| is_label(row.cell(0).trim().trim_end_matches(':'))) {
        return Err(
            last.fault("it looks like totals; leave it out with the option `Footer: 1`, or keep it with `Footer: 0`")
        );
    }
    Ok(())
}
