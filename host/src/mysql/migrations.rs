//! Applies sqlx migrations over [`Connection`], and records them in sqlx's own table layout.

use anyhow::{Result, bail, ensure};
use sqlx::migrate::{MigrateError, Migration};

use super::Connection;

const LOCK_NAME: &str = "SHA2(CONCAT_WS('/', 'sqooner-migrations', HEX(DATABASE())), 256)";
const LOCK_TIMEOUT_SECONDS: u32 = 60;

/// Applies those of `migrations` that the table `history_table` does not list. Fails with sqlx's
/// [`MigrateError`] if that table lists an unknown, a different or an unfinished migration.
pub fn apply_migrations(
    connection: &mut Connection,
    history_table: &str,
    migrations: &[Migration],
) -> Result<()> {
    let lock = connection.row(&format!("SELECT GET_LOCK({LOCK_NAME}, {LOCK_TIMEOUT_SECONDS})"))?;
    ensure!(
        lock[0].as_deref() == Some("1"),
        "another process has held the migration lock for {LOCK_TIMEOUT_SECONDS} s"
    );
    connection.execute(&format!(
        "CREATE TABLE IF NOT EXISTS {history_table} (version BIGINT PRIMARY KEY, \
         description TEXT NOT NULL, installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, \
         success BOOLEAN NOT NULL, checksum BLOB NOT NULL, execution_time BIGINT NOT NULL)"
    ))?;

    let mut pending = migrations.to_vec();
    let history = format!("SELECT version, success, LOWER(HEX(checksum)) FROM {history_table}");
    for row in connection.query(&history)? {
        let [version, success, checksum] = [0, 1, 2].map(|index| row[index].as_deref());
        let version = version.unwrap_or_default().parse()?;
        let Some(index) = pending.iter().position(|migration| migration.version == version) else {
            bail!(MigrateError::VersionMissing(version));
        };
        let expected_checksum = hex::encode(&pending.remove(index).checksum);
        ensure!(success == Some("1"), MigrateError::Dirty(version));
        ensure!(checksum == Some(&expected_checksum), MigrateError::VersionMismatch(version));
    }
    for Migration { version, description, sql, checksum, .. } in pending {
        // DDL commits implicitly, so the row is marked as successful only afterwards.
        let insert = format!(
            "INSERT INTO {history_table} (version, description, success, checksum, execution_time) \
             VALUES ({version}, ?, FALSE, X'{}', -1)",
            hex::encode(checksum)
        );
        connection.execute_with_parameters(&insert, &[Some(&description)])?;
        connection.execute(sql.as_str())?;
        connection.execute(&format!(
            "UPDATE {history_table} SET success = TRUE WHERE version = {version}"
        ))?;
    }
    connection.execute(&format!("DO RELEASE_LOCK({LOCK_NAME})"))
}
