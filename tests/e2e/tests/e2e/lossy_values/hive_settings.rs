//! The catalog and the default partition name of Hive's client.

use crate::support::*;

const SALES: &str = "CREATE TABLE t (id INT PRIMARY KEY, shop VARCHAR(30), day DATE); INSERT INTO t VALUES (1, 'a', '2020-01-02'), (2, NULL, NULL);
    CREATE TABLE back LIKE t";

#[test]
fn imports_and_exports_use_the_configured_catalog() {
    let case = Case::new(SALES).with_hive(&HIVE_4);
    let database = &case.database;
    let catalog = unique("catalog");
    let location = format!("{}/{catalog}", HDFS.uri());
    case.hql(&format!("CATALOG {catalog} CREATE {database} {location}"));
    // The default catalog has a database and a table of the same names.
    case.hive_import("--table t --where id=2").succeeds();

    let setting = format!("-D metastore.catalog.default={catalog}");
    let import = |flags: &str| {
        case.hive_import(&format!("{setting} --table t --hive-partition-key shop {flags}"))
    };
    import("--columns id,shop --where id=1").succeeds();
    import("--hive-add-columns --hive-overwrite").succeeds();
    assert_eq!(
        case.hql(&format!("CATALOG {catalog} PARTITIONS {database} t")),
        ["__HIVE_DEFAULT_PARTITION__", "a"]
            .map(|shop| format!("{location}/{database}/t/shop={shop}"))
    );
    case.hive_export("t", &format!("{setting} --table back")).succeeds();
    assert_eq!(case.rows("back"), case.rows("t"));
    let replace = format!(
        "{setting} --table t --hcatalog-database {database} --hcatalog-table t --drop-and-create-hcatalog-table"
    );
    case.command("import", &replace).succeeds();
    assert_eq!(case.hql("SELECT * FROM t"), ["2|NULL|NULL"]);

    case.write("hive/conf/metastore-site.xml", "<configuration><property name='metastore.catalog.default' value='absent'/></configuration>");
    case.hive_import("--table t --hive-home hive").fails_with(&["no catalog `absent`"]);
}

#[test]
fn hive_2_ignores_the_catalog() {
    let case = Case::new(SALES).with_hive(&HIVE_2);
    case.hive_import("-D metastore.catalog.default=spark --table t --columns id").succeeds();
    assert_eq!(case.hql("SELECT * FROM t"), ["1", "2"]);
}

#[test]
fn null_goes_to_the_configured_default_partition_and_back() {
    on_both_hives(SALES, |case| {
        let setting = "-D hive.exec.default.partition.name=unknown";
        let import = || {
            case.hive_import(&format!(
                "{setting} --table t --hive-partition-key shop --hive-overwrite"
            ))
        };
        import().succeeds();
        import().succeeds();
        assert_eq!(case.hql("SHOW PARTITIONS t"), ["shop=a", "shop=unknown"]);
        case.hive_export("t", &format!("{setting} --table back")).succeeds();
        assert_eq!(case.rows("back"), case.rows("t"));
        case.sql("UPDATE t SET shop = 'unknown' WHERE id = 1");
        import().fails_with(&["the row with id = 1", "as NULL"]);
    });
}
