//! Measures scripts. A [`Profile`] tells where a run spent its time, from the VM's [sampler](argot_vm::sampler).

mod flame;
mod limits;
mod pprof;
mod profile;
mod remarks;
mod tables;

pub use profile::Profile;
pub use remarks::{Remark, Topic};
pub use tables::Row;
