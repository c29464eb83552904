//! `rules import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Sources, print_draft};
use crate::rules::draft::{Draft, openapi};
use crate::rules::endpoint::is_one_host;
use crate::rules::input::read_text;
use crate::system::StateDir;

pub(super) const EXAMPLES: &str = "\
Examples:
  writegate rules import openapi.yaml > api.toml
  writegate rules import swagger.json --host localhost:8000 > api.toml";

#[derive(clap::Args)]
pub(super) struct Args {
    /// An OpenAPI 3 or Swagger 2 document, as JSON or YAML; - is standard input
    file: PathBuf,
    /// The API's host, in place of the document's; may be repeated
    #[arg(long, value_name = "HOST[:PORT]", value_parser = host)]
    host: Vec<String>,
    #[command(flatten)]
    sources: Sources,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let name = || args.file.display().to_string();
    let text = read_text(&args.file).with_context(name)?;
    let mut draft = Draft::new(&args.sources.rules, state, "")?;
    openapi::add_all(&text, &args.host, &mut draft).with_context(name)?;
    print_draft(draft)
}

fn host(text: &str) -> Result<String, &'static str> {
    let valid = !text.contains('/') && is_one_host(text);
    (valid.then(|| text.into())).ok_or("write one host, such as api.example.com or localhost:8000")
}
