//! What a list of keys from a text becomes. It is worked out once, and then fills any number of rows or objects.

use argot_syntax::names::{fold, is_name, is_tidy};

use crate::limits::{MAX_PARSED_FIELDS, MAX_SHAPE_FIELDS};
use crate::runtime::{Outcome, Runtime};
use crate::value::Value;
use crate::value::shape::Shape;

pub enum Layout {
    Structure(&'static Shape),
    /// The Map from each folded name to its spelling, which all the dictionaries share.
    Dictionary(Value),
    Map,
}

impl Layout {
    /// A Structure, if that keeps every key apart and as it is spelled. The keys are Strings.
    pub fn of(runtime: &Runtime, keys: &[Value]) -> Outcome<Layout> {
        let texts = || keys.iter().filter_map(Value::as_str);
        if keys.len() > MAX_PARSED_FIELDS || !texts().all(|text| is_name(text) && is_tidy(text)) {
            return Ok(Layout::Map);
        }
        let mut spellings = Value::empty_map()?;
        for (text, key) in texts().zip(keys) {
            spellings.map_mut()?.insert(&Value::string(&fold(text))?, key.clone())?;
        }
        if spellings.map_mut()?.len() < keys.len() {
            return Ok(Layout::Map);
        }
        // Names last as long as the VM, so input may add only so many.
        let shapes = &runtime.shapes;
        let may_have_shape = shapes.has_room() || texts().all(|text| shapes.known_key(text).is_some());
        if keys.len() <= MAX_SHAPE_FIELDS
            && may_have_shape
            && let Some(shape) = shapes.derive(texts().map(|text| shapes.name(text)).collect::<Outcome<_>>()?)
        {
            return Ok(Layout::Structure(shape));
        }
        Ok(Layout::Dictionary(spellings))
    }

    /// `keys` are those that it was made of, and there is a value for each.
    #[inline]
    pub fn fill(&self, runtime: &Runtime, keys: &[Value], values: impl Iterator<Item = Value>) -> Outcome {
        match self {
            Layout::Structure(shape) => Value::record(shape, values),
            Layout::Dictionary(spellings) => {
                let folded = super::pairs(spellings).into_iter().flatten().map(|(folded, _)| folded);
                Value::record(runtime.shapes.dictionary(), [map_of(folded.zip(values))?, spellings.clone()])
            }
            Layout::Map => map_of(keys.iter().zip(values)),
        }
    }
}

fn map_of<'a>(mut entries: impl Iterator<Item = (&'a Value, Value)>) -> Outcome {
    entries.try_fold(Value::empty_map()?, |mut map, (key, value)| map.map_mut()?.insert(key, value).map(|()| map))
}
