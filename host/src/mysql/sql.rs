//! Names in SQL: writing them so that they stay names, and finding them in a statement.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

pub const NO_SELECT_LIMIT: &str = "sql_select_limit = 18446744073709551615";

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Returns a string literal that has the same value under every `sql_mode`.
pub fn quote_string(text: &str) -> String {
    match text.contains(['\\', '\'', '\0']) {
        true => format!("_utf8mb4 X'{}'", hex::encode(text)),
        false => format!("'{text}'"),
    }
}

/// Replaces each `?` of `sql` with the next of `parameters`, as a string literal.
pub fn bind_parameters(sql: &str, parameters: &[&str]) -> String {
    let literals = parameters.iter().map(|value| quote_string(value)).chain([String::new()]);
    let fragments = sql.splitn(parameters.len() + 1, '?');
    fragments.zip(literals).map(|(fragment, literal)| fragment.to_owned() + &literal).collect()
}

/// Takes off the backquotes, if a user typed them.
pub fn unquote(typed: &str) -> String {
    match typed.strip_circumfix('`', '`') {
        Some(inner) => inner.replace("``", "`"),
        None => typed.to_owned(),
    }
}

/// A user's SQL in parentheses, where a closing comment cannot swallow the last one.
pub fn parenthesised(sql: &str) -> String {
    let may_end_in_comment = sql.contains("--") || sql.contains('#');
    format!("({sql}{})", if may_end_in_comment { "\n" } else { "" })
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    /// Returns false if a character is outside utf8mb3, which the server cannot compare with a name.
    pub fn is_valid(&self) -> bool {
        self.database.chars().chain(self.table.chars()).all(|character| character.len_utf8() <= 3)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", quote(&self.database), quote(&self.table))
    }
}

/// Everything in a statement that could name a table, without parsing it. Most of these are
/// keywords and columns, which the catalogue does not know.
pub fn possible_tables(sql: &str, database: Option<&str>) -> BTreeSet<TableName> {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let name = r#"(`(?:[^`]|``)+`|[0-9A-Za-z_$[^\x00-\x7f]]+)"#;
        Regex::new(&format!(
            r#"'(?:[^'\\]|\\.)*'|(?:--\s|#).*|(?s:/\*[^!].*?\*/)|{name}(?:"?\s*\.\s*"?{name})?"#
        ))
        .expect("the pattern is valid")
    });
    let names = NAMES.captures_iter(sql).filter_map(|found| {
        let first = unquote(found.get(1)?.as_str());
        Some(match found.get(2) {
            Some(second) => TableName { database: first, table: unquote(second.as_str()) },
            None => TableName { database: database?.to_owned(), table: first },
        })
    });
    names.collect()
}

#[test]
fn tables_are_found_outside_strings_and_comments() {
    let sql = "FROM a -- it's b\nJOIN `x y`.`c``d` /* e */ ON 'f' = 药";
    let found: Vec<_> = possible_tables(sql, Some("db")).iter().map(ToString::to_string).collect();
    assert_eq!(
        found,
        ["`db`.`FROM`", "`db`.`JOIN`", "`db`.`ON`", "`db`.`a`", "`db`.`药`", "`x y`.`c``d`"]
    );
}
