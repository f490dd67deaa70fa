use sqooner_sdk::transform::run;

use super::*;

fn mapped(options: &[(&str, &str)]) -> Result<(Vec<String>, Vec<Vec<Value<'static>>>)> {
    let fields = [("id", DataType::Int32), ("Name", DataType::Text), ("n", DataType::Text)];
    let rows =
        [vec![1.into(), " a ".into(), " 1.5".into()], vec![300.into(), Value::Null, Value::Null]];
    run::<Map>(options, &fields, &rows)
}

#[test]
fn all_options_name_the_columns_as_they_came_in() {
    let options = [
        ("rename", "name=who"),
        ("trim", "*"),
        ("default", "name=nobody"),
        ("cast", "n=decimal(4,2)"),
        ("default", "n=0"),
        ("constant", "batch=7"),
        ("cast", "batch=int8"),
        ("first", "batch"),
        ("first", "n"),
        ("drop", "id"),
    ];
    let (names, rows) = mapped(&options).unwrap();
    let cents = |unscaled: i32| Value::Decimal { unscaled: unscaled.into(), scale: 2 };
    assert_eq!(names, ["batch", "n", "who"]);
    assert_eq!(rows, [[7.into(), cents(150), "a".into()], [7.into(), cents(0), "nobody".into()]]);
}

#[test]
fn a_cast_never_rounds_or_cuts() {
    for (cast, row) in [("id=int8", 1), ("n=int64", 0), ("n=decimal(4,0)", 0), ("name=date", 0)] {
        assert!(
            matches!(mapped(&[("cast", cast)]), Err(Error::BadRow(bad)) if bad.row == row),
            "{cast}"
        );
    }
    assert_eq!(mapped(&[("cast", "id=text")]).unwrap().1[1][0], "300".into());
}

#[test]
fn an_unknown_column_is_refused_unless_optional() {
    for option in [
        ("drop", "x"),
        ("trim", "x"),
        ("first", "x"),
        ("cast", "x=text"),
        ("default", "x=1"),
        ("rename", "x=y"),
    ] {
        assert!(mapped(&[option]).is_err(), "{option:?}");
        assert_eq!(mapped(&[option, ("optional", "true")]).unwrap(), mapped(&[]).unwrap());
    }
}
