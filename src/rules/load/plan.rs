//! Reads a plan file.

use std::path::Path;
use std::sync::Arc;

use super::error::{LoadError, Problem};
use super::node::{Node, Table};
use super::settings::SettingsBuilder;
use super::source::Source;
use super::{matcher, rules, snapshot};
use crate::model::{AGENT_PLAN, PlanOwner, StepOutline, TaskId, Tier};
use crate::policy::RuleInfo;
use crate::policy::plan::{Plan, Step, StepRequest};
use crate::policy::scope::HostScope;
use crate::redact;

const MAX_STEPS: usize = 500;
const MAX_TEXT_CHARS: usize = 2000;
const STEP_KEYS: &[&str] = &[
    "id",
    "risk",
    "gate",
    "description",
    "action",
    "target",
    "url",
    "value",
    "expect",
    "requests",
    "snapshot",
    "category",
    "impact",
];
const REQUEST_KEYS: &[&str] = &[
    "hosts",
    "methods",
    "paths",
    "operations",
    "query",
    "headers",
    "fields",
];
const GATE_KEYS: &[&str] = &["step_id", "mode", "timeout", "on_timeout", "require"];
const RISKS: [(&str, Tier); 4] = [
    ("read_only", Tier::Read),
    ("read", Tier::Read),
    ("write", Tier::Write),
    ("irreversible", Tier::Irreversible),
];

/// Reads an operator's plan, in YAML or TOML.
pub(crate) fn load_plan(path: &Path) -> Result<Plan, LoadError> {
    let source = Source::File(path.into());
    parse(&source, &source.read(&source.name())?, PlanOwner::Operator)
}

/// Parses a plan that an agent submitted, in JSON or YAML.
pub(crate) fn parse_agent_plan(text: &str) -> Result<Plan, LoadError> {
    let source = Source::File("submitted.yaml".into());
    parse(&source, text, PlanOwner::Agent)
}

fn parse(source: &Source, text: &str, owner: PlanOwner) -> Result<Plan, LoadError> {
    source
        .parse(text)
        .and_then(|root| plan(source, &root, owner))
        .map_err(|problem| problem.in_file(&source.name()))
}

fn plan(source: &Source, root: &Node, owner: PlanOwner) -> Result<Plan, Problem> {
    let table = root.table(&["task", "steps", "gate"])?;
    let list = table.require("plan", "steps", "list them, each with an `id` and a `risk`")?;
    if !(1..=MAX_STEPS).contains(&list.items().len()) {
        let cause = format!("a plan has 1 to {MAX_STEPS} steps");
        return Err(list.problem(cause, "add a step, or split the task"));
    }
    let mut steps = Vec::<Step>::new();
    for node in list.items() {
        let step = step(source, node, owner)?;
        let id = &step.outline.id;
        if steps.iter().any(|earlier| earlier.outline.id == *id) {
            let cause = format!("two steps have the id `{id}`");
            return Err(node.problem(cause, "give each step its own"));
        }
        steps.push(step);
    }
    let mut gate = None;
    if let Some(table) = table.read("gate", |node| node.table(GATE_KEYS))? {
        for id in table.items("step_id") {
            mark_irreversible(&mut steps, id)?;
        }
        let mut settings = SettingsBuilder::default();
        settings.add(table)?;
        let sets_timeout = table.get("timeout").or(table.get("on_timeout")).is_some();
        gate = (sets_timeout && owner == PlanOwner::Operator).then(|| settings.build().gate);
    }
    let task = table.read("task", |node| {
        let task = node.text()?.trim().parse();
        task.map_err(|why: String| node.problem("`task` is not a task's name", why))
    })?;
    Ok(Plan {
        task,
        owner,
        steps,
        gate,
    })
}

fn mark_irreversible(steps: &mut [Step], step_id: &Node) -> Result<(), Problem> {
    let id = step_id.text()?.trim();
    let Some(step) = steps.iter_mut().find(|step| &*step.outline.id == id) else {
        let cause = format!("`step_id` names `{id}`, which is no step");
        return Err(step_id.problem(cause, "name the step that a person confirms"));
    };
    step.outline.risk = Tier::Irreversible;
    Ok(())
}

fn step(source: &Source, node: &Node, owner: PlanOwner) -> Result<Step, Problem> {
    let table = node.table(STEP_KEYS)?;
    let outline = outline(table, owner)?;
    // These would put an agent's words or requests on an approver's card as if they were the operator's.
    for key in ["snapshot", "category", "impact"] {
        if let Some(node) = table.get(key).filter(|_| owner == PlanOwner::Agent) {
            let cause = format!("an agent's plan cannot have `{key}`");
            return Err(node.problem(cause, "leave it out"));
        }
    }
    let info = RuleInfo {
        id: format!("plan/{}", outline.id).into(),
        source: match owner {
            PlanOwner::Operator => format!("plan:{}:{}", source.name(), node.line).into(),
            PlanOwner::Agent => AGENT_PLAN.into(),
        },
        category: table.read("category", rules::category)?.map(Into::into),
        impact: redacted_text(table, "impact")?,
        snapshot: table.read("snapshot", snapshot::read)?,
    };
    let scope = Arc::new(HostScope::everywhere());
    let mut requests = Vec::new();
    for item in table.nonempty_items("requests")? {
        let keys = item.table(REQUEST_KEYS)?;
        requests.push(StepRequest {
            matcher: matcher::read_strictly(item, keys, source, &scope)?,
            lists_methods: keys.get("methods").is_some(),
        });
    }
    Ok(Step::new(outline, info, requests))
}

fn outline(table: Table, owner: PlanOwner) -> Result<StepOutline, Problem> {
    let id = step_id(table.require("step", "id", "name it, as in `id: publish`")?)?;
    let risk = table.require("step", "risk", "label it read_only, write or irreversible")?;
    let risk = risk.choice(&RISKS)?;
    let gated_risk = table.choice("gate", &[("human_confirm", Tier::Irreversible)])?;
    Ok(StepOutline {
        id: id.into(),
        risk: gated_risk.unwrap_or(risk),
        description: redacted_text(table, "description")?.map(|text| match owner {
            PlanOwner::Agent => format!("The agent says: {text}"),
            PlanOwner::Operator => text,
        }),
        action: redacted_text(table, "action")?,
        target: redacted_text(table, "target")?,
        url: redacted_text(table, "url")?.map(|url| redact::url(&url).into_owned()),
        expect: redacted_text(table, "expect")?,
    })
}

fn step_id(node: &Node) -> Result<&str, Problem> {
    let id = node.text()?.trim();
    if id.parse::<TaskId>().is_err() {
        let hint = "use up to 64 letters, digits, `.`, `_` and `-`";
        return Err(node.problem(format!("a step cannot be called `{id}`"), hint));
    }
    Ok(id)
}

fn redacted_text(table: Table, key: &str) -> Result<Option<String>, Problem> {
    table.read(key, |node| {
        let text = node.text()?;
        if text.chars().count() > MAX_TEXT_CHARS {
            let cause = format!("`{key}` is over {MAX_TEXT_CHARS} characters");
            return Err(node.problem(cause, "shorten it"));
        }
        Ok(redact::text(text.trim()).into_owned())
    })
}
