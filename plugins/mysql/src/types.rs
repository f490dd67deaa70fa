//! Which type each column gets, and by which rule.

use sqooner_sdk::source_codec::{MysqlType, SourceColumn};
use sqooner_sdk::{DataType, DecimalType, Error, Result, Settings};

use crate::convert::{Converter, Rule, ZeroDates};

/// A converter for each column, or `None` where the delivered values are final.
pub fn choose(settings: &Settings, columns: &[SourceColumn]) -> Result<Vec<Option<Converter>>> {
    let tinyint1_is_boolean = settings.flag("tinyint1-is-boolean", true)?;
    let zero_dates = zero_dates(settings)?;

    let mut mislabelled = vec![false; columns.len()];
    for name in settings.all("utf8-in-latin1") {
        mislabelled[position("utf8-in-latin1", columns, name)?] = true;
    }
    let mut is_lossless = vec![false; columns.len()];
    for name in settings.all("lossless-column") {
        is_lossless[position("lossless-column", columns, name)?] = true;
    }
    let mut wanted = vec![None; columns.len()];
    for mapping in settings.all("java-type") {
        let (name, java_type) = mapping
            .rsplit_once('=')
            .ok_or_else(|| Error::option("java-type", format!("`{mapping}` is not COLUMN=TYPE")))?;
        let index = position("java-type", columns, name)?;
        wanted[index] = Some(java_data_type(java_type, &columns[index])?);
    }

    let converters = columns.iter().enumerate().map(|(index, column)| {
        let wanted = wanted[index];
        let as_text = zero_dates == ZeroDates::Text || wanted == Some(DataType::Text);
        let (rule, natural) = match (column.mysql_type, column.length) {
            (MysqlType::Tinyint, 1) if tinyint1_is_boolean && wanted.is_none() => {
                (Rule::TinyintBoolean, DataType::Boolean)
            }
            (MysqlType::Bit, 1) if wanted.is_none() => (Rule::Bits, DataType::Boolean),
            (MysqlType::Bit, _) => (Rule::Bits, DataType::Uint64),
            (MysqlType::Date | MysqlType::Datetime | MysqlType::Timestamp, _) => {
                let has_time = column.mysql_type != MysqlType::Date;
                let natural = match wanted {
                    _ if as_text => DataType::Text,
                    Some(wanted @ (DataType::Date | DataType::Datetime)) => wanted,
                    _ if has_time => DataType::Datetime,
                    _ => DataType::Date,
                };
                (Rule::Calendar { zero_dates, has_time }, natural)
            }
            (MysqlType::Text, _) if mislabelled[index] => (Rule::Utf8InLatin1, DataType::Text),
            _ => (Rule::Keep, column.delivered_as),
        };
        let output = wanted.unwrap_or(natural);
        let name = column.name.clone();
        (rule != Rule::Keep || output != natural).then_some(Converter {
            name,
            delivered: column.delivered_as,
            rule,
            natural,
            output,
            is_lossless: is_lossless[index],
        })
    });
    Ok(converters.collect())
}

fn zero_dates(settings: &Settings) -> Result<ZeroDates> {
    match settings.get("zero-dates").unwrap_or("null") {
        "null" => Ok(ZeroDates::Null),
        "round" => Ok(ZeroDates::Round),
        "error" => Ok(ZeroDates::Error),
        "text" => Ok(ZeroDates::Text),
        other => {
            Err(Error::option("zero-dates", format!("`{other}` is not null, round, error or text")))
        }
    }
}

fn position(key: &str, columns: &[SourceColumn], name: &str) -> Result<usize> {
    let wanted = name.to_lowercase();
    columns.iter().position(|column| column.name.to_lowercase() == wanted).ok_or_else(|| {
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        Error::option(key, format!("there is no column `{name}` among {}", names.join(", ")))
    })
}

fn java_data_type(java_type: &str, column: &SourceColumn) -> Result<DataType> {
    let class = java_type.rsplit('.').next().unwrap_or(java_type);
    Ok(match (class.to_ascii_lowercase().as_str(), column.delivered_as) {
        ("string", _) => DataType::Text,
        ("integer", _) => DataType::Int32,
        ("long", _) => DataType::Int64,
        ("float", _) => DataType::Float32,
        ("double", _) => DataType::Float64,
        ("boolean", _) => DataType::Boolean,
        ("date", _) => DataType::Date,
        ("time", _) => DataType::Time,
        ("timestamp", _) => DataType::Datetime,
        // These have no fixed scale, and their text is already exact.
        ("bigdecimal", same @ (DataType::Decimal(_) | DataType::Float32 | DataType::Float64)) => {
            same
        }
        ("bigdecimal", _) => DataType::Decimal(DecimalType { precision: 38, scale: 0 }),
        _ => {
            let message = format!(
                "`{java_type}` is not one of String, Integer, Long, Float, Double, Boolean, \
                 java.math.BigDecimal, java.sql.Date, java.sql.Time and java.sql.Timestamp"
            );
            return Err(Error::option("java-type", message));
        }
    })
}
