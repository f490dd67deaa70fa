//! Chooses the format plugin and its settings for each text file.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::container::DeclaredFormat;
use crate::files::Compression;
use crate::fs::Location;
use crate::plugin::{Kind, Limits, Plugin, PluginRef};
use crate::publish::marker;

pub const JSON_LINES_FORMAT: &str = "jsonl";

/// What the user said about the text. A directory's marker supplies the rest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TextOptions {
    pub format: Option<PluginRef>,
    pub settings: Vec<(String, String)>,
    /// Whether `format` says all, so that markers and file names do not count.
    pub is_complete: bool,
}

#[derive(Clone)]
struct DirectoryMarkers {
    dialect: Option<String>,
    has_success: bool,
}

/// Works out each file's format, looking at each directory and loading each plugin once.
pub struct Dialects<'a> {
    options: &'a TextOptions,
    limits: Limits,
    markers: Mutex<HashMap<String, DirectoryMarkers>>,
    plugins: Mutex<Vec<(PluginRef, Arc<Plugin>)>>,
}

impl<'a> Dialects<'a> {
    pub fn new(options: &'a TextOptions, limits: Limits) -> Self {
        Self { options, limits, markers: Mutex::default(), plugins: Mutex::default() }
    }

    /// Returns what the options or the directory's marker declare `file` to be.
    pub fn get_declared_format(&self, file: &Location) -> DeclaredFormat {
        let read_marked_format = || {
            // A binary file needs no marker, and `load_plugin` reports the error for text.
            let dialect = self.read_markers(file).ok()?.dialect?;
            Some(marker::read_dialect(&dialect).ok()?.0)
        };
        let format = match &self.options.format {
            Some(format) => Some(format.origin.to_string()),
            None if self.options.is_complete => None,
            None => read_marked_format(),
        };
        match format.as_deref() {
            None if self.options.settings.is_empty() => DeclaredFormat::None,
            None | Some(marker::DEFAULT_FORMAT | JSON_LINES_FORMAT) => DeclaredFormat::BuiltInText,
            Some(_) => DeclaredFormat::Plugin,
        }
    }

    /// Loads the format of `file`, with its settings.
    pub fn load_plugin(&self, file: &Location) -> Result<Arc<Plugin>> {
        if let Some(format) = self.options.format.as_ref().filter(|_| self.options.is_complete) {
            return self.load_complete_dialect(format.clone());
        }
        let markers = self.read_markers(file)?;
        let marked = markers.dialect.as_deref().map(marker::read_dialect).transpose()?;
        let name = file.name().to_lowercase();
        let plain_name = name.trim_end_matches(Compression::of_file(&name).ending());
        let extension = plain_name.rsplit_once('.').map(|(_, last)| last);
        let mut reference = match (&self.options.format, &marked, extension) {
            (Some(chosen), ..) => chosen.clone(),
            (None, Some((format, _)), _) => format.parse()?,
            (None, None, Some("jsonl" | "ndjson" | "json")) if self.options.settings.is_empty() => {
                JSON_LINES_FORMAT.parse()?
            }
            (None, None, _) => marker::DEFAULT_FORMAT.parse()?,
        };
        reference.settings.extend(self.options.settings.iter().cloned());
        let format = self.load(&reference)?.identity.name.clone();
        match marked {
            Some((marked, settings)) if marked == format => reference.settings.extend(settings),
            // Sqoop would keep a spreadsheet's quotes as part of the text.
            None if format == marker::DEFAULT_FORMAT
                && matches!(extension, Some("csv" | "tsv")) =>
            {
                if !["enclose", "optionally-enclose", "escape"]
                    .iter()
                    .any(|key| reference.is_set(key))
                {
                    reference.set("optionally-enclose", Some('"'));
                    reference.set("escape", Some('"'));
                }
                reference.set(
                    "fields",
                    (extension == Some("tsv") && reference.is_set("csv")).then_some('\t'),
                );
            }
            _ => {}
        }
        // Only the metastore can say that a short record predates a column.
        if format == marker::DEFAULT_FORMAT && reference.is_set("hive") {
            reference.set("short-records", Some(false));
        }
        // An import in the default dialect writes no marker.
        static IMPORTED_FILE_NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^part-m-[0-9]{5,}$").unwrap());
        let is_imported = markers.dialect.is_some()
            || (markers.has_success && IMPORTED_FILE_NAME.is_match(plain_name));
        if is_imported { self.load_complete_dialect(reference) } else { self.load(&reference) }
    }

    /// Loads a dialect that is known to have no header unless it says so. A first row that equals
    /// the column names is then data, and not an error.
    fn load_complete_dialect(&self, mut reference: PluginRef) -> Result<Arc<Plugin>> {
        let is_delimited = reference.origin.to_string() == marker::DEFAULT_FORMAT;
        if is_delimited && !["csv", "header", "hive"].iter().any(|key| reference.is_set(key)) {
            reference.set("header", Some(false));
        }
        self.load(&reference)
    }

    /// Returns the markers in the directory of `file`.
    fn read_markers(&self, file: &Location) -> Result<DirectoryMarkers> {
        let directory = file.join("..");
        let mut markers = self.markers.lock().unwrap();
        if !markers.contains_key(&directory.path) {
            let names: Vec<_> = directory.list()?.into_iter().map(|entry| entry.name).collect();
            let found = DirectoryMarkers {
                has_success: names.iter().any(|name| name == marker::SUCCESS),
                dialect: names.into_iter().find(|name| marker::is_dialect(name)),
            };
            markers.insert(directory.path.clone(), found);
        }
        Ok(markers[&directory.path].clone())
    }

    fn load(&self, reference: &PluginRef) -> Result<Arc<Plugin>> {
        let mut plugins = self.plugins.lock().unwrap();
        if let Some((_, plugin)) = plugins.iter().find(|(known, _)| known == reference) {
            return Ok(plugin.clone());
        }
        let plugin = Arc::new(Plugin::load(reference, Kind::Format, self.limits)?);
        plugins.push((reference.clone(), plugin.clone()));
        Ok(plugin)
    }
}
