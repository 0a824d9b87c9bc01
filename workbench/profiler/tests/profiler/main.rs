//! Tests of the profiler and of coverage, on real runs.

mod files;
mod remarks;
mod runs;
mod stacks;
