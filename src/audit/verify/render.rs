//! Findings for people, and as JUnit XML.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use regex::regex;

use super::origin_log::LogFindings;
use super::{Bypass, Findings, Line, List};
use crate::audit::optional;
use crate::model::{Tier, printable};
use crate::store::scan::RunState;

/// JSON has the rest.
const LINES_SHOWN: usize = 20;
const RUNS_SHOWN: usize = 5;
const TESTS_SHOWN: usize = 3;

pub(crate) fn text(findings: &Findings) -> String {
    let mut lines = vec![headline(findings)];
    lines.extend(findings.checks.iter().map(|check| match &check.failure {
        None => format!("  ok    {}", check.name),
        Some(failure) => format!("  FAIL  {}: {failure}", check.name),
    }));
    for Bypass { site, program } in findings.direct.iter().flatten() {
        lines.push(format!(
            "Around the gate: {program} connected directly to {site}"
        ));
    }
    for (title, list, repeats) in lists(findings) {
        let count = list.count - list.browser_calls;
        if count > 0 {
            lines.push(format!("{title}: {count}"));
            lines.extend(list_lines(list, repeats));
        }
    }
    if let Some(log) = &findings.origin_log
        && findings.chain_is_whole()
    {
        lines.extend(origin_log_lines(log));
    }
    lines.extend(remarks(findings));
    lines.push(totals(findings));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// The verdict, and how much it proves.
fn headline(findings: &Findings) -> String {
    let coverage = match &findings.direct {
        _ if findings.confined => "Confined: the gate was the only way out of the run.",
        Some(bypasses) if bypasses.is_empty() => {
            "Not confined: this covers what went through the gate. No direct connection to a site was seen."
        }
        Some(_) => {
            "Not confined: a program connected to a site directly, and this does not cover what it sent."
        }
        None => {
            "Not confined: this covers what went through the gate, and a client could have gone around it."
        }
    };
    format!("{}  {coverage}", verdict(findings))
}

fn verdict(findings: &Findings) -> &'static str {
    match (findings.left_unchecked > 0, findings.was_bypassed()) {
        _ if !findings.ok => "FAIL",
        (true, true) => "PASS only for the hosts of --expect-host, and for what the gate saw.",
        (true, false) => "PASS only for the hosts of --expect-host.",
        (false, true) => "PASS only for what the gate saw.",
        (false, false) => "PASS",
    }
}

/// The counts agree with the lists: neither has the browser's own calls.
fn totals(findings: &Findings) -> String {
    let writes = match findings.left_unchecked {
        0 => "writes that left",
        _ => "writes to the expected hosts",
    };
    format!(
        "{}  requests: {}, plain reads: {}, {writes}: {}, stopped: {}, dropped: {}",
        verdict(findings),
        findings.requests,
        findings.reads,
        findings.left.count - findings.left_unchecked,
        findings.stopped.count - findings.stopped.browser_calls,
        findings.dropped
    )
}

/// Which requests share a line.
#[derive(Clone, Copy)]
enum Repeats {
    /// For writes that left, since someone may have to check each record.
    SameUrl,
    SameButForIds,
}

fn lists(findings: &Findings) -> [(&'static str, &List, Repeats); 6] {
    use Repeats::{SameButForIds, SameUrl};
    let left = match findings.left_unchecked == findings.left.count {
        true => "Writes to other hosts, which were not checked",
        false => "Writes that left",
    };
    let as_reads = "Passed as reads, though not a plain GET, HEAD or OPTIONS";
    let unknown = "Left with an unknown outcome; check the site";
    [
        (left, &findings.left, SameUrl),
        ("Stopped", &findings.stopped, SameButForIds),
        (unknown, &findings.unknown, SameUrl),
        ("Could not be sent", &findings.failed, SameButForIds),
        (
            "Support requests that left",
            &findings.support,
            SameButForIds,
        ),
        (as_reads, &findings.passed_as_reads, SameButForIds),
    ]
}

fn list_lines(list: &List, repeats: Repeats) -> Vec<String> {
    let mut groups = groups(list, repeats);
    groups.sort_by_key(|group| {
        (
            !group[0].broke_expectation,
            group[0].tier != Tier::Irreversible,
        )
    });
    let mut lines = Vec::new();
    let mut rest = list.count - list.browser_calls;
    for group in groups.iter().take(LINES_SHOWN) {
        let count: u64 = group.iter().map(|line| line.count).sum();
        rest -= count;
        let urls: BTreeSet<_> = group.iter().map(|line| &line.url).collect();
        let others = match urls.len() - 1 {
            0 => String::new(),
            others => format!(", and {others} more with other ids"),
        };
        lines.push(format!("  {count:>5}  {}{others}", describe(group[0])));
        let to_blame = group.iter().filter(|line| line.broke_expectation);
        let tests: BTreeSet<_> = to_blame.flat_map(|line| &line.test).collect();
        let shown = tests.iter().take(TESTS_SHOWN);
        lines.extend(shown.map(|test| format!("         in {test}")));
        if tests.len() > TESTS_SHOWN {
            lines.push(format!(
                "         and in {} more",
                tests.len() - TESTS_SHOWN
            ));
        }
    }
    lines.extend((rest > 0).then(|| format!("  {rest:>5}  more")));
    lines
}

/// In the order of their first requests, without the browser's own calls.
fn groups(list: &List, repeats: Repeats) -> Vec<Vec<&Line>> {
    let id = regex!(r"(/(?:\d+|[0-9a-fA-F-]{16,}))+(/|\s)");
    let mut groups: BTreeMap<String, Vec<&Line>> = BTreeMap::new();
    for line in list.requests.iter().filter(|line| !line.browsers_own) {
        let key = match repeats {
            Repeats::SameUrl => describe(line),
            Repeats::SameButForIds => id.replace_all(&describe(line), "/*$2").into_owned(),
        };
        groups.entry(key).or_default().push(line);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| group[0].first_entry);
    groups
}

fn describe(line: &Line) -> String {
    let by = optional(" by ", line.decided_by.as_ref());
    let rule = optional(", ", line.rule.as_ref());
    format!(
        "{} {}  ({}{by}{rule})",
        line.method, line.url, line.decision
    )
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
    lines
}

/// What the lists leave out, and the limits of the proof.
fn remarks(findings: &Findings) -> Vec<String> {
    let Findings {
        runs,
        lost,
        actions,
        ..
    } = findings;
    let mut remarks = Vec::new();
    if findings.was_bypassed() {
        remarks.push(
            "--confine stops the command's direct connections, and ignores other programs'.".into(),
        );
    }
    if findings.left_unchecked > 0 {
        remarks.push(
            "Another host may pass a write on, as a dev server does. no-write-attempts covers every host.".into(),
        );
    }
    if findings.browser_calls > 0 {
        remarks.push(format!(
            "The browser's own calls that were not sent: {}",
            findings.browser_calls
        ));
    }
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
    remarks
}

#[derive(Template)]
#[template(path = "audit/verify/junit.xml")]
struct Junit {
    cases: Vec<Case>,
    failures: usize,
    text: String,
}

struct Case {
    class: &'static str,
    name: String,
    failure: Option<String>,
}

/// A case for each check, and a failed one for each test that broke an expectation.
pub(crate) fn junit(findings: &Findings) -> String {
    let checks = findings.checks.iter().map(|check| Case {
        class: "writegate",
        name: xml_safe(&check.name),
        failure: check.failure.as_ref().map(|it| xml_safe(&it.to_string())),
    });
    let tests = failed_tests(findings)
        .into_iter()
        .map(|(test, requests)| Case {
            class: "writegate.tests",
            name: xml_safe(test),
            failure: Some(xml_safe(&Vec::from_iter(requests).join("\n"))),
        });
    let cases: Vec<_> = checks.chain(tests).collect();
    let junit = Junit {
        failures: cases.iter().filter(|case| case.failure.is_some()).count(),
        cases,
        text: xml_safe(&text(findings)),
    };
    format!("{junit}\n")
}

/// Each test that broke an expectation, with the requests that did.
fn failed_tests(findings: &Findings) -> BTreeMap<&str, BTreeSet<String>> {
    let mut tests: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (_, list, _) in lists(findings) {
        for line in list.requests.iter().filter(|line| line.broke_expectation) {
            if let Some(test) = &line.test {
                tests.entry(test).or_default().insert(describe(line));
            }
        }
    }
    tests
}

/// XML 1.0 has no way to write control characters, U+FFFE or U+FFFF.
fn xml_safe(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(printable).collect();
    lines
        .join("\n")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
