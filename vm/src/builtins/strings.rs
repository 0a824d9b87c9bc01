//! The built-ins on Strings.

use super::{Call, padding, wrong_argument};
use crate::operations::{items, print};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::{Items, Tag, Value, View, string};

builtins! {
    /// Sizes and positions count code points, and letter case and white space follow Unicode.
    "Strings":

    /// `String(X)` gives the [printed form](language.md#printed-forms) of any value.
    "String" 1..=1 Reads(string);
    /// `Split(S, Separator)` gives the parts between separators, empty ones too.
    "Split" 2..=2 Reads(split);
    /// `Lines(S)` gives the lines without their ends, which are `\n` or `\r\n`. The last line needs none.
    "Lines" 1..=1 Reads(lines);
    /// `Join(Strings, Separator)` gives one String.
    "Join" 2..=2 Reads(join);
    /// `Upper(S)` gives the text in upper case.
    "Upper" 1..=1 Reads(|call| recased(call, str::make_ascii_uppercase, str::to_uppercase));
    /// `Lower(S)` gives the text in lower case.
    "Lower" 1..=1 Reads(|call| recased(call, str::make_ascii_lowercase, str::to_lowercase));
    /// `Trim(S)` removes white space from both ends.
    "Trim" 1..=1 Reads(trim);
    /// `Trim Left(S)` removes it from the start.
    "Trim Left" 1..=1 Reads(|call| Value::string(call.str(0)?.trim_start()));
    /// `Trim Right(S)` removes it from the end.
    "Trim Right" 1..=1 Reads(|call| Value::string(call.str(0)?.trim_end()));
    /// `Pad Left(S, Width, Fill = " ")` puts one character before S until it has that size. A longer S is unchanged.
    "Pad Left" 2..=3 Reads(|call| padding::pad(call, true));
    /// `Pad Right(S, Width, Fill = " ")` puts it after S.
    "Pad Right" 2..=3 Reads(|call| padding::pad(call, false));
    /// `Repeat(X, N)` joins N copies of a String or an Array.
    "Repeat" 2..=2 Reads(padding::repeat);
    /// `Replace(S, Old, New)` replaces every match, from the left.
    "Replace" 3..=3 Reads(replace);
    /// `Find(S, Part)` gives the position of the first match, or -1.
    "Find" 2..=2 Reads(find);
    /// `Starts With(S, Part)` tests the start.
    "Starts With" as StartsWith 2..=2 Reads(|call| Ok(Value::bool(call.str(0)?.starts_with(call.str(1)?))));
    /// `Ends With(S, Part)` tests the end.
    "Ends With" 2..=2 Reads(|call| Ok(Value::bool(call.str(0)?.ends_with(call.str(1)?))));
    /// `Code(S, I)` gives the code point at a position.
    "Code" as Code 2..=2 Reads(code);
    /// `Char(Code)` gives the String of one code point.
    "Char" as Char 1..=1 Reads(char);
}

fn string(call: Call<'_>) -> Outcome {
    let value = &call.arguments[0];
    match value.view() {
        View::String(_) => Ok(value.clone()),
        View::Int(int) => Value::string(itoa::Buffer::new().format(int)),
        View::Float(float) => Value::string(print::float(&mut ryu::Buffer::new(), float)),
        _ => {
            let mut text = String::new();
            print::bare(call.runtime, &mut text, value)?;
            Value::string(&text)
        }
    }
}

fn split(call: Call<'_>) -> Outcome {
    let (text, separator) = (call.text(0)?, pattern(call)?);
    let (whole, mut from) = (text.as_str(), 0);
    let mut parts = Value::array_with_room(Tag::Mixed, 8)?;
    text.for_each_match(
        separator,
        #[inline(always)]
        |at| parts.push(text.part(std::mem::replace(&mut from, at + separator.len())..at)?),
    )?;
    parts.push(text.part(from..whole.len())?)?;
    Ok(parts)
}

fn lines(call: Call<'_>) -> Outcome {
    let mut lines = Value::empty_array()?;
    for line in call.str(0)?.lines() {
        call.runtime.signals.poll()?;
        lines.push(Value::string(line)?)?;
    }
    Ok(lines)
}

fn join(call: Call<'_>) -> Outcome {
    let (parts, separator) = (call.items(0)?, call.text(1)?);
    match (parts.iter().find(|part| part.tag() != Tag::String), parts) {
        (Some(other), _) => Err(wrong_argument(call.name, "each item as a String", &other)),
        (_, Items::Mixed(parts)) => Value::joined_strings(parts, separator),
        _ => Value::string(""),
    }
}

/// `Upper` or `Lower`.
fn recased(call: Call<'_>, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Outcome {
    let text = call.text(0)?;
    if text.is_ascii() {
        return text.edited(ascii);
    }
    string::admit(text.as_str().len())?;
    Value::string(&unicode(text.as_str()))
}

fn trim(call: Call<'_>) -> Outcome {
    let text = call.text(0)?;
    let (whole, rest) = (text.as_str(), text.as_str().trim_start());
    let (start, length) = (whole.len() - rest.len(), rest.trim_end().len());
    if length == whole.len() { Ok(call.arguments[0].clone()) } else { text.part(start..start + length) }
}

fn replace(call: Call<'_>) -> Outcome {
    let (whole, _, new) = (call.text(0)?, call.str(1)?, call.str(2)?);
    let (old, mut from, mut text) = (pattern(call)?, 0, String::new());
    whole.for_each_match(old, |at| {
        print::push(&mut text, &whole.as_str()[std::mem::replace(&mut from, at + old.len())..at])?;
        print::push(&mut text, new)
    })?;
    if from == 0 {
        return Ok(call.arguments[0].clone());
    }
    print::push(&mut text, &whole.as_str()[from..])?;
    Value::string(&text)
}

fn find(call: Call<'_>) -> Outcome {
    let text = call.text(0)?;
    Ok(match memchr::memmem::find(text.as_str().as_bytes(), call.str(1)?.as_bytes()) {
        Some(at) if text.is_ascii() => Value::size(at),
        Some(at) => Value::size(text.as_str()[..at].chars().count()),
        None => Value::int(-1),
    })
}

fn code(call: Call<'_>) -> Outcome {
    let text = call.text(0)?;
    Ok(Value::int(text.char_at(items::position(&call.arguments[1], text.size())?).unwrap_or_default() as i64))
}

fn char(call: Call<'_>) -> Outcome {
    let code = call.int(0)?;
    let c = u32::try_from(code).ok().and_then(char::from_u32);
    call.runtime.character(c.ok_or_else(|| Fault::new(Kind::Value, format!("{code} is not the code of a character")))?)
}

fn pattern(call: Call<'_>) -> Outcome<&str> {
    let pattern = Some(call.str(1)?).filter(|pattern| !pattern.is_empty());
    pattern.ok_or_else(|| Fault::new(Kind::Value, format!("`{}` cannot look for an empty String", call.name)))
}
