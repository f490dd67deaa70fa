//! Keys, casts, columns and reports that must not lose information, and servers that stall.

mod casts;
mod hive_columns;
mod hive_settings;
mod keys;
mod reports;
mod server_outages;
mod transform_rules;
