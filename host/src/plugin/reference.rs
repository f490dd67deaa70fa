//! How users name a plugin: `NAME[@VERSIONS][#SHA256][:KEY=VALUE,...]`, or a `.wasm` path for the name.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use semver::VersionReq;
use serde::{Deserialize, Serialize};

use super::Identity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginRef {
    pub origin: Origin,
    /// The start of the only digest that may run.
    pub digest: Option<String>,
    pub settings: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Named { name: String, requirement: VersionReq },
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Named { name, .. } => name.fmt(out),
            Self::File(path) => path.display().fmt(out),
        }
    }
}

impl PluginRef {
    pub fn failure(&self) -> String {
        format!("cannot use the plugin `{}`", self.origin)
    }

    pub fn is_pinned_to(&self, sha256: &str) -> bool {
        self.digest.as_ref().is_none_or(|digest| sha256.starts_with(digest))
    }

    /// Whether it has the version and the digest that were asked for. A pre-release runs only if it is named.
    pub fn allows(&self, plugin: &Identity) -> bool {
        let fits = match &self.origin {
            Origin::Named { requirement, .. } => {
                requirement.matches(&plugin.version)
                    || (self.digest.is_some() && *requirement == VersionReq::STAR)
            }
            Origin::File(_) => true,
        };
        fits && self.is_pinned_to(&plugin.sha256)
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Adds a setting that a flag stands for. Plugins take the first value, so the user's wins.
    pub fn set(&mut self, key: &str, value: Option<impl ToString>) {
        self.settings.extend(value.map(|value| (key.to_owned(), value.to_string())));
    }
}

impl FromStr for PluginRef {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let (name, digest) = match name.rsplit_once('#').filter(|_| !name.ends_with(".wasm")) {
            Some((name, digest)) => (name, Some(digest.to_lowercase())),
            None => (name, None),
        };
        let is_digest = |digits: &String| {
            (12..=64).contains(&digits.len())
                && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        ensure!(digest.as_ref().is_none_or(is_digest), "a digest is 12 to 64 hex digits");
        let origin = if name.ends_with(".wasm") {
            Origin::File(name.into())
        } else {
            let (name, requirement) = name.split_once('@').unwrap_or((name, "*"));
            Origin::Named { name: name.to_owned(), requirement: requirement.parse()? }
        };
        // No argument can hold a NUL, so it can stand in for a comma that is escaped or in `(10,2)`.
        static COMMA: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\\,|(\([0-9]+),( *[0-9]+\))").unwrap());
        let settings = COMMA.replace_all(settings, "$1\0$2");
        let settings = settings.split_terminator(',').map(|setting| {
            let (key, value) =
                setting.split_once('=').context("options are KEY=VALUE, with \\, for a comma")?;
            Ok((key.trim().to_owned(), value.replace('\0', ",")))
        });
        Ok(Self { origin, digest, settings: settings.collect::<Result<_>>()? })
    }
}

#[test]
fn references_hold_a_version_and_options() {
    let reference: PluginRef = r"delimited@^0.1:fields=\,,null-string=a=b".parse().unwrap();
    let requirement = "^0.1".parse().unwrap();
    assert_eq!(reference.origin, Origin::Named { name: "delimited".into(), requirement });
    assert_eq!(
        reference.settings,
        [("fields".into(), ",".into()), ("null-string".into(), "a=b".into())]
    );
    assert_eq!(
        "a@b/c.wasm".parse::<PluginRef>().unwrap().origin,
        Origin::File("a@b/c.wasm".into())
    );
    let pinned: PluginRef = "a#b.wasm#0123456789AB:cast=n=decimal(10,2)".parse().unwrap();
    assert_eq!(
        (pinned.get("cast"), pinned.is_pinned_to("0123456789abcdef")),
        (Some("n=decimal(10,2)"), true)
    );
    assert!("a#0123".parse::<PluginRef>().is_err());
    assert!("delimited:fields".parse::<PluginRef>().is_err());
}
