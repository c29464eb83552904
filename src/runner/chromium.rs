//! The command line that keeps Chromium behind a gate. Pure.

use anyhow::{Result, bail};
use url::Url;

use super::ProxyAddress;

/// Switches that would override one that keeps the browser behind the gate.
pub(super) const ROUTING_SWITCHES: [&str; 9] = [
    "proxy-server",
    "proxy-bypass-list",
    "proxy-pac-url",
    "proxy-auto-detect",
    "no-proxy-server",
    "ignore-certificate-errors-spki-list",
    "webrtc-ip-handling-policy",
    "force-webrtc-ip-handling-policy",
    "enable-quic",
];

/// `as_root` turns the sandbox off, because Chromium does not start as root with it on.
pub(super) fn flags(proxy: &ProxyAddress, spki_hash: &str, as_root: bool) -> Vec<String> {
    let mut flags = vec![
        format!("--proxy-server={proxy}"),
        format!("--ignore-certificate-errors-spki-list={spki_hash}"),
    ];
    let fixed = [
        // Without these, loopback and UDP traffic go around a proxy.
        "--proxy-bypass-list=<-loopback>",
        "--disable-quic",
        // Full Chromium reads only the first of these two, and the headless shell only the second.
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        // The browser's own traffic would clutter the ledger.
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-features=AutofillServerCommunication,OptimizationHints",
        "--no-first-run",
        "--no-default-browser-check",
    ];
    flags.extend(fixed.map(String::from));
    flags.extend(as_root.then(|| "--no-sandbox".to_owned()));
    flags
}

/// Refuses a user's own argument that would undo [`flags`] or change the profile.
pub(crate) fn check_extra(arguments: &[String]) -> Result<()> {
    for name in arguments.iter().filter_map(|each| switch_name(each)) {
        if ROUTING_SWITCHES.contains(&name) || name == "user-data-dir" {
            bail!(
                "--{name} could let the browser go around the gate; \
                 name the gate with --proxy and the profile with --profile"
            );
        }
    }
    Ok(())
}

/// Whether the user's own arguments say where the window goes, or that there is none.
pub(super) fn chooses_display(arguments: &[String]) -> bool {
    let mut names = arguments.iter().filter_map(|each| switch_name(each));
    names.any(|name| matches!(name, "headless" | "display" | "ozone-platform"))
}

/// Chromium trims an argument, and takes one dash as well as two.
fn switch_name(argument: &str) -> Option<&str> {
    let switch = argument.trim().strip_prefix('-')?.trim_start_matches('-');
    switch.split('=').next()
}

/// The page to open. It always begins with a scheme, so it is never read as a switch.
pub(crate) fn start_page(typed: &str) -> Result<Url> {
    let typed = typed.trim();
    if typed.starts_with('-') {
        bail!("a URL cannot start with a dash; put Chromium's own arguments after `--`");
    }
    if typed.contains("://") || typed.starts_with("about:") {
        return Ok(typed.parse()?);
    }
    Ok(format!("https://{typed}").parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_is_off_for_root_alone() {
        let proxy = "127.0.0.1:1".parse().unwrap();
        for as_root in [true, false] {
            let off = flags(&proxy, "hash", as_root).contains(&"--no-sandbox".into());
            assert_eq!(off, as_root);
        }
    }

    #[test]
    fn extra_arguments_cannot_undo_the_proxy() {
        for bad in [
            "--no-proxy-server",
            "-proxy-server=direct://",
            " --proxy-bypass-list=*",
            "--force-webrtc-ip-handling-policy=default",
            "--user-data-dir=x",
        ] {
            let arguments = ["--incognito".into(), bad.into()];
            assert!(check_extra(&arguments).is_err(), "{bad}");
        }
        check_extra(&["--window-size=800,600".into(), "proxy-server".into()]).unwrap();
    }

    #[test]
    fn a_start_page_is_never_a_switch() {
        for bad in ["--no-proxy-server", " -x", "", "https://"] {
            assert!(start_page(bad).is_err(), "{bad}");
        }
        for (typed, meant) in [
            ("cms.test:8443/admin", "https://cms.test:8443/admin"),
            ("HTTP://cms.test", "http://cms.test/"),
            ("about:blank", "about:blank"),
        ] {
            assert_eq!(start_page(typed).unwrap().as_str(), meant);
        }
    }
}
