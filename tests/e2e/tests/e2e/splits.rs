//! Every row exactly once, whatever the key.

use fastrand::Rng;
use sqooner_testbed::MySql;

use crate::support::*;

/// A column's type, and SQL for its values in terms of a random number `$` below a million.
const KEYS: [(&str, &[&str]); 22] = [
    ("INT", &["$", "-$", "$ % 3", "2147483647", "-2147483648"]),
    ("BIGINT UNSIGNED", &["$", "18446744073709551615 - $", "0"]),
    ("TINYINT(1)", &["$ % 2"]),
    ("YEAR", &["0", "1901 + $ % 255"]),
    (
        "DECIMAL(65, 30)",
        &["$ / 7", "-$ * 1e-28", "100000000000000000000000000000 + $ * 0.000000000000000000001"],
    ),
    ("FLOAT", &["$ / 7", "0.1", "-$ * 1e30", "$ * 1e-30"]),
    ("FLOAT(7, 2)", &["$ / 700", "0.1", "0.11"]),
    ("DOUBLE", &["$ / 7e0", "-0e0", "0", "1e308", "1 + $ % 5 * 2.3e-16"]),
    ("DATE", &["0", "'2021-02-30'", "'2021-00-05'", "DATE '1000-01-01' + INTERVAL $ DAY"]),
    ("DATETIME(6)", &["0", "TIMESTAMP '2020-01-01 00:00:00' + INTERVAL $ MICROSECOND"]),
    ("TIMESTAMP(2) NULL", &["0", "FROM_UNIXTIME(100000 + $ * 10.01)"]),
    ("TIME(3)", &["SEC_TO_TIME($ * 2.001)", "SEC_TO_TIME(-$)", "0"]),
    (
        "VARCHAR(9) COLLATE utf8mb4_general_ci",
        &[
            "CONV($, 10, 36)",
            "LOWER(CONV($, 10, 36))",
            "''",
            "'a '",
            "'A'",
            r"'a\t'",
            "'ß🕶'",
            "'''--'",
            r"'\\'",
        ],
    ),
    (
        "CHAR(9) COLLATE utf8mb4_unicode_ci",
        &["'ß'", "'ss'", "'Æ'", "CONCAT('é', $)", "CONCAT('E', $)"],
    ),
    ("VARCHAR(9) CHARACTER SET latin1", &["'å'", "'Z'", "'ö'", "CONCAT('a', $)"]),
    ("VARCHAR(9) CHARACTER SET utf16 COLLATE utf16_bin", &["'🕶'", "'ｚ'", "CONCAT('a', $)"]),
    ("TEXT", &["CONCAT(REPEAT('p', 250 + $ % 10), $)", "$"]),
    ("VARBINARY(9)", &["UNHEX(HEX($))", "X''", "X'00'", "X'0000'", "X'20'", "X'ff'"]),
    ("BINARY(4)", &["UNHEX(HEX($))"]),
    ("ENUM('z', 'a', 'm', '1')", &["1 + $ % 4"]),
    ("SET('z', 'a', 'm')", &["$ % 8"]),
    ("BIT(64)", &["$", "18446744073709551615 - $"]),
];

const MARIADB_KEYS: [(&str, &[&str]); 2] = [
    ("UUID", &["INSERT(INSERT(MD5($), 13, 1, '1'), 17, 1, '9')"]),
    ("INET6", &["CONCAT('::', HEX($ % 65536))"]),
];

/// Random keys, alone, indexed and in pairs, under a random `-m`.
fn check_random_keys(server: &MySql, kinds: &[(&str, &[&str])]) {
    let (case, mut split) = (Case::on(server, ""), 0);
    for seed in 0..3 * kinds.len() {
        let random = &mut Rng::with_seed(seed as u64);
        let (first, second) = (kinds[seed / 3], kinds[random.usize(..kinds.len())]);
        let prefix = |definition: &str| if definition == "TEXT" { "(20)" } else { "" };
        let (a, b) = (format!("a{}", prefix(first.0)), format!("b{}", prefix(second.0)));
        let (index, flags) = match seed % 3 {
            0 => ("KEY (id)".to_owned(), "--split-by a"),
            1 => (format!("PRIMARY KEY (id), KEY ({a})"), "--split-by a"),
            _ => (format!("PRIMARY KEY ({a}, {b}, id)"), ""),
        };
        let count = random.usize(20..200);
        let rows = (0..count).map(|id| {
            let [a, b] = [first.1, second.1].map(|values| match random.u8(0..8) {
                0 if seed % 3 != 2 => "NULL".to_owned(),
                _ => values[random.usize(..values.len())]
                    .replace('$', &random.u32(..1_000_000).to_string()),
            });
            format!("({id}, {a}, {b})")
        });
        let [first, second] = [first.0, second.0].map(|definition| {
            if seed % 3 == 2 { definition.trim_end_matches(" NULL") } else { definition }
        });
        case.sql(&format!(
            "SET sql_mode = 'ALLOW_INVALID_DATES'; DROP TABLE IF EXISTS t;
             CREATE TABLE t (id INT, a {first}, b {second}, {index}); INSERT INTO t VALUES {}",
            rows.collect::<Vec<_>>().join(", ")
        ));
        let readers = random.usize(2..12);
        let ids = case.imported(&format!("--table t --columns id -m {readers} {flags}"));
        assert_eq!(ids, sorted(0..count), "seed {seed}: {first}, {second}");
        assert!(case.parts().len() <= readers);
        split += usize::from(case.parts().len() > 1);
    }
    assert!(split * 10 > 3 * kinds.len() * 9, "only {split} cases were split");
}

#[test]
fn any_keys_under_any_m_give_every_row_once_on_mysql() {
    check_random_keys(&MYSQL, &KEYS);
}

#[test]
fn any_keys_under_any_m_give_every_row_once_on_mariadb() {
    check_random_keys(&MARIADB, &[&KEYS[..], &MARIADB_KEYS].concat());
}

#[test]
fn a_case_blind_text_key_needs_no_property() {
    let case = Case::new(
        "CREATE TABLE t (k VARCHAR(5) COLLATE utf8mb4_general_ci PRIMARY KEY);
         INSERT INTO t VALUES ('0a'), ('9z'), ('A1'), ('b2'), ('C3'), ('f9')",
    );
    case.import("--table t -m 8").succeeds();
    assert_eq!(case.parts(), ["0a\n", "9z\n", "A1\n", "b2\n", "C3\n", "f9\n"]);
}

#[test]
fn null_keys_and_empty_tables_are_imported() {
    let case = Case::new("CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (5), (NULL), (9)");
    assert_eq!(case.imported("--table t --split-by k -m 2"), ["1", "5", "9", "null"]);
    case.sql("UPDATE t SET k = NULL");
    assert_eq!(case.imported("--table t --split-by k -m 2"), ["null"; 4]);
    case.sql("DELETE FROM t");
    assert!(case.imported("--table t --split-by k -m 2").is_empty());
    assert_eq!(names_in(case.target().as_ref()), ["_SUCCESS", "part-m-00000"]);
}

#[track_caller]
fn assert_balanced(case: &Case, flags: &str, rows: usize, method: &str) {
    let mut lines = case.imported(flags);
    lines.dedup();
    let sizes: Vec<_> = case.parts().iter().map(|part| part.lines().count()).collect();
    assert_eq!((lines.len(), sizes.iter().sum(), sizes.len()), (rows, rows, 4), "{flags}");
    assert!(sizes.iter().all(|size| size.abs_diff(rows / 4) < rows / 16), "{flags}: {sizes:?}");
    let found = case.report()["tables"][0]["split"].to_string();
    assert!(found.contains(method), "{flags}: {found}");
}

#[test]
fn an_outlier_costs_neither_balance_nor_a_scan() {
    for server in both_servers() {
        let table = format!(
            "CREATE TABLE t (id BIGINT PRIMARY KEY) SELECT n AS id FROM {}; ANALYZE TABLE t",
            numbers(1_000_000)
        );
        let case = Case::on(server, &table);
        assert_balanced(&case, "--table t", 1_000_000, "equal steps");
        case.sql("INSERT INTO t VALUES (9000000000)");
        assert_balanced(&case, "--table t", 1_000_001, "estimates");
    }
}

#[test]
fn text_and_binary_keys_are_halved_or_else_sampled() {
    let keys = [
        ("CHAR(32)", "MD5(n)", "estimates"),
        ("BINARY(16)", "UNHEX(MD5(n))", "estimates"),
        ("VARCHAR(20) COLLATE utf8mb4_bin", "CONCAT('ORD-', CONV(n * 7919, 10, 36))", "estimates"),
        ("VARCHAR(20)", "CONCAT(ELT(1 + n % 5, 'a', 'B', '_', 'é', '药'), n)", "by `id`"),
    ];
    for server in both_servers() {
        for (declared, value, method) in keys {
            let table = format!(
                "SET NAMES utf8mb4; CREATE TABLE t (id {declared} PRIMARY KEY)
                 SELECT {value} AS id FROM {} ORDER BY id; ANALYZE TABLE t",
                numbers(100_000)
            );
            assert_balanced(&Case::on(server, &table), "--table t", 100_000, method);
        }
    }
}

#[test]
fn skew_filters_views_and_queries_are_balanced() {
    for server in both_servers() {
        let setup = format!(
            "CREATE TABLE t (tenant INT, id BIGINT, kind INT, PRIMARY KEY (tenant, id), UNIQUE (id))
             SELECT IF(n % 20 = 0, n, 7) AS tenant, n * n AS id, IF(n % 10 = 0, 1, NULL) AS kind FROM {};
             ANALYZE TABLE t; CREATE VIEW v AS SELECT id, tenant FROM t",
            numbers(100_000)
        );
        let case = Case::on(server, &setup);
        assert_balanced(&case, "--table t", 100_000, "estimates");
        assert_balanced(&case, "--table t --split-by kind", 100_000, "sample");
        assert_balanced(&case, "--table t --split-by id", 100_000, "estimates");
        assert_balanced(&case, "--table t --where 'id + 0 > 99000 * 99000'", 1000, "sample");
        assert_balanced(&case, "--table v", 100_000, "by `id`");
        assert_balanced(
            &case,
            "--query 'SELECT x.id AS n FROM t x WHERE $CONDITIONS' --split-by x.id",
            100_000,
            "by `n`",
        );
    }
}

#[test]
fn the_users_sql_means_what_it_says() {
    for server in both_servers() {
        let case = Case::on(
            server,
            &format!("CREATE TABLE t (id INT PRIMARY KEY) SELECT n AS id FROM {}", numbers(100)),
        );
        let query = |sql: &str| case.imported(&format!("--query '{sql}' --split-by id"));
        assert_eq!(
            query("SELECT id FROM t WHERE id < 6 OR id > 95 AND $CONDITIONS;"),
            sorted((1..6).chain(96..101))
        );
        assert_eq!(case.parts().len(), 4);
        assert_eq!(
            query("SELECT id FROM t WHERE $CONDITIONS ORDER BY id DESC LIMIT 7"),
            sorted(94..101)
        );
        assert_eq!(
            query("SELECT id % 3 AS id, COUNT(*) FROM t WHERE $CONDITIONS GROUP BY 1"),
            ["0,33", "1,34", "2,33"]
        );
        assert_eq!(query("SELECT id FROM t WHERE $CONDITIONS -- all of them"), sorted(1..101));
        assert_eq!(query("SELECT RAND() AS id FROM t WHERE $CONDITIONS").len(), 100);
        assert_eq!(query("SELECT 1 AS other FROM t WHERE $CONDITIONS").len(), 100);
        for filter in ["id < 6 OR id > 95", "id < 6) OR (id > 95", "id NOT BETWEEN 6 AND 95 # ends"]
        {
            assert_eq!(
                case.imported(&format!("--table t --direct --where '{filter}'")),
                sorted((1..6).chain(96..101))
            );
        }

        case.import("--table t --boundary-query 'SELECT 40, 60' --delete-target-dir")
            .succeeds()
            .logs("outside the --boundary-query");
        assert_eq!(case.lines(), sorted(1..101));
        assert_eq!(
            (case.imported("--table t --split-limit 10 -m 2"), case.parts().len()),
            (sorted(1..101), 10)
        );
        assert_eq!(case.imported("--table t --limit 7 --validate"), sorted(1..8));
        assert_eq!(
            case.imported("--query 'SELECT id FROM t ORDER BY id DESC LIMIT 50' --limit 2"),
            ["100", "99"]
        );
    }
}

#[test]
fn what_cannot_be_split_is_read_in_one_piece() {
    for server in both_servers() {
        let case = Case::on(
            server,
            "CREATE TABLE keyless (a INT); INSERT INTO keyless VALUES (1), (1), (2);
             CREATE TABLE old (a INT PRIMARY KEY) ENGINE MyISAM SELECT DISTINCT a FROM keyless;
             CREATE VIEW over_old AS SELECT a FROM old;
             CREATE VIEW counted AS SELECT a, COUNT(*) FROM keyless GROUP BY a",
        );
        for (table, expected) in [
            ("keyless", "1\n1\n2\n"),
            ("old", "1\n2\n"),
            ("over_old", "1\n2\n"),
            ("counted", "1,2\n2,1\n"),
        ] {
            case.import(&format!("--table {table} --delete-target-dir"))
                .succeeds()
                .logs("Reading in one piece");
            assert_eq!(case.parts(), [expected]);
        }
    }
}

#[test]
fn no_more_than_m_connections_read_even_across_tables() {
    let tables =
        format!("{}; CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t", padded_table(30_000));
    let mut case = Case::new(&tables);
    let gate = Gate::before(case.port);
    case.port = gate.port;
    let running = case.command("import-all-tables", "-m 3").launch();
    gate.wait_for(3);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(gate.held(), 3);
    gate.open();
    running.end().succeeds().logs("Reading with 3 connection(s)");
    assert!(["t", "u"].iter().all(|table| lines_in(&case.path(table)) == padded_lines(30_000)));
}
