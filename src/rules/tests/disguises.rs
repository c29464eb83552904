//! Padding, nesting, re-encoding or repeating a part never makes a request's tier milder.

use std::sync::LazyLock;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;

use crate::inspect::tests::{FORM, JSON, MULTIPART, fixed_seed, gzip, parts, rows, with_request};
use crate::inspect::{message, request};
use crate::model::{MESSAGE_METHOD, Tier};
use crate::policy::Policy;

/// Everything passes unless it is recognised, so whatever hides a name shows as a milder tier.
const RULES: &str = r#"rule = [
  { id = "rest", tier = "write", paths = "/**" },
  { id = "call", tier = "irreversible", operations = ["graphql:mutation:wipe", "rpc:wipe", "trpc:mutation:wipe", "message:wipe", "socketio:event:wipe", "aws:iam:DeleteUser"] },
  { id = "sql", tier = "irreversible", code = ["sql:delete", "sql:oversize"] },
  { id = "method", tier = "irreversible", methods = "DELETE" },
  { id = "action", tier = "irreversible", query = { action = "wipe" } },
  { id = "field", tier = "irreversible", paths = "/save", fields = { "**.status" = "live" } },
]"#;

static POLICY: LazyLock<Policy> = LazyLock::new(|| super::load(&[("rules.toml", RULES)]).unwrap());

/// The method, the URL less its scheme, the content type and the body. `DOC` is a GraphQL document.
const HELD: &str = r#"
    POST  | a.test/graphql             | JSON                | {"query":DOC}
    POST  | a.test/api                 | JSON                | {"query":DOC}
    POST  | a.test/api                 | JSON                | [{"query":"{a}"},{"query":DOC}]
    POST  | a.test/api                 | FORM                | query=DOC
    POST  | a.test/api                 | application/graphql | DOC
    GET   | a.test/api?query=DOC       |                     |
    WS    | a.test/live                | JSON                | {"type":"subscribe","payload":{"query":DOC}}
    POST  | a.test/api                 | JSON                | {"jsonrpc":"2.0","method":"wipe"}
    POST  | a.test/api                 | JSON                | {"id":1,"params":[],"method":"wipe"}
    WS    | a.test/live                | JSON                | {"jsonrpc":"2.0","method":"wipe"}
    WS    | a.test/live                | JSON                | {"type":"wipe"}
    WS    | a.test/socket.io/?EIO=4    | text/plain          | 42["wipe",{"a":1}]
    POST  | a.test/socket.io/?EIO=4    | text/plain          | 42["wipe",{"a":1}]
    POST  | a.test/trpc/a,wipe?batch=1 | JSON                | {"0":{"a":1}}
    POST  | a.test/batch               | JSON                | {"requests":[{"method":"DELETE","url":"/a"}]}
    POST  | iam.amazonaws.com/         | FORM                | Action=DeleteUser
    POST  | a.test/admin               | FORM                | action=wipe
    POST  | a.test/admin               | JSON                | {"action":"wipe"}
    POST  | a.test/db                  | FORM                | sql=DELETE+FROM+a
    POST  | a.test/db                  | JSON                | {"statement":"SELECT 1; DELETE FROM a"}
    WS    | a.test/db                  | JSON                | {"type":"run","sql":"DELETE FROM a"}
    POST  | a.test/save                | FORM                | status=live
    POST  | a.test/save                | JSON                | {"status":"live"}
    PATCH | a.test/save                | JSON                | [{"op":"add","path":"/status","value":"live"}]"#;

/// On both sides of each limit on depth.
const DEPTHS: &[usize] = &[1, 47, 55, 70];

const DOCUMENTS: &[fn(usize) -> String] = &[
    |_| "mutation { wipe }".to_owned(),
    |depth| format!("mutation {{ wipe {} }}", nest("{a", "", "}", depth)),
    |depth| format!("mutation {{ wipe(a: {}) }}", nest("[", "1", "]", depth)),
    |depth| format!("mutation {}", nest("{...", "{ wipe }", "}", depth)),
    |count| format!("mutation {{ {} wipe }}", "a ".repeat(count)),
    |_| r#""Tidies up" mutation($a: Int @b) { wipe(a: "\u{1F600}") }"#.to_owned(),
    |_| r#"mutation { wipe(a: "\ud800 \q") }"#.to_owned(),
    |_| "\u{1}mutation { wipe } }".to_owned(),
    |_| "mutation { wipe ...Stored }".to_owned(),
    |_| "#\r?\nmutation { wipe }".to_owned(),
];

fn nest(open: &str, inside: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + inside + &close.repeat(depth)
}

#[derive(Clone)]
struct Case {
    method: String,
    host: String,
    target: String,
    kind: String,
    codings: Vec<&'static str>,
    body: Vec<u8>,
}

/// Gives `None` if it does not apply. The number is a depth or a count.
type Disguise = fn(&mut Case, usize) -> Option<()>;

/// From the inside out, so that any subsequence composes.
const DISGUISES: &[Disguise] = &[
    |case, depth| case.add_member(&format!(r#""p":{}"#, nest("[", "", "]", depth))),
    |case, _| case.add_member(r#""msg":"\ud83d""#),
    |case, _| case.add_member(r#""p":NaN"#),
    |case, _| case.add_member(r#""p":1e999"#),
    |case, _| case.add_member("/* } */ p:'\"'"),
    |case, _| case.edit(JSON, |text| " \r\n".repeat(700) + text),
    |case, _| case.edit(JSON, |text| format!("{text}\n{text}")),
    |case, _| case.edit(JSON, |text| format!("{text}\u{1e}")),
    |case, depth| case.edit(FORM, |text| format!("p{}=1&{text}", "[a]".repeat(depth))),
    |case, _| case.edit(FORM, |text| format!("{text}&{text}")),
    |case, _| case.edit("text/plain", |text| format!("{text}\u{1e}bAQID")),
    in_upload,
    |case, _| case.edit_upload(|text| text.repeat(2)),
    |case, _| case.edit_upload(|text| text.replace("\r\n", "\n")),
    |case, _| {
        let text = str::from_utf8(&case.body)
            .ok()
            .filter(|_| case.kind == JSON)?;
        case.body = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        Some(())
    },
    |case, _| case.has_head().then(|| case.kind += "; charset=utf-7"),
    |case, _| case.has_head().then(|| case.kind += ", text/html"),
    compress,
    compress,
    in_batch,
    in_batch,
    compress,
];

impl Case {
    fn new([method, url, kind, body]: [&str; 4], document: &str) -> Self {
        let encoded: String = form_urlencoded::byte_serialize(document.as_bytes()).collect();
        let (host, target) = url.split_at(url.find('/').unwrap());
        let in_body = match kind {
            JSON => json!(document).to_string(),
            FORM => encoded.clone(),
            _ => document.to_owned(),
        };
        Self {
            method: method.into(),
            host: host.into(),
            target: target.replace("DOC", &encoded),
            kind: kind.into(),
            codings: Vec::new(),
            body: body.replace("DOC", &in_body).into(),
        }
    }

    fn tier(&self) -> Tier {
        let line = format!("{} {}{}", self.method, self.host, self.target);
        let codings = self.codings.join(", ");
        let headers = [
            ("content-type", &*self.kind),
            ("content-encoding", &codings),
        ];
        let inspection =
            with_request(
                &line,
                &headers,
                &Bytes::from(self.body.clone()),
                |sent| match sent.method {
                    MESSAGE_METHOD => message(sent, &self.body, str::from_utf8(&self.body).is_ok()),
                    _ => request(sent),
                },
            );
        POLICY.judge(&inspection).tier
    }

    fn shown(&self) -> String {
        let line = format!("{} {:.80}", self.method, self.target);
        let body = String::from_utf8_lossy(self.body.trim_ascii());
        format!("{line} {} {:?} {body:.300}", self.kind, self.codings)
    }

    /// Whether it has a body that headers describe.
    fn has_head(&self) -> bool {
        self.method != MESSAGE_METHOD && !self.body.is_empty()
    }

    fn edit(&mut self, kind: &str, edit: impl Fn(&str) -> String) -> Option<()> {
        let text = str::from_utf8(&self.body)
            .ok()
            .filter(|_| self.kind == kind)?;
        self.body = edit(text).into();
        Some(())
    }

    fn edit_upload(&mut self, edit: impl Fn(&str) -> String) -> Option<()> {
        in_upload(self, 0);
        self.edit(MULTIPART, edit)
    }

    fn add_member(&mut self, member: &str) -> Option<()> {
        let edit = |text: &str| text.replacen('{', &format!("{{{member},"), 1);
        self.edit(JSON, edit)
            .or_else(|| self.edit("text/plain", edit))
    }
}

fn in_upload(case: &mut Case, _: usize) -> Option<()> {
    let text = str::from_utf8(&case.body)
        .ok()
        .filter(|_| case.has_head())?;
    let head = match &*case.target {
        _ if case.kind != JSON || case.method != "POST" => return None,
        "/save" => "name=data; filename=a.json\r\nContent-Type: application/json",
        _ if text.contains("query") => "name=operations",
        _ => return None,
    };
    case.body = parts(&[(head, text)]).into();
    case.kind = MULTIPART.into();
    Some(())
}

fn compress(case: &mut Case, _: usize) -> Option<()> {
    case.has_head().then(|| {
        case.body = gzip(&case.body);
        case.codings.push("gzip");
    })
}

fn in_batch(case: &mut Case, _: usize) -> Option<()> {
    let Case {
        method,
        target,
        kind,
        ..
    } = &*case;
    // No server takes these in a batch.
    let is_apart =
        method == MESSAGE_METHOD || target.contains("socket.io") || case.host != "a.test";
    // A part ends before its last line break, and compressed bytes may look like one.
    if is_apart || !case.codings.is_empty() {
        return None;
    }
    let edge = format!("cut{}.", case.body.len());
    let head = format!("--{edge}\r\n\r\n{method} {target}\r\nContent-Type: {kind}\r\n\r\n");
    let tail = format!("\r\n--{edge}--\r\n");
    case.body = [head.as_bytes(), &case.body, tail.as_bytes()].concat();
    case.kind = format!("multipart/mixed; boundary={edge}");
    case.method = "POST".into();
    case.target = "/batch".into();
    Some(())
}

fn plain_cases() -> impl Iterator<Item = Case> {
    rows(HELD).map(|held| Case::new(held, &DOCUMENTS[0](0)))
}

#[test]
fn every_plain_case_is_held_and_its_harmless_twin_passes() {
    for case in plain_cases() {
        assert_eq!(case.tier(), Tier::Irreversible, "{}", case.shown());
        let tame = |text: &str| {
            let words = ["wipe", "DELETE", "Delete", "live"];
            (words.iter()).fold(text.to_owned(), |text, word| text.replace(word, "Get"))
        };
        let twin = Case {
            target: tame(&case.target),
            body: tame(str::from_utf8(&case.body).unwrap()).into(),
            ..case
        };
        assert_eq!(twin.tier(), Tier::Write, "{}", twin.shown());
    }
}

#[test]
fn no_one_disguise_makes_a_tier_milder() {
    let mut milder = Vec::new();
    for (number, disguise) in DISGUISES.iter().enumerate() {
        let disguised: Vec<_> = plain_cases()
            .filter_map(|mut case| disguise(&mut case, 70).map(|()| case))
            .collect();
        assert!(!disguised.is_empty(), "disguise {number} fits no case");
        let passed = disguised.iter().filter(|case| !case.tier().stops());
        milder.extend(passed.map(Case::shown));
    }
    assert!(milder.is_empty(), "{}", milder.join("\n"));
}

#[test]
fn padding_past_a_limit_on_size_makes_no_tier_milder() {
    let padding = " ".repeat(1030 << 10);
    for held in rows::<4>(HELD).filter(|held| held.concat().contains("DOC")) {
        let case = Case::new(held, &format!("mutation {{ wipe }}{padding}"));
        assert_eq!(case.tier(), Tier::Block, "{}", case.shown());
    }
    for filler in [
        format!("\"{padding}\""),
        format!("[{}0]", "0,".repeat(100_000)),
    ] {
        let body = format!(r#"{{"p":{filler},"status":"live"}}"#);
        let mut case = Case::new(["POST", "a.test/save", JSON, &body], "");
        assert!(case.tier().stops(), "{}", case.shown());
        in_upload(&mut case, 0).unwrap();
        assert!(case.tier().stops(), "{}", case.shown());
        case.target = "/files".into();
        assert_eq!(case.tier(), Tier::Write, "{}", case.shown());
    }
}

proptest! {
    #![proptest_config(fixed_seed(2, 1500))]

    #[test]
    fn no_mix_of_disguises_makes_a_tier_milder(
        held in select(Vec::from_iter(rows::<4>(HELD))),
        document in select(DOCUMENTS),
        disguises in subsequence(DISGUISES, 0..6),
        depth in select(DEPTHS),
    ) {
        let mut case = Case::new(held, &document(depth));
        for disguise in disguises {
            disguise(&mut case, depth);
        }
        prop_assert!(case.tier().stops(), "{}", case.shown());
    }
}
