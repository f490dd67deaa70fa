//! Prints what the doctor finds.

use std::io::{self, Write};

use anyhow::{Result, ensure};

use super::flags::Doctor;
use super::{cancel_on_signal, file_systems, log_in, logging};
use crate::doctor::{self, Finding, Findings};
use crate::problem::explain;
use crate::runtime;

pub fn run(flags: &Doctor, as_sqoop: bool) -> Result<()> {
    let Doctor { common, table, target_dir, hive_database } = flags;
    logging::set_verbose(common.general.verbose);
    if !common.general.verbose {
        // The findings say all that the warnings would.
        log::set_max_level(log::LevelFilter::Error);
    }
    let file_systems = &file_systems(&common.hadoop, as_sqoop)?;
    let mut login = (!common.connection.connect.is_empty()).then(|| log_in(common, file_systems));
    let (cancel, mut failures) = (&cancel_on_signal()?, 0);
    let mut examine = |subject: &str, check: &mut dyn FnMut(Findings) -> Result<()>| {
        let mut findings = Vec::new();
        let ending = check(&mut |finding| findings.push(finding));
        runtime::check(cancel)?;
        for finding in findings.into_iter().chain(ending.err().map(Finding::Broken)) {
            failures += u32::from(matches!(finding, Finding::Broken(_)));
            print(subject, finding)?;
        }
        anyhow::Ok(())
    };
    examine("MySQL", &mut |found| match login.take() {
        Some(login) => doctor::mysql(login?.endpoint, table.as_deref(), cancel, found),
        None => {
            found(Finding::Skipped("there is no --connect".into()));
            Ok(())
        }
    })?;
    examine("Kerberos", &mut |found| doctor::kerberos(&file_systems.config, found))?;
    examine("Files", &mut |found| doctor::files(file_systems, target_dir.as_deref(), found))?;
    examine("Hive", &mut |found| doctor::hive(file_systems, hive_database, cancel, found))?;
    examine("HBase", &mut |found| doctor::hbase(file_systems, cancel, found))?;
    ensure!(failures == 0, "{failures} check(s) failed");
    Ok(())
}

fn print(subject: &str, finding: Finding) -> io::Result<()> {
    let (verdict, text) = match finding {
        Finding::Good(text) => ("ok", text),
        Finding::Skipped(text) => ("skipped", text),
        Finding::Limited(error) => ("warning", explain(&error)),
        Finding::Broken(error) => ("FAILED", explain(&error)),
    };
    let start = format!("{verdict:9}{subject:10}");
    let indented = text.replace('\n', &format!("\n{}", " ".repeat(start.len())));
    writeln!(io::stdout(), "{start}{indented}")
}
