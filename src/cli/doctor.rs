//! `writegate doctor`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::StoreArg;
use super::ca::CaArgs;
use crate::app::doctor::{self, Status};
use crate::model::printable;
use crate::runner::confine::Confinement;
use crate::system::{StateDir, terminal};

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
    #[arg(long = doctor::REHEARSE, hide = true)]
    rehearse: bool,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    if args.rehearse {
        return Confinement::prepare(state, None).map(|_| ExitCode::SUCCESS);
    }
    let runtime = super::runtime()?;
    let checks = [
        doctor::permissions(state).named("state"),
        doctor::disk(state).named("disk"),
        doctor::ca(&args.ca.into(), state).named("ca"),
        doctor::signing_key(state).named("key"),
        (runtime.block_on(doctor::browser(args.browser.as_deref()))).named("browser"),
        runtime.block_on(doctor::confinement()).named("confinement"),
        doctor::store(state, args.store.store.as_deref()).named("store"),
    ];
    let ok = (checks.iter()).all(|check| check.finding.status != Status::Fail);
    let mut out = stdout().lock();
    if args.json {
        let report = json!({ "ok": ok, "checks": checks });
        writeln!(out, "{}", terminal::json(&report)?)?;
    } else {
        for doctor::Check { name, finding } in &checks {
            let (status, found) = (finding.status.as_str(), printable(&finding.found));
            writeln!(out, "{status:<4}  {name:<11}  {found}")?;
            if let Some(mend) = &finding.mend {
                writeln!(out, "{:19}to mend: {}", "", printable(mend))?;
            }
        }
    }
    Ok(ExitCode::from(u8::from(!ok)))
}
