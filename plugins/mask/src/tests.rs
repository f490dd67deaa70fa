use sqooner_sdk::Value;
use sqooner_sdk::transform::run;

use super::*;

fn masked(options: &[(&str, &str)], value: Value) -> Result<Value<'static>> {
    let data_type = if matches!(value, Value::Int(_)) { DataType::Int64 } else { DataType::Text };
    Ok(run::<Mask>(options, &[("C", data_type)], &[vec![value]])?.1.remove(0).remove(0))
}

#[test]
fn each_rule_hides_its_part() {
    let cases: [(_, Value, Value); 7] = [
        ("last", "4111-1111 é 12-34".into(), "************12*34".into()),
        ("last", 12345.into(), "*2345".into()),
        ("last", "药1234".into(), "*****".into()),
        ("last", "".into(), "".into()),
        ("last", Value::Null, Value::Null),
        ("redact", "a".into(), "***".into()),
        ("redact", 1.into(), Value::Null),
    ];
    for (rule, value, expected) in cases {
        assert_eq!(masked(&[(rule, "c")], value).unwrap(), expected);
    }
}

#[test]
fn a_number_and_its_text_hash_alike_so_that_joins_hold() {
    let hashed = |key, value| masked(&[("hash", "c"), ("key", key)], value);
    let key = "0123456789abcdef";
    assert_eq!(hashed(key, 7.into()).unwrap(), hashed(key, "7".into()).unwrap());
    assert_ne!(hashed(key, 7.into()).unwrap(), hashed("fedcba9876543210", 7.into()).unwrap());
    assert!(hashed("short", 7.into()).is_err());
}

#[test]
fn a_mistyped_column_is_not_left_unmasked() {
    assert!(masked(&[("redact", "d")], "a".into()).is_err() && masked(&[], "a".into()).is_err());
    assert_eq!(masked(&[("redact", "d"), ("optional", "true")], "a".into()).unwrap(), "a".into());
}
