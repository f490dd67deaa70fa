//! Saved jobs, and the late commits that they must not miss.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::*;

impl Case<'_> {
    pub fn job(&self, flags: &str) -> Command {
        let mut job = self.program("sqooner");
        job.arg("job").args(words(flags)).env("SQOONER_PASSWORD", PASSWORD);
        job
    }

    /// The words after `--` that save an import.
    pub fn saved_import(&self, flags: &str) -> String {
        format!(
            "-- import --connect {} --username {} --report report.json {flags}",
            self.url(),
            self.user
        )
    }

    /// Saves an import into [`Self::target`] as the job `j`.
    #[track_caller]
    pub fn save(&self, flags: &str) {
        let import = self.saved_import(&format!("--target-dir {} {flags}", self.target()));
        self.job(&format!("--create j {import}")).succeeds();
    }

    /// Runs the job `j`, and returns how many rows it took.
    #[track_caller]
    pub fn exec(&self) -> u64 {
        self.job("--exec j").succeeds();
        self.report()["tables"][0]["rows"].as_u64().unwrap()
    }

    pub fn last_value(&self) -> Option<String> {
        let shown = self.job("--show j").succeeds().stdout;
        shown
            .lines()
            .find_map(|line| line.strip_prefix("incremental.last.value = "))
            .map(Into::into)
    }

    #[track_caller]
    pub fn verify(&self, flags: &str) {
        let outcome = self
            .command("verify", &format!("{flags} --target-dir {}", self.target()))
            .launch()
            .end();
        assert_eq!(outcome.code, Some(0), "{}{}", outcome.stdout, outcome.stderr);
    }

    /// Runs statements, and leaves them uncommitted.
    pub fn begin(&self, statements: &str) -> OpenTransaction {
        let mut client = self.server.client();
        client.args(["--unbuffered", &self.database]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut client = client.spawn().unwrap();
        writeln!(client.stdin.as_mut().unwrap(), "BEGIN; {statements}; SELECT 'open';").unwrap();
        let mut answer = String::new();
        BufReader::new(client.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
        assert_eq!(answer, "open\n");
        OpenTransaction(client)
    }
}

pub struct OpenTransaction(Child);

impl OpenTransaction {
    pub fn commit(mut self) {
        writeln!(self.0.stdin.take().unwrap(), "COMMIT;").unwrap();
        assert!(self.0.wait().unwrap().success());
    }
}
