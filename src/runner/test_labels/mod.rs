//! The Playwright fixtures and the pytest plugin, which label each request with its test.

use std::fs;
use std::io;
use std::path::Path;

use tokio::process::Command;

/// Call it after `shims::install`, which puts `folder/python` on `PYTHONPATH`.
pub(crate) fn install(folder: &Path, command: &mut Command) -> io::Result<()> {
    let fixtures = folder.join("playwright.cjs");
    fs::write(&fixtures, include_str!("playwright.cjs"))?;
    command.env("WRITEGATE_PLAYWRIGHT", fixtures);

    // pytest finds the plugin by its entry point. Were it named in `PYTEST_PLUGINS`, pytest would
    // not start in a script that replaces `PYTHONPATH`.
    let modules = folder.join("python");
    let metadata = modules.join("writegate_pytest-0.dist-info");
    fs::create_dir(&metadata)?;
    fs::write(
        metadata.join("METADATA"),
        "Metadata-Version: 2.1\nName: writegate-pytest\nVersion: 0\n",
    )?;
    fs::write(
        metadata.join("entry_points.txt"),
        "[pytest11]\nwritegate = writegate_pytest\n",
    )?;
    let plugin = include_str!("writegate_pytest.py");
    fs::write(modules.join("writegate_pytest.py"), plugin)
}
