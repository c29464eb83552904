mod conditions;
mod disguises;
mod lint;
mod loading;
mod matching;
mod properties;
mod respelling;

use proptest::test_runner::{Config, RngSeed};

use super::load_policy;
use super::sample::Sample;
use crate::model::{Operation, Origin, Tier};
use crate::policy::{Policy, Verdict};

fn repeatable(cases: u32, seed: u64) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Writes the files to one folder, and loads the first.
fn load(files: &[(&str, &str)]) -> Result<Policy, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let prefix = format!("{}/", folder.path().display());
    load_policy(&[format!("{prefix}{}", files[0].0)])
        .map_err(|error| error.to_string().replace(&prefix, ""))
}

/// A policy of rules written as the insides of inline tables.
fn rules<S: AsRef<str>>(rules: &[S]) -> Policy {
    let tables: Vec<_> = rules
        .iter()
        .map(|rule| format!("{{ {} }}", rule.as_ref()))
        .collect();
    load(&[("rules.toml", &format!("rule = [{}]", tables.join(",\n")))]).unwrap()
}

/// `METHOD [HOST]/TARGET [BODY]`, where the body is JSON or a form.
fn operation(request: &str) -> Operation {
    let mut words = request.splitn(3, ' ');
    let method = words.next().unwrap();
    let url = words.next().unwrap();
    let body = words.next().unwrap_or_default();
    let host = if url.starts_with('/') {
        "site.test"
    } else {
        ""
    };
    let mut sample = Sample::new(method, &format!("https://{host}{url}")).unwrap();
    // `Sample::new` would put the method in upper case.
    sample.method = method.into();
    if body.starts_with('{') {
        sample
            .add_header_line("content-type: application/json")
            .unwrap();
    }
    if !body.is_empty() {
        sample.set_data(body).unwrap();
    }
    sample.inspect().unwrap().remove(0)
}

trait Judge {
    fn on(&self, operation: Operation) -> Verdict;

    #[track_caller]
    fn gives(&self, tier: Tier, requests: &[&str]) {
        for request in requests {
            assert_eq!(self.on(operation(request)).tier, tier, "{request}");
        }
    }
}

impl Judge for Policy {
    fn on(&self, operation: Operation) -> Verdict {
        self.judge(&Ok(vec![operation]))
    }
}
