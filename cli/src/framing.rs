//! The frames in which editors exchange JSON with `argot lsp` and `argot dap`: headers, an empty line, and a body.

use std::io::{self, BufRead, Read, Write};

use crate::limits::{MAX_BODY_BYTES, MAX_HEADER_BYTES};

/// The next body, or `None` at the end. After an error there is no telling where the next frame starts.
pub fn read_frame(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let (mut length, mut line) = (None, String::new());
    loop {
        line.clear();
        if input.by_ref().take(MAX_HEADER_BYTES).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match line.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => length = value.trim().parse().ok(),
            Some(_) => {}
            None => break,
        }
    }
    let length = length.filter(|length| *length <= MAX_BODY_BYTES).ok_or_else(|| {
        let limit_mib = MAX_BODY_BYTES >> 20;
        io::Error::other(format!(
            "a message lacks a Content-Length of at most {limit_mib} MiB; only an editor should run this"
        ))
    })?;
    let mut body = Vec::new();
    Ok((input.take(length).read_to_end(&mut body)? as u64 == length).then_some(body))
}

/// Writes a frame to standard output, whole, even when other threads do too.
pub fn write_frame(body: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    output.flush()
}
