//! Static and dynamic partitions, in and out.

use sqooner_testbed::{Hive, HiveVersion};

use crate::support::*;

const SALES: &str = "CREATE TABLE t (id INT PRIMARY KEY, shop VARCHAR(20), day DATE);
    INSERT INTO t VALUES (1, 'a', '2020-01-01'), (2, '../药 =%2F:', '2020-01-01'), (3, NULL, '2020-01-02'), (4, 'a', '2020-01-02')";

#[test]
fn a_static_partition_is_added_to_or_replaced_alone() {
    on_both_hives(SALES, |case| {
        let import = |value, flags: &str| {
            case.hive_import(&format!("--table t --columns id --hive-partition-key m --hive-partition-value {value} {flags}"))
        };
        case.hql(&format!("CREATE TABLE t (id INT) PARTITIONED BY (m INT); ALTER TABLE t ADD PARTITION (m=9) LOCATION '{}'", case.target()));
        for (value, flags) in [
            ("7", "--where id=1"),
            ("07", "--where id=2"),
            ("8", ""),
            ("8", "--where id=3 --hive-overwrite"),
            ("9", "--where id=4"),
        ] {
            import(value, flags).succeeds();
        }
        assert_eq!(case.hql("SELECT * FROM t"), ["1|7", "2|7", "3|8", "4|9"]);
        assert_eq!(case.lines(), ["4"]);
        import("x", "").fails_with(&["cannot be a value of the partition key `m` INT"]);
        import(
            "7",
            &format!("--where id=9 --delete-target-dir --target-dir {}/t/m=7", case.warehouse()),
        )
        .succeeds();
        assert_eq!(case.hql("SELECT * FROM t"), ["3|8", "4|9"]);

        case.hql("ALTER TABLE t PARTITION (m=8) SET FILEFORMAT PARQUET");
        import("8", "").fails_with(&["the partition m=8 has another format"]);
        case.hive_import(
            "--table t --hive-table u --hive-partition-key shop --hive-partition-value a",
        )
        .fails_with(&["it differs from the partition's value"]);
    });
}

#[test]
fn dynamic_partitions_come_from_columns_and_go_back_to_them() {
    on_both_hives(SALES, |case| {
        let rows = sorted(case.rows("t").replace('\t', "|").lines());
        for format in ["textfile", "parquetfile"] {
            let import = |flags: &str| {
                case.hive_import(&format!("--table t --hive-table {format} --as-{format} --hive-partition-key day,shop {flags}"))
            };
            import("--where id<4 --validate").succeeds();
            import("--where id>2").succeeds();
            // Only the partitions that get rows are replaced.
            import("--where id=3 --hive-overwrite").succeeds();
            assert_eq!(
                case.hql(&format!("SELECT id FROM {format} WHERE shop = '../药 =%2F:'")),
                ["2"]
            );
            let selected = case.hql(&format!("SELECT id, shop, day FROM {format}"));
            assert_eq!(
                sorted(
                    selected.iter().map(|row| row.replace("__HIVE_DEFAULT_PARTITION__", "NULL"))
                ),
                rows
            );

            case.sql("DROP TABLE IF EXISTS back; CREATE TABLE back LIKE t");
            case.hive_export(
                format,
                "--table back --hcatalog-partition-keys day --hcatalog-partition-values 2020-01-02",
            )
            .succeeds();
            assert_eq!(case.sql("SELECT id FROM back"), "3\n4\n");
            case.hive_export(
                format,
                "--table back --hive-partition-key day --hive-partition-value 2020-01-01",
            )
            .succeeds();
            assert_eq!(case.rows("back"), case.rows("t"));
        }
        case.hive_export(
            "textfile",
            "--table back --hive-partition-key day --hive-partition-value 1999",
        )
        .fails_with(&["no such partition"]);
        case.sql("UPDATE t SET shop = '' WHERE id = 4");
        case.hive_import("--table t --hive-table textfile")
            .fails_with(&["column `shop` of the row with id = 4", "as NULL"]);
    });
}

#[test]
fn a_partitioned_table_is_created_without_a_value() {
    on_both_hives(SALES, |case| {
        let flags = format!(
            "--table t --columns id --hive-database {} --hive-partition-key dt",
            case.database
        );
        case.command("create-hive-table", &flags).succeeds();
        case.hive_import("--table t --columns id --hive-partition-key dt")
            .fails_with(&["`dt` has no value"]);
        case.hive_import(
            "--table t --columns id --limit 1 --hive-partition-key dt --hive-partition-value x",
        )
        .succeeds();
        assert_eq!(case.hql("SELECT * FROM t"), ["1|x"]);
    });
}

#[test]
fn hcatalogs_flags_create_fill_and_replace_a_table() {
    on_both_hives(SALES, |case| {
        let import = |flags: &str| {
            case.command(
                "import",
                &format!(
                    "--table t --hcatalog-database {} --hcatalog-table h {flags}",
                    case.database
                ),
            )
        };
        import("").fails_with(&["add --create-hcatalog-table"]);
        import("--create-hcatalog-table --hcatalog-storage-stanza 'stored as orcfile'")
            .fails_with(&["is not supported"]);
        let keys = "--hcatalog-partition-keys y,m --hcatalog-partition-values 2020,1";
        let stanza = r#"--hcatalog-storage-stanza 'STORED AS parquet tblproperties ("parquet.compression"="GZIP")'"#;
        import(&format!(
            "--create-hcatalog-table {keys} --hive-partition-key shop {stanza} --where id=1"
        ))
        .succeeds();
        import(&format!("{keys} --where id=4")).succeeds();
        assert_eq!(case.hql("SELECT * FROM h"), ["1|2020-01-01|2020|1|a", "4|2020-01-02|2020|1|a"]);
        import(&format!("--create-hcatalog-table {keys}")).fails_with(&["already exists"]);
        import("--drop-and-create-hcatalog-table --columns id --where id<3").succeeds();
        assert_eq!(case.hql("SELECT * FROM h"), ["1", "2"]);
    });
}

#[test]
fn thousands_of_partitions_get_one_file_each_in_bounded_memory() {
    let setup = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, k INT, pad TEXT) SELECT n AS id, n % 2000 AS k, REPEAT('x', 2000) AS pad FROM {}",
        numbers(100_000)
    );
    // Of its own, as the other tests would wait for its locks.
    let hive = Hive::start(HiveVersion::Four, &HDFS).unwrap();
    let case = Case::new(&setup).with_hive(&hive);
    let running = case.hive_import("--table t --hive-partition-key k --as-parquetfile").launch();
    let (status, mut peak_kib) = (format!("/proc/{}/status", running.pid().as_raw_nonzero()), 0);
    let peak = || {
        std::fs::read_to_string(&status)
            .ok()?
            .split("VmHWM:")
            .nth(1)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    while let Some(so_far) = peak() {
        peak_kib = so_far;
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    running.end().succeeds().logs("Added 2000 partition(s)");
    // The rows take 200 MB.
    assert!((1..170_000).contains(&peak_kib), "{peak_kib} KiB");
    assert_eq!(case.report()["tables"][0]["files"].as_array().unwrap().len(), 2000);
    assert_eq!(case.hql("SHOW PARTITIONS t").len(), 2000);
    assert_eq!(case.hql("SELECT id FROM t WHERE k = '7'"), sorted((7..100_000).step_by(2000)));
}
