//! Finds a tool by its name, and parses its flags.

use anyhow::{Result, anyhow};
use clap::{Command, CommandFactory, FromArgMatches};

use super::flags::Tool;
use super::{arguments, foreign_flags};
use crate::problem::{closest, problem};

pub struct Commands {
    pub all: Command,
    /// Whether the program was called by one of Sqoop's names.
    pub as_sqoop: bool,
}

impl Commands {
    pub fn new(as_sqoop: bool) -> Self {
        let own_name = if as_sqoop { "sqoop" } else { "sqooner" };
        let mut all = Tool::command().name(own_name).bin_name(own_name);
        all.build();
        Self { all, as_sqoop }
    }

    pub fn find(&self, name: &str) -> Result<Command> {
        self.all.find_subcommand(name).cloned().ok_or_else(|| {
            if let Some(reason) = foreign_flags::absent_tool(name) {
                return anyhow!("`{name}` is not available: {reason}");
            }
            let hint = match closest(name, self.all.get_subcommands().map(Command::get_name)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "`sqooner help` lists the tools, and the tool comes first".to_owned(),
            };
            problem(format!("No such sqoop tool: {}", arguments::without_secrets(name)), hint)
        })
    }

    /// Sqoop's rules for arguments know no words but flags.
    pub fn follows_sqoop(tool: &Command) -> bool {
        !tool.has_subcommands() && tool.get_positionals().next().is_none()
    }

    pub fn normalise(&self, tool: &Command, words: &[String]) -> Result<Vec<String>> {
        if Self::follows_sqoop(tool) {
            arguments::normalise(tool, words)
        } else {
            Ok(words.to_vec())
        }
    }

    pub fn parse(&self, name: &str, flags: Vec<String>) -> Result<Tool> {
        let start = [self.all.get_name(), name].map(str::to_owned);
        let matches = self.all.clone().try_get_matches_from(start.into_iter().chain(flags));
        matches.and_then(|matches| Tool::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let message =
                text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            problem(message, format!("`sqooner help {name}` lists the flags"))
        })
    }
}
