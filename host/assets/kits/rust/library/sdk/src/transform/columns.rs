//! A transform's plan, built step by step.

use crate::bindings::transform_world::exports::sqooner::plugin::transform::{Origin, Output, Plan};
use crate::{Column, DataType, Error, Field, Result};

/// A column that a transform reads, writes or both.
#[derive(Clone, Copy, Debug)]
pub struct Col {
    pub(super) input: Option<usize>,
    pub(super) computed: Option<usize>,
}

/// Columns are named as they came in, in any letter case, even after a rename.
pub struct Columns {
    fields: Vec<Field>,
    /// Indexes of `fields`.
    inputs: Vec<usize>,
    /// Each one's type, and the input that it starts as.
    pub(super) computed: Vec<(DataType, Option<usize>)>,
    outputs: Vec<Slot>,
}

struct Slot {
    key: String,
    name: String,
    field: Option<usize>,
    computed: Option<usize>,
}

impl Columns {
    pub(super) fn new(fields: Vec<Field>) -> Self {
        let outputs = fields.iter().enumerate().map(|(index, field)| Slot {
            key: field.name.to_lowercase(),
            name: field.name.clone(),
            field: Some(index),
            computed: None,
        });
        Self { outputs: outputs.collect(), fields, inputs: Vec::new(), computed: Vec::new() }
    }

    /// The columns that come in.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn field(&self, name: &str) -> Result<&Field> {
        Ok(&self.fields[self.position(name)?])
    }

    pub fn read(&mut self, name: &str) -> Result<Col> {
        let index = self.position(name)?;
        if !self.inputs.contains(&index) {
            self.inputs.push(index);
        }
        Ok(Col { input: self.inputs.iter().position(|&input| input == index), computed: None })
    }

    /// A row that does not set the column keeps its value.
    pub fn change(&mut self, name: &str) -> Result<Col> {
        self.change_to(name, self.field(name)?.data_type)
    }

    /// If the type is another, a row that does not set the column gets NULL.
    pub fn change_to(&mut self, name: &str, data_type: DataType) -> Result<Col> {
        let (input, computed) = (self.read(name)?.input, Some(self.computed.len()));
        let is_same_type = self.field(name)?.data_type == data_type;
        let slot = self.slot(name)?;
        if std::mem::replace(&mut self.outputs[slot].computed, computed).is_some() {
            return Err(Error::Failure(format!("the column `{name}` is changed twice")));
        }
        self.computed.push((data_type, input.filter(|_| is_same_type)));
        Ok(Col { input, computed })
    }

    /// A new last column. A row that does not set it gets NULL.
    pub fn add(&mut self, name: &str, data_type: DataType) -> Col {
        let computed = Some(self.computed.len());
        self.computed.push((data_type, None));
        self.outputs.push(Slot {
            key: name.to_lowercase(),
            name: name.into(),
            field: None,
            computed,
        });
        Col { input: None, computed }
    }

    pub fn rename(&mut self, name: &str, new_name: &str) -> Result<()> {
        self.slot(name).map(|slot| self.outputs[slot].name = new_name.into())
    }

    /// It can still be read.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.slot(name).map(|slot| drop(self.outputs.remove(slot)))
    }

    /// Positions count from 0.
    pub fn move_to(&mut self, name: &str, position: usize) -> Result<()> {
        let slot = self.outputs.remove(self.slot(name)?);
        self.outputs.insert(position.min(self.outputs.len()), slot);
        Ok(())
    }

    pub(super) fn input_types(&self) -> impl Iterator<Item = DataType> {
        self.inputs.iter().map(|&index| self.fields[index].data_type)
    }

    pub(super) fn plan(&self) -> Plan {
        let outputs = self.outputs.iter().map(|slot| Output {
            name: slot.name.clone(),
            origin: match slot.computed {
                Some(index) => Origin::Computed(self.computed[index].0),
                None => Origin::Field(slot.field.expect("a new column is computed") as u32),
            },
        });
        Plan {
            inputs: self.inputs.iter().map(|&index| index as u32).collect(),
            outputs: outputs.collect(),
        }
    }

    pub(super) fn in_output_order(&self, computed: Vec<Column>) -> Result<Vec<Column>> {
        if computed.len() != self.computed.len() {
            return Err(Error::Failure(format!(
                "`batch` made {} columns, not {}",
                computed.len(),
                self.computed.len()
            )));
        }
        let mut computed: Vec<_> = computed.into_iter().map(Some).collect();
        Ok(self.outputs.iter().filter_map(|slot| computed[slot.computed?].take()).collect())
    }

    fn position(&self, name: &str) -> Result<usize> {
        let wanted = name.to_lowercase();
        self.fields
            .iter()
            .position(|field| field.name.to_lowercase() == wanted)
            .ok_or_else(|| self.missing(name))
    }

    fn slot(&self, name: &str) -> Result<usize> {
        let wanted = name.to_lowercase();
        self.outputs.iter().position(|slot| slot.key == wanted).ok_or_else(|| self.missing(name))
    }

    fn missing(&self, name: &str) -> Error {
        let names: Vec<_> = self.outputs.iter().map(|slot| slot.key.as_str()).collect();
        Error::Failure(format!("there is no column `{name}` among {}", names.join(", ")))
    }
}
