//! The usual functions of Floats, and the normal distribution.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_1_SQRT_2, PI};

use argot_syntax::ast::Operator;

use super::Call;
use crate::library::decimal;
use crate::operations::compare;
use crate::runtime::Outcome;
use crate::value::Value;

builtins! {
    /// These take Ints or Floats, and give Floats unless they say otherwise. Angles are in radians. Overflow gives
    /// `Infinity`, and an argument outside the domain `NaN`, as IEEE 754 has it.
    "Maths":

    /// `Pi` is the Float nearest to π.
    "Pi" 0..=0 Constant(|| Value::float(PI));
    /// `Sqrt(X)` gives the square root.
    "Sqrt" as Sqrt 1..=1 Reads(|call| Ok(Value::float(call.number(0)?.sqrt())));
    /// `Cbrt(X)` gives the cube root.
    "Cbrt" 1..=1 OfFloat(libm::cbrt);
    /// `Hypot(X, Y)` gives `Sqrt(X * X + Y * Y)`, with no overflow on the way.
    "Hypot" 2..=2 OfFloats(libm::hypot);

    /// `Exp(X)` gives e to the power of X.
    "Exp" 1..=1 OfFloat(f64::exp);
    /// `Expm1(X)` gives `Exp(X) - 1`, accurately for a small X.
    "Expm1" 1..=1 OfFloat(libm::expm1);
    /// `Log(X)` gives the natural logarithm.
    "Log" 1..=1 OfFloat(f64::ln);
    /// `Log1p(X)` gives `Log(1 + X)`, accurately for a small X.
    "Log1p" 1..=1 OfFloat(libm::log1p);
    /// `Log2(X)` gives the logarithm to base 2.
    "Log2" 1..=1 OfFloat(libm::log2);
    /// `Log10(X)` gives the logarithm to base 10.
    "Log10" 1..=1 OfFloat(libm::log10);

    /// `Sin(X)` gives the sine.
    "Sin" 1..=1 OfFloat(f64::sin);
    /// `Cos(X)` gives the cosine.
    "Cos" 1..=1 OfFloat(f64::cos);
    /// `Tan(X)` gives the tangent.
    "Tan" 1..=1 OfFloat(libm::tan);
    /// `Asin(X)` inverts `Sin`.
    "Asin" 1..=1 OfFloat(libm::asin);
    /// `Acos(X)` inverts `Cos`.
    "Acos" 1..=1 OfFloat(libm::acos);
    /// `Atan(X)` inverts `Tan`.
    "Atan" 1..=1 OfFloat(libm::atan);
    /// `Atan2(Y, X)` gives the angle of a point, from -π to π.
    "Atan2" 2..=2 OfFloats(libm::atan2);
    /// `Sinh(X)` gives the hyperbolic sine.
    "Sinh" 1..=1 OfFloat(libm::sinh);
    /// `Cosh(X)` gives the hyperbolic cosine.
    "Cosh" 1..=1 OfFloat(libm::cosh);
    /// `Tanh(X)` gives the hyperbolic tangent.
    "Tanh" 1..=1 OfFloat(libm::tanh);
    /// `Asinh(X)` inverts `Sinh`.
    "Asinh" 1..=1 OfFloat(libm::asinh);
    /// `Acosh(X)` inverts `Cosh`.
    "Acosh" 1..=1 OfFloat(|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) });
    /// `Atanh(X)` inverts `Tanh`.
    "Atanh" 1..=1 OfFloat(libm::atanh);

    /// `Gamma(X)` gives the gamma function, which for a whole X is the factorial of X - 1.
    "Gamma" 1..=1 OfFloat(libm::tgamma);
    /// `Log Gamma(X)` gives `Log(Abs(Gamma(X)))`, with no overflow on the way.
    "Log Gamma" 1..=1 OfFloat(libm::lgamma);
    /// `Erf(X)` gives the error function.
    "Erf" 1..=1 OfFloat(libm::erf);
    /// `Erfc(X)` gives `1 - Erf(X)`, accurately for a large X.
    "Erfc" 1..=1 OfFloat(libm::erfc);
    /// `Normal PDF(X)` gives the density of the standard normal distribution.
    "Normal PDF" 1..=1 OfFloat(|x: f64| (-0.5 * x * x).exp() / (2.0 * PI).sqrt());
    /// `Normal CDF(X)` gives the chance that a standard normal draw is at most X, accurately far into the lower tail.
    "Normal CDF" 1..=1 OfFloat(|x: f64| 0.5 * libm::erfc(-x * FRAC_1_SQRT_2));
    /// `Normal Inverse CDF(P)` inverts `Normal CDF`, to about 15 digits. It gives the infinities for 0 and 1.
    "Normal Inverse CDF" 1..=1 OfFloat(normal_inverse);

    /// `Sign(X)` gives the Int -1, 0 or 1, for a Decimal too. NaN raises `Value`.
    "Sign" 1..=1 Reads(sign);
    /// `Clamp(X, Low, High)` gives Low if X is below it, High if X is above it, and else X. It takes whatever `<` does.
    "Clamp" 3..=3 Reads(clamp);
    /// `Is Finite(X)` is False for the infinities and NaN.
    "Is Finite" 1..=1 Reads(|call| Ok(Value::bool(decimal::exact(&call.arguments[0]).is_some() || call.number(0)?.is_finite())));
}

fn sign(call: Call<'_>) -> Outcome {
    let order = match decimal::exact(&call.arguments[0]) {
        Some(exact) => Some(exact.mantissa().cmp(&0)),
        None => call.number(0)?.partial_cmp(&0.0),
    };
    order.map(|order: Ordering| Value::int(order as i64)).ok_or_else(|| call.bad_value("cannot take NaN"))
}

fn clamp(call: Call<'_>) -> Outcome {
    let [x, low, high] = [0, 1, 2].map(|index| &call.arguments[index]);
    let holds = |a, operator, b| compare::test(call.runtime, operator, a, b);
    if !holds(low, Operator::LessOrEqual, high)? {
        return Err(call.bad_value("needs Low to be at most High"));
    }
    Ok(match (holds(x, Operator::Less, low)?, holds(x, Operator::Greater, high)?) {
        (true, _) => low.clone(),
        (_, true) => high.clone(),
        _ => x.clone(),
    })
}

/// Wichura's algorithm AS 241: one ratio of polynomials for the centre, and two for the tails.
fn normal_inverse(p: f64) -> f64 {
    let ratio = |[above, below]: &[[f64; 8]; 2], x: f64| {
        let at_x = |terms: &[f64; 8]| terms[1..].iter().fold(terms[0], |sum, term| sum * x + term);
        at_x(above) / at_x(below)
    };
    let offset = p - 0.5;
    if offset.abs() <= 0.425 {
        return offset * ratio(&CENTRE, 0.180625 - offset * offset);
    }
    let distance = match (-p.min(1.0 - p).ln()).sqrt() {
        f64::INFINITY => f64::INFINITY,
        depth if depth <= 5.0 => ratio(&NEAR_TAIL, depth - 1.6),
        depth => ratio(&FAR_TAIL, depth - 5.0),
    };
    distance.copysign(offset)
}

// The coefficients of numerator and denominator, from the highest power down.
#[rustfmt::skip]
const CENTRE: [[f64; 8]; 2] = [
    [2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
     13731.69376550946, 1971.5909503065513, 133.14166789178438, 3.3871328727963665],
    [5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
     5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0],
];
#[rustfmt::skip]
const NEAR_TAIL: [[f64; 8]; 2] = [
    [0.0007745450142783414, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
     3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835],
    [1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457, 0.14810397642748008,
     0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0],
];
#[rustfmt::skip]
const FAR_TAIL: [[f64; 8]; 2] = [
    [2.0103343992922881e-07, 2.7115555687434876e-05, 0.0012426609473880784, 0.026532189526576124,
     0.29656057182850487, 1.7848265399172913, 5.463784911164114, 6.657904643501103],
    [2.0442631033899397e-15, 1.421511758316446e-07, 1.8463183175100548e-05, 0.0007868691311456133,
     0.014875361290850615, 0.1369298809227358, 0.599832206555888, 1.0],
];
