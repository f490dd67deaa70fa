//! Loads WebAssembly components and calls them in a sandbox.

mod batch;
mod cache;
mod codec;
mod findings;
mod format;
mod log;
mod module;
pub mod naming;
mod reference;
mod row_key;
mod sandbox;
pub mod secrets;
mod store;
mod strategy;
mod text_forms;
mod transform;
mod wasi;
pub mod wit;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub use batch::{DAYS, MICROS_PER_DAY, arrow_type, type_name};
pub use codec::Codec;
pub use findings::{BadRow, Count};
pub use format::Format;
pub use module::{BUILT_IN, Identity, Module};
pub use reference::{Origin, PluginRef};
pub use row_key::RowKey;
pub use sandbox::Limits;
use sha2::{Digest, Sha256};
pub use store::{Store, user_directory};
pub use strategy::Strategy;
pub use text_forms::TextForms;
pub use transform::Chain;

use self::log::Log;
use self::sandbox::{Sandbox, Sandboxes};
pub use self::wit::Kind;
use self::wit::{Description, Setting};
use crate::problem::{closest, problem};
use crate::runtime::Cancel;

/// A compiled component, with the options that its instances get.
#[derive(Clone)]
pub struct Plugin {
    pub identity: Identity,
    /// As the user gave them, so without any secret.
    pub options: Vec<(String, String)>,
    settings: Vec<Setting>,
    /// The keys of all options that it declares.
    option_keys: Vec<String>,
    log: Arc<Log>,
    sandboxes: Sandboxes,
}

impl Plugin {
    pub fn load(reference: &PluginRef, kind: Kind, limits: Limits) -> Result<Self> {
        let load = || {
            let module = Module::load(reference, limits)?;
            ensure!(
                module.description.kinds.contains(&kind),
                "it is not a {} plugin, but a {} one",
                kind.name(),
                module.kinds()
            );
            let Module { identity, description, sandboxes, .. } = module;
            let (mut settings, mut secrets) = (Vec::new(), Vec::new());
            for (key, typed) in &reference.settings {
                let value = match is_secret(&description, key)? {
                    true => secrets.push_mut(
                        secrets::get(typed)
                            .with_context(|| format!("cannot get its option `{key}`"))?,
                    ),
                    false => typed,
                };
                settings.push(Setting { key: key.clone(), value: value.clone() });
            }
            let log = Arc::new(Log::new(&identity.name, &secrets));
            anyhow::Ok(Self {
                identity,
                options: reference.settings.clone(),
                settings,
                option_keys: description.options.into_iter().map(|option| option.key).collect(),
                log,
                sandboxes,
            })
        };
        load().with_context(|| reference.failure())
    }

    pub fn load_transforms(references: &[PluginRef], limits: Limits) -> Result<Vec<Self>> {
        references.iter().map(|reference| Self::load(reference, Kind::Transform, limits)).collect()
    }

    /// Of its code and its settings, the secret ones too.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(format!("{} {:?}", self.identity.sha256, self.settings)))
    }

    pub fn has_option(&self, key: &str) -> bool {
        self.option_keys.iter().any(|known| known == key)
    }

    /// Adds an option that the host decides, for the instances that start from now on.
    pub fn add_setting(&mut self, key: &str, value: &str) {
        self.settings.push(Setting { key: key.into(), value: value.into() });
    }

    pub fn max_row_bytes(&self) -> usize {
        self.sandboxes.limits.max_row_bytes()
    }

    fn start(&self, cancel: &Cancel) -> Result<Sandbox> {
        self.sandboxes.start(self.log.clone(), cancel)
    }
}

/// Each plugin once, in order.
pub fn identities<'a>(plugins: impl IntoIterator<Item = &'a Plugin>) -> Vec<Identity> {
    let mut seen = std::collections::HashSet::new();
    plugins
        .into_iter()
        .map(|plugin| plugin.identity.clone())
        .filter(|plugin| seen.insert(plugin.sha256.clone()))
        .collect()
}

/// Fails if there is no such option.
fn is_secret(Description { options, .. }: &Description, key: &str) -> Result<bool> {
    options.iter().find(|option| option.key == key).map(|option| option.secret).ok_or_else(|| {
        let helps = options.iter().map(|option| format!("\n  {}: {}", option.key, option.help));
        let hint = match closest(key, options.iter().map(|option| option.key.as_str())) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if options.is_empty() => "it takes no options".into(),
            None => format!("its options are:{}", helps.collect::<String>()),
        };
        problem(format!("it has no option `{key}`"), hint)
    })
}
