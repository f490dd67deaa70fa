//! Writes each row as `name="value"` pairs, and leaves NULL out. It does not read them back.

use std::fmt::Write;

use sqooner_sdk::format::{Decoded, Format, Layout};
use sqooner_sdk::{Batch, Error, Field, Plugin, Result, Settings};

struct Pairs(Vec<Field>);

sqooner_sdk::export_format!(Pairs);

impl Plugin for Pairs {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl Format for Pairs {
    fn open(_: &Settings, fields: &[Field]) -> Result<(Self, Layout)> {
        let layout = Layout {
            extension: "log".into(),
            header: Vec::new(),
            footer: Vec::new(),
            dialect: Vec::new(),
        };
        Ok((Self(fields.to_vec()), layout))
    }

    fn encode(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        let mut out = String::new();
        for row in 0..batch.rows as usize {
            let pairs = self.0.iter().zip(&batch.columns).filter_map(|(field, column)| {
                Some(format!("{}={:?}", field.name, column.view(field.data_type).text(row)?))
            });
            let _ = writeln!(out, "{}", pairs.collect::<Vec<_>>().join(" "));
        }
        Ok(out.into())
    }

    fn decode(&mut self, _: &[u8], _: bool) -> Result<Decoded> {
        Err(Error::Failure("this format only writes".into()))
    }
}

#[test]
fn a_value_is_quoted() {
    let types = [sqooner_sdk::DataType::Text];
    let bytes =
        Pairs(vec![Field::new("a", types[0])]).encode(&Batch::of(&types, &[vec!["x\n".into()]]));
    assert_eq!(bytes.unwrap(), b"a=\"x\\n\"\n");
}
