//! What transforms cost: each language's template, on one text column.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use sqooner_testbed::{Guests, Run};

use crate::bench::Bench;
use crate::check::{Digest, Essence};
use crate::import::import_to_disk;
use crate::measure::{Contender, compare};

const LANGUAGES: [(&str, &str); 3] = [("Rust", "rust"), ("Python", "python"), ("JavaScript", "js")];

/// The column `name`.
const NAME: Essence = |line| line.split(|&byte| byte == b',').nth(7).map(Into::into);

pub fn transforms(bench: &Bench) -> Result<()> {
    let (guests, folder) = (Guests::fetch()?, bench.scratch.path());
    let mut hiders = Vec::new();
    for (_, language) in LANGUAGES {
        for line in [
            format!("new {language} --kind transform --lang {language}"),
            format!("build {language}"),
        ] {
            guests
                .command(&bench.binary)
                .arg("plugin")
                .args(line.split(' '))
                .current_dir(folder)
                .run()?;
        }
        hiders.push(format!("{}/{language}/{language}.wasm:column=name", folder.display()));
    }
    std::fs::write(folder.join("key"), "0123456789abcdef")?;
    let hash = format!("mask:hash=name,key=file:{}", folder.join("key").display());

    // Each with the server's own version of the result. It has no HMAC, so there the rows are counted.
    let mut cases = vec![
        ("None", None, Some("name")),
        ("`map:trim`", Some("map:trim=name"), Some("name")),
        ("`mask:redact`", Some("mask:redact=name"), Some("'***'")),
        ("`mask:last`", Some("mask:last=name,digits=0"), Some("REPEAT('*', CHAR_LENGTH(name))")),
        ("`mask:hash`", Some(&*hash), None),
    ];
    cases.extend(
        LANGUAGES
            .iter()
            .zip(&hiders)
            .map(|(&(name, _), hider)| (name, Some(&**hider), Some("'***'"))),
    );
    let prepared = cases.iter().map(|&(name, transform, in_sql)| {
        let expected = in_sql
            .map(|sql| Digest::of_query(bench, &format!("SELECT {sql} FROM big.items")))
            .transpose()?;
        let check = move || {
            let found = Digest::of_files(&bench.output(), NAME)?;
            ensure!(found.lines == bench.rows, "there are {} rows", found.lines);
            expected.map_or(Ok(()), |expected| found.must_be(expected))
        };
        Ok((name, move || import(bench, "items", transform), check))
    });
    let prepared = prepared.collect::<Result<Vec<_>>>()?;
    let contenders: Vec<_> =
        prepared.iter().map(|(name, prepare, check)| Contender { name, prepare, check }).collect();
    compare(
        &format!("{} rows to the local disk, with a transform of one text column", bench.rows),
        bench.runs,
        &contenders,
    )?;

    bench.mysql.sql("USE big; CREATE TABLE one (PRIMARY KEY (id)) SELECT * FROM items LIMIT 1")?;
    let starts = [&cases[0]].into_iter().chain(&cases[cases.len() - LANGUAGES.len()..]);
    let starts: Vec<_> = starts
        .map(|&(name, transform, _)| (name, move || import(bench, "one", transform)))
        .collect();
    let check = &|| has_one_row(&bench.output());
    let contenders: Vec<_> =
        starts.iter().map(|(name, prepare)| Contender { name, prepare, check }).collect();
    compare("One row, with a cached plugin", 4 * bench.runs, &contenders)
}

fn import(bench: &Bench, table: &str, transform: Option<&str>) -> Result<Vec<Command>> {
    import_to_disk(
        bench,
        table,
        &transform.map_or(Vec::new(), |plugin| vec!["--transform", plugin]),
    )
}

fn has_one_row(directory: &Path) -> Result<()> {
    ensure!(Digest::of_files(directory, NAME)?.lines == 1, "there is not one row");
    Ok(())
}
