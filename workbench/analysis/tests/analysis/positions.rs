//! Places in texts with wide characters, any line ends and a byte-order mark.

use argot_analysis::{Document, Lines, Position};

#[test]
fn positions_agree_with_a_plain_count() {
    let pieces = ["a", "é", "日", "😀", "\n", "\r\n", "\rb"];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let chosen: Vec<_> = (0..20).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let (lines, mut position, mut offset) = (Lines::new(chosen.concat()), Position::default(), 0);
        for piece in chosen {
            assert_eq!((lines.position(offset), lines.offset(position)), (position, offset), "seed {seed}");
            if piece == "😀" || piece.starts_with(['\r', '\n']) {
                assert_eq!(
                    lines.offset(Position { character: position.character + 1, ..position }),
                    offset,
                    "seed {seed}"
                );
            }
            position = match piece.rsplit_once(['\r', '\n']) {
                Some((_, rest)) => Position { line: position.line + 1, character: rest.len() as u32 },
                None => Position { character: position.character + piece.encode_utf16().count() as u32, ..position },
            };
            offset += piece.len();
        }
        assert_eq!(lines.offset(Position { line: u32::MAX, character: u32::MAX }), offset);
    }
}

#[test]
fn an_error_covers_its_name_however_the_file_was_saved() {
    for (before, line, character) in [("", 0, 12), ("\u{FEFF}", 0, 13), ("\u{FEFF}//\r\n", 1, 12), ("\r\r\n", 2, 12)] {
        let document = Document::new(format!("{before}Print(\"😀\", 𐐀é  x);\r\n"));
        let range = document.lines().range(document.problems(&())[0].span());
        assert_eq!(range, Position { line, character }..Position { line, character: character + 6 }, "{before:?}");
    }
}
