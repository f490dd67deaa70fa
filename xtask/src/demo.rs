//! Starts a throw-away MySQL with sample data, imports it and shows the result. Then does the same
//! as two tenants of the service.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use sqooner_testbed::{
    Flavor, MySql, PASSWORD, Run, SMALL_TABLES_SQL, Service, USER, build_sqooner, free_port,
    workspace,
};

pub fn run() -> Result<()> {
    let sqooner = build_sqooner("dev")?;
    println!("Starting MySQL with sample data");
    let mysql = MySql::start(Flavor::MySql, &[])?;
    mysql.sql(&format!("CREATE DATABASE shop; USE shop; {SMALL_TABLES_SQL}"))?;

    let target = workspace().join("target/demo/vms");
    let (url, target_uri) = (mysql.url("shop"), format!("file://{}", target.display()));
    let arguments = ["import", "--connect", &url, "--username", USER, "--table", "vms", "-m", "2"];
    let arguments =
        [&arguments[..], &["--target-dir", &target_uri, "--delete-target-dir"]].concat();
    println!("\n$ sqooner {}", arguments.join(" "));
    Command::new(&sqooner).args(arguments).env("SQOONER_PASSWORD", PASSWORD).run_visibly()?;

    for part in ["part-m-00000", "part-m-00001"].map(|name| target.join(name)) {
        print!("\n$ cat {}\n{}", part.display(), fs::read_to_string(&part)?);
    }
    serve(&sqooner, &mysql)
}

fn serve(sqooner: &Path, mysql: &MySql) -> Result<()> {
    mysql.sql(
        "CREATE DATABASE fleet; CREATE TABLE fleet.servers SELECT * FROM shop.servers;
         CREATE USER fleet IDENTIFIED BY 'another'; GRANT SELECT ON fleet.* TO fleet",
    )?;
    let home = tempfile::tempdir()?;
    let (config, example) =
        (home.path().join("tenants.toml"), include_str!("../../examples/service/tenants.toml"));
    fs::write(&config, example.replace(":3306/", &format!(":{}/", mysql.port)))?;
    fs::write(home.path().join("shop.password"), PASSWORD)?;
    fs::write(home.path().join("fleet.password"), "another")?;
    println!("\n$ sqooner serve --config {} &", config.display());
    let service = Service::start(Command::new(sqooner), &config, free_port()?)?;

    let jobs =
        [("acme", "shop", "acme"), ("globex", "fleet", "globex"), ("acme", "shop", "globex")];
    for (tenant, connection, owner) in jobs {
        let target = format!("file://{}/data/{owner}/servers", home.path().display());
        let arguments =
            ["import", "--server", &service.url, "--connect", connection, "--table", "servers"];
        let arguments = [&arguments[..], &["--target-dir", &target]].concat();
        println!("\n$ SQOONER_TOKEN={tenant}-token sqooner {}", arguments.join(" "));
        let status = Command::new(sqooner)
            .args(arguments)
            .env("SQOONER_TOKEN", format!("{tenant}-token"))
            .status()?;
        ensure!(
            status.success() == (tenant == owner),
            "a tenant must reach its own directory, and no other"
        );
    }
    Ok(())
}
