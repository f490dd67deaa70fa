//! Reads each field as its column's type. A record that is not right is set aside whole.

use base64::prelude::{BASE64_STANDARD, Engine};
use sqooner_sdk::format::{Decoded, Preamble, byte_order_mark};
use sqooner_sdk::{Column, ColumnBuilder, DataType, DecodedRows, Field, Result, RowError};

use crate::dialect::{DEFAULT_NULL, Dialect, EmptyRows};
use crate::record::{Cutter, RawField};

pub fn decode(
    dialect: &Dialect,
    types: &[DataType],
    wanted: &[bool],
    bytes: &[u8],
    last: bool,
) -> Decoded {
    let (mut rows, mut cutter, mut start) =
        (DecodedRows::new(types), Cutter::new(dialect, bytes), 0);
    // With one column, a blank line can be a value.
    let blank_is_value = matches!(*types, [only] if matches!(only, DataType::Text | DataType::Binary) || dialect.null_token(only).text.is_empty());
    let may_be_plain = types.len() > 1
        && dialect.fields.length + dialect.lines.length == 2
        && dialect.skips_spaces.is_none()
        && !(dialect.is_hive && types.contains(&DataType::Binary));
    let mut expects_plain = may_be_plain;
    while start < bytes.len() {
        if expects_plain {
            if let Some(end) =
                push_plain_record(dialect, types, wanted, &cutter, bytes, start, &mut rows)
            {
                rows.end_record(start..end, Ok(()));
                start = end;
                continue;
            }
            rows.restart_record();
        }
        let Some(end) = cutter.cut(start, last) else { break };
        expects_plain = may_be_plain && cutter.is_plain() && bytes[end - 2.min(end)] != b'\r';
        let is_empty = types.len() > 1
            && dialect.empty_rows != EmptyRows::Keep
            && cutter.fields.iter().all(|field| cutter.content(field).is_empty());
        let is_skipped = (!blank_is_value && cutter.is_blank())
            || (is_empty && dialect.empty_rows == EmptyRows::Skip);
        if !is_skipped {
            let outcome = if is_empty {
                Err(empty_record())
            } else {
                push_record(dialect, types, wanted, &cutter, &mut rows)
            };
            rows.end_record(start..end, outcome);
        }
        start = end;
    }
    let mut decoded = rows.finish(start);
    for (column, _) in decoded.batch.columns.iter_mut().zip(wanted).filter(|(_, wanted)| !**wanted)
    {
        *column = Column {
            validity: Vec::new(),
            offsets: vec![0; 4 * (decoded.spans.len() + 1)],
            values: Vec::new(),
        };
    }
    decoded
}

/// Cuts and reads in one pass, and returns the record's end. It gives up at any other mark than
/// the delimiter that is due, and at anything wrong, for [`push_record`] to explain.
#[inline(never)]
fn push_plain_record(
    dialect: &Dialect,
    types: &[DataType],
    wanted: &[bool],
    cutter: &Cutter,
    bytes: &[u8],
    start: usize,
    rows: &mut DecodedRows,
) -> Option<usize> {
    let mut at = start;
    for (index, &data_type) in types.iter().enumerate() {
        let (end, due) = (
            cutter.next_mark(at),
            if index + 1 == types.len() { dialect.lines } else { dialect.fields },
        );
        (*bytes.get(end)? == due.padded[0]).then_some(())?;
        let text = &bytes[std::mem::replace(&mut at, end + 1)..end];
        if !wanted[index] {
            continue;
        }
        if is_token(dialect, data_type, text) {
            rows.columns[index].push_null();
        } else {
            (!text.is_empty() || data_type == DataType::Text).then_some(())?;
            rows.push_text(index, text).ok()?;
        }
    }
    // Otherwise every field is empty.
    (at - start > types.len()).then_some(at)
}

#[inline(always)]
fn is_token(dialect: &Dialect, data_type: DataType, text: &[u8]) -> bool {
    let token = dialect.null_token(data_type).text.as_bytes();
    text.len() == token.len() && text.iter().zip(token).all(|(a, b)| a == b)
}

fn push_record(
    dialect: &Dialect,
    types: &[DataType],
    wanted: &[bool],
    cutter: &Cutter,
    rows: &mut DecodedRows,
) -> std::result::Result<(), RowError> {
    // Hive reads the files from before a column was added.
    let may_be_short = dialect.allows_short_records && cutter.fields.len() < types.len();
    if cutter.fault.is_some() || (cutter.fields.len() != types.len() && !may_be_short) {
        return Err(malformed(dialect, cutter, types.len()));
    }
    let fields = cutter.fields.iter().zip(types).enumerate();
    for (index, (field, &data_type)) in fields.filter(|&(index, _)| wanted[index]) {
        if is_null(dialect, cutter, field, data_type) {
            rows.columns[index].push_null();
        } else if dialect.is_hive && data_type == DataType::Binary {
            // Hive takes what is not Base64 as it stands.
            let content = cutter.content(field);
            rows.columns[index]
                .push_bytes(BASE64_STANDARD.decode(content).as_deref().unwrap_or(content));
        } else if let Err(error) = rows.push_text(index, cutter.content(field)) {
            return Err(with_advice(error, cutter.content(field)));
        }
    }
    rows.columns[cutter.fields.len()..].iter_mut().for_each(ColumnBuilder::push_null);
    Ok(())
}

fn is_null(dialect: &Dialect, cutter: &Cutter, field: &RawField, data_type: DataType) -> bool {
    let (is_token, content) = (|text| is_token(dialect, data_type, text), cutter.content(field));
    match data_type {
        _ if is_token(cutter.written(field)) => true,
        DataType::Text | DataType::Binary => {
            !dialect.bare_nulls && dialect.disguises_null() && is_token(content)
        }
        // Sqoop leaves its own token in Hive's tables.
        _ if dialect.is_hive && content == DEFAULT_NULL.as_bytes() => true,
        _ => content.trim_ascii_start().is_empty() || is_token(content),
    }
}

#[cold]
fn with_advice(error: RowError, content: &[u8]) -> RowError {
    let hint = match content.to_ascii_uppercase().as_slice() {
        _ if error.hint.is_some() => return error,
        b"\\N" | b"N" | b"NULL" | b"NA" | b"N/A" | b"NAN" | b"NONE" | b"-" => {
            "if it stands for NULL, name it with --input-null-non-string, and --input-null-string for text"
        }
        [b'"', .., b'"'] => "if fields are in quotes, add --csv or --input-optionally-enclosed-by",
        _ => {
            "mend the value, check the order of --columns, or set such rows aside with --max-errors and --rejects"
        }
    };
    error.hint(hint)
}

#[cold]
fn malformed(dialect: &Dialect, cutter: &Cutter, expected: usize) -> RowError {
    if let Some(fault) = cutter.fault {
        return RowError::new(fault)
            .hint("check the enclosing and escape characters; --csv reads doubled quotes");
    }
    let found = cutter.fields.len();
    let hint = match other_delimiter(dialect, cutter) {
        Some(advice) => advice,
        None if found < expected => "name the files' fields with --columns, and check the delimiters; a title or a total must be removed".into(),
        None => "a value that holds the delimiter needs --csv, --input-optionally-enclosed-by or --input-escaped-by".into(),
    };
    RowError::new(format!("the record has {found} field(s), not {expected}")).hint(hint)
}

fn other_delimiter(dialect: &Dialect, cutter: &Cutter) -> Option<String> {
    let count = |mark: u8| {
        cutter
            .fields
            .iter()
            .flat_map(|field| cutter.content(field))
            .filter(|&&byte| byte == mark)
            .count()
    };
    let usual = [(b';', ";"), (b'\t', r"\t"), (b'|', "|"), (1, r"\001"), (b',', ",")].into_iter();
    let (mark, typed) = usual
        .filter(|&(mark, _)| mark != dialect.fields.padded[0])
        .max_by_key(|&(mark, _)| count(mark))?;
    (count(mark) >= cutter.fields.len()).then(|| {
        format!("the delimiter seems to be another: try --input-fields-terminated-by '{typed}'")
    })
}

fn empty_record() -> RowError {
    RowError::new("every field is empty, as in a spreadsheet's blank row").hint(
        "skip such rows with --format delimited:empty-rows=skip, or keep them with empty-rows=keep",
    )
}

/// Finds the header line, and refuses one that nobody announced rather than export it as a row.
pub fn read_preamble(dialect: &Dialect, fields: &[Field], bytes: &[u8]) -> Result<Preamble> {
    let (mut cutter, start) = (Cutter::new(dialect, bytes), byte_order_mark(bytes));
    let (mut end, mut names) = (start, Vec::new());
    while end < bytes.len() && names.is_empty() {
        end = cutter.cut(end, true).unwrap_or(bytes.len());
        if !cutter.is_blank() {
            let name = |field| String::from_utf8_lossy(cutter.content(field)).trim().to_owned();
            names = cutter.fields.iter().map(name).collect();
        }
    }
    let is_column = |name: &String| {
        fields
            .iter()
            .any(|field| field.name.to_lowercase() == name.trim_matches('"').to_lowercase())
    };
    let is_spaced = names.len() > 1
        && cutter.fields[1..].iter().all(|field| cutter.written(field).starts_with(b" "));
    let fault = match dialect.header {
        _ if names.is_empty() => None,
        Some(true) if !fields.is_empty() && !names.iter().any(is_column) => {
            let usual = "remove any title above the header, or add --format delimited:header=false if there is no header";
            let line = String::from_utf8_lossy(&bytes[start..end.min(start + 200)]);
            let error = RowError::new(format!("the first line, `{:.80}`, names no column", line.trim()));
            Some(error.hint(other_delimiter(dialect, &cutter).unwrap_or(usual.into())))
        }
        Some(true) if is_spaced && dialect.skips_spaces.is_none() => Some(
            RowError::new("the header has a space after each delimiter, so the values may have one too")
                .hint("drop such spaces with --format delimited:skip-spaces=true, or keep them with false"),
        ),
        Some(true) => return Ok(Preamble { length: end as u32, names: Some(names) }),
        None if !dialect.is_hive && names.len() >= fields.len().min(2) && names.iter().all(is_column) => Some(
            RowError::new("the first line holds the columns' names").hint("add --header, or --format delimited:header=false if it is data"),
        ),
        _ => None,
    };
    fault.map_or(Ok(Preamble { length: start as u32, names: None }), |fault| Err(fault.into()))
}
