//! A VM's tables of names and shapes. Equal lists of fields share one shape, so one comparison checks a record's.

use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;
use std::sync::LazyLock;

use hashbrown::HashTable;

use super::Outcome;
use super::arena::Arena;
use crate::bytecode::{name_hash, same_name};
use crate::limits::{MAX_DERIVED_SHAPES, MAX_SHAPE_FIELDS};
use crate::value::Value;
use crate::value::shape::{Fields, Name, NameKey, Shape, ShapeKind};
use crate::value::string::HASHER;

#[derive(Default)]
pub struct Shapes {
    names: RefCell<HashTable<&'static Name>>,
    structures: RefCell<HashTable<&'static Shape>>,
    derived: std::cell::Cell<usize>,
    dictionary: OnceCell<&'static Shape>,
    arena: Arena,
}

impl Shapes {
    pub fn name(&self, spelling: &str) -> Outcome<&'static Name> {
        let hash = hash_name(spelling);
        let mut names = self.names.borrow_mut();
        let mut key = NameKey(names.len() as u32);
        for name in names.iter_hash(hash).filter(|name| name.hash == hash) {
            if name.as_str() == spelling {
                return Ok(name);
            } else if same_name(name.as_str(), spelling) {
                key = name.key;
            }
        }
        let name = self.arena.keep(Name { spelling: Value::string(spelling)?, key, hash });
        names.insert_unique(hash, name, |name| name.hash);
        Ok(name)
    }

    /// The identity of a name, if any shape or Type may have it.
    pub fn known_key(&self, spelling: &str) -> Option<NameKey> {
        let hash = hash_name(spelling);
        self.names.borrow().find(hash, |name| name.hash == hash && same_name(name.as_str(), spelling)).map(|it| it.key)
    }

    pub fn of_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Outcome<&'static Shape> {
        Ok(self.structure(names.into_iter().map(|name| self.name(name)).collect::<Outcome<_>>()?))
    }

    /// The shape of a Structure whose fields were changed at run time, while such shapes are few.
    pub fn derive(&self, fields: Fields) -> Option<&'static Shape> {
        self.find(&fields).or_else(|| {
            self.derived.update(|count| count + 1);
            (self.has_room() && fields.len() <= MAX_SHAPE_FIELDS).then(|| self.structure(fields))
        })
    }

    pub fn has_room(&self) -> bool {
        self.derived.get() < MAX_DERIVED_SHAPES
    }

    pub fn dictionary(&self) -> &'static Shape {
        self.dictionary.get_or_init(|| self.keep(Shape::with_slots(ShapeKind::Dictionary, 2)))
    }

    pub fn keep(&self, shape: Shape) -> &'static Shape {
        self.arena.keep(shape)
    }

    fn structure(&self, fields: Fields) -> &'static Shape {
        self.find(&fields).unwrap_or_else(|| {
            let shape = self.keep(Shape::with_fields(ShapeKind::Structure, fields));
            self.structures.borrow_mut().insert_unique(hash_fields(&shape.fields), shape, |it| hash_fields(&it.fields));
            shape
        })
    }

    fn find(&self, fields: &Fields) -> Option<&'static Shape> {
        let addresses = |name: &&Name| std::ptr::from_ref(*name);
        let is_same = |shape: &&Shape| shape.fields.iter().map(addresses).eq(fields.iter().map(addresses));
        self.structures.borrow().find(hash_fields(fields), is_same).copied()
    }
}

/// Names can come from a script's input, so the hash is seeded.
fn hash_name(spelling: &str) -> u64 {
    static SEED: LazyLock<u64> = LazyLock::new(|| HASHER.hash_one(0));
    name_hash(spelling, *SEED)
}

fn hash_fields(fields: &Fields) -> u64 {
    fields.iter().fold(0, |hash: u64, name| hash.rotate_left(9) ^ name.hash)
}
