//! The columns to cut along, and the conditions between cuts.

use anyhow::Result;
use mysql_common::constants::ColumnFlags;

use super::middle;
use crate::mysql::sql::quote;
use crate::mysql::{Column, Connection, source_column};
use crate::plugin::wit::MysqlType;

/// Longer strings are ordered by this many characters, which the server sorts in full.
const MAX_CHARACTERS: u32 = 255;

/// SQL literals for the first parts of a key; `None` is NULL, which sorts first.
pub type Cut = Vec<Option<String>>;

pub struct Key(pub Vec<Part>);

pub struct Part {
    name: String,
    /// An expression of the column that `ORDER BY` and `<` order alike.
    pub expression: String,
    kind: Kind,
    nullable: bool,
    indexed: bool,
    primary: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Exact,
    Float,
    Calendar,
    Time,
    String,
}

impl Key {
    /// Leaves out the columns that have no usable order.
    pub fn new<'a>(
        columns: impl Iterator<Item = &'a Column>,
        connection: &mut Connection,
    ) -> Result<Option<Self>> {
        let parts = columns.filter_map(|column| Part::new(column, connection).transpose());
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Ok((!parts.is_empty()).then_some(Self(parts)))
    }

    pub fn names(&self) -> String {
        self.join(|part| part.name.clone())
    }

    pub fn leading_integer(&self) -> Option<&str> {
        (self.0[0].kind == Kind::Integer).then_some(&self.0[0].expression)
    }

    /// The part at `index`, if an index may be able to count the rows between any two of its values.
    pub fn halvable(&self, index: usize) -> Option<&Part> {
        let has_middles = |part: &Part| matches!(part.kind, Kind::Integer | Kind::String);
        self.0.get(index).filter(|part| part.indexed && !part.nullable && has_middles(part))
    }

    /// Whether a value of the first column is likely to name one row.
    pub fn leads_uniquely(&self) -> bool {
        self.0.len() == 1 && self.0[0].primary
    }

    pub fn order(&self) -> String {
        self.join(|part| part.expression.clone())
    }

    /// A select list that gives a row's key as a [`Cut`].
    pub fn literals(&self) -> String {
        self.join(|part| part.literal(&part.expression))
    }

    /// Conditions on the rows whose key can be written as a literal: a date that does not exist cannot.
    pub fn can_be_written(&self) -> impl Iterator<Item = String> {
        let dates = self.0.iter().filter(|part| part.kind == Kind::Calendar);
        dates.map(|Part { expression, .. }| {
            format!("({expression} <=> NULL OR YEAR({expression}) > 0 AND DAY({expression}) BETWEEN 1 AND DAY(LAST_DAY({expression})))")
        })
    }

    /// The ranges before, between and after ascending cuts.
    pub fn ranges(&self, cuts: &[Cut]) -> Vec<String> {
        let (Some(first), Some(last)) = (cuts.first(), cuts.last()) else { return Vec::new() };
        let between = cuts.windows(2).map(|pair| {
            format!("({}) AND ({})", at_or_after(&self.0, &pair[0]), before(&self.0, &pair[1]))
        });
        [before(&self.0, first)]
            .into_iter()
            .chain(between)
            .chain([at_or_after(&self.0, last)])
            .collect()
    }

    fn join(&self, item: impl Fn(&Part) -> String) -> String {
        self.0.iter().map(item).collect::<Vec<_>>().join(", ")
    }
}

// Row comparisons would say this in short, but MySQL uses no index for them. `<=> NULL` is used
// because `IS NULL` also matches a zero date.
fn before(parts: &[Part], cut: &[Option<String>]) -> String {
    let (Part { expression: key, nullable, .. }, rest) = (&parts[0], &cut[1..]);
    let mut ways = Vec::new();
    if let Some(value) = &cut[0] {
        ways.push(format!("{key} < {value}"));
        ways.extend(nullable.then(|| format!("{key} <=> NULL")));
    }
    if !rest.is_empty() {
        ways.push(format!(
            "{key} <=> {} AND ({})",
            cut[0].as_deref().unwrap_or("NULL"),
            before(&parts[1..], rest)
        ));
    }
    if ways.is_empty() { "FALSE".to_owned() } else { ways.join(" OR ") }
}

fn at_or_after(parts: &[Part], cut: &[Option<String>]) -> String {
    let key = &parts[0].expression;
    match (&cut[0], &cut[1..]) {
        (None, []) => "TRUE".to_owned(),
        (Some(value), []) => format!("{key} >= {value}"),
        (None, rest) => format!("NOT ({key} <=> NULL) OR ({})", at_or_after(&parts[1..], rest)),
        (Some(value), rest) => {
            format!("{key} > {value} OR {key} = {value} AND ({})", at_or_after(&parts[1..], rest))
        }
    }
}

impl Part {
    /// SQL that spells a value of this part as a literal.
    pub fn literal(&self, expression: &str) -> String {
        match self.kind {
            Kind::Integer | Kind::Exact => format!("{expression} + 0"),
            Kind::Float => {
                format!("CONCAT({expression} + 0e0, IF({expression} + 0e0 LIKE '%e%', '', 'e0'))")
            }
            Kind::Calendar => format!("CONCAT('''', {expression}, '''')"),
            Kind::Time => format!("CONCAT('CAST(''', {expression}, ''' AS TIME(6))')"),
            Kind::String => {
                format!(
                    "CONCAT('_', CHARSET(CONCAT({expression})), ' X''', HEX(CONCAT({expression})), '''')"
                )
            }
        }
    }

    pub fn middle(&self, low: &str, high: &str) -> Option<String> {
        if self.kind == Kind::Integer {
            middle::integer(low, high)
        } else {
            middle::string(low, high)
        }
    }

    fn new(column: &Column, connection: &mut Connection) -> Result<Option<Self>> {
        // A computed column, such as RAND(), might differ from one statement to the next.
        if column.org_table_ref().is_empty() {
            return Ok(None);
        }
        let source = source_column(column)?;
        let name = quote(&source.name);
        let bytes_per_character = if source.mysql_type == MysqlType::Text { 4 } else { 1 };
        let (kind, expression) = match source.mysql_type {
            MysqlType::Tinyint
            | MysqlType::Smallint
            | MysqlType::Mediumint
            | MysqlType::Int
            | MysqlType::Bigint => (Kind::Integer, name.clone()),
            MysqlType::Decimal | MysqlType::Year => (Kind::Exact, name.clone()),
            // These sort by their number, but compare as strings.
            MysqlType::Bit | MysqlType::Enum | MysqlType::Set => {
                (Kind::Exact, format!("CAST({name} + 0 AS UNSIGNED)"))
            }
            MysqlType::Float | MysqlType::Double => (Kind::Float, name.clone()),
            // When the clocks go back, an index and `<` disagree about the repeated hour.
            MysqlType::Timestamp if !has_fixed_zone(connection)? => {
                (Kind::Exact, format!("UNIX_TIMESTAMP({name})"))
            }
            MysqlType::Date | MysqlType::Datetime | MysqlType::Timestamp => {
                (Kind::Calendar, name.clone())
            }
            MysqlType::Time => (Kind::Time, name.clone()),
            MysqlType::Text | MysqlType::Binary
                if source.length / bytes_per_character > MAX_CHARACTERS =>
            {
                (Kind::String, format!("LEFT({name}, {MAX_CHARACTERS})"))
            }
            MysqlType::Text | MysqlType::Binary => (Kind::String, name.clone()),
            MysqlType::Json | MysqlType::Geometry => return Ok(None),
        };
        let keys = ColumnFlags::PRI_KEY_FLAG
            | ColumnFlags::UNIQUE_KEY_FLAG
            | ColumnFlags::MULTIPLE_KEY_FLAG;
        let nullable = expression != name || !column.flags().contains(ColumnFlags::NOT_NULL_FLAG);
        Ok(Some(Self {
            name,
            expression,
            kind,
            nullable,
            indexed: column.flags().intersects(keys),
            primary: column.flags().contains(ColumnFlags::PRI_KEY_FLAG),
        }))
    }
}

/// Returns true if the session's time zone has a constant offset from UTC.
pub fn has_fixed_zone(connection: &mut Connection) -> Result<bool> {
    let zone =
        connection.row("SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)")?;
    Ok(zone[0].as_deref().is_some_and(|zone| zone == "UTC" || zone.starts_with(['+', '-'])))
}
