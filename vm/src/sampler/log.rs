//! The samples of one thread, in memory that is reserved once, as a signal's handler cannot allocate.
//!
//! When it is full, every other sample gives its time to its neighbour and the rate is halved. So a run of any length
//! fits, and all parts of it are sampled alike.

use std::time::Duration;

use super::walk::Spot;
use crate::limits::{MAX_SAMPLED_CALLS, MAX_SAMPLED_DEPTH, MAX_SAMPLES, SAMPLED_CALLS_PER_TICK};

pub struct Log<T = Spot> {
    samples: Vec<Sample>,
    /// The stacks of the samples, one after another.
    spots: Vec<T>,
    last_tick: Duration,
    /// The ticks from one sample to the next, and those that are still to pass.
    stride: usize,
    idle_ticks: usize,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub time: Duration,
    /// What `Session::caller` held.
    pub caller: usize,
    depth: usize,
}

impl<T: Copy> Log<T> {
    pub fn new(now: Duration) -> Log<T> {
        let (samples, spots) = (Vec::with_capacity(MAX_SAMPLES), Vec::with_capacity(MAX_SAMPLED_CALLS));
        Log { samples, spots, last_tick: now, stride: 1, idle_ticks: 0 }
    }

    /// Charges the time since the last tick. `walk` appends at most `MAX_SAMPLED_DEPTH` items.
    pub fn tick(&mut self, now: Duration, caller: usize, walk: impl FnOnce(&mut Vec<T>)) {
        let time = now.saturating_sub(std::mem::replace(&mut self.last_tick, now));
        if let Some(last) = self.samples.last_mut().filter(|_| self.idle_ticks > 0) {
            last.time += time;
            self.idle_ticks -= 1;
            return;
        }
        while self.samples.len() == MAX_SAMPLES || self.spots.len() + MAX_SAMPLED_DEPTH > MAX_SAMPLED_CALLS {
            self.thin();
        }
        let first = self.spots.len();
        walk(&mut self.spots);
        let depth = self.spots.len() - first;
        self.samples.push(Sample { time, caller, depth });
        // A deep stack takes long to read, so it stands for more ticks.
        self.idle_ticks = (self.stride - 1).max(depth / SAMPLED_CALLS_PER_TICK);
    }

    /// Each with its stack, innermost first.
    pub fn samples(&self) -> impl Iterator<Item = (Sample, &[T])> {
        let mut rest = self.spots.as_slice();
        self.samples.iter().map_while(move |sample| Some((*sample, rest.split_off(..sample.depth)?)))
    }

    fn thin(&mut self) {
        let (mut from, mut to, count) = (0, 0, self.samples.len());
        for index in 0..count {
            let sample = self.samples[index];
            if index % 2 == 0 {
                self.spots.copy_within(from..from + sample.depth, to);
                self.samples[index / 2] = sample;
                to += sample.depth;
            } else {
                self.samples[index / 2].time += sample.time;
            }
            from += sample.depth;
        }
        self.samples.truncate(count.div_ceil(2));
        self.spots.truncate(to);
        self.stride *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_time_and_its_shares_in_the_same_memory() {
        let (mut log, mut random) = (Log::<u8>::new(Duration::ZERO), fastrand::Rng::with_seed(1));
        let (ticks, places) = (3 * MAX_SAMPLES as u64, (log.samples.as_ptr(), log.spots.as_ptr()));
        for tick in 1..=ticks {
            // The first 30% of the run are spent in one function, and the rest in another.
            let (function, depth) = (u8::from(tick * 10 > ticks * 3), random.usize(1..30));
            log.tick(Duration::from_millis(tick), 0, |spots| spots.extend(std::iter::repeat_n(function, depth)));
        }
        assert!(log.stride > 2 && (log.samples.as_ptr(), log.spots.as_ptr()) == places);
        let mut times_ms = [0; 2];
        for (sample, stack) in log.samples() {
            assert!(stack.iter().all(|function| *function == stack[0]));
            times_ms[usize::from(stack[0])] += sample.time.as_millis() as u64;
        }
        assert_eq!(times_ms[0] + times_ms[1], ticks);
        assert_eq!((times_ms[0] * 1000 + ticks / 2) / ticks, 300);
    }
}
