//! The built-ins that make and round Decimals.

use rust_decimal::RoundingStrategy::{self, *};

use super::{Call, excerpt};
use crate::library::{Decimal, decimal};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::Value;

builtins! {
    /// A Decimal holds up to 28 digits exactly, and keeps its number of decimals: `Decimal("1.10") + 2` is `3.10`.
    ///
    /// - `+`, `-`, `*`, `%` and `**` (to an Int) take Decimals and Ints. They are exact, and raise `Overflow` rather than round.
    /// - `/` is exact if the quotient ends within 28 digits, and is otherwise rounded to 12 decimals.
    /// - Arithmetic or `<` with a Float raises `Type`: convert one side, to say which you mean.
    /// - `==` and keys go by exact value, so `Decimal("2.50")` equals `2.5`, but `Decimal("0.1")` does not equal `0.1`.
    ///
    /// These make and round them:
    "Decimals":

    /// `Decimal(X)` reads text such as `"-12.50"` or `"1e-4"`, or converts an Int, or takes the digits that a Float prints.
    /// `Decimal(X, Places)` gives just so many decimals, with halves away from zero.
    "Decimal" 1..=2 Reads(new);
    /// `Round To(X, Places, Mode = "half up")` rounds a Decimal, or the digits that a Float prints, to 0 to 28 decimals.
    /// The modes are `"half up"`, `"half down"`, `"half even"`, `"up"`, `"down"`, `"floor"` and `"ceiling"`; up is away from zero.
    "Round To" 2..=3 Reads(round_to);
}

const MODES: [(&str, RoundingStrategy); 7] = [
    ("half up", MidpointAwayFromZero),
    ("half down", MidpointTowardZero),
    ("half even", MidpointNearestEven),
    ("up", AwayFromZero),
    ("down", ToZero),
    ("floor", ToNegativeInfinity),
    ("ceiling", ToPositiveInfinity),
];

fn new(call: Call<'_>) -> Outcome {
    let (given, places) = (&call.arguments[0], call.optional(1, places)?);
    let number = match (decimal::exact(given), given.as_float()) {
        (Some(exact), _) => exact,
        (_, Some(float)) if !float.is_finite() => return Err(call.bad_value("cannot take NaN or an infinity")),
        (_, Some(float)) if places.is_some() => near(float).ok_or_else(decimal::too_many_digits)?,
        (_, Some(float)) => Decimal::from_str_exact(&float.to_string()).map_err(|_| decimal::too_many_digits())?,
        _ => parse(call.expect(0, "a number or a String", Value::as_str)?)?,
    };
    places.map_or_else(|| decimal::value(number), |places| with_places(number, places, MidpointAwayFromZero))
}

fn parse(text: &str) -> Outcome<Decimal> {
    let parsed = match text.split_once(['e', 'E']) {
        // The crate would round a long mantissa.
        Some((digits, _)) => Decimal::from_str_exact(digits).and_then(|_| Decimal::from_scientific(text)),
        None => Decimal::from_str_exact(text),
    };
    parsed.map_err(|_| {
        let mend = "write at most 28 digits and no separators, as in \"-1234.50\"";
        Fault::new(Kind::Value, format!("{} cannot be read as a Decimal; {mend}", excerpt(text)))
    })
}

/// The digits that a Float prints, as far as a Decimal has room for them.
fn near(float: f64) -> Option<Decimal> {
    float.to_string().parse().ok()
}

fn round_to(call: Call<'_>) -> Outcome {
    let (given, places) = (&call.arguments[0], places(call, 1)?);
    let name = call.optional(2, Call::str)?.unwrap_or(MODES[0].0);
    let Some(&(_, mode)) = MODES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
        let modes = MODES.map(|(name, _)| name);
        return Err(call.bad_value(format_args!("has no mode {}; the modes are {modes:?}", excerpt(name))));
    };
    if let Some(exact) = given.downcast() {
        return with_places(*exact, places, mode);
    }
    call.number(0)?;
    // An Int, and a Float too large for a Decimal, have no decimals to lose.
    let rounded = given.as_float().and_then(near).map(|it| it.round_dp_with_strategy(places, mode));
    Ok(rounded.map_or_else(|| given.clone(), |it| Value::float(decimal::to_float(it))))
}

fn places(call: Call<'_>, index: usize) -> Outcome<u32> {
    let places = call.int(index)?;
    let fitting = u32::try_from(places).ok().filter(|places| *places <= Decimal::MAX_SCALE);
    fitting.ok_or_else(|| call.bad_value(format_args!("gives 0 to {} decimals, not {places}", Decimal::MAX_SCALE)))
}

fn with_places(number: Decimal, places: u32, mode: RoundingStrategy) -> Outcome {
    let mut rounded = number.round_dp_with_strategy(places, mode);
    rounded.rescale(places);
    if rounded.scale() == places { decimal::value(rounded) } else { Err(decimal::too_many_digits()) }
}
