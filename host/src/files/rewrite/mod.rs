//! Copies data files without some of their rows. The others keep their bytes, or their stored types.

mod avro;
mod parquet;
mod text;

use std::iter::Peekable;
use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::read::DataFile;
use super::read::columnar::catch_panic;
use super::write::Spool;
use super::{Compression, Container};
use crate::fs::{FileWriter, Location};
use crate::problem::problem;
use crate::runtime::{self, Cancel};

/// Ascending, each as [`super::Batch::extent`] gave it.
pub type Extents<'a> = Box<dyn Iterator<Item = Result<Range<u64>>> + 'a>;

pub struct Source<'a> {
    pub file: &'a DataFile,
    pub left_out: Extents<'a>,
}

/// Several sources must all be [`DataFile::can_follow`] the first. Text is compressed as `to` is named.
pub fn rewrite(mut sources: Vec<Source>, to: &Location, cancel: &Cancel) -> Result<()> {
    let first = sources[0].file;
    sources.iter().try_for_each(|source| check_no_lob_files(source.file))?;
    let copy = || {
        let mut out = Output { file: to.create(cancel)?, spool: Spool::default(), cancel };
        match first.container {
            Container::Text => text::copy(sources, Compression::of_file(to.name()), &mut out)?,
            Container::Parquet => parquet::copy(sources.swap_remove(0), &mut out)?,
            Container::Avro => avro::copy(sources, &mut out)?,
            Container::Orc => bail!("Sqooner does not write ORC"),
        }
        out.drain()?;
        out.file.close()
    };
    catch_panic(copy).with_context(|| format!("cannot rewrite {}", first.location))
}

/// Fails if Sqoop wrote `file` with BLOBs in side files, which a copy's references would not reach.
fn check_no_lob_files(file: &DataFile) -> Result<()> {
    let directory = file.location.join("../_lob");
    if directory.status()?.is_some() {
        return Err(problem(
            format!("cannot rewrite {}: its BLOBs may be in {directory}", file.location),
            "import the table again with Sqooner, which stores every BLOB in the data files",
        ));
    }
    Ok(())
}

impl DataFile {
    /// Whether both files' rows can stand in one file, if their dialects are equal.
    pub fn can_follow(&self, other: &Self) -> Result<bool> {
        let header = |file: &Self| file.names().map(|names| names.join("\0").to_lowercase());
        Ok(match self.container {
            Container::Text => header(self) == header(other),
            Container::Avro => avro::have_same_metadata(self, other)?,
            Container::Parquet | Container::Orc => false,
        })
    }
}

struct Output<'a> {
    file: Box<dyn FileWriter>,
    spool: Spool,
    cancel: &'a Cancel,
}

impl Output<'_> {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        runtime::check(self.cancel)?;
        self.file.write(bytes)
    }

    fn drain(&mut self) -> Result<()> {
        self.write(self.spool.take())
    }
}

/// The rows to leave out among the `count` from `first`, counted from there.
fn rows_among(left_out: &mut Peekable<Extents>, first: u64, count: usize) -> Result<Vec<usize>> {
    let is_later = |extent: &Range<u64>| extent.start >= first + count as u64;
    std::iter::from_fn(|| left_out.next_if(|extent| !extent.as_ref().is_ok_and(is_later)))
        .map(|extent| Ok((extent?.start - first) as usize))
        .collect()
}
