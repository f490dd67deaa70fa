//! Which of the tools and flags a tenant of the service may use, and what it gets in place of the others.

use std::any::TypeId;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

use super::commands::Commands;
use super::definition::{argument, flag_of};
use super::remote::take;
use crate::grant::refusal;
use crate::problem::problem;
use crate::saved::Definition;
use crate::service::{Admitted, Tenant, Workspace};

const MAX_ARGUMENTS: usize = 1000;
const TOOLS: &str = "create-hive-table eval export import import-all-tables list-databases list-tables merge verify";
/// Besides every flag that takes a local file.
const DENIED_FLAGS: &str = "--username --password --password-file --password-alias -P --server --help --executor --principal";
/// They shape the output, and name no host or file.
const PROPERTIES: &str = "sqoop.hbase.add.row.key sqoop.bigdecimal.format.string mapreduce.output.basename \
    mapreduce.fileoutputcommitter.marksuccessfuljobs mapreduce.output.fileoutputformat.compress \
    mapreduce.output.fileoutputformat.compress.codec mapred.output.compress mapred.output.compression.codec";
/// The others that start so tune Sqoop's MapReduce job, and are dropped.
const IDLE_PROPERTIES: &str = "mapreduce. mapred. org.apache.sqoop.splitter. sqoop.export.";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

pub fn admit(tenant: &Tenant, Definition { tool, arguments }: &Definition) -> Result<Admitted> {
    static COMMANDS: LazyLock<Commands> = LazyLock::new(|| Commands::new(false));
    ensure!(arguments.len() <= MAX_ARGUMENTS, "a job has at most {MAX_ARGUMENTS} arguments");
    ensure!(is_among(TOOLS, tool), "the service runs only these tools: {TOOLS}");
    let command = COMMANDS.find(tool)?;
    let mut words = Vec::new();
    for word in COMMANDS.normalise(&command, arguments)? {
        let is_local = argument(&command, &word)
            .is_some_and(|flag| flag.get_value_parser().type_id() == TypeId::of::<PathBuf>());
        if is_local || is_among(DENIED_FLAGS, flag_of(&word)) {
            let hint = "leave it out; the service knows the logins and the cluster, and reads no file of yours";
            return Err(problem(format!("{} is not granted", flag_of(&word)), hint));
        }
        if word.strip_prefix("-D=").map_or(Ok(true), has_effect)? {
            words.push(word);
        }
    }
    let has_flag = |long: &str| command.get_arguments().any(|flag| flag.get_long() == Some(long));
    if has_flag("num-mappers") {
        let asked = take(&mut words, "num-mappers").map_or(Ok(0), |count| count.parse::<i64>());
        let asked = asked.map_err(|_| anyhow::anyhow!("-m takes a number"))?;
        let count = (if asked < 1 { 4 } else { asked }).min(tenant.limits.connections.get().into());
        words.push(format!("--num-mappers={count}"));
    }
    words.extend(has_flag("report").then(|| format!("--report={}", Workspace::REPORT)));
    COMMANDS.parse(tool, words.clone())?;

    let connection = take(&mut words, "connect");
    if let Some(name) = &connection {
        // It is not repeated, as a URL that was typed by habit may hold a password.
        let Some(login) = tenant.connections.get(name) else {
            return Err(refusal(
                "--connect takes a connection's name, and that one",
                tenant.connections.keys(),
            ));
        };
        if tool == "eval" && !login.may_eval {
            return Err(refusal(&format!("eval on `{name}`"), []));
        }
        words
            .extend([format!("--connect={}", login.url), format!("--username={}", login.username)]);
    }
    Ok(Admitted { definition: Definition { tool: tool.clone(), arguments: words }, connection })
}

/// Fails unless the property is granted or idle.
fn has_effect(setting: &str) -> Result<bool> {
    let name = flag_of(setting).trim();
    if is_among(PROPERTIES, name) {
        // It would be replaced by one of the site's settings, which may be a secret.
        ensure!(!setting.contains("${"), "a variable in the property {name} is not granted");
        return Ok(true);
    }
    match IDLE_PROPERTIES.split(' ').any(|start| name.starts_with(start)) {
        true => Ok(false),
        false => Err(refusal(&format!("the property {name}"), [])),
    }
}
