"""Generates the fixtures in this directory with the binary of release 0.1.

Usage: generate.py SQOONER MYSQL_PORT METASTORE_PORT [FIXTURE_GROUP]...

Both servers must be disposable and listen on 127.0.0.1. MySQL needs the account `etl`, with its
password in $MYSQL_PWD. PATH needs mysql, mysqldump, strace, and Rust with wasm32-unknown-unknown.
"""

import hashlib
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

type Snapshot = dict[str, dict[str, Any]]

BINARY, MYSQL_PORT, METASTORE_PORT, *SELECTED_GROUPS = sys.argv[1:]
FIXTURES = Path(__file__).resolve().parent
SCRATCH = Path(tempfile.mkdtemp()).resolve()
ROOT = SCRATCH / "root"
DATABASE = "golden_source"
URL = f"jdbc:mysql://127.0.0.1:{MYSQL_PORT}"
LOGIN = f"--connect {URL}/{DATABASE}?useSSL=false --username etl"
METASTORE = f"-Dhive.metastore.uris=thrift://127.0.0.1:{METASTORE_PORT}"
MYSQL_LOGIN = ["--no-defaults", "--host=127.0.0.1", f"--port={MYSQL_PORT}", "--user=etl"]
KINDS = ["source-codec", "transform", "format", "naming", "row-key", "export-strategy"]
ENVIRONMENT = os.environ | {
    "HADOOP_CONF_DIR": str(SCRATCH),
    "HIVE_CONF_DIR": str(SCRATCH),
    "RUSTFLAGS": f"--remap-path-prefix={next(Path.home().glob('.cargo/registry/src/*'))}=crates",
    "SQOONER_JOBS": str(ROOT / "jobs.db"),
    "SQOONER_PASSWORD": os.environ["MYSQL_PWD"],
    "SQOONER_META_PASSWORD": os.environ["MYSQL_PWD"],
    "SQOONER_PLUGINS": str(ROOT / "store"),
    "XDG_CACHE_HOME": str(SCRATCH / "cache"),
}


def run_sqooner(arguments: str, check: bool = True, wrapper: str = "") -> tuple[int, str]:
    command = [*wrapper.split(), BINARY, *shlex.split(arguments)]
    result = subprocess.run(
        command, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True, check=False
    )
    assert not check or result.returncode == 0, f"{arguments}\n{result.stderr}"
    return result.returncode, result.stdout


def run_sql(statements: str) -> None:
    subprocess.run(["mysql", *MYSQL_LOGIN], input=statements, text=True, check=True)


def reset_root() -> None:
    shutil.rmtree(ROOT, ignore_errors=True)
    ROOT.mkdir()


def reset_database() -> None:
    run_sql(f"DROP DATABASE IF EXISTS {DATABASE}; CREATE DATABASE {DATABASE}")
    run_sql(f"USE {DATABASE};\n" + (FIXTURES / "source.sql").read_text())


def write_fixture(name: str, text: str) -> None:
    text = text.replace(str(ROOT), "@ROOT@").replace(DATABASE, "@DATABASE@")
    text = text.replace(f"127.0.0.1:{MYSQL_PORT}", "127.0.0.1:@PORT@")
    text = re.sub(r"[0-9a-f]{16}-\d+-[0-9a-f]{8}", "0123456789abcdef-4242-89abcdef", text)
    (FIXTURES / name).parent.mkdir(parents=True, exist_ok=True)
    (FIXTURES / name).write_text(text)


def write_json(name: str, entries: dict[str, Any]) -> None:
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    write_fixture(name, "{\n" + ",\n".join(lines) + "\n}\n")


def read_content(path: Path) -> dict[str, Any]:
    if path.is_dir():
        return {}
    if path.suffix == ".wasm":
        return {"component": path.parent.name}
    if path.name == "jobs.db":
        with closing(sqlite3.connect(path)) as database:
            return {"sqlite": list(database.iterdump())}
    if path.suffix in {".avro", ".gz", ".parquet", ".zst"}:
        return {"hex": path.read_bytes().hex()}
    return {"text": path.read_text()}


def take_snapshot() -> Snapshot:
    paths = {str(path.relative_to(ROOT)): path for path in sorted(ROOT.rglob("*"))}
    return {
        name: {"modified": path.stat().st_mtime_ns // 10**6} | read_content(path)
        for name, path in paths.items()
        if not re.search(r"jobs\.db[.-]|/cache\b|^tenants\.toml|\.password$", name)
    }


def kill_at_each_call(syscall: str, prepare: Callable[[], str]) -> Iterator[Snapshot]:
    """Yields the tree after a SIGKILL at each `syscall` of the command that `prepare` returns."""
    for call_number in itertools.count(1):
        reset_root()
        injection = f"inject={syscall}:error=EIO:signal=KILL:when={call_number}"
        exit_code, _ = run_sqooner(prepare(), False, f"strace -o /dev/null -e {injection}")
        if exit_code == 0:
            return
        assert exit_code == -signal.SIGKILL
        yield take_snapshot()


def get_hive_flags(directory: str) -> str:
    """Returns the flags that import into a new external table at `directory`."""
    table = f"--hive-table table_{time.time_ns()}"
    return f"{METASTORE} --hive-import {table} --external-table-dir file://{ROOT}/{directory}"


def generate_commits() -> None:
    merge = "--incremental lastmodified --check-column updated_at --merge-key id"
    scenarios = {
        "replace": "--delete-target-dir",
        "append": "--append",
        "merge": merge,
        "hive-overwrite": "--hive-overwrite --where part<2",
        "hive-overwrite-new-partition": "--hive-overwrite",
        "hive-append": "",
        "hive-merge": merge,
    }
    for name, mode in scenarios.items():

        def prepare(name: str = name, mode: str = mode) -> str:
            destination = "--columns id,label --target-dir out"
            if name.startswith("hive"):
                destination = "--columns id,label,part --hive-partition-key part "
                destination += get_hive_flags("out")
            run_sqooner(f"import {LOGIN} -m 2 {destination} --table old_items")
            return f"import {LOGIN} -m 2 {destination} --table new_items {mode}"

        snapshots = kill_at_each_call("fsync", prepare)
        pending = [snapshot for snapshot in snapshots if ".out.sqooner/commit.json" in snapshot]
        for step, snapshot in enumerate(pending):
            write_json(f"commits/{name}/{step:02}.json", snapshot)


def generate_jobs() -> None:
    by_id = "--table by_id --incremental append --check-column id"
    jobs = {
        "by_id": by_id,
        "by_datetime": "--incremental lastmodified --merge-key id",
        "by_timestamp": "--incremental lastmodified --append",
        "by_date": "--incremental lastmodified --append",
        "by_decimal": "--incremental append",
        "by_double": "--incremental append",
    }
    run_sql("DROP DATABASE IF EXISTS golden_store; CREATE DATABASE golden_store")
    shared_store = f"--meta-connect {URL}/golden_store?useSSL=false --meta-username etl"
    for store_name, store in {"sqlite": "", "mysql": shared_store}.items():
        reset_root()
        for table, mode in jobs.items():
            flags = f"{mode} --table {table} --check-column checked --target-dir {table} -m 1"
            run_sqooner(f"job {store} --create {table} -- import {LOGIN} {flags} --report r.json")
            run_sqooner(f"job {store} --exec {table}")
        run_sqooner(f"job {store} --create tables -- list-tables {LOGIN}")
        (ROOT / "r.json").unlink()
        write_json(f"jobs/{store_name}.json", take_snapshot())
    dump = ["mysqldump", *MYSQL_LOGIN, "--compact", "--hex-blob", "--skip-extended-insert"]
    write_fixture("jobs/mysql.sql", subprocess.check_output([*dump, "golden_store"], text=True))

    reset_root()
    partition = "--hive-overwrite --hive-partition-key day --hive-partition-value mon"
    hive = f"--hive-import --hive-table daily --external-table-dir file://{ROOT}/daily"
    run_sqooner(f"job --create daily -- import {LOGIN} {by_id} {hive} {partition} -m 1")
    run_sqooner(f"job {METASTORE} --exec daily")
    write_json("jobs/hive-partition.json", take_snapshot())

    def prepare() -> str:
        reset_database()
        run_sqooner(f"job --create by_id -- import {LOGIN} {by_id} --target-dir by_id -m 1")
        run_sqooner("job --exec by_id")
        run_sql(f"USE {DATABASE};\n" + (FIXTURES / "changes.sql").read_text())
        return "job --exec by_id"

    def find_last(syscall: str) -> Snapshot:
        snapshots = kill_at_each_call(syscall, prepare)
        return [tree for tree in snapshots if ".receipt" in str(tree["jobs.db"])][-1]

    *before_receipt, with_receipt = kill_at_each_call("fsync", prepare)
    states = {
        "before-record": next(kill_at_each_call("rename", prepare)),
        "before-renames": before_receipt[0],
        "before-receipt": before_receipt[-1],
        "with-receipt": with_receipt,
        "watermark-advanced": find_last("unlink"),
        "receipt-removed": find_last("rmdir"),
    }
    for name, snapshot in states.items():
        write_json(f"jobs/pending/{name}.json", snapshot)


def generate_hive() -> None:
    tables = {
        "items": "--table old_items --columns id,label,part --hive-partition-key part",
        "daily": "--table by_id --hive-partition-key day --hive-partition-value mon",
        "keywords": "--table keywords --naming hive-keywords:rename=order=position_in_list",
    }
    for name, flags in tables.items():
        _, ddl = run_sqooner(f"create-hive-table {LOGIN} {flags} --hive-table {name} --dry-run")
        write_fixture(f"hive/{name}.sql", ddl)


def generate_resume() -> None:
    # The second split fails on its comma, possibly before the first is complete.
    while not list(ROOT.glob(".out.sqooner/*/_resume/0")):
        reset_root()
        run_sqooner(f"import {LOGIN} --table resumed -m 2 --resume --target-dir out", False)
    write_json("resume.json", take_snapshot())


def generate_directories() -> None:
    formats = {
        "default": "",
        "tabs": r"--fields-terminated-by '\t' --null-string '\\N' --null-non-string '\\N'",
        "csv": "--csv",
        "mysql": "--mysql-delimiters",
        "jsonl": "--format jsonl",
        "gzip": "--compress",
        "zstd": "--compression-codec zstd",
        "parquet": "--as-parquetfile",
        "avro": "--as-avrodatafile",
    }
    for name, flags in formats.items():
        run_sqooner(f"import {LOGIN} --table customers -m 1 --target-dir {name} {flags}")
    write_json("directories.json", take_snapshot())


def generate_plugins() -> None:
    (FIXTURES / "components").mkdir(exist_ok=True)
    for language, kind in itertools.product(["rust", "python", "js"], KINDS):
        project = f"{language}/golden-{kind}"
        run_sqooner(f"plugin new {project} --kind {kind} --lang {language}")
        ignored = shutil.ignore_patterns("sqooner", ".gitignore", "sample.csv")
        template = FIXTURES / "templates" / project
        shutil.copytree(ROOT / project, template, ignore=ignored, dirs_exist_ok=True)
        if language == "rust":
            run_sqooner(f"plugin build {project}")
            shutil.copy(ROOT / project / f"golden-{kind}.wasm", FIXTURES / "components")
    reset_root()
    for component in (FIXTURES / "components").iterdir():
        run_sqooner(f"plugin install {component}")
    write_json("plugin-store.json", take_snapshot())


def generate_reports() -> None:
    commands = [
        "import --table zero_dates --target-dir dates --incremental append --check-column id",
        "import --table customers --target-dir out -m 1",
        "import --table missing --target-dir missing",
        "import-all-tables --warehouse-dir all --as-parquetfile -m 1",
        "export --table exported_customers --export-dir out",
        "export --table exported_customers --export-dir out --max-errors 9 --rejects rejects",
        "verify --table customers --target-dir out",
        "verify --table old_items --columns id,label,updated_at --target-dir out",
    ]
    reports = []
    for command in commands:
        run_sqooner(f"{command} {LOGIN} --report report.json", False)
        report = json.loads((ROOT / "report.json").read_text())
        report["tables"] = report["tables"][:1]
        reports.append({"command": command, "report": report})
    write_fixture("reports.json", json.dumps(reports, indent=1) + "\n")


def generate_flags() -> None:
    def list_commands(tool: str) -> list[str]:
        section = run_sqooner(f"help {tool}")[1].lower().split("commands:\n")[1].split("\n\n")[0]
        names = re.findall(r"^  ([a-z-]+)", section, re.MULTILINE)
        return [f"{tool} {name}".strip() for name in names if name not in {"help", "version"}]

    flags: dict[str, list[str]] = {}
    for tool in list_commands("") + list_commands("plugin"):
        flags[tool] = []
        help_text = run_sqooner(f"help {tool}")[1].split("\nExample")[0]
        for entry in re.split(r"\n(?= {2}-\w| {6}--)", help_text)[1:]:
            usage = entry.strip().split("\n")[0].split("  ")[0]
            aliases = " ".join(re.findall(r"\[alias(?:es)?:\s+(.*?)\]", entry, re.DOTALL))
            choices = re.findall(r"\[possible\s+values:\s+(.*?)\]", entry, re.DOTALL)
            values = re.split(r",\s+", choices[0]) if choices else ["1" if "<" in usage else ""]
            names = re.findall(r"-[\w-]+", f"{usage.split('<')[0]} {aliases}")
            for name, value in itertools.product(names, values):
                if name not in {"-h", "--help"}:
                    flags[tool].append(f"{name} {value}".strip())
    show = ["git", "show", "25f7494:host/src/cli/foreign_flags.rs"]
    source = subprocess.check_output(show, cwd=FIXTURES, text=True)
    ignored = source.split("Treatment::NoEffect,")[1].split('"')[1].replace("\\", "").split()
    for tool in ["import", "export"]:
        own = {flag.split()[0] for flag in flags[tool]}
        sqoop_flags = [f"--{name.replace('=', ' 1')}" for name in ignored]
        flags[tool] += [flag for flag in sqoop_flags if flag.split()[0] not in own]
    write_json("flags.json", {tool: names for tool, names in flags.items() if names})


def generate_service() -> None:
    (ROOT / "acme.password").write_text(os.environ["MYSQL_PWD"])
    (ROOT / "tenants.toml").write_text(f"""[tenants.acme]
        token-sha256 = "{hashlib.sha256(b"acme").hexdigest()}"
        paths = ["./data/acme"]
        may-upload = true
        limits.running-jobs = 2
        [tenants.acme.connections.db]
        url = "{URL}/{DATABASE}?useSSL=false"
        username = "etl"
        password-file = "acme.password"
        may-eval = true""")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    command = [BINARY, "serve", "--config", "tenants.toml", "--listen", address]
    server = subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT)
    time.sleep(3)

    def call_api(path: str, body: bytes | None = None) -> str:
        headers = {"Authorization": "Bearer acme", "Content-Type": "application/json"}
        request = urllib.request.Request(f"http://{address}/v1/{path}", body, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return str(opener.open(request).read().decode())

    def submit_job(line: str, wait_ms: int) -> str:
        tool, *arguments = shlex.split(f"{line} --connect db")
        body = json.dumps({"tool": tool, "arguments": arguments}).encode()
        job_id = str(json.loads(call_api("jobs", body))["id"])
        call_api(f"jobs/{job_id}?wait_ms={wait_ms}")
        return job_id

    target = f"--target-dir file://{ROOT}/data/acme"
    lock = ["mysql", *MYSQL_LOGIN, DATABASE, "-e", "LOCK TABLES by_id WRITE; DO SLEEP(20)"]
    try:
        call_api("plugins", (FIXTURES / "components/golden-transform.wasm").read_bytes())
        submit_job("list-tables", 30_000)
        submit_job(f"import --table customers -m 1 {target}/succeeded", 30_000)
        submit_job(f"import --table missing {target}/failed", 30_000)
        with subprocess.Popen(lock):
            running_jobs = [
                submit_job("eval --query 'SELECT SLEEP(20)'", 2000),
                submit_job(f"import --table by_id {target}/running", 2000),
            ]
            submit_job(f"import --table customers --transform golden-transform {target}/queued", 0)
            cancelled_job = submit_job(f"import --table customers {target}/cancelled", 0)
            call_api(f"jobs/{cancelled_job}/cancel", b"")
            server.kill()
            for job_id in running_jobs:
                pid = (ROOT / "state/tenants/acme/jobs" / job_id / "pid").read_text()
                os.kill(int(pid), signal.SIGKILL)
    finally:
        server.kill()
    write_json("service.json", take_snapshot())


def main() -> None:
    generators = {
        "flags": generate_flags,
        "hive": generate_hive,
        "directories": generate_directories,
        "resume": generate_resume,
        "reports": generate_reports,
        "commits": generate_commits,
        "jobs": generate_jobs,
        "plugins": generate_plugins,
        "service": generate_service,
    }
    for group in SELECTED_GROUPS or generators:
        reset_root()
        reset_database()
        generators[group]()
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main()
