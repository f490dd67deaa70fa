//! Sqoop's flags and tools that Sqooner does not act on. One that would change the result is
//! refused; `docs/sqoop-compatibility.md` has the same lists.

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    NoEffect,
    /// It has no effect as long as its value ends in this.
    OnlyDefault(&'static str),
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub struct ForeignFlag {
    pub name: &'static str,
    pub takes_value: bool,
    pub treatment: Treatment,
}

const NO_JAVA: &str = "Sqooner generates and loads no Java classes";

/// Names with a final `=` take a value.
const FLAGS: [(Treatment, &str); 6] = [
    (
        Treatment::NoEffect,
        "jt= libjars= files= archives= tokenCacheFile= driver= connection-manager= hadoop-mapred-home= \
         hadoop-home= temporary-rootdir= metadata-transaction-isolation-level= throw-on-error skip-dist-cache \
         oracle-escaping-disabled= relaxed-isolation autoreset-to-one-mapper direct direct-split-size= \
         fetch-size= inline-lob-limit= mapreduce-job-name= outdir= bindir= class-name= package-name= \
         escape-mapping-column-names= input-fields-terminated-by= input-lines-terminated-by= \
         input-enclosed-by= input-optionally-enclosed-by= input-escaped-by= input-null-string= \
         input-null-non-string= hive-table= hive-database= hive-overwrite create-hive-table \
         map-column-hive= hcatalog-home= batch map-column-java=",
    ),
    (Treatment::OnlyDefault("RowCountValidator"), "validator="),
    (Treatment::OnlyDefault("AbsoluteValidationThreshold"), "validation-threshold="),
    (Treatment::OnlyDefault("AbortOnFailureHandler"), "validation-failurehandler="),
    (Treatment::Refused(NO_JAVA), "as-sequencefile jar-file="),
    (
        Treatment::Refused("Sqooner does not write to Accumulo"),
        "accumulo-table= accumulo-column-family= accumulo-row-key= accumulo-visibility= accumulo-batch-size= \
         accumulo-max-latency= accumulo-zookeepers= accumulo-instance= accumulo-user= accumulo-password= \
         accumulo-create-table",
    ),
];

pub fn all() -> impl Iterator<Item = ForeignFlag> {
    FLAGS.into_iter().flat_map(|(treatment, names)| {
        names.split(' ').map(move |name| ForeignFlag {
            name: name.trim_end_matches('='),
            takes_value: name.ends_with('='),
            treatment,
        })
    })
}

/// Why one of Sqoop's tools is missing.
pub fn absent_tool(name: &str) -> Option<&'static str> {
    match name {
        "metastore" => Some("jobs are shared through MySQL, with `job --meta-connect`"),
        "codegen" => Some(NO_JAVA),
        "import-mainframe" => Some("Sqooner reads only MySQL and MariaDB"),
        _ => None,
    }
}

/// Whether an argument for mysqldump, after `--direct` and `--`, leaves the rows as they are.
pub fn is_harmless_for_mysqldump(argument: &str) -> bool {
    let harmless = [
        "lock-tables",
        "single-transaction",
        "quick",
        "compress",
        "default-character-set=utf8",
        "max",
    ];
    let name = argument.trim_start_matches('-').trim_start_matches("skip-");
    harmless.iter().any(|start| name.starts_with(start))
}
