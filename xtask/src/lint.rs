//! Formats, lints and type-checks the Python and JavaScript. Sources are checked as they lie in a
//! plugin's project, beside their SDK.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sqooner_testbed::{Guests, Run, workspace};

const ESLINT_SETTINGS: &str = r#"import js from "@eslint/js";
const globals = { TextDecoder: "readonly", TextEncoder: "readonly", URL: "readonly" };
export default [js.configs.recommended, { languageOptions: { globals } }];
"#;

pub fn run() -> Result<()> {
    let guests = Guests::fetch()?;
    python(&guests)?;
    javascript(&guests)
}

fn tool(guests: &Guests, directory: &Path, line: &str, files: &[PathBuf]) -> Result<()> {
    let mut words = line.split(' ');
    guests
        .command(words.next().unwrap_or_default())
        .args(words)
        .args(files)
        .current_dir(directory)
        .run_visibly()
}

fn files_in(directory: &str) -> Result<Vec<PathBuf>> {
    fs::read_dir(workspace().join(directory))?.map(|entry| Ok(entry?.path())).collect()
}

fn python(guests: &Guests) -> Result<()> {
    for check in ["check", "format --check"] {
        tool(guests, workspace(), &format!("ruff {check} examples host/src sdk tests"), &[])?;
    }
    // Spark is not among the guests' packages.
    let check = "mypy --strict --no-error-summary --ignore-missing-imports --cache-dir /dev/null";
    tool(guests, workspace(), check, &["host/src/import/spark/driver.py".into()])?;
    let templates = files_in("sdk/python/kinds")?
        .into_iter()
        .map(|file| (file.file_stem().unwrap_or_default().display().to_string(), file));
    let examples = files_in("examples/python")?
        .into_iter()
        .map(|project| ("transform".into(), project.join("plugin.py")));
    for (kind, source) in templates.chain(examples) {
        let project = tempfile::tempdir()?;
        let arguments = [workspace().join("wit"), "bindings".into(), "bindings".into()];
        tool(
            guests,
            project.path(),
            &format!("componentize-py -q -w {kind}-plugin -d"),
            &arguments,
        )?;
        fs::copy(source, project.path().join("plugin.py"))?;
        let library = workspace().join("sdk/python/library");
        let mut mypy = guests.command("mypy");
        mypy.args(["--strict", "--no-error-summary", "plugin.py"]).current_dir(&project);
        mypy.env("MYPYPATH", std::env::join_paths([library, "bindings".into()])?);
        fs::write(
            project.path().join("mypy.ini"),
            "[mypy]\n[mypy-wit_world.*,componentize_py_types]\nignore_errors = True\n",
        )?;
        mypy.run_visibly()?;
    }
    Ok(())
}

fn javascript(guests: &Guests) -> Result<()> {
    // Here the linter's settings find their packages.
    let project = tempfile::Builder::new().prefix("lint").tempdir_in(&guests.node_project)?;
    let examples = files_in("examples/js")?.into_iter().map(|project| project.join("plugin.js"));
    let (sources, library): (Vec<_>, _) = (
        files_in("sdk/js/kinds")?.into_iter().chain(examples).collect(),
        files_in("sdk/js/library")?,
    );
    tool(
        guests,
        workspace(),
        "prettier --print-width=100 --log-level=warn --check",
        &[&sources[..], &library].concat(),
    )?;

    fs::create_dir(project.path().join("sqooner"))?;
    let in_library =
        library.iter().map(|file| Path::new("sqooner").join(file.file_name().unwrap_or_default()));
    let copies: Vec<_> = (0..sources.len())
        .map(|number| format!("plugin{number}.js").into())
        .chain(in_library)
        .collect();
    for (file, copy) in sources.iter().chain(&library).zip(&copies) {
        fs::copy(file, project.path().join(copy))?;
    }
    fs::write(project.path().join("eslint.config.js"), ESLINT_SETTINGS)?;
    tool(guests, project.path(), "eslint --max-warnings=0", &copies)?;
    tool(
        guests,
        project.path(),
        "tsc --noEmit --strict --checkJs --target es2022 --module nodenext",
        &copies,
    )
}
