//! Escapes and encloses the values of one column, and refuses those that could not be read back.

use base64::prelude::{BASE64_STANDARD, Engine};
use sqooner_sdk::{Column, ColumnBuilder, ColumnView, DataType, Result, RowError, host, text};

use crate::dialect::{Dialect, LINE_BREAKS, Mark, NullToken};
use crate::finder::Finder;
use crate::layout::{STEP, copy};

const HIVE_DELIMITERS: [char; 3] = ['\n', '\r', '\u{1}'];

/// Whether any value of the column may need more than its plain text. Most columns need not,
/// and one look at the whole buffer shows it.
pub fn is_needed(dialect: &Dialect, column: &ColumnView, rows: usize) -> bool {
    let token = &dialect.null_token(column.data_type).text;
    let mut marks = special_marks(dialect, column.data_type);
    dialect.always_enclose
        || column.data_type == DataType::Binary
        || match dialect.alphabet(column.data_type) {
            Some(alphabet) => {
                marks.any(|mark| alphabet.contains(mark.character))
                    || text::parse(column.data_type, token).is_some()
            }
            None => {
                marks.any(|mark| memchr::memmem::find(column.values, mark.bytes()).is_some())
                    || (0..rows).any(|row| is_token(column, row, token.as_bytes()))
            }
        }
}

#[inline(always)]
fn is_token(column: &ColumnView, row: usize, token: &[u8]) -> bool {
    column.range(row).len() == token.len() && column.bytes(row) == token && !column.is_null(row)
}

fn special_marks(dialect: &Dialect, data_type: DataType) -> impl Iterator<Item = Mark> {
    let replaces = data_type == DataType::Text && dialect.hive_replacement.is_some();
    let hive = HIVE_DELIMITERS.into_iter().filter(move |_| replaces).map(Mark::new);
    dialect.marks().chain(hive)
}

/// The column as text that is ready to be written.
pub fn quote(dialect: &Dialect, column: &ColumnView, index: usize, rows: usize) -> Result<Column> {
    let mut quoter = Quoter::new(dialect, column.data_type);
    let mut quoted = ColumnBuilder::new(DataType::Text, rows);
    let (mut plain, mut field, mut replaced) = (Vec::new(), Vec::new(), 0);
    for row in 0..rows {
        if column.is_null(row) {
            quoted.push_null();
            continue;
        }
        let value = match (column.data_type, &dialect.hive_replacement) {
            (DataType::Text, None) => column.bytes(row),
            (DataType::Text, Some(replacement)) => {
                plain.clear();
                replace_hive_delimiters(column.bytes(row), replacement, &mut plain);
                replaced += u64::from(plain != column.bytes(row));
                &plain
            }
            (DataType::Binary, _) if dialect.is_hive => {
                plain = BASE64_STANDARD.encode(column.bytes(row)).into_bytes();
                &plain
            }
            _ => {
                plain.clear();
                text::append(&mut plain, column, row);
                &plain
            }
        };
        quoted.push_bytes(quoter.field(value, &mut field).map_err(|error| error.at(row, index))?);
    }
    host::count("values that lost a line break or 0x01", index, replaced);
    host::count("values that equal the null token", index, quoter.token_clashes);
    host::count("values written ambiguously", index, quoter.ambiguous);
    Ok(quoted.finish())
}

fn replace_hive_delimiters(value: &[u8], replacement: &str, out: &mut Vec<u8>) {
    let [first, second, third] = HIVE_DELIMITERS.map(|character| character as u8);
    let mut start = 0;
    for at in memchr::memchr3_iter(first, second, third, value) {
        out.extend_from_slice(&value[start..at]);
        out.extend_from_slice(replacement.as_bytes());
        start = at + 1;
    }
    out.extend_from_slice(&value[start..]);
}

/// What a character of a value calls for.
#[derive(Clone, Copy)]
struct Rule {
    /// Written in place of its first byte.
    byte: u8,
    escape_length: u8,
    findings: u8,
}

const DELIMITER: u8 = 1;
const ENCLOSER: u8 = 2;
/// Hive cuts lines before it looks at escapes.
const UNESCAPABLE: u8 = 4;
/// The byte starts a longer mark, or some other character.
const UNDECIDED: u8 = 8;

struct Quoter<'a> {
    dialect: &'a Dialect,
    token: &'a NullToken,
    /// The marks that this column's values can hold.
    marks: Vec<(Mark, Rule)>,
    by_byte: [Rule; 256],
    finder: Finder,
    token_clashes: u64,
    ambiguous: u64,
}

impl Rule {
    fn of(mark: Mark, dialect: &Dialect) -> Self {
        let is_delimiter = dialect.delimiters().any(|delimiter| delimiter == mark);
        let escape = dialect.escape.filter(|_| !is_delimiter || dialect.encloser.is_none());
        let line_break = escape.and(LINE_BREAKS.iter().find(|(byte, _)| mark.bytes() == [*byte]));
        let letter = line_break.filter(|_| dialect.escapes_breaks).map(|&(_, letter)| letter);
        let findings = [
            (DELIMITER, is_delimiter),
            (ENCLOSER, Some(mark) == dialect.encloser),
            (UNESCAPABLE, dialect.is_hive && line_break.is_some() && letter.is_none()),
        ];
        Self {
            byte: letter.unwrap_or(mark.padded[0]),
            escape_length: escape.map_or(0, |escape| escape.length as u8),
            findings: findings.iter().fold(0, |all, &(bit, holds)| all | (bit * u8::from(holds))),
        }
    }

    fn plain(byte: u8) -> Self {
        Self { byte, escape_length: 0, findings: 0 }
    }
}

impl<'a> Quoter<'a> {
    fn new(dialect: &'a Dialect, data_type: DataType) -> Self {
        let alphabet = dialect.alphabet(data_type);
        let marks = dialect.marks();
        let marks = marks.filter(|mark| alphabet.is_none_or(|all| all.contains(mark.character)));
        let marks: Vec<_> = marks.map(|mark| (mark, Rule::of(mark, dialect))).collect();
        let mut by_byte = std::array::from_fn(|byte| Rule::plain(byte as u8));
        for &(mark, rule) in &marks {
            by_byte[usize::from(mark.padded[0])] =
                if mark.length == 1 { rule } else { Rule { findings: UNDECIDED, ..rule } };
        }
        let token = dialect.null_token(data_type);
        Self {
            dialect,
            token,
            marks,
            by_byte,
            finder: Finder::new(dialect),
            token_clashes: 0,
            ambiguous: 0,
        }
    }

    /// The bytes to write for a value: the value itself, or something built in `out`.
    fn field<'v>(
        &mut self,
        value: &'v [u8],
        out: &'v mut Vec<u8>,
    ) -> std::result::Result<&'v [u8], RowError> {
        let dialect = self.dialect;
        let is_plain = self.marks.is_empty() || self.finder.next(value, 0) == value.len();
        if is_plain && !dialect.always_enclose && value != self.token.text.as_bytes() {
            return Ok(value);
        }

        let encloser = dialect.encloser.as_ref().map_or(&[][..], Mark::bytes);
        out.clear();
        out.extend_from_slice(encloser);
        let findings = self.escape(value, out);
        let holds_encloser = findings & ENCLOSER != 0;
        if findings & UNESCAPABLE != 0 {
            self.ambiguous(|quoter| holds_delimiter(quoter.first(value, UNESCAPABLE), true))?;
        }

        let is_token = out[encloser.len()..] == *self.token.text.as_bytes();
        let encloses = dialect.encloser.is_some()
            && (dialect.always_enclose
                || findings & DELIMITER != 0
                || (holds_encloser && dialect.doubles_encloser())
                || (is_token && !self.token.chosen));
        if dialect.escape.is_none() {
            if findings & DELIMITER != 0 && !encloses {
                self.ambiguous(|quoter| {
                    holds_delimiter(quoter.first(value, DELIMITER), dialect.is_hive)
                })?;
            } else if holds_encloser && (encloses || value.starts_with(encloser)) {
                self.ambiguous(|_| holds_bare_encloser())?;
            }
        }
        if encloses {
            out.extend_from_slice(encloser);
            return Ok(out);
        }
        match (is_token, self.token.chosen) {
            (true, true) => self.token_clashes += 1,
            (true, false) => self.ambiguous(|_| equals_default_token(dialect.is_hive))?,
            _ => {}
        }
        Ok(&out[encloser.len()..])
    }

    /// Appends the value, and returns its findings.
    #[inline(never)]
    fn escape(&self, value: &[u8], out: &mut Vec<u8>) -> u8 {
        let (finder, escape) =
            (self.finder, self.dialect.escape.map_or([0; 4], |mark| mark.padded));
        let (mut from, mut length, mut findings) = (0, out.len(), 0);
        loop {
            let at = finder.next(value, from);
            if out.len() < length + (at - from) + STEP {
                out.resize(length + (value.len() - from) * 5 / 4 + STEP, 0);
            }
            length += copy(&mut out[length..], &value[from..], at - from);
            let Some(&byte) = value.get(at) else { break };
            let mut rule = self.by_byte[usize::from(byte)];
            if rule.findings == UNDECIDED {
                rule = self.mark_at(&value[at..]).map_or(Rule::plain(byte), |found| found.1);
            }
            out[length..length + 4].copy_from_slice(&escape);
            length += usize::from(rule.escape_length);
            out[length] = rule.byte;
            (from, length, findings) = (at + 1, length + 1, findings | rule.findings);
        }
        out.truncate(length);
        findings
    }

    #[cold]
    fn mark_at(&self, text: &[u8]) -> Option<(Mark, Rule)> {
        self.marks.iter().copied().find(|(mark, _)| mark.starts(text))
    }

    fn first(&self, value: &[u8], finding: u8) -> Mark {
        let mut marks = (0..value.len()).filter_map(|at| self.mark_at(&value[at..]));
        marks.find(|(_, rule)| rule.findings & finding != 0).expect("it was found").0
    }

    fn ambiguous(
        &mut self,
        error: impl FnOnce(&Self) -> RowError,
    ) -> std::result::Result<(), RowError> {
        self.ambiguous += 1;
        if self.dialect.allow_ambiguous { Ok(()) } else { Err(error(self)) }
    }
}

const SQOOPS_BYTES: &str = "--allow-ambiguous-text writes it as Sqoop does";

const NEW_HIVE_TABLE: &str = "import into a new Hive table, which escapes all that needs it";

fn holds_delimiter(mark: Mark, is_hive: bool) -> RowError {
    let (effect, remedy) = match mark.character {
        '\n' | '\r' => ("end the record", "drop line breaks with --hive-drop-import-delims"),
        '\u{1}' => ("be read as a delimiter", "drop it with --hive-drop-import-delims"),
        _ => ("be read as a delimiter", "choose another delimiter"),
    };
    let escape = match is_hive {
        true => NEW_HIVE_TABLE,
        false => r#"add --escaped-by '\\', with or without --optionally-enclosed-by '"'"#,
    };
    RowError::new(format!("the value holds {:?}, which would {effect}", mark.character))
        .hint(format!("{escape}, or {remedy}; {SQOOPS_BYTES}"))
}

fn holds_bare_encloser() -> RowError {
    RowError::new("the value holds the enclosing character, which would end the field")
        .hint(format!(r"add --escaped-by '\\'; {SQOOPS_BYTES}"))
}

fn equals_default_token(is_hive: bool) -> RowError {
    let (token, remedy) = match is_hive {
        true => (r"\N", NEW_HIVE_TABLE),
        false => ("null", r"add --null-string '\\N' --null-non-string '\\N'"),
    };
    RowError::new(format!("the value is the text `{token}`, which would be read as NULL"))
        .hint(format!("{remedy}; {SQOOPS_BYTES}"))
}
