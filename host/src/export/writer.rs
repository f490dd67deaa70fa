//! One connection and its transaction.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::{Result, ensure};
use log::warn;

use super::Plan;
use super::refusal::refusal;
use super::rejects::Rejects;
use super::route::{Rows, Share};
use crate::mysql::write::{Execution, STRICT_SESSION, Verb};
use crate::mysql::{Connection, Done, Endpoint, Error};
use crate::problem::{problem, summarise};
use crate::progress::Progress;
use crate::report::RowCounts;
use crate::runtime::Cancel;

/// The server spends the least on each row at about a hundred a statement.
const STATEMENT_ROWS: [usize; 3] = [100, 10, 1];
/// Sending several statements together saves both sides a wait for each.
const WAITING_ROWS: usize = 800;
const STATEMENT_BYTES: usize = 1 << 20;
const MAX_PARAMETERS: usize = 65_535;
/// Waiting rows keep their batches in memory.
const MAX_WAITING_SHARES: usize = 8;
/// Writers that wait this long are most likely waiting for each other.
const SHORT_LOCK_WAIT_SECONDS: u32 = 2;
const MAX_REPLAYS: u32 = 10;

/// The server keeps only the last statement's warnings. A later attempt sends one at a time.
#[derive(Debug, thiserror::Error)]
#[error("the server warns about a row")]
pub struct UnreadWarning;

/// [`Connection::open`] or [`Connection::open_once`].
type Connect = fn(&Endpoint, &Cancel) -> Result<Connection>;

#[derive(Clone)]
struct Row(Arc<Rows>, usize);

impl Row {
    fn action(&self) -> usize {
        self.0.actions[self.1].into()
    }

    fn origin(&self) -> (usize, u64) {
        (self.0.batch.file, self.0.batch.positions[self.1])
    }
}

pub struct Writer<'a> {
    plan: &'a Plan,
    rejects: &'a Rejects<'a>,
    progress: &'a Progress,
    cancel: Cancel,
    pub connection: Connection,
    /// By action and number of rows.
    executions: HashMap<(usize, usize), Execution>,
    packet: Vec<u8>,
    /// Rows of one action, not yet sent.
    waiting: Vec<Row>,
    waiting_bytes: usize,
    waiting_shares: usize,
    /// With `--commit-every`, the open transaction's rows, to replay after a deadlock or an outage.
    transaction: Vec<Row>,
    pub uncommitted: RowCounts,
    pub committed: RowCounts,
    /// The file and position of the first row sent, of the last, and of the last that is committed.
    pub first_sent: Option<(usize, u64)>,
    pub last_sent: Option<(usize, u64)>,
    pub last_committed: Option<(usize, u64)>,
    /// Whether a COMMIT was sent and not answered.
    pub is_in_doubt: bool,
    pub is_first_attempt: bool,
}

impl<'a> Writer<'a> {
    pub fn open(
        plan: &'a Plan,
        connect: Connect,
        is_alone: bool,
        rejects: &'a Rejects,
        progress: &'a Progress,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut connection = open_session(plan, connect, cancel)?;
        if !is_alone && plan.job.commit_every.is_none() {
            connection.execute(&format!("SET innodb_lock_wait_timeout = {SHORT_LOCK_WAIT_SECONDS}, lock_wait_timeout = {SHORT_LOCK_WAIT_SECONDS}"))?;
        }
        Ok(Self {
            plan,
            rejects,
            progress,
            cancel: cancel.clone(),
            connection,
            executions: HashMap::new(),
            packet: Vec::new(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            waiting_shares: 0,
            transaction: Vec::new(),
            uncommitted: RowCounts::default(),
            committed: RowCounts::default(),
            first_sent: None,
            last_sent: None,
            last_committed: None,
            is_in_doubt: false,
            is_first_attempt: true,
        })
    }

    pub fn take(&mut self, (rows, share): Share) -> Result<()> {
        let commit_every =
            self.plan.job.commit_every.map_or(usize::MAX, |rows| rows.get() as usize);
        for row in share.into_iter().map(|index| Row(rows.clone(), index)) {
            let bytes = rows.values.size(row.1, &self.plan.statements[row.action()].parameters);
            let is_other_action =
                self.waiting.first().is_some_and(|first| first.action() != row.action());
            if is_other_action
                || self.waiting_bytes + bytes > STATEMENT_BYTES.min(self.plan.max_packet_bytes)
            {
                self.flush()?;
            }
            self.waiting.push(row);
            self.waiting_bytes += bytes;
            let commits = self.transaction.len() + self.waiting.len() == commit_every;
            if commits || self.waiting.len() == WAITING_ROWS {
                self.flush()?;
            }
            if commits {
                self.commit()?;
            }
        }
        self.waiting_shares += 1;
        if self.waiting_shares > MAX_WAITING_SHARES { self.flush() } else { Ok(()) }
    }

    /// Sends the last rows. A writer that commits as it goes must not keep the others waiting.
    pub fn finish(&mut self) -> Result<()> {
        self.flush()?;
        if self.plan.job.commit_every.is_some() { self.commit() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::replace(&mut self.waiting, Vec::with_capacity(WAITING_ROWS));
        self.progress.add(rows.len() as u64, 0);
        (self.waiting_bytes, self.waiting_shares) = (0, 0);
        let mut outcome = self.apply(&rows);
        if self.plan.job.commit_every.is_some() {
            self.transaction.extend(rows);
            for _ in 0..MAX_REPLAYS {
                match &outcome {
                    Err(error) if Error::is_deadlock(error) => {}
                    Err(error) if Error::is_outage(error) && self.can_reconnect() => {
                        warn!(
                            "Replaying the open transaction on a new connection: {}",
                            summarise(error)
                        );
                        self.reconnect()?;
                    }
                    _ => break,
                }
                outcome = self.replay();
            }
        }
        outcome
    }

    /// Returns true if a lost connection undoes exactly the open transaction.
    fn can_reconnect(&self) -> bool {
        let Plan { target, has_durable_commits, .. } = self.plan;
        *has_durable_commits
            && target.has_transactions
            && !target.is_procedure
            && !self.cancel.is_cancelled()
    }

    fn reconnect(&mut self) -> Result<()> {
        let connection = open_session(self.plan, Connection::open, &self.cancel)?;
        ensure!(
            connection.server == self.connection.server,
            "another server answered after the connection was lost, and may lack the committed rows"
        );
        self.connection = connection;
        self.executions.clear();
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        if self.transaction.is_empty() {
            return Ok(());
        }
        self.send_commit()?;
        self.await_commit()
    }

    pub fn send_commit(&mut self) -> Result<()> {
        self.is_in_doubt = true;
        self.connection.send("COMMIT")
    }

    pub fn await_commit(&mut self) -> Result<()> {
        self.connection.next_reply()?;
        self.mark_committed();
        Ok(())
    }

    fn mark_committed(&mut self) {
        self.committed += std::mem::take(&mut self.uncommitted);
        (self.last_committed, self.is_in_doubt) = (self.last_sent, false);
        self.transaction.clear();
    }

    /// Row by row, as the rows may be of any size and action.
    fn replay(&mut self) -> Result<()> {
        self.connection.execute("ROLLBACK")?;
        self.uncommitted = RowCounts::default();
        let mut rows = self.transaction.clone();
        rows.retain(|row| !self.rejects.holds(row.origin().0, row.origin().1));
        rows.chunks(1).try_for_each(|row| self.apply(row))
    }

    /// The rows must be of one action.
    fn apply(&mut self, mut rows: &[Row]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let (plan, statement) = (self.plan, &self.plan.statements[first.action()]);
        // What cannot be rolled back goes a row at a time, so that we know where it stopped.
        let takes_groups = statement.takes_many_rows() && plan.target.has_transactions;
        let fits = |size: &usize| {
            *size == 1 || (takes_groups && size * statement.parameters.len() <= MAX_PARAMETERS)
        };
        // A group that fails is sent again singly, behind those in flight, which changes the order.
        let may_overtake = match statement.verb {
            Verb::Insert => plan.job.rejects.is_none(),
            Verb::Update | Verb::Delete => true,
            Verb::Upsert | Verb::Call => false,
        };
        let is_eager = may_overtake
            && self.is_first_attempt
            && plan.target.has_transactions
            && plan.job.commit_every.is_none();
        for size in STATEMENT_ROWS.into_iter().filter(fits) {
            let whole = rows.split_off(..rows.len() / size * size).expect("it is no longer");
            whole
                .chunks(if is_eager { WAITING_ROWS } else { size })
                .try_for_each(|rows| self.apply_at_once(rows, size))?;
        }
        Ok(())
    }

    /// Sends a statement for each `size` rows, all before the first answer.
    fn apply_at_once(&mut self, rows: &[Row], size: usize) -> Result<()> {
        let sent = rows.chunks(size).map(|group| self.queue(group)).collect::<Result<Vec<_>>>()?;
        let mut outcomes = Vec::new();
        for (group, sent) in rows.chunks(size).zip(sent) {
            let outcome = sent.then(|| self.outcome(group));
            match outcome {
                // Each statement behind this one could wait as long again.
                Some(Err(error)) if rows.len() > size && Error::is_lock_timeout(&error) => {
                    self.connection.abandon();
                    return Err(error);
                }
                outcome => outcomes.push((group, outcome)),
            }
        }
        // A deadlock has ended the transaction, so it comes before all else.
        outcomes.sort_by_key(
            |(_, outcome)| !matches!(outcome, Some(Err(error)) if !Error::is_about_a_row(error)),
        );
        for (group, outcome) in outcomes {
            match outcome {
                Some(Ok(done)) if done.warnings > 0 && rows.len() > size => {
                    return Err(UnreadWarning.into());
                }
                Some(Ok(done)) => self.count(group, done),
                Some(Err(error)) if !Error::is_about_a_row(&error) => return Err(error),
                // The server undid only this statement. Sent singly, the bad rows show.
                _ if size > 1 => group.chunks(1).try_for_each(|row| self.apply_at_once(row, 1))?,
                Some(Err(error)) => self.reject(&group[0], error)?,
                None => self.reject(
                    &group[0],
                    problem(
                        "the row is too large to send",
                        "raise the server's max_allowed_packet",
                    ),
                )?,
            }
        }
        self.check_warnings()
    }

    /// Returns false if the rows are too large to send.
    fn queue(&mut self, rows: &[Row]) -> Result<bool> {
        let statement = &self.plan.statements[rows[0].action()];
        let execution = match self.executions.entry((rows[0].action(), rows.len())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Execution::new(self.connection.prepare(&statement.sql(rows.len()))?))
            }
        };
        execution.packet(
            rows.iter().map(|Row(rows, row)| (&rows.values, *row)),
            &statement.parameters,
            &mut self.packet,
        );
        let fits = self.packet.len() < self.plan.max_packet_bytes;
        if fits {
            self.connection.queue(&self.packet);
        }
        Ok(fits)
    }

    fn outcome(&mut self, rows: &[Row]) -> Result<Done> {
        let outcome = self.connection.outcome();
        self.executions
            .get_mut(&(rows[0].action(), rows.len()))
            .expect("it was queued")
            .has_types = outcome.is_ok();
        outcome
    }

    fn count(&mut self, rows: &[Row], Done { affected, matched, changed, .. }: Done) {
        let (counts, sent) = (&mut self.uncommitted, rows.len() as u64);
        match self.plan.statements[rows[0].action()].verb {
            Verb::Insert | Verb::Call => counts.inserted += sent,
            // The server counts an inserted row once and a changed one twice.
            Verb::Upsert => {
                let updated = if sent == 1 { affected / 2 } else { changed };
                let inserted = affected.saturating_sub(2 * updated);
                *counts += RowCounts {
                    inserted,
                    updated,
                    unchanged: sent.saturating_sub(inserted + updated),
                    ..Default::default()
                };
            }
            Verb::Update if affected > 0 => counts.updated += 1,
            Verb::Update if matched > 0 => counts.unchanged += 1,
            Verb::Delete if affected > 0 => counts.deleted += 1,
            Verb::Update | Verb::Delete => counts.unmatched += 1,
        }
        self.first_sent.get_or_insert(rows[0].origin());
        self.last_sent = rows.last().map(Row::origin);
        if !self.plan.target.has_transactions {
            self.mark_committed();
        }
    }

    /// A last net: the rules in `mysql::write` should have caught any such value.
    fn check_warnings(&mut self) -> Result<()> {
        match self.connection.warnings()?.into_iter().find(|warning| warning.changed_a_value()) {
            Some(warning) => Err(problem(
                format!("the server changed a value: {}", warning.message),
                "mend the value, or widen the column",
            )),
            None => Ok(()),
        }
    }

    fn reject(&self, Row(rows, row): &Row, error: anyhow::Error) -> Result<()> {
        self.rejects.add(refusal(self.plan, rows, *row, error)?)
    }
}

/// Opens a connection with the session settings that every writer needs.
fn open_session(plan: &Plan, connect: Connect, cancel: &Cancel) -> Result<Connection> {
    let endpoint = Endpoint {
        counts_found_rows: false,
        multiple_statements: false,
        ..plan.job.endpoint.clone()
    };
    let mut connection = connect(&endpoint, cancel)?;
    if !plan.logs_statements {
        connection.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
    }
    connection.execute(STRICT_SESSION)?;
    if !plan.target.has_transactions {
        // The engine may be one that we do not know. Each row must be final, as we will say it is.
        connection.execute("SET autocommit = 1")?;
    }
    Ok(connection)
}
