//! Between Arrow batches and data files. Text goes through a format plugin; Parquet, Avro, ORC
//! and compression are the host's, through libraries.

mod compression;
mod names;
mod read;
mod rewrite;
mod write;

pub use compression::Compression;
pub use names::{is_same_name, resolve_names};
pub use read::{
    Batch, Chunk, Container, DataFile, Dataset, Described, Habits, Record, Rejection, TextOptions,
    conform, data_files, instants, list_unpartitioned_files,
};
pub use rewrite::{Extents, Source, rewrite};
pub use write::{Encoder, FileFormat, Flavor, Naming, Writing, portable_type};
