//! Places in a text, in the three ways that they are counted: bytes, the compiler's code points, and editors' UTF-16.

use std::ops::Range;

use argot_syntax::Span;

/// As editors count: from 0, and in UTF-16 units within a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub character: u32,
}

/// A text as it was given, with any line ends and any byte-order mark. A place that it lacks becomes the nearest one.
pub struct Lines {
    text: String,
    starts: Vec<usize>,
    /// The size of the text up to the end of each character that is not ASCII, by each measure. So no conversion walks
    /// a line, however long.
    wide: Vec<[usize; 3]>,
}

#[derive(Clone, Copy)]
enum Measure {
    Bytes,
    CodePoints,
    Utf16,
}

impl Lines {
    pub fn new(text: String) -> Lines {
        let mut starts = vec![0];
        if text.contains('\r') {
            let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
            starts.extend(ends.map(|(at, _)| at + 1));
        } else {
            starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        }
        let (mut wide, mut size) = (Vec::new(), [0; 3]);
        for character in (if text.is_ascii() { "" } else { &text }).chars() {
            size = [size[0] + character.len_utf8(), size[1] + 1, size[2] + character.len_utf16()];
            wide.extend((!character.is_ascii()).then_some(size));
        }
        Lines { text, starts, wide }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn offset(&self, position: Position) -> usize {
        self.advance(self.bounds(position.line as usize), position.character, Measure::Utf16)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_of(offset);
        Position { line: line as u32, character: self.distance(self.starts[line]..offset, Measure::Utf16) }
    }

    pub fn range(&self, span: Span) -> Range<Position> {
        let bytes = self.bytes(span);
        self.position(bytes.start)..self.position(bytes.end)
    }

    pub(crate) fn bytes(&self, span: Span) -> Range<usize> {
        let line = self.code(span.line);
        let start = self.advance(line.clone(), span.column.saturating_sub(1), Measure::CodePoints);
        start..self.advance(start..line.end, span.length, Measure::CodePoints)
    }

    pub(crate) fn quote(&self, span: Span) -> &str {
        &self.text[self.bytes(span)]
    }

    /// The empty span at an offset.
    pub(crate) fn span(&self, offset: usize) -> Span {
        let line = self.line_of(offset) as u32 + 1;
        Span {
            line,
            column: 1 + self.distance(self.code(line).start.min(offset)..offset, Measure::CodePoints),
            length: 0,
        }
    }

    /// A line as spans count it, without its end.
    pub(crate) fn line(&self, number: u32) -> &str {
        &self.text[self.code(number)]
    }

    /// The compiler does not see a byte-order mark.
    fn code(&self, number: u32) -> Range<usize> {
        let line = self.bounds(number.saturating_sub(1) as usize);
        if line.start == 0 && self.text.starts_with('\u{FEFF}') { '\u{FEFF}'.len_utf8()..line.end } else { line }
    }

    fn line_of(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset) - 1
    }

    fn bounds(&self, line: usize) -> Range<usize> {
        let [start, end] = [line, line + 1].map(|line| self.starts.get(line).copied().unwrap_or(self.text.len()));
        start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len()
    }

    fn advance(&self, within: Range<usize>, count: u32, measure: Measure) -> usize {
        let wanted = self.convert(within.start, Measure::Bytes, measure) + count as usize;
        self.convert(wanted, measure, Measure::Bytes).min(within.end)
    }

    fn distance(&self, bytes: Range<usize>, measure: Measure) -> u32 {
        (self.convert(bytes.end, Measure::Bytes, measure) - self.convert(bytes.start, Measure::Bytes, measure)) as u32
    }

    /// A place inside a character becomes that character's start.
    fn convert(&self, size: usize, from: Measure, to: Measure) -> usize {
        const POINTS: usize = Measure::CodePoints as usize;
        let passed = self.wide.partition_point(|it| it[from as usize] <= size);
        let base = passed.checked_sub(1).map_or([0; 3], |last| self.wide[last]);
        let ascii = self.wide.get(passed).map_or(usize::MAX, |next| next[POINTS] - 1 - base[POINTS]);
        base[to as usize] + (size - base[from as usize]).min(ascii)
    }
}
