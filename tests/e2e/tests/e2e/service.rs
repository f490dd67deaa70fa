//! Jobs through the service: the same results, within quotas, and across a restart.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Signal, kill_process};
use sqooner_testbed::{PASSWORD, Service, wait_until};

use crate::support::*;

pub const SMALL: &str = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, 'é')";
pub const OWN_PATHS: &str = "paths = ['./data/acme']";
const ROWS: [&str; 3] = ["1,a", "2,null", "3,é"];

#[test]
fn each_tool_gives_what_it_gives_directly() {
    let case = Case::new(&format!("{SMALL}; CREATE TABLE a LIKE t; CREATE TABLE b LIKE t"))
        .with_hive(&HIVE_4)
        .with_hbase();
    let name = &case.database;
    HBASE.ask(&format!("namespace {name}")).unwrap();
    HDFS.fs(&["-mkdir", "-p", &format!("/{name}")]).unwrap();
    HDFS.fs(&["-chown", "team", &format!("/{name}"), &case.warehouse()]).unwrap();
    // The commit's folder stands beside a table, so within the database's directory.
    let grants = format!(
        "paths = ['{0}/{name}', '{0}{1}']\nhive-databases = ['{name}']\nhbase-namespaces = ['{name}']\nhadoop-user = 'team'",
        HDFS.uri(),
        case.warehouse()
    );
    let platform = Platform::start(&case, "", &grants);
    let jobs = [
        format!("import --table t -m 2 --target-dir /{name}/X --fields-terminated-by ;"),
        format!("import --table t --hive-import --hive-table {name}.X"),
        format!("import --table t --hbase-table {name}:X --column-family f --hbase-create-table"),
        format!("export --table X --export-dir /{name}/X"),
        format!("verify --table X --target-dir /{name}/X"),
    ];
    for job in jobs {
        let (tool, flags) = job.split_once(' ').unwrap();
        let direct = case.command(tool, &flags.replace('X', "a")).succeeds();
        let remote = platform
            .run("acme", &format!("{} --connect db --report report.json", job.replace('X', "b")))
            .succeeds();
        let counts = |log: &str| {
            sorted(log.lines().filter(|line| line.ends_with(" records.")).map(|line| &line[18..]))
        };
        assert_eq!(
            (counts(&remote.stderr), remote.stdout),
            (counts(&direct.stderr), direct.stdout)
        );
        assert_eq!(case.report()["succeeded"], true);
    }
    let results = ["a", "b"].map(|side| {
        (
            HDFS.fs(&["-cat", &format!("/{name}/{side}/*")]).unwrap(),
            case.hql(&format!("SELECT * FROM {side}")),
            HBASE.ask(&format!("cells {name}:{side}")).unwrap(),
            case.rows(side),
        )
    });
    assert_eq!(results[0], results[1]);
    assert_eq!((results[1].1.len(), results[1].2.len(), &results[1].3), (3, 2, &case.rows("t")));
    assert_eq!(HDFS.fs(&["-stat", "%u", &format!("/{name}/b")]).unwrap(), "team\n");
    platform
        .run("acme", &format!("import --connect db --table none --target-dir /{name}/c"))
        .fails_with(&["Import failed", "no such table"]);
}

#[test]
fn a_tenant_uploads_uses_and_removes_a_plugin() {
    let case = Case::new(SMALL).with_plugin("unruly").with_plugin("luhn").with_plugin("wkt");
    case.program("sqooner").args(["plugin", "install", "luhn.wasm"]).succeeds();
    case.write("key", "a-secret-key-of-some-length\n");
    let grants = format!(
        "{OWN_PATHS}\nmay-upload = true\nplugins = ['luhn']\nsecrets = {{ KEY = 'key' }}\nlimits = {{ plugins = 1 }}"
    );
    let platform = Platform::start(&case, "plugin-directory = 'store'", &grants);
    let acme = |line: &str| platform.run("acme", line);
    case.write("junk.wasm", "no component");
    acme("plugin install junk.wasm").fails_with(&["422", "a whole WebAssembly component"]);
    acme("plugin install luhn.wasm").fails_with(&["one of the operator's plugins"]);
    assert!(
        acme("plugin install unruly.wasm").succeeds().stdout.starts_with("Installed unruly@0.1.0#")
    );
    acme("plugin install wkt.wasm").fails_with(&["429", "remove one"]);
    assert_eq!(acme("plugin list").succeeds().stdout.matches("  installed").count(), 2);

    let import = format!(
        "import --connect db --table t --delete-target-dir --target-dir {}",
        platform.data("acme/out")
    );
    acme(&format!("{import} --transform unruly:vice=none")).succeeds();
    assert_eq!(lines_in(&case.path("data/acme/out")), ROWS);
    acme(&format!("{import} --transform unruly:vice=tell,secret=env:KEY"))
        .fails_with(&["the secret is ***"]);
    acme(&format!("{import} --transform luhn:wrong=1")).fails_with(&["it has no option `wrong`"]);
    acme("plugin remove unruly").succeeds();
    acme(&format!("{import} --transform unruly:vice=none"))
        .fails_with(&["there is none of that name"]);
}

#[test]
fn a_greedy_tenant_meets_its_limits_while_the_other_works() {
    let case = Case::new(SMALL).with_plugin("unruly");
    let limits = "limits = { running-jobs = 2, queued-jobs = 2, connections = 2, memory = '400 MiB', cpu-seconds = 6, upload = '1 MiB' }";
    let platform = Platform::start(&case, "", &format!("{OWN_PATHS}\nmay-upload = true\n{limits}"));
    platform.run("acme", "plugin install unruly.wasm").succeeds();
    let greedy = |vice: &str| {
        let target = platform.data(&unique("acme/out"));
        format!(
            "import --connect db --table t -m 100 --plugin-memory 4096 --plugin-timeout 9999 --transform unruly:vice={vice} --target-dir {target}"
        )
    };
    let endless = [(); 2].map(|()| platform.submit("acme", &greedy("loop")));
    wait_until("both run", || {
        endless.iter().all(|id| platform.get("acme", &format!("jobs/{id}"))["state"] == "running")
    })
    .unwrap();
    let waiting =
        [platform.submit("acme", &greedy("hoard")), platform.submit("acme", &greedy("loop"))];
    assert_eq!(platform.try_submit("acme", &greedy("loop")).0, 429);
    assert_eq!(platform.call("acme", &format!("POST /v1/jobs/{}/cancel", waiting[1]), b"").0, 202);
    fs::File::create(case.path("huge.wasm")).unwrap().set_len(20 << 30).unwrap();
    platform
        .run("acme", "plugin install huge.wasm")
        .fails_with(&["413", "a plugin may be 1.0 MiB"]);

    platform
        .run(
            "globex",
            &format!("import --connect db --table t --target-dir {}", platform.data("globex/out")),
        )
        .succeeds();
    assert_eq!(lines_in(&case.path("data/globex/out")), ["1,private"]);

    let (state, log) = platform.end_of(&endless[0]);
    assert!(
        state == "failed"
            && log.contains("its 6 seconds of CPU time")
            && log.contains("Reading with 2 conn"),
        "{log}"
    );
    let (state, log) = platform.end_of(&waiting[0]);
    assert!(state == "failed" && log.contains("memory"), "{log}");
    assert_eq!(platform.end_of(&waiting[1]), ("cancelled".into(), String::new()));
    platform.end_of(&endless[1]);
}

#[test]
fn a_signal_to_the_client_cancels_the_job() {
    let case = Case::new(&padded_table(50_000)).with_account("SELECT");
    let platform = Platform::start(&case, "", OWN_PATHS);
    let line = format!(
        "import --connect db --table t -m 1 --max-rows-per-second 500 --target-dir {}",
        platform.data("acme/out")
    );
    let running = platform.run("acme", &line).launch();
    let shows_rows = || {
        let id = platform.get("acme", "jobs")[0]["id"].as_str().map(str::to_owned);
        id.is_some_and(|id| {
            platform.get("acme", &format!("jobs/{id}"))["progress"]["rows"].as_u64() > Some(0)
        })
    };
    wait_until("rows are read", shows_rows).unwrap();
    running.signal(Signal::INT);
    running.end().fails_with(&["the job was interrupted", "cancelled"]);
    assert!(names_in(&case.path("data/acme")).is_empty());
}

#[test]
fn two_hundred_queued_imports_end_right_across_a_kill() {
    let case = Case::new(SMALL);
    let mut platform = Platform::start(&case, "", OWN_PATHS);
    // An append shows if a job runs twice.
    let line = |job: usize| {
        format!(
            "import --connect db --table t -m 1 --append --target-dir {}",
            platform.data(&format!("acme/{job}"))
        )
    };
    let lock = case.begin("LOCK TABLES t WRITE");
    let ids: Vec<_> = (0..199).map(|job| platform.submit("acme", &line(job))).collect();
    let last = platform.run("acme", &line(199)).launch();
    wait_until("all are queued", || platform.get("acme", "jobs").as_array().unwrap().len() == 200)
        .unwrap();
    lock.commit();
    platform.end_of(&ids[30]);
    platform.restart();
    assert_eq!(platform.get("acme", "jobs")[0]["state"], "queued");
    last.end().succeeds().logs("Waiting for the service");
    for (job, id) in ids.iter().enumerate() {
        assert_eq!(platform.end_of(id).0, "succeeded");
        assert_eq!(lines_in(&case.path(&format!("data/acme/{job}"))), ROWS);
    }
}

#[test]
fn after_a_crash_of_the_machine_an_import_runs_again_and_an_export_does_not() {
    let case = Case::new(&format!("{SMALL}; CREATE TABLE copy LIKE t"));
    case.write("data/acme/in/part", "1,a\n");
    let mut platform = Platform::start(&case, "", OWN_PATHS);
    let lock = case.begin("LOCK TABLES t WRITE, copy WRITE");
    let jobs = [
        format!(
            "import --connect db --table t --append --target-dir {}",
            platform.data("acme/out")
        ),
        format!("export --connect db --table copy --export-dir {}", platform.data("acme/in")),
    ];
    let ids = jobs.map(|line| platform.submit("acme", &line));
    let pid = |id: &String| {
        fs::read_to_string(case.path(&format!("state/tenants/acme/jobs/{id}/pid")))
            .ok()?
            .parse()
            .ok()
    };
    wait_until("both run", || ids.iter().all(|id| pid(id).is_some())).unwrap();
    platform.server = None;
    ids.iter().for_each(|id| {
        kill_process(Pid::from_raw(pid(id).unwrap()).unwrap(), Signal::KILL).unwrap()
    });
    lock.commit();
    platform.restart();
    assert_eq!(ids.each_ref().map(|id| platform.end_of(id).0), ["succeeded", "interrupted"]);
    assert_eq!(lines_in(&case.path("data/acme/out")), ROWS);
    assert_eq!(case.rows("copy"), "");
}

#[test]
fn a_malformed_or_oversized_request_is_refused() {
    let case = Case::new(SMALL);
    let platform = Platform::start(
        &case,
        "",
        &format!("{OWN_PATHS}\nmay-upload = true\nlimits = {{ upload = 1000 }}"),
    );
    let many = serde_json::json!({"tool": "import", "arguments": vec![""; 1001]}).to_string();
    let requests: [(&str, &[u8], u16, &str); 8] = [
        ("POST /v1/jobs", b"{", 400, "JSON"),
        ("POST /v1/jobs", b"\xff", 400, "JSON"),
        ("POST /v1/jobs", br#"{"tool": "import"}"#, 422, "arguments"),
        (
            "POST /v1/jobs",
            br#"{"tool": "import", "arguments": ["--tabel", "t"]}"#,
            422,
            "did you mean --table",
        ),
        ("POST /v1/jobs", many.as_bytes(), 422, "at most 1000"),
        ("POST /v1/jobs", &[b' '; (256 << 10) + 1], 413, "limit"),
        ("GET /v1/jobs/x?wait_ms=soon", b"", 400, "wait_ms"),
        ("GET /v2", b"", 404, "openapi.json"),
    ];
    for (route, body, expected, phrase) in requests {
        let (status, text) = platform.call("acme", route, body);
        assert!(status == expected && text.contains(phrase), "{route}: {status} {text}");
    }
    let chunked = format!(
        "POST /v1/plugins HTTP/1.1\r\nAuthorization: Bearer acme\r\nTransfer-Encoding: chunked\r\n\r\n3e9\r\n{}\r\n",
        "x".repeat(1001)
    );
    for (request, status) in [("nonsense\r\n\r\n", "400"), (&chunked, "413")] {
        let (mut socket, mut start) =
            (TcpStream::connect(("127.0.0.1", platform.port)).unwrap(), [0; 12]);
        socket.write_all(request.as_bytes()).and_then(|()| socket.read_exact(&mut start)).unwrap();
        assert_eq!(&start[9..], status.as_bytes());
    }
    assert_eq!(platform.get("acme", "jobs"), serde_json::json!([]));
}

#[test]
fn every_described_route_answers_and_wants_its_token() {
    let case = Case::new(SMALL);
    let platform = Platform::start(
        &case,
        &format!("metrics-token-sha256 = '{}'", Service::digest("operator")),
        OWN_PATHS,
    );
    assert_eq!(platform.run("acme", "list-tables --connect db").succeeds().stdout, "t\n");
    let description = platform.get("", "openapi.json");
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let route = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let expected = if operation["security"].is_array() { 200 } else { 401 };
            assert_eq!(platform.call("wrong", &route, b"{}").0, expected, "{route}");
        }
    }
    assert_eq!(platform.call("acme", "GET /metrics", b"").0, 401);
    assert_eq!(platform.call("operator", "GET /v1/jobs", b"").0, 401);
    assert!(
        platform
            .call("operator", "GET /metrics", b"")
            .1
            .contains("sqooner_jobs{tenant=\"acme\",state=\"succeeded\"} 1\n")
    );
}

#[test]
fn the_servers_certificate_is_checked() {
    let case = Case::new(SMALL);
    let [certificate, key, authority] =
        ["cert.pem", "key.pem", "ca.pem"].map(|name| MYSQL.tls_file(name));
    let platform = Platform::start(
        &case,
        &format!("[tls]\ncertificate-file = {certificate:?}\nkey-file = {key:?}"),
        "",
    );
    let client = |url: &str| {
        let mut client = case.program("sqooner");
        client
            .args(["list-tables", "--connect", "db", "--server", url])
            .env("SQOONER_TOKEN", "acme");
        client
    };
    let url = platform.url().replace("http", "https");
    assert_eq!(client(&url).env("SSL_CERT_FILE", authority).succeeds().stdout, "t\n");
    client(&url).fails_with(&["certificate"]);
}

#[test]
fn the_operators_mistakes_are_named() {
    let case = Case::new("");
    let start = format!("[tenants.a]\r\ntoken-sha256 = '{}'\r\n", Service::digest("a"));
    let mistakes = [
        (format!("\u{feff}{start}path = []"), "line 3: unknown field `path`"),
        (
            format!("{start}[tenants.a.connections.db]\npassword = '{PASSWORD}'"),
            "unknown field `password`",
        ),
        (format!("{start}paths = ['/data']"), "must start with hdfs://"),
        (format!("{start}paths = ['./']"), "the service's own"),
        (format!("{start}paths = ['./state/tenants/b']"), "the service's own"),
        (format!("{start}secrets = {{ K = 'missing' }}"), "missing"),
        (format!("{start}{}", start.replace(".a]", ".b]")), "another's too"),
        (start.replace(".a]", ".'../a']"), "letters, digits"),
        ("[tenants.a]\ntoken-sha256 = 'a'".into(), "sha256sum"),
    ];
    for (text, phrase) in mistakes {
        case.write("tenants.toml", &text);
        case.program("sqooner")
            .args(words("serve --config tenants.toml --listen 127.0.0.1:0"))
            .fails_with(&[phrase]);
    }
}
