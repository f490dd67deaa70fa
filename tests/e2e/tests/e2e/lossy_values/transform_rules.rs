//! A rule that applies to no table is an error.

use crate::support::*;

const TABLES: &str = "CREATE TABLE a (id INT PRIMARY KEY) SELECT 1 AS id;
    CREATE TABLE b (id INT PRIMARY KEY, phone TEXT) SELECT 2 AS id, '5551234567' AS phone";

#[test]
fn an_optional_rule_must_match_at_least_one_table() {
    let case = Case::new(TABLES);
    let import_all = |flags: &str| {
        let mut import = case.command("import-all-tables", &format!("--warehouse-dir all {flags}"));
        import.env("KEY", "0123456789abcdef");
        import
    };
    for (transform, rule) in [
        ("mask:last=phone,last=mobile", "`mask:last=mobile`"),
        ("mask:redact=mobile", "`mask:redact=mobile`"),
        ("mask:hash=mobile,key=env:KEY", "`mask:hash=mobile`"),
        ("map:drop=mobile", "`map:drop=mobile`"),
        ("map:rename=mobile=m", "`map:rename=mobile`"),
        ("map:first=mobile", "`map:first=mobile`"),
        ("map:trim=mobile", "`map:trim=mobile`"),
        ("map:cast=mobile=text", "`map:cast=mobile`"),
        ("map:default=mobile=0", "`map:default=mobile`"),
        ("map:rename=phone=tel,optional=true --transform mask:last=phone", "`mask:last=phone`"),
    ] {
        import_all(&format!("--transform {transform},optional=true"))
            .fails_with(&["no table has the column", rule]);
    }
    let mask = "--transform mask:last=phone,optional=true";
    import_all(&format!("{mask} --exclude-tables b")).fails_with(&["`mask:last=phone`"]);
    case.import(&format!("--table a {mask}")).fails_with(&["`mask:last=phone`"]);
    assert!(!case.path("all").exists() && case.beside_target().is_empty());

    import_all(mask).succeeds();
    assert_eq!(lines_in(&case.path("all/a")), ["1"]);
    assert_eq!(lines_in(&case.path("all/b")), ["2,******4567"]);
    case.command("verify", &format!("--table a --target-dir all/a {mask}")).succeeds();
}

#[test]
fn a_hive_type_mapping_must_match_at_least_one_table() {
    let case = Case::new(TABLES);
    let import_all = |column: &str| {
        let flags = format!("--hive-import --dry-run --map-column-hive {column}=STRING");
        case.command("import-all-tables", &flags)
    };
    import_all("phone").succeeds();
    import_all("mobile").fails_with(&["`mobile`, which is a column of no table"]);
}

#[test]
fn an_optional_rule_of_an_export_must_match() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, phone TEXT)");
    case.write("in/part-m-00000", "1,5551234567\n");
    case.export("--transform mask:last=mobile,optional=true").fails_with(&["`mask:last=mobile`"]);
    case.export("--transform mask:last=phone,optional=true").succeeds();
    assert_eq!(case.rows("t"), "1\t******4567\n");
}
