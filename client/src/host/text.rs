//! Reads a stream within a script's budget, and turns its bytes into text.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};

use argot_vm::host::Budget;
use encoding_rs::{Encoding, UTF_8};

use crate::limits::HOST_READ_BYTES;

/// `expected_bytes` lets input that is too large be refused before any of it is read.
pub fn read_all(mut stream: impl Read, expected_bytes: u64, budget: &Budget) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    budget.admit(expected_bytes as usize)?;
    bytes.try_reserve_exact(expected_bytes as usize + 1)?;
    while stream.by_ref().take(HOST_READ_BYTES).read_to_end(&mut bytes)? > 0 {
        budget.admit(bytes.len())?;
    }
    Ok(bytes)
}

/// A byte-order mark overrides the label.
pub fn decode(bytes: Vec<u8>, label: Option<&str>) -> io::Result<String> {
    let invalid = |message| io::Error::new(ErrorKind::InvalidData, message);
    let unknown = |label| invalid(format!("there is no encoding {label:?}; try \"utf-8\" or \"windows-1252\""));
    let encoding =
        label.map_or(Ok(UTF_8), |label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)))?;
    match encoding.decode(&bytes) {
        (text, used, true) => {
            let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
            let mend = "save it as UTF-8, or name its encoding, such as \"windows-1252\"";
            Err(invalid(format!("line {line} is not {} text; {mend}", used.name())))
        }
        (Cow::Borrowed(text), ..) if text.len() == bytes.len() => String::from_utf8(bytes).map_err(io::Error::other),
        (text, ..) => Ok(text.into_owned()),
    }
}
