//! The text under search, with the small steps that the finders share. An offset past the end is never an error.

#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    /// Whether the real text goes on after these bytes.
    pub is_cut: bool,
}

impl<'a> Text<'a> {
    pub fn end(self) -> usize {
        self.bytes.len()
    }

    /// The byte at `at`, or 0 past the end.
    pub fn byte(self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    pub fn rest(self, at: usize) -> &'a [u8] {
        self.bytes.get(at..).unwrap_or_default()
    }

    pub fn before(self, end: usize) -> Self {
        Self { bytes: &self.bytes[..end], is_cut: false }
    }

    #[inline(always)]
    pub fn has(self, at: usize, expected: &str) -> bool {
        self.byte(at) == expected.as_bytes()[0] && self.rest(at).starts_with(expected.as_bytes())
    }

    pub fn has_in_any_case(self, at: usize, expected: &str) -> bool {
        self.rest(at).get(..expected.len()).is_some_and(|found| found.eq_ignore_ascii_case(expected.as_bytes()))
    }

    pub fn is_cut_at(self, at: usize) -> bool {
        self.is_cut && at >= self.end()
    }

    /// A word also starts after an escape that ends in a letter or digit, such as `\n` or `%20`.
    pub fn starts_word(self, at: usize) -> bool {
        match self.bytes[..at] {
            [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'0'..=b'3', _] | [] => true,
            [.., before] => !before.is_ascii_alphanumeric(),
        }
    }

    pub fn run_end(self, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
        self.short_run_end(from, usize::MAX, belongs)
    }

    /// Like `run_end`, but reads at most `limit` bytes.
    pub fn short_run_end(self, from: usize, limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
        from + self.rest(from).iter().take(limit).take_while(|byte| belongs(**byte)).count()
    }

    /// Where the run that ends at `end` starts, reading at most `limit` bytes.
    pub fn run_start(self, end: usize, limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
        end - self.bytes[..end].iter().rev().take(limit).take_while(|byte| belongs(**byte)).count()
    }

    pub fn skip_spaces(self, from: usize) -> usize {
        self.run_end(from, |byte| byte.is_ascii_whitespace())
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn is_base64_url(byte: u8) -> bool {
    is_word(byte) || byte == b'-'
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
