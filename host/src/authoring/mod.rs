//! What a plugin's author needs: a project to start from, its build, and a trial on sample rows.

mod project;
mod sample;
mod trial;

pub use project::{Language, Project};
pub use sample::Sample;
pub use trial::Trial;
