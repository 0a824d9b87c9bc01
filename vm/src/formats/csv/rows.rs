//! Cuts text into rows and cells with `csv-core`, and passes over rows that are blank.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::limits::MAX_CSV_COLUMNS;
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::heap;

/// Where in a text to read, and how.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    /// The offset of the next row.
    pub at: usize,
    pub separator: u8,
}

pub struct Rows<'a> {
    pub source: Source<'a>,
    parser: Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// Its own place.
    pub source: Source<'a>,
    /// The cells, one after another and without their quotes.
    joined: &'a str,
    ends: &'a [usize],
}

impl<'a> Source<'a> {
    pub fn rows(self) -> Rows<'a> {
        let parser = ReaderBuilder::new().delimiter(self.separator).build();
        Rows { source: self, parser, bytes: vec![0; 1024], ends: vec![0; 64] }
    }

    /// Counts from 1. A line ends with LF, CRLF or CR.
    pub fn line(self) -> usize {
        let before = &self.text[..self.text.len() - self.text[self.at..].trim_start_matches(['\r', '\n']).len()];
        before.matches(['\r', '\n']).count() - before.matches("\r\n").count() + 1
    }

    #[cold]
    pub fn fault(self, message: impl std::fmt::Display) -> Fault {
        Fault::new(Kind::Value, format!("line {} of the CSV: {message}", self.line()))
    }
}

impl Rows<'_> {
    pub fn next(&mut self) -> Outcome<Option<Row<'_>>> {
        loop {
            heap::poll()?;
            let source = self.source;
            let Some(count) = self.parse()? else { return Ok(None) };
            let bytes = &self.bytes[..self.ends[count - 1]];
            if !bytes.trim_ascii().is_empty() {
                let joined = str::from_utf8(&self.bytes[..bytes.len()]).expect("only ASCII is taken out of the text");
                return Ok(Some(Row { source, joined, ends: &self.ends[..count] }));
            }
        }
    }

    /// Fills the buffers with one row, and gives the number of its cells.
    fn parse(&mut self) -> Outcome<Option<usize>> {
        let (start, mut length, mut count) = (self.source, 0, 0);
        // The parser would close an open quote at the end of the text. A line end is fed first, which tells the two apart.
        let mut last: &[u8] = b"\n";
        loop {
            let rest = &start.text.as_bytes()[self.source.at..];
            let input = if rest.is_empty() { last } else { rest };
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.bytes[length..], &mut self.ends[count..]);
            (length, count) = (length + written, count + ended);
            if rest.is_empty() {
                last = &last[read..]
            } else {
                self.source.at += read
            }
            match result {
                ReadRecordResult::Record if input.is_empty() => {
                    return Err(start.fault("a quote is never closed; a quote inside a cell is written twice"));
                }
                ReadRecordResult::Record => return Ok(Some(count)),
                ReadRecordResult::End => return Ok(None),
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => {
                    heap::admit(2 * length)?;
                    self.bytes.resize(2 * length, 0);
                }
                ReadRecordResult::OutputEndsFull if count >= MAX_CSV_COLUMNS => {
                    return Err(start.fault(format_args!("a row may have at most {MAX_CSV_COLUMNS} cells")));
                }
                ReadRecordResult::OutputEndsFull => self.ends.resize((2 * count).min(MAX_CSV_COLUMNS), 0),
            }
        }
    }
}

impl<'a> Row<'a> {
    pub fn len(self) -> usize {
        self.ends.len()
    }

    /// As `len`, without the blank cells at the end.
    pub fn width(self) -> usize {
        (0..self.len()).rfind(|index| !self.cell(*index).trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// It is empty past the end of the row.
    #[inline]
    pub fn cell(self, index: usize) -> &'a str {
        let Some(&end) = self.ends.get(index) else { return "" };
        &self.joined[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |index| self.cell(index))
    }
}
