//! Reads the columns and delimiters out of a record class that Sqoop generated. It is never run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use cafebabe::attributes::AttributeData;
use cafebabe::bytecode::Opcode;
use cafebabe::{ClassFile, FieldAccessFlags};

const MAX_CLASS_BYTES: u64 = 16 << 20;

pub struct RecordClass {
    pub columns: Vec<String>,
    /// For the `delimited` format, less those at their default.
    pub settings: Vec<(String, String)>,
}

impl RecordClass {
    pub fn read(jar: &Path, name: &str) -> Result<Self> {
        let (mut jar, mut bytes) = (zip::ZipArchive::new(File::open(jar)?)?, Vec::new());
        let entry = jar.by_name(&format!("{}.class", name.replace('.', "/")))?;
        entry.take(MAX_CLASS_BYTES).read_to_end(&mut bytes)?;
        let class = cafebabe::parse_class(&bytes).map_err(|error| anyhow!("{error}"))?;
        let columns = class.fields.iter().filter(|field| {
            field.access_flags == FieldAccessFlags::PRIVATE
                && !field.name.starts_with("__parser")
                && !field.descriptor.to_string().contains("java/util/Map")
        });
        let columns: Vec<_> = columns.map(|field| field.name.to_string()).collect();
        let [fields, lines, encloser, escape, always] =
            input_delimiters(&class).unwrap_or_default();
        ensure!(fields != lines, "it is not one of Sqoop's record classes");
        let marks = [
            ("fields", fields, ','),
            ("lines", lines, '\n'),
            (if always == 0 { "optionally-enclose" } else { "enclose" }, encloser, '\0'),
            ("escape", escape, '\0'),
        ];
        let settings = marks.into_iter().filter_map(|(key, code, usual)| {
            let mark = char::from_u32(code).filter(|&mark| mark != usual)?;
            Some((key.to_owned(), mark.to_string()))
        });
        Ok(Self { columns, settings: settings.collect() })
    }
}

/// The five constants that the class's initialiser makes `__inputDelimiters` of.
fn input_delimiters(class: &ClassFile) -> Option<[u32; 5]> {
    let initialiser = class.methods.iter().find(|method| method.name == "<clinit>")?;
    let code = initialiser.attributes.iter().find_map(|attribute| match &attribute.data {
        AttributeData::Code(code) => code.bytecode.as_ref(),
        _ => None,
    })?;
    let mut constants = Vec::new();
    for (_, opcode) in &code.opcodes {
        constants.push(match opcode {
            Opcode::Iconst0 => 0,
            Opcode::Iconst1 => 1,
            Opcode::Iconst2 => 2,
            Opcode::Iconst3 => 3,
            Opcode::Iconst4 => 4,
            Opcode::Iconst5 => 5,
            Opcode::Bipush(value) => *value as u32,
            Opcode::Sipush(value) => *value as u32,
            Opcode::Putstatic(field) if field.name_and_type.name == "__inputDelimiters" => {
                return constants.last_chunk().copied();
            }
            _ => continue,
        });
    }
    None
}
