//! Each name of a script with what the resolver bound it to, and where values come from as far as the text shows.
//!
//! The language has no static types. An [`Origin`] is a guess from a variable's first telling assignment, which is good
//! enough to offer fields and methods. No error and no rename rests on it.

mod walk;

use argot_syntax::Span;
use argot_syntax::ast::{BuiltinId, FuncId, LinkId, Name, Slot};
use argot_syntax::names::Symbol;

#[derive(Default)]
pub struct Index {
    /// In the order of the text.
    pub mentions: Vec<Mention>,
    /// By function.
    pub frames: Vec<Frame>,
    pub records: Vec<Record>,
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub span: Span,
    pub referent: Referent,
    pub role: Role,
    /// The function in which it stands.
    pub function: FuncId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Referent {
    Variable(FuncId, Slot),
    Definition(FuncId),
    Link(LinkId),
    Import(LinkId, Symbol),
    Builtin(BuiltinId),
    /// A field or method of some value.
    Member(OriginId, Symbol),
    /// A field of a Structure that is written out, by its position.
    Entry(RecordId, u32),
    Unbound,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Declares,
    Writes,
    Reads,
    Calls,
}

#[derive(Clone, Default)]
pub struct Frame {
    /// The function whose variables it can capture.
    pub parent: Option<FuncId>,
    /// By slot.
    pub variables: Vec<Variable>,
    pub result: Origin,
    /// Whether it is a definition that code outside itself names.
    pub is_used: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Variable {
    /// Where it is first set.
    pub name: Option<Name>,
    pub origin: Origin,
    /// Whether it is read, or the grammar or a caller leaves no way to do without it.
    pub is_needed: bool,
}

/// A Structure that is written out, which may be the members of a Type or a Class.
pub struct Record {
    pub members: Vec<(Name, Origin)>,
    pub is_type: bool,
    /// The Type or Class whose fields it gives values.
    pub fills: Origin,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Unknown,
    Named(Referent),
    /// A Structure, or else a Type or Class, or one of its instances.
    Record(RecordId),
    Func(FuncId),
    ResultOf(OriginId),
    /// What `Catch` gives.
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OriginId(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RecordId(u32);

impl Index {
    pub fn origin(&self, id: OriginId) -> Origin {
        self.origins[id.0 as usize]
    }

    pub fn record(&self, id: RecordId) -> &Record {
        &self.records[id.0 as usize]
    }

    pub fn record_ids(&self) -> impl Iterator<Item = RecordId> {
        (0..self.records.len() as u32).map(RecordId)
    }

    pub fn frame(&self, function: FuncId) -> &Frame {
        &self.frames[function.0 as usize]
    }

    pub fn variable(&self, function: FuncId, slot: Slot) -> &Variable {
        &self.frame(function).variables[slot.0 as usize]
    }

    /// A function, and then those around it.
    pub fn scopes(&self, function: FuncId) -> impl Iterator<Item = FuncId> {
        std::iter::successors(Some(function), |inner| self.frame(*inner).parent)
    }
}
