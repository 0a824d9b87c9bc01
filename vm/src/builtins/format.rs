//! `Format`, which interpolated strings call too: it reads a template, and writes each value as its spec says.

use jiff::fmt::strtime;

use super::{Call, excerpt, numbers, padding};
use crate::library::{Date, Decimal, Time, decimal};
use crate::limits::MAX_FIXED_DIGITS;
use crate::operations::print;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::Value;

builtins! {
    /// A place in a template, or in an [interpolated string](language.md#interpolation), may end with `:` and a spec. Its
    /// parts stand in this order, and each may be left out:
    ///
    /// | Part | Does | Example | Gives |
    /// | --- | --- | --- | --- |
    /// | `<`, `>` or `^`, after any fill | aligns left, right or in the middle. Numbers go right, and the rest left | `{:*^7}` | `**abc**` |
    /// | `+` or a space | stands before a number that is not negative | `{:+}` | `+5` |
    /// | `z` | drops the sign of a number that shows as zero | `{:z.2f}` | `0.00` |
    /// | `0` | fills with zeros after the sign | `{:05}` | `-0042` |
    /// | a width | the least number of code points; nothing is cut | `{:6}` | `    42` |
    /// | `,` or `_` | separates thousands | `{:,}` | `1,234,567` |
    /// | `.` and a precision | a number's decimals, rounded as by `Fixed`; or the most code points of anything else | `{:,.2}` | `1,234.50` |
    /// | `f`, `e` or `%` | fixed, with an exponent, or as a percentage; with 6 decimals unless it says | `{:.1%}` | `4.5%` |
    /// | `d`, `x` or `s` | an Int, an Int in hexadecimal, or any printed form as text | `{:x}` | `ff` |
    /// | a layout | for a Date or a Time, in place of the last three parts | `{:%d %b %Y}` | `29 Feb 2024` |
    ///
    /// A layout has the codes of C's `strftime`, in English: `%Y %m %d` (year, month, day), `%b %B` (the month's name), `%a %A`
    /// (the weekday's), `%H %M %S` (hour, minute, second), `%z %Z` (offset, zone) and more. `%-d` drops the padding.
    "Formatting":

    /// `Format(Template, ...)` puts the next value in place of each `{}`, and a value by position in place of `{0}`. `{{` and
    /// `}}` are braces. `Format("{:<8}{:>12,.2f}", Name, PV)` makes a row of a report.
    "Format" 1..=MANY Reads(format);
    // What `$"..."` calls. No script can spell this name, so none can hide it.
    "Format (literal)" 1..=MANY Reads(format);
}

const DEFAULT_PRECISION: usize = 6;

struct Spec<'a> {
    whole: &'a str,
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    hides_negative_zero: bool,
    pads_with_zeros: bool,
    width: usize,
    /// All that follows the width.
    layout: &'a str,
    separator: Option<char>,
    precision: Option<usize>,
    style: &'a str,
}

fn format(call: Call<'_>) -> Outcome {
    let (mut rest, values) = (call.str(0)?, &call.arguments[1..]);
    let (mut out, mut next, mut has_positions) = (String::with_capacity(64), 0, false);
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'{' | b'}')) {
        call.runtime.signals.poll()?;
        print::push(&mut out, &rest[..at])?;
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            print::push(&mut out, brace)?;
            rest = after;
            continue;
        }
        let lone = || bad(format!("the template has a lone `{brace}`; write `{brace}{brace}` for a brace"));
        let place;
        (place, rest) = split_once(after, b'}').filter(|_| brace == "{").ok_or_else(lone)?;
        let (position, spec) = split_once(place, b':').unwrap_or((place, ""));
        let named = |_| bad(format!("the place {} is no position; to name values, write `$\"...\"`", excerpt(place)));
        let index = if position.is_empty() { next } else { position.parse().map_err(named)? };
        (next, has_positions) = (next + usize::from(position.is_empty()), has_positions || !position.is_empty());
        let missing = || bad(format!("the template wants a value at position {index}, but fewer follow it"));
        Spec::parse(spec).write(call.runtime, &mut out, values.get(index).ok_or_else(missing)?)?;
    }
    if next < values.len() && !has_positions {
        return Err(bad("the template has fewer places than values; write `{}` for each".into()));
    }
    print::push(&mut out, rest)?;
    Value::string(&out)
}

impl<'a> Spec<'a> {
    fn parse(whole: &'a str) -> Spec<'a> {
        let (mut rest, aligns) = (whole, ['<', '>', '^']);
        let fill = whole.chars().next().filter(|first| whole[first.len_utf8()..].starts_with(aligns));
        rest = &rest[fill.map_or(0, char::len_utf8)..];
        let (align, sign) = (take(&mut rest, &aligns), take(&mut rest, &['+', ' ']));
        let (hides_negative_zero, pads_with_zeros) =
            (take(&mut rest, &['z']).is_some(), take(&mut rest, &['0']).is_some());
        let (width, layout) = (take_number(&mut rest).unwrap_or(0), rest);
        let separator = take(&mut rest, &[',', '_']);
        let mut after_point = rest.strip_prefix('.').unwrap_or_default();
        let precision = take_number(&mut after_point);
        let style = if precision.is_some() { after_point } else { rest };
        Spec {
            whole,
            fill,
            align,
            sign,
            hides_negative_zero,
            pads_with_zeros,
            width,
            layout,
            separator,
            precision,
            style,
        }
    }

    fn write(&self, runtime: &Runtime, out: &mut String, value: &Value) -> Outcome<()> {
        if self.whole.is_empty() {
            return print::bare(runtime, out, value);
        }
        let is_number = self.style != "s" && (value.as_float().is_some() || decimal::exact(value).is_some());
        let text = if is_number { self.number(runtime, value)? } else { self.other(runtime, value)? };
        let room = self.width.saturating_sub(text.chars().count());
        let (kept, before) = match self.align {
            None if self.pads_with_zeros => (usize::from(text.starts_with(['-', '+', ' '])), room),
            None if is_number => (0, room),
            Some('>') => (0, room),
            Some('^') => (0, room / 2),
            _ => (0, 0),
        };
        let fill = self.fill.unwrap_or(if self.pads_with_zeros { '0' } else { ' ' });
        print::push(out, &text[..kept])?;
        padding::fill(out, fill, before)?;
        print::push(out, &text[kept..])?;
        padding::fill(out, fill, room - before)
    }

    fn other(&self, runtime: &Runtime, value: &Value) -> Outcome<String> {
        if self.sign.is_some() || self.hides_negative_zero || self.pads_with_zeros {
            return Err(self.unsuited(value));
        }
        let date = value.downcast::<Date>().map(|date| strtime::BrokenDownTime::from(*date));
        if let Some(moment) = date.or_else(|| value.downcast::<Time>().map(Into::into))
            && self.layout.contains('%')
        {
            // A code of a few bytes can ask for a width of 255.
            crate::value::string::admit(self.layout.len() * 64)?;
            return moment
                .to_string(self.layout)
                .map_err(|why| bad(format!("the layout {} fails: {why}", excerpt(self.layout))));
        } else if self.separator.is_some() || !matches!(self.style, "" | "s") {
            return Err(self.unsuited(value));
        }
        let mut text = String::new();
        print::bare(runtime, &mut text, value)?;
        let end = self.precision.and_then(|most| text.char_indices().nth(most));
        text.truncate(end.map_or(text.len(), |(at, _)| at));
        Ok(text)
    }

    fn number(&self, runtime: &Runtime, value: &Value) -> Outcome<String> {
        let signed = self.digits(runtime, value)?;
        let digits = signed.trim_start_matches('-');
        let is_zero = || !digits.contains(|c: char| c.is_alphanumeric() && !matches!(c, '0' | 'e'));
        let is_negative = digits.len() < signed.len() && !(self.hides_negative_zero && is_zero());
        let mut text = String::with_capacity(2 * signed.len());
        text.extend(if is_negative { Some('-') } else { self.sign });
        let whole = digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len());
        let mut from = 0;
        if let Some(separator) = self.separator {
            for at in (whole % 3..whole).step_by(3).filter(|at| *at > 0) {
                text += &digits[std::mem::replace(&mut from, at)..at];
                text.push(separator);
            }
        }
        text += &digits[from..];
        text.extend((self.style == "%").then_some('%'));
        Ok(text)
    }

    /// A number's text, with no sign but `-` and no separators.
    fn digits(&self, runtime: &Runtime, value: &Value) -> Outcome<String> {
        let (exact, places) = (decimal::exact(value), self.precision.unwrap_or(DEFAULT_PRECISION));
        let float = value.as_number().or_else(|| exact.map(decimal::to_float)).unwrap_or_default();
        if places > MAX_FIXED_DIGITS as usize {
            return Err(bad(format!("a precision is at most {MAX_FIXED_DIGITS}")));
        }
        let fixed = |exact: Option<Decimal>, float| match exact {
            Some(exact) => decimal::fixed(exact, places),
            None => numbers::fixed_float(float, places, str::to_owned),
        };
        match (self.style, self.precision, value.as_int()) {
            ("" | "d", None, Some(int)) => Ok(itoa::Buffer::new().format(int).to_owned()),
            ("", None, _) => Ok(print::brief(runtime, value)),
            ("x", None, Some(int)) if self.separator.is_none() => {
                Ok(format!("{}{:x}", if int < 0 { "-" } else { "" }, int.unsigned_abs()))
            }
            ("e", ..) if float.is_finite() => Ok(format!("{float:.places$e}")),
            ("" | "f" | "e", ..) => Ok(fixed(exact, float)),
            ("%", ..) => {
                let hundredfold =
                    |it: Decimal| it.checked_mul(Decimal::ONE_HUNDRED).ok_or_else(decimal::too_many_digits);
                Ok(fixed(exact.map(hundredfold).transpose()?, float * 100.0))
            }
            _ => Err(self.unsuited(value)),
        }
    }

    #[cold]
    fn unsuited(&self, value: &Value) -> Fault {
        let mend = "write one such as `>12,.2f` for a number, `<12` for text or `%d %b %Y` for a Date";
        bad(format!("the spec {} does not suit {}; {mend}", excerpt(self.whole), value.described()))
    }
}

/// As `str::split_once`, whose searcher costs more to start than these few bytes do to read.
fn split_once(text: &str, mark: u8) -> Option<(&str, &str)> {
    text.bytes().position(|byte| byte == mark).map(|at| (&text[..at], &text[at + 1..]))
}

fn take(rest: &mut &str, among: &[char]) -> Option<char> {
    rest.chars().next().filter(|c| among.contains(c)).inspect(|_| *rest = &rest[1..])
}

/// A number too large to hold is as good as the largest, which nothing accepts.
fn take_number(rest: &mut &str) -> Option<usize> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

#[cold]
fn bad(message: String) -> Fault {
    Fault::new(Kind::Value, message)
}
