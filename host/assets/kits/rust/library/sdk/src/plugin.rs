//! What all kinds of plugin share: a description, options, and one open instance.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Display;
use std::str::FromStr;

use crate::bindings::manifest::{Description, Kind, OptionHelp};
use crate::{Error, Result, Setting, host};

/// How a plugin describes itself to the host.
pub trait Plugin: Sized + 'static {
    const NAME: &'static str;
    /// A semantic version.
    const VERSION: &'static str;
    /// Each option's key and help. The host refuses any other key.
    const OPTIONS: &'static [(&'static str, &'static str)] = &[];
    /// The keys of the options that users give as `env:VARIABLE` or `file:PATH`.
    const SECRETS: &'static [&'static str] = &[];
}

/// The options that the user gave.
#[derive(Clone, Debug, Default)]
pub struct Settings(pub(crate) Vec<Setting>);

impl Settings {
    pub fn new(pairs: &[(&str, &str)]) -> Self {
        Self(pairs.iter().map(|(key, value)| Setting::new(key, value)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    /// Every value of an option that may be repeated.
    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        let matching = self.0.iter().filter(move |setting| setting.key == key);
        matching.map(|setting| setting.value.as_str())
    }

    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| Error::option(key, "it must be given"))
    }

    /// Every value of an option that is written as `KEY=NAME=VALUE`.
    pub fn pairs(&self, key: &str) -> Result<Vec<(&str, &str)>> {
        let malformed = |pair| Error::option(key, format!("`{pair}` needs a second `=`"));
        self.all(key).map(|pair| pair.split_once('=').ok_or_else(|| malformed(pair))).collect()
    }

    /// A value of any type that can be parsed, such as a number.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: &str| {
            value.parse().map_err(|error| Error::option(key, format!("`{value}`: {error}")))
        };
        self.get(key).map(parse).transpose()
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        self.get(key).map_or(Ok(default), |value| {
            let parsed = value.to_ascii_lowercase().parse();
            parsed.map_err(|_| Error::option(key, format!("`{value}` is neither true nor false")))
        })
    }
}

impl Setting {
    pub fn new(key: &str, value: &str) -> Self {
        Self { key: key.to_owned(), value: value.to_owned() }
    }
}

/// Adapts a plugin to the generated traits.
#[doc(hidden)]
pub struct Exported<P>(P);

/// Natively it only keeps the plugin from looking unused.
#[doc(hidden)]
#[macro_export]
macro_rules! export_component {
    ($world:ident::$export:ident, $plugin:ty) => {
        const _: () = {
            type Component = $crate::Exported<$plugin>;
            let _ = <Component as $crate::bindings::$world::Guest>::describe;
            #[cfg(target_family = "wasm")]
            $crate::bindings::$world::$export!(Component);
        };
    };
}

pub(crate) fn describe<P: Plugin>(kind: Kind) -> Description {
    let options = P::OPTIONS.iter().map(|&(key, help)| OptionHelp {
        key: key.into(),
        help: help.into(),
        secret: P::SECRETS.contains(&key),
    });
    Description {
        name: P::NAME.into(),
        version: P::VERSION.into(),
        kinds: vec![kind],
        options: options.collect(),
    }
}

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// A panic is a bare trap to the host, which adds this line to its error.
pub(crate) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| host::log(host::Level::Error, &panic.to_string())));
}

/// Keeps what `open` made for the calls that follow.
pub(crate) fn open_instance<P: 'static, T>(open: impl FnOnce() -> Result<(P, T)>) -> Result<T> {
    log_panics();
    let (plugin, answer) = open()?;
    INSTANCE.set(Some(Box::new(plugin)));
    Ok(answer)
}

pub(crate) fn with_instance<P: 'static, T>(call: impl FnOnce(&mut P) -> Result<T>) -> Result<T> {
    INSTANCE.with_borrow_mut(|instance| {
        let plugin = instance.as_mut().and_then(|plugin| plugin.downcast_mut());
        call(plugin.ok_or_else(|| Error::Failure("`open` was not called".into()))?)
    })
}
