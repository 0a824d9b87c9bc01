//! The fields of an object as the database holds them, which scripts, the server and the command line share.
//!
//! They are data and nothing else: there is no way to write a Func or a Type.

mod json;
mod store;

use argot_syntax::escape_controls;
pub use argot_syntax::names::is_name as is_field_name;
use argot_syntax::names::{fold, tidy};
use jiff::ZonedDateTime;
use jiff::civil::Date;
use rust_decimal::Decimal;

pub use self::json::time_text;
pub(crate) use self::json::{references, too_deep, too_large};
pub use self::store::{Filter, Found, Moment, Objects, Query, Read, StoreError, Version, Write};
use crate::limits::MAX_OBJECT_NAME_BYTES;
pub use crate::limits::{MAX_COMMIT_BYTES, MAX_COMMIT_OBJECTS, MAX_OBJECT_BYTES};

#[derive(Clone, Debug, PartialEq)]
pub enum Stored {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    Date(Date),
    Time(Box<ZonedDateTime>),
    Decimal(Decimal),
    Array(Vec<Stored>),
    Set(Vec<Stored>),
    Map(Vec<(Stored, Stored)>),
    Structure(Fields),
    /// The name of a Type, and the fields.
    Instance(Box<(String, Fields)>),
    /// The names of a Class and of one of its objects.
    Reference(Box<(String, String)>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, Stored)>);

pub const NO_KEY: &str = "objects are found by a single value, such as a String, a number, a Date or an object";

impl Fields {
    /// By the field's [`name_key`].
    pub fn get(&self, key: &str) -> Option<&Stored> {
        let is_it = |name: &str| if name.is_ascii() { name.eq_ignore_ascii_case(key) } else { fold(name) == key };
        self.0.iter().find(|(name, _)| is_it(name)).map(|(_, value)| value)
    }
}

impl Stored {
    /// A text that equal values share, and no others. Collections have none.
    pub fn key(&self) -> Option<String> {
        Some(match self {
            Stored::Null => "null".into(),
            Stored::Bool(value) => value.to_string(),
            Stored::Int(value) => value.to_string(),
            // Adding 0 turns -0.0 into 0.0.
            Stored::Float(value) if value.fract() == 0.0 => format!("{:.0}", value + 0.0),
            // These end within a Decimal's 28 places, so one may equal them.
            Stored::Float(value) if (value * f64::from(1 << 28)).fract() == 0.0 => {
                format!("{value:.28}").trim_end_matches('0').into()
            }
            Stored::Float(value) => format!("f{value:e}"),
            Stored::Decimal(value) => value.normalize().to_string(),
            Stored::String(text) => format!("s{text}"),
            Stored::Date(date) => format!("d{date}"),
            Stored::Time(time) => format!("t{}", time.timestamp()),
            Stored::Reference(names) => format!("r{}\0{}", name_key(&names.0), names.1),
            Stored::Array(_) | Stored::Set(_) | Stored::Map(_) | Stored::Structure(_) | Stored::Instance(_) => {
                return None;
            }
        })
    }
}

/// What all spellings of a Class's or a field's name share.
pub fn name_key(name: &str) -> String {
    fold(&tidy(name))
}

/// Whether something can be stored under this name. `whose` is "a Class" or "an object".
pub fn check_name(whose: &str, name: &str) -> Result<(), String> {
    let is_plain = !name.contains(char::is_control) && escape_controls(name) == name;
    if is_plain && !name.trim().is_empty() && name.len() <= MAX_OBJECT_NAME_BYTES {
        return Ok(());
    }
    Err(format!(
        "{:?} cannot be the name of {whose} that is stored; use 1 to {MAX_OBJECT_NAME_BYTES} bytes without control \
         characters",
        &name[..name.floor_char_boundary(60)]
    ))
}

pub fn commit_too_large() -> String {
    format!(
        "a commit holds at most {MAX_COMMIT_OBJECTS} objects and {} MiB; save them in parts",
        MAX_COMMIT_BYTES >> 20
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Stored {
        Stored::from_json(json.as_bytes()).unwrap()
    }

    #[test]
    fn equal_values_share_a_key_and_others_do_not() {
        let groups = [
            &["1", "1.0", r#"{"$decimal":"1.00"}"#][..],
            &["0", "-0.0", r#"{"$decimal":"-0.0"}"#],
            &["9007199254740993"],
            &["9007199254740992", "9007199254740992.0"],
            &[r#""1""#],
            &["null"],
            &[r#""null""#],
            &[r#"{"$decimal":"1.5"}"#, r#"{"$decimal":"1.50"}"#],
            &[r#"{"$ref":["Stock","A"]}"#, r#"{"$ref":["STOCK","A"]}"#],
            &[r#"{"$ref":["Stock","a"]}"#],
            &[r#"{"$time":"2024-06-01T12:00:00Z"}"#, r#"{"$time":"2024-06-01T13:00:00+01:00[Europe/London]"}"#],
        ];
        let all = groups.iter().enumerate().flat_map(|(group, texts)| texts.iter().map(move |text| (group, *text)));
        for (group, text) in all.clone() {
            for (other_group, other) in all.clone() {
                assert_eq!(read(text).key() == read(other).key(), group == other_group, "{text} and {other}");
            }
        }
    }

    #[test]
    fn every_float_keeps_its_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        let special = [0.0, -0.0, 1e300, 5e-324, 1e15, 1e19, f64::INFINITY, f64::NEG_INFINITY];
        for value in (0..20_000).map(|_| f64::from_bits(random.u64(..))).chain(special).filter(|it| !it.is_nan()) {
            let read = read(&Stored::Float(value).to_string());
            assert!(matches!(read, Stored::Float(read) if read.to_bits() == value.to_bits()), "{value:e}");
        }
    }
}
