//! Exports: users' commands, and the ways in which Sqoop's lose data.

use sqooner_testbed::PASSWORD;

use crate::support::*;

pub const PAIRS: &str = "CREATE TABLE t (id INT PRIMARY KEY, z VARCHAR(10), a VARCHAR(10)); INSERT INTO t VALUES (1, 'z', 'a')";

#[test]
fn users_commands_run_from_hdfs() {
    let case = Case::new(
        "CREATE TABLE user_info (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT, password TEXT, intStatus INT) CHARACTER SET utf8mb4;
         CREATE TABLE user_info_copy LIKE user_info; CREATE TABLE user_info_tmp LIKE user_info;
         INSERT INTO user_info VALUES (1, 'admin', '123', 1), (2, '客人', '456', 0), (3, 'etl', NULL, 1);
         CREATE TABLE tmp_dws_visit_source (id INT AUTO_INCREMENT PRIMARY KEY, days DATE, visitSourceType INT, visitSource TEXT)",
    )
    .with_hdfs();
    let home = format!("/{}", case.database);
    let partition = format!("{home}/rt1.db/dws_visit_source/everyday=2020-08-06/");
    HDFS.fs(&["-mkdir", "-p", &partition]).unwrap();
    case.write("password", PASSWORD);
    case.write("000000_0", "2020-08-06\u{1}1\u{1}a,b\n2020-08-06\u{1}\\N\u{1}\\N\n");
    for (file, to) in [("password", &home), ("000000_0", &partition)] {
        HDFS.fs(&["-put", case.path(file).to_str().unwrap(), to]).unwrap();
    }
    let sqoop = |flags: &str| {
        let url = format!(
            "jdbc:mysql://127.0.0.1:{}/{}?useUnicode=true&characterEncoding=utf-8",
            case.port, case.database
        );
        let mut sqoop = case.program("sqoop");
        sqoop.args(words(&format!(
            "export --connect {url} --username {} --password-file {home}/password {flags}",
            case.user
        )));
        sqoop
    };
    let export = |flags: &str| {
        sqoop(&format!(
            "--table user_info_copy --export-dir {} --input-fields-terminated-by , {flags}",
            case.target()
        ))
    };
    let copied_and_cleared = || {
        assert_eq!(case.rows("user_info_copy"), case.rows("user_info"));
        case.sql("TRUNCATE user_info_copy");
    };

    case.imported("--table user_info");
    for flags in ["", "-m 1"] {
        export(flags).succeeds().logs("INFO mapreduce.ExportJobBase: Exported 3 records.");
        copied_and_cleared();
    }
    case.sql("INSERT INTO user_info_copy VALUES (1, 'old', 'old', 9)");
    export("-m 1 --update-key id")
        .succeeds()
        .logs("0 inserted, 1 updated, 0 unchanged, 0 deleted, 2 unmatched");
    export("-m 1 --update-key id --update-mode allowinsert")
        .succeeds()
        .logs("2 inserted, 0 updated, 1 unchanged");
    copied_and_cleared();

    case.sql("INSERT INTO user_info_tmp (id) VALUES (7)");
    export("--staging-table user_info_tmp").fails_with(&["is not empty", "--clear-staging-table"]);
    export("--staging-table user_info_tmp --clear-staging-table")
        .succeeds()
        .logs("Migrated 3 records from `user_info_tmp` to `user_info_copy`");
    assert_eq!(case.rows("user_info_tmp"), "");
    copied_and_cleared();

    case.imported("--table user_info --columns name,password,intStatus -m 1");
    export("-m 1").fails_with(&[
        "Export job failed!",
        "3 field(s), not 4",
        "--columns",
        "Exported 0 records.",
    ]);
    export("-m 1 --columns name,password,intStatus").succeeds();
    copied_and_cleared();

    let flags = r"--table tmp_dws_visit_source --columns days,visitSourceType,visitSource --input-fields-terminated-by '^A'
                  --input-lines-terminated-by '\n' --input-null-string '\\N' --input-null-non-string '\\N' -m 1";
    sqoop(&format!("{flags} --export-dir {}{partition}", HDFS.uri())).succeeds();
    assert_eq!(
        case.rows("tmp_dws_visit_source"),
        "1\t2020-08-06\t1\ta,b\n2\t2020-08-06\tNULL\tNULL\n"
    );
}

#[test]
fn an_update_binds_by_name_and_reports_what_matched_nothing() {
    for server in both_servers() {
        let case = Case::on(server, PAIRS);
        case.write("in/a", "new a,1,new z\nx,2,y\n");
        case.export("--columns a,id,z --update-key id --validate")
            .fails_with(&["1 rows are unmatched"]);
        assert_eq!(case.rows("t"), "1\tz\ta\n");
        case.export("--columns a,id,z --update-key id").succeeds().logs("1 row(s) matched no row");
        assert_eq!(
            (case.rows("t").as_str(), case.counts()),
            ("1\tnew z\tnew a\n", [0, 1, 0, 0, 1, 0])
        );
    }
}

#[test]
fn records_are_parsed_in_full_or_refused() {
    let case = Case::new(PAIRS);
    for (text, flags, outcome) in [
        ("2,b\n", "", Err("line 1 of")),
        ("2,b,c\n3,b,c,d\n", "", Err("4 field(s), not 3")),
        ("2;b;c\n", "", Err("--input-fields-terminated-by ';'")),
        ("2,\"b\n", "--input-optionally-enclosed-by \"", Err("never ends")),
        ("id,z,a\n2,b,c\n", "", Err("--header")),
        ("id, z\n2, b\n", "--csv", Err("skip-spaces=true")),
        (
            "id, z\n2, \"b, c\"\n",
            "--csv --format delimited:skip-spaces=true",
            Ok("2\tb, c\tNULL\n"),
        ),
        (",id\n0,2\n", "--csv", Err("a column has no name")),
        (",id\n0,2\n", "--csv --columns id", Ok("2\tNULL\tNULL\n")),
        ("id,z\n2,b\n,\n", "--csv", Err("empty-rows=skip")),
        ("id,z\n2,b\n,\n", "--csv --format delimited:empty-rows=skip", Ok("2\tb\tNULL\n")),
        ("\\N,b,c\n", "", Err("--input-null-non-string")),
        ("\n2,b,c\r\n\n3,,null", "", Ok("2\tb\tc\n3\t\tNULL\n")),
        ("2,\"b\n,\",c\n", "--input-optionally-enclosed-by \"", Ok("2\tb\\n,\tc\n")),
        ("2,b\nb,c;3,d,e;", "--input-lines-terminated-by ;", Ok("2\tb\\nb\tc\n3\td\te\n")),
        ("2,a\0b,药水\n", "--direct --batch", Ok("2\ta\\0b\t药水\n")),
        ("\u{feff}A,ID\r\nx,2\r\n", "--header", Ok("2\tNULL\tx\n")),
        ("{\"A\":[1],\"id\":\"2\"}\n\n", "--format jsonl", Ok("2\tNULL\t[1]\n")),
        ("{\"id\":2,\"b\":1}", "--format jsonl", Err("the key `b` names no exported column")),
    ] {
        case.sql("DELETE FROM t");
        case.write("in/a", text);
        match outcome {
            Ok(_) => case.export(flags).succeeds(),
            Err(phrase) => case.export(flags).fails_with(&[phrase]),
        };
        assert_eq!(case.rows("t"), outcome.unwrap_or(""), "{text:?}");
    }
}

#[test]
fn files_directories_and_globs() {
    let case = Case::new("CREATE TABLE `order` (id INT, twice INT AS (2 * id))");
    for (name, text) in [
        ("d=1/a", "1,2"),
        ("d=1/_hidden", "x"),
        ("d=1/empty", ""),
        ("d=2/a", "2,4"),
        ("d=3/b", "3,6"),
        (".tmp/a", "x"),
    ] {
        case.write(&format!("in/{name}"), text);
    }
    let export = |path: &str| case.command("export", &format!("--table order --export-dir {path}"));
    for (path, ids) in
        [("in/d=2/a", "2\n"), ("in/d=1", "1\n"), ("in/*", "1\n2\n3\n"), ("in/d={1,3}/?", "1\n3\n")]
    {
        export(path).succeeds();
        assert_eq!(case.sql("SELECT id FROM `order` ORDER BY id; DELETE FROM `order`"), ids);
    }
    export("in").fails_with(&["holds the directory d=1", "glob"]);
    export("in/x*").fails_with(&["does not exist"]);
}

#[test]
fn one_large_file_has_several_readers_where_that_is_safe() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)");
    let pad = "x".repeat(100);
    for (record, flags, chunks) in [
        (format!("{pad}\\\n9\\,y\\\\"), r"--escaped-by \\", 3),
        (format!("\"{pad}\n9,y\\\""), "--optionally-enclosed-by \"", 1),
    ] {
        case.write("in/a", &(1..=80_000).map(|id| format!("{id},{record}\n")).collect::<String>());
        assert!(
            case.export(&format!("{flags} --dry-run"))
                .succeeds()
                .stdout
                .contains(&format!("in {chunks} chunk(s)"))
        );
        case.export(flags).succeeds();
        assert_eq!(
            case.sql("SELECT COUNT(*), RIGHT(v, 6) FROM t GROUP BY v; TRUNCATE t"),
            "80000\tx\\n9,y\\\\\n"
        );
    }
}

#[test]
fn a_procedure_gets_each_row() {
    for server in both_servers() {
        let case = Case::on(
            server,
            "CREATE TABLE t (v TEXT); CREATE PROCEDURE note(n DECIMAL(3, 1), day DATE) INSERT INTO t VALUES (CONCAT(n, ' on ', day))",
        );
        case.write("in/a", "1.5,2020-01-02\n2,2021-03-04\n");
        case.command("export", "--call note --export-dir in")
            .succeeds()
            .logs("Exported 2 records.");
        assert_eq!(case.rows("t"), "1.5 on 2020-01-02\n2.0 on 2021-03-04\n");
    }
}

#[test]
fn newer_wins_and_upserts_count_what_they_did() {
    for server in both_servers() {
        let case = Case::on(
            server,
            &format!(
                "CREATE TABLE t (id INT PRIMARY KEY, version INT, v TEXT) SELECT n AS id, 5 AS version, 'old' AS v FROM {}",
                numbers(300)
            ),
        );
        case.write(
            "in/a",
            &(1..=423).map(|id| format!("{id},{},new\n", 4 + id % 3)).collect::<String>(),
        );
        case.export("--strategy newer-wins:version=version").succeeds();
        assert_eq!(case.counts(), [123, 100, 200, 0, 0, 0]);
        assert_eq!(case.sql("SELECT * FROM t WHERE id <= 3"), "1\t5\told\n2\t6\tnew\n3\t5\told\n");
        case.export("--strategy upsert").succeeds();
        assert_eq!(case.counts(), [0, 200, 223, 0, 0, 0]);
        case.export("--columns other,version,v").fails_with(&["no column `other`"]);
        case.sql("ALTER TABLE t DROP PRIMARY KEY");
        case.export("--update-key id --update-mode allowinsert").fails_with(&["no unique key"]);
    }
}

#[test]
fn a_third_partys_strategy_adds_keeps_and_deletes() {
    for server in both_servers() {
        let case = Case::on(
            server,
            "CREATE TABLE t (id INT PRIMARY KEY, hits INT, note TEXT); INSERT INTO t VALUES (1, 10, 'kept'), (2, 20, 'gone')",
).with_plugin("ledger");
        case.write("in/a", "1,5,null,no\n2,0,null,yes\n3,1,new,no\n3,1,newer,no\n4,0,null,yes\n");
        case.export("--columns id,hits,note,gone --strategy ledger.wasm:add=hits,delete-if=gone")
            .succeeds();
        assert_eq!(
            (case.rows("t").as_str(), case.counts()),
            ("1\t15\tkept\n3\t2\tnewer\n", [1, 2, 0, 1, 1, 0])
        );
    }
}
