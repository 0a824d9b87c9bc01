//! The formatter's tests, as one executable.

mod properties;
mod scramble;
mod style;
