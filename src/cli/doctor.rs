//! `writegate doctor`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::ca::CaArgs;
use super::{StoreArg, print};
use crate::app::doctor::{self, Check, Status};
use crate::runner::confine::Confinement;
use crate::system::StateDir;

/// Check the state folder, CA, browser, confinement and store, and say how to mend each
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  writegate doctor --store \"$STORE\"

Exits 1 if a check fails. A warning is about something that a gate can run without.")]
pub(super) struct Args {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
    /// The browser's program [default: the first Chromium or Chrome found]
    #[arg(long, value_name = "PATH", env = "WRITEGATE_BROWSER")]
    browser: Option<PathBuf>,
    #[command(flatten)]
    ca: CaArgs,
    #[command(flatten)]
    store: StoreArg,
    #[arg(long = doctor::DRY_RUN_FLAG, hide = true)]
    dry_run: bool,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    if args.dry_run {
        return Confinement::prepare(state, None).map(|_| ExitCode::SUCCESS);
    }
    let store = args.store.store.as_deref();
    let checks = doctor::run(state, store, &args.ca.into(), args.browser.as_deref())?;
    let mut lines = Vec::new();
    for Check { name, finding } in &checks {
        lines.push(format!(
            "{:<4}  {name:<11}  {}",
            finding.status, finding.found
        ));
        if let Some(mend) = &finding.mend {
            lines.push(format!("{:19}to mend: {mend}", ""));
        }
    }
    let ok = (checks.iter()).all(|check| check.finding.status != Status::Fail);
    print(args.json, &json!({ "ok": ok, "checks": checks }), &lines)?;
    Ok(ExitCode::from(u8::from(!ok)))
}
