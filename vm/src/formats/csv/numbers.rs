//! Numbers as spreadsheets show them: `1,234.50`, `1.234,50`, `1 234,5`, `(12.00)`, `$5`, `4.25%`.

use super::Doubt;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const MINUSES: [char; 2] = ['-', '−'];

/// What stands before the decimals. The other of the two then groups thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

/// A number, taken apart.
pub struct Spelled<'a> {
    is_negative: bool,
    /// With their marks.
    digits: &'a str,
    exponent: i32,
}

/// Whether this is a number as programs write it, with nothing that reading it would lose, such as the zeros of `007`.
pub fn is_plain(text: &str) -> bool {
    match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [b'0', b'0'..=b'9', ..] => false,
        [b'0'..=b'9', ..] => text.parse::<f64>().is_ok_and(f64::is_finite),
        _ => false,
    }
}

/// Whether a plain number, such as `1.234`, could be thousands to somebody else.
#[inline]
pub fn may_be_grouped(text: &str) -> bool {
    matches!(text.as_bytes(), [.., b'.', _, _, _])
}

impl Mark {
    fn of(c: char) -> Mark {
        if c == '.' { Mark::Point } else { Mark::Comma }
    }

    pub fn other(self) -> Mark {
        if self == Mark::Point { Mark::Comma } else { Mark::Point }
    }

    fn character(self) -> char {
        if self == Mark::Point { '.' } else { ',' }
    }
}

impl<'a> Spelled<'a> {
    pub fn of(cell: &'a str) -> Option<Spelled<'a>> {
        let bare = |text: &'a str| text.trim_matches(|c: char| c.is_whitespace() || CURRENCIES.contains(&c));
        let text = bare(cell);
        let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        let negated = bracketed.or(text.strip_prefix(MINUSES)).or(text.strip_suffix(MINUSES));
        let text = bare(negated.or(text.strip_prefix('+')).unwrap_or(text));
        let (text, shift) = text.strip_suffix('%').map_or((text, 0), |text| (text.trim_end(), -2));
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i32::from(exponent.parse::<i16>().ok()?) + shift;
        Some(Spelled { is_negative: negated.is_some(), digits, exponent })
    }

    /// Whether it has an exponent or is a percentage.
    pub fn is_scaled(&self) -> bool {
        self.exponent != 0
    }

    pub fn looks_like_code(&self) -> bool {
        matches!(self.digits.as_bytes(), [b'0', b'0'..=b'9', ..]) || self.digits.contains(' ')
    }

    /// The last point or comma in it.
    pub fn last_mark(&self) -> Option<Mark> {
        self.digits.chars().rfind(|c| matches!(c, '.' | ',')).map(Mark::of)
    }

    /// The decimal mark that it must have been written with. Nothing if it has no marks.
    pub fn mark(&self) -> Result<Option<Mark>, Doubt> {
        if self.last_mark().is_none() {
            return Ok(None);
        }
        match [Mark::Point, Mark::Comma].map(|mark| self.split(mark).is_some()) {
            [true, true] => Err(Doubt::Ambiguous),
            [true, false] => Ok(Some(Mark::Point)),
            [false, true] => Ok(Some(Mark::Comma)),
            [false, false] => Err(Doubt::Malformed),
        }
    }

    /// The number as programs write it.
    pub fn plain(&self, mark: Mark) -> Option<String> {
        let (whole, decimals) = self.split(mark)?;
        let mut text = String::from(if self.is_negative { "-0" } else { "0" });
        text.extend(whole.chars().filter(char::is_ascii_digit));
        if !decimals.is_empty() {
            text.extend([".", decimals]);
        }
        if self.exponent != 0 {
            text.extend(["e", itoa::Buffer::new().format(self.exponent)]);
        }
        Some(text)
    }

    /// What stands before and after the mark, if both are well formed.
    fn split(&self, mark: Mark) -> Option<(&'a str, &'a str)> {
        let (whole, decimals) = self.digits.split_once(mark.character()).unwrap_or((self.digits, ""));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let is_group = |text: &str, least| (least..=3).contains(&text.len()) && is_digits(text);
        let mut groups =
            whole.split(|c: char| c == mark.other().character() || c.is_whitespace() || c == '\'' || c == '’');
        let first = groups.next()?;
        let is_whole = match groups.next_back() {
            None => is_digits(first) && first.len() + decimals.len() > 0,
            // India has groups of two, but for the last.
            Some(last) => {
                is_group(first, 1) && !first.starts_with('0') && is_group(last, 3) && groups.all(|it| is_group(it, 2))
            }
        };
        (is_whole && is_digits(decimals)).then_some((whole, decimals))
    }
}
