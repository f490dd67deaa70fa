//! Runs the program and checks how it ended.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use sqooner_testbed::PASSWORD;

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Exit code 1, with all these in the log.
    #[track_caller]
    pub fn fails_with(self, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        phrases.iter().fold(self, |outcome, phrase| outcome.logs(phrase))
    }

    #[track_caller]
    pub fn logs(self, phrase: &str) -> Self {
        assert!(self.stderr.contains(phrase), "`{phrase}` is not in:\n{}", self.stderr);
        self
    }
}

pub struct Running(Child);

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Every run of every test is checked for a panic and for the password.
    pub fn end(self) -> Outcome {
        let output = self.0.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stdout.contains(PASSWORD) && !stderr.contains(PASSWORD), "{stdout}{stderr}");
        assert!(!stderr.contains("' panicked at") && !stderr.contains(") panicked at"), "{stderr}");
        Outcome { code: output.status.code(), stdout, stderr }
    }
}

pub trait Launch {
    fn launch(&mut self) -> Running;

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        self.launch().end().succeeds()
    }

    #[track_caller]
    fn fails_with(&mut self, phrases: &[&str]) -> Outcome {
        self.launch().end().fails_with(phrases)
    }
}

impl Launch for Command {
    fn launch(&mut self) -> Running {
        Running(
            self.stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }
}
