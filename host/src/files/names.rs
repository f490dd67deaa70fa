//! Column names as Sqoop cleans them for Java and Avro.

use std::collections::{HashMap, HashSet};

const JAVA_KEYWORDS: &str = "abstract assert boolean break byte case catch char class const continue default do \
    double else enum extends false final finally float for goto if implements import instanceof int interface \
    long native new null package private protected public return short static strictfp super switch \
    synchronized this throw throws transient true try void volatile while";

pub fn cleaned(name: &str) -> String {
    let kept = name.chars().filter(|character| !character.is_whitespace());
    let plain: String = kept
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
        .collect();
    let is_legal = plain.starts_with(|first: char| first.is_ascii_alphabetic())
        && JAVA_KEYWORDS.split(' ').all(|word| word != plain);
    if is_legal { plain } else { format!("_{plain}") }
}

/// Replaces each of `stored_names` with the one of `column_names` that it refers to, if any.
///
/// A name refers to the column that equals it, ignoring case. Otherwise it refers to the column
/// whose cleaned name it is, provided that there is just one and no other name equals that column.
pub fn resolve_names<'a>(
    stored_names: &[String],
    column_names: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let stored: HashSet<_> = stored_names.iter().map(|name| name.to_lowercase()).collect();
    let mut by_name = HashMap::new();
    let mut by_cleaned_name = HashMap::<_, Vec<_>>::new();
    for column in column_names {
        let name = column.to_lowercase();
        if stored.contains(&name) {
            by_name.insert(name, column);
        } else {
            by_cleaned_name.entry(cleaned(column).to_lowercase()).or_default().push(column);
        }
    }
    let resolve_name = |name: &String| {
        let key = name.to_lowercase();
        match (by_name.get(&key), by_cleaned_name.get(&key).map(Vec::as_slice)) {
            (Some(column), _) | (None, Some([column])) => (*column).to_owned(),
            _ => name.clone(),
        }
    };
    stored_names.iter().map(resolve_name).collect()
}

/// Compares column names as MySQL does, ignoring case.
pub fn is_same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
