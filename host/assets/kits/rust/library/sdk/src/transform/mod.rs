//! Plugins that change, add and remove columns, and drop or reject rows.

mod columns;
mod row;

pub use columns::{Col, Columns};
pub use row::{Inputs, Row};

use crate::bindings::manifest::{Description, Kind};
pub use crate::bindings::transform_world::exports::sqooner::plugin::transform::Transformed;
use crate::bindings::transform_world::exports::sqooner::plugin::transform::{Guest, Origin, Plan};
use crate::plugin::{Exported, describe, open_instance, with_instance};
use crate::{Batch, Column, DataType, Field, Plugin, Result, RowError, Setting, Settings, Value};

pub type RowResult = std::result::Result<(), RowError>;

pub trait Transform: Plugin {
    /// Says which columns are read, changed, added or removed. The others pass by at no cost.
    fn open(settings: &Settings, columns: &mut Columns) -> Result<Self>;

    /// The easy way. An error rejects the row.
    fn row(&mut self, _row: &mut Row) -> RowResult {
        Ok(())
    }

    /// The fast way, in place of [`Self::row`]. Answers with the changed and added columns, in the
    /// order in which `open` asked for them.
    fn batch(&mut self, inputs: &Inputs) -> Result<Transformed> {
        Ok(inputs.each_row(|row| self.row(row)))
    }
}

impl From<Vec<Column>> for Transformed {
    /// All rows are kept.
    fn from(columns: Vec<Column>) -> Self {
        Self { columns, dropped: Vec::new(), rejected: Vec::new() }
    }
}

/// Runs a transform natively, for unit tests. Returns the columns' names and the rows that are
/// left, or the first error.
pub fn run<P: Transform>(
    options: &[(&str, &str)],
    fields: &[(&str, DataType)],
    rows: &[Vec<Value>],
) -> Result<(Vec<String>, Vec<Vec<Value<'static>>>)> {
    let types: Vec<_> = fields.iter().map(|&(_, data_type)| data_type).collect();
    let fields = fields.iter().map(|&(name, data_type)| Field::new(name, data_type));
    let (mut open, plan) = Open::<P>::new(&Settings::new(options), fields.collect())?;
    let all = Batch::of(&types, rows);
    let columns = plan.inputs.iter().map(|&index| all.columns[index as usize].clone());
    let Transformed { columns, dropped, rejected } =
        open.apply(&Batch { columns: columns.collect(), ..all })?;
    if let Some(first) = rejected.into_iter().next() {
        return Err(first.into());
    }
    let mut computed = columns.iter();
    let views: Vec<_> = (plan.outputs.iter())
        .map(|output| match output.origin {
            Origin::Field(index) => all.columns[index as usize].view(types[index as usize]),
            Origin::Computed(data_type) => {
                computed.next().expect("each has a column").view(data_type)
            }
        })
        .collect();
    let kept = (0..rows.len()).filter(|&row| !dropped.contains(&(row as u32)));
    let rows =
        kept.map(|row| views.iter().map(|view| view.value(row).into_owned()).collect()).collect();
    Ok((plan.outputs.into_iter().map(|output| output.name).collect(), rows))
}

struct Open<P> {
    plugin: P,
    columns: Columns,
}

impl<P: Transform> Open<P> {
    fn new(settings: &Settings, fields: Vec<Field>) -> Result<(Self, Plan)> {
        let mut columns = Columns::new(fields);
        let plugin = P::open(settings, &mut columns)?;
        let plan = columns.plan();
        Ok((Self { plugin, columns }, plan))
    }

    fn apply(&mut self, batch: &Batch) -> Result<Transformed> {
        let answer = self.plugin.batch(&Inputs::new(&self.columns, batch))?;
        Ok(Transformed { columns: self.columns.in_output_order(answer.columns)?, ..answer })
    }
}

/// Exports a type that implements [`Transform`].
#[macro_export]
macro_rules! export_transform {
    ($transform:ty) => {
        $crate::export_component!(transform_world::export_transform_world, $transform);
    };
}

impl<P: Transform> crate::bindings::transform_world::Guest for Exported<P> {
    fn describe() -> Description {
        describe::<P>(Kind::Transform)
    }
}

impl<P: Transform> Guest for Exported<P> {
    fn open(settings: Vec<Setting>, fields: Vec<Field>) -> Result<Plan> {
        open_instance(|| Open::<P>::new(&Settings(settings), fields))
    }

    fn apply(batch: Batch) -> Result<Transformed> {
        with_instance(|open: &mut Open<P>| open.apply(&batch))
    }
}
