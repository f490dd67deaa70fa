use std::collections::HashMap;

use sqooner_sdk::Value;

use super::*;

/// The key of one row, and whether such keys are promised to be distinct.
fn key(options: &[(&str, &str)], values: &[Value]) -> (String, bool) {
    let fields = values.iter().zip("abc".chars()).map(|(value, name)| Field {
        name: name.into(),
        data_type: if matches!(value, Value::Int(_)) { DataType::Int64 } else { DataType::Text },
    });
    let fields: Vec<_> = fields.collect();
    let types: Vec<_> = fields.iter().map(|field| field.data_type).collect();
    let (mut plugin, promises) = Composite::open(&Settings::new(options), &fields).unwrap();
    let keys = plugin.keys(&Batch::of(&types, &[values.to_vec()])).unwrap();
    (String::from_utf8(keys.values).unwrap(), promises.distinct)
}

#[test]
fn each_option_shapes_the_key() {
    let row = [Value::Int(-12), Value::Text("é_x".into())];
    let cases: [(&[_], _); 4] = [
        (&[], "-12_é_x"),
        (&[("pad", "4"), ("separator", "|")], "-0012|é_x"),
        (&[("reverse", "B")], "-12_x_é"),
        (&[("escape", "true")], r"-12_é\_x"),
    ];
    for (options, expected) in cases {
        assert_eq!(key(options, &row).0, expected);
    }
    // The MD5 of `1` starts with c4ca4238.
    assert_eq!(key(&[("hash", "4")], &[Value::Int(1)]).0, "c4ca_1");
    assert_eq!(key(&[("salt", "16")], &[Value::Int(1)]).0, "08_1");
}

#[test]
fn keys_that_are_promised_to_be_distinct_are() {
    let mut random = fastrand::Rng::with_seed(7);
    let all_options: [&[_]; 4] = [
        &[],
        &[("escape", "true")],
        &[("separator", "-")],
        &[("pad", "2"), ("reverse", "a"), ("salt", "3")],
    ];
    let mut clashes = 0;
    for (options, texts) in
        all_options.into_iter().flat_map(|options| (0..8).map(move |texts| (options, texts)))
    {
        let mut seen = HashMap::new();
        for _ in 0..2000 {
            let values = [0, 1, 2].map(|part| match texts >> part & 1 {
                0 => Value::Int(random.i64(-2..12)),
                _ => Value::Text(
                    (0..random.usize(0..3))
                        .map(|_| random.choice(['_', '-', '\\', '1']).unwrap())
                        .collect(),
                ),
            });
            let (key, is_promised) = key(options, &values);
            let does_clash = *seen.entry(key).or_insert(values.clone()) != values;
            assert!(!(does_clash && is_promised), "{options:?} {values:?}");
            clashes += u32::from(does_clash);
        }
    }
    assert!(clashes > 0);
}
