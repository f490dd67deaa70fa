//! Hive commands from published accounts of Sqoop in use, run as `sqoop`.

use sqooner_testbed::{ITEMS_SQL, SMALL_TABLES_SQL};

use crate::support::*;
use crate::user_commands::{keywords, sqoop};

const KEYWORDS: &str =
    "CREATE TABLE help_keyword (PRIMARY KEY (help_keyword_id)) SELECT * FROM mysql.help_keyword";

#[test]
fn a_table_is_created_filled_and_overwritten() {
    on_both_hives(KEYWORDS, |case| {
        let expected = keywords("CONCAT(help_keyword_id, '|', name)", "");
        sqoop(case, "sqoop create-hive-table $C --table help_keyword --hive-table hk").succeeds();
        assert!(case.hql("SELECT help_keyword_id, name FROM default.hk").is_empty());
        sqoop(case, "sqoop import $C --table help_keyword --hive-import -m1").succeeds();
        assert_eq!(case.hql("SELECT * FROM default.help_keyword"), expected);

        case.hql("CREATE DATABASE mydb_test");
        let line = r"sqoop import $C --table help_keyword --fields-terminated-by '\t' --lines-terminated-by '\n' --hive-import
            --hive-overwrite --create-hive-table --delete-target-dir -m 1";
        for name in [
            "--hive-database mydb_test --hive-table new_help_keyword",
            "--hive-table mydb_test.new_help_keyword",
        ] {
            sqoop(case, &format!("{line} {name}"))
                .succeeds()
                .logs(&format!("Retrieved {} records.", expected.len()));
            sqoop(case, &format!("{line} {name}")).fails_with(&["already exists"]);
            assert_eq!(case.hql("SELECT * FROM mydb_test.new_help_keyword"), expected);
            case.hql("DROP TABLE mydb_test.new_help_keyword");
        }
    });
}

#[test]
fn a_created_table_takes_a_nightly_import() {
    let setup = r"CREATE TABLE UserInfo (id INT PRIMARY KEY, note TEXT, seen DATETIME);
        INSERT INTO UserInfo VALUES (1, 'a\nb', '2020-01-02 03:04:05'), (2, NULL, NULL), (3, '', NULL)";
    on_both_hives(setup, |case| {
        case.hql("CREATE DATABASE shiro");
        let names = r"--table UserInfo --hive-database shiro --hive-table userinfo --fields-terminated-by '\0001'";
        sqoop(case, &format!(r"sqoop create-hive-table $C {names} --lines-terminated-by '\n'"))
            .succeeds();
        sqoop(case, &format!("sqoop import $C {names} --hive-import")).succeeds();
        assert_eq!(
            case.hql("SELECT * FROM shiro.userinfo"),
            ["1|a<LF>b|2020-01-02 03:04:05.0", "2|NULL|NULL", "3||NULL"]
        );
        sqoop(case, &format!("sqoop import $C {names} --hive-import --hive-overwrite -hive-drop-import-delims -z --limit 1")).succeeds();
        assert_eq!(case.hql("SELECT * FROM shiro.userinfo"), ["1|ab|2020-01-02 03:04:05.0"]);
    });
}

#[test]
fn tables_that_share_a_target_directory_join_as_in_mysql() {
    let setup = format!(
        "SET @rows = 20000; {ITEMS_SQL}
         CREATE TABLE users (id INT PRIMARY KEY) SELECT n AS id, CONCAT('user\t', n % 7) AS name FROM {};
         CREATE TABLE pays (id INT PRIMARY KEY) SELECT id, user_id % 60 AS user_id, price FROM items WHERE id <= 500",
        numbers(50)
    );
    on_both_hives(&setup, |case| {
        for table in ["items", "users", "pays"] {
            let line = format!(
                r"sqoop import $C --table {table} --target-dir /user/hive/warehouse/hd_test_db --fields-terminated-by '\t'
                  --hive-import --hive-overwrite --create-hive-table --hive-table {}.{table}",
                case.database
            );
            sqoop(case, &line).succeeds();
        }
        assert_eq!(case.hql("SELECT id FROM items").len(), 20_000);
        let queries = [
            "SELECT COUNT(*), COUNT(note), SUM(price) FROM items".to_owned(),
            "SELECT HEX(name), COUNT(*), SUM(price) FROM users JOIN pays ON user_id = users.id GROUP BY name".into(),
        ];
        let expected =
            queries.each_ref().map(|query| sorted(case.sql(query).replace('\t', "|").lines()));
        assert_eq!(case.spark_sql(&queries), expected);
    });
}

#[test]
fn all_tables_go_to_hive() {
    on_both_hives(SMALL_TABLES_SQL, |case| {
        case.hql("CREATE DATABASE test");
        let line = "sqoop-import-all-tables $C --hive-import --as-textfile --create-hive-table";
        for (flag, database) in [("", "default"), ("--hive-database test", "test")] {
            sqoop(case, &format!("{line} {flag}")).succeeds();
            let rows = ["servers", "users", "vmlog", "vms"]
                .map(|table| case.hql(&format!("SELECT * FROM {database}.{table}")).len());
            assert_eq!(rows, [3, 13, 23, 8]);
        }
        assert_eq!(case.hql("SHOW TABLES IN test"), ["servers", "users", "vmlog", "vms"]);
        case.sql("CREATE TABLE VMS (id INT)");
        sqoop(case, &format!("{line} --hive-database {}", case.database))
            .fails_with(&["`VMS` and `vms` would both go to"]);
    });
}
