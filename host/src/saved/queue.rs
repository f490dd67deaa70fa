//! The jobs that tenants submitted to the service.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{DEFINITION_VERSION, Definition, Store, pack, unpack};

const COLUMNS: &str = "SELECT id, tool, state, submitted FROM sqooner_submissions";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    /// It was cut off, and may have changed something. It is not run again.
    Interrupted,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Queued,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
        Self::Interrupted,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// Without its arguments, so that a list of jobs stays small whatever was submitted.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub id: String,
    pub tool: String,
    pub state: State,
    pub submitted: String,
}

impl Store {
    pub fn submit(&mut self, tenant: &str, definition: &Definition) -> Result<Submission> {
        let (id, now) = (format!("{:032x}", fastrand::u128(..)), super::now());
        let insert = "INSERT INTO sqooner_submissions (id, tenant, number, tool, definition, state, submitted) \
                      SELECT ?, ?, COALESCE(MAX(number), 0) + 1, ?, ?, 'queued', ? FROM sqooner_submissions WHERE tenant = ?";
        self.0.change(&[(
            insert,
            &[&id, tenant, &definition.tool, &pack(definition, DEFINITION_VERSION)?, &now, tenant]
                .map(Some),
        )])?;
        self.submission(tenant, &id)?.context("the job has gone")
    }

    pub fn submission(&mut self, tenant: &str, id: &str) -> Result<Option<Submission>> {
        Ok(self.select("AND id = ?", tenant, &[id])?.pop())
    }

    pub fn submitted_command(&mut self, job: &Submission) -> Result<Definition> {
        let sql = "SELECT definition FROM sqooner_submissions WHERE id = ?";
        let found = self.0.rows(sql, &[Some(&job.id)])?.into_iter().find_map(|[packed]| packed);
        unpack(&found.context("the job has gone")?, DEFINITION_VERSION)
    }

    /// The newest first.
    pub fn submissions(&mut self, tenant: &str) -> Result<Vec<Submission>> {
        self.select("ORDER BY number DESC", tenant, &[])
    }

    /// The oldest first.
    pub fn submissions_in(
        &mut self,
        tenant: &str,
        state: State,
        most: u32,
    ) -> Result<Vec<Submission>> {
        self.select(
            &format!("AND state = ? ORDER BY number LIMIT {most}"),
            tenant,
            &[&state.name()],
        )
    }

    pub fn count_submissions(&mut self, tenant: &str, state: State) -> Result<u64> {
        let sql =
            "SELECT CAST(COUNT(*) AS CHAR) FROM sqooner_submissions WHERE tenant = ? AND state = ?";
        let counts = self.0.rows(sql, &[Some(tenant), Some(&state.name())])?;
        Ok(counts.into_iter().find_map(|[count]| count).unwrap_or_default().parse()?)
    }

    /// Returns false unless it was in the state `from`.
    pub fn move_submission(&mut self, id: &str, from: State, to: State) -> Result<bool> {
        let sql = "UPDATE sqooner_submissions SET state = ? WHERE id = ? AND state = ?";
        Ok(self.0.change(&[(sql, &[&to.name(), id, &from.name()].map(Some))])? == 1)
    }

    /// The ids of the ended jobs beyond the newest `kept`.
    pub fn outdated_submissions(&mut self, tenant: &str, kept: u32) -> Result<Vec<String>> {
        let rest = format!(
            "AND state NOT IN ('queued', 'running') ORDER BY number DESC LIMIT 1000 OFFSET {kept}"
        );
        Ok(self.select(&rest, tenant, &[])?.into_iter().map(|job| job.id).collect())
    }

    pub fn forget_submission(&mut self, id: &str) -> Result<()> {
        self.0.change(&[("DELETE FROM sqooner_submissions WHERE id = ?", &[Some(id)])]).map(drop)
    }

    fn select(&mut self, rest: &str, tenant: &str, values: &[&str]) -> Result<Vec<Submission>> {
        let values: Vec<_> = [tenant].iter().chain(values).copied().map(Some).collect();
        let rows = self.0.rows(&format!("{COLUMNS} WHERE tenant = ? {rest}"), &values)?;
        let submissions = rows.into_iter().map(|row| {
            let [id, tool, state, submitted] = row.map(Option::unwrap_or_default);
            Ok(Submission { id, tool, state: serde_json::from_value(state.into())?, submitted })
        });
        submissions.collect()
    }
}
