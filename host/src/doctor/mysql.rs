//! The login, and the privileges that imports and exports need.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Finding, Findings, unless_limited};
use crate::mysql::{
    Catalog, Connection, Consistency, Endpoint, Error, Relation, Selection, Snapshot, TableName,
    quote,
};
use crate::problem::problem;
use crate::runtime::Cancel;

const READERS: usize = 4;
const DENIED: [u16; 3] = [1044, 1142, 1143];

/// Without a `table`, any one of the database stands for the others.
pub fn mysql(
    mut endpoint: Endpoint,
    table: Option<&str>,
    cancel: &Cancel,
    found: Findings,
) -> Result<()> {
    // An unreachable server is a finding, so there are no retries.
    let connection = Connection::open_once_with_failover(&mut endpoint, cancel)?;
    let mut catalog = Catalog::new(connection, &endpoint, cancel);
    let mut connection = Connection::open(&endpoint, cancel)?;
    let mut last_cell = |sql| anyhow::Ok(connection.row(sql)?.pop().flatten().unwrap_or_default());
    let (version, account) = (last_cell("SELECT VERSION()")?, last_cell("SELECT CURRENT_USER()")?);
    let is_plain = last_cell("SHOW SESSION STATUS LIKE 'Ssl_cipher'")?.is_empty();
    let tls = if is_plain { "without TLS" } else { "with TLS" };
    found(Finding::Good(format!("{endpoint} is version {version}, {tls}")));

    let name = match table {
        Some(name) => name.to_owned(),
        None if endpoint.database.is_none() => {
            found(Finding::Skipped("privileges, as --connect names no database".into()));
            return Ok(());
        }
        None => catalog.tables()?.into_iter().next().ok_or_else(|| {
            problem("the user sees no table", "check the database's name, and SHOW GRANTS")
        })?,
    };
    let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
    let account = format!("{}@{}", quote(user), quote(host));
    let whole = Selection::whole_table(name.clone());
    let relation = Relation::open(&whole, &endpoint, &mut catalog, &mut connection)
        .with_context(|| format!("cannot read `{name}`"))?;
    let table = relation.tables.names.first().context("the table has gone")?;
    found(Finding::Good(format!("{table} can be read")));

    let table = Checked { endpoint: &endpoint, account, name: table, relation: &relation };
    found(unless_limited(table.parallel_reading(cancel)));
    found(unless_limited(table.writing(&mut connection)));
    Ok(())
}

struct Checked<'a> {
    endpoint: &'a Endpoint,
    account: String,
    name: &'a TableName,
    relation: &'a Relation,
}

impl Checked<'_> {
    fn parallel_reading(&self, cancel: &Cancel) -> Result<String> {
        let Self { endpoint, account, name, relation } = self;
        let alone = "imports will have one reader";
        if !relation.tables.have_snapshots {
            return Err(problem(
                format!("{alone}, as {name} is not known to be InnoDB"),
                "convert it with ALTER TABLE ... ENGINE = InnoDB; for a view, grant SHOW VIEW",
            ));
        }
        if relation.key.is_empty() {
            return Err(problem(format!("{alone}, as {name} has no key"), "pass --split-by"));
        }
        let tables = BTreeSet::from([(*name).clone()]);
        let snapshot = Snapshot::open(endpoint, READERS, &tables, false, cancel)?;
        match (snapshot.consistency, snapshot.opened) {
            (_, opened) if opened < READERS + 2 => Err(problem(
                format!("the server allows too few connections for {READERS} readers"),
                format!("allow the user {} with MAX_USER_CONNECTIONS", READERS + 3),
            )),
            (Consistency::OneReader, _) => Err(problem(
                format!("{alone}, as several cannot share a snapshot"),
                format!(
                    "GRANT LOCK TABLES ON {}.* TO {account}, or turn on gtid_mode and grant REPLICATION CLIENT",
                    quote(&name.database)
                ),
            )),
            (shared, _) => Ok(format!("{READERS} readers get {}", shared.describe())),
        }
    }

    /// The server checks privileges as it prepares a statement, which is never run.
    fn writing(&self, connection: &mut Connection) -> Result<String> {
        let Self { account, name, relation, .. } = self;
        let column = quote(&relation.columns[0].name_str());
        let statements = [
            ("INSERT", format!("INSERT INTO {name} ({column}) VALUES (?)")),
            ("UPDATE", format!("UPDATE {name} SET {column} = ?")),
        ];
        let mut missing = Vec::new();
        for (privilege, sql) in statements {
            match connection.prepare(&sql) {
                Err(error) if Error::code(&error).is_some_and(|code| DENIED.contains(&code)) => {
                    missing.push(privilege);
                }
                other => other.map(drop).with_context(|| format!("cannot export to {name}"))?,
            }
        }
        if missing.is_empty() {
            return Ok(format!("{name} can be exported to"));
        }
        let missing = missing.join(", ");
        Err(problem(
            format!("exports to {name} lack {missing}"),
            format!("if you export, GRANT {missing} ON {name} TO {account}"),
        ))
    }
}
