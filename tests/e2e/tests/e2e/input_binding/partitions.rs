//! Partition values in paths reach the formats that bind by name.

use std::fs;

use super::*;

const TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, v TINYINT, dt DATE, `shop-name` TEXT, flag TINYINT(1))";
const NAMED_FORMATS: [&str; 4] =
    ["--as-parquetfile", "--as-avrodatafile", "--csv -z", "--format jsonl"];
const PARTITIONS: [&str; 2] = [
    "DT=2024-01-01/shop_name=a%2Fb%3D%25药/flag=true/other=1",
    "DT=__HIVE_DEFAULT_PARTITION__/shop_name=c+d/flag=false/other=2",
];
const ROWS: [&str; 2] = ["1\t7\t2024-01-01\ta/b=%药\t1\n", "2\t7\tNULL\tc+d\t0\n"];

fn write_partitions(case: &Case, value: u32, flags: &str) {
    for (id, partition) in (1..).zip(PARTITIONS) {
        let query = format!("SELECT {id} AS id, {value} AS v");
        import_query(case, &query, &format!("in/{partition}"), flags);
    }
}

#[test]
fn partition_values_reach_every_named_format() {
    for flags in NAMED_FORMATS {
        let case = Case::new(TABLE);
        write_partitions(&case, 7, flags);
        let first_partition = format!("in/{}", PARTITIONS[0]);
        for (path, expected) in [
            ("in", ROWS.concat()),
            ("in/DT=*", ROWS.concat()),
            ("in/*/*/*/*/part-*", ROWS.concat()),
            (first_partition.as_str(), ROWS[0].to_owned()),
        ] {
            case.command("export", &format!("--table t --export-dir {path}")).succeeds();
            case.command("verify", &format!("--table t --target-dir {path}")).succeeds();
            assert_eq!(drain_table(&case), expected, "{flags} {path}");
        }
        case.export("--columns id,v,dt").succeeds();
        assert_eq!(drain_table(&case), "1\t7\t2024-01-01\tNULL\tNULL\n2\t7\tNULL\tNULL\tNULL\n");
    }
}

#[test]
fn stored_column_outranks_partition_value() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, dt TEXT)");
    for flags in NAMED_FORMATS {
        import_query(&case, "SELECT 1 AS id, NULL AS dt UNION SELECT 2, 'x'", "in/dt=y", flags);
        case.export("").succeeds();
        assert_eq!(drain_table(&case), "1\tNULL\n2\tx\n", "{flags}");
    }
}

#[test]
fn configured_default_partition_is_null() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, shop TEXT)");
    import_query(&case, "SELECT 1 AS id", "in/shop=none", "--as-parquetfile");
    case.write(
        "hive-site.xml",
        "<configuration><property><name>hive.exec.default.partition.name</name><value>none</value></property></configuration>",
    );
    case.export("").succeeds();
    case.command("verify", "--table t --target-dir in").succeeds();
    assert_eq!(case.rows("t"), "1\tNULL\n");
}

#[test]
fn invalid_or_missing_partition_value_is_an_error() {
    let case = Case::new(TABLE);
    import_query(&case, "SELECT 1 AS id", "in/dt=yesterday", "--as-parquetfile");
    case.export("").fails_with(&["partition value for column `dt`", "`yesterday`"]);
    fs::rename(case.path("in/dt=yesterday"), case.path("in/dt=2024-01-01")).unwrap();
    import_query(&case, "SELECT 2 AS id", "in/other=1", "--as-parquetfile");
    case.export("").fails_with(&["other=1", "no column `dt`"]);
    assert_eq!(case.rows("t"), "");
}

#[test]
fn rejected_rows_keep_their_partition_values() {
    for flags in NAMED_FORMATS {
        let case = Case::new(TABLE);
        write_partitions(&case, 999, flags);
        case.export("--max-errors 2 --rejects bad").succeeds();
        case.sql("ALTER TABLE t MODIFY v INT");
        case.command("export", "--table t --export-dir bad").succeeds();
        assert_eq!(case.rows("t"), ROWS.concat().replace("\t7\t", "\t999\t"), "{flags}");
    }
}

#[test]
fn dataset_partitioned_by_pyarrow_is_exported() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, shop TEXT, price DECIMAL(4, 2))");
    run_pyarrow(
        &case,
        "table = pa.table({'id': [1, 2, 3], 'shop': ['é /:', None, '100%'], 'price': [1.5, -2.25, None]})\n\
         pq.write_to_dataset(table, 'in', partition_cols=['shop', 'price'])",
    );
    case.export("").succeeds();
    assert_eq!(case.rows("t"), "1\té /:\t1.50\n2\tNULL\t-2.25\n3\t100%\tNULL\n");
}
