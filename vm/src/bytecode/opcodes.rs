//! The one table of opcodes, for the compiler, verifier, interpreter, native tier and disassembler.
//!
//! An instruction is an opcode byte and its operands, each of the width that its kind gives. After `Wide`, every
//! operand takes four bytes.
//!
//! A frame's registers are the callee, the variables (parameters first), and then temporaries, which the compiler
//! uses as a stack. An instruction that reads a value from a temporary gives up that reference, so no forgotten
//! copy makes a later change copy an Array. Indexes of places, and the operands of checks and loops, are kept.
//!
//! A nested place is a chain that runs without interruption: `Place`, any number of `Enter...`, and one last step.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Read,
    Write,
    /// A register that is read and left unset.
    Take,
    /// A register whose value is changed in place.
    Change,
    /// Two registers: what `For Each` walks, and its position.
    Pair,
    /// The first of the registers that are taken. Their number is the next operand.
    Range,
    /// As `Range`, with the callee in the register before. The mask of in-out arguments follows their number.
    Arguments,
    Count,
    /// 0 or 1. A conditional jump is taken when its test gives this.
    Flag,
    Operator,
    Builtin,
    /// An index into the function's inline caches. It is the last operand, and counts up from 0 through the function.
    Site,
    /// An offset into the function's texts.
    Text,
    Function,
    /// A signed 16-bit Int.
    Small,
    /// A signed 32-bit Int, or half of a longer number, the low half first.
    Word,
    /// Encoded from the start of the instruction. Once decoded, an offset in the function or an index in a listing.
    Target,
}

impl Operand {
    pub const fn width(self, wide: bool) -> usize {
        match self {
            _ if wide => 4,
            Operand::Word => 4,
            Operand::Text | Operand::Function | Operand::Small | Operand::Target => 2,
            _ => 1,
        }
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Operand::Small | Operand::Target)
    }
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $name),* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$name),*];
            const OPERANDS: &[&[Operand]] = &[$(&[$(Operand::$operand),*]),*];

            /// Gives each opcode its own copy of an inlined `body`, in which all that depends on it is constant.
            #[inline(always)]
            pub fn specialise<T>(byte: u8, body: impl FnOnce(Op) -> T) -> Option<T> {
                match byte {
                    $(byte if byte == Op::$name as u8 => Some(body(Op::$name)),)*
                    _ => None,
                }
            }
        }
    };
}

opcodes! {
    /// Widens the next instruction. In a listing it marks one that has been removed.
    Wide(),
    Copy(Write, Read),
    Move(Write, Take),
    Clear(Write),
    LoadNull(Write),
    LoadBool(Write, Flag),
    LoadSmall(Write, Small),
    LoadInt(Write, Word),
    LoadLong(Write, Word, Word),
    LoadFloat(Write, Word, Word),
    LoadBuiltin(Write, Builtin),
    /// Reads from the closure in register 0.
    LoadCapture(Write, Count, Site),
    LoadString(Write, Text, Site),
    LoadDefinition(Write, Function, Site),
    /// A definition of the script that a link names.
    LoadImport(Write, Count, Text, Site),
    /// Raises `Name` for a variable that is unset.
    CheckSet(Read, Text),
    /// Checks the Array and the Func of a built-in that was compiled as a loop.
    CheckCallback(Read, Read, Builtin),

    Negate(Write, Read),
    /// When the result replaces the left operand, a String or an Array is appended to in place.
    Add(Write, Read, Read),
    Subtract(Write, Read, Read),
    Multiply(Write, Read, Read),
    Divide(Write, Read, Read),
    Remainder(Write, Read, Read),
    Power(Write, Read, Read),
    AddSmall(Write, Read, Small),
    SubtractSmall(Write, Read, Small),
    MultiplySmall(Write, Read, Small),
    RemainderInt(Write, Read, Word),
    AddFloat(Write, Read, Word, Word),
    SubtractFloat(Write, Read, Word, Word),
    MultiplyFloat(Write, Read, Word, Word),
    DivideFloat(Write, Read, Word, Word),
    /// Adds 1. The interpreter fuses it with a `JumpLess` that follows.
    Increment(Change),

    Jump(Target),
    JumpIf(Read, Flag, Target),
    JumpNull(Read, Flag, Target),
    /// Tests whether a parameter was given.
    JumpSet(Read, Flag, Target),
    /// Tests whether `For Each` has another item.
    JumpMore(Pair, Flag, Target),
    JumpLess(Read, Read, Flag, Target),
    JumpLessOrEqual(Read, Read, Flag, Target),
    JumpGreater(Read, Read, Flag, Target),
    JumpGreaterOrEqual(Read, Read, Flag, Target),
    JumpEqual(Read, Read, Flag, Target),
    JumpLessSmall(Read, Small, Flag, Target),
    JumpLessOrEqualSmall(Read, Small, Flag, Target),
    JumpGreaterSmall(Read, Small, Flag, Target),
    JumpGreaterOrEqualSmall(Read, Small, Flag, Target),
    JumpEqualSmall(Read, Small, Flag, Target),
    /// Gives a `Part` of the current item, and moves past it unless that part is the key.
    Item(Write, Pair, Count, Site),

    NewArray(Write, Range, Count),
    /// The text holds the names of the fields, each followed by a comma.
    NewRecord(Write, Range, Count, Text, Site),
    NewClosure(Write, Range, Count, Function, Site),
    GetField(Write, Read, Text, Site),
    GetIndex(Write, Read, Read, Site),
    SetField(Change, Text, Read, Site),
    SetIndex(Change, Read, Read, Site),
    Append(Change, Read, Site),

    Place(Change),
    EnterField(Text, Site),
    EnterIndex(Read, Site),
    StoreField(Text, Read, Site),
    StoreIndex(Read, Read, Site),
    UpdateField(Text, Read, Operator, Site),
    UpdateIndex(Read, Read, Operator, Site),
    AppendPlace(Read, Site),
    /// Reads the place, and leaves Null where it held a reference.
    TakePlace(Write, Site),
    CopyPlace(Write, Site),
    /// Calls a built-in with the place as its in-out argument.
    ChangePlace(Write, Range, Count, Builtin, Site),

    Builtin1(Write, Read, Builtin, Site),
    Builtin2(Write, Read, Read, Builtin, Site),
    Builtin3(Write, Read, Read, Read, Builtin, Site),
    Call(Write, Arguments, Count, Count, Site),
    CallDefinition(Write, Arguments, Count, Count, Function, Site),
    CallMethod(Write, Arguments, Count, Count, Text, Site),
    Return(Read),
    /// Starts a handler: it takes the pending error, and clears the registers from the given one up.
    Catch(Write, Count),
    /// Ends a handler that only stores in-out arguments back.
    Rethrow(),
}

impl Op {
    pub const MAX_OPERANDS: usize = 6;

    #[inline(always)]
    pub const fn operands(self) -> &'static [Operand] {
        Op::OPERANDS[self as usize]
    }

    /// Where an operand starts, from the opcode. One past the last operand gives the instruction's size.
    pub const fn offset(self, operand: usize, wide: bool) -> usize {
        let (mut offset, mut index) = (1, 0);
        while index < operand {
            offset += self.operands()[index].width(wide);
            index += 1;
        }
        offset
    }

    /// The size in bytes, without a `Wide` before it.
    #[inline(always)]
    pub const fn size(self, wide: bool) -> usize {
        const SIZES: [[u8; 2]; Op::ALL.len()] = {
            let (mut sizes, mut index) = ([[0; 2]; Op::ALL.len()], 0);
            while index < sizes.len() {
                let (op, end) = (Op::ALL[index], Op::OPERANDS[index].len());
                sizes[index] = [op.offset(end, false) as u8, op.offset(end, true) as u8];
                index += 1;
            }
            sizes
        };
        SIZES[self as usize][wide as usize] as usize
    }

    pub const fn falls_through(self) -> bool {
        !matches!(self, Op::Jump | Op::Return | Op::Rethrow)
    }

    /// Whether it only writes its register, and can never raise an error that a script could catch.
    pub fn is_plain_load(self) -> bool {
        (Op::Copy..=Op::LoadString).contains(&self)
    }

    /// Whether it goes on from the place that the instruction before it reached.
    pub const fn needs_place(self) -> bool {
        self as u8 >= Op::EnterField as u8 && self as u8 <= Op::ChangePlace as u8
    }

    /// Whether the next instruction goes on from the place that it reaches.
    pub const fn gives_place(self) -> bool {
        matches!(self, Op::Place | Op::EnterField | Op::EnterIndex)
    }
}
