//! Prints a plan.

use std::io::{self, Write};

use anyhow::Result;

use crate::files::{Compression, Writing};
use crate::import::Sink;
use crate::mysql::declared_type;
use crate::plugin::wit::Field;
use crate::plugin::{Plugin, type_name};
use crate::publish::{self, Mode};
use crate::scan::Scan;
use crate::{export, import};

/// Fails, as the run would, if a target is in the way.
pub fn show_import(plan: &import::Plan) -> Result<()> {
    let (job, mut out) = (&plan.job, io::stdout().lock());
    writeln!(out, "Source:      {}", job.endpoint)?;
    writeln!(out, "Readers:     up to {}", job.readers)?;
    writeln!(out, "Codec:       {}", with_settings(&plan.pipeline.codec))?;
    show_transforms(&mut out, &plan.pipeline.transforms)?;
    if let Some(options) = job.incremental.as_ref().filter(|options| !options.merge_key.is_empty())
    {
        writeln!(out, "Merge key:   {}", options.merge_key.join(", "))?;
    }
    if let Some(limit) = job.limit {
        writeln!(out, "Limit:       {limit} rows")?;
    }
    for import::TablePlan { scan, sink, .. } in &plan.tables {
        writeln!(out, "\nTable:       {}, about {} rows", scan.name, scan.estimated_rows)?;
        show_sink(&mut out, sink, scan, job.output.mode)?;
        writeln!(out, "Columns:")?;
        let width = scan.decoded.iter().map(|field| field.name.chars().count()).max().unwrap_or(0);
        for (column, field) in scan.columns.iter().zip(&scan.decoded) {
            writeln!(
                out,
                "  {:width$}  {:18} -> {}",
                field.name,
                declared_type(column),
                type_name(field.data_type)
            )?;
        }
        if !job.transforms.is_empty() {
            show_fields(&mut out, "After the transforms", &scan.fields)?;
        }
        writeln!(out, "Splits:      {} ({})", scan.statements.len(), scan.split_method)?;
        for statement in &scan.statements {
            writeln!(out, "  {statement}")?;
        }
        if let Some(table) = sink.hive_table() {
            writeln!(out, "If the Hive table is missing:\n{};", table.ddl()?)?;
        }
    }
    plan.tables.iter().try_for_each(|table| match &table.sink {
        Sink::Directory(sink) => publish::check_target(&sink.destination, job.output.mode),
        _ => Ok(()),
    })
}

fn show_sink(out: &mut impl Write, sink: &Sink, scan: &Scan, mode: Mode) -> io::Result<()> {
    let mode = match sink {
        Sink::Directory(_) => mode,
        Sink::Hive(sink) => sink.mode,
        Sink::HBase(_) => Mode::Append,
    };
    let mode = match mode {
        Mode::Create => "new",
        Mode::Replace => "replaced",
        Mode::Append => "appended to",
    };
    writeln!(out, "Destination: {sink} ({mode})")?;
    if let Some(Writing { container, plugin, compression, .. }) = sink.writing() {
        let compressed = if *compression == Compression::None {
            String::new()
        } else {
            format!(", {compression:?}")
        };
        writeln!(
            out,
            "Format:      {}{compressed}",
            plugin.as_ref().map_or(container.to_string(), with_settings)
        )?;
    }
    if let Sink::HBase(sink) = sink {
        let names = |indexes: &[usize]| {
            indexes.iter().map(|&index| &*scan.fields[index].name).collect::<Vec<_>>().join(", ")
        };
        let proof =
            if sink.has_distinct_keys { "unique" } else { "checked before the first write" };
        writeln!(
            out,
            "Row key:     {} by {} ({proof})",
            names(&sink.key),
            with_settings(&sink.row_key)
        )?;
        writeln!(out, "Cells:       {}: {}", sink.options.family, names(&sink.cells))?;
    }
    Ok(())
}

pub fn show_export(plan: &export::Plan) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "Destination: {}", plan.job.endpoint)?;
    writeln!(out, "Strategy:    {}", with_settings(&plan.strategy))?;
    match plan.one_writer {
        Some(reason) => writeln!(out, "Writers:     1 ({reason})")?,
        None => writeln!(out, "Writers:     up to {}", plan.job.writers)?,
    }
    writeln!(out, "Files:       {}, in {} chunk(s)", plan.dataset.files.len(), plan.chunks.len())?;
    for file in &plan.dataset.files {
        let format =
            file.text().map_or(file.container.to_string(), |(plugin, _)| with_settings(plugin));
        writeln!(out, "  {} ({format})", file.location)?;
    }
    show_transforms(&mut out, &plan.transforms)?;
    show_fields(&mut out, "Columns", &plan.fields)?;
    writeln!(out, "Statements:")?;
    plan.statements.iter().try_for_each(|statement| writeln!(out, "  {}", statement.sql(1)))?;
    plan.rejects.iter().try_for_each(|directory| publish::check_target(directory, Mode::Create))
}

fn show_transforms(out: &mut impl Write, transforms: &[Plugin]) -> io::Result<()> {
    transforms.iter().try_for_each(|plugin| writeln!(out, "Transform:   {}", with_settings(plugin)))
}

fn show_fields(out: &mut impl Write, title: &str, fields: &[Field]) -> io::Result<()> {
    writeln!(out, "{title}:")?;
    fields
        .iter()
        .try_for_each(|field| writeln!(out, "  {}: {}", field.name, type_name(field.data_type)))
}

fn with_settings(plugin: &Plugin) -> String {
    let settings = plugin.options.iter().map(|(key, value)| format!(" {key}={value:?}"));
    format!("{} {}{}", plugin.identity.name, plugin.identity.version, settings.collect::<String>())
}
