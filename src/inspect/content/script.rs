//! Recognises code that the gate does not read: a shell line, a notebook cell, a terminal's input.

use regex::regex;

use crate::inspect::fields::is_among;
use crate::inspect::protocol::message::is_keepalive;
use crate::model::{Field, MESSAGE_METHOD, Operation, is_deceptive};

const TERMINAL_SEGMENTS: [&str; 10] = [
    "terminal",
    "terminals",
    "term",
    "xterm",
    "tty",
    "pty",
    "shell",
    "ssh",
    "exec",
    "attach",
];
const TYPE_KEYS: [&str; 7] = ["type", "msg_type", "action", "op", "method", "event", "[0]"];

/// `is_run` says that the request's path or type asks for something to be run.
pub(super) fn is_in(field: &Field, is_run: bool) -> bool {
    let command_key = regex!(
        r"(?:^|[._-])(?i-u:cmd|cmdline|commands?|shell|bash|stdin|script)$|[a-z](?:Cmd|Command|Script)$"
    );
    let code_key = regex!(r"(?i-u)(?:^|[._-])(?:code|eval|expr|expression|snippet|program)$");
    let input_key = regex!(r"(?i-u)(?:^|\.)(?:source|input|line|cell)$");
    let value = field.value.trim();
    if command_key.is_match(&field.key) {
        // `cmd=save` and `command=Save changes` choose an action.
        let has_arguments = regex!(r"^[a-z./~$][^ ]* +[^ ]|[|;&`$(>]").is_match(value);
        return has_arguments || is_shell_line(value) || is_run && field.key != "cmd";
    }
    if code_key.is_match(&field.key) {
        return is_run || is_program(value) || is_shell_line(value);
    }
    is_run && input_key.is_match(&field.key) || is_shell_line(value) || is_uploaded_dump(field)
}

/// Whether a body or a message with no fields is a script.
pub(super) fn is_whole(text: &str, is_run: bool) -> bool {
    // A notebook frames its JSON in a binary message.
    let run_type = regex!(r#""(?:msg_)?type" *: *"(?:exec|execute|eval|run)["_]"#);
    run_type.is_match(text)
        || is_shell_line(text.trim_start())
        || is_run && is_program(text.trim_start())
}

/// The cell in a message that has no fields to show, on one line. None if there may be several.
pub(super) fn framed_cell(text: &str) -> Option<String> {
    let mut cells = regex!(r#""code"\s*:\s*("(?:[^"\\]|\\.)*")"#).captures_iter(text);
    // An escaped letter could spell a second `code`.
    let may_hide_another = text.contains(r"\u006");
    let only = cells
        .next()
        .filter(|_| !may_hide_another && cells.next().is_none())?;
    let cell: String = serde_json::from_str(&only[1]).ok()?;
    let lines: Vec<&str> = cell.lines().map(str::trim).collect();
    Some(lines.join(" ⏎ ").replace(is_deceptive, " "))
}

/// Whether the call's name or type, such as `execute_request`, asks for something to be run.
pub(super) fn asks_to_run(operation: &Operation) -> bool {
    let verb = regex!(r"(?:^|[:./_-])(?:exec|execute|eval|evaluate|run)(?:$|[A-Z:._-])");
    let is_type = |field: &&Field| {
        is_among(
            field.name.rsplit('.').next().unwrap_or_default(),
            &TYPE_KEYS,
        )
    };
    let types = operation.query_and_body().filter(is_type);
    let mut names = types
        .map(|field| field.value.as_str())
        .chain(operation.name.as_deref());
    names.any(|name| verb.is_match(name))
}

/// A terminal gets a line one key at a time, so any message may be part of a command.
pub(super) fn is_terminal_input(operation: &Operation) -> bool {
    if operation.method != MESSAGE_METHOD || is_keepalive(operation) {
        return false;
    }
    let mut segments = operation.path.split('/');
    segments.any(|segment| is_among(segment, &TERMINAL_SEGMENTS))
        || operation
            .body_fields()
            .iter()
            .take(2)
            .any(|field| field.value == "stdin")
}

fn is_shell_line(text: &str) -> bool {
    let line = regex!(
        r"^(?:#!/|/(?:usr/)?s?bin/[a-z]|sudo +[a-z-]|(?:rm|ls|cat|cp|mv|chmod|chown|kill|tar|dd|curl|wget|ssh|bash|sh|python3?|perl|node) +(?:--?[a-zA-Z0-9]|[/~]|\.\.?/|https?://)|(?:kubectl|systemctl|apt-get) +[a-z-])"
    );
    line.is_match(text)
}

/// A call, an assignment, an import or a notebook's escape to the shell.
fn is_program(text: &str) -> bool {
    regex!(
        r"[A-Za-z0-9_]\(|[A-Za-z0-9_\]] +[-+:]?= |(?m:^)(?:import |from [^ ]+ import |[!%]+[a-z]+ )"
    )
    .is_match(text)
}

/// The gate skips an uploaded file's content. The field's value is the file's name.
fn is_uploaded_dump(field: &Field) -> bool {
    regex!(r"(?i-u)import|restore").is_match(&field.key)
        && regex!(r"(?i-u)\.sql(?:\.[a-z0-9]+)?$").is_match(&field.value)
}
