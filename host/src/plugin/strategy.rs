//! Calls an export strategy, and checks that its plan stays within the target.

use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;

use super::sandbox::Sandbox;
use super::wit::Kind;
use super::wit::strategy::{Operation, Plan, Target};
use super::{Plugin, batch};
use crate::runtime::Cancel;

pub struct Strategy {
    sandbox: Sandbox,
    pub plan: Plan,
}

impl Strategy {
    pub fn open(plugin: &Plugin, target: &Target, cancel: &Cancel) -> Result<Self> {
        let mut sandbox = plugin.start(cancel)?;
        let plan: Plan =
            sandbox.call(Kind::ExportStrategy, "open", (&plugin.settings[..], target))?;
        check(&plan, target).with_context(|| sandbox.blame("returned a bad plan"))?;
        sandbox.columns =
            plan.inputs.iter().map(|&index| target.columns[index as usize].name.clone()).collect();
        Ok(Self { sandbox, plan })
    }

    /// The index of each row's action.
    pub fn choose(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>> {
        let (rows, actions) = (columns[0].len(), self.plan.actions.len());
        if actions == 1 {
            return Ok(vec![0; rows]);
        }
        let inputs = self.plan.inputs.iter().map(|&index| &columns[index as usize]);
        let chosen: Vec<u8> = batch::lend(rows, inputs, |lent| {
            self.sandbox.call(Kind::ExportStrategy, "choose", (lent,))
        })?;
        let is_sound =
            chosen.len() == rows && chosen.iter().all(|&action| usize::from(action) < actions);
        ensure!(is_sound, self.sandbox.blame("did not choose one of its actions for each row"));
        Ok(chosen)
    }
}

fn check(plan: &Plan, target: &Target) -> Result<()> {
    let exists = |column: &u32| (*column as usize) < target.columns.len();
    ensure!((1..=255).contains(&plan.actions.len()), "it needs 1 to 255 actions");
    ensure!(
        plan.inputs.len() <= target.columns.len() && plan.inputs.iter().all(exists),
        "an input is no column"
    );
    for action in &plan.actions {
        let mut assigned: Vec<_> =
            action.assignments.iter().map(|assignment| assignment.column).collect();
        let mut named =
            assigned.iter().chain(action.condition.as_ref().map(|condition| &condition.column));
        ensure!(
            named.all(|column| exists(column) && !target.extra.contains(column)),
            "it names a column outside the table"
        );
        assigned.sort_unstable();
        ensure!(assigned.windows(2).all(|pair| pair[0] != pair[1]), "it assigns to a column twice");
        let can_assign = matches!(action.operation, Operation::Update | Operation::Upsert);
        ensure!(can_assign || assigned.is_empty(), "an insert or a delete has assignments");
        ensure!(
            action.operation != Operation::Insert || action.condition.is_none(),
            "an insert has a condition"
        );
    }
    Ok(())
}

#[test]
fn a_plan_cannot_reach_past_the_tables_columns() {
    use super::wit::strategy::{Action, Assignment, Merge};
    let field = super::wit::Field { name: "c".into(), data_type: super::wit::DataType::Text };
    let target = Target { columns: vec![field; 3], key: vec![0], extra: vec![2] };
    let assigning = |columns: &[u32]| {
        let assignments =
            columns.iter().map(|&column| Assignment { column, merge: Merge::Add }).collect();
        Plan {
            actions: vec![Action { operation: Operation::Update, assignments, condition: None }],
            inputs: vec![2],
        }
    };
    assert!(check(&assigning(&[1]), &target).is_ok());
    assert!(
        [&[2][..], &[3], &[1, 1]]
            .iter()
            .all(|columns| check(&assigning(columns), &target).is_err())
    );
}
