//! `rules import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Sources, draft};
use crate::model::printable;
use crate::rules::draft::openapi;
use crate::rules::endpoint::is_one_host;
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
    let document = (draft::read(&args.file).and_then(|text| parse(&text))).with_context(name)?;
    draft::print(&args.sources, state, |draft, _| {
        let count = openapi::import(&document, &args.host, draft).with_context(name)?;
        ensure!(count > 0, "{}: its `paths` hold no operation", name());
        Ok(())
    })
}

fn host(text: &str) -> Result<String, &'static str> {
    let valid = !text.contains('/') && is_one_host(text);
    (valid.then(|| text.into())).ok_or("write one host, such as api.example.com or localhost:8000")
}

fn parse(text: &str) -> Result<Value> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).context("not valid JSON");
    }
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 10_000_000 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        anyhow::anyhow!("not valid YAML: {}", printable(&message))
    })
}
