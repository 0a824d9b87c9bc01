//! The library's own types of value, which are opaque: what their operators, fields and printed forms are. The
//! functions on them are built-ins. Compiled regular expressions are kept here too.

pub mod date;
pub mod decimal;
pub mod pattern;
pub mod random;
mod set;
pub mod time;

pub use jiff::ZonedDateTime as Time;
pub use jiff::civil::Date;
pub use rust_decimal::Decimal;

pub use self::set::Set;
