//! Every type through every format and codec, and through other programs' readers and writers.

use std::fs;

use sqooner_testbed::{Python, Run, workspace};

use crate::against_sqoop::{EVERY_TYPE, sqoop};
use crate::support::*;

/// A sixth row, of values that Sqoop cannot take.
const EXTREMES: &str = r"INSERT INTO every_type (id, flag, big_u, whole_u, money, wide, f, d, day, clock, dt6, v, vb, body)
    VALUES (6, 1, 18446744073709551615, 4294967295, -99999999.99, CONCAT('-', REPEAT('9', 35), '.', REPEAT('9', 30)),
            16777216, 4.9e-324, '9999-12-31', '-838:59:59', '2024-01-15 12:00:00.123456', '🕶 null', X'00ff', 'a\r\nb\r');
    CREATE TABLE t LIKE every_type";

const SEEN: &str = "6|True|18446744073709551615|4294967295|-99999999.99|\
    -99999999999999999999999999999999999.999999999999999999999999999999|9999-12-31|-838:59:59|2024-01-15 12:00:00.123456|🕶 null|00ff";

const TEXT_CODECS: &str = "none gzip deflate bzip2 snappy lz4 zstd";
const FORMATS: [(&str, &str, &str); 5] = [
    ("parquet", "--as-parquetfile", "none gzip snappy lz4 zstd"),
    ("avro", "--as-avrodatafile", "none deflate bzip2 snappy zstd"),
    ("jsonl", "--format jsonl", TEXT_CODECS),
    ("csv", "--csv", TEXT_CODECS),
    ("text", r"--enclosed-by ~ --escaped-by \\ --null-string \\N", TEXT_CODECS),
];

/// Writes `ours/FORMAT-CODEC`, and returns those paths.
fn import_every_way(case: &Case) -> Vec<String> {
    let ways = FORMATS.iter().flat_map(|(format, flags, codecs)| {
        codecs.split(' ').map(move |codec| (format, flags, codec))
    });
    let paths = ways.map(|(format, flags, codec)| {
        let path = format!("ours/{format}-{codec}");
        case.command("import", &format!("--table every_type -m 1 --validate {flags} --compression-codec {codec} --target-dir {path}")).succeeds();
        path
    });
    paths.collect()
}

/// Exports into `t`, which must then equal the rows of `every_type` that meet `filter`.
#[track_caller]
fn assert_restores(case: &Case, flags: &str, filter: &str, zone: &str) {
    case.command("export", &format!("--table t --export-dir {flags}")).env("TZ", zone).succeeds();
    let dump = |from: &str| {
        case.server
            .client()
            .args([
                &case.database,
                "--binary-as-hex",
                "-e",
                &format!("SELECT *, f + 0e0 FROM {from} ORDER BY id"),
            ])
            .run()
            .unwrap()
    };
    assert_eq!(dump("t"), dump(&format!("every_type WHERE {filter}")), "{flags}");
    case.sql("DELETE FROM t");
}

#[test]
fn every_type_survives_every_format_and_codec() {
    for server in both_servers() {
        let case = Case::on(server, &format!("{EVERY_TYPE}{EXTREMES}"));
        for path in import_every_way(&case) {
            assert_restores(&case, &path, "TRUE", "America/Chicago");
            assert_eq!(
                case.command("verify", &format!("--table every_type --target-dir {path}"))
                    .succeeds()
                    .stdout,
                "Equal: 6 rows\n"
            );
        }
    }
}

#[test]
fn spark_pyarrow_fastavro_and_pandas_read_ours_and_we_read_theirs() {
    let (case, python) = (Case::new(&format!("{EVERY_TYPE}{EXTREMES}")), Python::fetch().unwrap());
    import_every_way(&case);
    fs::create_dir(case.path("theirs")).unwrap();
    let script = workspace().join("tests/e2e/tests/e2e/peers.py");
    let run = |mut program: std::process::Command, part| {
        program
            .arg(&script)
            .arg(part)
            .args([case.path("ours"), case.path("theirs")])
            .current_dir(case.path(""))
            .env("TZ", "Asia/Tokyo")
            .run()
            .unwrap()
    };
    let seen = run(python.command(), "libraries") + &run(python.spark_submit().unwrap(), "spark");
    assert_eq!(seen.lines().count(), 20, "{seen}");
    seen.lines().for_each(|line| assert!(line.ends_with(SEEN), "{line}"));

    let theirs = names_in(&case.path("theirs"));
    assert_eq!(theirs.len(), 11);
    for name in theirs {
        let format = if name.starts_with("jsonl") { "--format jsonl" } else { "" };
        assert_restores(&case, &format!("theirs/{name} {format}"), "TRUE", "Asia/Tokyo");
    }

    case.sql(
        "CREATE TABLE frame (id INT PRIMARY KEY, v TEXT, n INT, flag TINYINT(1), at DATETIME)",
    );
    for file in ["pandas.csv --csv", "pandas.parquet"] {
        case.command("export", &format!("--table frame --export-dir {file}")).succeeds();
        assert_eq!(
            case.sql("SELECT * FROM frame; DELETE FROM frame"),
            "1\ta,\"b\"\\n\t7\t1\t2020-01-02 03:04:05\n2\tNULL\tNULL\t0\tNULL\n"
        );
    }

    // An ORC file of several HDFS blocks, beside an empty file and a marker.
    let case = case.with_hdfs();
    case.sql("CREATE TABLE many (id INT PRIMARY KEY, pad TEXT)");
    let directory = case.target();
    HDFS.fs(&["-mkdir", "-p", &directory]).unwrap();
    HDFS.fs(&["-touchz", &format!("{directory}/_SUCCESS"), &format!("{directory}/000001_0")])
        .unwrap();
    HDFS.fs(&[
        "-Ddfs.blocksize=1m",
        "-put",
        case.path("many.orc").to_str().unwrap(),
        &format!("{directory}/000000_0"),
    ])
    .unwrap();
    assert!(case.path("many.orc").metadata().unwrap().len() > 3 << 20);
    case.command("export", &format!("--table many --export-dir {directory}")).succeeds();
    assert_eq!(
        case.sql("SELECT COUNT(*), SUM(pad = LOWER(HEX(id * 2654435761))) FROM many"),
        "300000\t300000\n"
    );
}

#[test]
fn we_read_sqoops_text_and_avro() {
    let case = Case::new(&format!("{EVERY_TYPE} CREATE TABLE t LIKE every_type"));
    let columns = case.sql("SELECT GROUP_CONCAT(column_name ORDER BY ordinal_position) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't'");
    let text = r"--enclosed-by ~ --escaped-by \\ -z";
    let avro = "--as-avrodatafile";
    // Sqoop's Avro keeps only milliseconds.
    case.sql("UPDATE every_type SET dt6 = LEFT(dt6, 23)");
    for (name, writing, reading) in
        [("text", text, text.trim_end_matches("-z")), ("avro", avro, "")]
    {
        let flags = format!(
            "--table every_type -m 1 --columns {columns} --class-name {} {writing}",
            unique("Row")
        );
        sqoop(&case, "import")
            .args(words(&flags))
            .arg("--target-dir")
            .arg(case.path(name))
            .run()
            .unwrap();
        assert_restores(&case, &format!("{name} {reading}"), "TRUE", "UTC");
    }
    case.command("import", "--table every_type --as-avrodatafile --append --target-dir avro")
        .fails_with(&["but would be"]);
}

#[test]
fn damaged_files_are_refused() {
    let case = Case::new(&format!("{}; CREATE TABLE copy LIKE t", padded_table(5000)));
    let codecs = TEXT_CODECS.split(' ').skip(1).map(|codec| format!("--compression-codec {codec}"));
    for flags in codecs.chain(["--as-parquetfile".into(), "--as-avrodatafile".into()]) {
        case.import(&format!("--table t -m 1 --delete-target-dir {flags}")).succeeds();
        let file = case.path("data/out").join(names_in(case.target().as_ref()).pop().unwrap());
        let bytes = fs::read(&file).unwrap();
        fs::write(&file, &bytes[..bytes.len() - 5]).unwrap();
        case.command("export", "--table copy --export-dir data/out")
            .fails_with(&["cannot read file:///"]);
    }
    assert_eq!(case.rows("copy"), "");
}

#[test]
fn files_keep_to_their_size_and_one_format() {
    let case = Case::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, pad TEXT) SELECT n AS id, SHA2(n, 512) AS pad FROM {}",
        numbers(20_000)
    ))
    .with_hdfs();
    for flags in ["--csv", "--as-parquetfile", "--as-avrodatafile"] {
        case.import(&format!(
            "--table t -m 2 --max-file-size 500KB --validate --delete-target-dir {flags}"
        ))
        .succeeds();
        let sizes = HDFS.fs(&["-stat", "%b", &format!("{}/part*", case.target())]).unwrap();
        let sizes: Vec<u32> = sizes.lines().map(|size| size.parse().unwrap()).collect();
        assert!(
            (5..=8).contains(&sizes.len()) && sizes.iter().all(|&size| size <= 500_000),
            "{flags}: {sizes:?}"
        );
        case.command("verify", &format!("--table t --target-dir {}", case.target())).succeeds();
    }
    case.import("--table t --append").fails_with(&["is Avro, not text"]);
    case.import("--table t --append --as-avrodatafile -z --limit 1").succeeds();
}

#[test]
fn odd_names_and_huge_values_come_back() {
    let case = Case::new(
        "CREATE TABLE s (`a b` INT PRIMARY KEY, `a-b` BIT(64), a_b TEXT, `class` INT, `药` LONGBLOB); CREATE TABLE t LIKE s;
         INSERT INTO s VALUES (1, 18446744073709551615, 'x', 2, REPEAT('b', 20 << 20)), (2, 0, '', NULL, '')",
    );
    for flags in ["--as-avrodatafile", "--as-parquetfile", "--csv"] {
        case.command("import", &format!("--table s --target-dir in --delete-target-dir {flags}"))
            .succeeds();
        case.export("").succeeds();
        let digest = |table| {
            case.sql(&format!("SELECT `a b`, `a-b` + 0, a_b, class, MD5(`药`) FROM {table}"))
        };
        assert_eq!(digest("t"), digest("s"));
        case.sql("DELETE FROM t");
    }
}
