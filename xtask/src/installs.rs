//! Installs from a git URL and from the packaged crate, away from the checkout, and runs an import
//! with each binary.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use sqooner_testbed::{Flavor, MySql, PASSWORD, Run, SMALL_TABLES_SQL, USER, cargo, workspace};

pub fn run(profile: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).arg(workspace()).current_dir(&scratch).run()
    };
    // A copy, so that what is not committed yet is tried too.
    shell(
        r#"mkdir repository; cd repository
           tar -C "$0" --exclude=./target --exclude=./.git -c . | tar -x
           git init -q; git add .; git -c user.name=test -c user.email= commit -qm Copy"#,
    )?;
    let mut package = cargo();
    package.args(["package", "--locked", "--no-verify", "--package", "sqooner", "--target-dir"]);
    package.arg(scratch.path()).current_dir(scratch.path().join("repository")).run_visibly()?;
    shell("mkdir crate; tar -xzf package/sqooner-*.crate -C crate --strip-components 1")?;

    let mysql = MySql::start(Flavor::MySql, &[])?;
    mysql.sql(&format!("CREATE DATABASE shop; USE shop; {SMALL_TABLES_SQL}"))?;
    let url = format!("file://{}/repository", scratch.path().display());
    // In a shared directory, Cargo takes the checkout's build and the git copy's for each other.
    let forget_build = || {
        let arguments = ["clean", "--package", "sqooner", "--profile", profile];
        cargo().args(arguments).current_dir(workspace()).run()
    };
    forget_build()?;
    for (name, source) in [("git", ["--git", &url]), ("crate", ["--path", "crate"])] {
        let (mut install, root) = (cargo(), scratch.path().join(format!("from-{name}")));
        install.args(["install", "--locked", "--profile", profile]).args(source).arg("sqooner");
        // The dependencies are built there already, with those settings.
        install.arg("--target-dir").arg(workspace().join("target")).arg("--root").arg(&root);
        install.arg("--config").arg(workspace().join(".cargo/config.toml"));
        install.current_dir(&scratch).run_visibly()?;
        forget_build()?;
        import(&root, &mysql)?;
    }
    Ok(())
}

fn import(root: &Path, mysql: &MySql) -> Result<()> {
    let mut sqooner = Command::new(root.join("bin/sqooner"));
    sqooner.args(["import", "--connect", &mysql.url("shop"), "--username", USER]);
    sqooner.args(["--table", "servers", "--columns", "host", "-m", "1", "-fs", "file:///"]);
    sqooner.env_clear().env("SQOONER_PASSWORD", PASSWORD).current_dir(root).run_visibly()?;
    let found = fs::read_to_string(root.join("servers/part-m-00000"))?;
    ensure!(found == "rack-1\nrack-2\nrack-3\n", "it imported {found:?}");
    Ok(())
}
