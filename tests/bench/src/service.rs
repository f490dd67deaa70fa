//! What the service adds to a job, and what a greedy tenant costs another.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use sqooner_testbed::{
    HBase, Hdfs, Hive, HiveVersion, Run, Service, USER, build_components, free_port,
};

use crate::bench::Bench;
use crate::check::{Digest, WHOLE_LINE};
use crate::measure::{Contender, compare};

struct Platform<'a> {
    bench: &'a Bench,
    service: Service,
    _home: tempfile::TempDir,
}

impl<'a> Platform<'a> {
    fn start(bench: &'a Bench, program: Command, grants: &str) -> Result<Self> {
        let (home, mut text) = (tempfile::tempdir()?, String::new());
        for name in ["calm", "greedy"] {
            text += &Service::tenant(home.path(), name, grants, &bench.mysql, "big", USER)?;
        }
        let config = home.path().join("tenants.toml");
        fs::write(&config, text)?;
        Ok(Self { bench, service: Service::start(program, &config, free_port()?)?, _home: home })
    }

    fn run(&self, tenant: &str, line: &str) -> Command {
        let mut client = Command::new(&self.bench.binary);
        client
            .args(line.split(' '))
            .args(["--server", &self.service.url])
            .env("SQOONER_TOKEN", tenant);
        client
    }
}

pub fn overhead(bench: &Bench) -> Result<()> {
    const ROWS: u64 = 10_000;
    let (hdfs, hbase) = (Hdfs::start()?, HBase::start()?);
    let hive = Hive::start(HiveVersion::Four, &hdfs)?;
    let sites = [
        ("HADOOP_CONF_DIR", &hdfs.conf),
        ("HIVE_CONF_DIR", &hive.conf),
        ("HBASE_CONF_DIR", &hbase.conf),
    ];
    let mut program = Command::new(&bench.binary);
    program.envs(sites);
    let user = hdfs.fs(&["-stat", "%u", "/"])?;
    let grants = format!(
        "paths = ['{}/']\nhive-databases = ['default']\nhbase-namespaces = ['default']\nhadoop-user = '{}'",
        hdfs.uri(),
        user.trim()
    );
    let platform = Platform::start(bench, program, &grants)?;
    bench.mysql.sql(&format!("USE big; CREATE TABLE few LIKE items; CREATE TABLE back LIKE items; INSERT INTO few SELECT * FROM items WHERE id <= {ROWS}"))?;
    let jobs = [
        ("Import to HDFS", "import", "--table few --target-dir /few --delete-target-dir"),
        ("Import into Hive", "import", "--table few --hive-import --hive-overwrite"),
        (
            "Import into HBase",
            "import",
            "--table few --hbase-table few --column-family f --hbase-create-table",
        ),
        ("Export", "export", "--table back --export-dir /few"),
    ];
    let report = bench.scratch.path().join("report.json");
    let check = &|| {
        let text = fs::read_to_string(&report)?;
        ensure!(
            ["rows", "inserted"].iter().any(|what| text.contains(&format!("\"{what}\": {ROWS},"))),
            "{text}"
        );
        Ok(())
    };
    for (title, tool, flags) in jobs {
        let prepared = |mut command: Command| {
            bench.mysql.sql("TRUNCATE big.back")?;
            command.args(flags.split(' ')).arg("--report").arg(&report).envs(sites);
            Ok(vec![command])
        };
        let contenders = [
            Contender {
                name: "Directly",
                prepare: &|| prepared(bench.sqooner(tool, "big")),
                check,
            },
            Contender {
                name: "Through the service",
                prepare: &|| prepared(platform.run("calm", &format!("{tool} --connect db"))),
                check,
            },
        ];
        compare(&format!("{title}, {ROWS} rows"), 3 * bench.runs, &contenders)?;
    }
    Ok(())
}

pub fn neighbour(bench: &Bench) -> Result<()> {
    let place = |name: &str| bench.scratch.path().join(name).display().to_string();
    let grants = format!(
        "paths = ['file://{}']\nmay-upload = true\nlimits = {{ queued-jobs = 4 }}",
        place("")
    );
    let platform = Platform::start(bench, Command::new(&bench.binary), &grants)?;
    fs::write(place("unruly.wasm"), &build_components(&["unruly".to_owned()])?[0])?;
    File::create(place("huge.wasm"))?.set_len(20 << 30)?;
    platform.run("greedy", &format!("plugin install {}", place("unruly.wasm"))).run()?;
    bench.mysql.sql("CREATE TABLE big.t (id INT PRIMARY KEY, v TEXT) SELECT id, name AS v FROM big.items WHERE id <= 100")?;

    let text = Digest::of_items(bench, "big.items")?;
    let check = &|| Digest::of_files(&bench.output(), WHOLE_LINE)?.must_be(text);
    let import = |mut command: Command| {
        command.args(["--table", "items", "-fs", "file:///", "--target-dir"]).arg(bench.output());
        bench.clear_output().map(|()| vec![command])
    };
    let remote = &|| import(platform.run("calm", "import --connect db"));
    let title = |company| format!("{} rows as text to the local disk, {company}", bench.rows);
    let contenders = [
        Contender { name: "Through the service", prepare: remote, check },
        Contender { name: "Directly", prepare: &|| import(bench.sqooner("import", "big")), check },
    ];
    compare(&title("alone"), bench.runs, &contenders)?;

    let has_ended = AtomicBool::new(false);
    let greedy = |round: usize| {
        let vice = ["loop", "loop", "hoard"][round % 3];
        let flags = format!(
            "--table t --plugin-timeout 5 --transform unruly:vice={vice} --target-dir file://{}",
            place(&format!("greedy{round}"))
        );
        [format!("import --connect db {flags}"), format!("plugin install {}", place("huge.wasm"))]
            .map(|line| platform.run("greedy", &line))
    };
    std::thread::scope(|scope| {
        let pest = scope.spawn(|| {
            let mut clients = Vec::new();
            for round in (0..).take_while(|_| !has_ended.load(Ordering::Relaxed)) {
                for mut command in greedy(round) {
                    clients.push(command.stderr(Stdio::null()).spawn()?);
                }
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            clients.iter_mut().try_for_each(|client| client.wait().map(drop))
        });
        let compared = compare(&title("beside a greedy tenant"), bench.runs, &contenders[..1]);
        has_ended.store(true, Ordering::Relaxed);
        compared.and(pest.join().expect("it does not panic").map_err(Into::into))
    })
}
