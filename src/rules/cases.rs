//! Checks files of cases, each a request with the tier that it should get, for `rules test`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

use super::input::{Object, for_each_line, string_at};
use super::sample::Sample;
use crate::model::{Tier, printable};
use crate::policy::Policy;
use crate::redact;

#[derive(Default, Serialize)]
pub(crate) struct Results {
    pub passed: usize,
    pub failed: usize,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
pub(crate) struct Failure {
    pub file: String,
    pub line: usize,
    pub method: String,
    /// Without the query, and redacted, since cases are often taken from real traffic.
    pub url: String,
    pub expect: Tier,
    pub tier: Tier,
    pub rule: Option<String>,
    pub reason: Option<String>,
}

impl Results {
    pub fn check_file(&mut self, policy: &Policy, path: &Path) -> Result<()> {
        let name = printable(&path.to_string_lossy()).into_owned();
        let file = File::open(path).map_err(|error| anyhow!("cannot read `{name}`: {error}"))?;
        let before = self.passed + self.failed;
        for_each_line(&name, BufReader::new(file), |line, case| {
            let sample = Sample::from_json(case)?;
            let expect = expected(case)?;
            let verdict = policy.judge(&sample.inspect());
            if verdict.tier == expect {
                self.passed += 1;
                return Ok(());
            }
            let path = sample.target.split('?').next().unwrap_or_default();
            self.failed += 1;
            self.failures.push(Failure {
                file: name.clone(),
                line,
                url: format!("{}{}", sample.origin, redact::path(path)),
                method: sample.method,
                expect,
                tier: verdict.tier,
                rule: verdict.rule.map(|rule| rule.id.to_string()),
                reason: verdict.reason,
            });
            Ok(())
        })?;
        ensure!(
            self.passed + self.failed > before,
            "`{name}` holds no cases"
        );
        Ok(())
    }
}

fn expected(case: &Object) -> Result<Tier> {
    let tier = string_at(case, "expect")?.context("`expect` is missing")?;
    serde_json::from_value(tier.trim().to_ascii_lowercase().into()).map_err(|_| {
        let tiers = "read, support, write, drop, irreversible or block";
        anyhow!("`expect` cannot be `{}`; use {tiers}", printable(tier))
    })
}
