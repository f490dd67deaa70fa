//! Incremental imports miss no row, and write only where and what their earlier runs did.

mod binding;
mod columns;
mod daylight_saving;
mod late_window;
