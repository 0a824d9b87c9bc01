//! CSV as people and spreadsheets save it. What can be told from the text is; what is ambiguous is an error that names
//! the line and the option that settles it.

mod cells;
mod dates;
mod formulas;
mod guess;
mod header;
mod numbers;
mod read;
mod rows;
mod write;

pub use self::cells::CellType;
pub use self::dates::Order;
pub use self::numbers::Mark;
pub use self::read::read;
pub use self::write::write;

/// The options of `Parse CSV`.
pub struct Reading {
    /// The only columns that are wanted.
    pub columns: Option<Vec<Column>>,
    pub guesses: bool,
    pub separator: Option<u8>,
    pub has_header: bool,
    pub skipped_lines: usize,
    pub footer_rows: Option<usize>,
    pub trims: bool,
    pub mark: Option<Mark>,
    pub order: Option<Order>,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub of: CellType,
}

/// Why a cell has no value.
#[derive(Debug, PartialEq)]
enum Doubt {
    Malformed,
    /// It has two readings, and the rest of the text may tell which is meant.
    Ambiguous,
}
