//! A table or a procedure to be written to, as the catalogue describes it.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::privileges::has_trigger_privilege;
use crate::mysql::catalog::Index;
use crate::mysql::relation::find_table;
use crate::mysql::sql::unquote;
use crate::mysql::{Catalog, TableName};
use crate::plugin::wit::{DataType, DecimalType, Field};
use crate::problem::problem;

pub struct Target {
    pub name: TableName,
    pub columns: Vec<TargetColumn>,
    /// The primary key comes first.
    pub indexes: Vec<Index>,
    pub is_procedure: bool,
    pub has_transactions: bool,
    /// Why a write may touch rows that its key does not name.
    pub side_effect: Option<&'static str>,
    /// Whether a foreign key of another table points here.
    pub is_referenced: bool,
}

#[derive(Clone)]
pub struct TargetColumn {
    pub field: Field,
    pub is_generated: bool,
    pub is_auto_increment: bool,
    is_invisible: bool,
    pub charset: Option<String>,
    pub rules: Vec<Rule>,
}

/// What the server would change without an error, even in strict mode.
#[derive(Clone)]
pub enum Rule {
    /// It rounds or cuts a second's fraction to this many digits.
    SecondDigits(u32),
    /// It rounds a FLOAT(M,D) or DOUBLE(M,D) to this many.
    FloatDigits(i32),
    /// It takes 1 to 99 for years near 2000.
    Year,
    /// It cuts trailing spaces.
    MaxCharacters(usize),
    /// It takes a number that is no member of an ENUM or SET for a member's place.
    Members(Vec<String>),
    /// It may take NULL for the present time.
    NotNull,
}

const TYPE: &str = "data_type, numeric_precision, numeric_scale, datetime_precision, character_maximum_length, character_set_name";

impl Target {
    pub fn table(typed: &str, database: Option<&str>, catalog: &mut Catalog) -> Result<Self> {
        let (name, _) = find_table(typed, database, catalog)?;
        let of_table = [name.database.as_str(), &name.table];
        let sql = format!(
            "SELECT {}, extra, is_nullable FROM information_schema.columns \
             WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
            description("column_name", "column_type")
        );
        let columns = catalog
            .rows(&sql, &of_table)?
            .into_iter()
            .map(TargetColumn::new)
            .collect::<Result<_>>()?;
        let indexes = catalog.indexes(&name)?;
        let are_triggers_visible = has_trigger_privilege(&name, catalog)?;

        let mut exists = |from: &str| {
            anyhow::Ok(
                !catalog
                    .rows::<1>(
                        &format!("SELECT 'x' FROM information_schema.{from} LIMIT 1"),
                        &of_table,
                    )?
                    .is_empty(),
            )
        };
        let references = "referential_constraints WHERE unique_constraint_schema = ? AND referenced_table_name = ?";
        let is_referenced = exists(references)?;
        let side_effect =
            if exists("triggers WHERE event_object_schema = ? AND event_object_table = ?")? {
                Some("the table has a trigger")
            } else if is_referenced
                && exists(&format!("{references} AND table_name = referenced_table_name"))?
            {
                Some("a foreign key ties the table's rows to each other")
            } else if exists("views WHERE table_schema = ? AND table_name = ?")? {
                Some("it is a view")
            } else {
                (!are_triggers_visible).then_some(
                "the table may have a trigger; grant the account TRIGGER on it to rule that out",
            )
            };
        let has_transactions = catalog.examine([name.clone()].into())?.have_snapshots;
        Ok(Self {
            name,
            columns,
            indexes,
            is_procedure: false,
            has_transactions,
            side_effect,
            is_referenced,
        })
    }

    /// Returns the names of the columns that an INSERT without a column list fills, in order.
    pub fn list_visible_columns(&self) -> Vec<String> {
        let visible = self.columns.iter().filter(|column| !column.is_invisible);
        visible.map(|column| column.field.name.clone()).collect()
    }

    pub fn procedure(typed: &str, database: Option<&str>, catalog: &mut Catalog) -> Result<Self> {
        let (database, procedure) = typed
            .split_once('.')
            .or(database.zip(Some(typed)))
            .context("name a database in --connect")?;
        let name = TableName { database: unquote(database), table: unquote(procedure) };
        let sql = format!(
            "SELECT {}, parameter_mode, 'YES' FROM information_schema.parameters WHERE specific_schema = ? \
             AND specific_name = ? AND routine_type = 'PROCEDURE' ORDER BY ordinal_position",
            description("parameter_name", "dtd_identifier")
        );
        let parameters = catalog.rows::<10>(&sql, &[&name.database, &name.table])?;
        if parameters.is_empty() {
            return Err(problem(
                "there is no such procedure with parameters",
                "check the name, and that the user may EXECUTE it",
            ));
        }
        ensure!(
            parameters.iter().all(|row| row[8].as_deref() == Some("IN")),
            "the procedure has a parameter that is not IN"
        );
        let columns = parameters.into_iter().map(TargetColumn::new).collect::<Result<_>>()?;
        let side_effect = Some("a procedure can write anywhere");
        Ok(Self {
            name,
            columns,
            indexes: Vec::new(),
            is_procedure: true,
            has_transactions: true,
            side_effect,
            is_referenced: false,
        })
    }
}

/// All as text, which is how the catalogue's rows are read.
fn description(name: &str, declared: &str) -> String {
    let parts = [name, declared].into_iter().chain(TYPE.split(", "));
    parts.map(|part| format!("CAST({part} AS CHAR)")).collect::<Vec<_>>().join(", ")
}

impl TargetColumn {
    /// A field of the files that only the strategy sees.
    pub fn extra(name: &str) -> Self {
        let field = Field { name: name.to_owned(), data_type: DataType::Text };
        Self {
            field,
            is_generated: false,
            is_auto_increment: false,
            is_invisible: false,
            charset: None,
            rules: Vec::new(),
        }
    }

    fn new(row: [Option<String>; 10]) -> Result<Self> {
        static MEMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("'((?:[^']|'')*)'").unwrap());
        let charset = row[7].clone();
        let [name, declared, kind, precision, scale, second_digits, characters, _, extra, nullable] =
            row.map(Option::unwrap_or_default);
        let (kind, extra) = (kind.to_lowercase(), extra.to_lowercase());
        let integer =
            |signed, unsigned| if declared.contains("unsigned") { unsigned } else { signed };
        let data_type = match kind.as_str() {
            "tinyint" => integer(DataType::Int8, DataType::Uint8),
            "smallint" => integer(DataType::Int16, DataType::Uint16),
            "mediumint" | "int" => integer(DataType::Int32, DataType::Uint32),
            "bigint" => integer(DataType::Int64, DataType::Uint64),
            "year" => DataType::Int16,
            "bit" => DataType::Uint64,
            "float" => DataType::Float32,
            "double" => DataType::Float64,
            "decimal" => DataType::Decimal(DecimalType {
                precision: precision.parse()?,
                scale: scale.parse()?,
            }),
            "date" => DataType::Date,
            "time" => DataType::Time,
            "datetime" | "timestamp" => DataType::Datetime,
            "json" | "uuid" | "inet4" | "inet6" => DataType::Text,
            _ if charset.is_some() => DataType::Text,
            "" => bail!("column `{name}` has no type"),
            _ => DataType::Binary,
        };
        let rule = match kind.as_str() {
            "time" | "datetime" | "timestamp" => {
                Some(Rule::SecondDigits(second_digits.parse().unwrap_or(0)))
            }
            "float" | "double" if declared.contains(',') => {
                scale.parse().ok().map(Rule::FloatDigits)
            }
            "year" => Some(Rule::Year),
            "varchar" => characters.parse().ok().map(Rule::MaxCharacters),
            "enum" | "set" => Some(Rule::Members(
                MEMBER.captures_iter(&declared).map(|member| member[1].to_owned()).collect(),
            )),
            _ => None,
        };
        Ok(Self {
            field: Field { name, data_type },
            is_generated: extra.contains("virtual") || extra.contains("stored"),
            is_auto_increment: extra.contains("auto_increment"),
            is_invisible: extra.contains("invisible"),
            charset,
            rules: rule
                .into_iter()
                .chain((kind == "timestamp" && nullable == "NO").then_some(Rule::NotNull))
                .collect(),
        })
    }
}
