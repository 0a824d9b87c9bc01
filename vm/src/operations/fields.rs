//! Reading and changing the fields of Structures and instances, and finding methods.

use std::borrow::Cow;

use argot_syntax::names::{fold, is_name, is_tidy, nearest, tidy};

use crate::builtins::Builtin;
use crate::runtime::{Fault, Kind, Method, Outcome, Runtime};
use crate::value::shape::{Name, NameKey, Shape};
use crate::value::{Map, Record, Value};

/// A field as it is asked for: by a name in the script, or by a String.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    spelling: &'a str,
    /// `None` when no shape can have it.
    key: Option<NameKey>,
}

/// What `X.Name(...)` calls.
pub enum Member {
    /// It takes `X` first.
    Method(&'static Method),
    Field(Value),
    /// A method of an opaque value, which takes `X` first.
    Builtin(Builtin),
}

impl<'a> Field<'a> {
    pub fn named(name: &'a Name) -> Field<'a> {
        Field { spelling: name.as_str(), key: Some(name.key) }
    }

    /// Gives `use_it` the field that a String names.
    pub fn with_text<T>(runtime: &Runtime, text: &str, use_it: impl FnOnce(Field<'_>) -> T) -> T {
        let is_untidy = !is_tidy(text) && is_name(text);
        let spelling = if is_untidy { Cow::Owned(tidy(text)) } else { Cow::Borrowed(text) };
        use_it(Field { spelling: &spelling, key: runtime.shapes.known_key(&spelling) })
    }

    pub fn spelling(self) -> &'a str {
        self.spelling
    }

    pub fn key(self) -> Option<NameKey> {
        self.key
    }

    fn slot(self, record: Record<'_>) -> Option<usize> {
        record.shape().slot_of(self.key?)
    }

    fn folded(self) -> Outcome {
        Value::string(&fold(self.spelling))
    }
}

pub fn size(record: Record<'_>) -> usize {
    dictionary(record).map_or(record.slots().len(), |(values, _)| values.len())
}

/// The first field at or after a position: its position, its name and its value.
pub fn entry_from(record: Record<'_>, position: usize) -> Option<(usize, &Value, &Value)> {
    let Some((values, spellings)) = dictionary(record) else {
        return Some((position, &record.shape().fields.get(position)?.spelling, &record.slots()[position]));
    };
    let (position, key, value) = values.entry_from(position)?;
    Some((position, spellings.get(key).ok()??, value))
}

/// The name and value of each field.
pub fn entries(record: Record<'_>) -> impl Iterator<Item = (&Value, &Value)> {
    std::iter::successors(entry_from(record, 0), move |(position, ..)| entry_from(record, position + 1))
        .map(|(_, name, value)| (name, value))
}

pub fn find<'a>(record: Record<'a>, field: Field<'_>) -> Option<&'a Value> {
    match dictionary(record) {
        Some((values, _)) => values.get(&field.folded().ok()?).ok()?,
        None => Some(&record.slots()[field.slot(record)?]),
    }
}

pub fn find_text<'a>(runtime: &Runtime, record: Record<'a>, text: &str) -> Option<&'a Value> {
    Field::with_text(runtime, text, |field| find(record, field))
}

/// A field that lies in its holder, as those of an object do not.
fn get<'a>(base: &'a Value, field: Field<'_>) -> Outcome<&'a Value> {
    if base.as_object().is_some() {
        let mend = format!("write `Set(Object, \"{}\", Value)`", field.spelling);
        return Err(Fault::new(Kind::Type, format!("an object is changed only by `Set`; {mend}")));
    }
    find(record_of(base, field)?, field).ok_or_else(|| missing(base, field, "field"))
}

/// `base.field` as a value, which an opaque value computes and an object has in the graph.
pub fn read(base: &Value, field: Field<'_>) -> Outcome {
    match base.as_opaque() {
        Some(opaque) => opaque.field(field.spelling).unwrap_or_else(|| Err(missing(base, field, "field"))),
        None if let Some(object) = base.as_object() => object.read(object.field(field)?),
        None => get(base, field).cloned(),
    }
}

/// An existing field, to be changed.
pub fn enter<'a>(base: &'a mut Value, field: Field<'_>) -> Outcome<&'a mut Value> {
    get(base, field)?;
    match field.slot(record_of(base, field)?) {
        Some(slot) => Ok(&mut base.slots_mut()?[slot]),
        None => Ok(base.slots_mut()?[0].map_mut()?.get_mut(&field.folded()?)?.expect("`get` has found the field")),
    }
}

/// Sets a field, and adds it to a Structure that lacks it.
#[inline(always)]
pub fn store(runtime: &Runtime, base: &mut Value, field: Field<'_>, value: Value) -> Outcome<()> {
    let known = base.as_record().and_then(|record| record.shape().wider_by(field.spelling));
    match known {
        Some((wider, _)) => base.widen(wider, value),
        None => store_afresh(runtime, base, &field, value),
    }
}

fn store_afresh(runtime: &Runtime, base: &mut Value, field: &Field<'_>, value: Value) -> Outcome<()> {
    let record = record_of(base, *field)?;
    if find(record, *field).is_some() || record.shape().instance_of().is_some() {
        enter(base, *field)?.set(value);
        return Ok(());
    }
    match wider(runtime, record.shape(), *field)? {
        Some(wider) => base.widen(wider, value),
        None => add_to_dictionary(make_dictionary(runtime, base)?, field.spelling, value),
    }
}

/// The shape with one more field, unless the Structure has to be a dictionary.
fn wider(runtime: &Runtime, shape: &Shape, field: Field<'_>) -> Outcome<Option<&'static Shape>> {
    check_name(field.spelling)?;
    if shape.is_dictionary() || (field.key.is_none() && !runtime.shapes.has_room()) {
        return Ok(None);
    }
    let fields = shape.fields.iter().copied().chain([runtime.shapes.name(field.spelling)?]).collect();
    shape.last_wider.set(runtime.shapes.derive(fields));
    Ok(shape.last_wider.get())
}

pub fn remove(runtime: &Runtime, base: &mut Value, field: Field<'_>) -> Outcome {
    let record = record_of(base, field)?;
    if record.shape().instance_of().is_some() {
        return Err(Fault::wrong_type("a field can be removed only from a Structure", base));
    }
    let removed = get(base, field)?.clone();
    if let Some(slot) = field.slot(record) {
        let mut fields = record.shape().fields.clone();
        fields.remove(slot);
        if let Some(narrower) = runtime.shapes.derive(fields) {
            *base = Value::record(narrower, record.slots()[..slot].iter().chain(&record.slots()[slot + 1..]).cloned())?;
            return Ok(removed);
        }
    }
    for map in make_dictionary(runtime, base)? {
        map.map_mut()?.remove(&field.folded()?)?;
    }
    Ok(removed)
}

pub fn member(receiver: &Value, name: &Name) -> Outcome<Member> {
    let field = Field::named(name);
    if let Some(opaque) = receiver.as_opaque() {
        return opaque.method(name.as_str()).map(Member::Builtin).ok_or_else(|| missing(receiver, field, "method"));
    }
    let record = record_of(receiver, field)?;
    match record.shape().instance_of().and_then(|of| of.method(name.key)) {
        Some(method) => Ok(Member::Method(method)),
        None if let Some(object) = receiver.as_object() => {
            let held = object.field(field).map_err(|_| object.missing(field, "method or field"))?;
            object.read(held).map(Member::Field)
        }
        None => {
            find(record, field).cloned().map(Member::Field).ok_or_else(|| missing(receiver, field, "method or field"))
        }
    }
}

/// Calls `arguments[0].name(...)`, with the contract of [`Runtime::call`].
pub fn call_member(runtime: &Runtime, name: &Name, arguments: &mut [Value], in_out: u32) -> Outcome {
    match member(&arguments[0], name)? {
        Member::Method(method) => runtime.call(&method.get(), arguments, in_out),
        Member::Builtin(method) => {
            method.signature.check(|| method.name, arguments.len(), in_out)?;
            method.call(runtime, arguments)
        }
        Member::Field(callee) if in_out & 1 == 0 => runtime.call(&callee, &mut arguments[1..], in_out >> 1),
        Member::Field(callee) => {
            if let Some(function) = callee.as_function() {
                function.check_call(arguments.len() - 1, function.signature.in_out)?;
            }
            let message = format!("`{}` is a field and not a method, so its holder takes no `&`", name.as_str());
            Err(Fault::new(Kind::Type, message))
        }
    }
}

/// Refuses text that could not be written in a script as a name.
pub fn check_name(text: &str) -> Outcome<()> {
    if is_name(text) {
        return Ok(());
    }
    let shown: String = text.chars().take(60).collect();
    Err(Fault::new(Kind::Value, format!("{shown:?} is not a name; a Map takes any String as a key")))
}

fn dictionary(record: Record<'_>) -> Option<(&Map, &Map)> {
    let [values, spellings] = record.slots() else { return None };
    record.shape().is_dictionary().then(|| values.as_map().zip(spellings.as_map()))?
}

fn make_dictionary<'a>(runtime: &Runtime, base: &'a mut Value) -> Outcome<&'a mut [Value]> {
    if let Some(record) = base.as_record().filter(|record| !record.shape().is_dictionary()) {
        let mut maps = [Value::empty_map()?, Value::empty_map()?];
        for (name, value) in record.shape().fields.iter().zip(record.slots()) {
            add_to_dictionary(&mut maps, name.as_str(), value.clone())?;
        }
        *base = Value::record(runtime.shapes.dictionary(), maps)?;
    }
    base.slots_mut()
}

fn add_to_dictionary(maps: &mut [Value], spelling: &str, value: Value) -> Outcome<()> {
    let key = Value::string(&fold(spelling))?;
    maps[1].map_mut()?.insert(&key, Value::string(spelling)?)?;
    maps[0].map_mut()?.insert(&key, value)
}

fn record_of<'a>(base: &'a Value, field: Field<'_>) -> Outcome<Record<'a>> {
    let wrong = || Fault::wrong_type(format_args!("`.{}` needs a Structure or an instance", field.spelling), base);
    base.as_record().ok_or_else(wrong)
}

#[cold]
fn missing(base: &Value, field: Field<'_>, what: &str) -> Fault {
    let known = base.as_record().into_iter().flat_map(|record| record.shape().fields.iter().map(|name| name.as_str()));
    let known = known.chain(base.as_opaque().into_iter().flat_map(|opaque| opaque.member_names()));
    // An opaque value's field may have been called, or its method read.
    let known = known.filter(|name| !name.eq_ignore_ascii_case(field.spelling));
    let mend = nearest(field.spelling, known).map_or(String::new(), |name| format!("; did you mean `{name}`?"));
    Fault::new(Kind::Field, format!("this {} has no {what} `{}`{mend}", base.type_name(), field.spelling))
}
