//! Runs a plugin of any kind on a sample, in the real sandbox, and shows what it does.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use arrow_cast::pretty::pretty_format_batches;
use arrow_select::take::take_arrays;

use super::Sample;
use crate::files::Container;
use crate::hive;
use crate::mysql::column_position;
use crate::plugin::wit::strategy::Target;
use crate::plugin::wit::{DataType, Field, Names};
use crate::plugin::{
    BadRow, Chain, Codec, Count, Format, Kind, Limits, Plugin, RowKey, Strategy, TextForms, naming,
    type_name,
};
use crate::problem::summarise;
use crate::runtime::Cancel;

const SHOWN_ROWS: usize = 10;
const SHOWN_CHARACTERS: usize = 70;
/// About as in a real job.
const TIMED_ROWS: usize = 2048;
const TIMED_BYTES: usize = 1 << 20;
const TIMED_FOR: Duration = Duration::from_millis(200);

pub struct Trial<'a, W> {
    pub plugin: &'a Plugin,
    pub sample: &'a Sample,
    /// The columns of a row key or of a strategy's key. Empty for the first.
    pub key: &'a [String],
    pub limits: Limits,
    pub cancel: &'a Cancel,
    pub out: W,
}

impl<W: Write> Trial<'_, W> {
    pub fn run(&mut self, kind: Kind) -> Result<()> {
        let usual = Plugin::load(&"mysql".parse()?, Kind::SourceCodec, self.limits)?;
        let mut codec = Codec::open(&usual, &self.sample.columns, self.cancel)?;
        let (columns, fields) =
            (codec.convert(&self.sample.delivered).map_err(with_place)?, &codec.fields);
        self.show("Before", fields, &columns)?;
        let key = self
            .key
            .iter()
            .map(|name| column_position(fields.iter().map(|field| &*field.name), name));
        let key =
            Some(key.collect::<Result<Vec<_>>>()?).filter(|key| !key.is_empty()).unwrap_or(vec![0]);
        let tried = match kind {
            Kind::SourceCodec => self.codec(),
            Kind::Format => self.format(fields, &columns),
            Kind::Transform => self.transform(fields, &columns),
            Kind::Naming => self.naming(fields),
            Kind::RowKey => self.row_key(fields, &columns, &key),
            Kind::ExportStrategy => self.strategy(fields, &columns, &key),
        };
        tried.map_err(with_place)
    }

    fn codec(&mut self) -> Result<()> {
        let (Sample { columns, delivered, .. }, cancel) = (self.sample, self.cancel);
        let mut codec = Codec::open(self.plugin, columns, cancel)?;
        let converted = codec.convert(delivered)?;
        self.show("After", &codec.fields, &converted)?;
        self.show_counts(codec.counts())?;
        self.time(delivered, |batch| codec.convert(batch).map(drop))
    }

    fn transform(&mut self, fields: &[Field], columns: &[ArrayRef]) -> Result<()> {
        let mut chain = Chain::open(std::slice::from_ref(self.plugin), fields, self.cancel)?;
        let outcome = chain.apply(columns.to_vec())?;
        self.show("After", &chain.fields, &outcome.columns)?;
        self.show_counts(chain.counts())?;
        for error in outcome.rejected.into_iter().take(SHOWN_ROWS) {
            writeln!(self.out, "Rejected: {}", summarise(&with_place(error)))?;
        }
        self.time(columns, |batch| chain.apply(batch.to_vec()).map(drop))
    }

    fn format(&mut self, fields: &[Field], columns: &[ArrayRef]) -> Result<()> {
        let mut format = Format::open(self.plugin, fields, self.cancel)?;
        let bytes =
            [format.layout.header.clone(), format.encode(columns)?, format.layout.footer.clone()]
                .concat();
        writeln!(self.out, "\nAfter: {} bytes", bytes.len())?;
        for line in String::from_utf8_lossy(&bytes).lines().take(SHOWN_ROWS) {
            writeln!(self.out, "{}", shown(line, 3 * SHOWN_CHARACTERS))?;
        }
        self.show_counts(format.counts())?;
        let mut reader = Format::open(self.plugin, fields, self.cancel)?;
        let start = reader.read_preamble(&bytes).map(|preamble| preamble.length as usize);
        match start.and_then(|start| reader.decode(&bytes[start..], true)) {
            Ok(decoded) => {
                writeln!(
                    self.out,
                    "It reads {} back.",
                    if decoded.columns == columns { "the same rows" } else { "OTHER ROWS" }
                )?;
                ensure!(decoded.columns == columns, "the format does not read back what it writes");
            }
            Err(error) => writeln!(self.out, "It does not read them back: {}", summarise(&error))?,
        }
        self.time(columns, |batch| format.encode(batch).map(drop))
    }

    fn naming(&mut self, fields: &[Field]) -> Result<()> {
        let source = Names {
            table: self.sample.name.clone(),
            columns: fields.iter().map(|field| field.name.clone()).collect(),
        };
        let began = Instant::now();
        let names =
            naming::rename(self.plugin, &source, &hive::rules(Container::Text), self.cancel)?;
        writeln!(self.out, "\nAfter: table {}, columns {}", names.table, names.columns.join(", "))?;
        Ok(writeln!(self.out, "Speed: {:.1?} for the call", began.elapsed())?)
    }

    fn row_key(&mut self, fields: &[Field], columns: &[ArrayRef], key: &[usize]) -> Result<()> {
        let mut row_key = RowKey::open(self.plugin, fields, key, self.cancel)?;
        let keys = row_key.keys(columns)?;
        let keys = keys
            .iter()
            .flatten()
            .map(|key| str::from_utf8(key).map_or(key.escape_ascii().to_string(), str::to_owned));
        self.show_beside("row key", keys, fields, columns)?;
        self.time(columns, |batch| row_key.keys(batch).map(drop))
    }

    fn strategy(&mut self, fields: &[Field], columns: &[ArrayRef], key: &[usize]) -> Result<()> {
        let target = Target {
            columns: fields.to_vec(),
            key: key.iter().map(|&index| index as u32).collect(),
            extra: Vec::new(),
        };
        let mut strategy = Strategy::open(self.plugin, &target, self.cancel)?;
        let chosen = strategy.choose(columns)?;
        self.show_beside("action", chosen.iter().map(u8::to_string), fields, columns)?;
        let word = |case: &dyn std::fmt::Debug| {
            format!("{case:?}").rsplit("::").next().unwrap_or_default().to_owned()
        };
        for (index, action) in strategy.plan.actions.iter().enumerate() {
            let name = |column: u32| &fields[column as usize].name;
            let merges = action
                .assignments
                .iter()
                .map(|of| format!(", {} {}", word(&of.merge), name(of.column)));
            let condition = action
                .condition
                .iter()
                .map(|of| format!(", if {} is {}", name(of.column), word(&of.comparison)));
            writeln!(
                self.out,
                "Action {index}: {}{}",
                word(&action.operation),
                merges.chain(condition).collect::<String>()
            )?;
        }
        self.time(columns, |batch| strategy.choose(batch).map(drop))
    }

    fn show_beside(
        &mut self,
        name: &str,
        values: impl Iterator<Item = String>,
        fields: &[Field],
        columns: &[ArrayRef],
    ) -> Result<()> {
        let (field, values) = (
            Field { name: name.into(), data_type: DataType::Text },
            Arc::new(StringArray::from_iter_values(values)),
        );
        self.show("After", &[&[field], fields].concat(), &[&[values as ArrayRef], columns].concat())
    }

    fn show(&mut self, title: &str, fields: &[Field], columns: &[ArrayRef]) -> Result<()> {
        let (plugin, rows) = (TextForms::load_plugin(self.limits)?, columns[0].len());
        let mut forms = TextForms::new(&plugin, self.cancel);
        let grid = fields.iter().zip(columns).map(|(field, column)| {
            let texts = forms.of(&column.slice(0, rows.min(SHOWN_ROWS)), field.data_type)?;
            let cells = StringArray::from_iter_values(
                texts.iter().map(|text| shown(text.unwrap_or("NULL"), SHOWN_CHARACTERS)),
            );
            Ok((
                format!("{}: {}", field.name, type_name(field.data_type)),
                Arc::new(cells) as ArrayRef,
            ))
        });
        let grid = RecordBatch::try_from_iter(grid.collect::<Result<Vec<_>>>()?)?;
        Ok(writeln!(self.out, "\n{title}: {rows} row(s)\n{}", pretty_format_batches(&[grid])?)?)
    }

    fn show_counts(&mut self, mut counts: impl Iterator<Item = Count>) -> Result<()> {
        Ok(counts.try_for_each(|Count { column, what, count }| {
            writeln!(
                self.out,
                "{}: {count} {what}",
                column.map_or("Rows".into(), |column| format!("Column `{column}`"))
            )
        })?)
    }

    /// The sample is repeated to fill a batch.
    fn time(
        &mut self,
        columns: &[ArrayRef],
        mut call: impl FnMut(&[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        let (sampled, bytes) = (
            columns[0].len(),
            columns.iter().map(|column| column.get_buffer_memory_size()).sum::<usize>(),
        );
        let rows = (TIMED_BYTES * sampled / bytes.max(1)).clamp(1, TIMED_ROWS).max(sampled);
        let batch = take_arrays(
            columns,
            &UInt32Array::from_iter_values((0..sampled as u32).cycle().take(rows)),
            None,
        )?;
        let (began, mut done) = (Instant::now(), 0);
        while began.elapsed() < TIMED_FOR {
            call(&batch)?;
            done += rows;
        }
        let speed = indicatif::HumanCount((done as f64 / began.elapsed().as_secs_f64()) as u64);
        Ok(writeln!(self.out, "Speed: {speed} rows/s on one core")?)
    }
}

fn shown(text: &str, characters: usize) -> String {
    let start = text.chars().take(characters).map(|character| {
        if character.is_control() {
            character.escape_default().to_string()
        } else {
            character.into()
        }
    });
    start.chain(text.chars().nth(characters).map(|_| "…".into())).collect()
}

fn with_place(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<BadRow>() {
        Some(bad) => {
            let heading = BadRow::heading(
                bad.column.as_ref(),
                "of",
                &format!("row {}", bad.row.saturating_add(1)),
            );
            error.context(heading)
        }
        None => error,
    }
}
