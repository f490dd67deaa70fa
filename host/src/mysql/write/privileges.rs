//! Determines whether the account can see a table's triggers.

use anyhow::Result;

use crate::mysql::{Catalog, TableName};

/// The current account, as the privilege views spell it.
const GRANTEE: &str = "CAST(CONCAT('''', LEFT(CURRENT_USER(), CHAR_LENGTH(CURRENT_USER()) \
    - LOCATE('@', REVERSE(CURRENT_USER()))), '''@''', SUBSTRING_INDEX(CURRENT_USER(), '@', -1), '''') AS BINARY)";

/// Returns true if the account is known to have the TRIGGER privilege on `table`, without which
/// `information_schema.triggers` omits its triggers. The privilege views do not show roles.
pub fn has_trigger_privilege(table: &TableName, catalog: &mut Catalog) -> Result<bool> {
    // A partial revoke can cancel a global grant, and turns off wildcards in database names.
    let has_partial_revokes = catalog
        .rows::<2>("SHOW GLOBAL VARIABLES LIKE 'partial_revokes'", &[])?
        .iter()
        .any(|[_, value]| value.as_deref() == Some("ON"));
    let mut is_granted = |view: &str, condition: &str, group: &str, parameters: &[&str]| {
        let sql = format!(
            "SELECT IF(MAX(privilege_type = 'TRIGGER'), 'granted', NULL) FROM information_schema.{view} \
             WHERE CAST(grantee AS BINARY) = {GRANTEE} AND {condition} GROUP BY {group}"
        );
        // Of several database patterns that match, the server applies only one.
        let grants = catalog.rows::<1>(&sql, parameters)?;
        anyhow::Ok(!grants.is_empty() && grants.iter().all(|[grant]| grant.is_some()))
    };
    let operator = if has_partial_revokes { "=" } else { "LIKE" };
    let on_database = format!("CAST(? AS BINARY) {operator} CAST(table_schema AS BINARY)");
    let on_table = "CAST(? AS BINARY) = CAST(table_schema AS BINARY) \
                    AND CAST(? AS BINARY) = CAST(table_name AS BINARY)";
    Ok((!has_partial_revokes && is_granted("user_privileges", "TRUE", "grantee", &[])?)
        || is_granted("schema_privileges", &on_database, "table_schema", &[&table.database])?
        || is_granted("table_privileges", on_table, "grantee", &[&table.database, &table.table])?)
}
