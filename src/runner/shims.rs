//! What a command finds in its run's folder: a wrapper for each Chromium, preloads for Node and
//! Python, and `writegate` itself.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{chromium, find, shell_word};

/// Where tools read a browser's path. A value that is already there names the real browser.
const BROWSER_VARIABLES: [&str; 7] = [
    "WRITEGATE_CHROMIUM",
    "PUPPETEER_EXECUTABLE_PATH",
    "PLAYWRIGHT_MCP_EXECUTABLE_PATH",
    "CHROME_BIN",
    "CHROMIUM_BIN",
    "CHROME_PATH",
    "SE_BROWSER_PATH",
];

/// What the headless shell is called on `PATH`. It has no window, so it is never the usual browser.
const HEADLESS_SHELLS: [&str; 3] = [
    "chromium-headless-shell",
    "chrome-headless-shell",
    "headless_shell",
];

/// The file names by which the preloads know a Chromium, as a pattern for JavaScript and Python.
const BROWSER_NAMES: &str = r"^((google[- ])?chrom(e|ium)|(ms|microsoft[- ])edge|brave|headless_shell)([- ](browser|stable|beta|dev|unstable|canary|headless-shell|for testing))?$";

/// Fills `folder`, and returns the variables that lead a command to it.
pub(crate) fn install(
    folder: &Path,
    proxy: SocketAddr,
    spki_hash: &str,
) -> Result<Vec<(&'static str, OsString)>> {
    let bin = folder.join("bin");
    fs::create_dir(&bin).with_context(|| format!("cannot write in {}", folder.display()))?;
    symlink(env::current_exe()?, bin.join("writegate"))?;
    let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let path = env::join_paths(std::iter::once(bin.clone()).chain(env::split_paths(&inherited)))?;

    let mut variables = browsers(folder, &bin, proxy, spki_hash)?;
    variables.extend([
        ("PATH", path),
        ("NODE_OPTIONS", node(folder, proxy)?),
        ("PYTHONPATH", python(folder)?),
    ]);
    Ok(variables)
}

fn browsers(
    folder: &Path,
    bin: &Path,
    proxy: SocketAddr,
    spki_hash: &str,
) -> Result<Vec<(&'static str, OsString)>> {
    let script = folder.join("chromium.sh");
    write_program(&script, include_str!("chromium.sh"))?;
    // The script sees for itself whether it is root.
    let flags = chromium::flags(&proxy.into(), spki_hash, false);
    fs::write(folder.join("flags"), flags.join("\n") + "\n")?;
    let replaced = chromium::ROUTING.join("\n") + "\n";
    fs::write(folder.join("replaced"), replaced)?;
    fs::write(folder.join("browser-names"), BROWSER_NAMES)?;
    let wrap = |wrapper: &Path, real: &Path| {
        let (script, real) = (shell_word(&script), shell_word(real));
        let text = format!("#!/bin/sh\nexec {script} {real} \"$@\"\n");
        write_program(wrapper, &text)
    };

    let usual = match named_by("WRITEGATE_BROWSER") {
        Some(named) => Some(find::browser(Some(&named))?),
        None => find::browser(None).ok(),
    };
    for name in find::NAMES {
        if let Some(real) = which::which(name).ok().or_else(|| usual.clone()) {
            wrap(&bin.join(name), &real)?;
        }
    }
    for name in HEADLESS_SHELLS {
        if let Ok(real) = which::which(name) {
            wrap(&bin.join(name), &real)?;
        }
    }
    let mut variables = Vec::new();
    for name in BROWSER_VARIABLES {
        let named = named_by(name).map(|path| which::which(&path).unwrap_or(path));
        if let Some(real) = named.or_else(|| usual.clone()) {
            let wrapper = folder.join(name.to_ascii_lowercase());
            wrap(&wrapper, &real)?;
            variables.push((name, wrapper.into()));
        }
    }
    Ok(variables)
}

/// The value for `NODE_OPTIONS`, which keeps the user's own.
fn node(folder: &Path, proxy: SocketAddr) -> Result<OsString> {
    let preload = folder.join("preload.cjs");
    fs::write(&preload, include_str!("preload.cjs"))?;
    let gate = serde_json::json!({"host": proxy.ip(), "port": proxy.port()});
    fs::write(folder.join("gate.json"), gate.to_string())?;
    let mut options = env::var_os("NODE_OPTIONS").unwrap_or_default();
    options.push(format!(" --require {}", serde_json::to_string(&preload)?));
    Ok(options)
}

/// The value for `PYTHONPATH`, which keeps the user's own.
fn python(folder: &Path) -> Result<OsString> {
    let modules = folder.join("python");
    fs::create_dir(&modules)?;
    fs::write(
        modules.join("sitecustomize.py"),
        include_str!("sitecustomize.py"),
    )?;
    let mut path = modules.into_os_string();
    if let Some(own) = named_by("PYTHONPATH") {
        path.push(":");
        path.push(own);
    }
    Ok(path)
}

fn named_by(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

fn write_program(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)
        .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o700)))
        .with_context(|| format!("cannot write {}", path.display()))
}
