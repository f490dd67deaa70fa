//! Determines whether a file is text, Parquet, Avro or ORC.

use std::fmt;

use anyhow::Result;
use memchr::memmem;

use crate::fs::Input;
use crate::problem::problem;

/// How much of a file is searched for a header and checked for UTF-8.
const HEAD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Container {
    Text,
    Parquet,
    Avro,
    Orc,
}

/// What flags, a dialect marker or Hive's metastore declare about a file.
#[derive(Clone, Copy, PartialEq)]
pub enum DeclaredFormat {
    None,
    /// A built-in text format, whose files are UTF-8. Sqoop's scripts pass delimiter flags for
    /// Parquet and Avro too, so a valid binary container is still recognised.
    BuiltInText,
    /// Another format plugin, whose files may hold any bytes.
    Plugin,
}

impl fmt::Display for Container {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Text => "text",
            Self::Parquet => "Parquet",
            Self::Avro => "Avro",
            Self::Orc => "ORC",
        })
    }
}

impl Container {
    /// Detects the container from the content alone.
    pub fn of(input: &Input) -> Result<Self> {
        Self::detect(input, "", DeclaredFormat::None)
    }

    /// Returns the binary container that the extension of `file_name` implies.
    pub(super) fn from_extension(file_name: &str) -> Option<Self> {
        match file_name.rsplit_once('.')?.1.to_lowercase().as_str() {
            "parquet" | "parq" => Some(Self::Parquet),
            "avro" => Some(Self::Avro),
            "orc" => Some(Self::Orc),
            _ => None,
        }
    }

    /// Detects the container. A damaged binary file is an error, so that it is not parsed as text.
    pub(super) fn detect(input: &Input, file_name: &str, declared: DeclaredFormat) -> Result<Self> {
        if declared == DeclaredFormat::Plugin {
            return Ok(Self::Text);
        }
        let container = Self::detect_by_content(input, declared)?;
        match Self::from_extension(file_name) {
            Some(expected) if container == Self::Text => Err(problem(
                format!("it is named as {expected}, but is truncated, damaged or another format"),
                "write the file again, or rename it if it is text",
            )),
            _ => Ok(container),
        }
    }

    /// Text can start with any magic number, so the header or footer must be valid too.
    fn detect_by_content(input: &Input, declared: DeclaredFormat) -> Result<Self> {
        let candidate = match &input.read_up_to(0, 4)?[..] {
            b"Obj\x01" => Self::Avro,
            b"PAR1" => Self::Parquet,
            [b'O', b'R', b'C', ..] => Self::Orc,
            b"SEQ\x06" => return check_not_sequence_file(input, declared).map(|()| Self::Text),
            _ => return Ok(Self::Text),
        };
        let head = input.read_up_to(0, HEAD_BYTES)?;
        let is_valid = match candidate {
            // The metadata map's key, with its length as a zigzag integer.
            Self::Avro => memmem::find(&head, b"\x16avro.schema").is_some(),
            Self::Parquet => has_parquet_footer(input)?,
            _ => has_orc_postscript(input)?,
        };
        let is_declared_text = declared == DeclaredFormat::BuiltInText;
        if is_valid && !(is_declared_text && is_utf8_prefix(&head)) {
            Ok(candidate)
        } else if is_declared_text || is_utf8_prefix(&head) {
            Ok(Self::Text)
        } else {
            Err(problem(
                format!("it starts as {candidate}, but is truncated or damaged"),
                "write the file again",
            ))
        }
    }
}

/// Returns true if `bytes` are UTF-8, except that the last character may be incomplete.
fn is_utf8_prefix(bytes: &[u8]) -> bool {
    !str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some())
}

/// A Parquet file ends with the length of its footer and the magic number.
fn has_parquet_footer(input: &Input) -> Result<bool> {
    let tail = input.tail(8)?;
    Ok(tail.split_first_chunk().is_some_and(|(footer_length, magic)| {
        magic == b"PAR1" && u64::from(u32::from_le_bytes(*footer_length)) + 12 <= input.length()
    }))
}

/// An ORC file ends with its postscript, whose last field is the magic number, and its length.
fn has_orc_postscript(input: &Input) -> Result<bool> {
    Ok(
        matches!(input.tail(5)?[..], [3, b'O', b'R', b'C', length] if u64::from(length) < input.length()),
    )
}

/// A SequenceFile's header names the Java classes of its keys and values.
fn check_not_sequence_file(input: &Input, declared: DeclaredFormat) -> Result<()> {
    let head = input.read_up_to(0, HEAD_BYTES)?;
    let has_header = memmem::find(&head, b"org.apache.hadoop.").is_some();
    if is_utf8_prefix(&head) && (declared == DeclaredFormat::BuiltInText || !has_header) {
        return Ok(());
    }
    Err(problem("it is a SequenceFile of Java objects", "import it again as Parquet or text"))
}
