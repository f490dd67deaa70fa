//! Calls a format.

use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;

use super::sandbox::Sandbox;
use super::wit::{self, DataType, Field, Kind, Layout, Preamble, Setting, Span};
use super::{Count, Plugin, batch};
use crate::runtime::Cancel;

pub struct Decoded {
    pub columns: Vec<ArrayRef>,
    pub spans: Vec<Span>,
    /// Each error holds a [`super::BadRow`].
    pub rejected: Vec<(Span, anyhow::Error)>,
    pub consumed: usize,
}

pub struct Format {
    sandbox: Sandbox,
    types: Vec<DataType>,
    pub layout: Layout,
}

impl Format {
    pub fn open(plugin: &Plugin, fields: &[Field], cancel: &Cancel) -> Result<Self> {
        Self::open_with(plugin, &plugin.settings, fields, cancel)
    }

    /// To decode only the fields at `wanted`. The others must be text, and may come back empty.
    pub fn open_for(
        plugin: &Plugin,
        fields: &[Field],
        wanted: &[usize],
        cancel: &Cancel,
    ) -> Result<Self> {
        let numbers: Vec<_> = wanted.iter().map(usize::to_string).collect();
        let only = Setting { key: "only".into(), value: numbers.join(" ") };
        let only = (plugin.identity.name == "delimited").then_some(only);
        let settings: Vec<_> = only.into_iter().chain(plugin.settings.iter().cloned()).collect();
        Self::open_with(plugin, &settings, fields, cancel)
    }

    fn open_with(
        plugin: &Plugin,
        settings: &[Setting],
        fields: &[Field],
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut sandbox = plugin.start(cancel)?;
        let layout: Layout = sandbox.call(Kind::Format, "open", (settings, fields))?;
        sandbox.columns = fields.iter().map(|field| field.name.clone()).collect();
        let is_plain = layout.extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
        ensure!(
            is_plain && layout.extension.len() <= 16,
            sandbox.blame("chose a file extension that is not up to 16 letters and digits")
        );
        Ok(Self { sandbox, layout, types: fields.iter().map(|field| field.data_type).collect() })
    }

    pub fn encode(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>> {
        batch::lend(columns[0].len(), columns.iter(), |lent| {
            self.sandbox.call(Kind::Format, "encode", (lent,))
        })
    }

    pub fn read_preamble(&mut self, start: &[u8]) -> Result<Preamble> {
        let preamble: Preamble = self.sandbox.call(Kind::Format, "read-preamble", (start,))?;
        ensure!(
            preamble.length as usize <= start.len(),
            self.sandbox.blame("found a preamble past its input")
        );
        Ok(preamble)
    }

    pub fn find_record(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        let found: Option<u32> = self.sandbox.call(Kind::Format, "find-record", (bytes,))?;
        ensure!(
            found.is_none_or(|at| at as usize <= bytes.len()),
            self.sandbox.blame("found a record past its input")
        );
        Ok(found.map(|at| at as usize))
    }

    pub fn decode(&mut self, bytes: &[u8], last: bool) -> Result<Decoded> {
        let wit::Decoded { batch, spans, rejected, consumed } =
            self.sandbox.call(Kind::Format, "decode", (bytes, last))?;
        let check = || {
            let mut all_spans = spans.iter().chain(rejected.iter().map(|record| &record.span));
            ensure!(
                all_spans.all(|span| span.start <= span.end && span.end <= consumed),
                "a span is out of bounds"
            );
            ensure!(spans.len() == batch.rows as usize, "the spans do not match the rows");
            ensure!(
                consumed as usize == bytes.len() || (!last && (consumed as usize) < bytes.len()),
                "it leaves the last bytes unread"
            );
            batch::accept(batch, &self.types)
        };
        let columns = check().with_context(|| self.sandbox.blame("returned a malformed batch"))?;
        let rejected = rejected
            .into_iter()
            .map(|record| (record.span, self.sandbox.bad_row(record.error)))
            .collect();
        Ok(Decoded { columns, spans, rejected, consumed: consumed as usize })
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.sandbox.counts()
    }
}
