//! `rules classify`.

use std::io::{self, Write};
use std::process::ExitCode;

use super::Sources;
use crate::rules::explain::VerdictReport;
use crate::rules::input::for_each_line;
use crate::rules::sample::Sample;

pub(super) const EXAMPLES: &str = r#"Each line has "method" and "url", and may have "headers", and "body" or "body_base64".

Examples:
  echo '{"method": "DELETE", "url": "https://example.com/a/1"}' | writegate rules classify
  writegate rules classify --rules site.toml < requests.jsonl"#;

pub(super) fn run(sources: &Sources) -> anyhow::Result<ExitCode> {
    let policy = sources.load()?;
    let mut out = io::stdout().lock();
    for_each_line("stdin", io::stdin().lock(), |_, line| {
        let verdict = policy.judge(&Sample::from_json(line)?.inspect());
        let mut json = serde_json::to_vec(&VerdictReport::from(&verdict))?;
        json.push(b'\n');
        Ok(out.write_all(&json)?)
    })?;
    Ok(ExitCode::SUCCESS)
}
