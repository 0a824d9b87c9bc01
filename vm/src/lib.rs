//! The Argot language.
