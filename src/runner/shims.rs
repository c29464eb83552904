//! Shims for programs that ignore the proxy variables: a wrapper for each Chromium, and preloads
//! for Node and Python. `writegate` itself is put on `PATH` beside them.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};

use super::{browser, chromium, shell_word, variable};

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

/// What the headless shell is called on `PATH`. It has no window, so it is never the default browser.
const HEADLESS_SHELLS: [&str; 3] = [
    "chromium-headless-shell",
    "chrome-headless-shell",
    "headless_shell",
];

/// The file names by which the preloads know a Chromium, as a pattern for JavaScript and Python.
const BROWSER_NAMES: &str = r"^((google[- ])?chrom(e|ium)|(ms|microsoft[- ])edge|brave|headless_shell)([- ](browser|stable|beta|dev|unstable|canary|headless-shell|for testing))?$";

type Variables = Vec<(&'static str, OsString)>;

/// Writes the shims in `folder`, and returns the variables that make a command use them.
pub(crate) fn install(folder: &Path, proxy: SocketAddr, spki_hash: &str) -> Result<Variables> {
    let bin = folder.join("bin");
    fs::create_dir(&bin).with_context(|| format!("cannot write in {}", folder.display()))?;
    symlink(env::current_exe()?, bin.join("writegate"))?;
    let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    // A folder apart, since the preload moves it to the front of a child's `PATH`.
    let node_bin = folder.join("node-bin");
    let own = [node_bin.clone(), bin.clone()];
    let path = env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?;

    let mut variables = browsers(folder, &bin, proxy, spki_hash)?;
    variables.extend([
        ("PATH", path),
        ("NODE_OPTIONS", node(folder, &node_bin, proxy)?),
        ("PYTHONPATH", python(folder)?),
    ]);
    Ok(variables)
}

fn browsers(folder: &Path, bin: &Path, proxy: SocketAddr, spki_hash: &str) -> Result<Variables> {
    let script = folder.join("chromium.sh");
    write_program(&script, include_str!("chromium.sh"))?;
    // The script checks for itself whether it runs as root.
    let flags = chromium::flags(&proxy.into(), spki_hash, false);
    fs::write(folder.join("flags"), flags.join("\n") + "\n")?;
    let replaced = chromium::ROUTING_SWITCHES.join("\n") + "\n";
    fs::write(folder.join("replaced"), replaced)?;
    fs::write(folder.join("browser-names"), BROWSER_NAMES)?;
    let wrap = |wrapper: &Path, real: &Path| {
        let command = format!("{} {}", shell_word(&script), shell_word(real));
        write_program(wrapper, &format!("#!/bin/sh\nexec {command} \"$@\"\n"))
    };

    let default = match variable("WRITEGATE_BROWSER") {
        Some(named) => Some(browser::find(Some(&named))?),
        None => browser::find(None).ok(),
    };
    for name in browser::NAMES {
        if let Some(real) = which::which(name).ok().or_else(|| default.clone()) {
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
        let named = variable(name).map(|path| which::which(&path).unwrap_or(path));
        if let Some(real) = named.or_else(|| default.clone()) {
            let wrapper = folder.join(name.to_ascii_lowercase());
            wrap(&wrapper, &real)?;
            variables.push((name, wrapper.into()));
        }
    }
    Ok(variables)
}

/// The value for `NODE_OPTIONS`, which keeps the user's own.
fn node(folder: &Path, bin: &Path, proxy: SocketAddr) -> Result<OsString> {
    let preload = folder.join("preload.cjs");
    fs::write(&preload, include_str!("preload.cjs"))?;
    let gate = serde_json::json!({"host": proxy.ip(), "port": proxy.port()});
    fs::write(folder.join("gate.json"), gate.to_string())?;
    let option = format!("--require {}", serde_json::to_string(&preload)?);
    fs::write(folder.join("node-option"), &option)?;
    fs::write(
        folder.join("node-folder"),
        bin.as_os_str().as_encoded_bytes(),
    )?;
    if which::which("node").is_ok() {
        fs::create_dir(bin)?;
        // dash would drop variables with names such as `a.b`.
        let shell = which::which("bash").unwrap_or_else(|_| "/bin/sh".into());
        let script = include_str!("node.sh").replacen("/bin/sh", &shell.to_string_lossy(), 1);
        write_program(&bin.join("node"), &script)?;
    }
    let mut options = env::var_os("NODE_OPTIONS").unwrap_or_default();
    options.push(format!(" {option}"));
    Ok(options)
}

/// The value for `PYTHONPATH`, which keeps the user's own.
fn python(folder: &Path) -> Result<OsString> {
    let modules = folder.join("python");
    fs::create_dir(&modules)?;
    let preload = include_str!("sitecustomize.py");
    fs::write(modules.join("sitecustomize.py"), preload)?;
    let mut path = modules.into_os_string();
    if let Some(own) = variable("PYTHONPATH") {
        path.push(":");
        path.push(own);
    }
    Ok(path)
}

fn write_program(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)
        .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o700)))
        .with_context(|| format!("cannot write {}", path.display()))
}
