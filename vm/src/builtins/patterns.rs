//! The built-ins on regular expressions.

use regex_automata::util::interpolate;

use super::{Call, excerpt};
use crate::library::pattern::{Found, Pattern, Wanted};
use crate::operations::fields::{self, Field};
use crate::operations::print;
use crate::runtime::{Fault, Outcome};
use crate::value::{Tag, Text, Value};

builtins! {
    /// A pattern is a String, best written between backticks: `` `(?<Year>\d{4})-(\d\d)` ``. It is compiled at its first use and
    /// kept. The syntax is Perl's, with Unicode classes and the flags `(?i)`, `(?m)`, `(?s)` and `(?x)`, but without look-around or
    /// back-references. So a search takes time in proportion to its text, and never explodes. Matches are found from the
    /// left, and do not overlap. A bad pattern, or one past the [limits](operations/limits.md#scripts), raises `Value`.
    "Regular expressions":

    /// `Regex Matches(S, Pattern)` tests for a match anywhere in S. Write `^` and `$` to test the whole.
    "Regex Matches" 2..=2 Reads(|call| first(call, Wanted::Presence, |_, _, _| Ok(Value::NULL)).map(|it| Value::bool(it.is_some())));
    /// `Regex Find(S, Pattern)` gives the first match, or Null.
    "Regex Find" 2..=2 Reads(|call| first(call, Wanted::Whole, whole).map(or_null));
    /// `Regex Find All(S, Pattern)` gives an Array of every match.
    "Regex Find All" 2..=2 Reads(|call| all(call, Wanted::Whole, whole));
    /// `Regex Groups(S, Pattern)` gives an Array of the first match and then its groups, or Null. A group that took no part is Null.
    "Regex Groups" 2..=2 Reads(|call| first(call, Wanted::Groups, groups).map(or_null));
    /// `Regex All Groups(S, Pattern)` gives an Array of those Arrays, for every match.
    "Regex All Groups" 2..=2 Reads(|call| all(call, Wanted::Groups, groups));
    /// `Regex Fields(S, Pattern)` gives a Structure of the first match's named groups, or Null.
    "Regex Fields" 2..=2 Reads(named_groups);
    /// `Regex Replace(S, Pattern, New)` replaces every match. In New, `$1`, `${1}` and `${Year}` are groups, and `$$` is a dollar.
    /// New may also be a Func, which takes the Array that `Regex Groups` would give, and gives a String.
    "Regex Replace" 3..=3 Reads(replace);
    /// `Regex Split(S, Pattern)` gives the parts between matches, empty ones too.
    "Regex Split" 2..=2 Reads(split);
    /// `Regex Escape(S)` gives a pattern that matches just S.
    "Regex Escape" 1..=1 Reads(escape);
}

/// A piece of a replacement: literal text, and the group that follows it.
type Piece = (String, Option<usize>);

#[inline(always)]
fn first(
    call: Call<'_>,
    wanted: Wanted,
    make: impl Fn(&Pattern, Text<'_>, Found<'_>) -> Outcome,
) -> Outcome<Option<Value>> {
    let (text, pattern, mut made) = (call.text(0)?, call.runtime.patterns.get(call.str(1)?)?, None);
    pattern.search(text.as_str(), wanted, 1, |found| make(&pattern, text, found).map(|it| made = Some(it)))?;
    Ok(made)
}

#[inline(always)]
fn all(call: Call<'_>, wanted: Wanted, make: impl Fn(&Pattern, Text<'_>, Found<'_>) -> Outcome) -> Outcome {
    let (text, pattern, mut made) = (call.text(0)?, call.runtime.patterns.get(call.str(1)?)?, Value::empty_array()?);
    pattern.search(text.as_str(), wanted, usize::MAX, |found| made.push(make(&pattern, text, found)?))?;
    Ok(made)
}

fn or_null(found: Option<Value>) -> Value {
    found.unwrap_or(Value::NULL)
}

fn group(text: Text<'_>, found: Found<'_>, index: usize) -> Outcome {
    found.group(index).map_or(Ok(Value::NULL), |range| text.part(range))
}

fn whole(_: &Pattern, text: Text<'_>, found: Found<'_>) -> Outcome {
    group(text, found, 0)
}

fn groups(pattern: &Pattern, text: Text<'_>, found: Found<'_>) -> Outcome {
    let mut array = Value::array_with_room(Tag::Mixed, pattern.group_count())?;
    (0..pattern.group_count()).try_for_each(|index| array.push(group(text, found, index)?))?;
    Ok(array)
}

fn named_groups(call: Call<'_>) -> Outcome {
    let runtime = call.runtime;
    let structure = |pattern: &Pattern, text: Text<'_>, found: Found<'_>| {
        let mut structure = Value::record(runtime.shapes.of_names([])?, [])?;
        for (index, name) in pattern.group_names() {
            let value = group(text, found, index)?;
            Field::with_text(runtime, name, |field| fields::store(runtime, &mut structure, field, value))?;
        }
        Ok(structure)
    };
    first(call, Wanted::Groups, structure).map(or_null)
}

fn split(call: Call<'_>) -> Outcome {
    let (text, pattern, mut from) = (call.text(0)?, call.runtime.patterns.get(call.str(1)?)?, 0);
    let mut parts = Value::array_with_room(Tag::Mixed, 8)?;
    pattern
        .search(text.as_str(), Wanted::Whole, usize::MAX, |found| parts.push(text.part(found.gap_from(&mut from))?))?;
    parts.push(text.part(from..text.as_str().len())?)?;
    Ok(parts)
}

fn replace(call: Call<'_>) -> Outcome {
    let (text, pattern, new) = (call.text(0)?, call.runtime.patterns.get(call.str(1)?)?, &call.arguments[2]);
    let pieces = match new.as_function() {
        Some(_) => None,
        None => Some(pieces(call, &pattern, call.expect(2, "a String or a Func", Value::as_str)?)?),
    };
    let is_plain = pieces.as_ref().is_some_and(|pieces| pieces.iter().all(|(_, group)| group.unwrap_or(0) == 0));
    let (whole, mut out, mut from) = (text.as_str(), String::new(), 0);
    pattern.search(whole, if is_plain { Wanted::Whole } else { Wanted::Groups }, usize::MAX, |found| {
        print::push(&mut out, &whole[found.gap_from(&mut from)])?;
        let Some(pieces) = &pieces else {
            let made = call.runtime.call(new, &mut [groups(&pattern, text, found)?], 0)?;
            let wrong = || Fault::wrong_type("the Func of `Regex Replace` must give a String", &made);
            return print::push(&mut out, made.as_str().ok_or_else(wrong)?);
        };
        pieces.iter().try_for_each(|(literal, group)| {
            print::push(&mut out, literal)?;
            print::push(&mut out, &whole[group.and_then(|index| found.group(index)).unwrap_or_default()])
        })
    })?;
    print::push(&mut out, &whole[from..])?;
    Value::string(&out)
}

/// Reads a replacement once. A group that the pattern lacks is an error, as it would silently vanish.
fn pieces(call: Call<'_>, pattern: &Pattern, new: &str) -> Outcome<Vec<Piece>> {
    crate::value::heap::admit(new.len() * size_of::<Piece>() / 2)?;
    let (mut pieces, mut last) = (Vec::<Piece>::new(), String::new());
    let index_of =
        |name: &str| pattern.group_names().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|it| it.0);
    let note = |index, literal: &mut String| pieces.push((std::mem::take(literal), Some(index)));
    interpolate::string(new, note, |name| index_of(name).or(Some(usize::MAX)), &mut last);
    if pieces.iter().any(|(_, group)| *group >= Some(pattern.group_count())) {
        let mend = "write `${1}` where a letter follows, and `$$` for a dollar";
        return Err(call.bad_value(format_args!("finds a group in {} that the pattern lacks; {mend}", excerpt(new))));
    }
    pieces.push((last, None));
    Ok(pieces)
}

fn escape(call: Call<'_>) -> Outcome {
    crate::value::heap::admit(2 * call.str(0)?.len())?;
    Value::string(&regex_syntax::escape(call.str(0)?))
}
