//! Compressed text is read in full, and an export reads back whatever text an import writes.

use std::fs;

use super::*;

pub const CODECS: [&str; 6] = ["gzip", "deflate", "bzip2", "snappy", "lz4", "zstd"];

/// Returns the path and bytes of the only data file in `in`.
fn read_part_file(case: &Case) -> (std::path::PathBuf, Vec<u8>) {
    let path = case.path("in").join(names_in(&case.path("in")).pop().unwrap());
    let bytes = fs::read(&path).unwrap();
    (path, bytes)
}

#[test]
fn concatenated_streams_are_exported_in_every_codec() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY)");
    for codec in CODECS {
        let parts =
            ["SELECT 1 AS id", "SELECT id FROM t", "SELECT 2 AS id UNION SELECT 3"].map(|query| {
                import_query(&case, query, "in", &format!("--compression-codec {codec}"));
                read_part_file(&case).1
            });
        let (path, _) = read_part_file(&case);
        let stream = parts.concat();
        for damaged in [&stream[..stream.len() - 1], &[&stream[..], b"4\n"].concat()] {
            fs::write(&path, damaged).unwrap();
            case.export("").fails_with(&["part-m-00000", "cannot decompress"]);
        }
        fs::write(&path, stream).unwrap();
        case.export("").succeeds();
        assert_eq!(drain_table(&case), "1\n2\n3\n", "{codec}");
    }
}

#[test]
fn wrong_checksum_is_found_before_any_commit() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)");
    let query = format!("SELECT n AS id, SHA2(n, 512) AS v FROM {}", numbers(5000));
    // The offsets from the end of the file at which each codec stores its checksum.
    for (codec, offset) in [("gzip", 8), ("deflate", 1), ("bzip2", 2), ("zstd", 1)] {
        import_query(&case, &query, "in", &format!("--compression-codec {codec}"));
        let (path, mut bytes) = read_part_file(&case);
        let index = bytes.len() - offset;
        bytes[index] ^= 1;
        fs::write(path, bytes).unwrap();
        case.export("--commit-every 100").fails_with(&["part-m-00000", "cannot decompress"]);
        assert_eq!(case.rows("t"), "", "{codec}");
    }
}

#[test]
fn text_that_starts_with_a_magic_number_is_text() {
    let case = Case::new("CREATE TABLE t (a TEXT, b TEXT)");
    for (first, second, delimiter) in [
        ("Obj", "x", '\u{1}'),
        ("Obj", "\u{2}\u{16}avro.schema", '\u{1}'),
        ("SEQ", "org.apache.hadoop.io.Text", '\u{6}'),
        ("Obj\u{1}", "x", ','),
        ("ORC", "ORC", ','),
        ("PAR1", "PAR1", ','),
    ] {
        let flags = match delimiter {
            ',' => String::new(),
            _ => format!("--fields-terminated-by {delimiter}"),
        };
        let expected = format!("{first}\t{second}\n");
        import_query(&case, &format!("SELECT '{first}' AS a, '{second}' AS b"), "in", &flags);
        case.export("").succeeds();
        assert_eq!(drain_table(&case), expected);

        // Without a marker or a final line break.
        fs::remove_dir_all(case.path("in")).unwrap();
        case.write("in/000000_0", &format!("{first}{delimiter}{second}"));
        case.export(&flags).succeeds();
        assert_eq!(drain_table(&case), expected);
    }
}

#[test]
fn delimiter_flags_do_not_turn_binary_files_into_text() {
    let case = Case::new("CREATE TABLE t (v TEXT)");
    for flags in ["--as-parquetfile", "--as-avrodatafile"] {
        import_query(&case, "SELECT 'x' AS v", "in", flags);
        let (path, bytes) = read_part_file(&case);
        fs::rename(path, case.path("in/000000_0")).unwrap();
        case.export("--input-fields-terminated-by ,").succeeds();
        assert_eq!(drain_table(&case), "x\n");
        fs::write(case.path("in/000000_0"), &bytes[..bytes.len() - 1]).unwrap();
        case.export("").fails_with(&["000000_0"]);
    }
}

#[test]
fn first_row_that_resembles_a_preamble_is_read_back() {
    let case = Case::new("CREATE TABLE t (a TEXT, b TEXT)");
    for flags in ["", "-z", r"--fields-terminated-by \t", "--csv", "--format jsonl"] {
        for first in ["a", "\u{feff}a", "\u{feff}"] {
            import_query(&case, &format!("SELECT '{first}' AS a, 'b' AS b"), "in", flags);
            case.export("").succeeds();
            assert_eq!(drain_table(&case), format!("{first}\tb\n"), "{flags}");
        }
    }
    // A merge removes the first record, so the second starts the file.
    case.write("old/part", "x,old\n\u{feff}y,old\n");
    case.write("new/part", "x,new\n");
    create_merge_command(&case, "--merge-key a --columns a,b").succeeds();
    case.command("export", "--table t --export-dir out").succeeds();
    assert_eq!(sorted(drain_table(&case).lines()), ["x\tnew", "\u{feff}y\told"]);
}

/// Imports a row whose column is `value` between smaller rows. If that succeeds, it must export.
fn try_round_trip(case: &Case, column: &str, value: &str, flags: &str, memory_mib: usize) -> bool {
    case.sql(&format!(
        "TRUNCATE s; TRUNCATE t; INSERT INTO s (id, {column}) VALUES (3, {value});
         INSERT INTO s (id, body) SELECT n, REPEAT('x', 1 << 17) FROM {} WHERE n <> 3",
        numbers(12)
    ));
    let memory = format!("--plugin-memory {memory_mib}");
    let import_flags =
        format!("--table s -m 1 --delete-target-dir --target-dir in {flags} {memory}");
    let import = case.command("import", &import_flags).launch().end();
    if import.code != Some(0) {
        import.fails_with(&["--plugin-memory"]);
        return false;
    }
    case.export(&format!("-m 1 {memory}")).succeeds();
    let get_digest =
        |table| case.sql(&format!("SELECT id, MD5(data), MD5(body) FROM {table} ORDER BY id"));
    assert_eq!(get_digest("t"), get_digest("s"), "{value} {flags}");
    true
}

/// `SQOONER_ROW_TEST_MEMORY=1024` runs it with the default limits, and so with a BLOB of 90 MiB.
#[test]
fn large_row_is_exported_or_fails_to_import() {
    let memory_mib =
        std::env::var("SQOONER_ROW_TEST_MEMORY").map_or(24, |mib| mib.parse().unwrap());
    let case = Case::new(
        "CREATE TABLE s (id INT PRIMARY KEY, data LONGBLOB, body LONGTEXT); CREATE TABLE t LIKE s",
    );
    let max_row_bytes = (memory_mib << 20) / 8;
    let repeat = |byte: u8, percent: usize| {
        format!("REPEAT(CHAR({byte} USING ascii), {})", max_row_bytes / 100 * percent)
    };
    for flags in [r"--escaped-by \\", "--csv", "--format jsonl"] {
        assert!(try_round_trip(&case, "data", &repeat(b'b', 70), flags, memory_mib), "{flags}");
        for (column, byte, percent) in
            [("data", b'b', 97), ("body", b'"', 97), ("body", 1, 47), ("body", 1, 55)]
        {
            try_round_trip(&case, column, &repeat(byte, percent), flags, memory_mib);
        }
    }
}

#[test]
fn random_values_survive_every_text_dialect() {
    let case = Case::new("CREATE TABLE s (a TEXT, b TEXT); CREATE TABLE t LIKE s");
    let pieces =
        ["\u{feff}", "a", "b", ",", "\t", " ", "\"", "\\", "\r", "\n", "\0", "\u{1}", "null", "N"];
    let dialects = [
        "",
        "--csv",
        "--format jsonl",
        r"--escaped-by \\",
        r"--escaped-by \\ --enclosed-by ~ -z",
        r#"--optionally-enclosed-by " --fields-terminated-by \t"#,
        r"--escaped-by \\ --lines-terminated-by \r --header",
    ];
    let mut random = fastrand::Rng::with_seed(17);
    let mut exported_count = 0;
    for flags in dialects.repeat(6) {
        let mut generate_value = || {
            let value: String =
                (0..random.usize(..3)).map(|_| random.choice(pieces).unwrap()).collect();
            if random.u8(..8) == 0 {
                "NULL".to_owned()
            } else {
                format!("X'{}'", hex::encode(value))
            }
        };
        let rows =
            [(); 2].map(|()| format!("({}, {})", generate_value(), generate_value())).join(", ");
        case.sql(&format!("DELETE FROM s; DELETE FROM t; INSERT INTO s VALUES {rows}"));
        let import_flags = format!("--table s -m 1 --delete-target-dir --target-dir in {flags}");
        let import = case.command("import", &import_flags).launch().end();
        if import.code != Some(0) {
            import.fails_with(&["--allow-ambiguous-text"]);
            continue;
        }
        case.export("").succeeds();
        let dump_table =
            |table| case.sql(&format!("SELECT HEX(a), HEX(b) FROM {table} ORDER BY 1, 2"));
        assert_eq!(dump_table("t"), dump_table("s"), "{flags}");
        exported_count += 1;
    }
    assert!(exported_count > 25, "{exported_count}");
}
