//! Padding and repeating. Their rows stand with those of Strings.

use super::{Call, excerpt};
use crate::limits::MAX_STRING_BYTES;
use crate::operations::print;
use crate::runtime::Outcome;
use crate::value::{Value, heap, string};

/// `Pad Left` or `Pad Right`.
pub fn pad(call: Call<'_>, is_left: bool) -> Outcome {
    let (text, width, given) = (call.text(0)?, call.int(1)?, call.optional(2, Call::str)?.unwrap_or(" "));
    let not_one = |_| call.bad_value(format_args!("fills with one character, not {}", excerpt(given)));
    let (with, room) = (given.parse().map_err(not_one)?, (width.max(0) as usize).saturating_sub(text.size()));
    let mut out = String::new();
    fill(&mut out, with, if is_left { room } else { 0 })?;
    print::push(&mut out, text.as_str())?;
    fill(&mut out, with, if is_left { 0 } else { room })?;
    Value::string(&out)
}

pub fn repeat(call: Call<'_>) -> Outcome {
    if let Some(text) = call.arguments[0].as_str() {
        return Value::string(&repeated(text, call.count(1)?)?);
    }
    let (items, count) = (call.expect(0, "a String or an Array", Value::as_items)?, call.count(1)?);
    let mut array =
        Value::array_with_room(items.tag(), items.len().checked_mul(count).ok_or_else(heap::out_of_memory)?)?;
    for _ in (0..count).take_while(|_| items.len() > 0) {
        call.runtime.signals.poll()?;
        array.extend(items)?;
    }
    Ok(array)
}

/// Appends a character so many times.
pub fn fill(out: &mut String, with: char, count: usize) -> Outcome<()> {
    match with {
        _ if count == 0 => Ok(()),
        ' ' if let Some(spaces) = "                                ".get(..count) => print::push(out, spaces),
        _ => print::push(out, &repeated(with.encode_utf8(&mut [0; 4]), count)?),
    }
}

fn repeated(text: &str, count: usize) -> Outcome<String> {
    string::admit(text.len().saturating_mul(count).min(MAX_STRING_BYTES + 1))?;
    Ok(text.repeat(count))
}
