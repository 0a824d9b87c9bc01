//! The native tier's SSA form: machine words and floats, typed loads and stores, and guards that leave to the
//! interpreter. It holds no values of the VM, so it can be optimised on another thread.
//!
//! Blocks are numbered so that every edge goes forward, but for the edges that close loops. Only a jump carries
//! arguments, and the target of a branch has no other predecessor.

mod class;
mod flow;
mod fold;
mod print;

use cranelift_codegen::entity::{PrimaryMap, entity_impl};
use cranelift_codegen::packed_option::PackedOption;
use foldhash::HashMap;
use smallvec::SmallVec;

pub use self::class::Class;
pub use self::flow::{Flow, Loop};
use crate::value::Tags;

macro_rules! indexes {
    ($($name:ident $prefix:literal),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

indexes!(Id "v", BlockId "block", ExitId "exit", SnapshotId "snapshot", OriginId "origin");

#[derive(Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Id, Node>,
    /// The first is the entry.
    pub blocks: PrimaryMap<BlockId, Block>,
    pub exits: PrimaryMap<ExitId, SnapshotId>,
    /// The words from which the interpreter's state is made again.
    pub snapshots: PrimaryMap<SnapshotId, Vec<Id>>,
    /// The size of the buffer in which values are handed to callees.
    pub buffer_bytes: u32,
    /// Exits that go to a block instead of the interpreter.
    pub diversions: HashMap<ExitId, BlockId>,
    /// What new nodes are made for.
    pub origin: PackedOption<OriginId>,
    constants: HashMap<(u64, Repr), Id>,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub inputs: Inputs,
    pub repr: Repr,
    /// What the sampler charges its time to. Without one, that is the origin of the node before it.
    pub origin: PackedOption<OriginId>,
}

pub type Inputs = SmallVec<[Id; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Repr {
    Nothing,
    /// 64 bits: an Int, a Bool as 0 or 1, a tag or an address.
    Word,
    Float,
    /// Two Floats, or the results of comparing two.
    Pair,
}

#[derive(Clone, Default)]
pub struct Block {
    pub phis: Vec<Id>,
    pub body: Vec<Id>,
    pub end: End,
    pub likelihood: Likelihood,
}

/// How often the branch that leads to a block has gone this way.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Likelihood {
    /// It mends something, or leaves.
    Never,
    Rare,
    Unlikely,
    #[default]
    Unknown,
    /// About as often as the other way.
    Even,
    Likely,
}

/// What the translator knows of the loop that follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Anchor {
    pub allows_negatives: bool,
    /// Whether it usually makes many passes.
    pub is_long: bool,
}

#[derive(Clone, Default)]
pub enum End {
    /// The block is being built, or cannot be reached.
    #[default]
    Open,
    Jump(BlockId, Vec<Id>),
    Branch(Id, [BlockId; 2]),
    Exit(ExitId),
    /// A tag and a payload.
    Return([Id; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// It stands in no block.
    Constant(u64),
    Phi,
    /// The address of the values that the code was entered with.
    Arguments,
    /// The address of the buffer.
    Buffer,
    Int(IntOp),
    /// Leaves if the result overflows.
    Checked(IntOp, ExitId),
    /// As `Checked`, with a second input that is not negative, which makes the check cheaper.
    CheckedStep(IntOp, ExitId),
    Float(FloatOp),
    Compare(Test),
    Select,
    ToFloat,
    /// Toward zero, of a Float that is known to fit.
    ToInt,
    Bitcast,
    /// The same value in a register of its own.
    Copy,
    Pair,
    Lane(u8),
    /// An address plus an index shifted left.
    Element(u32),
    Load(Access),
    /// Takes an address and a value.
    Store(Access),
    /// A store into an object that nothing else can reach yet.
    Initialise(Access),
    /// Writes to the buffer.
    Stage(i32),
    /// Reads from the buffer.
    Unstage(i32, Width),
    /// Leaves unless its input is true.
    Guard(ExitId),
    /// Leaves if the stack limit at its input says that a signal is raised.
    Poll(ExitId),
    /// As `Poll`, and also leaves if the stack is full.
    CheckStack(ExitId),
    /// Marks where guards can be added before a loop. It does nothing.
    Anchor(ExitId, Anchor),
    /// Its first input is the address that it calls.
    Call(&'static str, Effect),
    /// The payload of a call that returns a value.
    Payload,
    /// Takes a tag and a payload, of a value that has one of these tags.
    Retain(Tags),
    /// For an Array of unboxed items it also takes the address of the free lists, and then frees a small one in line.
    Release(Tags),
    /// Takes a cell of so many bytes from the free list at its input.
    Allocate(u32),
}

/// `Add`, `Subtract` and `Multiply` are used unchecked only where they cannot wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Subtract,
    Multiply,
    /// Of a dividend that is not negative, and a positive divisor.
    Quotient,
    Modulo,
    /// Toward zero, by a divisor that is neither 0 nor -1.
    SignedQuotient,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
}

/// A comparison of two words or of two Floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    /// Of words, without sign.
    Below,
    /// Of Floats: less or greater, which is one branch where `NotEqual` is two.
    Apart,
    /// Whether the first word, which is not negative and has at most so many bits, is a multiple of the positive
    /// second. It is found with floats of that precision, whose quotient is whole only if the true one is.
    Multiple(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub offset: i32,
    pub width: Width,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Byte,
    /// Reads 32 bits. Only tags are stored so, together with their padding.
    Half,
    Full,
}

/// What a call may do. A callee changes only objects that it is given to own, and those come back under new names, so
/// no call disturbs what has been loaded, but for counts of references and the tables of callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// The result depends on the inputs alone.
    Pure,
    /// It runs no script.
    Local,
    /// As `Local`, but seldom reached, so it keeps every register and returns nothing.
    Rare,
    /// It may run scripts, and returns a value.
    Scripts,
}

impl Graph {
    pub fn constant(&mut self, bits: u64, repr: Repr) -> Id {
        let nodes = &mut self.nodes;
        let make = || nodes.push(Node { op: Op::Constant(bits), inputs: Inputs::new(), repr, origin: None.into() });
        *self.constants.entry((bits, repr)).or_insert_with(make)
    }

    pub fn word(&mut self, value: i64) -> Id {
        self.constant(value as u64, Repr::Word)
    }

    /// The bits of a constant.
    pub fn value_of(&self, id: Id) -> Option<i64> {
        if let Op::Constant(bits) = self.nodes[id].op { Some(bits as i64) } else { None }
    }

    /// Makes a node that stands in no block yet.
    pub fn node(&mut self, op: Op, inputs: &[Id], repr: Repr) -> Id {
        self.nodes.push(Node { op, inputs: Inputs::from_slice(inputs), repr, origin: self.origin })
    }

    pub fn append(&mut self, block: BlockId, op: Op, inputs: &[Id], repr: Repr) -> Id {
        let id = self.node(op, inputs, repr);
        self.blocks[block].body.push(id);
        id
    }

    pub fn add_phi(&mut self, block: BlockId, repr: Repr) -> Id {
        let id = self.node(Op::Phi, &[], repr);
        self.blocks[block].phis.push(id);
        id
    }

    /// Puts empty blocks before one. It gives their numbers, and last the number that this one now has.
    pub fn insert_blocks<const N: usize>(&mut self, before: BlockId) -> [BlockId; N] {
        let renumber = |block: &mut BlockId| block.0 += if *block >= before { N as u32 - 1 } else { 0 };
        let mut blocks: Vec<Block> = std::mem::take(&mut self.blocks).into_iter().map(|(_, block)| block).collect();
        for block in &mut blocks {
            match &mut block.end {
                End::Jump(target, _) => renumber(target),
                End::Branch(_, targets) => targets.iter_mut().for_each(renumber),
                _ => {}
            }
        }
        self.diversions.values_mut().for_each(renumber);
        blocks.splice(before.0 as usize..before.0 as usize, vec![Block::default(); N - 1]);
        self.blocks = blocks.into_iter().collect();
        std::array::from_fn(|index| BlockId(before.0 + index as u32))
    }

    /// Makes an exit that goes to a block without phis, which must also be reached in the usual way.
    pub fn divert_to(&mut self, block: BlockId) -> ExitId {
        let exit = self.exits.push(self.snapshots.push(Vec::new()));
        self.diversions.insert(exit, block);
        exit
    }

    /// What a block that ends in a jump gives to the phis of its target.
    pub fn arguments(&self, block: BlockId) -> &[Id] {
        if let End::Jump(_, arguments) = &self.blocks[block].end { arguments } else { &[] }
    }
}

impl End {
    pub fn successors(&self) -> &[BlockId] {
        match self {
            End::Jump(target, _) => std::slice::from_ref(target),
            End::Branch(_, targets) => targets,
            _ => &[],
        }
    }

    pub fn inputs_mut(&mut self) -> &mut [Id] {
        match self {
            End::Jump(_, arguments) => arguments,
            End::Branch(condition, _) => std::slice::from_mut(condition),
            End::Return(parts) => parts,
            End::Open | End::Exit(_) => &mut [],
        }
    }
}

impl Op {
    /// Whether the result depends on the inputs alone, and is all that it does.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(self, Constant(_) | Arguments | Buffer | Int(_) | Float(_) | Compare(_) | Select)
            || matches!(self, ToFloat | ToInt | Bitcast | Element(_) | Payload | Call(_, Effect::Pure))
    }

    /// Whether running it twice differs from running it once.
    pub fn has_effect(self) -> bool {
        use Op::*;
        matches!(self, Store(_) | Initialise(_) | Retain(_) | Release(_) | Allocate(_) | Call(..)) && !self.is_pure()
    }

    pub fn exit(self) -> Option<ExitId> {
        match self {
            Op::Checked(_, exit) | Op::CheckedStep(_, exit) | Op::Anchor(exit, _) => Some(exit),
            Op::Guard(exit) | Op::Poll(exit) | Op::CheckStack(exit) => Some(exit),
            _ => None,
        }
    }

    pub fn leaving_by(mut self, other: ExitId) -> Op {
        if let Op::Checked(_, exit) | Op::CheckedStep(_, exit) | Op::Guard(exit) | Op::Poll(exit) = &mut self {
            *exit = other;
        }
        self
    }

    pub fn int_op(self) -> Option<IntOp> {
        if let Op::Int(op) | Op::Checked(op, _) | Op::CheckedStep(op, _) = self { Some(op) } else { None }
    }

    /// The memory that must be loaded again afterwards. A count that has fallen may be stale, which costs at most a
    /// second look.
    pub fn disturbs(self) -> Class {
        match self {
            Op::Store(access) => access.class,
            Op::Retain(tags) => Class::counts(tags),
            Op::Call(_, Effect::Local | Effect::Rare) => Class::counts(Tags::COUNTED),
            Op::Call(_, Effect::Scripts) => Class::counts(Tags::COUNTED) | Class::CALLEES,
            _ => Class::FIXED,
        }
    }
}
