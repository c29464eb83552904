//! Findings for people, and as JUnit XML.

use askama::Template;

use super::origin_log::Reconciled;
use super::{Findings, List, Standing};
use crate::model::printable;

/// JSON has the rest.
const LINES_SHOWN: usize = 20;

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
    if let Some(log) = findings
        .origin_log
        .as_ref()
        .filter(|_| findings.chain_is_whole())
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
    shown.sort_by_key(|line| line.tier != crate::model::Tier::Irreversible);
    shown.truncate(LINES_SHOWN);
    let rest = list.count - shown.iter().map(|line| line.count).sum::<u64>();
    let lines = shown.into_iter().map(|line| {
        let by = line
            .decided_by
            .as_ref()
            .map(|by| format!(" by {by}"))
            .unwrap_or_default();
        let rule = line
            .rule
            .as_ref()
            .map(|rule| format!(", {rule}"))
            .unwrap_or_default();
        format!(
            "  {:>5}  {} {}  ({}{by}{rule})",
            line.count, line.method, line.url, line.decision
        )
    });
    lines
        .chain((rest > 0).then(|| format!("  {rest:>5}  more")))
        .collect()
}

fn origin_log_lines(log: &Reconciled) -> Vec<String> {
    let mut lines = vec![format!(
        "The site's log: requests: {}, malformed: {}, writes: {}, writes that did not pass the gate: {}",
        log.requests,
        log.malformed,
        log.writes,
        log.escaped.len()
    )];
    lines.extend(log.escaped.iter().map(|write| {
        let at = write
            .ts
            .map(|ts| format!("  ({ts:.0})"))
            .unwrap_or_default();
        format!(
            "  line {}: {} {}{at}",
            write.line, write.method, write.target
        )
    }));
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

/// What a reader should know of how far the proof reaches.
fn remarks(findings: &Findings) -> Vec<String> {
    let mut remarks = Vec::new();
    for (standing, words) in [
        (Standing::Crashed, "crashed, and verified up to the end"),
        (Standing::Live, "still live, and verified so far"),
    ] {
        let runs: Vec<_> = findings
            .runs
            .iter()
            .filter(|run| run.state == standing)
            .map(|run| run.id.as_str())
            .collect();
        let more = if runs.len() > 5 {
            format!(" and {} more", runs.len() - 5)
        } else {
            String::new()
        };
        remarks.extend((!runs.is_empty()).then(|| {
            format!(
                "Runs that are {words}: {}{more}",
                runs[..runs.len().min(5)].join(", ")
            )
        }));
    }
    let pruned: u64 = findings.runs.iter().map(|run| run.pruned).sum();
    remarks.extend(
        (pruned > 0).then(|| {
            format!("{pruned} older entries were pruned, and nothing here speaks of them.")
        }),
    );
    remarks.extend((findings.lost > 0).then(|| {
        format!(
            "{} reads or refusals went unrecorded while the store was out of reach.",
            findings.lost
        )
    }));
    remarks.extend((findings.actions > 0).then(|| {
        format!(
            "Pauses, reveals, taught rules and the like, which `log --all` shows: {}",
            findings.actions
        )
    }));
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
    // XML 1.0 has no way to write control characters or these two.
    let clean = |text: &str| {
        text.lines()
            .map(printable)
            .collect::<Vec<_>>()
            .join("\n")
            .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
    };
    let checks: Vec<_> = findings
        .checks
        .iter()
        .map(|check| {
            (
                clean(&check.name),
                check
                    .failure
                    .as_ref()
                    .map(|failure| clean(&failure.to_string())),
            )
        })
        .collect();
    let failures = checks
        .iter()
        .filter(|(_, failure)| failure.is_some())
        .count();
    format!(
        "{}\n",
        Junit {
            checks,
            failures,
            text: clean(&text(findings))
        }
    )
}
