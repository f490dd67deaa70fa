//! Hadoop's globs: `*`, `?`, `[a-z]` and `{a,b}`, each within one part of a path.

use anyhow::Result;
use globset::{Glob, GlobMatcher};

use super::{Location, Status};

impl Location {
    /// Returns true if any part of the path has a glob's special characters.
    pub fn is_pattern(&self) -> bool {
        self.path.contains(['*', '?', '[', '{'])
    }

    /// Compiles the last part of the path as a glob.
    pub fn compile_name_pattern(&self) -> Result<GlobMatcher> {
        Ok(Glob::new(self.name())?.compile_matcher())
    }

    /// What this path names, in order. A path that exists is not taken for a pattern, and a
    /// pattern matches nothing hidden.
    pub fn glob(&self) -> Result<Vec<(Self, Status)>> {
        if let Some(status) = self.status()? {
            return Ok(vec![(self.clone(), status)]);
        }
        if !self.is_pattern() {
            return Ok(Vec::new());
        }
        let pattern = self.compile_name_pattern()?;
        let mut found = Vec::new();
        for (parent, _) in self.join("..").glob()?.into_iter().filter(|(_, status)| status.is_dir) {
            let mut entries = parent.list()?;
            entries.retain(|entry| !entry.is_hidden() && pattern.is_match(&entry.name));
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            found.extend(entries.into_iter().map(|entry| (parent.join(&entry.name), entry.status)));
        }
        Ok(found)
    }
}
