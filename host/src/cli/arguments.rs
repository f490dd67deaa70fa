//! Reads arguments by Sqoop's rules, and writes them out in the one form that clap is sure of.

use std::collections::HashSet;

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, Command};
use log::{debug, error};

use super::foreign_flags::{self, ForeignFlag, Treatment};
use crate::problem::{closest, problem};

#[derive(Clone, Copy)]
enum Flag<'a> {
    Ours(&'a Arg),
    Foreign(ForeignFlag),
}

pub fn normalise(tool: &Command, words: &[String]) -> Result<Vec<String>> {
    let (words, extra) =
        words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let (mut normal, mut seen, mut foreign) = (Vec::new(), HashSet::new(), Vec::new());
    let mut next = 0;
    while let Some(word) = words.get(next) {
        next += 1;
        if word.is_empty() {
            continue;
        }
        let Some((flag, attached)) = recognise(tool, word) else {
            return Err(unrecognised(tool, words, next - 1));
        };
        let value = match (flag.takes_value(), attached) {
            (false, None) => None,
            (false, Some(_)) => bail!("{} takes no value", flag.spelling()),
            (true, Some(value)) => Some(value),
            (true, None) => {
                let value = words
                    .get(next)
                    .filter(|value| !value.starts_with('-') || find(tool, value).is_none());
                let Some(value) = value else {
                    let message = format!("Missing argument for option: {}", flag.spelling());
                    return Err(problem(
                        message,
                        "if a variable gives the value, check that it is set",
                    ));
                };
                next += 1;
                Some(value.as_str())
            }
        };
        let value = value.map(|value| value.strip_circumfix('"', '"').unwrap_or(value));
        match flag {
            Flag::Foreign(flag) => foreign.push((flag, value)),
            // The first of a repeated flag wins.
            Flag::Ours(arg)
                if seen.insert(arg.get_id()) || matches!(arg.get_action(), ArgAction::Append) =>
            {
                normal.push(
                    value.map_or(flag.spelling(), |value| format!("{}={value}", flag.spelling())),
                );
            }
            Flag::Ours(_) => {}
        }
    }
    // Every other format outranks sequence files.
    foreign.retain(|(flag, _)| {
        flag.name != "as-sequencefile" || !normal.iter().any(|word| word.starts_with("--as-"))
    });
    check_foreign(&foreign, extra.get(1..).unwrap_or_default())?;
    Ok(normal)
}

impl Flag<'_> {
    fn takes_value(self) -> bool {
        match self {
            Self::Ours(arg) => arg.get_action().takes_values(),
            Self::Foreign(flag) => flag.takes_value,
        }
    }

    fn spelling(self) -> String {
        match self {
            Self::Ours(arg) => match arg.get_long() {
                Some(long) => format!("--{long}"),
                None => format!("-{}", arg.get_short().expect("a flag has a name")),
            },
            Self::Foreign(flag) => format!("--{}", flag.name),
        }
    }
}

/// Any flag takes one hyphen or two.
fn find<'a>(tool: &'a Command, word: &str) -> Option<Flag<'a>> {
    let name = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let is_named = |arg: &&Arg| {
        arg.get_long_and_visible_aliases().is_some_and(|names| names.contains(&name))
            || name.parse().is_ok_and(|short| arg.get_short() == Some(short))
    };
    let ours = tool.get_arguments().find(is_named).map(Flag::Ours);
    ours.or_else(|| foreign_flags::all().find(|flag| flag.name == name).map(Flag::Foreign))
}

/// The flag, and its value if that is part of the word: `--table=t`, `-m1`, `-Dname=value`.
fn recognise<'a, 'w>(tool: &'a Command, word: &'w str) -> Option<(Flag<'a>, Option<&'w str>)> {
    let with_equals = word.split_once('=');
    let joined = word
        .split_at_checked(2)
        .filter(|&(flag, value)| flag == "-D" || (flag == "-m" && value.parse::<i32>().is_ok()));
    let mut attached = with_equals.into_iter().chain(joined);
    let alone = find(tool, word).map(|flag| (flag, None));
    alone.or_else(|| attached.find_map(|(flag, value)| Some((find(tool, flag)?, Some(value)))))
}

fn check_foreign(flags: &[(ForeignFlag, Option<&str>)], extra: &[String]) -> Result<()> {
    for &(ForeignFlag { name, treatment, .. }, value) in flags {
        match treatment {
            Treatment::Refused(reason) => bail!("--{name} is not available: {reason}"),
            Treatment::OnlyDefault(class) if !value.is_some_and(|value| value.ends_with(class)) => {
                bail!("--{name} can only be Sqoop's {class}: Sqooner loads no Java classes");
            }
            _ => debug!("--{name} has no effect"),
        }
    }
    let is_direct = flags.iter().any(|(flag, _)| flag.name == "direct");
    match extra.iter().find(|argument| !foreign_flags::is_harmless_for_mysqldump(argument)) {
        Some(argument) if is_direct => Err(problem(
            format!("`{}` is for mysqldump, which Sqooner does not run", without_secrets(argument)),
            "remove it; --source-codec mysql:utf8-in-latin1=COLUMN mends a wrong character set",
        )),
        _ => Ok(()),
    }
}

/// Logs the stray word and all after it, as Sqoop does.
fn unrecognised(tool: &Command, words: &[String], stray: usize) -> anyhow::Error {
    // A word that follows the password may be the rest of it, unquoted.
    let shown = |index: usize| {
        let last_flag = words[..index].iter().rfind(|word| word.starts_with('-'));
        let may_be_secret = last_flag.is_some_and(|flag| looks_secret(flag));
        let is_flag =
            words[index].starts_with('-') && last_flag != words.get(index.wrapping_sub(1));
        if may_be_secret && !is_flag { "***".to_owned() } else { without_secrets(&words[index]) }
    };
    for index in (stray..words.len()).filter(|&index| !words[index].is_empty()) {
        error!(target: "tool::BaseSqoopTool", "Unrecognized argument: {}", shown(index));
    }
    let typed = words[stray].trim_start_matches('-').split('=').next().unwrap_or_default();
    let known = tool
        .get_arguments()
        .filter_map(Arg::get_long)
        .chain(foreign_flags::all().map(|flag| flag.name));
    let name = tool.get_name();
    let is_for_one_table =
        ["table", "query", "e", "columns", "where", "split-by", "target-dir", "append"]
            .contains(&typed);
    let hint = match closest(typed, known) {
        _ if !words[stray].starts_with('-') => {
            "put quotes around a value that holds spaces".to_owned()
        }
        _ if typed == "executor" => {
            "only imports run on Spark; an export's writers must all commit together, in one process".to_owned()
        }
        _ if is_for_one_table && name == "import-all-tables" => {
            "it belongs to `import`, which copies one table".to_owned()
        }
        Some(meant) => format!("did you mean --{meant}?"),
        None => format!("`sqooner help {name}` lists the flags"),
    };
    problem(format!("`{name}` does not take `{}`", shown(stray)), hint)
}

fn looks_secret(word: &str) -> bool {
    let word = word.to_lowercase();
    word.trim_start_matches('-').starts_with('p')
        || ["pass", "pwd", "secret"].iter().any(|part| word.contains(part))
}

/// A word that we did not understand, less any part that may be a password.
pub fn without_secrets(word: &str) -> String {
    let kept = match word.split_once('=') {
        _ if word.starts_with("-p") && !word.starts_with("-pas") => "-p",
        _ if word.contains("://") && word.contains('@') => {
            word.split("//").next().unwrap_or_default()
        }
        Some((name, _)) if looks_secret(word) => &word[..=name.len()],
        _ => word,
    };
    if kept == word { word.to_owned() } else { format!("{kept}***") }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::flags::Tool;

    fn normal(words: &[&str]) -> Result<String> {
        let mut command = Tool::command();
        command.build();
        let words: Vec<_> = words.iter().map(|&word| word.to_owned()).collect();
        Ok(normalise(command.find_subcommand("import").unwrap(), &words)?.join(" "))
    }

    #[test]
    fn sqoops_quirks_hold() {
        let cases: [(&[&str], &str); 8] = [
            (
                &["-hive-drop-import-delims", "--m", "1", "--P"],
                "--hive-drop-import-delims --num-mappers=1 -P",
            ),
            (&["-m1", "--table=a=b", "-m", "2"], "--num-mappers=1 --table=a=b"),
            (&["-Da=b", "-D", "a=c", "-fs", "file:///"], "-D=a=b -D=a=c --fs=file:///"),
            (&["--where", "\"a = 1\"", "--enclosed-by", "\""], "--where=a = 1 --enclosed-by=\""),
            (
                &["--null-string", "", "", "--null-non-string", "-1"],
                "--null-string= --null-non-string=-1",
            ),
            (&["--outdir", "x", "--direct", "--", "--lock-tables"], ""),
            (&["--as-sequencefile", "--as-textfile"], "--as-textfile"),
            (&["--password", "-x"], "--password=-x"),
        ];
        for (words, expected) in cases {
            assert_eq!(normal(words).unwrap(), expected);
        }
    }

    #[test]
    fn what_sqoop_refuses_or_we_cannot_honour_is_refused() {
        let cases: [&[&str]; 7] = [
            &["--tab", "t"],
            &["stray"],
            &["--where", "--table", "t"],
            &["--append=true"],
            &["--as-sequencefile"],
            &["--validator", "my.Validator"],
            &["--direct", "--", "--default-character-set=latin1"],
        ];
        for words in cases {
            assert!(normal(words).is_err(), "{words:?}");
        }
    }
}
