use super::*;
use crate::{ColumnBuilder, DataType, DecimalType, Value};

fn written(data_type: DataType, value: &Value) -> String {
    let mut builder = ColumnBuilder::new(data_type, 1);
    builder.push(value);
    let mut out = Vec::new();
    append(&mut out, &builder.finish().view(data_type), 0);
    String::from_utf8(out).unwrap()
}

fn decimal(precision: u8, scale: u8) -> DataType {
    DataType::Decimal(DecimalType { precision, scale })
}

#[test]
fn text_forms_survive_reading_and_writing() {
    let widest = format!("-{}.{}", "9".repeat(35), "9".repeat(30));
    let forms: [(DataType, &[&str]); 12] = [
        (DataType::Boolean, &["true", "false"]),
        (DataType::Int64, &["0", "-1", "99999999", "100000000", "-9223372036854775808"]),
        (DataType::Uint64, &["18446744073709551615", "10000000000000000"]),
        (DataType::Float32, &["1.6777216E7", "0.1", "0.001", "3.4028235E38", "9999999.0"]),
        (DataType::Float64, &["0.0", "-0.0", "1.0", "1.0E7", "1.5E-4", "0.001", "-2.5E-300"]),
        (decimal(10, 2), &["0.00", "-0.05", "12345678.90"]),
        (decimal(20, 0), &["0", "-99999999999999999999"]),
        (decimal(65, 30), &[&widest, "0.000000000000000000000000000001"]),
        (DataType::Date, &["0000-01-01", "1969-12-31", "2024-02-29", "9999-12-31"]),
        (DataType::Time, &["00:00:00", "-838:59:59", "25:00:00.5", "-00:00:00.000001"]),
        (DataType::Datetime, &["2020-01-02 03:04:05.0", "1000-01-01 23:59:59.00012"]),
        (DataType::Binary, &["", "00", "0a ff 00"]),
    ];
    for (data_type, texts) in forms {
        for text in texts {
            assert_eq!(written(data_type, &parse(data_type, text).unwrap()), *text);
        }
    }
}

#[test]
fn text_that_would_lose_something_is_not_read() {
    for (data_type, text) in [
        (DataType::Int8, "128"),
        (DataType::Int32, "1.5"),
        (DataType::Int32, ""),
        (DataType::Uint8, "-1"),
        (DataType::Int64, "1.23457E+11"),
        (DataType::Int32, "1,234"),
        (DataType::Boolean, "2"),
        (DataType::Float32, "1e39"),
        (decimal(3, 1), "100.0"),
        (decimal(3, 1), "1.25"),
        (DataType::Date, "2023-02-29"),
        (DataType::Date, "01-02-03"),
        (DataType::Datetime, "2023-01-01 24:00:00"),
        (DataType::Binary, "abc"),
    ] {
        assert_eq!(parse(data_type, text), None, "{text}");
    }
}

#[test]
fn numbers_agree_with_the_standard_library() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50_000 {
        let integer = random.i64(..) >> random.u32(0..64);
        assert_eq!(written(DataType::Int64, &Value::Int(integer)), integer.to_string());

        let short = integer as f64 / 10f64.powi(random.i32(0..9));
        for double in [short, f64::from_bits(random.u64(..0x7ff << 52))] {
            let text = written(DataType::Float64, &Value::Double(double));
            assert_eq!(text.parse(), Ok(double));
            if (1e-3..1e7).contains(&double.abs()) {
                assert_eq!(text.len(), format!("{double:?}").len(), "{text}");
            }
        }
    }
}

#[test]
fn decimals_of_any_length_keep_their_digits() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5_000 {
        let precision = random.u8(1..=76);
        let scale = random.u8(0..=precision);
        let length = random.u8(0..=precision - scale);
        let mut digits = |count| -> String {
            (0..count).map(|_| ['0', '0', '7', '9'][random.usize(..4)]).collect()
        };
        let (whole, fraction) = (digits(length), digits(scale));
        let text = format!("{:0>1}.{fraction}", whole.trim_start_matches('0'));
        let (text, data_type) = (text.trim_end_matches('.'), decimal(precision, scale));
        assert_eq!(written(data_type, &parse(data_type, text).unwrap()), text);
    }
}

#[test]
fn fractions_are_rounded_half_away_from_zero_and_noted() {
    for (data_type, text, expected, rounded) in [
        (decimal(4, 2), "1.005", "1.01", true),
        (decimal(4, 2), "-1.005", "-1.01", true),
        (decimal(4, 2), "0.0049", "0.00", true),
        (decimal(4, 2), " 1.5000 ", "1.50", false),
        (decimal(9, 8), "1E-7", "0.00000010", false),
        (decimal(4, 0), "1.2e3", "1200", false),
        (DataType::Int8, "TRUE", "1", false),
        (DataType::Int8, "7.0", "7", false),
        (DataType::Date, "2020/1/2 00:00:00.0", "2020-01-02", false),
        (DataType::Datetime, "2020-01-02T03:04", "2020-01-02 03:04:00.0", false),
        (DataType::Datetime, "2020-12-31 23:59:59.9999995", "2021-01-01 00:00:00.0", true),
    ] {
        let (value, was_rounded) = parse_rounding(data_type, text).unwrap();
        assert_eq!((written(data_type, &value).as_str(), was_rounded), (expected, rounded));
    }
}

#[test]
fn the_quick_reader_agrees_with_the_full_one() {
    let forms = [
        (DataType::Int8, "-99"),
        (DataType::Uint64, "999999999999999999"),
        (decimal(5, 2), "-999.99"),
        (DataType::Date, "2024-02-29"),
        (DataType::Datetime, "2024-12-31 23:59:59.123"),
    ];
    let (mut random, mut quick) = (fastrand::Rng::with_seed(2), 0);
    for (data_type, form) in forms.into_iter().cycle().take(50_000) {
        let mut text = form.as_bytes().to_vec();
        let at = random.usize(..text.len());
        let other = random.choice(b"0123456789-.: x").copied();
        text.splice(at..at + random.usize(0..2), other.filter(|_| random.u8(0..4) > 0));
        let mut column = ColumnBuilder::new(data_type, 1);
        if push_usual(&mut column, &text).is_some() {
            let text = str::from_utf8(&text).unwrap();
            assert_eq!(Some(column.finish().view(data_type).value(0)), parse(data_type, text));
            quick += 1;
        }
    }
    assert!(quick > 10_000);
}
