//! A tenant reaches nothing outside its grant.

use std::fs;
use std::net::TcpListener;

use crate::service::{OWN_PATHS, SMALL};
use crate::support::*;

#[test]
fn anothers_jobs_are_not_there() {
    let case = Case::new(SMALL);
    let platform = Platform::start(&case, "", OWN_PATHS);
    let id = platform.submit("globex", "list-tables --connect db");
    assert_eq!(platform.get("acme", "jobs"), serde_json::json!([]));
    let unknown = platform.call("acme", "GET /v1/jobs/none", b"");
    for route in [
        "GET /v1/jobs/ID",
        "GET /v1/jobs/ID/log",
        "GET /v1/jobs/ID/output",
        "POST /v1/jobs/ID/cancel",
        "GET /v1/jobs/..%2F..%2Fglobex%2Fjobs%2FID/log",
    ] {
        assert_eq!(platform.call("acme", &route.replace("ID", &id), b""), unknown, "{route}");
    }
    assert_eq!(platform.get("globex", &format!("jobs/{id}?wait_ms=30000"))["state"], "succeeded");
}

#[test]
fn anothers_plugins_are_not_there() {
    let case = Case::new(SMALL).with_plugin("unruly").with_plugin("luhn");
    case.program("sqooner").args(["plugin", "install", "luhn.wasm"]).succeeds();
    for (grants, phrase) in
        [("may-upload = true", "there is none of that name"), ("", "is not granted")]
    {
        let platform =
            Platform::start(&case, "plugin-directory = 'store'", &format!("{OWN_PATHS}\n{grants}"));
        platform.run("globex", "plugin install unruly.wasm").succeeds();
        assert_eq!(platform.get("acme", "plugins"), serde_json::json!([]));
        let import = |plugin: &str| {
            let target = platform.data("acme/out");
            platform.run(
                "acme",
                &format!(
                    "import --connect db --table t --target-dir {target} --transform {plugin}"
                ),
            )
        };
        for name in ["unruly", "luhn", "../../globex/plugins/v1/unruly"] {
            import(name).fails_with(&[phrase]);
            platform
                .run("acme", &format!("plugin remove {name}"))
                .fails_with(&["the service refuses"]);
        }
        import(case.path("unruly.wasm").to_str().unwrap()).fails_with(&["file is not granted"]);
        // A directory's marker names a plugin too.
        let spelled =
            case.path("unruly.wasm").to_str().unwrap().replace('.', "%2E").replace('/', "%2F");
        case.write(&format!("data/acme/in/_DIALECT.v1.{spelled}"), "");
        case.write("data/acme/in/part", "1,a\n");
        platform
            .run(
                "acme",
                &format!("export --connect db --table t --export-dir {}", platform.data("acme/in")),
            )
            .fails_with(&["file is not granted"]);
        assert_eq!(platform.get("globex", "plugins")[0]["name"], "unruly");
        if grants.is_empty() {
            platform.run("acme", "plugin install unruly.wasm").fails_with(&["403"]);
        }
    }
}

#[test]
fn no_flag_leads_to_another_host_login_or_file() {
    let case = Case::new(SMALL).with_account("ALL");
    let platform = Platform::start(&case, "", OWN_PATHS);
    let decoy = TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = decoy.local_addr().unwrap();
    let (target, file) =
        (platform.data("acme/out"), case.path("globex.password").display().to_string());
    let flags = [
        format!("--connect jdbc:mysql://{elsewhere}/x"),
        "--connect db?sessionVariables=a=1".into(),
        "--connect globex.db".into(),
        format!("--username {}", platform.globex.user),
        format!("--password-file file://{file}"),
        "--password-alias x".into(),
        "--password x".into(),
        "-P".into(),
        format!("--server http://{elsewhere}"),
        format!("-Dhive.metastore.uris=thrift://{elsewhere}"),
        format!("-D hbase.zookeeper.quorum={elsewhere}"),
        format!("-D 'fs.default.name = hdfs://{elsewhere}'"),
        "-Dmapreduce.output.basename=${env.SERVERS_SECRET}".into(),
    ];
    let files = ["--conf", "--options-file", "--connection-param-file", "--report", "--hive-home"]
        .map(|flag| format!("{flag} {file}"));
    for flag in flags.iter().chain(&files) {
        let (status, text) = platform.try_submit(
            "acme",
            &format!("import {flag} --connect db --table t --target-dir {target}"),
        );
        assert!(status == 422 && text.contains("is not granted"), "{flag}: {text}");
    }
    for line in [
        "eval --connect db -e x",
        "job --list",
        "serve --config x",
        "plugin list",
        "--as-tenant",
        &format!("merge --jar-file {file}"),
    ] {
        assert_eq!(platform.try_submit("acme", line).0, 422, "{line}");
    }

    let import = |flags: &str| platform.run("acme", &format!("import --connect db {flags}"));
    let later = [
        (format!("--table t -fs hdfs://{elsewhere} --target-dir /x"), "is not granted"),
        (format!("--table t --target-dir hdfs://{elsewhere}/x"), "is not granted"),
        (
            format!("--table t --target-dir {target} --transform mask:hash=v,key=file:{file}"),
            "is not granted",
        ),
        (
            format!(
                "--table t --target-dir {target} --transform mask:hash=v,key=env:SERVERS_SECRET"
            ),
            "is not granted",
        ),
        (format!("--table {}.t --target-dir {target}", platform.globex.database), "no such table"),
        (
            format!("--table t --target-dir {target} --boundary-query 'SET PASSWORD = \"known\"'"),
            "one column, or none",
        ),
        (format!("--query 'SET PASSWORD = \"known\"' --target-dir {target}"), "returns no columns"),
    ];
    for (flags, phrase) in later {
        import(&flags).fails_with(&[phrase]);
    }
    import(&format!("-Dmapreduce.job.queuename=x -Dmapreduce.output.basename=../../up --table t -m 1 --target-dir {target}")).fails_with(&["hidden"]);
    import(&format!("-Dmapreduce.job.queuename=x --table t --target-dir {target}")).succeeds();
    decoy.set_nonblocking(true).unwrap();
    assert!(decoy.accept().is_err());
}

#[test]
fn no_path_leads_out_of_the_grant() {
    let case = Case::new(SMALL);
    let platform = Platform::start(&case, "", OWN_PATHS);
    for directory in ["globex", "acme-2", "acme"] {
        case.write(&format!("data/{directory}/in/part"), "9,private\n");
    }
    std::os::unix::fs::symlink("../globex", case.path("data/acme/link")).unwrap();
    let paths = [
        "globex/in",
        "acme/../globex/in",
        "acme/none/../../globex/in",
        "acme//.././globex/in",
        "acme-2/in",
        "acme*/in",
        "*/in",
        "{acme,globex}/in",
        "acme/link/in",
        "acme/none/../link/in",
        "../state",
    ];
    let paths = paths
        .map(|path| platform.data(path))
        .into_iter()
        .chain(["../../../../../data/globex/in".into(), "out".into()]);
    let own = platform.data("acme/in");
    for path in paths {
        let uses = [
            format!("export --connect db --table t --export-dir {path}"),
            format!("import --connect db --table t --delete-target-dir --target-dir {path}"),
            format!(
                "merge --new-data {path} --onto {own} --target-dir {own} --merge-key a --columns a,b"
            ),
        ];
        uses.iter()
            .for_each(|line| drop(platform.run("acme", line).fails_with(&["is not granted"])));
    }
    let verify = |path| {
        platform.run(
            "acme",
            &format!("verify --connect db --table t --target-dir {}", platform.data(path)),
        )
    };
    verify("acme/l*/in").fails_with(&["is not granted"]);
    std::os::unix::fs::symlink("../../globex/in/part", case.path("data/acme/in/theirs")).unwrap();
    verify("acme/in").fails_with(&["is not granted"]);
    let rejects = format!(
        "export --connect db --table t --export-dir {own}/part --max-errors 1 --rejects {}",
        platform.data("globex/bad")
    );
    platform.run("acme", &rejects).fails_with(&["is not granted"]);

    // A commit's record is a file that the tenant could have made.
    let record = r#"{"version": 1, "recovery": "finish", "renames": [{"from": "../globex/in", "to": "taken", "moved": null}]}"#;
    case.write("data/acme/.out.sqooner/commit.json", record);
    platform
        .run(
            "acme",
            &format!("import --connect db --table t --target-dir {}", platform.data("acme/out")),
        )
        .fails_with(&["is not granted"]);
    assert_eq!(names_in(&case.path("data/globex")), ["in"]);
    assert_eq!(fs::read_to_string(case.path("data/globex/in/part")).unwrap(), "9,private\n");
    assert_eq!(case.sql("SELECT COUNT(*) FROM t"), "3\n");
}

#[test]
fn no_table_leads_out_of_the_grant() {
    let case = Case::new(SMALL).with_hive(&HIVE_2).with_hbase();
    let name = &case.database;
    let grants = format!(
        "paths = ['{}{}']\nhive-databases = ['{name}']\nhbase-namespaces = ['{name}']\nhadoop-user = '{}'",
        HDFS.uri(),
        case.warehouse(),
        sqooner::hadoop::user_name()
    );
    let platform = Platform::start(&case, "", &grants);
    let theirs = format!("{}-2", case.warehouse());
    case.hql(&format!(
        "CREATE EXTERNAL TABLE away (id INT, v STRING) LOCATION '{theirs}/a';
         CREATE TABLE parts (id INT, v STRING) PARTITIONED BY (p STRING);
         ALTER TABLE parts ADD PARTITION (p = 'x') LOCATION '{theirs}/b'"
    ));
    let import = "import --connect db --table t";
    let attempts = [
        (format!("{import} --hive-import"), "the Hive database `default`"),
        (format!("{import} --hive-import --hive-table {name}2.t"), "the Hive database"),
        (format!("{import} --hive-import --hive-table {name}.away --hive-overwrite"), "the path"),
        (
            format!(
                "{import} --hive-import --hive-table {name}.parts --hive-partition-key p --hive-partition-value x"
            ),
            "the path",
        ),
        (
            format!(
                "{import} --hive-import --hive-table {name}.new --external-table-dir {theirs}/c"
            ),
            "the path",
        ),
        (
            format!(
                "{import} --hive-import --hive-table {name}.new --hcatalog-storage-stanza 'tblproperties (\"avro.schema.url\"=\"{theirs}\")'"
            ),
            "the table property",
        ),
        (
            format!("{import} --hbase-table t --column-family f --hbase-create-table"),
            "the HBase namespace `default`",
        ),
        (
            format!(
                "create-hive-table --connect db --table t --hive-table {name}.over --hbase-table {name}2:t --column-family f"
            ),
            "the HBase namespace",
        ),
        ("export --connect db --table t --hcatalog-table t".into(), "the Hive database"),
        (format!("export --connect db --table t --hcatalog-table {name}.away"), "the path"),
        (format!("export --connect db --table t --hcatalog-table {name}.parts"), "the path"),
        (
            format!("export --connect db --table t --export-dir {}/../*", case.warehouse()),
            "the path",
        ),
    ];
    for (line, what) in attempts {
        platform.run("acme", &line).fails_with(&[what, "is not granted"]);
    }
    assert_eq!(case.hive_tables(), ["away", "parts"]);
}
