//! Checks what requests about objects carry, and gives it its stored form.

use argot_migrations::current::*;
use argot_proto::v1::commit_objects_request::{Read, Write};
use argot_proto::v1::object_query::Filter;
use argot_proto::v1::{self, Blob, ObjectAction};
use argot_vm::stored::{self, Fields, Stored};

use super::{Snapshot, newest};
use crate::access::Access;
use crate::error::{Error, Result};
use crate::limits::INLINE_OBJECT_BYTES;
use crate::names::{Target, printable};
use crate::store::Index;

/// A layer that the caller may read.
pub fn layer(target: &str, caller: &User) -> Result<Layer> {
    match Target::parse(target, &caller.name) {
        Ok(Target::Prod) => Ok(Layer::Prod),
        Ok(Target::Database(Database { owner, name })) if name.is_empty() => {
            if owner == caller.name { Access::KeepOverlay } else { Access::ReadDrafts }.check(caller)?;
            Ok(Layer::Overlay(owner))
        }
        _ => Err(Error::BadInput(format!("\"{}\" holds no objects; write prod, dev or dev/USER", printable(target)))),
    }
}

pub fn snapshot(index: &Index, snapshot: Option<v1::Snapshot>, caller: &User) -> Result<Snapshot> {
    let v1::Snapshot { target, sequence: number } = snapshot.unwrap_or_default();
    Ok(Snapshot { layer: layer(&target, caller)?, sequence: sequence(index, number)? })
}

/// One that has been reached, as what lies beyond may still change.
pub fn sequence(index: &Index, number: u64) -> Result<Sequence> {
    let newest = newest(index)?;
    if number > newest.0 {
        return Err(Error::NotFound(format!("the data has no sequence number {number}; its newest is {newest}")));
    }
    Ok(Sequence(number))
}

pub fn class(text: &str) -> Result<Path> {
    stored::check_name("a Class", text).map_err(Error::BadInput)?;
    Ok(Path { key: stored::name_key(text), spelled: text.to_owned() })
}

pub fn name(text: String) -> Result<String> {
    stored::check_name("an object", &text).map_err(Error::BadInput)?;
    Ok(text)
}

pub fn query(query: v1::ObjectQuery) -> Result<(Path, ObjectFilter)> {
    let filter = match query.filter {
        None => ObjectFilter::All,
        Some(Filter::Names(list)) => ObjectFilter::Names(list.names.into_iter().map(name).collect::<Result<_>>()?),
        Some(Filter::Field(field)) => {
            let value = Stored::from_json(field.value.as_bytes()).map_err(Error::BadInput)?;
            let key = value.key().ok_or_else(|| Error::BadInput(stored::NO_KEY.into()))?;
            ObjectFilter::Field(FieldFilter { field: stored::name_key(&field.name), key, or_missing: field.or_missing })
        }
    };
    Ok((class(&query.class)?, filter))
}

pub fn read(index: &Index, read: Read) -> Result<ObjectRead> {
    let (class, filter) = query(read.query.unwrap_or_default())?;
    Ok(ObjectRead { class, filter, sequence: sequence(index, read.sequence)? })
}

/// Large fields go to `objects`.
pub fn write(write: Write, objects: &mut Vec<Object>) -> Result<ObjectWrite> {
    let (action, class, name) = (write.action(), class(&write.class)?, name(write.name)?);
    let state = match action {
        ObjectAction::Save => {
            let json = Fields::from_json(&write.fields).and_then(|fields| fields.to_json());
            let json = json.map_err(|why| Error::BadInput(format!("{} \"{name}\": {why}", class.spelled)))?;
            if json.len() <= INLINE_OBJECT_BYTES {
                ObjectState::Inline(json)
            } else {
                let hash = Hash::of(&json);
                objects.push(Object { hash, zstd: Blob::compress(&json).into_zstd().into() });
                ObjectState::Packed(hash)
            }
        }
        ObjectAction::Delete => ObjectState::Deleted,
        ObjectAction::Revert => ObjectState::Reverted,
        ObjectAction::Unspecified => return Err(Error::BadInput("a write needs an action".into())),
    };
    Ok(ObjectWrite { class, name, state })
}
