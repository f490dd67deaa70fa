//! A source codec that gives geometry as well-known text, and dates as MySQL holds them.
//!
//! `--source-codec wkt.wasm`

use sqooner_sdk::calendar::Date;
use sqooner_sdk::source_codec::{Conversion, MysqlType, SourceCodec, SourceColumn};
use sqooner_sdk::{Batch, ColumnBuilder, DataType, Plugin, Result, RowError, Settings, text};

const SHAPES: [&str; 7] = [
    "POINT",
    "LINESTRING",
    "POLYGON",
    "MULTIPOINT",
    "MULTILINESTRING",
    "MULTIPOLYGON",
    "GEOMETRYCOLLECTION",
];

pub struct Wkt(Vec<SourceColumn>);

sqooner_sdk::export_source_codec!(Wkt);

impl Plugin for Wkt {
    const NAME: &str = "wkt";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl SourceCodec for Wkt {
    fn open(_: &Settings, columns: &[SourceColumn]) -> Result<(Self, Vec<Conversion>)> {
        use MysqlType::*;
        let is_converted = |column: &SourceColumn| {
            matches!(column.mysql_type, Geometry | Date | Datetime | Timestamp)
        };
        let conversions = columns.iter().map(|column| {
            if is_converted(column) {
                Conversion::ConvertTo(DataType::Text)
            } else {
                Conversion::Plain
            }
        });
        Ok((
            Self(columns.iter().filter(|column| is_converted(column)).cloned().collect()),
            conversions.collect(),
        ))
    }

    fn convert(&mut self, batch: &Batch) -> Result<Batch> {
        let columns =
            self.0.iter().zip(&batch.columns).enumerate().map(|(index, (source, column))| {
                let (view, mut out) =
                    (column.view(source.delivered_as), ColumnBuilder::new(DataType::Text, 0));
                for row in 0..batch.rows as usize {
                    if view.is_null(row) {
                        out.push_null();
                    } else if source.mysql_type == MysqlType::Geometry {
                        // MySQL puts the reference system's number before the well-known binary.
                        let shape =
                            view.bytes(row).get(4..).and_then(|mut bytes| shape(&mut bytes));
                        let (name, body) = shape.ok_or_else(|| {
                            RowError::new("the geometry is damaged").at(row, index)
                        })?;
                        out.push_bytes([name, &body].concat().as_bytes());
                    } else {
                        let ((day, micros), mut written) =
                            (Date::unpack(u64::from_le_bytes(view.fixed(row))), Vec::new());
                        text::append_date_time(
                            &mut written,
                            day,
                            (source.mysql_type != MysqlType::Date).then_some(micros),
                        );
                        out.push_bytes(&written);
                    }
                }
                Ok(out.finish())
            });
        Ok(Batch { rows: batch.rows, columns: columns.collect::<Result<_>>()? })
    }
}

/// Its name, and the rest of its text.
fn shape(bytes: &mut &[u8]) -> Option<(&'static str, String)> {
    let [_little_endian, kind, ..] = take::<5>(bytes)?;
    let body = match kind {
        1 => format!("({})", point(bytes)?),
        2 => list(bytes, point)?,
        3 => list(bytes, |bytes| list(bytes, point))?,
        4..=6 => list(bytes, |bytes| Some(shape(bytes)?.1))?,
        7 => list(bytes, |bytes| shape(bytes).map(|(name, body)| [name, &body].concat()))?,
        _ => return None,
    };
    Some((SHAPES[usize::from(kind) - 1], body))
}

fn list(bytes: &mut &[u8], item: fn(&mut &[u8]) -> Option<String>) -> Option<String> {
    let items =
        (0..u32::from_le_bytes(take(bytes)?)).map(|_| item(bytes)).collect::<Option<Vec<_>>>()?;
    Some(if items.is_empty() { " EMPTY".into() } else { format!("({})", items.join(",")) })
}

fn point(bytes: &mut &[u8]) -> Option<String> {
    Some(format!("{} {}", f64::from_le_bytes(take(bytes)?), f64::from_le_bytes(take(bytes)?)))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
