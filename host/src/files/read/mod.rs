//! Reads a file, a directory or a glob as batches of the types that the caller asks for.

mod batch;
mod binding;
pub(super) mod columnar;
mod conform;
mod container;
mod described;
mod dialects;
mod discover;
pub mod instants;
mod keys;
mod partition;
mod text;

use std::ops::Range;

use anyhow::{Context, Result};
pub use batch::{Batch, Record, Rejection};
pub use conform::{Habits, conform};
pub use container::Container;
pub use described::Described;
pub use dialects::TextOptions;
pub use discover::{data_files, list_unpartitioned_files};
pub(super) use text::plain_text;

use self::binding::{Constant, Projection};
use self::columnar::ColumnarFile;
use self::dialects::Dialects;
use self::discover::{GLOB_HINT, Listing, describe_subdirectory};
use self::text::TextFile;
use super::names::{is_same_name, resolve_names};
use crate::fs::Location;
use crate::parallel;
use crate::plugin::wit::Field;
use crate::plugin::{Count, Limits, Plugin};
use crate::problem::problem;
use crate::publish::InputSnapshot;
use crate::runtime::Cancel;

const OPENERS: usize = 8;

pub struct Dataset {
    pub files: Vec<DataFile>,
    /// Tells whether another job has replaced a file since it was listed.
    pub snapshot: InputSnapshot,
}

pub struct DataFile {
    pub location: Location,
    pub length: u64,
    pub container: Container,
    content: Content,
    /// The names of a record's fields as callers know them, unless the file does not list any.
    names: Option<Vec<String>>,
    /// The columns that the file does not store, but whose value is known.
    constants: Vec<Constant>,
}

enum Content {
    Text(TextFile),
    Columnar(Box<ColumnarFile>),
}

/// A part of one file that can be read alone.
pub struct Chunk {
    pub file: usize,
    /// Bytes of text or ORC, or row groups of Parquet.
    range: Range<u64>,
    /// For all but text, the rows of the file before it.
    first_row: u64,
    /// About how many of the file's bytes it is.
    pub bytes: u64,
}

impl Dataset {
    /// Opens a file, a directory or a glob, with the partition values in its paths. `columns` are
    /// those that the files may hold.
    pub fn open(
        path: &Location,
        options: &TextOptions,
        limits: Limits,
        columns: &[Field],
        cancel: &Cancel,
    ) -> Result<Self> {
        let (listing, snapshot) = Listing::read(path)?;
        let mut dataset =
            Self { snapshot, ..Self::of_files(&listing.files, options, limits, columns, cancel)? };
        if let Some(directory) = &listing.partition_directory
            && dataset.files.iter().any(DataFile::is_positional)
        {
            return Err(problem(
                describe_subdirectory(directory),
                format!("{GLOB_HINT}; text without a header gets no values from their names"),
            ));
        }
        for file in &mut dataset.files {
            file.bind_partition_values(columns)
                .with_context(|| format!("cannot read {}", file.location))?;
        }
        Ok(dataset)
    }

    /// Opens the listed files, and ignores partition values in their paths.
    pub fn of_files(
        files: &[Location],
        options: &TextOptions,
        limits: Limits,
        columns: &[Field],
        cancel: &Cancel,
    ) -> Result<Self> {
        let dialects = Dialects::new(options, limits);
        let files = parallel::map(files, OPENERS, &cancel.child_token(), |location| {
            DataFile::open(location, &dialects, columns, cancel)
                .with_context(|| format!("cannot read {location}"))
        })?;
        if let Some([a, b]) = files.array_windows().find(|[a, b]| a.container != b.container) {
            let message =
                format!("{} is {}, but {} is {}", a.location, a.container, b.location, b.container);
            return Err(problem(message, "name the files of one format with a glob"));
        }
        Ok(Self { files, snapshot: InputSnapshot::default() })
    }

    /// Returns the names of the files' columns, followed by those of `columns` that the paths
    /// supply. Returns `None` if the files do not name their columns.
    pub fn names(&self, columns: &[Field]) -> Result<Option<Vec<String>>> {
        let list_names = |file: &DataFile| {
            let constants = file.constants.iter().rev().map(|constant| &constant.name);
            let in_table =
                constants.filter(|name| columns.iter().any(|column| column.name == **name));
            Some(file.names()?.iter().chain(in_table).cloned().collect::<Vec<_>>())
        };
        let mut named = self.files.iter().filter_map(|file| Some((file, list_names(file)?)));
        let Some((first, names)) = named.next() else { return Ok(None) };
        if let Some(other) = self.files.iter().find(|file| file.is_positional()) {
            return Err(problem(
                format!("{} names its columns, but {} does not", first.location, other.location),
                "list the fields of the latter in order with --columns, or take the files in turn",
            ));
        }
        let is_known = |name: &String| names.iter().any(|known| is_same_name(known, name));
        match named.find(|(_, others)| *others != names && !others.iter().all(is_known)) {
            Some((other, _)) => {
                let message =
                    format!("{} has columns that {} lacks", other.location, first.location);
                Err(problem(
                    message,
                    "name the common ones with --columns, or take the files in turn",
                ))
            }
            None => Ok(Some(names)),
        }
    }

    /// Takes these for the columns of delimited text without a header, so that just some can be read.
    pub fn assume_columns(&mut self, columns: &[Field]) {
        for file in &mut self.files {
            if let Content::Text(text) = &file.content
                && text.plugin.identity.name == "delimited"
            {
                file.names.get_or_insert_with(|| {
                    columns.iter().map(|column| column.name.clone()).collect()
                });
            }
        }
    }

    /// In the order of the rows. Fails if a file lacks one of `fields`.
    pub fn chunks(&self, fields: &[Field]) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            file.project_fields(fields)
                .with_context(|| format!("cannot read {}", file.location))?;
            let parts = match &file.content {
                Content::Text(text) => {
                    text.ranges(file.length).into_iter().map(|range| (range, 0)).collect()
                }
                Content::Columnar(columnar) => columnar.parts.clone(),
            };
            let bytes = file.length / parts.len().max(1) as u64;
            chunks.extend(parts.into_iter().map(|(range, first_row)| Chunk {
                file: index,
                range,
                first_row,
                bytes,
            }));
        }
        Ok(chunks)
    }

    pub fn read(
        &self,
        chunk: &Chunk,
        fields: &[Field],
        cancel: &Cancel,
        mut take: impl FnMut(Batch) -> Result<()>,
    ) -> Result<Vec<Count>> {
        let file = &self.files[chunk.file];
        let mut is_ours = true;
        let mut take = |batch| {
            crate::runtime::check(cancel)
                .and_then(|()| take(batch))
                .inspect_err(|_| is_ours = false)
        };
        file.read(chunk, fields, cancel, &mut take).map_err(|error| {
            if is_ours { error.context(format!("cannot read {}", file.location)) } else { error }
        })
    }

    /// "line 3 of FILE" or "row 3 of FILE", for each of the ascending positions of one file.
    pub fn places(&self, file: usize, positions: &[u64]) -> Result<Vec<String>> {
        let DataFile { location, content, .. } = &self.files[file];
        let (unit, numbers) = match content {
            Content::Text(text) => ("line", text.lines_at(&location.open()?, positions)?),
            Content::Columnar(_) => ("row", positions.iter().map(|row| row + 1).collect()),
        };
        Ok(numbers.iter().map(|number| format!("{unit} {number} of {location}")).collect())
    }

    /// Just the file, if its lines cannot be counted.
    pub fn place(&self, file: usize, position: u64) -> String {
        let place = self.places(file, &[position]).map(|places| places.concat());
        place.unwrap_or_else(|_| self.files[file].location.to_string())
    }

    /// The rejection as an error that names its file, line and column.
    pub fn explain(&self, rejection: Rejection) -> anyhow::Error {
        let heading = rejection.heading(&self.place(rejection.file, rejection.position));
        rejection.error.context(heading)
    }
}

impl DataFile {
    fn open(
        location: &Location,
        dialects: &Dialects,
        columns: &[Field],
        cancel: &Cancel,
    ) -> Result<Self> {
        let input = location.open()?;
        let declared = dialects.get_declared_format(location);
        let container = Container::detect(&input, location.name(), declared)?;
        let content = match container {
            Container::Text => {
                Content::Text(TextFile::open(location, &input, dialects, columns, cancel)?)
            }
            _ => Content::Columnar(ColumnarFile::open(container, location, &input)?.into()),
        };
        let mut file = Self {
            location: location.clone(),
            length: input.length(),
            container,
            content,
            names: None,
            constants: Vec::new(),
        };
        let column_names = columns.iter().map(|column| column.name.as_str());
        file.names = file.get_stored_names().map(|names| resolve_names(names, column_names));
        Ok(file)
    }

    fn read(
        &self,
        chunk: &Chunk,
        fields: &[Field],
        cancel: &Cancel,
        take: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<Vec<Count>> {
        let input = self.location.open()?;
        anyhow::ensure!(input.length() == self.length, "it changed while the job ran");
        let projection = self.project_fields(fields)?;
        let Projection { stored_fields, record_indexes, .. } = &projection;
        let mut row_count = 0;
        let mut take = |mut batch: Batch| {
            row_count += batch.rows() as u64;
            projection.fill_constants(&mut batch)?;
            take(batch)
        };
        let mut counts = match &self.content {
            Content::Text(text) => {
                let record_fields = projection.list_record_fields(self.names());
                text.read(&input, chunk, &record_fields, record_indexes, cancel, &mut take)?
            }
            Content::Columnar(columnar) => {
                columnar.read(&input, chunk, stored_fields, record_indexes, &mut take)?
            }
        };
        counts.extend(projection.count_rounded(row_count));
        Ok(counts)
    }

    /// Returns the names of a record's fields, each as the caller's column that it refers to.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// Returns the names of a record's fields as the file spells them.
    fn get_stored_names(&self) -> Option<&[String]> {
        match &self.content {
            Content::Text(text) => text.names.as_deref(),
            Content::Columnar(columnar) => Some(&columnar.names),
        }
    }

    /// The format and preamble of a text file.
    pub fn text(&self) -> Option<(&Plugin, &[u8])> {
        match &self.content {
            Content::Text(text) => Some((&text.plugin, &text.preamble)),
            Content::Columnar(_) => None,
        }
    }

    /// The names and types that Parquet, Avro or ORC stores.
    pub fn stored_columns(&self) -> Vec<(&str, &arrow_schema::DataType)> {
        let Content::Columnar(columnar) = &self.content else { return Vec::new() };
        let types = columnar.schema.fields().iter().map(|field| field.data_type());
        self.names.iter().flatten().map(String::as_str).zip(types).collect()
    }
}
