//! The limits of the front end. They hold for every engine, and bound the stack that any pass over a tree needs.

/// The size of one script.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;
/// How deep brackets and blocks nest.
pub const MAX_BRACKET_DEPTH: usize = 200;
/// How deep an expression is, counting prefix, postfix and assignment operators too. Binary chains are flat.
pub const MAX_EXPRESSION_DEPTH: u16 = 700;
/// `&` stands only among this many first arguments or parameters, so that a mask with a receiver fits 32 bits.
pub const MAX_IN_OUT_POSITION: usize = 31;
/// The length of a script's path.
pub const MAX_PATH_BYTES: usize = 1024;
/// The length of one part of a path, which leaves room for an extension in a file name.
pub const MAX_PATH_PART_BYTES: usize = 240;
/// How many faults the lexer, and then the parser, mend in a half-written script before they leave the rest unread.
pub const MAX_MENDS: usize = 200;
/// How many errors one script reports.
pub const MAX_DIAGNOSTICS: usize = 20;
