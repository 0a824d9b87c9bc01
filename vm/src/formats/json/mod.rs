//! JSON, straight from text to values and back, with no tree in between. `serde_json` does the syntax.

mod read;
mod write;

pub use self::read::read;
pub use self::write::write;
