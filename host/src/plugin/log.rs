//! What a plugin says. It cannot flood the log, forge its lines, drive the terminal or tell a secret.

use std::sync::atomic::{AtomicUsize, Ordering};

use log::Level;

/// For all instances together.
const MAX_LOG_BYTES: usize = 64 << 10;
const MAX_MESSAGE_CHARACTERS: usize = 1000;
/// Each line costs more than its message.
pub const LINE_BYTES: usize = 50;

pub struct Log {
    pub name: String,
    secrets: Vec<String>,
    bytes: AtomicUsize,
}

impl Log {
    pub fn new(name: &str, secrets: &[String]) -> Self {
        // What a guest prints is logged line by line.
        let lines = secrets.iter().flat_map(|secret| secret.lines()).map(str::trim);
        let secrets = lines.filter(|line| !line.is_empty()).map(str::to_owned).collect();
        Self { name: name.to_owned(), secrets, bytes: AtomicUsize::new(0) }
    }

    pub fn printable(&self, text: &str) -> String {
        let text =
            self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        let characters = text.chars().take(MAX_MESSAGE_CHARACTERS);
        characters.map(|character| if character.is_control() { ' ' } else { character }).collect()
    }

    pub fn write(&self, level: Level, message: &str) {
        if level > log::max_level() || self.bytes.load(Ordering::Relaxed) > MAX_LOG_BYTES {
            return;
        }
        let (message, name) = (self.printable(message), &self.name);
        let cost = message.len() + LINE_BYTES;
        match self.bytes.fetch_add(cost, Ordering::Relaxed) {
            before if before + cost <= MAX_LOG_BYTES => {
                log::log!(target: "sqooner::plugin", level, "{name}: {message}")
            }
            ..=MAX_LOG_BYTES => {
                log::warn!(target: "sqooner::plugin", "{name}: logs too much; the rest is dropped")
            }
            _ => {}
        }
    }
}
