//! Bit flips and truncations in every format and codec.

mod random_damage;

use std::fs;
use std::path::PathBuf;

use sqooner_testbed::Python;

use crate::foreign_files::avro_builder::*;
use crate::foreign_files::{run_writer, write_bytes};
use crate::support::*;

/// Creates the table `s` with `row_count` rows, and an empty copy `t`.
fn create_sample_table(row_count: u32) -> String {
    format!(
        "CREATE TABLE s (id INT PRIMARY KEY, amount DECIMAL(10, 2), at DATETIME(6), day DATE,
             label VARCHAR(9), note TEXT, ratio DOUBLE, flag TINYINT(1));
         INSERT INTO s SELECT n, n * 1.25, '2020-01-01' + INTERVAL n * 1000003 MICROSECOND,
             '2020-01-01' + INTERVAL n % 999 DAY, CONCAT('label', n % 3),
             IF(n % 5, LEFT(MD5(n), 9), NULL), n / 7e0, n % 2 FROM {};
         CREATE TABLE t LIKE s",
        numbers(row_count)
    )
}

fn find_data_file(case: &Case, directory: &str) -> PathBuf {
    let names = names_in(&case.path(directory));
    case.path(directory).join(names.iter().find(|name| name.starts_with("part-")).unwrap())
}

/// Checks that export, verify and merge each fail on the file in `directory`, and name it.
#[track_caller]
fn assert_tools_fail(case: &Case, directory: &str, message: &str) {
    let file = find_data_file(case, directory);
    let phrases = [file.to_str().unwrap(), message];
    case.command("export", &format!("--table t --export-dir {directory}")).fails_with(&phrases);
    case.command("verify", &format!("--table s --target-dir {directory}")).fails_with(&phrases);
    let merge =
        format!("merge --new-data new --onto {directory} --target-dir merged --merge-key id");
    case.program("sqooner").args(words(&merge)).fails_with(&phrases);
    assert_eq!(case.rows("t"), "");
    assert!(!case.path("merged").exists());
}

#[test]
fn avro_counts_and_lengths_are_validated() {
    let case = Case::new("CREATE TABLE s (id INT PRIMARY KEY); CREATE TABLE t LIKE s");
    let id = r#"{"name":"id","type":["null","int"]}"#;
    write_bytes(&case, "new/part-0.avro", &build_file(id, &[], &[encode_longs(&[1, 9])]));
    let header = build_header(&build_schema(id), &[]);
    let snappy_header = build_header(&build_schema(id), &[("avro.codec", "snappy")]);
    let records = encode_longs(&[1, 1, 1, 2, 1, 3]);
    let valid_block = build_block(3, &records);
    let wrong_sync_block = [&valid_block[..valid_block.len() - 1], b"?", &valid_block].concat();
    let huge_block = [&encode_longs(&[3, 1 << 50])[..], &records, SYNC_MARKER].concat();
    let examples = [
        (&header, build_block(2, &records), "2 bytes follow the last record"),
        (&header, build_block(4, &records), "unexpected end of data"),
        (&header, build_block(-3, &records), "declares -3 records"),
        (&header, build_block(1, &encode_longs(&[3, 1])), "index 3 is not in 0..2"),
        (&header, wrong_sync_block, "sync marker does not follow"),
        (&header, huge_block, "invalid length"),
        (&snappy_header, build_block(1, b"\xff\xff\xff\xff\x07\0\0\0\0"), "declares 2147483647"),
        (&snappy_header, build_block(1, b"\x02\x04\x02\x02\0\0\0\0"), "CRC-32 mismatch"),
    ];
    for (header, block, message) in examples {
        write_bytes(&case, "in/part-0.avro", &[&header[..], &block].concat());
        assert_tools_fail(&case, "in", message);
    }

    for (field_type, message) in [
        (r#"{"type":"array","items":"null"}"#, "declares 2000000000 items"),
        (r#"["null","r"]"#, "the schema is recursive"),
    ] {
        let fields = format!(r#"{id},{{"name":"other","type":{field_type}}}"#);
        let record = encode_longs(&[1, 1, 2_000_000_000, 0]);
        write_bytes(&case, "in/part-0.avro", &build_file(&fields, &[], &[record]));
        case.export("--columns id").fails_with(&["part-0.avro", message]);
    }
}

#[test]
fn parquet_damage_fails_every_tool() {
    let case = Case::new(&create_sample_table(100));
    let import =
        |flags: &str| case.command("import", &format!("--table s -m 1 --as-parquetfile {flags}"));
    import("--where id=1 --target-dir new").succeeds();
    import("--compression-codec none --target-dir in").succeeds();
    let file = find_data_file(&case, "in");
    let original = fs::read(&file).unwrap();
    let flip_bit = |offset: usize, mask: u8| {
        let mut bytes = original.clone();
        bytes[offset] ^= mask;
        fs::write(&file, bytes).unwrap();
    };
    // In a column that a merge copies without comparing it.
    flip_bit(original.windows(6).position(|bytes| bytes == b"label1").unwrap(), 1);
    assert_tools_fail(&case, "in", "CRC-32 mismatch in the page");
    // The sign of the first page's size.
    flip_bit(7, 1);
    assert_tools_fail(&case, "in", "invalid page header");
    flip_bit(original.len() - 20, 1);
    assert_tools_fail(&case, "in", "invalid Parquet footer");
    import("--append --target-dir in").fails_with(&[file.to_str().unwrap(), "Parquet footer"]);
}

#[test]
fn sizes_in_parquet_and_orc_footers_are_validated() {
    let case = Case::new("CREATE TABLE t (id INT)");
    let deep_schema = [&b"\x29\xfc\xa0\x8d\x06"[..], &b"\x48\0\x15\x02\0".repeat(100_000), b"\0"];
    for (footer, message) in [
        (&b"\x49\xfc\xff\xff\xff\xff\x07\0"[..], "a list declares 2147483647 items"),
        (b"\x29\x1c\x48\0\x15\xfe\xff\xff\xff\x0f\0\0", "more columns than the schema has"),
        (&deep_schema.concat(), "nests more than"),
    ] {
        let length = (footer.len() as u32).to_le_bytes();
        write_bytes(&case, "in/0", &[b"PAR1", footer, &length, b"PAR1"].concat());
        case.export("").fails_with(&["in/0", message]);
    }

    // A struct whose only field is of type 0, the struct itself.
    let footer = b"\x22\x09\x08\x0c\x12\x01\x00\x1a\x02id";
    let postscript = b"\x08\x0b\x28\0\x82\xf4\x03\x03ORC";
    write_bytes(&case, "in/0", &[&b"ORC"[..], footer, postscript, &[11]].concat());
    case.export("").fails_with(&["in/0", "invalid subtype 0"]);
}

#[test]
fn pyarrow_page_checksums_and_orc_streams_are_verified() {
    let case = Case::new(&create_sample_table(100));
    let flags =
        "--table s -m 1 --as-parquetfile --compression-codec none --target-dir parquet-none";
    case.command("import", flags).succeeds();
    run_writer(Python::fetch().unwrap().command(), &case, "copies");
    let overwrite_bytes = |directory: &str, offset: usize, replacement: &[u8]| {
        let file = find_data_file(&case, directory);
        let mut bytes = fs::read(&file).unwrap();
        bytes[offset..][..replacement.len()].copy_from_slice(replacement);
        fs::write(&file, bytes).unwrap();
        case.command("export", &format!("--table t --export-dir {directory}"))
    };
    overwrite_bytes("pyarrow-crc", 100, b"?")
        .fails_with(&["pyarrow-crc/part-0", "CRC-32 mismatch"]);

    // A block size of 128, 4 miniblocks and 80 values start the lengths of `note`.
    let bytes = fs::read(find_data_file(&case, "pyarrow-delta")).unwrap();
    let offset = bytes.windows(4).position(|window| window == b"\x80\x01\x04\x50").unwrap();
    overwrite_bytes("pyarrow-delta", offset + 3, b"\xff\xff\xff\xff\xff\x7f")
        .fails_with(&["pyarrow-delta/part-0", "lengths for 100 values"]);

    // Gives the stream of `note` an invalid deflate block type, on which orc-rust panics.
    let offset = fs::read_to_string(case.path("deflate-offset.txt")).unwrap().parse().unwrap();
    overwrite_bytes("orc-zlib", offset, &[0xff]).fails_with(&["orc-zlib/part-0", "damaged data"]);
}

#[test]
fn imports_and_merges_write_page_checksums() {
    let case = Case::new(&create_sample_table(50_000));
    let import = "--table s -m 1 --as-parquetfile";
    case.command("import", &format!("{import} --target-dir old")).succeeds();
    case.command("import", &format!("{import} --where id<=10 --target-dir new")).succeeds();
    let merge = "merge --new-data new --onto old --target-dir merged --merge-key id";
    case.program("sqooner").args(words(merge)).succeeds();
    assert_eq!(
        run_writer(Python::fetch().unwrap().command(), &case, "checksums"),
        "merged 49990 8/8\nmerged 10 8/8\nnew 10 8/8\nold 50000 8/8\n"
    );
}
