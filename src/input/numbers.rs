//! Numbers with a decimal comma or with marks between their thousands.

use crate::error::{Error, Result};

/// These are never a decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

/// A text that is a number with at least one of the decimal marks.
pub struct Number<'a> {
    is_negative: bool,
    pub currency: Option<char>,
    /// From the first digit or mark to the exponent.
    pub digits: &'a str,
    pub exponent: &'a str,
    fits_point: bool,
    fits_comma: bool,
}

impl Mark {
    pub fn named(name: &str) -> Result<Self> {
        match name.trim() {
            "." => Ok(Self::Point),
            "," => Ok(Self::Comma),
            _ => Err(Error::arguments(r#"decimal_mark must be "." or ","."#)),
        }
    }

    pub fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (sign, amount) = without_sign(text);
        let currency = [amount.chars().next(), amount.chars().next_back()]
            .into_iter()
            .flatten()
            .find(|it| CURRENCIES.contains(it));
        let bare = currency.and_then(|it| amount.strip_prefix(it).or(amount.strip_suffix(it))).map(str::trim);
        let (sign, unsigned) = match bare {
            Some(bare) if sign.is_none() => without_sign(bare),
            _ => (sign, bare.unwrap_or(amount)),
        };
        let (digits, exponent) =
            unsigned.split_at(unsigned.bytes().position(|byte| matches!(byte, b'e' | b'E')).unwrap_or(unsigned.len()));
        if let Some(power) = exponent.get(1..).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power))
            && (power.is_empty() || !is_digits(power))
        {
            return None;
        }
        let (fits_point, fits_comma) = (fits(digits, b'.', ','), fits(digits, b',', '.'));
        // No number with an exponent has its thousands marked.
        let fits_point = fits_point && (exponent.is_empty() || !digits.contains(','));
        let fits_comma = fits_comma && (exponent.is_empty() || !digits.contains('.'));
        (fits_point || fits_comma).then_some(Self {
            is_negative: sign == Some('-'),
            currency,
            digits,
            exponent,
            fits_point,
            fits_comma,
        })
    }

    /// The decimal mark, if only one is possible.
    pub fn proven_mark(&self) -> Option<Mark> {
        match (self.fits_point, self.fits_comma) {
            (true, false) => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            _ => None,
        }
    }

    pub fn has_point_or_comma(&self) -> bool {
        self.digits.bytes().any(|byte| matches!(byte, b'.' | b','))
    }

    /// As PostgreSQL reads it. An integer goes without a fraction of zeros, which a spreadsheet may have added.
    pub fn write(&self, mark: Mark, is_integer: bool, out: &mut Vec<u8>) {
        let (whole, fraction) = split(self.digits, mark.character() as u8);
        if self.is_negative {
            out.push(b'-');
        }
        out.extend(whole.bytes().filter(u8::is_ascii_digit));
        if whole.is_empty() {
            out.push(b'0');
        }
        if fraction.bytes().any(|digit| !is_integer || digit != b'0') {
            out.push(b'.');
            out.extend_from_slice(fraction.as_bytes());
        }
        out.extend_from_slice(self.exponent.as_bytes());
    }
}

pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Accounts show a negative amount as (5) or 5-.
fn without_sign(text: &str) -> (Option<char>, &str) {
    match text.as_bytes() {
        [b'(', .., b')'] => (Some('-'), &text[1..text.len() - 1]),
        [b'+', ..] => (Some('+'), &text[1..]),
        [.., b'-'] => (Some('-'), &text[..text.len() - 1]),
        _ => text.strip_prefix(['-', '−']).map_or((None, text), |rest| (Some('-'), rest)),
    }
}

fn split(digits: &str, mark: u8) -> (&str, &str) {
    digits.bytes().position(|byte| byte == mark).map_or((digits, ""), |at| (&digits[..at], &digits[at + 1..]))
}

fn fits(digits: &str, decimal_mark: u8, group_mark: char) -> bool {
    let (whole, fraction) = split(digits, decimal_mark);
    if !is_digits(fraction) || whole.len() + fraction.len() == 0 {
        return false;
    }
    let Some(mark) = whole.chars().find(|character| !character.is_ascii_digit()) else { return true };
    (mark == group_mark || GROUP_MARKS.contains(&mark)) && is_grouped(whole, mark)
}

/// In threes or, as in India, in twos before the last three.
fn is_grouped(whole: &str, mark: char) -> bool {
    let mut groups = whole.split(mark);
    let (first, last) = (groups.next().unwrap_or_default(), groups.next_back().unwrap_or_default());
    let has_size = |size: usize| first.len() <= size && groups.clone().all(|it| it.len() == size && is_digits(it));
    let has_ends = !first.is_empty() && !first.starts_with('0') && last.len() == 3 && is_digits(last);
    has_ends && (has_size(3) || (mark == ',' && has_size(2)))
}
