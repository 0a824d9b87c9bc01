//! Checks and hashes the short texts of a unit eight bytes at a time.
//!
//! A start meets each name once, so a loop over its bytes would cost a mispredicted branch or several.

use argot_syntax::names::fold;

const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; 8]);
/// Setting these gives both cases of an ASCII letter one value, and confuses no other two characters of names.
const CASE_BITS: u64 = u64::from_ne_bytes([0x20; 8]);

/// A hash that all spellings of a name share. Units store it, so it is part of their format.
#[inline]
pub fn name_hash(name: &str, seed: u64) -> u64 {
    let hash = |bytes: &[u8], blur: u64| {
        fold_words(bytes, (seed ^ bytes.len() as u64, 0), |(hash, bits), word| {
            let product = u128::from(hash ^ (word | blur)) * u128::from(seed | 1);
            (product as u64 ^ (product >> 64) as u64, bits | word)
        })
    };
    match hash(name.as_bytes(), CASE_BITS) {
        (hash, bits) if bits & HIGH_BITS == 0 => hash,
        _ => {
            let folded = fold(name);
            hash(folded.as_bytes(), if folded.is_ascii() { CASE_BITS } else { 0 }).0
        }
    }
}

pub fn same_name(a: &str, b: &str) -> bool {
    a == b || if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold(a) == fold(b) }
}

#[inline]
#[allow(unsafe_code)]
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    if fold_words(bytes, 0, |bits, word| bits | word) & HIGH_BITS != 0 {
        return str::from_utf8(bytes).ok();
    }
    // SAFETY: ASCII is UTF-8.
    Some(unsafe { str::from_utf8_unchecked(bytes) })
}

/// Every byte is in some word. The last word overlaps the one before it.
#[inline(always)]
fn fold_words<T>(bytes: &[u8], start: T, mut step: impl FnMut(T, u64) -> T) -> T {
    let Some(last) = bytes.last_chunk() else {
        return step(start, bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)));
    };
    let whole = bytes[..bytes.len() - 1].as_chunks().0.iter();
    let folded = whole.fold(start, |folded, word| step(folded, u64::from_le_bytes(*word)));
    step(folded, u64::from_le_bytes(*last))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEED: u64 = 0x2545_F491_4F6C_DD1D;

    #[test]
    fn spellings_of_one_name_share_a_hash() {
        for (a, b) in [("X", "x"), ("Spot Price_2", "SPOT PRICE_2"), ("Straße", "STRASSE"), ("Été Long", "éTÉ long")]
        {
            assert!(same_name(a, b) && name_hash(a, SEED) == name_hash(b, SEED), "{a}");
        }
    }

    #[test]
    fn every_byte_counts() {
        for length in 1..30 {
            let plain = "a".repeat(length);
            for at in 0..length {
                let mut bytes = plain.clone().into_bytes();
                bytes[at] = b'b';
                let other = as_text(&bytes).unwrap();
                assert!(!same_name(other, &plain) && name_hash(other, SEED) != name_hash(&plain, SEED), "{other}");
                bytes[at] = 0xE9;
                assert_eq!(as_text(&bytes), None);
            }
        }
    }
}
