//! A plan file, as a `Plan`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::error::{LoadError, Problem};
use super::node::{Node, Table};
use super::settings::Settings;
use super::source::Source;
use super::{rules, snapshot};
use crate::model::{PlanOwner, StepOutline, Tier};
use crate::policy::plan::{Plan, Step};
use crate::policy::reach::HostScope;
use crate::policy::{Policy, RuleInfo};
use crate::redact;

const MOST_STEPS: usize = 500;
const LONGEST_TEXT: usize = 2000;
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
    let list = table.get("steps").ok_or_else(|| {
        root.problem(
            "the plan has no `steps`",
            "list them, each with an `id` and a `risk`",
        )
    })?;
    if !(1..=MOST_STEPS).contains(&list.items().len()) {
        return Err(list.problem(
            format!("a plan has 1 to {MOST_STEPS} steps"),
            "add a step, or split the task",
        ));
    }
    let (mut steps, mut ids) = (Vec::new(), HashSet::new());
    for node in list.items() {
        let step = step(source, node, owner)?;
        if !ids.insert(Arc::clone(&step.outline.id)) {
            return Err(node.problem(
                format!("two steps have the id `{}`", step.outline.id),
                "give each step its own",
            ));
        }
        steps.push(step);
    }
    let gate = table.read("gate", |gate| gate.table(GATE_KEYS))?;
    for named in gate
        .and_then(|gate| gate.get("step_id"))
        .map_or(&[][..], Node::items)
    {
        let id = named.text()?.trim();
        let step = steps.iter_mut().find(|step| &*step.outline.id == id);
        step.ok_or_else(|| {
            named.problem(
                format!("`step_id` names `{id}`, which is no step"),
                "name the step that a person confirms",
            )
        })?
        .outline
        .risk = Tier::Irreversible;
    }
    let mut settings = Settings::default();
    gate.map(|gate| settings.add_table(gate)).transpose()?;
    let sets_time =
        gate.is_some_and(|gate| gate.get("timeout").or(gate.get("on_timeout")).is_some());
    let task = table.read("task", |node| {
        node.text()?
            .trim()
            .parse()
            .map_err(|why: String| node.problem("`task` is not a task's name", why))
    })?;
    Ok(Plan {
        task,
        owner,
        steps,
        gate: (sets_time && owner == PlanOwner::Operator).then(|| settings.gate()),
    })
}

fn step(source: &Source, node: &Node, owner: PlanOwner) -> Result<Step, Problem> {
    let table = node.table(STEP_KEYS)?;
    let missing = |key, hint| node.problem(format!("the step has no `{key}`"), hint);
    let id: Arc<str> = table
        .read("id", id)?
        .ok_or_else(|| missing("id", "name it, as in `id: publish`"))?
        .into();
    let risk = table
        .read("risk", |node| node.choice(&RISKS))?
        .ok_or_else(|| missing("risk", "label it read_only, write or irreversible"))?;
    let confirms = table
        .read("gate", |node| node.choice(&[("human_confirm", ())]))?
        .is_some();
    // They would put an agent's words, or its requests, on an approver's card as if they were the operator's.
    if let Some(node) = ["snapshot", "category", "impact"]
        .iter()
        .find_map(|key| table.get(key))
        .filter(|_| owner == PlanOwner::Agent)
    {
        return Err(node.problem(
            format!("an agent's plan cannot have `{}`", node.key),
            "leave it out",
        ));
    }
    let info = RuleInfo {
        id: format!("plan/{id}").into(),
        source: match owner {
            PlanOwner::Operator => format!("plan:{}:{}", source.name(), node.line).into(),
            PlanOwner::Agent => "plan:agent".into(),
        },
        category: table.read("category", rules::category)?.map(Into::into),
        impact: words(table, "impact")?,
        snapshot: table.read("snapshot", snapshot::read)?,
    };
    let requests = |wanted: fn(Table) -> bool| {
        let mut matchers = Vec::new();
        for item in table
            .read("requests", Node::some_items)?
            .unwrap_or_default()
        {
            let keys = item.table(rules::MATCHING_KEYS)?;
            if wanted(keys) {
                let anywhere = Arc::new(HostScope(vec![Vec::new()]));
                matchers.push(rules::matcher(source, item, keys, &anywhere)?);
            }
        }
        Ok::<_, Problem>((!matchers.is_empty()).then(|| Policy::of_matchers(matchers)))
    };
    let description = words(table, "description")?.map(|text| {
        if owner == PlanOwner::Agent {
            format!("The agent says: {text}")
        } else {
            text
        }
    });
    let outline = StepOutline {
        id,
        risk: if confirms { Tier::Irreversible } else { risk },
        description,
        action: words(table, "action")?,
        target: words(table, "target")?,
        url: words(table, "url")?.map(|url| redact::url(&url).into_owned()),
        expect: words(table, "expect")?,
    };
    Ok(Step {
        outline,
        info: Arc::new(info),
        requests: requests(|_| true)?,
        requests_by_method: requests(|keys| keys.get("methods").is_some())?,
    })
}

fn id(node: &Node) -> Result<&str, Problem> {
    let id = node.text()?.trim();
    match id.parse::<crate::model::TaskId>() {
        Ok(_) => Ok(id),
        Err(_) => Err(node.problem(
            format!("a step cannot be called `{id}`"),
            "use up to 64 letters, digits, `.`, `_` and `-`",
        )),
    }
}

fn words(table: Table, key: &str) -> Result<Option<String>, Problem> {
    table.read(key, |node| match node.text()? {
        text if text.chars().count() > LONGEST_TEXT => Err(node.problem(
            format!("`{key}` is over {LONGEST_TEXT} characters"),
            "shorten it",
        )),
        text => Ok(redact::text(text.trim()).into_owned()),
    })
}
