//! What a debugger needs from inside the VM: word of each line and error, and the frames while the script waits.
//!
//! A watched VM runs the tree that the front end makes from each script's source, so no optimiser stands between the
//! text and what is shown. The tree-walker is compiled twice, with and without these hooks, and the other engines know
//! nothing of them.
//!
//! | Part | Does |
//! | --- | --- |
//! | `points` | where a script can stop |
//! | `frames` | keeps the calls under way, and tells the watcher |
//! | `stop` | the frames and their variables, as the watcher sees them |
//! | `seen` | a value, taken apart without running any script |

mod frames;
mod points;
mod seen;
mod stop;

pub(crate) use self::frames::{Observer, Watched};
pub use self::points::{Heading, Outline, outline};
pub use self::seen::{Layout, Seen};
pub use self::stop::{Absence, Call, Scope, Stop, Variable};

pub trait Watcher {
    /// Whether the script is to stop here. This is asked at every line, so it should be quick.
    fn reaches(&mut self, point: Point<'_>) -> bool;

    /// The script waits until this returns. What the watcher evaluates meanwhile is not watched.
    fn stopped(&mut self, _stop: &Stop<'_>) -> Flow {
        Flow::Go
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Point<'a> {
    pub event: Event,
    /// The script's key.
    pub script: &'a str,
    /// The function's position in its script's [`Outline`].
    pub function: usize,
    pub line: u32,
    /// How many calls of scripts' functions are under way. The main body is the first.
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A function's body is entered.
    Called,
    /// A call is about to run a statement on another line than its last, or a loop goes round.
    Line,
    /// A call in which a script's code ran has given its value, and the caller's statement goes on.
    Returned,
    /// A statement has failed, and its frame has yet to be left.
    Raised { is_caught: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Go,
    /// Ends the run, with the kind `Interrupted`.
    End,
}
