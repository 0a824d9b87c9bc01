//! The text that a writer is building, which grows only within the memory limit.

use std::io::{self, ErrorKind, Write};

use crate::runtime::Outcome;
use crate::value::{Value, string};

#[derive(Default)]
pub struct Output(Vec<u8>);

impl Output {
    pub fn to_value(&self) -> Outcome {
        Value::string(str::from_utf8(&self.0).expect("the writers put ASCII between whole Strings"))
    }

    #[cold]
    fn grow(&mut self, more: usize) -> io::Result<()> {
        string::admit(self.0.len() + more).map_err(|_| ErrorKind::OutOfMemory)?;
        Ok(self.0.try_reserve(more.max(256))?)
    }
}

impl Write for Output {
    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > self.0.capacity() - self.0.len() {
            self.grow(bytes.len())?;
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
