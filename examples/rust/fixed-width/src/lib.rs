//! A format of lines in which each column has a fixed number of characters. A blank field is NULL.
//!
//! `--format fixed-width.wasm:widths=6/20/10`

use sqooner_sdk::format::{Decoded, Format, Layout};
use sqooner_sdk::{
    Batch, DataType, DecodedRows, Error, Field, Plugin, Result, RowError, Setting, Settings,
};

pub struct FixedWidth {
    types: Vec<DataType>,
    widths: Vec<usize>,
}

sqooner_sdk::export_format!(FixedWidth);

impl Plugin for FixedWidth {
    const NAME: &str = "fixed-width";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[("widths", "each column's characters, such as 6/20/10")];
}

impl Format for FixedWidth {
    fn open(settings: &Settings, fields: &[Field]) -> Result<(Self, Layout)> {
        let typed = settings.require("widths")?;
        let widths = typed
            .split('/')
            .map(|width| width.parse::<u16>().ok().map(usize::from))
            .collect::<Option<Vec<_>>>();
        let widths = widths.filter(|widths| widths.len() == fields.len());
        let widths = widths.ok_or_else(|| {
            Error::option(
                "widths",
                format!("it needs {} numbers, with / between them", fields.len()),
            )
        })?;
        let layout = Layout {
            extension: "txt".into(),
            header: Vec::new(),
            footer: Vec::new(),
            dialect: vec![Setting::new("widths", typed)],
        };
        Ok((Self { types: fields.iter().map(|field| field.data_type).collect(), widths }, layout))
    }

    fn encode(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        let (views, mut out) = (batch.views(&self.types), String::new());
        for row in 0..batch.rows as usize {
            for (column, (view, &width)) in views.iter().zip(&self.widths).enumerate() {
                let text = view.text(row);
                let is_lost = |text: &str| {
                    text.is_empty()
                        || text.ends_with(' ')
                        || text.contains(['\n', '\r'])
                        || text.chars().count() > width
                };
                if text.as_deref().is_some_and(is_lost) {
                    let message = format!(
                        "it is empty, ends in a space, holds a line break or has over {width} characters"
                    );
                    return Err(RowError::new(message).at(row, column).into());
                }
                out += &format!("{:width$}", text.unwrap_or_default());
            }
            out.push('\n');
        }
        Ok(out.into())
    }

    fn find_record(&mut self, bytes: &[u8]) -> Option<usize> {
        bytes.iter().position(|&byte| byte == b'\n').map(|end| end + 1)
    }

    fn decode(&mut self, bytes: &[u8], last: bool) -> Result<Decoded> {
        let (mut rows, mut start) = (DecodedRows::new(&self.types), 0);
        for line in bytes
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| last || line.ends_with(b"\n"))
        {
            if !matches!(line, b"\n" | b"\r\n") {
                let outcome = self.read_line(line, &mut rows);
                rows.end_record(start..start + line.len(), outcome);
            }
            start += line.len();
        }
        Ok(rows.finish(start))
    }
}

impl FixedWidth {
    fn read_line(&self, line: &[u8], rows: &mut DecodedRows) -> std::result::Result<(), RowError> {
        let line = str::from_utf8(line).map_err(|_| RowError::new("the line is not UTF-8"))?;
        let mut characters = line.trim_end_matches(['\r', '\n', ' ']).chars();
        for (column, &width) in self.widths.iter().enumerate() {
            match characters.by_ref().take(width).collect::<String>().trim_end_matches(' ') {
                "" => rows.columns[column].push_null(),
                text => rows.push_text(column, text.as_bytes())?,
            }
        }
        characters
            .next()
            .map_or(Ok(()), |_| Err(RowError::new("the line is longer than the widths")))
    }
}
