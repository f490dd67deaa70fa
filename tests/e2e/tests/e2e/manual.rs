//! Runs the shell commands of the README and the manual, with our servers and paths for theirs.

use std::fs;

use sha2::{Digest, Sha256};
use sqooner_testbed::{PASSWORD, free_port, workspace};

use crate::support::*;

const SHOP: &str = "
    CREATE TABLE orders (id INT PRIMARY KEY, customer TEXT, total DECIMAL(8,2), updated_at DATETIME);
    INSERT INTO orders VALUES (1, 'a', 9.5, '2024-01-01'), (2, 'b', 20, '2025-01-01');
    CREATE TABLE orders_copy LIKE orders;
    CREATE TABLE events (id INT PRIMARY KEY) SELECT 500 AS id UNION SELECT 501;
    CREATE TABLE people (id INT PRIMARY KEY, email TEXT, card TEXT, dob DATE, price DOUBLE, notes TEXT);
    INSERT INTO people VALUES (1, 'a@example.com', '4111111111111111', '2000-01-02', 1.5, '')";

/// The pages with commands, and the tests here or elsewhere that run them.
const COVERED: &str = "export hbase hive import incremental installing jobs moving-from-sqoop \
                       performance plugins secured-clusters service spark sqoop-compatibility writing-plugins";

const EMPTY_ORDERS: &str = "sqooner eval ... -e 'DELETE FROM orders'\n";

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(workspace().join(page)).unwrap();
    let opened =
        text.split(&format!("```{language}\n")).skip(1).map(str::to_owned).collect::<Vec<_>>();
    opened.iter().map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn commands(page: &str) -> String {
    blocks(&format!("docs/{page}.md"), "sh").concat()
}

fn shop() -> Case<'static> {
    let case = Case::new(SHOP).with_hdfs();
    case.write("etc/etl.password", PASSWORD);
    case
}

/// Returns what the script printed. CI itself runs the commands of Cargo.
#[track_caller]
fn run(case: &Case, script: &str) -> String {
    let lines: Vec<_> = script.lines().filter(|line| !line.starts_with("cargo ")).collect();
    let script = lines
        .join("\n")
        .replace(" ... ", " --connect jdbc:mysql://db/shop --username etl ")
        .replace("jdbc:mysql://db/shop", &format!("'{}'", case.url()))
        .replace(" -P", "")
        .replace("/data/", &format!("/{}/", case.database))
        .replace("/etc/", &format!("{}/", case.path("etc").display()));
    assert!(!script.contains("//db") && !script.contains("//etl"), "{script}");
    fs::create_dir_all(case.path("bin")).unwrap();
    let _ = std::os::unix::fs::symlink(BINARY, case.path("bin/sqooner"));
    let mut shell = std::process::Command::new("bash");
    shell
        .env_clear()
        .envs(case.program("").get_envs().filter_map(|(name, value)| name.to_str().zip(value)));
    shell.env("PATH", format!("{}:/usr/bin:/bin", case.path("bin").display()));
    shell.env("HOME", case.path("home")).env("SQOONER_PASSWORD", PASSWORD);
    shell.args(["-ec", &script]).current_dir(case.path("")).succeeds().stdout
}

fn lines(case: &Case, directory: &str) -> Vec<String> {
    sorted(HDFS.fs(&["-cat", &format!("/{}/{directory}/*", case.database)]).unwrap().lines())
}

#[test]
fn no_page_is_left_out() {
    let mut pages = names_in(&workspace().join("docs"));
    pages.retain(|page| page.ends_with(".md") && !blocks(&format!("docs/{page}"), "sh").is_empty());
    assert_eq!(pages, sorted(COVERED.split(' ').map(|page| format!("{page}.md"))));
}

#[test]
fn the_readme_and_the_installation() {
    let case = shop();
    run(&case, &blocks("README.md", "sh").concat());
    assert_eq!(case.rows("orders_copy"), case.rows("orders"));
    run(&case, &(commands("installing") + &commands("sqoop-compatibility")));
    assert!(case.path("home/.local/bin/sqoop-import").exists());
}

#[test]
fn importing_and_exporting() {
    let case = shop();
    let before = case.rows("orders");
    let shown = run(&case, &[&commands("import"), EMPTY_ORDERS, &commands("export")].concat());
    assert!(shown.contains("Equal"), "{shown}");
    assert_eq!(case.rows("orders"), before);
    assert_eq!(lines(&case, "shop/events"), ["500", "501"]);
}

#[test]
fn increments_and_jobs() {
    let case = shop();
    let changes = "sqooner import ... --table orders --where 'id = 1' --target-dir /data/changes\n";
    let page = commands("incremental").replace("customer,total", "customer,total,updated_at");
    run(&case, &(changes.to_owned() + &page));
    assert_eq!(lines(&case, "events"), ["501"]);
    assert_eq!(lines(&case, "merged").len(), 2);

    // We print a job as Sqoop does, so our own store stands in for its one.
    let case = shop();
    let moving = commands("moving-from-sqoop").replace("/opt/sqoop/bin/sqoop", "sqooner");
    let (old, new) = moving.split_once('\n').unwrap();
    let script = format!("{}{old}\nexport SQOONER_JOBS=new.db\n{new}", commands("jobs"));
    let shown = run(&case, &(script + "sqooner job --show orders"));
    assert!(shown.contains("incremental.last.value = 20"), "{shown}");
    assert_eq!(lines(&case, "orders").len(), 2);
}

#[test]
fn hive_and_hbase() {
    let case = shop().with_hive(&HIVE_4);
    let (database, before) = (&case.database, case.rows("orders"));
    let page = commands("hive")
        .replace("shop.", &format!("{database}."))
        .replace("database shop", &format!("database {database}"))
        .replace("sqooner export", &format!("{EMPTY_ORDERS}sqooner export"));
    assert!(run(&case, &page).contains("CREATE TABLE"));
    assert_eq!(case.rows("orders"), before);

    let case = shop().with_hive(&HIVE_2).with_hbase();
    HBASE.ask("namespace shop").unwrap();
    let in_database = format!("create-hive-table --hive-database {}", case.database);
    run(&case, &commands("hbase").replace("create-hive-table", &in_database));
    for (name, value) in HBASE.client_settings() {
        case.hql(&format!("SET {name}={value}"));
    }
    assert_eq!(case.hql("SELECT id, customer FROM orders"), ["1|a", "2|b"]);
}

#[test]
fn transforms() {
    let case = shop();
    case.write("etc/mask.key", "0123456789abcdef");
    let whole = " ... --table people --target-dir /data/people ";
    run(&case, &commands("plugins").replace(" ... ", whole));
    assert!(lines(&case, "people")[0].ends_with("************1111,2000-01-02,1.50"));
}

#[test]
fn kerberos_and_spark() {
    let case = shop().with_kerberos().with_hive(&SECURED_HIVE);
    SECURED_HDFS.fs(&["-chmod", "777", &case.warehouse()]).unwrap();
    fs::copy(case.keytab("1day"), case.path("etc/etl.keytab")).unwrap();
    let in_database = format!("--hive-import --hive-database {}", case.database);
    run(&case, &commands("secured-clusters").replace("--hive-import", &in_database));
    assert_eq!(case.hql("SELECT id FROM orders"), ["1", "2"]);

    let case = shop().with_spark();
    let here = "local[2] -D spark.ui.enabled=false";
    run(&case, &commands("spark").replace("spark://master:7077", here));
    assert_eq!(lines(&case, "orders").len(), 2);
}

#[test]
fn the_service() {
    let case = shop().with_plugin("luhn");
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let file = blocks("docs/service.md", "toml")[0]
        .replace(r#""...""#, &format!("'{}'\nmay-upload = true", hex::encode(Sha256::digest("t"))))
        .replace("hdfs://namenode:8020/data", &format!("{}/{}", HDFS.uri(), case.database))
        .replace("jdbc:mysql://db/shop", &case.url());
    let directory = format!("/{}/acme", case.database);
    HDFS.fs(&["-mkdir", "-p", &directory])
        .and_then(|_| HDFS.fs(&["-chown", "acme", &directory]))
        .unwrap();
    case.write("etc/sqooner/tenants.toml", &file);
    case.write("etc/sqooner/shop.password", PASSWORD);
    let started = format!(
        "{address} & trap \"kill $!\" EXIT
         curl --silent --retry 60 --retry-delay 1 --retry-connrefused http://{address}/health"
    );
    let page = commands("service")
        .replace("127.0.0.1:8642", &started)
        .replace("https://etl:8642", &format!("http://{address}"))
        .replace("TOKEN=...", "TOKEN=t")
        .replace("hide.wasm", "luhn.wasm")
        .replace("--table orders", "--table people")
        .replace("--transform hide", "--transform luhn:column=card");
    assert!(run(&case, &page).contains(r#""tool":"import","state":"succeeded""#));
    assert_eq!(lines(&case, "acme/orders").len(), 1);
}
