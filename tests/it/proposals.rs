//! A proposed rule covers other records, and no other action.

use serde_json::{Value, json};

use crate::rules::rules;
use crate::support::{Call, Gate, Origin};

struct Scene {
    site: Origin,
    gate: Gate,
}

impl Scene {
    async fn start() -> Self {
        Self {
            site: Origin::plain().await,
            gate: Gate::with().args(&["--ask"]).start().await,
        }
    }

    async fn visit(&self, path: &str, html: &str) {
        let headers = [("content-type", "text/html")];
        self.site.answers(path, 200, &headers, html.as_bytes());
        let page = self.gate.client().get(self.site.url(path)).send().await;
        page.assert_passed();
    }

    async fn visit_links(&self, paths: &[&str]) {
        let link = |path: &&str| format!("<a href='{path}'>link</a>");
        self.visit("/", &String::from_iter(paths.iter().map(link)))
            .await;
    }

    fn post(&self, target: &str, form: &str) -> Call {
        self.gate.client().post(self.site.url(target)).form(form)
    }

    /// Answers the question about `call`, and returns the rule that was offered.
    async fn teach(&self, call: Call, tier: &str) -> String {
        let sent = call.start();
        let id = self.gate.hold().await;
        let proposal = self.gate.show(&id).await["proposal"].clone();
        let approved = self.gate.cli(&["approve", &id, "--always", tier]).await;
        assert_eq!(approved.code, 0, "{approved:?} {proposal}");
        sent.answer().await;
        proposal["rule"].as_str().unwrap().to_owned()
    }

    async fn passes(&self, call: Call) {
        let before = self.site.received().len();
        call.send().await.assert_passed();
        assert_eq!(self.site.received().len(), before + 1);
    }

    /// Denies the request, and returns what its card proposed.
    async fn waits(&self, call: Call) -> Value {
        let before = self.site.received().len();
        let sent = call.start();
        let id = self.gate.hold().await;
        let proposal = self.gate.show(&id).await["proposal"].clone();
        self.gate.deny(&id).await;
        sent.answer().await;
        assert_eq!(self.site.received().len(), before);
        proposal
    }
}

#[tokio::test]
async fn sibling_links_let_a_rule_cover_other_slugs() {
    let scene = Scene::start().await;
    let links = ["/op/alpha", "/op/beta/issues", "/kim/gamma", "/explore"];
    scene.visit_links(&links).await;
    let remark = |path| scene.post(path, "text=hello");
    let rule = scene
        .teach(remark("/op/alpha/issues/1/remarks"), "write")
        .await;
    assert!(rule.contains(r#""/*/*/issues/*/remarks""#), "{rule}");

    scene.passes(remark("/lee/delta/issues/27/remarks")).await;
    scene.waits(remark("/op/alpha/pulls/1/remarks")).await;
    scene.waits(remark("/op/alpha/issues/1/frobnicate")).await;
    scene.waits(remark("/admin/users/issues/1/remarks")).await;
}

#[tokio::test]
async fn a_wildcard_never_stands_for_a_verb() {
    let scene = Scene::start().await;
    let links = [
        "/recipes/soup/history",
        "/recipes/stew",
        "/recipes/soup/zap",
        "/recipes/soup/zip",
    ];
    scene.visit_links(&links).await;
    let send = |path| scene.post(path, "text=a");
    scene.teach(send("/recipes/soup"), "write").await;
    scene.teach(send("/recipes/soup/zap"), "write").await;
    scene.teach(send("/rows/7"), "write").await;

    for path in ["/recipes/green-salad", "/recipes/stew/zap", "/rows/8"] {
        scene.passes(send(path)).await;
    }
    for path in [
        "/recipes/close",
        "/recipes/mark-all",
        "/recipes/cl%6Fse",
        "/recipes/stew%2Fzip",
        "/recipes/stew:zip",
        "/recipes/soup/zip",
        "/rows/frobnicate",
    ] {
        scene.waits(send(path)).await;
    }
}

#[tokio::test]
async fn a_rule_is_pinned_to_its_selector_and_its_fields() {
    let scene = Scene::start().await;
    let taught = scene.post("/index.php?a=peek&id=4", "do=rows&row-0-text=x");
    scene.teach(taught, "read").await;

    let more_rows = "do=rows&row-0-text=y&row-12-text=z";
    scene
        .passes(scene.post("/index.php?a=peek&id=5", more_rows))
        .await;
    for (query, form) in [
        ("a=poke&id=4", "do=rows&row-0-text=x"),
        ("a=peek&id=4", "do=zap&row-0-text=x"),
        ("a=peek&id=4", "do=rows&do=zap&row-0-text=x"),
        ("a=peek&id=4", "row-0-text=x"),
        ("a=peek&id=4", "do=rows&row-0-text=x&zap=1"),
        ("a=peek&id=4", "do=rows&row-zap-text=x"),
    ] {
        scene
            .waits(scene.post(&format!("/index.php?{query}"), form))
            .await;
    }
}

#[tokio::test]
async fn a_rule_keeps_the_button_and_allows_the_forms_other_checkboxes() {
    let scene = Scene::start().await;
    let form = "<form method=post action=/notes/1><input name=text>\
        <input type=checkbox name=minor><input type=checkbox name=also_purge>\
        <button name=peek value=1>Peek</button><button name=keep value=1>Keep</button></form>";
    scene.visit("/notes/1/form", form).await;
    scene
        .teach(scene.post("/notes/1", "text=a&peek=1"), "read")
        .await;

    scene
        .passes(scene.post("/notes/2", "text=b&minor=on&peek=1"))
        .await;
    for form in [
        "text=b&keep=1",
        "text=b",
        "text=b&peek=1&keep=1",
        "text=b&peek=1&also_purge=on",
    ] {
        scene.waits(scene.post("/notes/2", form)).await;
    }
}

#[tokio::test]
async fn a_rule_taught_with_no_fields_passes_none() {
    let scene = Scene::start().await;
    scene.teach(scene.post("/rows/1/nudge", ""), "write").await;
    scene.passes(scene.post("/rows/2/nudge", "")).await;
    scene.waits(scene.post("/rows/2/nudge", "hard=1")).await;
    scene.waits(scene.post("/rows/2/nudge?hard=1", "")).await;
}

#[tokio::test]
async fn a_rule_for_xml_is_pinned_to_its_root_and_its_query() {
    let scene = Scene::start().await;
    let send = |target, body: &'static str| {
        let call = scene.gate.client().post(scene.site.url(target));
        call.header("content-type", "text/xml").body(body)
    };
    let note = "<note><text>a</text></note>";
    scene.teach(send("/feeds/1", note), "write").await;
    scene
        .passes(send("/feeds/2", "<note><text>b</text></note>"))
        .await;
    scene.waits(send("/feeds/2", "<zap/>")).await;
    scene.waits(send("/feeds/2?zap=1", note)).await;
}

#[tokio::test]
async fn a_rule_quotes_no_secret_and_no_persons_words() {
    let scene = Scene::start().await;
    let target = "/people/ann%40example.com/jot?token=s3cr3t-in-query&q=zebra";
    let form = "text=zebra&password=s3cr3t-in-body&seen%5Bann%40example.com%5D=1";
    let proposal = scene.waits(scene.post(target, form)).await;
    let rule = proposal["rule"].as_str().unwrap();
    assert!(rule.contains("/people/*/jot"), "{rule}");
    for private in ["s3cr3t", "zebra", "example.com"] {
        assert!(!proposal.to_string().contains(private), "{proposal}");
    }
}

#[tokio::test]
async fn a_write_with_a_sensitive_field_needs_its_form() {
    let scene = Scene::start().await;
    let form = "<form method=post action=/people/1><input name=nick value=a>\
        <input name=email value=a@example.com></form>";
    scene.visit("/people/1/form", form).await;
    let fields = "nick=b&email=a%40example.com";
    scene.teach(scene.post("/people/1", fields), "write").await;
    scene.waits(scene.post("/people/2", fields)).await;
    scene
        .visit("/people/2/form", &form.replace("/1", "/2"))
        .await;
    scene.passes(scene.post("/people/2", fields)).await;
}

#[tokio::test]
async fn code_cannot_be_taught_and_a_taught_rule_does_not_pass_it() {
    let scene = Scene::start().await;
    let call = |script| {
        let client = scene.gate.client();
        client
            .post(scene.site.url("/cells"))
            .json(json!({ "script": script }))
    };
    scene.teach(call(""), "write").await;
    let proposal = scene.waits(call("cat notes.txt | wc -l")).await;
    assert_eq!(proposal["rule"], Value::Null, "{proposal}");
    assert_eq!(proposal["tiers"], json!([]));
}

#[tokio::test]
async fn a_confirmation_page_is_taught_for_its_shape_alone() {
    let scene = Scene::start().await;
    let page = b"<form method=post><button>Yes</button></form>";
    let html = [("content-type", "text/html")];
    scene.site.answers("/pages/1/delete", 200, &html, page);
    let open = |target| scene.gate.client().get(scene.site.url(target));
    let rule = scene.teach(open("/pages/1/delete?sure=0"), "read").await;
    assert!(rule.contains("overrides"), "{rule}");

    scene.site.answers("/pages/2/delete", 200, &html, page);
    scene.passes(open("/pages/2/delete?sure=0")).await;
    scene.waits(open("/pages/2/delete?sure=1")).await;
    scene.waits(open("/pages/2/delete?sure=0&now=1")).await;
    scene.waits(open("/pages/all/delete?sure=0")).await;
    scene.waits(scene.post("/pages/2/delete?sure=0", "")).await;
    let by_method = scene.post("/pages/2/delete", "_method=delete");
    assert_eq!(scene.waits(by_method).await, Value::Null);
}

fn classify(draft: &str, method: &str, url: &str) -> Value {
    let args = ["explain", "--json", "--rules", "a.toml", method, url];
    rules(&args, &[("a.toml", draft)]).json()["tier"].clone()
}

#[test]
fn a_draft_takes_slugs_from_a_hars_pages_and_skips_odd_entries() {
    let request =
        |method, path| json!({ "method": method, "url": format!("https://a.test{path}") });
    let links = "<a href=/boards/north>N</a><a href=/boards/south>S</a>";
    let mut request_line = request("POST", "/one");
    request_line["headers"] = json!([{ "name": "POST /one?k=s3cr3t HTTP/1.1", "value": "x" }]);
    let mut object_value = request("POST", "/two");
    object_value["postData"] = json!({ "params": [{ "name": "a", "value": { "b": 1 } }] });
    let har = json!({ "log": { "entries": [
        { "request": request("GET", "/"), "response": { "content": { "mimeType": "text/html", "text": links } } },
        { "request": request_line },
        { "request": object_value },
        { "request": request("POST", "/boards/north/reorder") },
        { "request": request("POST", "/x/analytics/collect") },
    ] } });
    let drafted = rules(&["suggest", "--har", "-"], &[("stdin", &har.to_string())]);
    for warning in ["skipped entry 2", "skipped entry 3"] {
        assert!(drafted.stderr.contains(warning), "{drafted:?}");
    }
    assert!(!drafted.stderr.contains("s3cr3t"), "{drafted:?}");
    let draft = drafted.ok();
    for (path, tier) in [
        ("/boards/west/reorder", "write"),
        ("/boards/close/reorder", "block"),
        ("/x/analytics/collect", "drop"),
    ] {
        let url = format!("https://a.test{path}");
        assert_eq!(classify(&draft, "POST", &url), tier, "{path}\n{draft}");
    }
}

#[test]
fn an_import_takes_huge_integers_and_holds_gets_that_act() {
    let document = "\
openapi: 3.0.0
servers: [{url: 'https://a.test/api'}]
x-limits: {least: -9223372036854776000, most: 99999999999999999999}
paths:
  /auth.revoke: {get: {operationId: auth_revoke, responses: {200: {}}}}
  /views.update: {get: {operationId: views_update}}
  /leave: {get: {description: Removes the caller from the team.}}
  /auth.test: {get: {operationId: auth_test, description: Checks the token.}}
  /releases/latest: {get: {operationId: repos/get-latest-release}}
";
    let draft = rules(&["import", "a.yaml"], &[("a.yaml", document)]).ok();
    for (path, tier) in [
        ("auth.revoke", "irreversible"),
        ("views.update", "irreversible"),
        ("leave", "irreversible"),
        ("auth.test", "read"),
        ("releases/latest", "read"),
    ] {
        let url = format!("https://a.test/api/{path}");
        assert_eq!(classify(&draft, "GET", &url), tier, "{path}\n{draft}");
    }
}

#[test]
fn a_curl_command_may_have_comments_and_common_options() {
    let pasted = "# Remove a row\n$ curl -4 -c jar --max-redirs 3 --oauth2-bearer t \\\n  \
        --url-query 'action=delete' -X POST https://a.test/rows # careful";
    let explained = rules(&["explain", "--json"], &[("stdin", pasted)]).json();
    assert_eq!(explained["tier"], "irreversible");
}

#[test]
fn wildcards_must_fit_the_path_of_a_passing_rule() {
    for (keys, cause) in [
        ("tier = 'write'\npaths = '/a/*/*'", "does not fit this path"),
        ("tier = 'write'\npaths = '/a/**'", "does not fit this path"),
        ("tier = 'write'", "passing rules that have `paths`"),
        (
            "tier = 'block'\npaths = '/a/*'",
            "passing rules that have `paths`",
        ),
    ] {
        let text = format!("[[rule]]\nid = 'a'\nwildcards = 'id'\n{keys}");
        let checked = rules(&["check", "a.toml"], &[("a.toml", &text)]);
        assert!(
            checked.code != 0 && checked.stderr.contains(cause),
            "{checked:?}"
        );
    }
}

#[tokio::test]
async fn a_rule_for_xml_is_pinned_to_its_selector_and_its_elements() {
    let scene = Scene::start().await;
    let post = |inside: &str| {
        let call = scene.gate.client().post(scene.site.url("/service"));
        let body = format!("<request>{inside}</request>");
        call.header("content-type", "text/xml").body(body)
    };
    scene.teach(post("<op>look</op><q>a</q>"), "read").await;
    scene.passes(post("<op>look</op><q>b</q>")).await;
    scene.waits(post("<op>zap</op><q>a</q>")).await;
    scene.waits(post("<op>look</op><zap/>")).await;

    for (inside, shows_fields) in [
        ("<op>zap</op><password>hunter2</password>", true),
        ("<op>zap</op><param name='password'>hunter2</param>", false),
    ] {
        let sent = post(inside).start();
        let id = scene.gate.hold().await;
        let card = scene.gate.show(&id).await;
        let fields = card["operations"][0]["fields"].to_string();
        assert_eq!(fields.contains("zap"), shows_fields, "{card}");
        assert!(!card.to_string().contains("hunter2"), "{card}");
        scene.gate.deny(&id).await;
        sent.answer().await;
    }
    assert_eq!(scene.site.received().len(), 2);
}

#[tokio::test]
async fn a_word_in_a_records_name_can_be_set_aside_for_that_name_alone() {
    let scene = Scene::start().await;
    let links = ["/op/alpha", "/op/delete-me/issues", "/kim/gamma"];
    scene.visit_links(&links).await;
    let send = |path| scene.post(path, "text=a");
    for path in ["/op/delete-me/issues/1/remarks", "/locks/1/release"] {
        scene.teach(send(path), "write").await;
    }
    scene.passes(send("/op/delete-me/issues/2/remarks")).await;
    scene.passes(send("/locks/2/release")).await;
    scene.waits(send("/kim/delete-me/issues/2/remarks")).await;
    for path in [
        "/op/delete-me/issues/2/delete",
        "/op/alpha/delete-issue/2",
        "/admin/bulk-delete/issues",
        "/apps/2/release",
    ] {
        let tiers = &scene.waits(send(path)).await["tiers"];
        assert!(!tiers.to_string().contains("write"), "{path}");
    }
}

#[tokio::test]
async fn only_the_card_of_a_stop_can_set_it_aside() {
    let scene = Scene::start().await;
    for (number, state) in [(1, ""), (2, ""), (3, "checked")] {
        let page = format!(
            "<form method=post action=/cards/{number}/remarks><input name=text>
            <input type=hidden name=private value=0>
            <input type=checkbox name=private value=1 {state}><button>Save</button>"
        );
        scene.visit(&format!("/cards/{number}"), &page).await;
    }
    let remark = |number| scene.post(&format!("/cards/{number}/remarks"), "text=a&private=0");
    let question = scene.teach(remark(1), "write").await;
    let saved = std::fs::read_to_string(scene.gate.state().join("taught.toml")).unwrap();
    assert!(!(question + &saved).contains("overrides"), "{saved}");
    // It is now a write, which its field stops.
    let exception = scene.teach(remark(2), "write").await;
    assert!(exception.contains("web/save-ends-draft"), "{exception}");
    scene.passes(remark(1)).await;
    // One was private, and the other's form was never served.
    scene.waits(remark(3)).await;
    scene.waits(remark(4)).await;
}

#[tokio::test]
async fn a_name_at_the_end_of_a_post_needs_its_form_or_stays_literal() {
    let scene = Scene::start().await;
    let page = |name| {
        format!(
            "<a href=/recipes/{name}/history>History</a><a href=/recipes/pie>Pie</a>
            <form method=post action=/recipes/{name}><input name=text><button>Save</button>"
        )
    };
    for name in ["soup", "stew"] {
        let path = format!("/recipes/{name}/edit");
        scene.visit(&path, &page(name)).await;
    }
    for form in ["", "text=a"] {
        let taught = scene.post("/recipes/soup", form);
        scene.teach(taught, "write").await;
        scene.waits(scene.post("/recipes/frobnicate", form)).await;
    }
    scene.passes(scene.post("/recipes/stew", "text=a")).await;
}

#[tokio::test]
async fn a_preview_button_makes_a_read_only_if_the_form_has_it() {
    let scene = Scene::start().await;
    for (path, name, label) in [
        ("/topics/1", "preview", "Preview"),
        ("/topics/2", "go", "Preview"),
        ("/topics/4", "preview", "Save and preview"),
    ] {
        let page = format!(
            "<form method=post><input name=text><button name={name} value=Preview>{label}</button>"
        );
        scene.visit(path, &page).await;
    }
    let preview = |path| scene.post(path, "text=a&preview=Preview");
    scene.passes(preview("/topics/1")).await;
    scene.waits(preview("/topics/2")).await;
    scene.waits(preview("/topics/3")).await;
    scene.waits(preview("/topics/4")).await;
    let promotes = scene.post("/topics/1", "text=a&preview=Preview&role=admin");
    scene.waits(promotes).await;
}

#[tokio::test]
async fn a_rule_for_a_dry_run_does_not_pass_the_real_one() {
    let scene = Scene::start().await;
    let send = |target| scene.post(target, "text=a");
    scene.teach(send("/jobs/1?dry_run=1"), "read").await;
    scene.passes(send("/jobs/2?dry_run=1")).await;
    scene.waits(send("/jobs/2?dry_run=0")).await;
}

#[tokio::test]
async fn a_rule_for_a_trial_by_another_name_does_not_pass_the_real_one() {
    let scene = Scene::start().await;
    let nested = |flag| json!({"job": {"options": {"dry_run": flag}}});
    for (path, trial, real) in [
        ("/a/1", json!({"commit": false}), json!({"commit": true})),
        ("/b/1", json!({"confirm": 0}), json!({"confirm": 1})),
        ("/c/1", json!({"test": 1}), json!({"test": 0})),
        ("/d/1", nested(true), nested(false)),
    ] {
        let send = |body| scene.gate.client().post(scene.site.url(path)).json(body);
        scene.teach(send(trial.clone()), "read").await;
        scene.passes(send(trial.clone())).await;
        scene.waits(send(real)).await;
    }
}

#[tokio::test]
async fn a_delete_after_an_id_is_not_taken_for_a_name() {
    let scene = Scene::start().await;
    let delete = scene.post("/repos/7/delete-branch/main", "a=1");
    let tiers = scene.waits(delete).await["tiers"].to_string();
    assert!(!tiers.contains("write"), "{tiers}");
}
