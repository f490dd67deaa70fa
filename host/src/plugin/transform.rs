//! Runs a chain of transforms, each with only the columns that it asked for.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Error, Result, ensure};
use arrow_array::{ArrayRef, BooleanArray};
use arrow_select::filter::filter;

use super::sandbox::Sandbox;
use super::wit::transform::{Origin, Plan, Transformed};
use super::wit::{DataType, Field, Kind};
use super::{BadRow, Count, Plugin, batch};
use crate::problem::problem;
use crate::runtime::Cancel;

/// MySQL's own limits.
const MAX_COLUMNS: usize = 4096;
const MAX_NAME_CHARACTERS: usize = 64;

pub struct Chain {
    links: Vec<Link>,
    /// What comes out.
    pub fields: Vec<Field>,
    /// For each of those, the field that went in and whose values it still has.
    pub origins: Vec<Option<usize>>,
}

struct Link {
    sandbox: Sandbox,
    plan: Plan,
    computed: Vec<DataType>,
    dropped: u64,
}

pub struct Outcome {
    pub columns: Vec<ArrayRef>,
    /// Each row's index among those that went in.
    pub rows: Vec<usize>,
    /// Each holds a [`BadRow`] with such an index.
    pub rejected: Vec<Error>,
}

impl Chain {
    pub fn open(plugins: &[Plugin], fields: &[Field], cancel: &Cancel) -> Result<Self> {
        let mut chain = Self {
            links: Vec::new(),
            fields: fields.to_vec(),
            origins: (0..fields.len()).map(Some).collect(),
        };
        for plugin in plugins {
            let mut sandbox = plugin.start(cancel)?;
            let plan: Plan =
                sandbox.call(Kind::Transform, "open", (&plugin.settings[..], &chain.fields[..]))?;
            check(&plan, &chain.fields).with_context(|| sandbox.blame("returned a bad plan"))?;
            sandbox.columns = plan
                .inputs
                .iter()
                .map(|&index| chain.fields[index as usize].name.clone())
                .collect();
            let mut computed = Vec::new();
            let outputs = plan.outputs.iter().map(|output| {
                let (data_type, origin) = match output.origin {
                    Origin::Field(index) => {
                        (chain.fields[index as usize].data_type, chain.origins[index as usize])
                    }
                    Origin::Computed(data_type) => (*computed.push_mut(data_type), None),
                };
                (Field { name: output.name.clone(), data_type }, origin)
            });
            (chain.fields, chain.origins) = outputs.unzip();
            chain.links.push(Link { sandbox, plan, computed, dropped: 0 });
        }
        Ok(chain)
    }

    /// Fails if a transform skips one of its rules for each of `tables`, which are their fields.
    pub fn check_rules_match<'a>(
        plugins: &[Plugin],
        tables: impl IntoIterator<Item = &'a [Field]>,
        cancel: &Cancel,
    ) -> Result<()> {
        // Each rule with the index of its plugin. `None` before the first table.
        let mut unmatched: Option<BTreeSet<(usize, String)>> = None;
        for fields in tables {
            let chain = Self::open(plugins, fields, cancel)?;
            let skipped = chain.links.iter().enumerate().flat_map(|(index, link)| {
                link.sandbox.get_skipped_rules().map(move |rule| (index, rule.clone()))
            });
            let skipped: BTreeSet<_> = skipped
                .filter(|rule| unmatched.as_ref().is_none_or(|rules| rules.contains(rule)))
                .collect();
            if unmatched.insert(skipped).is_empty() {
                break;
            }
        }
        let rules = unmatched.into_iter().flatten();
        let rules: Vec<_> = rules
            .map(|(index, rule)| format!("`{}:{rule}`", plugins[index].identity.name))
            .collect();
        if rules.is_empty() {
            return Ok(());
        }
        Err(problem(
            format!("no table has the column of the transform rule {}", rules.join(", ")),
            "if the column was renamed, give its new name; otherwise remove the rule",
        ))
    }

    pub fn apply(&mut self, columns: Vec<ArrayRef>) -> Result<Outcome> {
        let mut outcome =
            Outcome { rows: (0..columns[0].len()).collect(), columns, rejected: Vec::new() };
        for link in &mut self.links {
            link.apply(&mut outcome).map_err(|error| outcome.renumber(error))?;
        }
        Ok(outcome)
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.links.iter().flat_map(|Link { sandbox, dropped, .. }| {
            let dropped = Count {
                column: None,
                what: format!("rows dropped by `{}`", sandbox.name()),
                count: *dropped,
            };
            sandbox.counts().chain((dropped.count > 0).then_some(dropped))
        })
    }
}

impl Outcome {
    /// Tells of an error among these rows by its place among those that went in.
    pub fn renumber(&self, error: Error) -> Error {
        BadRow::renumber(error, |row| self.rows.get(row).copied().unwrap_or(usize::MAX))
    }
}

impl Link {
    fn apply(&mut self, outcome: &mut Outcome) -> Result<()> {
        let (Self { sandbox, plan, computed, .. }, rows) = (&mut *self, outcome.rows.len());
        let mut answer =
            Transformed { columns: Vec::new(), dropped: Vec::new(), rejected: Vec::new() };
        if !plan.inputs.is_empty() || !computed.is_empty() {
            let inputs = plan.inputs.iter().map(|&index| &outcome.columns[index as usize]);
            let called =
                batch::lend(rows, inputs, |lent| sandbox.call(Kind::Transform, "apply", (lent,)));
            answer = called.map_err(|error| {
                if error.is::<BadRow>() { error.context(sandbox.blame("failed")) } else { error }
            })?;
        }
        let Transformed { columns, dropped, rejected } = answer;
        let check = || {
            let mut named = dropped.iter().chain(rejected.iter().map(|error| &error.row));
            ensure!(named.all(|&row| (row as usize) < rows), "it names a row that is not there");
            batch::accept(super::wit::Batch { rows: rows as u32, columns }, computed)
        };
        let mut made =
            check().with_context(|| sandbox.blame("returned a malformed batch"))?.into_iter();
        let outputs = plan.outputs.iter().filter_map(|output| match output.origin {
            Origin::Field(index) => Some(outcome.columns[index as usize].clone()),
            Origin::Computed(_) => made.next(),
        });
        outcome.columns = outputs.collect();
        if dropped.is_empty() && rejected.is_empty() {
            return Ok(());
        }

        let mut is_kept = vec![true; rows];
        for error in
            rejected.into_iter().filter(|error| std::mem::take(&mut is_kept[error.row as usize]))
        {
            let error =
                outcome.renumber(sandbox.bad_row(error)).context(sandbox.blame("rejects it"));
            outcome.rejected.push(error);
        }
        self.dropped +=
            dropped.iter().filter(|&&row| std::mem::take(&mut is_kept[row as usize])).count()
                as u64;
        outcome.rows = outcome
            .rows
            .iter()
            .zip(&is_kept)
            .filter_map(|(&row, is_kept)| is_kept.then_some(row))
            .collect();
        let is_kept = BooleanArray::from(is_kept);
        outcome.columns = outcome
            .columns
            .iter()
            .map(|column| filter(column, &is_kept))
            .collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn check(plan: &Plan, fields: &[Field]) -> Result<()> {
    let exists = |index: &u32| (*index as usize) < fields.len();
    ensure!(
        plan.inputs.len() <= fields.len() && plan.inputs.iter().all(exists),
        "an input is no column"
    );
    ensure!((1..=MAX_COLUMNS).contains(&plan.outputs.len()), "it needs 1 to {MAX_COLUMNS} columns");
    let (old, mut taken): (HashSet<_>, _) =
        (fields.iter().map(|field| &field.name).collect(), HashSet::new());
    for output in &plan.outputs {
        let name = &output.name;
        let is_plain =
            name.chars().all(|character| character.is_alphanumeric() || "_-$ ".contains(character));
        let is_legal = is_plain
            && name.trim() == name
            && (1..=MAX_NAME_CHARACTERS).contains(&name.chars().count());
        ensure!(
            is_legal || old.contains(name),
            "the name {:?} is not 1 to {MAX_NAME_CHARACTERS} letters, digits, spaces and _ - $",
            format!("{name:.100}")
        );
        ensure!(taken.insert(name.to_lowercase()), "two columns are named `{name}`");
        match output.origin {
            Origin::Field(index) => ensure!(exists(&index), "`{name}` comes from no column"),
            Origin::Computed(data_type) => batch::check_type(data_type)?,
        }
    }
    Ok(())
}
