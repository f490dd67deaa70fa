//! Merges two sets of files, with no database to say what they hold.

use anyhow::{Context, Result, bail, ensure};
use arrow_schema::DataType as Arrow;

use super::keys::Superseded;
use super::{Merge, Merged, file_name};
use crate::files::{
    Compression, Container, DataFile, Dataset, Source, is_same_name, list_unpartitioned_files,
    resolve_names, rewrite,
};
use crate::fs::{FileSystems, Location};
use crate::job::MergeJob;
use crate::parallel;
use crate::plugin::Format;
use crate::plugin::wit::{DataType, Field};
use crate::problem::problem;
use crate::publish::{Mode, Stage, first_part_number, marker};
use crate::runtime::{self, Cancel};

pub fn run(
    job: &MergeJob,
    file_systems: &FileSystems,
    cancel: &Cancel,
    before_commit: impl FnOnce() -> Result<()>,
) -> Result<Merged> {
    let [new_path, old_path, target] =
        [&job.new_data, &job.onto, &job.target].map(|path| file_systems.resolve(path));
    let (new_path, old_path, target) = (new_path?, old_path?, target?);
    ensure!(new_path != old_path, "--new-data and --onto are both {new_path}");
    let stage = Stage::open(&target, if target == old_path { Mode::Append } else { Mode::Create })?;

    let as_text = |name: &String| Field { name: name.clone(), data_type: DataType::Text };
    let named = if job.columns.is_empty() { &job.key } else { &job.columns };
    let mut fields: Vec<_> = named.iter().map(as_text).collect();
    let open = |path| {
        let (files, snapshot) = list_unpartitioned_files(path)?;
        anyhow::Ok(Dataset {
            snapshot,
            ..Dataset::of_files(&files, &job.text, job.plugin_limits, &fields, cancel)?
        })
    };
    let (mut new, mut old) = (open(&new_path)?, open(&old_path)?);
    let files: Vec<_> = old.files.iter().chain(&new.files).collect();
    let dialect = common_dialect(&files, &fields, cancel)?;
    let column_markers = marker::merge_column_records(files.iter().map(|file| &file.location))?;
    if let Some(file) = files.iter().find(|file| file.names().is_none() && job.columns.is_empty()) {
        let hint = "list them with --columns, or name the jar that Sqoop made with --jar-file and --class-name";
        return Err(problem(format!("{} does not name its columns", file.location), hint));
    }
    let key = find_key_indexes(&job.key, named)?;
    for &index in &key {
        check_key_types(&fields[index].name, &files)?;
    }
    // As text, a key is the same in any type that an older file may have had for it.
    for (name, stored) in files.iter().flat_map(|file| file.stored_columns()) {
        let field = fields.iter_mut().find(|field| field.name == name);
        if let (Some(field), Arrow::Binary | Arrow::FixedSizeBinary(_)) = (field, stored) {
            field.data_type = DataType::Binary;
        }
    }
    let beside = files.first().map_or(Ok(Vec::new()), |file| file.location.join("..").list())?;
    new.assume_columns(&fields);
    old.assume_columns(&fields);
    let merge = Merge {
        fields,
        key,
        is_from_one_table: false,
        text: job.text.clone(),
        limits: job.plugin_limits,
        threads: job.threads.get(),
        cancel,
    };

    // Sqoop's own files have no marker, and ours would promise more of their NULLs than holds.
    if let Some(name) =
        dialect.filter(|_| beside.iter().any(|entry| marker::is_dialect(&entry.name)))
    {
        stage.get_staged_path(&name).write(Vec::new())?;
    }
    for name in column_markers.iter().map(String::as_str).chain([marker::SUCCESS]) {
        stage.get_staged_path(name).write(Vec::new())?;
    }
    let mut moves = [stage.get_full_move()];
    let merged = match stage.mode {
        Mode::Append => {
            let copies = copy(&merge, &new, &stage, first_part_number(&target)?)?;
            let merged = merge.in_place(&new, &mut moves)?;
            Merged { files: [copies, merged.files].concat(), ..merged }
        }
        _ => combine(&merge, &new, &old, &stage)?,
    };
    new.snapshot.check_unchanged().and_then(|()| old.snapshot.check_unchanged())?;
    runtime::check(cancel).and_then(|()| before_commit())?;
    let [whole] = moves;
    stage.commit_move(whole).map(|()| merged)
}

/// Returns the index of each of `key_names` in `column_names`, which Sqoop's class may have cleaned.
fn find_key_indexes(key_names: &[String], column_names: &[String]) -> Result<Vec<usize>> {
    let resolved = resolve_names(column_names, key_names.iter().map(String::as_str));
    let find_index = |key_name: &String| {
        resolved.iter().position(|name| is_same_name(name, key_name)).with_context(|| {
            format!(
                "the merge key `{key_name}` is not among the columns: {}",
                column_names.join(", ")
            )
        })
    };
    key_names.iter().map(find_index).collect()
}

/// Fails if `files` store a key in types whose text never matches, such as a date and a number.
fn check_key_types(key_name: &str, files: &[&DataFile]) -> Result<()> {
    let classify_type = |data_type: &Arrow| match data_type {
        Arrow::Boolean => Some("boolean"),
        Arrow::Date32 | Arrow::Date64 => Some("date"),
        Arrow::Timestamp(..) => Some("timestamp"),
        Arrow::Time32(_) | Arrow::Time64(_) | Arrow::Duration(_) => Some("time"),
        _ => data_type.is_numeric().then_some("number"),
    };
    let mut classes = files.iter().filter_map(|file| {
        let (_, data_type) =
            file.stored_columns().into_iter().find(|(name, _)| *name == key_name)?;
        Some((&file.location, classify_type(data_type)?))
    });
    let Some((first_file, first_class)) = classes.next() else { return Ok(()) };
    match classes.find(|&(_, class)| class != first_class) {
        None => Ok(()),
        Some((file, class)) => Err(problem(
            format!(
                "the merge key `{key_name}` is a {first_class} in {first_file}, but a {class} in {file}"
            ),
            "write both sides with the same type for the key",
        )),
    }
}

/// The marker that all the files would have.
fn common_dialect(
    files: &[&DataFile],
    fields: &[Field],
    cancel: &Cancel,
) -> Result<Option<String>> {
    let dialect = |file: &DataFile| match file.text() {
        Some((plugin, _)) => marker::dialect(
            &plugin.identity.name,
            &Format::open(plugin, fields, cancel)?.layout.dialect,
        ),
        None => Ok(None),
    };
    let Some((first, others)) = files.split_first() else { return Ok(None) };
    let common = dialect(first)?;
    for file in others {
        let [a, b] = [&first.location, &file.location];
        if file.container != first.container {
            bail!("{a} is {}, but {b} is {}", first.container, file.container);
        }
        if dialect(file)? != common {
            let hint =
                "if both were written with the same flags, give them here as --input-* flags";
            return Err(problem(format!("{a} and {b} have different dialects"), hint));
        }
        ensure!(
            file.container != Container::Text || file.can_follow(first)?,
            "{a} and {b} have different headers; give them the same columns in the same order"
        );
    }
    Ok(common)
}

fn copy(merge: &Merge, new: &Dataset, stage: &Stage, first_number: u64) -> Result<Vec<Location>> {
    let numbered: Vec<_> = (first_number..).zip(&new.files).collect();
    parallel::map(&numbered, merge.threads, &merge.cancel.child_token(), |&(number, file)| {
        let to = stage.get_staged_path(&file_name(number, file));
        rewrite(vec![Source { file, left_out: Box::new(std::iter::empty()) }], &to, merge.cancel)
            .map(|()| to)
    })
}

/// Scripts count on Sqoop's one file, `part-r-00000`, so as many files as can be are joined.
fn combine(merge: &Merge, new: &Dataset, old: &Dataset, stage: &Stage) -> Result<Merged> {
    let superseded = Superseded::find(merge, new, old)?;
    let files: Vec<_> = old.files.iter().chain(&new.files).collect();
    let mut groups = Vec::<(usize, Vec<usize>)>::new();
    for (index, file) in files.iter().enumerate() {
        match groups.last_mut() {
            Some((_, group)) if file.can_follow(files[group[0]])? => group.push(index),
            _ => groups.push((groups.len(), vec![index])),
        }
    }
    let written =
        parallel::map(&groups, merge.threads, &merge.cancel.child_token(), |(number, group)| {
            let first = files[group[0]];
            let name = file_name(*number as u64, first);
            let packed = Compression::of_file(&name).ending();
            let to = stage.get_staged_path(name.strip_suffix(packed).unwrap_or(&name));
            let sources = group.iter().map(|&index| Source {
                file: files[index],
                left_out: if index < old.files.len() {
                    superseded.extents(index)
                } else {
                    Box::new(std::iter::empty())
                },
            });
            rewrite(sources.collect(), &to, merge.cancel).map(|()| to)
        })?;
    Ok(superseded.outcome(written))
}
