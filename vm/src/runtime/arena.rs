//! Storage for what lives as long as its VM.
#![allow(unsafe_code)]

/// Its references are called `'static` so that values and frames need no lifetime. That is sound because none
/// leaves the crate, and nothing that holds one outlives the `Runtime` that owns the arena.
pub struct Arena<T>(typed_arena::Arena<T>);

impl<T: 'static> Arena<T> {
    pub fn keep(&self, value: T) -> &'static T {
        // SAFETY: the arena never moves or frees an item before it is dropped with its runtime.
        unsafe { &*std::ptr::from_ref(self.0.alloc(value)) }
    }

    pub fn keep_all(&self, values: impl IntoIterator<Item = T>) -> &'static [T] {
        // SAFETY: as in `keep`.
        unsafe { &*std::ptr::from_ref(self.0.alloc_extend(values)) }
    }
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Arena(typed_arena::Arena::new())
    }
}
