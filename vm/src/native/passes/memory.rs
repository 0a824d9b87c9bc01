//! What memory is known to hold at one point, from the loads and stores before it.

use crate::native::ir::{Access, BlockId, Class, Id};

#[derive(Clone, Default)]
pub struct Memory(Vec<Known>);

#[derive(Clone, Copy)]
pub struct Known {
    address: Id,
    access: Access,
    pub value: Id,
    /// Set if it holds only in the first pass of this loop. In a later one, memory is as the pass before left it.
    pub first_pass_of: Option<BlockId>,
}

/// The oldest is forgotten beyond this, which keeps a long function linear.
const MAX_KNOWN: usize = 192;

impl Memory {
    pub fn find(&self, address: Id, access: Access) -> Option<Known> {
        self.0.iter().rev().find(|known| known.is_at(address, access)).copied()
    }

    pub fn get(&self, address: Id, access: Access) -> Option<Id> {
        self.find(address, access).filter(|known| known.first_pass_of.is_none()).map(|known| known.value)
    }

    pub fn remember(&mut self, address: Id, access: Access, value: Id) {
        self.0.retain(|known| !known.is_at(address, access));
        if self.0.len() == MAX_KNOWN {
            self.0.remove(0);
        }
        self.0.push(Known { address, access, value, first_pass_of: None });
    }

    pub fn store(&mut self, address: Id, access: Access, value: Id) {
        self.0.retain(|known| known.address == address || !known.access.class.meets(access.class));
        self.remember(address, access, value);
    }

    pub fn forget(&mut self, class: Class) {
        if class != Class::FIXED {
            self.0.retain(|known| !known.access.class.meets(class));
        }
    }

    /// Starts a loop that may change some memory.
    pub fn enter_loop(&mut self, header: BlockId, disturbed: Class) {
        self.0
            .retain_mut(|known| !known.access.class.meets(disturbed) || known.first_pass_of.replace(header).is_none());
    }

    /// Keeps what also holds on another path.
    pub fn intersect(&mut self, other: &Memory) {
        self.0.retain(|known| {
            let theirs = other.find(known.address, known.access);
            theirs.is_some_and(|it| (it.value, it.first_pass_of) == (known.value, known.first_pass_of))
        });
    }
}

impl Known {
    fn is_at(&self, address: Id, access: Access) -> bool {
        self.address == address && self.access.offset == access.offset && self.access.width == access.width
    }
}
