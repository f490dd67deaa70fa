//! Cuts text into records and fields. This loop runs for every byte of an export.

use std::ops::Range;

use crate::dialect::{Dialect, LINE_BREAKS, Mark};
use crate::finder::Finder;

pub struct RawField {
    /// Where the field lies in the input, as written.
    pub written: Range<usize>,
    /// Where its content lies in the cutter's own buffer, if that differs from what is written.
    unescaped: Option<Range<usize>>,
}

/// Holds the record that was cut last.
pub struct Cutter<'a> {
    dialect: &'a Dialect,
    bytes: &'a [u8],
    finder: Finder,
    pub fields: Vec<RawField>,
    unescaped: Vec<u8>,
    pub fault: Option<&'static str>,
}

impl<'a> Cutter<'a> {
    pub fn new(dialect: &'a Dialect, bytes: &'a [u8]) -> Self {
        let finder = Finder::new(dialect);
        Self { dialect, bytes, finder, fields: Vec::new(), unescaped: Vec::new(), fault: None }
    }

    /// Reads the record at `at` and returns its end, unless more bytes are needed.
    #[inline]
    pub fn cut(&mut self, mut at: usize, last: bool) -> Option<usize> {
        let (bytes, separator) = (self.bytes, self.dialect.fields);
        self.fields.clear();
        self.unescaped.clear();
        self.fault = None;
        loop {
            if self.dialect.skips_spaces == Some(true) {
                at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
            }
            let start = at;
            at = self.next_mark(at);
            let mut unescaped = None;
            if at < bytes.len() && !separator.starts(&bytes[at..]) && self.line_end(at).is_none() {
                let from = self.unescaped.len();
                at = self.unescape(start);
                unescaped = Some(from..self.unescaped.len());
            }
            self.fields.push(RawField { written: start..at, unescaped });
            if !separator.starts(&bytes[at..]) {
                let end = at + self.line_end(at).unwrap_or(0);
                // A line feed may yet follow a carriage return.
                let may_go_on = end == bytes.len() && (end == at || bytes[end - 1] == b'\r');
                return (last || !may_go_on).then_some(end);
            }
            at += separator.length;
        }
    }

    #[inline(always)]
    pub fn written(&self, field: &RawField) -> &'a [u8] {
        &self.bytes[field.written.clone()]
    }

    #[inline(always)]
    pub fn content(&self, field: &RawField) -> &[u8] {
        field.unescaped.clone().map_or_else(|| self.written(field), |range| &self.unescaped[range])
    }

    /// Whether no field was escaped or enclosed.
    pub fn is_plain(&self) -> bool {
        self.fields.iter().all(|field| field.unescaped.is_none())
    }

    pub fn is_blank(&self) -> bool {
        matches!(&self.fields[..], [only] if self.written(only).trim_ascii().is_empty())
    }

    #[inline(always)]
    pub fn next_mark(&self, at: usize) -> usize {
        self.finder.next(self.bytes, at)
    }

    /// The length of the record delimiter at `at`, if there is one.
    #[inline(always)]
    fn line_end(&self, at: usize) -> Option<usize> {
        match &self.bytes[at..] {
            rest if self.dialect.lines.starts(rest) => Some(self.dialect.lines.length),
            [b'\r', rest @ ..] if self.dialect.carriage_return().is_some() => {
                Some(1 + usize::from(rest.starts_with(b"\n")))
            }
            _ => None,
        }
    }

    /// Copies one field's content, and returns the position of the delimiter after it.
    #[inline(never)]
    fn unescape(&mut self, mut at: usize) -> usize {
        let (dialect, bytes) = (self.dialect, self.bytes);
        let found = |mark: Option<Mark>, at: usize| mark.filter(|mark| mark.starts(&bytes[at..]));
        let mut open = found(dialect.encloser, at);
        let enclosed = open.is_some();
        at += open.map_or(0, |mark| mark.length);
        while at < bytes.len() {
            let escape = found(dialect.escape, at).filter(|escape| {
                !dialect.doubles_encloser() || found(open, at + escape.length).is_some()
            });
            // Hive cuts lines before it looks at escapes.
            let escape = escape
                .filter(|escape| !dialect.is_hive || self.line_end(at + escape.length).is_none());
            if let Some(escape) = escape.filter(|escape| at + escape.length < bytes.len()) {
                at += escape.length;
                let line_break = LINE_BREAKS.iter().find(|&&(_, letter)| letter == bytes[at]);
                if let Some(&(byte, _)) = line_break.filter(|_| dialect.reads_breaks()) {
                    self.unescaped.push(byte);
                    at += 1;
                    continue;
                }
            } else if let Some(encloser) = found(open, at) {
                at += encloser.length;
                open = None;
                continue;
            } else if open.is_none() {
                if dialect.fields.starts(&bytes[at..]) || self.line_end(at).is_some() {
                    return at;
                }
                if enclosed {
                    self.fault = Some("text follows the end of an enclosed field");
                }
            }
            let end = self.next_mark(at + 1);
            self.unescaped.extend_from_slice(&bytes[at..end]);
            at = end;
        }
        if open.is_some() {
            self.fault = Some("an enclosed field never ends");
        }
        at
    }
}

/// The start of a record, in bytes from the middle of a file. Within an enclosed field, nothing
/// shows that a line break is not one.
pub fn find_record(dialect: &Dialect, bytes: &[u8]) -> Option<usize> {
    const LONGEST_MARK: usize = 4;
    let is_sure = |&at: &usize| {
        let (mut before, mut escapes) = (&bytes[..at], 0usize);
        while let Some(rest) = dialect.escape.and_then(|escape| before.strip_suffix(escape.bytes()))
        {
            (before, escapes) = (rest, escapes + 1);
        }
        // The escapes must all be in view.
        before.len() >= LONGEST_MARK && escapes.is_multiple_of(2)
    };
    let mut ends = memchr::memmem::find_iter(bytes, dialect.lines.bytes());
    dialect.encloser.is_none().then(|| ends.find(is_sure))?.map(|at| at + dialect.lines.length)
}
