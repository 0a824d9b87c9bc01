//! The binary for `argot_fuzz::records`.
#![cfg_attr(fuzzing, no_main)]

argot_fuzz::target!(argot_fuzz::records::run);
