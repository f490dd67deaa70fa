//! Plugins that decide each MySQL column's type and convert its values.

use crate::bindings::codec_world::exports::sqooner::plugin::source_codec::Guest;
pub use crate::bindings::codec_world::exports::sqooner::plugin::source_codec::{
    Conversion, MysqlType, SourceColumn,
};
use crate::bindings::manifest::{Description, Kind};
use crate::plugin::{Exported, describe, open_instance, with_instance};
use crate::{Batch, Plugin, Result, Setting, Settings};

pub trait SourceCodec: Plugin {
    /// Answers with one conversion for each column, in order.
    fn open(settings: &Settings, columns: &[SourceColumn]) -> Result<(Self, Vec<Conversion>)>;

    /// Takes and returns only the columns that `open` chose to convert.
    fn convert(&mut self, batch: &Batch) -> Result<Batch>;
}

/// Exports a type that implements [`SourceCodec`].
#[macro_export]
macro_rules! export_source_codec {
    ($codec:ty) => {
        $crate::export_component!(codec_world::export_codec_world, $codec);
    };
}

impl<P: SourceCodec> crate::bindings::codec_world::Guest for Exported<P> {
    fn describe() -> Description {
        describe::<P>(Kind::SourceCodec)
    }
}

impl<P: SourceCodec> Guest for Exported<P> {
    fn open(settings: Vec<Setting>, columns: Vec<SourceColumn>) -> Result<Vec<Conversion>> {
        open_instance(|| P::open(&Settings(settings), &columns))
    }

    fn convert(batch: Batch) -> Result<Batch> {
        with_instance(|codec: &mut P| codec.convert(&batch))
    }
}
