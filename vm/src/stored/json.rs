//! Stored values as JSON, which is their form on disk, on the wire and in exports.
//!
//! What JSON lacks is an object with one key that starts with `$`, as no field's name does.

use std::collections::HashSet;
use std::fmt::{self, Display};

use argot_syntax::names::{fold, is_name, is_tidy, tidy};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{OffsetConflict, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use rust_decimal::Decimal;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::{Fields, Stored, check_name};
use crate::limits::{MAX_OBJECT_BYTES, MAX_OBJECT_DEPTH};

impl Stored {
    pub fn from_json(json: &[u8]) -> Result<Stored, String> {
        serde_json::from_slice(json).map_err(|error| error.to_string())
    }

    fn depth(&self) -> usize {
        let deepest = match self {
            Stored::Array(items) | Stored::Set(items) => items.iter().map(Stored::depth).max(),
            Stored::Map(entries) => entries.iter().map(|(key, value)| key.depth().max(value.depth())).max(),
            Stored::Structure(fields) => Some(fields.depth()),
            Stored::Instance(instance) => Some(instance.1.depth()),
            _ => return 0,
        };
        1 + deepest.unwrap_or(0)
    }
}

impl Fields {
    pub fn from_json(json: &[u8]) -> Result<Fields, String> {
        Stored::from_json(json)?.try_into()
    }

    /// Refuses what is too large or too deep to be stored.
    pub fn to_json(&self) -> Result<Vec<u8>, String> {
        if self.depth() > MAX_OBJECT_DEPTH {
            return Err(too_deep());
        }
        let json = serde_json::to_vec(self).map_err(|error| error.to_string())?;
        if json.len() > MAX_OBJECT_BYTES { Err(too_large()) } else { Ok(json) }
    }

    fn depth(&self) -> usize {
        self.0.iter().map(|(_, value)| value.depth()).max().unwrap_or(0)
    }
}

/// The objects that fields refer to, found without reading the rest. In a String, the quotes would be escaped.
pub fn references(json: &[u8]) -> impl Iterator<Item = (String, String)> {
    const START: &[u8] = br#"{"$ref":"#;
    memchr::memmem::find_iter(json, START).filter_map(|at| {
        Deserialize::deserialize(&mut serde_json::Deserializer::from_slice(&json[at + START.len()..])).ok()
    })
}

pub fn too_deep() -> String {
    format!("a stored field nests at most {MAX_OBJECT_DEPTH} deep; make objects of its parts")
}

pub fn too_large() -> String {
    format!("a stored object has at most {} MiB; divide it into several", MAX_OBJECT_BYTES >> 20)
}

impl TryFrom<Stored> for Fields {
    type Error = String;

    fn try_from(value: Stored) -> Result<Fields, String> {
        match value {
            Stored::Structure(fields) => Ok(fields),
            _ => Err("fields are a JSON object whose keys are names, such as \"Is Call\"".into()),
        }
    }
}

/// As JSON.
impl Display for Stored {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Serialize for Stored {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        fn tagged<S: Serializer>(to: S, tag: &str, value: impl Serialize) -> Result<S::Ok, S::Error> {
            to.collect_map([(tag, value)])
        }
        match self {
            Stored::Null => to.serialize_unit(),
            Stored::Bool(value) => value.serialize(to),
            Stored::Int(value) => value.serialize(to),
            Stored::Float(value) if value.is_finite() => value.serialize(to),
            Stored::Float(value) => tagged(to, "$float", value.to_string().replace("inf", "Infinity")),
            Stored::String(text) => text.serialize(to),
            Stored::Date(date) => tagged(to, "$date", date.to_string()),
            Stored::Time(time) => tagged(to, "$time", time_text(time)),
            Stored::Decimal(value) => tagged(to, "$decimal", value.to_string()),
            Stored::Array(items) => items.serialize(to),
            Stored::Set(items) => tagged(to, "$set", items),
            Stored::Map(entries) => tagged(to, "$map", entries),
            Stored::Structure(fields) => fields.serialize(to),
            Stored::Instance(instance) => tagged(to, "$instance", instance),
            Stored::Reference(names) => tagged(to, "$ref", names),
        }
    }
}

impl<'de> Deserialize<'de> for Stored {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Stored, D::Error> {
        from.deserialize_any(Reader)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Stored;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Stored, E> {
        Ok(Stored::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Stored, E> {
        Ok(Stored::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Stored, E> {
        Ok(Stored::Int(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Stored, E> {
        value.try_into().map(Stored::Int).map_err(|_| E::custom(format!("{value} is too large for an Int; quote it")))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Stored, E> {
        Ok(Stored::Float(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Stored, E> {
        Ok(Stored::String(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Stored, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Stored::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Stored, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if entries.is_empty() && key.starts_with('$') {
                let value = read_tagged(&key, &mut map)?;
                return match map.next_key::<String>()? {
                    None => Ok(value),
                    Some(_) => Err(de::Error::custom(format!("{key} must be its object's only key"))),
                };
            }
            entries.push((key, map.next_value()?));
        }
        structure_or_map(entries).map_err(de::Error::custom)
    }
}

fn read_tagged<'de, A: MapAccess<'de>>(tag: &str, map: &mut A) -> Result<Stored, A::Error> {
    fn parsed<T, E: Display>(text: String, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, String> {
        parse(&text).map_err(|why| format!("{:?} cannot be read ({why})", &text[..text.floor_char_boundary(60)]))
    }
    let value = match tag {
        "$float" => parsed(map.next_value()?, str::parse).map(Stored::Float),
        "$date" => parsed(map.next_value()?, str::parse).map(Stored::Date),
        "$time" => parsed(map.next_value()?, read_time).map(|time| Stored::Time(time.into())),
        "$decimal" => parsed(map.next_value()?, Decimal::from_str_exact).map(Stored::Decimal),
        "$set" => map
            .next_value()
            .map(|items: Vec<Stored>| items.iter().try_for_each(check_key).map(|()| items))?
            .map(Stored::Set),
        "$map" => {
            let entries: Vec<(Stored, Stored)> = map.next_value()?;
            entries.iter().try_for_each(|(key, _)| check_key(key)).map(|()| Stored::Map(entries))
        }
        "$instance" => {
            let (name, fields): (String, Stored) = map.next_value()?;
            fields.try_into().map(|fields| Stored::Instance((name, fields).into()))
        }
        "$ref" => {
            let names: (String, String) = map.next_value()?;
            check_name("a Class", &names.0)
                .and(check_name("an object", &names.1))
                .map(|()| Stored::Reference(names.into()))
        }
        _ => Err("the tags are $date, $time, $decimal, $float, $set, $map, $instance and $ref".into()),
    };
    value.map_err(|why| de::Error::custom(format!("{}: {why}", &tag[..tag.floor_char_boundary(60)])))
}

/// An offset is written to the minute, so a Time whose offset has seconds is written in UTC, with its zone.
pub fn time_text(time: &ZonedDateTime) -> String {
    let text = time.to_string();
    match text.find('[') {
        Some(zone) if time.offset().seconds() % 60 != 0 => format!("{}{}", time.timestamp(), &text[zone..]),
        _ => text,
    }
}

/// The instant holds, should the zone's rules have changed since it was written.
fn read_time(text: &str) -> Result<ZonedDateTime, jiff::Error> {
    if text.ends_with(']') {
        return DateTimeParser::new().offset_conflict(OffsetConflict::AlwaysOffset).parse_zoned_datetime(text);
    }
    text.parse().map(|instant: Timestamp| instant.to_zoned_datetime(TimeZone::UTC))
}

/// What no script could load must not be stored.
fn check_key(key: &Stored) -> Result<(), String> {
    match key {
        Stored::Array(items) => items.iter().try_for_each(check_key),
        Stored::Float(value) if value.is_nan() => Err("NaN cannot be a key".into()),
        _ => key.key().map(drop).ok_or_else(|| "a key is a single value, or an array of keys".into()),
    }
}

fn structure_or_map(mut entries: Vec<(String, Stored)>) -> Result<Stored, String> {
    if !entries.iter().all(|(key, _)| is_name(key)) {
        return Ok(Stored::Map(entries.into_iter().map(|(key, value)| (Stored::String(key), value)).collect()));
    }
    entries.iter_mut().filter(|(name, _)| !is_tidy(name)).for_each(|(name, _)| *name = tidy(name));
    match repeated(&entries) {
        Some(name) => Err(format!("the field {name} stands twice")),
        None => Ok(Stored::Structure(Fields(entries))),
    }
}

fn repeated(fields: &[(String, Stored)]) -> Option<&String> {
    /// Up to so many are compared in pairs, which needs no memory.
    const FEW: usize = 32;
    let mut names = fields.iter().map(|(name, _)| name);
    if fields.len() <= FEW && names.clone().all(|name| name.is_ascii()) {
        let follows_twin =
            |(at, name): &(usize, &String)| fields[..*at].iter().any(|it| it.0.eq_ignore_ascii_case(name));
        return names.enumerate().find(follows_twin).map(|(_, name)| name);
    }
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(fold(name)))
}
