//! Keeps text from becoming a formula in a spreadsheet, by a `'` before it. Reading takes that off again.

use super::numbers;

pub const GUARD: char = '\'';

/// Text that already looks guarded needs it too, or it would not read back as it was.
#[inline]
pub fn needs_guard(text: &str) -> bool {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphanumeric) {
        return false;
    }
    let start = text.trim_start_matches(|c: char| c == GUARD || (c.is_whitespace() && c != '\t' && c != '\r'));
    start.starts_with(['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠']) && !numbers::is_plain(text)
}

#[inline]
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix(GUARD).filter(|text| needs_guard(text)).unwrap_or(cell)
}
