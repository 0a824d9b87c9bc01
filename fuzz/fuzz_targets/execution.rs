//! The binary for `argot_fuzz::execution`.
#![cfg_attr(fuzzing, no_main)]

argot_fuzz::target!(argot_fuzz::execution::run, argot_fuzz::mutate);
