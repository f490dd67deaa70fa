//! The options, checked: a dialect whose own marks collide is refused.

use sqooner_sdk::{DataType, Error, Result, Setting, Settings, text};

pub const DEFAULT_NULL: &str = "null";
/// Each with the letter that stands for it after an escape.
pub const LINE_BREAKS: [(u8, u8); 2] = [(b'\n', b'n'), (b'\r', b'r')];
const HIVE_NULL: &str = r"\N";

/// One character with a role in the dialect.
#[derive(Clone, Copy, PartialEq)]
pub struct Mark {
    pub character: char,
    /// The character as UTF-8, padded so that it can be written in one step.
    pub padded: [u8; 4],
    pub length: usize,
}

impl Mark {
    pub fn new(character: char) -> Self {
        let mut padded = [0; 4];
        let length = character.encode_utf8(&mut padded).len();
        Self { character, padded, length }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.length]
    }

    #[inline(always)]
    pub fn starts(&self, text: &[u8]) -> bool {
        text.first() == Some(&self.padded[0])
            && (self.length == 1 || text.starts_with(self.bytes()))
    }
}

pub struct NullToken {
    pub text: String,
    /// A user who names a token accepts that values may equal it.
    pub chosen: bool,
}

/// What to do with a record whose fields are all empty.
#[derive(Clone, Copy, PartialEq)]
pub enum EmptyRows {
    Keep,
    Skip,
    Refuse,
}

pub struct Dialect {
    pub fields: Mark,
    pub lines: Mark,
    pub encloser: Option<Mark>,
    pub always_enclose: bool,
    pub escape: Option<Mark>,
    null_string: NullToken,
    null_non_string: NullToken,
    pub hive_replacement: Option<String>,
    pub allow_ambiguous: bool,
    /// `None` if the user did not say.
    pub header: Option<bool>,
    /// Whether a null token is never escaped or enclosed, as in our files but not in Sqoop's.
    pub bare_nulls: bool,
    pub empty_rows: EmptyRows,
    /// Whether spaces at the start of a field are dropped. `None` if the user did not say.
    pub skips_spaces: Option<bool>,
    pub is_hive: bool,
    /// Whether the missing last fields of a record are NULL.
    pub allows_short_records: bool,
    pub escapes_breaks: bool,
    is_csv: bool,
}

impl Dialect {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mark = |key: &str| {
            let parse = |value: &str| {
                let message = || Error::option(key, format!("{value:?} is not one character"));
                value.parse().map(Mark::new).map_err(|_| message())
            };
            settings.get(key).map(parse).transpose()
        };
        let is_csv = settings.flag("csv", false)?;
        let flag = |key| settings.get(key).map(|_| settings.flag(key, true)).transpose();
        let quote = is_csv.then(|| Mark::new('"'));
        let is_hive = settings.flag("hive", false)?;
        let usual_token = match (is_csv, is_hive) {
            (true, _) => "",
            (_, true) => HIVE_NULL,
            _ => DEFAULT_NULL,
        };
        let token = |key| NullToken {
            text: settings.get(key).unwrap_or(usual_token).to_owned(),
            chosen: settings.get(key).is_some(),
        };
        let required_encloser = mark("enclose")?;
        let dialect = Self {
            fields: mark("fields")?.unwrap_or(Mark::new(',')),
            lines: mark("lines")?.unwrap_or(Mark::new('\n')),
            encloser: required_encloser.or(mark("optionally-enclose")?).or(quote),
            always_enclose: required_encloser.is_some(),
            escape: mark("escape")?.or(quote),
            null_string: token("null-string"),
            null_non_string: token("null-non-string"),
            hive_replacement: settings.get("hive-delims").map(str::to_owned),
            allow_ambiguous: settings.flag("allow-ambiguous", false)?,
            header: flag("header")?.or(is_csv.then_some(true)),
            skips_spaces: flag("skip-spaces")?,
            bare_nulls: settings.flag("bare-nulls", is_csv || is_hive)?,
            empty_rows: match settings.get("empty-rows") {
                None if is_csv => EmptyRows::Refuse,
                None | Some("keep") => EmptyRows::Keep,
                Some("skip") => EmptyRows::Skip,
                Some(other) => {
                    return Err(Error::option(
                        "empty-rows",
                        format!("`{other}` is neither keep nor skip"),
                    ));
                }
            },
            is_hive,
            allows_short_records: settings.flag("short-records", is_hive)?,
            escapes_breaks: settings.flag("escape-breaks", false)?,
            is_csv,
        };
        dialect.check()?;
        Ok(dialect)
    }

    fn check(&self) -> Result<()> {
        if self.fields == self.lines {
            return Err(Error::option("fields", "fields and lines need different delimiters"));
        }
        for (key, mark) in [(self.encloser_key(), self.encloser), ("escape", self.escape)] {
            if mark.is_some_and(|mark| self.delimiters().any(|delimiter| delimiter == mark)) {
                return Err(Error::option(key, "it is also a delimiter; choose another character"));
            }
        }
        if self.escapes_breaks && self.delimiters().any(|mark| "nr".contains(mark.character)) {
            return Err(Error::option("fields", "an escaped n or r is a line break"));
        }
        for (key, token) in self.null_tokens() {
            let text = &token.text;
            let holds_delimiter = self.delimiters().any(|mark| text.contains(mark.character));
            let opens = self.encloser.is_some_and(|mark| text.starts_with(mark.character));
            let escapes_next = self.escape.is_some_and(|mark| text.ends_with(mark.character));
            if (holds_delimiter || opens || escapes_next) && !self.allow_ambiguous {
                let message = format!(
                    "{text:?} could not be read back, as it holds a delimiter, starts with the \
                     encloser or ends with the escape; choose another token"
                );
                return Err(Error::option(key, message));
            }
        }
        Ok(())
    }

    /// A carriage return, if it ends a line: Hadoop's readers take it for a line feed.
    pub fn carriage_return(&self) -> Option<Mark> {
        (self.lines.character == '\n' && self.fields.character != '\r').then(|| Mark::new('\r'))
    }

    /// The characters at which a reader cuts.
    pub fn delimiters(&self) -> impl Iterator<Item = Mark> {
        [self.fields, self.lines].into_iter().chain(self.carriage_return())
    }

    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.delimiters().chain(self.encloser).chain(self.escape)
    }

    /// Whether an encloser in a value is written twice, as in CSV.
    pub fn doubles_encloser(&self) -> bool {
        self.escape.is_some() && self.escape == self.encloser
    }

    /// Whether Sqoop would write a null token in another form than the bare one.
    pub fn disguises_null(&self) -> bool {
        let is_escaped = |escape: Mark| {
            self.null_tokens().iter().any(|(_, token)| token.text.contains(escape.character))
        };
        self.always_enclose || self.escape.is_some_and(is_escaped)
    }

    /// Whether an escaped `n` or `r` is read as a line break.
    pub fn reads_breaks(&self) -> bool {
        self.is_hive || self.escapes_breaks
    }

    /// Every character that a value of this type can be written with, unless it is text.
    pub fn alphabet(&self, data_type: DataType) -> Option<&'static str> {
        match data_type {
            DataType::Binary if self.is_hive => None,
            _ => text::alphabet(data_type),
        }
    }

    pub fn extension(&self) -> &'static str {
        if self.is_csv { "csv" } else { "" }
    }

    pub fn null_token(&self, data_type: DataType) -> &NullToken {
        if data_type == DataType::Text { &self.null_string } else { &self.null_non_string }
    }

    pub fn settings_for_readers(&self) -> Vec<Setting> {
        let marks = [
            ("fields", Some(self.fields).filter(|mark| mark.character != ',')),
            ("lines", Some(self.lines).filter(|mark| mark.character != '\n')),
            (self.encloser_key(), self.encloser),
            ("escape", self.escape),
        ];
        let marks = marks
            .into_iter()
            .filter_map(|(key, mark)| Some(Setting::new(key, &mark?.character.to_string())));
        let usual = if self.is_hive { HIVE_NULL } else { DEFAULT_NULL };
        let tokens = self.null_tokens().into_iter().filter(|(_, token)| token.text != usual);
        let tokens = tokens.map(|(key, token)| Setting::new(key, &token.text));
        let flags = [
            ("header", self.header == Some(true)),
            ("bare-nulls", self.disguises_null() && !self.is_hive),
            ("hive", self.is_hive),
        ];
        let flags = flags
            .into_iter()
            .filter(|&(_, is_set)| is_set)
            .map(|(key, _)| Setting::new(key, "true"));
        let empty_rows = self.is_csv.then(|| Setting::new("empty-rows", "keep"));
        marks.chain(tokens).chain(flags).chain(empty_rows).collect()
    }

    fn encloser_key(&self) -> &'static str {
        if self.always_enclose { "enclose" } else { "optionally-enclose" }
    }

    fn null_tokens(&self) -> [(&'static str, &NullToken); 2] {
        [("null-string", &self.null_string), ("null-non-string", &self.null_non_string)]
    }
}
