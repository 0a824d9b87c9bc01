//! Measures scripts. A [`Profile`] tells where a run spent its time, from the VM's [sampler](argot_vm::sampler).
//! [`Coverage`] tells which lines and functions the tests ran.

mod coverage;
mod flame;
mod limits;
mod pprof;
mod profile;
mod remarks;
mod tables;

pub use coverage::{Coverage, Covered, Tally};
pub use profile::Profile;
pub use remarks::{Remark, Topic};
pub use tables::Row;
