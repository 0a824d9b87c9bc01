//! The binary for `argot_fuzz::parser`.
#![cfg_attr(fuzzing, no_main)]

argot_fuzz::target!(argot_fuzz::parser::run);
