//! The native tier.

use std::io::Write;

use crate::interpreter::Window;
use crate::runtime::{Outcome, Runtime};
use crate::{Options, Statistics};

pub struct Tier {
    pub first_heat: i32,
}

pub struct Tiering;

impl Tier {
    pub fn new(_: &Options) -> Tier {
        Tier { first_heat: 1000 }
    }
    pub fn is_enabled(&self) -> bool {
        false
    }
    pub fn discard_all(&self) {}
    pub fn rest(&self) {}
    pub fn set_log(&self, _: Box<dyn Write>) {}
    pub fn statistics(&self) -> Statistics {
        Statistics::default()
    }
}

pub fn at_call(runtime: &Runtime, window: Window) -> Option<Outcome> {
    window.function.heat.set(1000);
    runtime.signals.poll().err().map(Err)
}

pub fn at_loop(runtime: &Runtime, window: Window, _: *const u8) -> Outcome<()> {
    window.function.heat.set(1000);
    runtime.signals.poll()
}
