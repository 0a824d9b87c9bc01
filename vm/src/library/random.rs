//! Random sources: xoshiro256++, and the draws made from it.
//!
//! A seed's numbers are part of the language, as prices are reproduced from them. So the draws are written out here,
//! with a maths library that is the same everywhere, and a conformance script holds them.

use std::fmt;
use std::sync::LazyLock;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::operations::print;
use crate::runtime::{Outcome, Runtime};
use crate::value::Value;
use crate::value::opaque::Behaviour;
use crate::{Data, HostMethod, HostType};

#[derive(Clone, Debug, PartialEq)]
pub struct Source(Xoshiro256PlusPlus);

const LAYERS: usize = 256;
/// Where the normal curve's tail starts, and the area of each layer, for so many layers.
const TAIL: f64 = 3.654_152_885_361_009;
const LAYER_AREA: f64 = 0.004_928_673_233_974_655;

/// Marsaglia and Tsang's ziggurat: the half-width of each layer, from the base up. The base stands for the tail too.
static WIDTHS: LazyLock<Box<[f64; LAYERS + 1]>> = LazyLock::new(|| {
    let mut widths = Box::new([0.0; LAYERS + 1]);
    (widths[0], widths[1]) = (LAYER_AREA / bell(TAIL), TAIL);
    for layer in 2..LAYERS {
        let below = widths[layer - 1];
        widths[layer] = (-2.0 * libm::log(LAYER_AREA / below + bell(below))).sqrt();
    }
    widths
});

impl Source {
    pub fn new(seed: i64, stream: i64) -> Source {
        let both = (u128::from(stream as u64) << 64 | u128::from(seed as u64)).to_le_bytes();
        Source(Xoshiro256PlusPlus::seed_from_u64(xxhash_rust::xxh3::xxh3_64(&both)))
    }

    #[inline(always)]
    pub fn uniform(&mut self) -> f64 {
        fraction(self.0.next_u64())
    }

    #[inline(always)]
    pub fn normal(&mut self) -> f64 {
        let (widths, bits) = (&**WIDTHS, self.0.next_u64());
        let layer = bits as usize % LAYERS;
        let x = (2.0 * fraction(bits) - 1.0) * widths[layer];
        if x.abs() < widths[layer + 1] { x } else { self.normal_at_edge(layer, x) }
    }

    /// Each Int below a bound is equally likely: Lemire's method. The bound is not zero.
    pub fn below(&mut self, bound: u64) -> u64 {
        loop {
            let product = u128::from(self.0.next_u64()) * u128::from(bound);
            if product as u64 >= bound || product as u64 >= bound.wrapping_neg() % bound {
                return (product >> 64) as u64;
            }
        }
    }

    /// One draw in seventy lies where its layer may stand out from the curve.
    #[cold]
    #[inline(never)]
    fn normal_at_edge(&mut self, layer: usize, x: f64) -> f64 {
        if layer > 0 {
            let (bottom, top) = (bell(WIDTHS[layer]), bell(WIDTHS[layer + 1]));
            return if bottom + self.uniform() * (top - bottom) < bell(x) { x } else { self.normal() };
        }
        loop {
            let beyond = -libm::log(self.uniform()) / TAIL;
            if -2.0 * libm::log(self.uniform()) > beyond * beyond {
                return (TAIL + beyond).copysign(x);
            }
        }
    }
}

/// The middle of one of 2^52 equal parts of 0 to 1, chosen by the top bits.
#[inline(always)]
fn fraction(bits: u64) -> f64 {
    f64::from_bits(1f64.to_bits() | bits >> 12) - (1.0 - f64::EPSILON / 2.0)
}

fn bell(x: f64) -> f64 {
    libm::exp(-0.5 * x * x)
}

impl Behaviour for Source {
    fn type_name(&self) -> &'static str {
        Source::NAME
    }

    fn print(&self, _: &Runtime, out: &mut String, _: u32) -> Outcome<()> {
        print::push(out, &self.to_string())
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        Ok(other.downcast() == Some(self))
    }

    fn digest(&self) -> u64 {
        self.clone().uniform().to_bits()
    }

    fn export(&self) -> Option<Data> {
        Some(self.clone().into())
    }
}

/// This is how a source crosses to the embedder and to other threads.
impl HostType for Source {
    const NAME: &'static str = "Random";
    const METHODS: &'static [HostMethod<Self>] = &[];
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<Random>")
    }
}
