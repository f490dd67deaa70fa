//! The SQL for a strategy's action. Names come from the catalogue, and values are parameters.

use super::TargetColumn;
use crate::mysql::TableName;
use crate::mysql::sql::quote;
use crate::plugin::wit::strategy::{Action, Comparison, Merge, Operation};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Insert,
    Upsert,
    Update,
    Delete,
    Call,
}

pub struct Statement {
    pub verb: Verb,
    /// The SQL before, for and after each row.
    parts: [String; 3],
    /// The columns whose values one row binds, in order.
    pub parameters: Vec<usize>,
}

impl Statement {
    pub fn call(procedure: &TableName, parameters: Vec<usize>) -> Self {
        Self {
            verb: Verb::Call,
            parts: [format!("CALL {procedure}"), placeholders(&parameters), String::new()],
            parameters,
        }
    }

    /// `written` are the columns that the table stores as given.
    pub fn of(
        action: &Action,
        table: &TableName,
        columns: &[TargetColumn],
        written: &[usize],
        key: &[usize],
    ) -> Self {
        let mut terms =
            Terms { columns, bound: Vec::new(), binds: action.operation != Operation::Upsert };
        let names = || {
            written
                .iter()
                .map(|&column| quote(&columns[column].field.name))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let insert = |verb, tail| Self {
            verb,
            parts: [
                format!("INSERT INTO {table} ({}) VALUES ", names()),
                placeholders(written),
                tail,
            ],
            parameters: written.to_vec(),
        };
        let (verb, sql) = match action.operation {
            Operation::Insert => return insert(Verb::Insert, String::new()),
            Operation::Upsert => {
                let unchanged = format!("{0} = {0}", terms.old(written[0]));
                let assignments =
                    Some(terms.assignments(action, written)).filter(|list| !list.is_empty());
                return insert(
                    Verb::Upsert,
                    format!(" ON DUPLICATE KEY UPDATE {}", assignments.unwrap_or(unchanged)),
                );
            }
            Operation::Update => (
                Verb::Update,
                format!(
                    "UPDATE {table} SET {} WHERE {}",
                    terms.assignments(action, written),
                    terms.key(key)
                ),
            ),
            Operation::Delete => {
                let (key, condition) = (terms.key(key), terms.condition(action));
                (
                    Verb::Delete,
                    format!(
                        "DELETE FROM {table} WHERE {key}{}",
                        condition.map_or_default(|holds| format!(" AND {holds}"))
                    ),
                )
            }
        };
        Self { verb, parts: [String::new(), sql, String::new()], parameters: terms.bound }
    }

    pub fn takes_many_rows(&self) -> bool {
        matches!(self.verb, Verb::Insert | Verb::Upsert)
    }

    pub fn sql(&self, rows: usize) -> String {
        let [head, row, tail] = &self.parts;
        format!("{head}{}{tail}", vec![row.as_str(); rows].join(", "))
    }
}

fn placeholders(columns: &[usize]) -> String {
    format!("({})", vec!["?"; columns.len()].join(", "))
}

/// Writes expressions. They must be asked for in the order in which they stand in the SQL.
struct Terms<'a> {
    columns: &'a [TargetColumn],
    bound: Vec<usize>,
    /// Whether a new value is a parameter of its own, or one of the row being inserted.
    binds: bool,
}

impl Terms<'_> {
    fn old(&self, column: usize) -> String {
        quote(&self.columns[column].field.name)
    }

    /// Fills in `{old}` and each `{new}`.
    fn expand(&mut self, template: &str, column: usize) -> String {
        let old = self.old(column);
        let new = if self.binds { "?".to_owned() } else { format!("VALUES({old})") };
        let pieces: Vec<_> =
            template.split("{new}").map(|piece| piece.replace("{old}", &old)).collect();
        self.bound.extend(std::iter::repeat_n(column, pieces.len() - 1));
        pieces.join(&new)
    }

    fn key(&mut self, key: &[usize]) -> String {
        key.iter()
            .map(|&column| self.expand("{old} = {new}", column))
            .collect::<Vec<_>>()
            .join(" AND ")
    }

    fn condition(&mut self, action: &Action) -> Option<String> {
        let condition = action.condition?;
        let operator = match condition.comparison {
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Different => "<>",
        };
        Some(self.expand(
            &format!("COALESCE({{new}} {operator} {{old}}, {{new}} IS NOT NULL)"),
            condition.column as usize,
        ))
    }

    fn assignments(&mut self, action: &Action, written: &[usize]) -> String {
        let mut assignments: Vec<_> = action
            .assignments
            .iter()
            .filter(|assignment| written.contains(&(assignment.column as usize)))
            .collect();
        // Each assignment sees those before it, so the condition's own column must change last.
        assignments.sort_by_key(|assignment| {
            action.condition.is_some_and(|condition| condition.column == assignment.column)
        });
        let assignments = assignments.into_iter().map(|assignment| {
            let template = match assignment.merge {
                Merge::Replace => "{new}",
                Merge::ReplaceUnlessNull => "COALESCE({new}, {old})",
                Merge::FillNull => "COALESCE({old}, {new})",
                Merge::Add => "COALESCE({old} + {new}, {old}, {new})",
                Merge::Greatest => "COALESCE(GREATEST({old}, {new}), {old}, {new})",
                Merge::Least => "COALESCE(LEAST({old}, {new}), {old}, {new})",
            };
            let column = assignment.column as usize;
            let (old, condition, merged) =
                (self.old(column), self.condition(action), self.expand(template, column));
            match condition {
                Some(holds) => format!("{old} = IF({holds}, {merged}, {old})"),
                None => format!("{old} = {merged}"),
            }
        });
        assignments.collect::<Vec<_>>().join(", ")
    }
}
