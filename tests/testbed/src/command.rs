//! Runs a program, and turns its failure into an error that shows what it printed.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub trait Run {
    /// Returns standard output.
    fn run(&mut self) -> Result<String>;

    fn run_with_input(&mut self, input: &str) -> Result<String>;

    /// Lets the program print to our own output.
    fn run_visibly(&mut self) -> Result<()>;
}

impl Run for Command {
    fn run(&mut self) -> Result<String> {
        let program = self.get_program().to_owned();
        let output = self.output().with_context(|| format!("cannot start {program:?}"))?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
        ensure!(output.status.success(), "{program:?} failed:\n{stdout}{stderr}");
        Ok(stdout.into_owned())
    }

    fn run_with_input(&mut self, input: &str) -> Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        self.stdin(file).run()
    }

    fn run_visibly(&mut self) -> Result<()> {
        let program = self.get_program().to_owned();
        let status = self.status().with_context(|| format!("cannot start {program:?}"))?;
        ensure!(status.success(), "{program:?} failed");
        Ok(())
    }
}
