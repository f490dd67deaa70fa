//! `--options-file`: one argument a line.

use anyhow::{Context, Error, anyhow};

use crate::text_file;

const FLAGS: [&str; 2] = ["--options-file", "-options-file"];
const QUOTES: [char; 2] = ['"', '\''];

/// Replaces each options file with its arguments. It skips what it cannot read and adds to `errors`,
/// so that the caller can still find `--report`.
pub fn expand(words: Vec<String>, errors: &mut Vec<Error>) -> Vec<String> {
    let mut expanded = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let attached = word.split_once('=').filter(|(flag, _)| FLAGS.contains(flag));
        let path = match attached {
            Some((_, path)) => Some(path.to_owned()),
            None if FLAGS.contains(&word.as_str()) => words.next(),
            None => {
                expanded.push(word);
                continue;
            }
        };
        match path {
            Some(path) => expanded.extend(read_arguments(&path, errors)),
            None => errors.push(anyhow!("--options-file needs a file")),
        }
    }
    expanded
}

fn read_arguments(path: &str, errors: &mut Vec<Error>) -> Vec<String> {
    let failure = || format!("cannot read {path}");
    let bytes = std::fs::read(path).with_context(failure).unwrap_or_else(|error| {
        errors.push(error);
        Vec::new()
    });
    let text = text_file::decode(&bytes).with_context(failure).unwrap_or_else(|error| {
        errors.push(error);
        String::from_utf8_lossy_owned(bytes)
    });
    let (arguments, syntax_errors) = parse(&text);
    let context = format!("cannot read the options in {path}");
    errors.extend(syntax_errors.into_iter().map(|error| error.context(context.clone())));
    arguments
}

/// Returns the valid arguments, and the errors. These give a line's number but not its text, which may
/// be a password.
fn parse(text: &str) -> (Vec<String>, Vec<Error>) {
    let mut arguments = Vec::new();
    let mut errors = Vec::new();
    let mut pending = String::new();
    let text = text.replace("\r\n", "\n");
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if let Some(start) = line.strip_suffix('\\') {
            pending.push_str(start);
            continue;
        }
        let argument = std::mem::take(&mut pending) + line;
        match unquote(&argument) {
            _ if FLAGS.contains(&argument.as_str()) => {
                errors.push(anyhow!("line {number}: an options file cannot name another"));
            }
            Some(argument) => arguments.push(argument.to_owned()),
            None => errors.push(anyhow!(
                "line {number} has a quote at only one end; put other quotes around the whole line"
            )),
        }
    }
    if !pending.is_empty() {
        errors.push(anyhow!("the last line ends in a backslash, which continues a line"));
    }
    (arguments, errors)
}

fn unquote(argument: &str) -> Option<&str> {
    for quote in QUOTES {
        match (argument.strip_prefix(quote), argument.strip_suffix(quote)) {
            (Some(rest), _) => return rest.strip_suffix(quote),
            // As in: name = 'x'
            (None, Some(start)) => return start.contains(quote).then_some(argument),
            (None, None) => {}
        }
    }
    Some(argument)
}

#[test]
fn lines_are_trimmed_joined_and_unquoted() {
    let text = "# job\r\nimport\r\n\r\n  --query \r\nSELECT a \\\r\n  FROM t WHERE b = 'c'\n\" \"\n'\"'\n''";
    assert_eq!(
        parse(text).0,
        ["import", "--query", "SELECT a FROM t WHERE b = 'c'", " ", "\"", ""]
    );
    for bad in ["'open", "close\"", "\"", "a\\", "--options-file"] {
        assert!(!parse(bad).1.is_empty(), "{bad}");
    }
}
