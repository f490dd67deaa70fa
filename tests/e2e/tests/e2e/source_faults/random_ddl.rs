//! Random DDL during `import-all-tables`. A run must publish the whole database exactly as it was
//! at one instant of that run, or fail and publish nothing.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;
use sqooner_testbed::{Flavor, MySql};

use super::helpers::{READER_PRIVILEGES, wait_for_exit};
use crate::support::*;

const DEFAULT_RUN_COUNT: u64 = 6;

/// The model of a table, whose rows are `id[,extra],version`.
#[derive(Clone, Debug, Default)]
struct Table {
    row_count: u32,
    /// Unique for each write, so that no two tables or instants have the same rows.
    version: u32,
    extra: Option<u32>,
}

type Tables = BTreeMap<String, Table>;

fn render_tables(tables: &Tables) -> BTreeMap<String, Vec<String>> {
    let render = |Table { row_count, version, extra }: &Table| {
        let extra = extra.map(|value| format!(",{value}")).unwrap_or_default();
        sorted((1..=*row_count).map(|id| format!("{id}{extra},{version}")))
    };
    tables.iter().map(|(name, table)| (name.clone(), render(table))).collect()
}

/// Changes the database one atomic statement at a time, and keeps the model in step.
struct Mutator {
    client: Child,
    tables: Tables,
    statement_count: u32,
}

impl Mutator {
    fn new(case: &Case, random: &mut Rng) -> Self {
        let mut client = case.server.client();
        client.args(["--unbuffered", &case.database]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut mutator =
            Self { client: client.spawn().unwrap(), tables: Tables::new(), statement_count: 0 };
        mutator.execute("SET lock_wait_timeout = 60");
        // All tables are created first, so that their creation times cannot tell them apart.
        let names = ["a", "b", "c", "d"];
        for name in names {
            let key = if name == "a" { "" } else { "PRIMARY KEY" };
            mutator.execute(&format!("CREATE TABLE {name} (id INT {key}, version INT)"));
            mutator.tables.insert(name.into(), Table::default());
        }
        for name in names {
            let sql = mutator.plan_write(name, random);
            mutator.execute(&format!("{sql}; ANALYZE TABLE {name}"));
        }
        mutator
    }

    /// Fails if the statement does, as after a deadlock or a lock wait of 60 s.
    fn execute(&mut self, sql: &str) {
        self.statement_count += 1;
        writeln!(self.client.stdin.as_mut().unwrap(), "{sql}; SELECT 'done';").unwrap();
        let mut lines = BufReader::new(self.client.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "done"), "`{sql}` failed");
    }

    /// Updates the model, and returns the statement that fills or updates the table `name`.
    fn plan_write(&mut self, name: &str, random: &mut Rng) -> String {
        let table = self.tables.get_mut(name).unwrap();
        let version = self.statement_count;
        table.version = version;
        if table.row_count > 0 {
            return format!("UPDATE {name} SET version = {version}");
        }
        table.row_count = random.choice([10, 200, 2500, 4500]).unwrap();
        format!(
            "INSERT INTO {name} (id, version) SELECT n, {version} FROM {}",
            numbers(table.row_count)
        )
    }

    /// Runs one random statement, and returns it.
    fn run_random_statement(&mut self, random: &mut Rng) -> String {
        let mut names: Vec<_> = self.tables.keys().cloned().collect();
        random.shuffle(&mut names);
        let [name, other] = [&names[0], &names[1]];
        let serial = self.statement_count;
        let table = self.tables.get_mut(name).unwrap();
        let sql = match random.u32(..10) {
            0..3 => self.plan_write(name, random),
            3..6 => {
                let first = table.clone();
                let second = self.tables.insert(other.clone(), first).unwrap();
                self.tables.insert(name.clone(), second);
                format!("RENAME TABLE {name} TO tmp, {other} TO {name}, tmp TO {other}")
            }
            6 => {
                let moved = self.tables.remove(name).unwrap();
                self.tables.insert(format!("t{serial}"), moved);
                format!("RENAME TABLE {name} TO t{serial}")
            }
            7 => {
                table.row_count = 0;
                format!("TRUNCATE {name}")
            }
            _ if random.u32(..4) == 0 => format!("ALTER TABLE {name} FORCE"),
            _ if table.extra.take().is_some() => format!("ALTER TABLE {name} DROP extra"),
            _ => {
                table.extra = Some(serial);
                format!("ALTER TABLE {name} ADD extra INT DEFAULT {serial} AFTER id")
            }
        };
        self.execute(&sql);
        sql
    }
}

impl Drop for Mutator {
    fn drop(&mut self) {
        let _ = self.client.wait();
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Correct,
    CorrectAfterRestart,
    FailedCleanly,
}

fn run_with_random_ddl(mut case: Case, seed: u64) -> Verdict {
    let mut random = Rng::with_seed(seed);
    let mut mutator = Mutator::new(&case, &mut random);
    // Statements are scheduled by the job's packet count, so that they reach each of its phases
    // at any speed. The delay widens the gaps between its statements.
    let packet_count = Arc::new(AtomicUsize::new(0));
    let counter = packet_count.clone();
    let proxy = Proxy::to(case.port, move |direction, _, _| {
        if direction == Direction::ToServer {
            thread::sleep(Duration::from_millis(counter.fetch_add(1, SeqCst) as u64 % 4));
        }
        true
    });
    case.port = proxy.port;
    let flags = format!(
        "--warehouse-dir all -m {} {}",
        random.choice([1, 2, 4]).unwrap(),
        if random.bool() { "--validate" } else { "" }
    );

    let mut states = vec![mutator.tables.clone()];
    let mut statements = Vec::new();
    let running = case.command("import-all-tables", &flags).launch();
    let job = thread::spawn(move || wait_for_exit(running));
    let mut next_packet_index = random.usize(..110);
    for _ in 0..random.usize(1..=12) {
        while packet_count.load(SeqCst) < next_packet_index && !job.is_finished() {
            thread::sleep(Duration::from_millis(1));
        }
        if job.is_finished() {
            break;
        }
        statements.push(mutator.run_random_statement(&mut random));
        states.push(mutator.tables.clone());
        next_packet_index += if random.bool() { 0 } else { random.usize(..110) };
    }
    let outcome = job.join().unwrap();

    let context = format!("seed {seed}, {flags}, {statements:#?}\n{}", outcome.stderr);
    let published_names = match fs::exists(case.path("all")).unwrap() {
        true => names_in(&case.path("all")),
        false => Vec::new(),
    };
    if outcome.code != Some(0) {
        assert_eq!(outcome.code, Some(1), "{context}");
        let error = outcome.stderr.split_once("Import failed").expect(&context).1;
        assert!(error.contains("concurrent DDL") && published_names.is_empty(), "{context}");
        return Verdict::FailedCleanly;
    }
    let read_table = |name: String| (name.clone(), lines_in(&case.path("all").join(name)));
    let actual: BTreeMap<_, _> = published_names.into_iter().map(read_table).collect();
    let summary: Vec<_> =
        actual.iter().map(|(name, lines)| (name, lines.len(), lines.first())).collect();
    assert!(
        states.iter().any(|state| render_tables(state) == actual),
        "the database never held {summary:?}, but only {states:?}; {context}"
    );
    match outcome.stderr.contains("Starting again") {
        true => Verdict::CorrectAfterRestart,
        false => Verdict::Correct,
    }
}

#[test]
fn import_all_tables_is_correct_or_fails_cleanly_under_random_ddl() {
    let get_number = |name| env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let first_seed = get_number("SQOONER_DDL_SEED").unwrap_or(0);
    let run_count = get_number("SQOONER_DDL_RUNS").unwrap_or(DEFAULT_RUN_COUNT);
    // Its own server, as any rename there can restart other tests' imports.
    let mariadb = MySql::start(Flavor::MariaDb, &["--log-bin=log"]).unwrap();
    let mut verdict_counts = BTreeMap::new();
    for seed in first_seed..first_seed + run_count {
        let case = match seed % 4 {
            0 | 2 => Case::new("").with_account(READER_PRIVILEGES),
            1 => Case::on(&mariadb, "").with_account(READER_PRIVILEGES),
            _ => Case::on(&mariadb, ""),
        };
        *verdict_counts.entry(run_with_random_ddl(case, seed)).or_insert(0) += 1;
    }
    println!("{run_count} runs: {verdict_counts:?}");
    assert!(verdict_counts.keys().any(|verdict| *verdict != Verdict::FailedCleanly));
}
