use super::*;

fn rename(options: &[(&str, &str)], plain: bool, columns: &[&str]) -> Vec<String> {
    let rules = Rules { max_length: 12, forbidden: ".,".into(), plain, taken: vec!["Old".into()] };
    let columns = columns.iter().map(|&name| name.into()).collect();
    let names = HiveKeywords::rename(
        &Settings::new(options),
        Names { table: "My-表".into(), columns },
        &rules,
    )
    .unwrap();
    assert_eq!(names.table, "my_u8868");
    names.columns
}

#[test]
fn keywords_gain_a_suffix_and_other_names_stay() {
    let columns = ["Order", "sort", "date", "名 字", "a.b", "2nd"];
    assert_eq!(rename(&[], false, &columns), ["order1", "sort1", "date", "名 字", "a_b", "2nd"]);
    assert_eq!(
        rename(&[("keywords", "none")], true, &columns),
        ["order", "sort", "date", "u540d_u5b57", "a_b", "_2nd"]
    );
    let options =
        [("keywords", "all"), ("suffix", "_"), ("rename", "SORT=rank"), ("rename", "absent=x")];
    assert_eq!(rename(&options, false, &columns[..3]), ["order_", "rank", "date_"]);
}

#[test]
fn a_name_that_is_fine_is_never_pushed_aside() {
    assert_eq!(
        rename(&[], false, &["order", "order1", "a.b", "a_b", "old"]),
        ["order1_2", "order1", "a_b_2", "a_b", "old_2"]
    );
}

#[test]
fn any_names_come_out_distinct_and_short_enough() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let pieces = ["order", "1", "_2", ".", "É", " ", "old"];
        let mut name = || (0..random.usize(0..5)).map(|_| random.choice(pieces).unwrap()).collect();
        let columns: Vec<String> = (0..30).map(|_| name()).collect();
        let names =
            rename(&[], random.bool(), &columns.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), 30);
        assert!(names.iter().all(|name| (1..=12).contains(&name.chars().count())
            && !name.contains('.')
            && name != "old"));
    }
}
