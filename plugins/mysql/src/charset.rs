//! Mends text that was stored as UTF-8 in a latin1 column.

use sqooner_sdk::RowError;

/// The characters that MySQL's latin1, a Windows-1252, has for the bytes 0x80 to 0x9f.
const HIGH_CONTROLS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// Undoes the server's conversion from latin1, and reads the stored bytes as UTF-8.
pub fn utf8_in_latin1(converted: &[u8]) -> Result<String, RowError> {
    let stored_byte = |character: char| {
        let high = || HIGH_CONTROLS.chars().position(|known| known == character);
        u8::try_from(character).ok().or_else(|| Some(0x80 + high()? as u8))
    };
    let stored: Option<Vec<u8>> =
        String::from_utf8_lossy(converted).chars().map(stored_byte).collect();
    stored.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| {
        RowError::new("the stored bytes are not UTF-8")
            .hint("mend the row, or leave this column out of `utf8-in-latin1`")
    })
}
