//! The built-in naming: names stay, unless they trouble Hive or its users.

use std::collections::HashSet;

use sqooner_sdk::naming::{Names, Naming, Rules};
use sqooner_sdk::{Error, Plugin, Result, Settings};

const COMMON: &str = "cast directory order reduce sort";

/// The reserved words of Hive 1.2 to 4.0.
const RESERVED: &str = "all alter and application array as authorization between bigint binary boolean both \
    by cache case cast char column commit compactionid conf connector constraint create cross cube current \
    current_date current_timestamp cursor database date dayofweek ddl decimal delete describe distinct double \
    drop else end exchange exists extended external extract false fetch float floor following for force \
    foreign from full function grant group grouping having if import in inner insert int integer intersect \
    interval into is join lateral leading left less like local macro map minus more none not null numeric \
    of older on only or order out outer over partialscan partition percent pkfk_join precision preceding \
    prepare preserve primary procedure qualify range reads real reduce references regexp revoke right rlike \
    rollback rollup row rows select set smallint some start sync table tablesample than then time timestamp \
    to trailing transform trigger true truncate unbounded union unique uniquejoin update user using \
    utc_tmestamp values varchar views when where window with";

pub struct HiveKeywords;

sqooner_sdk::export_naming!(HiveKeywords);

impl Plugin for HiveKeywords {
    const NAME: &str = "hive-keywords";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const OPTIONS: &[(&str, &str)] = &[
        ("keywords", "the columns that gain the suffix: common (default), all or none"),
        ("suffix", "letters, digits and underscores; default 1"),
        ("rename", "COLUMN=NAME; may be repeated"),
    ];
}

impl Naming for HiveKeywords {
    fn rename(settings: &Settings, source: Names, rules: &Rules) -> Result<Names> {
        let (keywords, suffix) = (keywords(settings)?, suffix(settings)?);
        let mut taken: HashSet<_> = rules.taken.iter().map(|name| name.to_lowercase()).collect();
        let mut names = vec![None; source.columns.len()];
        for (from, to) in settings.pairs("rename")? {
            let (from, to) = (from.to_lowercase(), to.to_lowercase());
            // One list may serve many tables, so the column need not be in this one.
            if let Some(index) = source.columns.iter().position(|name| name.to_lowercase() == from)
            {
                if !taken.insert(to.clone()) {
                    return Err(Error::option("rename", format!("another column is named `{to}`")));
                }
                names[index] = Some(to);
            }
        }

        let max_length = rules.max_length as usize;
        let allows = |character: char| match rules.plain {
            true => is_plain(character),
            false => !character.is_control() && !rules.forbidden.contains(character),
        };
        let wanted = source.columns.iter().map(|name| {
            let mended = mend(name, allows);
            match mended.as_str() {
                word if keywords.contains(word) => mended + suffix,
                word if rules.plain && word.starts_with(char::is_numeric) => format!("_{word}"),
                _ => mended,
            }
        });
        let mut wanted: Vec<_> =
            wanted.enumerate().filter(|(index, _)| names[*index].is_none()).collect();
        // A name that is fine as it is has the first claim.
        wanted.sort_by_key(|(index, name)| *name != source.columns[*index].to_lowercase());
        for (index, name) in wanted {
            let endings =
                [String::new()].into_iter().chain((2..).map(|number| format!("_{number}")));
            names[index] = endings
                .map(|ending| format!("{name:.*}{ending}", max_length - ending.len()))
                .find(|candidate| taken.insert(candidate.clone()));
        }
        Ok(Names {
            table: format!("{:.max_length$}", mend(&source.table, is_plain)),
            columns: names.into_iter().flatten().collect(),
        })
    }
}

fn keywords(settings: &Settings) -> Result<HashSet<&'static str>> {
    let lists = match settings.get("keywords").unwrap_or("common") {
        "common" => [COMMON, ""],
        "all" => [COMMON, RESERVED],
        "none" => ["", ""],
        other => {
            return Err(Error::option("keywords", format!("`{other}` is not common, all or none")));
        }
    };
    Ok(lists.into_iter().flat_map(str::split_whitespace).collect())
}

fn suffix(settings: &Settings) -> Result<&str> {
    let suffix = settings.get("suffix").unwrap_or("1");
    if suffix.is_empty() || !suffix.chars().all(is_plain) {
        return Err(Error::option("suffix", "it must be letters, digits and underscores"));
    }
    Ok(suffix)
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// A letter becomes its number, so that names in another script stay apart.
fn mend(name: &str, allows: impl Fn(char) -> bool) -> String {
    let mut mended = String::new();
    for character in name.trim().to_lowercase().chars() {
        match character {
            _ if allows(character) => mended.push(character),
            _ if character.is_ascii() => mended.push('_'),
            _ => mended += &format!("u{:04x}", u32::from(character)),
        }
    }
    if mended.is_empty() { "_".into() } else { mended }
}

#[cfg(test)]
mod tests;
