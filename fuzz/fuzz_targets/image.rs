//! The binary for `argot_fuzz::image`.
#![cfg_attr(fuzzing, no_main)]

argot_fuzz::target!(argot_fuzz::image::run, argot_fuzz::mutate);
