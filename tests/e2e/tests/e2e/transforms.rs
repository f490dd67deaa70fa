//! Chains of transforms, in imports, exports and `verify`.

use sqooner_testbed::{Python, Run};

use crate::support::*;

const KEY: &str = "a key that nobody may read";
const CUSTOMERS: &str = "CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(64), card TEXT, name TEXT, amount TEXT);
    INSERT INTO t VALUES (1, 'a@example.com', '4111 1111 1111 1111', ' 药 ', '1.5'), (2, NULL, '1234 5678 0', NULL, NULL),
    (3, 'c@example.com', '5500-0000-0000-0004', 'c', '2')";

#[test]
fn a_chain_reshapes_masks_and_drops_rows_on_import() {
    let case = Case::new(CUSTOMERS).with_plugin("luhn");
    let chain = "--table t --transform luhn.wasm:column=card,bad=drop --transform mask:hash=email,last=card,key=env:KEY
        --transform map:trim=name,rename=name=who,cast=amount=decimal(6,2),first=amount,drop=id,constant=batch=7";
    let outcome = case
        .import(&format!("{chain} --validate --verbose"))
        .env("KEY", KEY)
        .succeeds()
        .logs("1 rows dropped by `luhn`");
    let hmac = |text| {
        let script = format!(
            "import hmac; print(hmac.new(b'{KEY}', b'{text}', 'sha256').hexdigest(), end='')"
        );
        Python::fetch().unwrap().command().args(["-c", &script]).run().unwrap()
    };
    let expected = [
        format!("1.50,{},************1111,药,7", hmac("a@example.com")),
        format!("2.00,{},************0004,c,7", hmac("c@example.com")),
    ];
    assert_eq!(case.lines(), expected);

    let report = case.report();
    let plugins = report["plugins"].as_array().unwrap();
    assert!(plugins.iter().map(|plugin| &plugin["name"]).eq([
        "mysql",
        "luhn",
        "mask",
        "map",
        "delimited"
    ]));
    let sha256 = std::process::Command::new("sha256sum").arg(case.path("luhn.wasm")).run().unwrap();
    assert_eq!(plugins[1]["sha256"], sha256[..64]);
    let plan = case
        .import(&format!("{chain} --dry-run --delete-target-dir"))
        .env("KEY", KEY)
        .succeeds()
        .stdout;
    assert!(
        plan.contains("amount: decimal(6,2)")
            && !format!("{plan}{report}{}", outcome.stderr).contains(KEY)
    );

    // However an editor saves it.
    for text in [format!("{KEY}\n"), format!("\u{feff}{KEY}\r\n\r\n")] {
        case.write("key", &text);
        case.command(
            "verify",
            &format!("{} --target-dir {}", chain.replace("env:KEY", "file:key"), case.target()),
        )
        .succeeds();
    }
}

#[test]
fn mistakes_stop_the_import_and_name_the_row() {
    let case = Case::new(CUSTOMERS).with_plugin("luhn");
    for (transforms, phrases) in [
        (
            "luhn.wasm:column=card",
            &["column `card` of the row with id = 2", "the plugin `luhn` rejects it"][..],
        ),
        (
            "luhn.wasm:column=card,bad=drop --transform map:drop=id --transform map:cast=name=int32 --where id>1",
            &["column `name` of the row with id = 3"],
        ),
        ("mask:redact=emial", &["there is no column `emial`"]),
        ("mask:hash=email,key=s3cret-pw", &["env:VARIABLE or file:PATH"]),
        ("mask:hash=email,key=env:UNSET", &["the variable UNSET is not set"]),
        ("mask:hash=email", &["refuses its option `key`"]),
        ("map:rename=name=EMAIL", &["two columns are named"]),
    ] {
        case.import(&format!("--table t --transform {transforms}")).fails_with(phrases);
        assert!(case.beside_target().is_empty());
    }
}

#[test]
fn an_export_transforms_rows_and_sets_them_aside_as_they_were_read() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, card TEXT, amount INT, source TEXT)")
        .with_plugin("luhn");
    case.write("in/a.csv", "number,card,total,junk\n1,4111 1111 1111 1111, 5 ,x\n2,12345678,6,x\n3,5500000000000004,many,x\n4,,,x\n");
    let chain = "--transform luhn.wasm:column=card --transform map:rename=number=id,rename=total=amount,drop=junk,default=total=0,constant=source=file";
    case.export(&format!("--csv {chain}")).fails_with(&["column `card` in line 3 of"]);
    case.export(&format!("--csv {chain} --max-errors 2 --rejects bad")).succeeds();
    assert_eq!(case.rows("t"), "1\t4111111111111111\t5\tfile\n4\tNULL\t0\tfile\n");
    let rejected = std::fs::read_to_string(case.path("bad/part-r-00000")).unwrap();
    assert_eq!(rejected, "number,card,total,junk\n2,12345678,6,x\n3,5500000000000004,many,x\n");

    // The same from Parquet, whose rejects are written anew.
    case.sql("UPDATE t SET card = IF(id = 1, '12345678', card), id = id + 10");
    case.command("import", "--table t --as-parquetfile --target-dir parquet").succeeds();
    case.sql("DELETE FROM t");
    let flags = "--table t --export-dir parquet --transform mask:redact=source --transform luhn.wasm:column=card";
    case.command("export", &format!("{flags} --max-errors 1 --rejects again")).succeeds();
    assert!(
        lines_in(&case.path("again"))
            .iter()
            .any(|line| line.contains(r#""card":"12345678""#) && line.contains("file"))
    );
    case.sql("DELETE FROM t");
    case.command("export", &format!("{flags},bad=drop --validate"))
        .succeeds()
        .logs("1 rows dropped by `luhn`");
    assert_eq!(case.rows("t"), "14\tNULL\t0\t***\n");
}

#[test]
fn hive_and_hbase_get_what_the_transforms_leave() {
    let case = Case::new(CUSTOMERS).with_hive(&HIVE_2).with_hbase();
    case.hive_import("--table t --columns id,name --transform map:rename=name=order,trim=*,constant=dt=today --hive-partition-key dt").succeeds();
    assert_eq!(
        case.hql("SELECT id, order1, dt FROM t"),
        ["1|药|today", "2|NULL|today", "3|c|today"]
    );
    let import = |transform| {
        let flags = format!(
            "--table t --columns id,amount --hbase-table {} --column-family f --hbase-create-table",
            case.database
        );
        case.command("import", &format!("{flags} --transform {transform}"))
    };
    // A changed key is no longer known to be unique.
    import("mask:last=id").fails_with(&["several rows have the row key `*`"]);
    import("map:rename=id=key").succeeds();
    assert_eq!(
        HBASE.ask(&format!("cells {}", case.database)).unwrap(),
        ["1 f:amount=1.5", "3 f:amount=2"]
    );
}

#[test]
fn a_row_of_64_mib_passes_with_the_default_limits() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT) SELECT 1 AS id, CONCAT(' ', REPEAT('7', 64 << 20)) AS v",
    );
    case.import("--table t --transform map:trim=v --transform mask:last=v").succeeds();
    assert!(case.lines() == [format!("1,{}7777", "*".repeat((64 << 20) - 4))]);
}
