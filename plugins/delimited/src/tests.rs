use fastrand::Rng;
use sqooner_sdk::{DecimalType, Error, I256, Value};

use super::*;

type Options<'a> = &'a [(&'a str, &'a str)];

fn open(options: Options, types: &[DataType]) -> Result<Delimited> {
    let field = |&data_type| Field { name: "c".into(), data_type };
    let fields: Vec<_> = types.iter().map(field).collect();
    Ok(Delimited::open(&Settings::new(options), &fields)?.0)
}

fn encode_text(options: Options, value: Option<&str>) -> Result<String> {
    let types = [DataType::Text];
    let row = vec![value.map_or(Value::Null, |text| Value::Text(text.into()))];
    let bytes = open(options, &types)?.encode(&Batch::of(&types, &[row]))?;
    Ok(String::from_utf8(bytes).unwrap().strip_suffix('\n').unwrap().to_owned())
}

#[test]
fn values_are_escaped_and_enclosed() {
    let (escape, optional) = (("escape", "\\"), ("optionally-enclose", "'"));
    let cases: [(Options, Option<&str>, &str); 14] = [
        (&[], None, "null"),
        (&[escape], Some("a,b\\c\n"), "a\\,b\\\\c\\\n"),
        (&[escape, optional], Some("it's"), "it\\'s"),
        (&[escape, optional], Some("a,'b"), "'a,\\'b'"),
        (&[optional], Some("it's"), "it's"),
        (&[optional], Some("null"), "'null'"),
        (&[("enclose", "\"")], Some(""), "\"\""),
        (&[("enclose", "\"")], None, "null"),
        (&[("enclose", "\""), ("escape", "\"")], Some("a\"b"), "\"a\"\"b\""),
        (&[escape, ("null-string", "\\N")], None, "\\N"),
        (&[escape, ("null-string", "\\N")], Some("\\N"), "\\\\N"),
        (&[("null-string", "")], Some(""), ""),
        (&[("hive-delims", " ")], Some("a\r\nb\u{1}"), "a  b "),
        (&[("allow-ambiguous", "true")], Some("a,b"), "a,b"),
    ];
    for (options, value, expected) in cases {
        assert_eq!(encode_text(options, value).unwrap(), expected, "{options:?}");
    }
}

#[test]
fn hives_text_has_no_raw_line_break() {
    let hive = [("hive", "true"), ("escape", "\\"), ("escape-breaks", "true")];
    assert_eq!(encode_text(&hive, Some("a\r\n\\n")).unwrap(), r"a\r\n\\n");
    assert_eq!(encode_text(&hive, None).unwrap(), r"\N");
    assert!(encode_text(&hive[..2], Some("a\nb")).is_err());
    assert!(encode_text(&hive[..1], Some(r"\N")).is_err());
}

#[test]
fn values_that_could_not_be_read_back_are_refused() {
    let cases: [(Options, &str); 7] = [
        (&[], "a,b"),
        (&[], "a\nb"),
        (&[], "a\rb"),
        (&[], "null"),
        (&[("hive-delims", ",")], "a\nb"),
        (&[("enclose", "'")], "it's"),
        (&[("optionally-enclose", "'")], "'tis"),
    ];
    for (options, value) in cases {
        assert!(matches!(encode_text(options, Some(value)), Err(Error::BadRow(_))), "{value:?}");
    }
}

#[test]
fn dialects_whose_marks_collide_are_refused() {
    let cases: [Options; 4] =
        [&[("fields", "\n")], &[("escape", ",")], &[("null-string", "a,b")], &[("fields", "ab")]];
    for options in cases {
        assert!(matches!(open(options, &[]), Err(Error::BadOption(_))), "{options:?}");
    }
}

#[test]
fn bad_records_are_set_aside_and_crlf_and_blank_lines_are_not() {
    let types = [DataType::Int32, DataType::Text];
    let decoded = open(&[], &types).unwrap().decode(b"1,a\r\n\nx,b\n2\n3,c", true).unwrap();
    let row = |id, name: &'static str| vec![Value::Int(id), Value::Text(name.into())];
    assert_eq!(decoded.batch, Batch::of(&types, &[row(1, "a"), row(3, "c")]));
    let spans: Vec<_> = decoded.rejected.iter().map(|bad| (bad.span.start, bad.span.end)).collect();
    assert_eq!(spans, [(6, 10), (10, 12)]);
}

const TYPES: [DataType; 12] = [
    DataType::Text,
    DataType::Text,
    DataType::Binary,
    DataType::Boolean,
    DataType::Int64,
    DataType::Uint64,
    DataType::Float32,
    DataType::Float64,
    DataType::Decimal(DecimalType { precision: 65, scale: 4 }),
    DataType::Date,
    DataType::Time,
    DataType::Datetime,
];

fn random_value(random: &mut Rng, data_type: DataType) -> Value<'static> {
    const PIECES: [&str; 18] = [
        "a",
        "null",
        "\\N",
        ",",
        "\t",
        "\n",
        "\r",
        "\\",
        "\"",
        "'",
        "\u{1}",
        "\0",
        "¦",
        "§",
        "药",
        " ",
        "|",
        "a value that is longer than one step of the copy",
    ];
    let integer = random.i64(..) >> random.u32(0..64);
    match data_type {
        _ if random.u8(0..8) == 0 => Value::Null,
        DataType::Text => {
            let pieces = (0..random.usize(0..4)).map(|_| PIECES[random.usize(..PIECES.len())]);
            Value::Text(pieces.collect::<String>().into())
        }
        DataType::Binary => {
            Value::Binary(integer.to_le_bytes()[..random.usize(0..4)].to_vec().into())
        }
        DataType::Boolean => Value::Boolean(random.bool()),
        DataType::Uint64 => Value::UInt(integer as u64),
        DataType::Float32 => Value::Float(f32::from_bits(random.u32(..0xff << 23))),
        DataType::Float64 => Value::Double(-f64::from_bits(random.u64(..0x7ff << 52))),
        DataType::Decimal(of) => {
            Value::Decimal { unscaled: I256::from(integer) << random.u32(0..140), scale: of.scale }
        }
        DataType::Date => Value::Date(random.i32(-719_528..2_932_897)),
        DataType::Time => Value::Time(integer % 3_020_399_000_000),
        DataType::Datetime => Value::DateTime(integer % 62_000_000_000_000_000),
        _ => Value::Int(integer),
    }
}

fn random_options(random: &mut Rng) -> Vec<(&'static str, &'static str)> {
    let choices: [(&str, &[&str]); 7] = [
        ("csv", &["false", "false", "true"]),
        ("fields", &["\t", "\u{1}", "¦", " ", "-", "."]),
        ("lines", &["|", "\r", "§", ":"]),
        (if random.bool() { "enclose" } else { "optionally-enclose" }, &["\"", "'"]),
        ("escape", &["\\", "\\", "\""]),
        // A chosen token may clash with values by the user's leave, so these are none of them.
        ("null-string", &["\\Z", "NULL"]),
        ("null-non-string", &["\\N", "?"]),
    ];
    if random.u8(0..5) == 0 {
        let escapes = [("escape", "\\"), ("escape-breaks", "true")];
        return [&[("hive", "true"), ("fields", "\u{1}")], &escapes[..random.usize(0..3)]].concat();
    }
    let chosen = choices.into_iter().filter_map(|(key, values)| {
        let value = *random.choice(values)?;
        (random.u8(0..3) > 0).then_some((key, value))
    });
    chosen.collect()
}

#[test]
fn decoding_what_was_encoded_gives_the_input() {
    let mut encoded = 0;
    for seed in 0..20_000 {
        let random = &mut Rng::with_seed(seed);
        let options = random_options(random);
        let types: Vec<_> = (0..random.usize(1..5)).map(|_| TYPES[random.usize(..12)]).collect();
        let rows: Vec<Vec<_>> = (0..random.usize(0..10))
            .map(|_| types.iter().map(|&of| random_value(random, of)).collect())
            .collect();
        let mut format = open(&options, &types).unwrap();
        let Ok(bytes) = format.encode(&Batch::of(&types, &rows)) else { continue };
        encoded += 1;

        // A reader knows only the recorded dialect, and gets its bytes in arbitrary pieces.
        let recorded = format.dialect.settings_for_readers();
        let recorded: Vec<_> =
            recorded.iter().map(|setting| (&*setting.key, &*setting.value)).collect();
        let mut format = open(&recorded, &types).unwrap();
        let middle = random.usize(..=bytes.len());
        if let Some(found) = format.find_record(&bytes[middle..]) {
            let spans = format.decode(&bytes, true).unwrap().spans;
            assert!(spans.iter().any(|span| span.end as usize == middle + found), "seed {seed}");
        }
        let first = format.decode(&bytes[..random.usize(..=bytes.len())], false).unwrap();
        let rest = format.decode(&bytes[first.consumed as usize..], true).unwrap();
        let (first_rows, other_rows) = rows.split_at(first.batch.rows as usize);
        assert!(first.rejected.is_empty() && rest.rejected.is_empty(), "seed {seed}");
        assert_eq!(first.batch, Batch::of(&types, first_rows), "seed {seed}");
        assert_eq!(rest.batch, Batch::of(&types, other_rows), "seed {seed}");
    }
    assert!(encoded > 14_000, "only {encoded} cases were encoded");
}

#[test]
fn fields_that_are_not_wanted_are_only_counted() {
    let types = [DataType::Text, DataType::Int32, DataType::Text];
    let mut format = open(&[("only", "1"), ("escape", "\\")], &types).unwrap();
    let decoded = format.decode(b"\xff,1,a\na\\,b,2,null\na,3\na,x,b\n,4,", true).unwrap();
    let row = |id| vec![Value::Text("".into()), Value::Int(id), Value::Text("".into())];
    let [found, expected] =
        [decoded.batch, Batch::of(&types, &[1, 2, 4].map(row))].map(|batch| format!("{batch:?}"));
    assert_eq!((found, decoded.rejected.len()), (expected, 2));
}
