use super::*;
use crate::Batch;

/// Parses `written` as `source`, casts it to `target`, and returns the result's text.
fn cast_text(source: &str, written: &str, target: &str) -> Option<String> {
    let format_value = |data_type, value: &Value| {
        let batch = Batch::of(&[data_type], &[vec![value.clone()]]);
        batch.columns[0].view(data_type).text(0).unwrap().into_owned()
    };
    let [source, target] = [source, target].map(|name| name.parse::<DataType>().unwrap());
    let value = text::parse(source, written).unwrap();
    let converted = cast_exactly(&value, &format_value(source, &value), target)?;
    Some(format_value(target, &converted))
}

#[test]
fn casts_that_would_change_the_value_are_rejected() {
    for (source, written, target) in [
        ("int32", "16777217", "float32"),
        ("int32", "123456790", "float32"),
        ("int64", "9007199254740993", "float64"),
        ("uint64", "18446744073709551615", "float64"),
        ("decimal(30,0)", "100000000000000000000000", "float64"),
        ("decimal(12,2)", "1234567.89", "float32"),
        ("decimal(30,20)", "0.10000000000000000001", "float64"),
        ("float64", "0.123456789012", "float32"),
        ("float64", "123456790", "float32"),
        ("float64", "1e-60", "float32"),
        ("float64", "1e60", "float32"),
        ("float64", "1.5", "int32"),
        ("float64", "1e-30", "decimal(10,2)"),
        ("text", "1e-400", "float64"),
        ("text", "16777217", "float32"),
        ("text", "1.000", "int32"),
        ("int8", "2", "boolean"),
        ("datetime", "2020-01-02 03:04:05", "date"),
    ] {
        assert_eq!(cast_text(source, written, target), None, "{written} to {target}");
    }
}

#[test]
fn exact_casts_keep_the_value() {
    for (source, written, target, expected) in [
        ("int32", "16777216", "float32", "1.6777216E7"),
        ("int32", "0", "float32", "0.0"),
        ("decimal(12,2)", "-0.10", "float32", "-0.1"),
        ("float64", "0.10000000149011612", "float32", "0.1"),
        ("text", " 1e300 ", "float64", "1.0E300"),
        ("float32", "123456792", "int64", "123456792"),
        ("float32", "123456792", "float64", "1.23456792E8"),
        ("decimal(6,3)", "5", "int8", "5"),
        ("boolean", "true", "float64", "1.0"),
        ("int8", "1", "boolean", "true"),
    ] {
        assert_eq!(cast_text(source, written, target).as_deref(), Some(expected), "{written}");
    }
}

#[test]
fn an_integer_fits_a_float_only_if_the_float_equals_it() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let integer = random.i64(..) >> random.u32(0..64) << random.u32(0..40);
        let fits = |target| cast_exactly(&integer.into(), &integer.to_string(), target).is_some();
        assert_eq!(
            fits(DataType::Float32),
            integer as f32 as i128 == i128::from(integer),
            "{integer}"
        );
        assert_eq!(
            fits(DataType::Float64),
            integer as f64 as i128 == i128::from(integer),
            "{integer}"
        );
    }
}
