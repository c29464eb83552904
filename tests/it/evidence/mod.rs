//! How pages are read: the control, target and changes that a card gets from each kind of markup.

use std::collections::HashMap;
use std::io::Write;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::{Gate, Origin};

const HTML: (&str, &str) = ("content-type", "text/html");

#[derive(Deserialize)]
struct Case {
    name: String,
    /// Each is a URL and what it serves.
    pages: Vec<(String, String)>,
    request: String,
    title: Option<String>,
    #[serde(default)]
    evidence: Map<String, Value>,
}

/// It asks about everything but a GET, so every request has a card.
async fn asking_gate() -> Gate {
    let rules = r#"rule = [{ id = "look", tier = "read", methods = ["GET"] }]"#;
    Gate::with().rules(rules).args(&["--ask"]).start().await
}

async fn load(gate: &Gate, site: &Origin, target: &str, headers: &[(&str, &str)], body: &[u8]) {
    let path = target.split('?').next().unwrap();
    site.answers(path, 200, headers, body);
    let call = gate.client().get(site.url(target));
    let call = call.header("x-requested-with", "XMLHttpRequest");
    call.header("sec-fetch-dest", "empty")
        .send()
        .await
        .assert_passed();
}

/// Makes a request given as `METHOD TARGET BODY`, refuses it, and returns its card.
async fn card(gate: &Gate, site: &Origin, request: &str) -> Value {
    let mut parts = request.splitn(3, ' ');
    let method = parts.next().unwrap();
    let call = gate
        .client()
        .request(method, site.url(parts.next().unwrap()));
    let held = match parts.next() {
        Some(json) if json.starts_with('{') => call.json(json.parse().unwrap()).start(),
        Some(form) => call.form(form).start(),
        None => call.start(),
    };
    let hold = gate.hold().await;
    let card = gate.show(&hold).await;
    gate.deny(&hold).await;
    held.answer().await.assert_stopped(403, "denied");
    assert!(site.received().iter().all(|it| it.method == "GET"));
    card
}

fn title_from_page(card: &Value) -> Option<&str> {
    card["summary"]
        .as_str()
        .filter(|_| card["summary_from"] == "page")
}

async fn check(group: &str) {
    let groups: HashMap<String, Vec<Case>> = toml::from_str(include_str!("cases.toml")).unwrap();
    let gate = asking_gate().await;
    // They stay open, so that no case gets the port, and so the pages, of an earlier one.
    let mut sites = Vec::new();
    for case in &groups[group] {
        let site = Origin::plain().await;
        for (target, body) in &case.pages {
            let media = match body.as_bytes()[0] {
                b'{' | b'[' => "application/json",
                b'$' => "text/javascript",
                _ => "text/html",
            };
            load(
                &gate,
                &site,
                target,
                &[("content-type", media)],
                body.as_bytes(),
            )
            .await;
        }
        let card = card(&gate, &site, &case.request).await;
        assert_eq!(
            title_from_page(&card),
            case.title.as_deref(),
            "{}",
            case.name
        );
        for (key, expected) in &case.evidence {
            assert_eq!(&card["evidence"][key], expected, "{}: {key}", case.name);
        }
        sites.push(site);
    }
}

#[tokio::test]
async fn a_card_names_the_control_that_makes_the_request() {
    check("controls").await;
}

#[tokio::test]
async fn a_card_names_the_records_that_the_request_identifies() {
    check("targets").await;
}

#[tokio::test]
async fn a_card_shows_what_changes_under_its_label() {
    check("changes").await;
}

#[tokio::test]
async fn a_card_leaves_out_what_the_pages_do_not_show() {
    check("guesses").await;
}

#[tokio::test]
async fn a_compressed_page_is_read_in_its_own_charset() {
    let gate = asking_gate().await;
    let site = Origin::plain().await;
    let page =
        "<meta charset=shift_jis><h1>請求書</h1><form method=post><button>削除</button></form>";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&encoding_rs::SHIFT_JIS.encode(page).0)
        .unwrap();
    let headers = [HTML, ("content-encoding", "gzip")];
    load(&gate, &site, "/bill", &headers, &gzip.finish().unwrap()).await;
    let card = card(&gate, &site, "POST /bill").await;
    assert_eq!(title_from_page(&card), Some("削除 (on “請求書”)"));
}

#[tokio::test]
async fn a_page_is_read_only_up_to_where_it_passes_a_limit() {
    let gate = asking_gate().await;
    let site = Origin::plain().await;
    let attributes: String = (0..500).map(|number| format!(" a{number}")).collect();
    let excesses = [
        "<div>".repeat(100_000),
        format!("<b{attributes}>{}", "<p>x".repeat(100_000)),
    ];
    for excess in excesses {
        let page = format!(
            "<form method=post action=/early><button>Early</button></form>{excess}
            <form method=post action=/late><button>Late</button></form>"
        );
        load(&gate, &site, "/page", &[HTML], page.as_bytes()).await;
        let early = card(&gate, &site, "POST /early").await;
        assert_eq!(early["evidence"]["control"], "Early");
        assert_eq!(
            title_from_page(&card(&gate, &site, "POST /late").await),
            None
        );
    }
}

#[tokio::test]
async fn a_pages_words_cannot_break_a_line_reorder_it_or_fill_the_card() {
    let gate = asking_gate().await;
    let site = Origin::plain().await;
    let label = format!("Wipe\u{1b}\n\u{202e}all {}", "and more ".repeat(1000));
    let page = format!("<form method=post><button>{label}</button></form>");
    load(&gate, &site, "/page", &[HTML], page.as_bytes()).await;
    let card = card(&gate, &site, "POST /page").await;
    let title = title_from_page(&card).unwrap();
    assert!(
        title.starts_with("Wipe all and more") && title.len() < 200,
        "{title}"
    );
}
