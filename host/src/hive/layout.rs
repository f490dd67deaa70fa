//! Brings a batch to a table's column order and types. A value that would change stops the job.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, new_null_array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::Field as ArrowField;

use super::conversion::{Conversion, conversion, is_number, is_risky, narrow};
use super::{Binding, DefaultPartition};
use crate::files::{Container, instants};
use crate::plugin::wit::{DataType, Field};
use crate::plugin::{BadRow, TextForms, arrow_type, type_name};
use crate::problem::{problem, with_hint};

pub struct Layout {
    columns: Vec<Slot>,
    keys: Vec<Slot>,
    default_partition: DefaultPartition,
    /// The table's columns that have no source and no [`DataType`], with their indexes in the table.
    pub null_columns: Vec<(usize, ArrowField)>,
}

struct Slot {
    binding: Binding,
    source_name: Option<String>,
    container: Container,
    from: DataType,
    to: DataType,
    conversion: Conversion,
    /// Whether it is a partition key or part of the merge key, so that distinct values must stay so.
    is_key: bool,
}

impl Layout {
    /// Files get every column in its position, since some readers bind by position in any format.
    pub fn new(
        bindings: Vec<Binding>,
        fields: &[Field],
        container: Container,
        default_partition: &DefaultPartition,
    ) -> Result<Self> {
        let mut layout = Self {
            columns: Vec::new(),
            keys: Vec::new(),
            default_partition: default_partition.clone(),
            null_columns: Vec::new(),
        };
        for (index, binding) in bindings.into_iter().enumerate() {
            let column = &binding.column;
            if binding.source.is_none() && !binding.is_partition_key && container != Container::Text
            {
                anyhow::ensure!(column.allows_null, "its column `{}` needs a value", column.name);
                if column.hive_type.data_type().is_none() {
                    let field = ArrowField::new(&column.name, column.hive_type.to_arrow(), true);
                    layout.null_columns.push((index, field));
                    continue;
                }
            }
            let slots =
                if binding.is_partition_key { &mut layout.keys } else { &mut layout.columns };
            slots.push(Slot::new(binding, fields, container, default_partition)?);
        }
        let has_values = layout.columns.iter().any(|slot| slot.binding.source.is_some())
            || (container == Container::Text && !layout.columns.is_empty());
        anyhow::ensure!(has_values, "only its partition keys would be filled");
        Ok(layout)
    }

    /// Returns the indexes of the source's fields that give partition values.
    pub fn get_partition_fields(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().filter_map(|slot| slot.binding.source)
    }

    /// Makes the conversion of the files' column `index` fail where it could merge two values.
    pub fn mark_as_key(&mut self, index: usize) {
        self.columns[index].is_key = true;
    }

    /// What the files hold.
    pub fn fields(&self) -> Vec<Field> {
        self.columns
            .iter()
            .map(|slot| Field { name: slot.binding.column.name.clone(), data_type: slot.to })
            .collect()
    }

    /// The name of the one partition that all rows go to, if there is one.
    pub fn fixed_partition(&self) -> Option<String> {
        let mut name = String::new();
        for Slot { binding, .. } in &self.keys {
            self.default_partition
                .extend_name(&mut name, &binding.column.name, Some(binding.fixed.as_ref()?))
                .ok()?;
        }
        Some(name).filter(|name| !name.is_empty())
    }

    /// The place in the files of one of the source's fields.
    pub fn column_of(&self, field: usize) -> Option<usize> {
        self.columns.iter().position(|slot| slot.binding.source == Some(field))
    }

    /// Whether a row could go to this partition.
    pub fn may_fill(&self, name: &str) -> bool {
        let mut pairs = self.keys.iter().zip(self.default_partition.parse_values(name));
        pairs.all(|(key, value)| key.binding.fixed.is_none() || key.binding.fixed == value)
    }

    pub fn has_dynamic_partitions(&self) -> bool {
        self.keys.iter().any(|key| key.binding.fixed.is_none())
    }

    pub fn convert(&self, batch: &[ArrayRef], texts: &mut TextForms) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(|slot| slot.convert(batch, texts)).collect()
    }

    /// Passes on each row's partition name. Does nothing if no key comes from the rows.
    pub fn route(
        &self,
        batch: &[ArrayRef],
        texts: &mut TextForms,
        mut take: impl FnMut(usize, &str) -> Result<()>,
    ) -> Result<()> {
        let mut values = |slot: &Slot| {
            let converted = slot.binding.source.map(|_| slot.convert(batch, texts)).transpose()?;
            converted.map(|array| texts.of(&array, slot.to)).transpose()
        };
        let values = self.keys.iter().map(&mut values).collect::<Result<Vec<_>>>()?;
        if values.iter().all(Option::is_none) {
            return Ok(());
        }
        let mut name = String::new();
        for row in 0..batch[0].len() {
            name.clear();
            for (Slot { binding, source_name, .. }, values) in self.keys.iter().zip(&values) {
                let fixed = binding.fixed.as_deref();
                let value = values
                    .as_ref()
                    .map_or(fixed, |values| values.is_valid(row).then(|| values.value(row)));
                let added = match fixed.is_none_or(|fixed| Some(fixed) == value) {
                    true => {
                        self.default_partition.extend_name(&mut name, &binding.column.name, value)
                    }
                    false => Err("it differs from the partition's value"),
                };
                added.map_err(|reason| {
                    with_hint(
                        BadRow::new(row, source_name.as_ref(), reason),
                        "change the value in a --query, or leave such rows out with --where",
                    )
                })?;
            }
            take(row, &name)?;
        }
        Ok(())
    }
}

impl Slot {
    fn new(
        mut binding: Binding,
        fields: &[Field],
        container: Container,
        default_partition: &DefaultPartition,
    ) -> Result<Self> {
        // A partition's name is text, but must be the one that Hive would write.
        let container = if binding.is_partition_key { Container::Text } else { container };
        let (name, hive_type) = (&binding.column.name, &binding.column.hive_type);
        if let Some(value) = &mut binding.fixed {
            let data_type = hive_type.data_type().unwrap_or(DataType::Text);
            *value = fixed_value(name, value, data_type, default_partition).with_context(|| {
                format!("{value:?} cannot be a value of the partition key `{name}` {hive_type}")
            })?;
        }
        let source_name = binding.source.map(|index| fields[index].name.clone());
        let is_key = binding.is_partition_key;
        let Some(field) = binding.source.map(|index| &fields[index]) else {
            // NULL has one spelling in text. Other formats store the column's type.
            let data_type = hive_type.data_type().filter(|_| container != Container::Text);
            let data_type = data_type.unwrap_or(DataType::Text);
            return Ok(Self {
                binding,
                source_name,
                container,
                is_key,
                from: data_type,
                to: data_type,
                conversion: Conversion::Keep,
            });
        };
        let from = field.data_type;
        let mismatch =
            format!("column `{}` is {}, but `{name}` is {hive_type}", field.name, type_name(from));
        let Some((to, conversion)) =
            hive_type.data_type().and_then(|to| Some((to, conversion(from, to, container)?)))
        else {
            return Err(problem(
                mismatch,
                "change the column in Hive, or convert the values in a --query",
            ));
        };
        if conversion == Conversion::Narrow && is_risky(from, to) && !binding.is_typed_by_user {
            let hint = format!(
                "change the column in Hive, or pass --map-column-hive '{name}={hive_type}' to have each value checked"
            );
            return Err(problem(mismatch, hint));
        }
        let has_same_text = match conversion {
            Conversion::Widen => is_number(from),
            Conversion::ToText => from != DataType::Binary && hive_type.max_characters().is_none(),
            _ => false,
        };
        Ok(match container == Container::Text && has_same_text {
            true if !binding.is_partition_key || conversion == Conversion::ToText => Self {
                binding,
                source_name,
                container,
                from,
                to: from,
                is_key,
                conversion: Conversion::Keep,
            },
            _ => Self { binding, source_name, container, from, to, conversion, is_key },
        })
    }

    fn convert(&self, batch: &[ArrayRef], texts: &mut TextForms) -> Result<ArrayRef> {
        let Binding { column, source, .. } = &self.binding;
        let Some(array) = source.map(|index| &batch[index]) else {
            return Ok(new_null_array(&arrow_type(self.to), batch[0].len()));
        };
        let refuse = |row: Option<usize>, reason: &str| {
            let Some(row) = row else { return Ok(()) };
            let shown =
                if array.is_null(row) { "NULL".into() } else { array_value_to_string(array, row)? };
            let message = format!("`{shown:.50}` {reason} `{}` {}", column.name, column.hive_type);
            let hint = format!(
                "give the column a type that holds it: in Hive, or for a new table with --map-column-hive '{}=STRING'",
                column.name
            );
            Err(with_hint(BadRow::new(row, self.source_name.as_ref(), message), hint))
        };
        let mut rows = 0..array.len();
        let converted: ArrayRef = match self.conversion {
            Conversion::Keep => array.clone(),
            Conversion::Widen => cast(array, &arrow_type(self.to))?,
            Conversion::ToText => Arc::new(texts.of(array, self.from)?),
            Conversion::ToMillis => Arc::new(instants::to_sqoop(array)?),
            Conversion::Narrow => {
                let (converted, changed) = narrow(array, self.from, self.to)?;
                refuse(changed, "does not fit")?;
                // `7` and `007` parse alike. A static partition has one value, which is compared.
                if self.is_key && self.from == DataType::Text && self.binding.fixed.is_none() {
                    let spellings = texts.of(&converted, self.to)?;
                    let mut pairs = array.as_string::<i32>().iter().zip(&spellings);
                    refuse(
                        pairs.position(|(original, spelling)| original != spelling),
                        "is a key, and could become equal to another key in",
                    )?;
                }
                converted
            }
        };
        if let Some(limit) = column.hive_type.max_characters() {
            let is_long = |text: Option<&str>| {
                text.is_some_and(|text| text.len() > limit && text.chars().count() > limit)
            };
            refuse(converted.as_string::<i32>().iter().position(is_long), "is too long for")?;
        }
        if !column.allows_null {
            refuse(rows.clone().find(|&row| array.is_null(row)), "is not allowed in")?;
        }
        let dated = if self.conversion == Conversion::ToMillis { array } else { &converted };
        if let Some(days) = instants::days(dated).filter(|_| self.container != Container::Text) {
            let is_julian =
                |day: Option<i64>| day.is_some_and(|day| day < instants::FIRST_GREGORIAN_DAY);
            refuse(
                days.iter().position(is_julian),
                "is before 1582-10-15, so some Hives would read another day from",
            )?;
        }
        let millis = match (self.conversion, self.container, self.to) {
            (Conversion::ToMillis, ..) => Some(converted.as_primitive().clone()),
            (_, Container::Avro, DataType::Datetime) => Some(instants::to_sqoop(&converted)?),
            _ => None,
        };
        if let Some(millis) = millis {
            refuse(
                rows.find(|&row| millis.is_null(row) && array.is_valid(row)),
                "is no whole millisecond in this time zone, as needed by",
            )?;
        }
        Ok(converted)
    }
}

/// As Hive spells it: 07 is 7 in a key of numbers.
fn fixed_value(
    key: &str,
    typed: &str,
    data_type: DataType,
    default_partition: &DefaultPartition,
) -> Result<String> {
    default_partition
        .extend_name(&mut String::new(), key, Some(typed))
        .map_err(anyhow::Error::msg)?;
    let (value, changed) =
        narrow(&(Arc::new(StringArray::from(vec![typed])) as ArrayRef), DataType::Text, data_type)?;
    anyhow::ensure!(changed.is_none(), "it is not of that type");
    let is_respelled = value.data_type().is_integer() || data_type == DataType::Date;
    Ok(if is_respelled { array_value_to_string(&value, 0)? } else { typed.to_owned() })
}
