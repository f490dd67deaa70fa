//! Reads Java's JKS and JCEKS key stores: `hadoop credential` keeps passwords in them, and JDBC
//! users their trusted certificates.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use jaded::{Content, Parser, PrimitiveType, Value};
use md5::{Digest, Md5};

const MAGICS: [u32; 2] = [0xfeed_feed, 0xcece_cece];

#[derive(Default)]
pub struct KeyStore {
    /// The trusted certificates, as DER.
    pub certificates: Vec<Vec<u8>>,
    sealed_secrets: HashMap<String, Content>,
}

impl KeyStore {
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.first_chunk().is_some_and(|&magic| MAGICS.contains(&u32::from_be_bytes(magic)))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(Self::is_one(bytes), "it is neither a JKS nor a JCEKS key store");
        let mut input = Input(&bytes[4..]);
        ensure!(input.number(4)? == 2, "the key store has an unknown version");
        let mut store = Self::default();
        for _ in 0..input.number(4)? {
            let tag = input.number(4)?;
            let alias = String::from_utf8_lossy(input.counted(2)?).into_owned();
            let _created = input.number(8)?;
            match tag {
                1 => {
                    let _private_key = input.counted(4)?;
                    for _ in 0..input.number(4)? {
                        input.certificate()?;
                    }
                }
                2 => store.certificates.push(input.certificate()?.to_vec()),
                3 => drop(store.sealed_secrets.insert(alias, Parser::new(&mut input.0)?.read()?)),
                _ => bail!("the key store has an unknown kind of entry"),
            }
        }
        Ok(store)
    }

    pub fn secret(&self, alias: &str, password: &str) -> Result<Option<Vec<u8>>> {
        let Some(sealed) = self.sealed_secrets.get(&alias.to_lowercase()) else { return Ok(None) };
        let parameters = byte_field(sealed, "encodedParams")?;
        let serialised = unseal(&byte_field(sealed, "encryptedContent")?, &parameters, password)?;
        byte_field(&Parser::new(&serialised[..])?.read()?, "key").map(Some)
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).context("the key store is cut short")
    }

    fn number(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes that follow their own length.
    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn certificate(&mut self) -> Result<&'a [u8]> {
        let _kind = self.counted(2)?;
        self.counted(4)
    }
}

fn byte_field(object: &Content, name: &str) -> Result<Vec<u8>> {
    let field =
        object.value().and_then(Value::object_data).and_then(|object| object.get_field(name));
    let bytes = field.and_then(Value::primitive_array).and_then(|items| {
        let byte = |item: &_| if let &PrimitiveType::Byte(byte) = item { Some(byte) } else { None };
        items.iter().map(byte).collect()
    });
    bytes.context("the key store's entry is not a secret key")
}

/// Sun's PBEWithMD5AndTripleDES. `parameters` is a DER sequence of a salt and a round count.
fn unseal(sealed: &[u8], parameters: &[u8], password: &str) -> Result<Vec<u8>> {
    let mut der = Input(parameters);
    let _sequence_header_and_salt_tag = der.take(3)?;
    let salt = der.counted(1)?;
    let _integer_tag = der.take(1)?;
    let count = der.counted(1)?;
    let rounds = Input(count).number(count.len())?;
    ensure!(salt.len() == 8 && rounds <= 5_000_000, "the key store's encryption is unknown");

    let derive = |half: &[u8]| {
        let round = |seed: &[u8]| Md5::new().chain_update(seed).chain_update(password).finalize();
        (1..rounds).fold(round(half), |digest, _| round(&digest))
    };
    let derived = [derive(&salt[..4]), derive(&salt[4..])].concat();
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(&derived[..24], &derived[24..])?;
    cipher
        .decrypt_padded_vec::<Pkcs7>(sealed)
        .map_err(|_| anyhow!("the key store's password is wrong"))
}
