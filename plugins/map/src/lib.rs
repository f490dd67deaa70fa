//! The built-in transform for everyday reshaping.

use std::borrow::Cow;

use sqooner_sdk::transform::{Col, Columns, Row, RowResult, Transform};
use sqooner_sdk::{DataType, Error, Plugin, Result, Settings, Value, cast_exactly, host, text};

pub struct Map {
    changes: Vec<Change>,
    constants: Vec<(Col, Value<'static>)>,
}

struct Change {
    column: Col,
    trims: bool,
    cast: Option<DataType>,
    default: Value<'static>,
}

sqooner_sdk::export_transform!(Map);

impl Plugin for Map {
    const NAME: &str = "map";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("rename", "COLUMN=NAME"),
        ("drop", "a column to leave out"),
        ("first", "a column to move to the front, behind those named so before it"),
        ("cast", "COLUMN=TYPE, such as int64, decimal(10,2), date or text"),
        ("trim", "a text column that loses the white space at its ends, or * for all"),
        ("default", "COLUMN=VALUE, in place of NULL"),
        ("constant", "NAME=VALUE, a new last column, of text unless it is cast"),
        ("optional", "true skips a column that some tables lack, but not all"),
    ];
}

impl Transform for Map {
    fn open(settings: &Settings, columns: &mut Columns) -> Result<Self> {
        let (constants, casts, defaults) =
            (settings.pairs("constant")?, settings.pairs("cast")?, settings.pairs("default")?);
        let cast_of = |name| {
            find(&casts, name)
                .map(str::parse::<DataType>)
                .transpose()
                .map_err(|why| Error::option("cast", why))
        };
        let fields = columns.fields().to_vec();
        let is_optional = settings.flag("optional", false)?;
        let is_applied = |key: &str, name: &str| {
            let is_skipped = is_optional
                && !fields.iter().any(|field| is_same(&field.name, name))
                && find(&constants, name).is_none();
            if is_skipped {
                host::report_skipped_rule(key, name);
            }
            !is_skipped
        };
        let cast_columns = casts.iter().filter(|(name, _)| find(&constants, name).is_none());
        let changed = cast_columns
            .map(|&(name, _)| ("cast", name))
            .chain(defaults.iter().map(|&(name, _)| ("default", name)))
            .chain(settings.all("trim").filter(|&name| name != "*").map(|name| ("trim", name)));
        changed
            .filter(|(key, name)| is_applied(key, name))
            .try_for_each(|(_, name)| columns.field(name).map(drop))?;

        let mut map = Self { changes: Vec::new(), constants: Vec::new() };
        for field in &fields {
            let is_trimmed = |name| name == "*" || is_same(name, &field.name);
            let trims = field.data_type == DataType::Text && settings.all("trim").any(is_trimmed);
            let cast = cast_of(&field.name)?.filter(|&cast| cast != field.data_type);
            let data_type = cast.unwrap_or(field.data_type);
            let default = find(&defaults, &field.name)
                .map(|text| value("default", text, data_type))
                .transpose()?;
            if trims || cast.is_some() || default.is_some() {
                map.changes.push(Change {
                    column: columns.change_to(&field.name, data_type)?,
                    trims,
                    cast,
                    default: default.into(),
                });
            }
        }
        for &(name, text) in &constants {
            let data_type = cast_of(name)?.unwrap_or(DataType::Text);
            map.constants.push((columns.add(name, data_type), value("constant", text, data_type)?));
        }
        for (name, new_name) in
            settings.pairs("rename")?.into_iter().filter(|(name, _)| is_applied("rename", name))
        {
            columns.rename(name, new_name)?;
        }
        settings
            .all("drop")
            .filter(|name| is_applied("drop", name))
            .try_for_each(|name| columns.remove(name))?;
        settings
            .all("first")
            .filter(|name| is_applied("first", name))
            .enumerate()
            .try_for_each(|(place, name)| columns.move_to(name, place))?;
        Ok(map)
    }

    fn row(&mut self, row: &mut Row) -> RowResult {
        for &Change { column, trims, cast, ref default } in &self.changes {
            let value = match row.get(column) {
                Value::Text(Cow::Borrowed(text)) if trims => text.trim().into(),
                value => value,
            };
            let value = match (value, cast) {
                (Value::Null, _) => default.clone(),
                (value, Some(data_type)) => convert(&value, || row.text(column), data_type)
                    .map_err(|why| {
                        column.error(why).hint("correct the value, or cast to another type")
                    })?,
                (value, None) => value,
            };
            row.set(column, value);
        }
        self.constants.iter().for_each(|(column, value)| row.set(*column, value.clone()));
        Ok(())
    }
}

/// Casts `value` without rounding or truncation. `format_text` gives the text of a type that is
/// neither text nor binary.
fn convert<'a>(
    value: &Value,
    format_text: impl FnOnce() -> Option<Cow<'a, str>>,
    data_type: DataType,
) -> std::result::Result<Value<'static>, String> {
    let formatted;
    let written: &str = match value {
        Value::Binary(bytes) => {
            str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8 text")?
        }
        Value::Text(text) => text,
        _ => {
            formatted = format_text().unwrap_or_default();
            &formatted
        }
    };
    cast_exactly(value, written, data_type).ok_or_else(|| match data_type {
        DataType::Float32 | DataType::Float64 => {
            format!("`{written:.50}` is not a number that {data_type} holds exactly")
        }
        _ => format!("`{written:.50}` is not exactly {}", text::expected_form(data_type)),
    })
}

fn value(key: &str, text: &str, data_type: DataType) -> Result<Value<'static>> {
    convert(&text.into(), || None, data_type).map_err(|why| Error::option(key, why))
}

fn find<'a>(pairs: &[(&str, &'a str)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(known, _)| is_same(known, name)).map(|&(_, value)| value)
}

fn is_same(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

#[cfg(test)]
mod tests;
