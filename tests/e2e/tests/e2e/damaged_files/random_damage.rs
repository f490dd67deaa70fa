//! Seeded bit flips and truncations, read in this process through the reader of every tool.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::Result;
use sqooner::files::{Container, Dataset, TextOptions};
use sqooner::fs::FileSystems;
use sqooner::runtime::Cancel;
use sqooner::wit::{DataType, DecimalType, Field};
use sqooner::{Limits, hadoop};
use sqooner_testbed::Python;

use super::{create_sample_table, find_data_file};
use crate::foreign_files::run_writer;
use crate::support::*;

const DEFAULT_ROUND_COUNT: u64 = 40;
const HANG_TIMEOUT: Duration = Duration::from_secs(120);
/// Each format's name and import flags, its codecs with a checksum, and those without.
const FORMATS: [(&str, &str, &str, &str); 3] = [
    ("parquet", "--as-parquetfile", "none gzip snappy lz4 zstd", ""),
    ("avro", "--as-avrodatafile", "bzip2 snappy zstd", "none deflate"),
    ("text", "", "gzip deflate bzip2 zstd", "none snappy lz4"),
];
/// The directories that `writers.py copies` creates.
const FOREIGN_DIRECTORIES: &str = "orc-uncompressed orc-zlib orc-snappy orc-lz4 orc-zstd \
    pyarrow-plain pyarrow-crc pyarrow-delta";

#[derive(Debug, Default)]
struct OutcomeCounts {
    /// The read failed with an error that names the file.
    failed: u64,
    unchanged: u64,
    /// The read succeeded, with rejected, changed or missing rows.
    changed: u64,
}

fn get_fields() -> Vec<Field> {
    let columns = [
        ("id", DataType::Int32),
        ("amount", DataType::Decimal(DecimalType { precision: 10, scale: 2 })),
        ("at", DataType::Datetime),
        ("day", DataType::Date),
        ("label", DataType::Text),
        ("note", DataType::Text),
        ("ratio", DataType::Float64),
        ("flag", DataType::Boolean),
    ];
    columns.map(|(name, data_type)| Field { name: name.into(), data_type }).into()
}

fn open_dataset(file: &Path) -> Result<Dataset> {
    let location =
        FileSystems::new(hadoop::Config::default(), true).resolve(file.to_str().unwrap())?;
    let options = TextOptions::default();
    Dataset::open(&location, &options, Limits::default(), &get_fields(), &Cancel::new())
}

/// Returns the columns of each batch, and the number of its rejected rows.
fn read_batches(dataset: &Dataset) -> Result<impl PartialEq + use<>> {
    let fields = get_fields();
    let cancel = Cancel::new();
    let mut batches = Vec::new();
    for chunk in dataset.chunks(&fields)? {
        dataset.read(&chunk, &fields, &cancel, |batch| {
            batches.push((batch.columns, batch.rejected.len()));
            Ok(())
        })?;
    }
    Ok(batches)
}

/// Truncates `original` in every fourth round, and flips one bit in the others.
fn damage_bytes(original: &[u8], round: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(round);
    let mut bytes = original.to_vec();
    if round % 4 == 3 {
        bytes.truncate(random.usize(1..original.len()));
        // An Avro file that ends with the sync marker of an earlier block is a valid file.
        if original.starts_with(b"Obj") && bytes.ends_with(&original[original.len() - 16..]) {
            bytes.pop();
        }
    } else {
        bytes[random.usize(..original.len())] ^= 1 << random.u8(..8);
    }
    bytes
}

/// Damages and reads `file` once a round, in a thread whose progress is awaited with a timeout.
fn count_outcomes(file: PathBuf, has_checksum: bool) -> OutcomeCounts {
    let round_count = env::var("SQOONER_DAMAGE_ROUNDS")
        .map_or(DEFAULT_ROUND_COUNT, |count| count.parse().unwrap());
    let path = file.display().to_string();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let original = fs::read(&file).unwrap();
        let intact = open_dataset(&file).unwrap();
        let expected = read_batches(&intact).unwrap();
        for round in 0..round_count {
            let damaged = damage_bytes(&original, round);
            fs::write(&file, &damaged).unwrap();
            // Opening text loads a plugin, which is slow. Each read decodes the whole file anyway.
            let is_text = intact.files[0].container == Container::Text;
            let actual = match is_text && damaged.len() == original.len() {
                true => read_batches(&intact),
                false => open_dataset(&file).and_then(|dataset| read_batches(&dataset)),
            };
            sender.send(actual.map(|actual| actual == expected)).unwrap();
        }
    });
    let mut counts = OutcomeCounts::default();
    for round in 0..round_count {
        match receiver.recv_timeout(HANG_TIMEOUT) {
            Ok(Ok(true)) => counts.unchanged += 1,
            Ok(Ok(false)) => {
                assert!(!has_checksum, "round {round} changed a value of {path}");
                counts.changed += 1;
            }
            Ok(Err(error)) => {
                assert!(format!("{error:#}").contains(&path), "round {round}: {error:#}");
                counts.failed += 1;
            }
            Err(error) => panic!("round {round} of {path} hung or panicked: {error}"),
        }
    }
    assert!(counts.failed + counts.changed > 0, "no damage to {path} had an effect");
    counts
}

#[test]
fn random_damage_to_our_files_is_detected() {
    let case = Case::new(&create_sample_table(100));
    for (format, flags, with_checksum, without_checksum) in FORMATS {
        for (codecs, has_checksum) in [(with_checksum, true), (without_checksum, false)] {
            for codec in codecs.split_whitespace() {
                let directory = format!("{format}-{codec}");
                let flags = format!("{flags} --compression-codec {codec} --target-dir {directory}");
                case.command("import", &format!("--table s -m 1 {flags}")).succeeds();
                let counts = count_outcomes(find_data_file(&case, &directory), has_checksum);
                println!("{directory}: {counts:?}");
            }
        }
    }
}

#[test]
fn random_damage_to_pyarrow_files_causes_no_panic_or_hang() {
    let case = Case::new(&create_sample_table(100));
    let flags =
        "--table s -m 1 --as-parquetfile --compression-codec none --target-dir parquet-none";
    case.command("import", flags).succeeds();
    run_writer(Python::fetch().unwrap().command(), &case, "copies");
    for directory in FOREIGN_DIRECTORIES.split_whitespace() {
        println!("{directory}: {:?}", count_outcomes(find_data_file(&case, directory), false));
    }
}

/// A page's CRC covers only its data, so a flip in its header must be caught by other checks.
#[test]
fn no_bit_flip_in_a_parquet_page_header_changes_a_value() {
    /// The longest header of these pages.
    const HEADER_LENGTH: usize = 28;
    /// The first fields of a data page's header, and of a dictionary page's.
    const HEADER_STARTS: [&[u8]; 2] = [b"\x15\x00\x15", b"\x15\x04\x15"];
    let case = Case::new(&create_sample_table(9));
    case.command("import", "--table s -m 1 --as-parquetfile --target-dir in").succeeds();
    let file = find_data_file(&case, "in");
    let original = fs::read(&file).unwrap();
    let read_file = || read_batches(&open_dataset(&file)?);
    let expected = read_file().unwrap();
    let is_in_header = |&offset: &usize| {
        let preceding =
            &original[offset.saturating_sub(HEADER_LENGTH)..original.len().min(offset + 3)];
        preceding.windows(3).any(|window| HEADER_STARTS.contains(&window))
    };
    let offsets: Vec<_> = (0..original.len()).filter(is_in_header).collect();
    assert!(offsets.len() > 8 * HEADER_LENGTH);
    for (offset, bit) in offsets.into_iter().flat_map(|offset| (0..8).map(move |bit| (offset, bit)))
    {
        let mut damaged = original.clone();
        damaged[offset] ^= 1 << bit;
        fs::write(&file, damaged).unwrap();
        assert!(!read_file().is_ok_and(|actual| actual != expected), "bit {bit} of byte {offset}");
    }
}
