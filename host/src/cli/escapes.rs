//! The escapes that Sqoop allows in delimiters and null tokens.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use log::warn;
use regex::{Captures, Regex};

pub fn delimiter(typed: &str) -> Result<char> {
    let characters: Vec<_> = typed.chars().collect();
    match characters[..] {
        [] => bail!("it is empty"),
        [only] => Ok(only),
        // How editors show a control character. Sqoop would take the caret.
        ['^', letter @ '@'..='_'] => Ok(char::from(letter as u8 - b'@')),
        ['\\', ..] => escaped(&typed[1..])
            .context(r"write one character, or an escape such as \t, \001 or \0x01"),
        [first, ..] => {
            warn!("A delimiter is one character, so {typed:?} is taken as {first:?}, as in Sqoop");
            Ok(first)
        }
    }
}

/// The character that follows from a backslash and `code`.
fn escaped(code: &str) -> Option<char> {
    let hex = ["0x", "0X", "x", "u"].iter().find_map(|prefix| code.strip_prefix(prefix));
    let number = match (code, hex) {
        ("t", _) => 9,
        ("n", _) => 10,
        ("r", _) => 13,
        ("b", _) => 8,
        ("f", _) => 12,
        ("\"" | "'" | "\\", _) => return code.parse().ok(),
        (_, Some(digits)) => u32::from_str_radix(digits, 16).ok()?,
        (octal, None) => u32::from_str_radix(octal, 8).ok()?,
    };
    char::from_u32(number)
}

/// Sqoop pastes null tokens into Java source. An escape that Java lacks, such as `\N`, stays.
pub fn java_literal(typed: &str) -> Result<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\\([tnrbf"'\\]|[0-3][0-7]{2}|[0-7]{1,2}|u[0-9a-fA-F]{4})"#).unwrap()
    });
    let replace = |found: &Captures| escaped(&found[1]).map_or(found[0].to_owned(), String::from);
    Ok(ESCAPE.replace_all(typed, replace).into_owned())
}

/// A Java literal that then served as a regular expression's replacement, losing more backslashes.
pub fn java_replacement(typed: &str) -> Result<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\\(.)").unwrap());
    Ok(QUOTED.replace_all(&java_literal(typed)?, "$1").into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delimiters_take_sqoops_spellings() {
        for typed in
            [r"\01", r"\001", r"\0001", r"\0x01", r"\0X1", r"\u0001", r"\x01", "^A", "\u{1}"]
        {
            assert_eq!(delimiter(typed).unwrap(), '\u{1}', "{typed}");
        }
        let typed = [r"\t", r"\054", r"\", r"\\", r"\0", "||", "¦"];
        assert_eq!(
            typed.map(|typed| delimiter(typed).unwrap()),
            ['\t', ',', '\\', '\\', '\0', '|', '¦']
        );
        assert!(["", r"\r\n", r"\q"].iter().all(|typed| delimiter(typed).is_err()));
    }

    #[test]
    fn tokens_lose_one_level_of_escapes() {
        let typed = [r"\\N", r"\N", r"\t\001", ""];
        assert_eq!(typed.map(|typed| java_literal(typed).unwrap()), [r"\N", r"\N", "\t\u{1}", ""]);
        assert_eq!(java_replacement(r"\\\\n").unwrap(), r"\n");
    }
}
