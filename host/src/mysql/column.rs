//! From the server's description of a result column to the one that a source codec gets.

use anyhow::{Result, bail};
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;

use crate::plugin::wit::{DataType, DecimalType, MysqlType, SourceColumn};

const BINARY_CHARSET: u16 = 63;

pub fn source_columns(columns: &[Column]) -> Result<Vec<SourceColumn>> {
    columns.iter().map(source_column).collect()
}

pub fn source_column(column: &Column) -> Result<SourceColumn> {
    use ColumnType::*;
    let has = |flag| column.flags().contains(flag);
    let is_unsigned = has(ColumnFlags::UNSIGNED_FLAG);
    let integer = |signed, unsigned| if is_unsigned { unsigned } else { signed };
    let (mysql_type, delivered_as) = match column.column_type() {
        MYSQL_TYPE_TINY => (MysqlType::Tinyint, integer(DataType::Int8, DataType::Uint8)),
        MYSQL_TYPE_SHORT => (MysqlType::Smallint, integer(DataType::Int16, DataType::Uint16)),
        MYSQL_TYPE_INT24 => (MysqlType::Mediumint, integer(DataType::Int32, DataType::Uint32)),
        MYSQL_TYPE_LONG => (MysqlType::Int, integer(DataType::Int32, DataType::Uint32)),
        MYSQL_TYPE_LONGLONG => (MysqlType::Bigint, integer(DataType::Int64, DataType::Uint64)),
        MYSQL_TYPE_YEAR => (MysqlType::Year, DataType::Int16),
        MYSQL_TYPE_FLOAT => (MysqlType::Float, DataType::Float32),
        MYSQL_TYPE_DOUBLE => (MysqlType::Double, DataType::Float64),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            // The length counts the point and the sign.
            let scale = column.decimals();
            let digits = column
                .column_length()
                .saturating_sub(u32::from(scale > 0) + u32::from(!is_unsigned));
            let precision = (digits.clamp(1, 76) as u8).max(scale);
            (MysqlType::Decimal, DataType::Decimal(DecimalType { precision, scale }))
        }
        MYSQL_TYPE_BIT => (MysqlType::Bit, DataType::Binary),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (MysqlType::Date, DataType::Uint64),
        MYSQL_TYPE_DATETIME => (MysqlType::Datetime, DataType::Uint64),
        MYSQL_TYPE_TIMESTAMP => (MysqlType::Timestamp, DataType::Uint64),
        MYSQL_TYPE_TIME => (MysqlType::Time, DataType::Time),
        MYSQL_TYPE_JSON => (MysqlType::Json, DataType::Text),
        MYSQL_TYPE_GEOMETRY => (MysqlType::Geometry, DataType::Binary),
        MYSQL_TYPE_NULL => (MysqlType::Text, DataType::Text),
        MYSQL_TYPE_VARCHAR
        | MYSQL_TYPE_VAR_STRING
        | MYSQL_TYPE_STRING
        | MYSQL_TYPE_ENUM
        | MYSQL_TYPE_SET
        | MYSQL_TYPE_TINY_BLOB
        | MYSQL_TYPE_BLOB
        | MYSQL_TYPE_MEDIUM_BLOB
        | MYSQL_TYPE_LONG_BLOB
        | MYSQL_TYPE_VECTOR => match column.character_set() {
            BINARY_CHARSET => (MysqlType::Binary, DataType::Binary),
            _ if has(ColumnFlags::ENUM_FLAG) => (MysqlType::Enum, DataType::Text),
            _ if has(ColumnFlags::SET_FLAG) => (MysqlType::Set, DataType::Text),
            _ => (MysqlType::Text, DataType::Text),
        },
        other => bail!("column `{}` has the unknown type {other:?}", column.name_str()),
    };
    let name = column.name_str().into_owned();
    Ok(SourceColumn { name, mysql_type, length: column.column_length(), delivered_as })
}

/// The type much as a DDL would spell it.
pub fn declared_type(column: &SourceColumn) -> String {
    let name = format!("{:?}", column.mysql_type).trim_start_matches("MysqlType::").to_uppercase();
    match (column.mysql_type, column.delivered_as) {
        (MysqlType::Bit, _) | (MysqlType::Tinyint, _) if column.length == 1 => format!("{name}(1)"),
        (MysqlType::Bit, _) => format!("{name}({})", column.length),
        (_, DataType::Decimal(DecimalType { precision, scale })) => {
            format!("{name}({precision},{scale})")
        }
        (_, DataType::Uint8 | DataType::Uint16 | DataType::Uint32)
        | (MysqlType::Bigint, DataType::Uint64) => {
            format!("{name} UNSIGNED")
        }
        _ => name,
    }
}

pub fn is_calendar(column: &SourceColumn) -> bool {
    matches!(column.mysql_type, MysqlType::Date | MysqlType::Datetime | MysqlType::Timestamp)
}
