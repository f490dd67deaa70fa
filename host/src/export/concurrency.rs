//! Decides whether several writers give the same result as one, and how rows are routed to them.

use super::Plan;
use crate::mysql::write::{TargetColumn, Verb};
use crate::plugin::wit::DataType;

impl Plan {
    /// Returns true if every statement has this `verb`.
    pub(super) fn has_only(&self, verb: Verb) -> bool {
        self.statements.iter().all(|statement| statement.verb == verb)
    }

    /// Returns the key columns whose values choose a row's writer.
    ///
    /// The server can treat different bytes as one key, such as `é` and `e`. Two writers that get
    /// them normally block each other, and the job falls back to one. They do not if they commit
    /// as they go, or if one finds no row to lock. Only exactly compared columns are used then.
    pub(super) fn choose_routing_key(&self) -> Vec<usize> {
        let needs_exact_routing = !self.has_only(Verb::Insert)
            && (self.job.commit_every.is_some() || self.statements.len() > 1);
        let is_usable =
            |&index: &usize| !needs_exact_routing || is_compared_exactly(&self.columns[index]);
        self.key.iter().copied().filter(is_usable).collect()
    }

    /// InnoDB cannot see a deadlock between writers that wait to commit together. So there are
    /// several only if rows with different keys cannot need the same lock.
    pub(super) fn find_single_writer_reason(&self) -> Option<&'static str> {
        let Self { target, statements, .. } = self;
        let is_among = |name: &Option<String>, columns: &[usize]| {
            columns.iter().any(|&column| Some(&self.fields[column].name) == name.as_ref())
        };
        let all: Vec<_> = (0..self.fields.len()).collect();
        let is_assigned_by_server = |name: &Option<String>| {
            !is_among(name, &all)
                && target.columns.iter().any(|column| {
                    column.is_auto_increment && Some(&column.field.name) == name.as_ref()
                })
        };
        let can_conflict = |columns: &[Option<String>]| {
            let contains_key = !self.key.is_empty()
                && columns.iter().filter(|name| is_among(name, &self.key)).count()
                    == self.key.len();
            let is_unmodified = self.has_only(Verb::Update)
                && columns.iter().all(|name| name.is_some() && !is_among(name, &all));
            !contains_key && !is_unmodified && !columns.iter().any(is_assigned_by_server)
        };
        let searches_by_key = statements
            .iter()
            .any(|statement| matches!(statement.verb, Verb::Update | Verb::Delete));
        let reasons = [
            (!target.has_transactions, "the table has no transactions"),
            (self.logs_statements, "the binary log holds statements, which needs gap locks"),
            (
                target.is_referenced && !self.has_only(Verb::Insert),
                "a foreign key points at the table",
            ),
            (
                target.indexes.iter().any(|index| index.is_unique && can_conflict(&index.columns)),
                "another unique key can tie rows together",
            ),
            (
                searches_by_key
                    && !target.indexes.iter().any(|index| is_among(&index.columns[0], &self.key)),
                "no index serves the key, so each row scans the table",
            ),
            (
                self.routing_key.is_empty() && !self.key.is_empty(),
                "the server may treat different key values as equal, and their order matters",
            ),
        ];
        target
            .side_effect
            .or(reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)))
    }
}

/// Returns false if collations, padding, prefix indexes, signed zeros or the server's own
/// computation can make different values of `column` equal.
fn is_compared_exactly(column: &TargetColumn) -> bool {
    !column.is_generated
        && !matches!(
            column.field.data_type,
            DataType::Text | DataType::Binary | DataType::Float32 | DataType::Float64
        )
}
