//! Generated from `wit/`. Only the export macros may name these items.

#![allow(unsafe_code)]

pub use codec_world::sqooner::plugin::{host, manifest, types};

pub mod codec_world {
    wit_bindgen::generate!({
        path: "../wit",
        world: "source-codec-plugin",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_codec_world",
        default_bindings_module: "sqooner_sdk::bindings::codec_world",
    });
}

/// Another world, with the types of the first.
macro_rules! world {
    ($module:ident, $world:tt, $export:tt, $path:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../wit",
                world: $world,
                with: {
                    "sqooner:plugin/types@0.1.0": crate::bindings::types,
                    "sqooner:plugin/host@0.1.0": crate::bindings::host,
                    "sqooner:plugin/manifest@0.1.0": crate::bindings::manifest,
                },
                pub_export_macro: true,
                export_macro_name: $export,
                default_bindings_module: $path,
            });
        }
    };
}

world!(format_world, "format-plugin", "export_format_world", "sqooner_sdk::bindings::format_world");
world!(naming_world, "naming-plugin", "export_naming_world", "sqooner_sdk::bindings::naming_world");
world!(
    row_key_world,
    "row-key-plugin",
    "export_row_key_world",
    "sqooner_sdk::bindings::row_key_world"
);
world!(
    strategy_world,
    "export-strategy-plugin",
    "export_strategy_world",
    "sqooner_sdk::bindings::strategy_world"
);
world!(
    transform_world,
    "transform-plugin",
    "export_transform_world",
    "sqooner_sdk::bindings::transform_world"
);
