//! Draws the README's chart from the benchmark's tables, as they stand in `docs/performance.md`.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result};
use sqooner_testbed::workspace;

const CHART: &str = "docs/speed.svg";
/// The ends of the tables' titles.
const TABLES: [&str; 4] = [
    "rows as text to HDFS",
    "rows as text to the local disk",
    "rows as Parquet to the local disk",
    "rows into an empty table",
];
const LINE: usize = 22;
const LABELS: f64 = 270.0;
const LONGEST_BAR: f64 = 380.0;

pub fn write() -> Result<()> {
    Ok(fs::write(workspace().join(CHART), draw()?)?)
}

fn draw() -> Result<String> {
    let page = fs::read_to_string(workspace().join("docs/performance.md"))?;
    let (mut shapes, mut y) = (String::new(), 0);
    for ending in TABLES {
        let mut lines = page.lines().skip_while(|line| !line.contains(&format!("{ending} |")));
        let title = lines.next().and_then(|line| line.split('|').nth(1)).context(ending)?.trim();
        let bars = lines.skip(1).map_while(|line| {
            let mut cells = line.split('|').skip(1).map(str::trim);
            Some((cells.next()?.replace('`', ""), cells.next()?.parse::<f64>().ok()?))
        });
        let bars: Vec<_> = bars.collect();
        let slowest = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
        y += LINE * 3 / 2;
        writeln!(shapes, r#"<text x="12" y="{y}" font-weight="bold">{title}</text>"#)?;
        for (name, seconds) in bars {
            y += LINE;
            let colour = if name == "Sqooner" { "#0b7285" } else { "#adb5bd" };
            let (width, top) = (LONGEST_BAR * seconds / slowest, y - 13);
            let (before, after) = (LABELS - 8.0, LABELS + width + 6.0);
            writeln!(
                shapes,
                r#"<text x="{before}" y="{y}" text-anchor="end">{name}</text>
<rect x="{LABELS}" y="{top}" width="{width:.1}" height="16" fill="{colour}"/>
<text x="{after:.1}" y="{y}">{seconds:.1} s</text>"#
            )?;
        }
    }
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{shapes}</svg>
"#,
        y + LINE
    ))
}

#[test]
fn the_chart_shows_the_current_figures() {
    let drawn = fs::read_to_string(workspace().join(CHART)).unwrap();
    assert!(drawn == draw().unwrap(), "run `cargo chart`");
}
