//! Standard output, which the script and the debugger share.

use std::cell::Cell;
use std::io::{self, Write};
use std::rc::Rc;

use crate::failure::Outcome;
use crate::terminal::{print, script_output};

/// It knows whether the script has left a line unfinished.
#[derive(Clone, Default)]
pub struct Screen(Rc<Cell<bool>>);

struct ScriptOutput(Screen, Box<dyn Write>);

impl Screen {
    /// A file or a pipe gets exactly what `run` would give it. On a terminal, a script cannot paint over the debugger.
    pub fn script_output(&self) -> Box<dyn Write> {
        Box::new(ScriptOutput(self.clone(), script_output(io::stdout())))
    }

    /// What the debugger says starts on a line of its own.
    pub fn end_line(&self) -> Outcome {
        if self.0.take() { print("") } else { Ok(()) }
    }
}

impl Write for ScriptOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bytes.last().into_iter().for_each(|last| self.0.0.set(*last != b'\n'));
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
