//! A value between two keys. It is a guess at the server's order, which the server then checks.

/// Case-blind collations and ASCII agree on the order of these.
const ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyz";
const ASCII_SETS: [&str; 5] = ["_utf8mb4", "_utf8mb3", "_utf8", "_latin1", "_ascii"];

/// Above `low`, and at most `high`.
pub fn integer(low: &str, high: &str) -> Option<String> {
    let (low, high): (i128, i128) = (low.parse().ok()?, high.parse().ok()?);
    Some((high - (high - low) / 2).to_string())
}

/// The same for literals like `_utf8mb4 X'6162'`: their common start, and one more byte.
pub fn string(low: &str, high: &str) -> Option<String> {
    let parse = |literal: &str| {
        let (set, digits) = literal.strip_suffix('\'')?.split_once(" X'")?;
        Some((set.to_owned(), hex::decode(digits).ok()?))
    };
    let ((set, low), (_, mut high)) = (parse(low)?, parse(high)?);
    let is_binary = set == "_binary";
    let fold = |byte: &u8| if is_binary { *byte } else { byte.to_ascii_lowercase() };
    let common = low.iter().zip(&high).take_while(|(a, b)| fold(a) == fold(b)).count();
    let (from, to) = (low.get(common).map_or(0, fold), *high.get(common)?);
    let place = |byte: u8| ALPHABET.iter().position(|&known| known == byte);
    high.truncate(common);
    high.push(match place(from).zip(place(fold(&to))) {
        _ if is_binary => to - to.saturating_sub(from) / 2,
        Some((first, last)) if first < last => match ALPHABET[last - (last - first) / 2] {
            letter if to.is_ascii_uppercase() => letter.to_ascii_uppercase(),
            other => other,
        },
        _ => to,
    });
    let is_valid = is_binary || (high.is_ascii() && ASCII_SETS.contains(&&*set));
    is_valid.then(|| format!("{set} X'{}'", hex::encode(high)))
}

#[test]
fn middles_lie_between() {
    let text = |low: &str, high: &str| {
        let [low, high] = [low, high].map(|text| format!("_utf8mb4 X'{}'", hex::encode(text)));
        let middle = hex::decode(string(&low, &high)?.split('\'').nth(1)?).ok()?;
        String::from_utf8(middle).ok()
    };
    assert_eq!(text("00aa", "ffe1").unwrap(), "8");
    assert_eq!(text("9f", "a0").unwrap(), "a");
    assert_eq!(text("ORD-A1", "ORD-E1").unwrap(), "ORD-C");
    assert_eq!(text("ab", "abc").unwrap(), "abc");
    assert_eq!(text("é", "ü"), None);
    assert_eq!(string("_binary X'0100'", "_binary X'01ff'").unwrap(), "_binary X'0180'");
    assert_eq!(integer("-2", "-1").unwrap(), "-1");
}
