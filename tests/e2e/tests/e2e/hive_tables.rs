//! New tables get sound names, and existing ones are followed.

use crate::support::*;

const PEOPLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, name TEXT, amount DECIMAL(10, 5));
    INSERT INTO t VALUES (1, 'a,b', 2323), (2, NULL, NULL)";

#[test]
fn an_existing_table_is_followed() {
    on_both_hives(PEOPLE, |case| {
        case.write("schema.avsc", r#"{"type": "record", "name": "r", "fields": [{"name": "Name", "type": ["null", "string"], "default": null},
            {"name": "amount", "type": ["null", "string"], "default": null}, {"name": "id", "type": "long"}]}"#);
        let own = format!("{}/own", case.warehouse());
        HDFS.fs(&["-mkdir", &own]).unwrap();
        HDFS.fs(&["-put", case.path("schema.avsc").to_str().unwrap(), &format!("{own}/_schema")])
            .unwrap();
        let schema = format!(
            "STORED AS AVRO TBLPROPERTIES ('avro.schema.url'='{}{own}/_schema')",
            HDFS.uri()
        );
        let columns = "(extra ARRAY<INT>, amount DECIMAL(18, 6), name STRING, id BIGINT)";
        let tables = [
            (
                "tabs",
                format!(
                    r"{columns} ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' NULL DEFINED AS '-'"
                ),
            ),
            ("headed", format!("{columns} TBLPROPERTIES ('skip.header.line.count'='1')")),
            ("parquet", format!("{columns} STORED AS PARQUET")),
            ("avro", format!("{columns} STORED AS AVRO")),
            ("own", schema),
        ];
        for (table, definition) in &tables {
            case.hql(&format!("CREATE TABLE {table} {definition}"));
            case.hive_import(&format!(
                "--table t --hive-table {table} --fields-terminated-by , --hive-overwrite"
            ))
            .succeeds();
            let rows = case.hql(&format!("SELECT id, name, CAST(amount AS DOUBLE) FROM {table}"));
            assert_eq!(rows, ["1|a,b|2323.0", "2|NULL|NULL"], "{table}");
            case.sql("DROP TABLE IF EXISTS back; CREATE TABLE back LIKE t");
            case.hive_export(table, "--table back").succeeds();
            assert_eq!(case.rows("back"), case.rows("t"), "{table}");
        }
        assert_eq!(
            case.spark_sql(&["SELECT amount FROM parquet WHERE id = 1".into()]),
            [["2323.000000"]]
        );
    });
}

#[test]
fn a_text_table_with_other_names_is_filled_by_position() {
    on_both_hives(PEOPLE, |case| {
        case.hql("CREATE TABLE t (id INT, who STRING, total DOUBLE); CREATE TABLE moved (who STRING, id INT, amount DOUBLE)");
        case.hive_import("--table t").succeeds().logs("Column `name` goes to `who`");
        assert_eq!(case.hql("SELECT * FROM t"), ["1|a,b|2323.0", "2|NULL|NULL"]);
        case.hive_import("--table t --hive-table moved")
            .fails_with(&["it has no column for `name`"]);
        case.hive_import("--table t --hive-table moved --naming hive-keywords:rename=name=who")
            .succeeds();
        assert_eq!(case.hql("SELECT * FROM moved WHERE id = 1"), ["a,b|1|2323.0"]);
    });
}

#[test]
fn a_table_that_would_lose_data_is_refused_before_any_row_moves() {
    on_both_hives(PEOPLE, |case| {
        let columns = "(id INT, name STRING, amount DOUBLE)";
        for (definition, reason) in [
            ("(id INT, name STRING)".to_owned(), "--hive-add-columns"),
            (
                "(id INT, name INT, amount DOUBLE)".into(),
                "column `name` is text, but `name` is INT",
            ),
            (
                "(id INT, name STRING, amount DECIMAL(10, 2))".into(),
                "--map-column-hive 'amount=DECIMAL(10,2)'",
            ),
            ("(id DATE, name STRING, amount DOUBLE)".into(), "but `id` is DATE"),
            (format!("{columns} STORED AS ORC"), "does not write ORC"),
            (format!("{columns} STORED AS SEQUENCEFILE"), "SequenceFileInputFormat"),
            (format!("{columns} CLUSTERED BY (id) INTO 2 BUCKETS"), "bucketed"),
            (
                format!("{columns} PARTITIONED BY (dt STRING)"),
                "the partition key `dt` has no value",
            ),
            (
                format!("{columns} TBLPROPERTIES ('serialization.encoding'='GBK')"),
                "serialization.encoding=GBK",
            ),
        ] {
            case.hql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t {definition}"));
            let outcome = case.hive_import("--table t").fails_with(&[reason]);
            assert!(!outcome.stderr.contains("Reading with"), "{}", outcome.stderr);
        }
        case.hql("CREATE VIEW seen AS SELECT * FROM t; CREATE TABLE cents (id INT, name STRING, amount DECIMAL(10, 2))");
        case.hive_import("--table t --hive-table seen").fails_with(&["it is a view"]);
        case.hive_import("--table t --hive-table cents --map-column-hive amount=DECIMAL(10,2)")
            .succeeds();
        assert_eq!(case.hql("SELECT CAST(amount AS INT) FROM cents"), ["2323", "NULL"]);
    });
}

#[test]
fn a_transactional_table_is_neither_written_nor_read() {
    on_both_hives(PEOPLE, |case| {
        case.hql("CREATE TABLE t (id INT, name STRING, amount DOUBLE) CLUSTERED BY (id) INTO 1 BUCKETS STORED AS ORC");
        case.hql(&format!("TRANSACTIONAL {}.t", case.database));
        case.hive_import("--table t").fails_with(&["it is transactional"]);
        case.hive_export("t", "--table t").fails_with(&["it is transactional"]);
    });
}

#[test]
fn keywords_are_renamed_and_mapped_back() {
    let setup = "CREATE TABLE `My-Table` (id INT PRIMARY KEY COMMENT 'it''s; ${x}', `order` INT, sort INT, reduce INT, `cast` INT,
        directory INT, order1 INT, `a.b c` INT, 名 INT, class INT) COMMENT 'All 药';
        INSERT INTO `My-Table` VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)";
    on_both_hives(setup, |case| {
        for (format, odd_names) in [
            ("textfile", ["a_b c", "名"]),
            ("parquetfile", ["a_b_c", "名"]),
            ("avrodatafile", ["a_b_c", "u540d"]),
        ] {
            case.hive_import(&format!("--table My-Table --as-{format}"))
                .succeeds()
                .logs("Column `sort` is `sort1` in Hive");
            let names = [
                "id",
                "order1_2",
                "sort1",
                "reduce1",
                "cast1",
                "directory1",
                "order1",
                odd_names[0],
                odd_names[1],
                "class",
            ];
            assert_eq!(case.hive_columns("my_table"), names.map(|name| format!("{name} int")));
            // The stored names count, whatever the plugin would say now.
            case.hive_import(
                "--table My-Table --naming hive-keywords:suffix=_x --columns sort,order1,`order`",
            )
            .succeeds();
            let rows = ["1|2|3|4|5|6|7|8|9|10", "NULL|2|3|NULL|NULL|NULL|7|NULL|NULL|NULL"];
            assert_eq!(case.hql("SELECT * FROM my_table"), rows, "{format}");
            assert!(case.hql("DESCRIBE my_table").concat().contains("it's; ${x}"));
            assert!(
                case.hql("SHOW TBLPROPERTIES my_table ('comment')").concat().contains("All 药")
            );

            case.sql("DROP TABLE IF EXISTS back; CREATE TABLE back SELECT * FROM `My-Table` LIMIT 0; ALTER TABLE back MODIFY id INT");
            case.hive_export("my_table", "--table back --naming hive-keywords:keywords=none")
                .succeeds();
            assert_eq!(sorted(case.rows("back").replace('\t', "|").lines()), rows, "{format}");
            case.hql("DROP TABLE my_table");
        }
        case.hive_import("--table My-Table --naming hive-keywords:rename=sort=a:b")
            .fails_with(&["the plugin `hive-keywords` chose a bad name"]);
    });
}

#[test]
fn new_columns_are_added_when_asked_for() {
    on_both_hives(PEOPLE, |case| {
        for format in ["textfile", "parquetfile", "avrodatafile"] {
            let import = |flags| {
                case.hive_import(&format!("--table t --hive-table {format} --as-{format} --hive-partition-key k --hive-partition-value v {flags}"))
            };
            import("--columns id,amount --where id=2").succeeds();
            import("--columns id,name --where id=1").fails_with(&["it has no column for `name`"]);
            import("--where id=1 --hive-add-columns").succeeds();
            assert_eq!(
                case.hql(&format!("SELECT id, name, k FROM {format}")),
                ["1|a,b|v", "2|NULL|v"]
            );
            case.sql("DROP TABLE IF EXISTS back; CREATE TABLE back LIKE t");
            case.hive_export(format, "--table back")
                .succeeds()
                .logs("`k` is not in the MySQL table");
            assert_eq!(case.rows("back"), case.rows("t"));
        }
    });
}

#[test]
fn a_dry_run_needs_no_metastore_and_its_statement_makes_the_same_table() {
    let setup = format!(
        r"{PEOPLE}; ALTER TABLE t ADD `order` TEXT COMMENT 'a ''quote''; \\ ${{x}}'; UPDATE t SET `order` = 'x\ny'"
    );
    on_both_hives(&setup, |case| {
        let flags = format!(
            "--table t --hive-database {} --hive-partition-key id --dry-run",
            case.database
        );
        let unreachable = |tool, more| {
            case.command(tool, &format!("{flags} {more}"))
                .env_remove("HIVE_CONF_DIR")
                .succeeds()
                .stdout
        };
        let statement = unreachable("create-hive-table", "");
        assert!(unreachable("import", "--hive-import").contains(&statement));
        case.hql(statement.trim_end().trim_end_matches(';'));
        case.hive_import("--table t --naming hive-keywords:keywords=none").succeeds();
        assert_eq!(case.hql("SELECT id, order1 FROM t"), ["1|x<LF>y", "2|x<LF>y"]);
        assert!(case.hql("DESCRIBE t").concat().contains(r"a 'quote'; \ ${x}"));
    });
}

#[test]
fn a_missing_metastore_or_database_is_explained() {
    let case = Case::new(PEOPLE).with_hdfs();
    case.hive_import("--table t").fails_with(&["hive.metastore.uris", "HIVE_CONF_DIR"]);
    let closed = format!("thrift://127.0.0.1:{}", sqooner_testbed::free_port().unwrap());
    case.hive_import(&format!(
        "--table t -D hive.metastore.uris={closed} -D hive.metastore.connect.retries=1"
    ))
    .fails_with(&["cannot reach the Hive metastore"]);
    let both =
        format!("--table t -D hive.metastore.uris={closed},thrift://127.0.0.1:{}", HIVE_2.port);
    case.hive_import(&both).fails_with(&["Hive has no database", "CREATE DATABASE"]);
    case.hive_import(&format!("{both} --hive-table ../t")).fails_with(&["name the database once"]);
    case.hive_import(&format!("{both} --hive-table a/b"))
        .fails_with(&["Hive cannot hold the name"]);
}
