//! The types of `wit/`, generated.

#![allow(unsafe_code)]

wasmtime::component::bindgen!({
    path: "assets/wit",
    interfaces: "
        import sqooner:plugin/export-strategy@0.1.0;
        import sqooner:plugin/format@0.1.0;
        import sqooner:plugin/host@0.1.0;
        import sqooner:plugin/manifest@0.1.0;
        import sqooner:plugin/naming@0.1.0;
        import sqooner:plugin/row-key@0.1.0;
        import sqooner:plugin/source-codec@0.1.0;
        import sqooner:plugin/transform@0.1.0;
    ",
    imports: { default: trappable },
    additional_derives: [PartialEq],
});

pub use self::sqooner::plugin::export_strategy as strategy;
pub use self::sqooner::plugin::format::{Decoded, Layout, Preamble, Span};
pub use self::sqooner::plugin::host::{self, Level};
pub use self::sqooner::plugin::manifest::{Description, Kind};
pub use self::sqooner::plugin::naming::{Names, Rules};
pub use self::sqooner::plugin::row_key::Promises;
pub use self::sqooner::plugin::source_codec::{Conversion, MysqlType, SourceColumn};
pub use self::sqooner::plugin::transform;
pub use self::sqooner::plugin::types::{
    Batch, Column, DataType, DecimalType, Error, Field, RowError, Setting,
};

pub const VERSION: &str = "0.1.0";

pub fn rebuild_hint() -> String {
    format!(
        "run `sqooner plugin build` in its project, which builds it against sqooner:plugin@{VERSION}"
    )
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::SourceCodec,
        Self::Format,
        Self::Transform,
        Self::Naming,
        Self::RowKey,
        Self::ExportStrategy,
    ];

    /// Also the name of the kind's interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::SourceCodec => "source-codec",
            Self::Format => "format",
            Self::Transform => "transform",
            Self::Naming => "naming",
            Self::RowKey => "row-key",
            Self::ExportStrategy => "export-strategy",
        }
    }
}
