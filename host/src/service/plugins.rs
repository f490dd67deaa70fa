//! A tenant's own plugins.

use std::fs;

use anyhow::Result;

use super::api::Refusal;
use super::{Service, Workspace};
use crate::grant::Grant;
use crate::plugin::{Identity, Store};
use crate::saved::Definition;

pub const UPLOAD: &str = "upload.wasm";

impl Service {
    fn own_store(&self, tenant: &str) -> Store {
        Store::at(&self.home(tenant).join("plugins"))
    }

    /// All that the tenant can name, besides the built-in ones.
    pub(super) fn plugins(&self, tenant: &str) -> Result<Vec<Identity>> {
        let settings = &self.config.tenants[tenant];
        let mut plugins =
            if settings.may_upload { self.own_store(tenant).all()? } else { Vec::new() };
        for (store, name) in self.config.plugin_directory.iter().cycle().zip(&settings.plugins) {
            plugins.extend(Store::at(store).versions(name)?);
        }
        Ok(plugins)
    }

    /// An empty directory for the next upload.
    pub(super) fn upload_workspace(&self, tenant: &str) -> Result<Workspace> {
        let (workspace, most) = (
            Workspace(self.home(tenant).join("upload")),
            self.config.tenants[tenant].limits.plugins,
        );
        if self.own_store(tenant).all()?.len() >= most as usize {
            return Err(Refusal::over_quota(format!(
                "you may keep {most} plugin version(s); remove one"
            ))
            .into());
        }
        self.supervise(tenant, &workspace, workspace.pid())?;
        fs::remove_dir_all(&workspace.0)?;
        Ok(workspace.open_log().map(|_| workspace)?)
    }

    /// Has a child compile and store the upload. Returns what that printed.
    pub(super) fn install(
        &self,
        tenant: &str,
        workspace: &Workspace,
        replaces: bool,
    ) -> Result<String> {
        let upload = workspace.file(UPLOAD);
        let arguments = ["install", UPLOAD].into_iter().chain(replaces.then_some("--force"));
        let definition =
            Definition { tool: "plugin".into(), arguments: arguments.map(Into::into).collect() };
        let shared_plugins = self.config.shared_plugins(&self.config.tenants[tenant]);
        let grant = Grant { upload: Some(UPLOAD.into()), shared_plugins, ..Grant::default() };
        self.run_child(tenant, workspace, definition, grant)?;
        fs::remove_file(upload)?;
        let succeeded = workspace.has(Workspace::SUCCEEDED);
        if replaces || !succeeded {
            self.drop_unused_code(tenant)?;
        }
        let printed = |name| {
            workspace.read(name, 0).map(|text| String::from_utf8_lossy(&text).trim().to_owned())
        };
        match succeeded {
            true => Ok(printed(Workspace::OUTPUT)?),
            false => Err(Refusal::malformed(printed(Workspace::LOG)?).into()),
        }
    }

    /// Returns the versions that were removed.
    pub(super) fn uninstall(&self, tenant: &str, typed: &str) -> Result<Vec<Identity>> {
        let store = self.own_store(tenant);
        let doomed = store
            .matching(typed)
            .map_err(|error| Refusal::missing(error.root_cause().to_string()))?;
        doomed.iter().try_for_each(|plugin| store.remove(plugin))?;
        self.drop_unused_code(tenant).map(|()| doomed)
    }

    /// Or uploads could fill the disk through the cache. The built-in plugins are quick to compile again.
    fn drop_unused_code(&self, tenant: &str) -> Result<()> {
        let kept = self.plugins(tenant)?;
        for entry in
            fs::read_dir(self.home(tenant).join("cache/sqooner/compiled")).into_iter().flatten()
        {
            let entry = entry?;
            if !kept
                .iter()
                .any(|plugin| entry.file_name().to_string_lossy().starts_with(&plugin.sha256))
            {
                // A running job may have replaced it.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}
