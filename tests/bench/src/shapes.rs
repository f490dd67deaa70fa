//! Imports of tables unlike `items`, and of `items` over other links.

use std::time::Duration;

use anyhow::Result;
use sqooner_testbed::fetch::Debian;
use sqooner_testbed::{Flavor, Python, Sqoop};

use crate::bench::Bench;
use crate::check::{DUMPED_ID, Digest, Essence, FIRST_FIELD, ITEM_AS_TEXT, WHOLE_LINE};
use crate::import::{ITEM_COLUMNS, import_to_disk};
use crate::measure::{Contender, print_heading, print_row, wall_times};
use crate::peers::{self, READERS};
use crate::relay;

const COLUMNS: [&str; 6] =
    ["Text: Sqooner", "mydumper", "4 × `mysql`", "Sqoop", "Parquet: Sqooner", "ConnectorX"];

/// A table that is made from `items`. Its first column is a unique `id`.
struct Shape {
    name: &'static str,
    /// It has one row for this many of `items`.
    thinning: u64,
    /// Each column's name and type, and its value.
    columns: Vec<(String, String)>,
    key: &'static str,
    /// The server's own rendering of a row in Sqoop's text, where the plain values will not do.
    text: Option<&'static str>,
    essence: Essence,
    flags: &'static [&'static str],
}

fn shape(name: &'static str, thinning: u64, columns: &[(&str, &str)]) -> Shape {
    let columns = columns.iter().map(|&(column, value)| (column.into(), value.into())).collect();
    Shape { name, thinning, columns, key: "id", text: None, essence: WHOLE_LINE, flags: &[] }
}

fn wide(name: &'static str, thinning: u64, count: u32, value: fn(u32, &str) -> String) -> Shape {
    let mut wide = shape(name, thinning, &[ID]);
    wide.columns.extend((1..count).map(|number| {
        let (declared, plain) = match number % 3 {
            0 => ("VARCHAR(16)", format!("HEX(user_id * {number})")),
            1 => ("INT", format!("quantity * {number}")),
            _ => ("BIGINT", format!("user_id + {number}")),
        };
        (format!("c{number} {declared}"), value(number, &plain))
    }));
    wide
}

const ID: (&str, &str) = ("id BIGINT", "id");

fn shapes() -> Vec<Shape> {
    let beside = |id| [id, ("price DECIMAL(10,2)", "price"), ("name VARCHAR(64)", "name")];
    let prose =
        r#"REPEAT(CONCAT(LEFT(MD5(id), 9), ', said "', kind, '", to a\\b, in short '), 100)"#;
    let bytes = "CONCAT(RANDOM_BYTES(1024), REPEAT(UNHEX(SHA2(id, 512)), 240))";
    vec![
        shape("3 columns", 1, &[ID, ("kind INT", "kind"), ("quantity INT", "quantity")]),
        wide("300 columns", 50, 300, |_, plain| plain.to_owned()),
        Shape {
            text: Some(r"CONCAT(id, ',', REPLACE(REPLACE(body, '\\', '\\\\'), ',', '\\,'))"),
            flags: &["--escaped-by", r"\\"],
            ..shape("4 KB texts full of delimiters", 60, &[ID, ("body TEXT", prose)])
        },
        Shape {
            text: Some("CONCAT(id, ',', LOWER(HEX(body)))"),
            essence: |line| Some(line.iter().copied().filter(|&byte| byte != b' ').collect()),
            ..shape("16 KB BLOBs", 300, &[ID, ("body BLOB", bytes)])
        },
        wide("40 columns, 95% NULL", 3, 40, |number, plain| {
            format!("IF(CRC32(id * 40 + {number}) % 20 = 0, {plain}, NULL)")
        }),
        shape(
            "Decimals and dates",
            3,
            &[
                ID,
                ("total DECIMAL(18,4)", "price * user_id / 7"),
                ("rate DECIMAL(12,10)", "price / 997"),
                ("balance DECIMAL(38,18)", "price * user_id / 7 - 1e9"),
                ("day DATE", "sold_on"),
                ("due DATE", "sold_on + INTERVAL kind DAY"),
                ("seen DATETIME(6)", "created + INTERVAL quantity * 10 + 1 MICROSECOND"),
                ("clock TIME", "TIME(created)"),
            ],
        ),
        shape("UUID key", 2, &beside(("id CHAR(36)", "BIN_TO_UUID(UNHEX(MD5(id)))"))),
        Shape {
            key: "tenant, id",
            ..shape(
                "Composite key, 3 tenants",
                2,
                &[&beside(ID)[..], &[("tenant INT", "GREATEST(kind DIV 30, 7)")]].concat(),
            )
        },
        shape("Heavy skew", 2, &beside(("id BIGINT", "IF(id % 100 = 0, id * id * 1000, id)"))),
    ]
}

pub fn tables(bench: &Bench) -> Result<()> {
    print_heading("Other shapes, wall s", &COLUMNS);
    for Shape { name, thinning, columns, key, text, essence, flags } in shapes() {
        let names: Vec<_> =
            columns.iter().filter_map(|(column, _)| column.split(' ').next()).collect();
        let (declared, values): (Vec<_>, Vec<_>) = columns.iter().cloned().unzip();
        let values = values.iter().zip(&names).map(|(value, name)| format!("{value} AS {name}"));
        let rows = bench.rows / thinning;
        bench.mysql.sql(&format!(
            "USE big; CREATE TABLE shape ({}, PRIMARY KEY ({key}));
             INSERT INTO shape SELECT * FROM (SELECT {} FROM items WHERE id <= {rows}) AS made
               ORDER BY {key};
             ANALYZE TABLE shape",
            declared.join(", "),
            values.collect::<Vec<_>>().join(", ")
        ))?;
        bench.settle("big.shape")?;
        let plain: Vec<_> = names.iter().map(|name| format!("IFNULL({name}, 'null')")).collect();
        let text = text.map_or(format!("CONCAT_WS(',', {})", plain.join(", ")), str::to_owned);
        let table = Table {
            name: "shape",
            rows,
            key,
            columns: &names.join(","),
            text: &text,
            essence,
            flags,
        };
        print_row(&format!("{name}, {rows} rows"), &table.race(bench)?);
        bench.mysql.sql("DROP TABLE big.shape")?;
    }
    Ok(())
}

pub fn links(bench: &mut Bench) -> Result<()> {
    let items = Table {
        name: "items",
        rows: bench.rows,
        key: "id",
        columns: ITEM_COLUMNS,
        text: ITEM_AS_TEXT,
        essence: WHOLE_LINE,
        flags: &[],
    };
    print_heading(&format!("{} rows over other links, wall s", bench.rows), &COLUMNS);
    bench.uses_tls = true;
    print_row("TLS", &items.race(bench)?);
    bench.uses_tls = false;
    bench.port = relay::start(bench.mysql.port, Duration::from_millis(2))?;
    print_row("2 ms of delay", &items.race(bench)?);
    bench.port = bench.mysql.port;
    let mariadb = Bench::start(bench.binary.clone(), Flavor::MariaDb, bench.rows, bench.runs)?;
    print_row("MariaDB", &items.race(&mariadb)?);
    Ok(())
}

struct Table<'a> {
    name: &'a str,
    rows: u64,
    key: &'a str,
    columns: &'a str,
    text: &'a str,
    essence: Essence,
    flags: &'a [&'a str],
}

impl Table<'_> {
    /// For the peers that cannot split a table. Finding them is not timed.
    fn exact_quarters(&self, bench: &Bench) -> Result<Vec<String>> {
        let Self { name, key, rows, .. } = self;
        let mut cuts = vec!["TRUE".to_owned()];
        for part in 1..READERS {
            let offset = rows * part / READERS;
            let sql = format!("SELECT {key} FROM big.{name} ORDER BY {key} LIMIT {offset}, 1");
            let found = bench.mysql.sql(&sql)?;
            let pairs: Vec<_> = key.split(", ").zip(found.trim_end().split('\t')).collect();
            let at_or_after = pairs.iter().rfold("TRUE".to_owned(), |rest, (column, value)| {
                format!("{column} > '{value}' OR {column} = '{value}' AND ({rest})")
            });
            cuts.push(at_or_after);
        }
        cuts.push("FALSE".to_owned());
        let statement = |ends: &[String]| {
            format!("SELECT * FROM big.{name} WHERE ({}) AND NOT ({})", ends[0], ends[1])
        };
        Ok(cuts.windows(2).map(statement).collect())
    }

    /// A cell for each of `COLUMNS`.
    fn race(&self, bench: &Bench) -> Result<Vec<String>> {
        let (package, python) = (Debian::unpack("mydumper")?, Python::fetch()?);
        let (mut sqoop, quarters) = (Sqoop::fetch()?, self.exact_quarters(bench)?);
        sqoop.properties.push(("org.apache.sqoop.splitter.allow_text_splitter", "true".into()));
        let of =
            |list: &str| Digest::of_query(bench, &format!("SELECT {list} FROM big.{}", self.name));
        let (text, ids) = (of(self.text)?, of("id")?);
        let wrote = |essence, expected| {
            move || Digest::of_files(&bench.output(), essence)?.must_be(expected)
        };
        let wrote_parquet = &|| Digest::of_parquet(bench, &python, "print_ids")?.must_be(ids);
        let dumped =
            [format!("--tables-list={}", self.name), format!("--rows={}", self.rows / READERS)];
        let sqoop = || {
            let mut sqoop = peers::sqoop(bench, &sqoop, "import", "big")?;
            sqoop.args(["--table", self.name, "--columns", self.columns]).args(self.flags);
            sqoop.arg("--target-dir").arg(bench.output());
            Ok(vec![sqoop])
        };
        let contenders = [
            Contender {
                name: "Sqooner's text",
                prepare: &|| import_to_disk(bench, self.name, self.flags),
                check: &wrote(self.essence, text),
            },
            Contender {
                name: "mydumper",
                prepare: &|| peers::mydumper(bench, &package, "big", &[&dumped[0], &dumped[1]]),
                check: &wrote(DUMPED_ID, ids),
            },
            Contender {
                name: "mysql",
                prepare: &|| peers::clients(bench, &quarters),
                check: &wrote(FIRST_FIELD, ids),
            },
            // It may repeat or lose rows of a text key, so only its exit code counts.
            Contender { name: "Sqoop", prepare: &sqoop, check: &|| Ok(()) },
            Contender {
                name: "Sqooner's Parquet",
                prepare: &|| import_to_disk(bench, self.name, &["--as-parquetfile"]),
                check: wrote_parquet,
            },
            Contender {
                name: "ConnectorX",
                prepare: &|| peers::connectorx(bench, &python, &quarters),
                check: wrote_parquet,
            },
        ];
        // ConnectorX is not set up for TLS here.
        let running = contenders.len() - usize::from(bench.uses_tls);
        let mut cells = wall_times(bench.runs, &contenders[..running])?;
        cells.resize(COLUMNS.len(), String::new());
        Ok(cells)
    }
}
