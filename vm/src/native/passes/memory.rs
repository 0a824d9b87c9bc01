//! What memory is known to hold at one point, from the loads and stores before it.

use crate::native::ir::{Access, Class, Id};

#[derive(Clone, Default)]
pub struct Memory(Vec<Known>);

#[derive(Clone, Copy)]
struct Known {
    address: Id,
    access: Access,
    value: Id,
}

/// The oldest is forgotten beyond this, which keeps a long function linear.
const MAX_KNOWN: usize = 192;

impl Memory {
    pub fn get(&self, address: Id, access: Access) -> Option<Id> {
        self.0.iter().rev().find(|known| known.is_at(address, access)).map(|known| known.value)
    }

    pub fn remember(&mut self, address: Id, access: Access, value: Id) {
        if self.0.len() == MAX_KNOWN {
            self.0.remove(0);
        }
        self.0.push(Known { address, access, value });
    }

    pub fn store(&mut self, address: Id, access: Access, value: Id) {
        self.0.retain(|known| match known.address == address {
            true => known.access.offset != access.offset,
            false => !known.access.class.meets(access.class),
        });
        self.remember(address, access, value);
    }

    pub fn forget(&mut self, class: Class) {
        if class != Class::FIXED {
            self.0.retain(|known| !known.access.class.meets(class));
        }
    }

    /// Keeps what also holds on another path.
    pub fn intersect(&mut self, other: &Memory) {
        self.0.retain(|known| other.get(known.address, known.access) == Some(known.value));
    }
}

impl Known {
    fn is_at(&self, address: Id, access: Access) -> bool {
        self.address == address && self.access.offset == access.offset && self.access.width == access.width
    }
}
