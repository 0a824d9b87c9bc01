//! Where effects are allowed. A remembered method may be skipped and a parallel callback may run in any order, so
//! neither may change or consult the world.

use super::{Fault, Kind, Outcome, Runtime};

/// What the running code was called for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Context {
    #[default]
    Free,
    /// The value of a definition. It is computed once, so its effects are allowed wherever it is first used.
    Const,
    Method,
    Parallel,
}

impl Runtime {
    pub fn context(&self) -> Context {
        self.context.get()
    }

    pub fn within<T>(&self, context: Context, body: impl FnOnce() -> T) -> T {
        let outer = self.context.replace(context);
        let result = body();
        self.context.set(outer);
        result
    }

    /// Refuses a built-in that has an effect, where none is allowed.
    #[inline]
    pub fn check_effect(&self, builtin: &str) -> Outcome<()> {
        let place = match self.context() {
            Context::Free | Context::Const => return Ok(()),
            Context::Method => "a remembered method, which runs only when its result is stale",
            Context::Parallel => "the callback of `Parallel Transform`, whose calls run in any order",
        };
        Err(Fault::new(Kind::Effect, format!("`{builtin}` is not allowed in {place}; do it in the caller")))
    }
}
