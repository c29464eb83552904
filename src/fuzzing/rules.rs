//! Rule files and plans: each loads or its error names the file, and no plan loosens a verdict.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::{DEFAULT, bodiless};
use crate::model::{Inspection, PlanOwner, Tier};
use crate::policy::plan::{Plan, PlanProgress};
use crate::rules::LoadError;

static PROBES: LazyLock<[Inspection; 5]> = LazyLock::new(|| {
    [
        bodiless("GET", "/"),
        bodiless("POST", "/notes/1/save?status=published"),
        bodiless("POST", "/Admin/7/..;/publish.json"),
        bodiless("POST", "/frobnicate"),
        bodiless("DELETE", "/notes/1"),
    ]
});

/// A letter and then the text: `t` or `y` for rules in TOML or YAML, `T` or `Y` for an operator's
/// plan, and any other for an agent's.
pub fn rules(data: &[u8]) {
    let Some((kind, text)) = data.split_first() else {
        return;
    };
    let text = String::from_utf8_lossy(text);
    match kind {
        // It would open whatever file the fuzzer thought of.
        b't' | b'y' if text.contains("include") => {}
        b't' => in_file("input.toml", &text, rule_file),
        b'y' => in_file("input.yaml", &text, rule_file),
        b'T' => in_file("input.toml", &text, |path| {
            crate::rules::load_plan(path).map(follow)
        }),
        b'Y' => in_file("input.yaml", &text, |path| {
            crate::rules::load_plan(path).map(follow)
        }),
        _ => drop(crate::rules::parse_agent_plan(&text).map(follow)),
    }
}

/// The file means the same once an editor on Windows has saved it.
fn in_file(name: &str, text: &str, load: fn(&Path) -> Result<Vec<Tier>, LoadError>) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join(name);
    let tiers = |text: &str| {
        std::fs::write(&path, text).expect("a temporary file");
        let loaded = load(&path).map_err(|error| error.to_string());
        loaded.inspect_err(|error| assert!(error.contains(name), "{error}"))
    };
    let plain = tiers(text);
    if !text.contains('\r') {
        let windows = tiers(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(
            plain.as_ref().ok(),
            windows.as_ref().ok(),
            "{plain:?} {windows:?}"
        );
    }
}

fn rule_file(path: &Path) -> Result<Vec<Tier>, LoadError> {
    let policy = crate::rules::load_policy(&[path.display().to_string()])?;
    policy.dead_rules();
    Ok(PROBES.iter().map(|it| policy.judge(it).tier).collect())
}

fn follow(plan: Plan) -> Vec<Tier> {
    let plan = Arc::new(plan);
    let mut tiers = Vec::new();
    let mut plan_progress = PlanProgress::new(Arc::clone(&plan));
    for position in 0..=plan.steps.len() {
        for probe in &*PROBES {
            let mut verdict = DEFAULT.judge(probe);
            let least = match plan.owner {
                // An operator's step may hold what no rule names.
                PlanOwner::Operator => verdict.tier.min(Tier::Irreversible),
                PlanOwner::Agent => verdict.tier,
            };
            plan_progress.apply(probe.as_deref().unwrap_or_default(), &mut verdict);
            assert!(verdict.tier >= least, "{verdict:?}");
            tiers.push(verdict.tier);
        }
        if position < plan.steps.len() {
            plan_progress.enter(position).ok();
        }
    }
    tiers
}
