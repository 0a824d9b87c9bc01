//! The built-ins that draw random numbers.

use super::{Call, wrong_argument};
use crate::library::random::Source;
use crate::runtime::Outcome;
use crate::value::Value;
use crate::value::array::ItemsMut;

builtins! {
    /// A source is a value, so a copy repeats its numbers, and each draw takes it in-out. A seed gives the same numbers on
    /// every engine and machine. They are not fit for secrets.
    ///
    /// ```text
    /// R = Random(42);
    /// Spot *= Exp(Drift + Spread * Normal(&R));
    /// ```
    "Random numbers":

    /// `Random(Seed, Stream = 0)` makes a source from Ints. The streams of a seed are independent: give one to each path
    /// or batch, and the results do not depend on the order in which those are run.
    "Random" 1..=2 Reads(|call| Value::opaque(Source::new(call.int(0)?, call.optional(1, Call::int)?.unwrap_or(0))));
    /// `Uniform(&R)` draws a Float between 0 and 1, and never either.
    "Uniform" 1..=1 Draw(Source::uniform);
    /// `Normal(&R)` draws from the standard normal distribution.
    "Normal" 1..=1 Draw(Source::normal);
    /// `Uniforms(&R, N)` gives an Array of what N calls of `Uniform` would.
    "Uniforms" 2..=2 Changes(|source, call| many(source, call, Source::uniform));
    /// `Normals(&R, N)` gives an Array of what N calls of `Normal` would.
    "Normals" 2..=2 Changes(|source, call| many(source, call, Source::normal));
    /// `Random Int(&R, From, To)` draws an Int from From, without To.
    "Random Int" 3..=3 Changes(random_int);
    /// `Shuffle(&R, A)` gives the items of an Array in a random order.
    "Shuffle" 2..=2 Changes(shuffle);
}

#[inline(always)]
fn source_in<'a>(value: &'a mut Value, call: Call<'_>) -> Outcome<&'a mut Source> {
    if value.downcast::<Source>().is_none() {
        return Err(wrong_argument(call.name, "a source from `Random(Seed)`", value));
    }
    Ok(value.downcast_mut()?.expect("the value is a source"))
}

#[inline(always)]
fn many(source: &mut Value, call: Call<'_>, draw: impl Fn(&mut Source) -> f64) -> Outcome {
    let source = source_in(source, call)?;
    let mut array = Value::filled_array(call.count(0)?, &Value::float(0.0))?;
    if let ItemsMut::Floats(items) = array.items_mut()? {
        for part in items.chunks_mut(1 << 16) {
            call.runtime.signals.poll()?;
            part.fill_with(|| draw(source));
        }
    }
    Ok(array)
}

fn random_int(source: &mut Value, call: Call<'_>) -> Outcome {
    let (source, from, to) = (source_in(source, call)?, call.int(0)?, call.int(1)?);
    if from >= to {
        return Err(call.bad_value(format_args!("has no Int to draw from {from} up to {to}, which is left out")));
    }
    Ok(Value::int(from.wrapping_add_unsigned(source.below(to.abs_diff(from)))))
}

fn shuffle(source: &mut Value, call: Call<'_>) -> Outcome {
    let (source, mut array) = (source_in(source, call)?, call.items(0)?.copy(0)?);
    let (length, mut items) = (call.items(0)?.len(), array.items_mut()?);
    for last in (1..length).rev() {
        call.runtime.signals.poll()?;
        items.swap(last, source.below(last as u64 + 1) as usize);
    }
    Ok(array)
}
