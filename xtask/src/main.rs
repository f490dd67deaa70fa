//! The commands behind `cargo assets`, `cargo chart` and `cargo demo`, and two of CI's checks.

mod assets;
mod chart;
mod demo;
mod installs;
mod lint;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let argument = |index| std::env::args().nth(index);
    match argument(1).as_deref() {
        Some("assets") => assets::build(),
        Some("lint") => lint::run(),
        Some("demo") => demo::run(),
        Some("chart") => chart::write(),
        Some("installs") => installs::run(argument(2).as_deref().unwrap_or("dev")),
        _ => bail!("usage: xtask assets|chart|demo|installs [PROFILE]|lint"),
    }
}
