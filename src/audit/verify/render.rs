//! Findings for people, and as JUnit XML.

use askama::Template;

use super::origin_log::LogFindings;
use super::{Findings, List};
use crate::audit::optional;
use crate::model::{Tier, printable};
use crate::store::scan::RunState;

/// JSON has the rest.
const LINES_SHOWN: usize = 20;
const RUNS_SHOWN: usize = 5;

pub(crate) fn text(findings: &Findings) -> String {
    let mut lines = Vec::new();
    let lists = [
        ("Writes that left", &findings.left),
        ("Support requests that left", &findings.support),
        (
            "Passed as reads, though not a plain GET, HEAD or OPTIONS",
            &findings.passed_as_reads,
        ),
        ("Stopped", &findings.stopped),
        (
            "Left with an unknown outcome; check the site",
            &findings.unknown,
        ),
        ("Could not be sent", &findings.failed),
    ];
    for (title, list) in lists.into_iter().filter(|(_, list)| list.count > 0) {
        lines.push(format!("{title}: {}", list.count));
        lines.extend(list_lines(list));
        lines.push(String::new());
    }
    if let Some(log) = &findings.origin_log
        && findings.chain_is_whole()
    {
        lines.extend(origin_log_lines(log));
    }
    lines.extend(remarks(findings));
    lines.extend(findings.checks.iter().map(|check| match &check.failure {
        None => format!("  ok    {}", check.name),
        Some(failure) => format!("  FAIL  {}: {failure}", check.name),
    }));
    lines.push(format!(
        "{}  requests: {}, plain reads: {}, writes that left: {}, stopped: {}, dropped: {}",
        if findings.ok { "PASS" } else { "FAIL" },
        findings.requests,
        findings.reads,
        findings.left.count,
        findings.stopped.count,
        findings.dropped
    ));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn list_lines(list: &List) -> Vec<String> {
    let mut shown: Vec<_> = list.requests.iter().collect();
    shown.sort_by_key(|line| line.tier != Tier::Irreversible);
    shown.truncate(LINES_SHOWN);
    let rest = list.count - shown.iter().map(|line| line.count).sum::<u64>();
    let lines = shown.into_iter().map(|line| {
        let by = optional(" by ", line.decided_by.as_ref());
        let rule = optional(", ", line.rule.as_ref());
        format!(
            "  {:>5}  {} {}  ({}{by}{rule})",
            line.count, line.method, line.url, line.decision
        )
    });
    lines
        .chain((rest > 0).then(|| format!("  {rest:>5}  more")))
        .collect()
}

fn origin_log_lines(log: &LogFindings) -> Vec<String> {
    let mut lines = vec![format!(
        "The site's log: requests: {}, malformed: {}, writes: {}, writes that did not pass the gate: {}",
        log.requests,
        log.malformed,
        log.writes,
        log.escaped.len()
    )];
    for write in &log.escaped {
        let at = optional("  ", write.ts.map(|ts| format!("({ts:.0})")));
        lines.push(format!(
            "  line {}: {} {}{at}",
            write.line, write.method, write.target
        ));
    }
    if log.hosts.len() > 1 {
        lines.push(format!(
            "Its writes match sends to {} hosts. Name the site's own with --expect-host.",
            log.hosts.len()
        ));
    }
    if log.unlogged > 0 {
        lines.push(format!("Sends that are not in this log: {}", log.unlogged));
    }
    lines.push(String::new());
    lines
}

/// The limits of the proof.
fn remarks(findings: &Findings) -> Vec<String> {
    let Findings {
        runs,
        lost,
        actions,
        ..
    } = findings;
    let mut remarks = Vec::new();
    for (state, words) in [
        (RunState::Crashed, "crashed, and verified up to the end"),
        (RunState::Live, "still live, and verified so far"),
    ] {
        let in_state = runs.iter().filter(|run| run.state == state);
        let mut ids = in_state.map(|run| run.id.as_str());
        let shown: Vec<_> = ids.by_ref().take(RUNS_SHOWN).collect();
        let more = match ids.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        if !shown.is_empty() && findings.chain_is_whole() {
            remarks.push(format!("Runs that are {words}: {}{more}", shown.join(", ")));
        }
    }
    let pruned: u64 = runs.iter().map(|run| run.pruned).sum();
    if pruned > 0 {
        remarks.push(format!(
            "{pruned} older entries were pruned, and nothing here speaks of them."
        ));
    }
    if *lost > 0 {
        remarks.push(format!(
            "{lost} reads or refusals went unrecorded while the store was out of reach."
        ));
    }
    if *actions > 0 {
        remarks.push(format!(
            "Pauses, reveals, taught rules and the like, which `log --all` shows: {actions}"
        ));
    }
    for key in findings.untrusted_keys.iter().take(RUNS_SHOWN) {
        remarks.push(format!(
            "Some actions are unproven: they are signed with {key}, which is not a trusted key. If it should be, give it with --key."
        ));
    }
    remarks.push(match findings.confined {
        true => "Confined: the gate was the only way out, so this covers all that the command sent.".into(),
        false => "Not confined: this covers what went through the gate, and a client could have gone around it.".into(),
    });
    remarks
}

#[derive(Template)]
#[template(path = "audit/verify/junit.xml")]
struct Junit {
    checks: Vec<(String, Option<String>)>,
    failures: usize,
    text: String,
}

pub(crate) fn junit(findings: &Findings) -> String {
    let mut junit = Junit {
        checks: Vec::new(),
        failures: findings.checks.iter().filter(|check| !check.ok).count(),
        text: xml_safe(&text(findings)),
    };
    for check in &findings.checks {
        let failure = check.failure.as_ref().map(|it| xml_safe(&it.to_string()));
        junit.checks.push((xml_safe(&check.name), failure));
    }
    format!("{junit}\n")
}

/// XML 1.0 has no way to write control characters, U+FFFE or U+FFFF.
fn xml_safe(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(printable).collect();
    lines
        .join("\n")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
