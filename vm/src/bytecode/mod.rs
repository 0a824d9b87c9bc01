//! Bytecode: the instructions, their flow, the unit that stores them, and the verifier that makes them safe to run.

mod calls;
mod disassemble;
pub mod flow;
mod instruction;
mod interface;
mod names;
mod opcodes;
mod sections;
pub mod unit;
mod verifier;

pub use self::calls::{Call, misfit_calls};
pub use self::instruction::{Instruction, Register, Right};
pub use self::interface::{Definition, Interface, Link, Rigour, Use};
pub use self::names::{name_hash, same_name};
pub use self::opcodes::{Op, Operand};
pub use self::sections::{Damage, reseal};
pub use self::unit::{BYTECODE_VERSION, Code, Directory, Notes, Unit};
pub use self::verifier::verify;
