//! The gate reads the pages that it has relayed: they name a card's action and target, and they
//! hold a save that is more than it seems.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Call, Client, Gate, Origin, Signal, eventually};

const HTML: (&str, &str) = ("content-type", "text/html; charset=utf-8");
const EDIT: &str = "/admin/users/3/edit";
const AS_SERVED: &str =
    "full_name=Bob&email=bob%40example.org&role=2&unit_price=10&visibility=team&active=on";

fn user_page(email: &str) -> String {
    format!(
        r#"<title>Edit user bob</title><h1>Edit user bob</h1>
        <form method=post action="{EDIT}">
          <label>Full name <input name=full_name value=Bob></label>
          <label>Email <input name=email value="{email}"></label>
          <label for=r>Role</label>
          <select id=r name=role><option value=1>Manager<option value=2 selected>Reporter</select>
          <label>Hourly price <input name=unit_price value=10></label>
          <label for=v>Visibility</label>
          <select id=v name=visibility><option selected>team<option>everyone</select>
          <label><input type=checkbox name=active checked> Account is active</label>
          <label><input type=checkbox name=prohibit> Disable Sign-In</label>
          <button>Save</button>
        </form>"#
    )
}

fn button_page(action: &str, label: &str) -> String {
    format!(
        r#"<title>Quarterly plan</title><h1>Quarterly plan</h1>
        <form method=post action="{action}"><button>{label}</button></form>"#
    )
}

/// Every POST is a write, by a rule that also has these `keys`.
fn rules(keys: &str) -> String {
    format!(
        r#"rule = [
          {{ id = "look", tier = "read", methods = ["GET"] }},
          {{ id = "save", tier = "write", methods = ["POST", "PATCH"]{keys} }},
        ]"#
    )
}

/// A site with a user's form, behind a gate.
struct Scene {
    site: Origin,
    gate: Gate,
}

impl Scene {
    async fn new() -> Self {
        Self::with_keys("").await
    }

    async fn with_keys(keys: &str) -> Self {
        Self::behind(Gate::with().rules(&rules(keys)).start().await).await
    }

    async fn behind(gate: Gate) -> Self {
        let site = Origin::tls().await;
        let scene = Self { site, gate };
        scene.serve(EDIT, &user_page("bob@example.org"));
        scene
    }

    fn serve(&self, path: &str, html: &str) {
        self.site.answers(path, 200, &[HTML], html.as_bytes());
    }

    async fn open(&self, target: &str) {
        self.open_with(&self.gate.client(), target).await;
    }

    async fn open_with(&self, client: &Client, target: &str) {
        let page = client.get(self.site.url(target)).navigation();
        page.send().await.assert_passed();
    }

    fn submit(&self, path: &str, form: &str) -> Call {
        self.gate.client().post(self.site.url(path)).form(form)
    }

    fn writes(&self) -> usize {
        let received = self.site.received();
        received.iter().filter(|it| it.method != "GET").count()
    }

    /// Expects a hold, refuses it, and gives its card.
    async fn refuse(&self, call: Call) -> Value {
        let writes_before = self.writes();
        let held = call.start();
        let hold = self.gate.hold().await;
        let card = self.gate.show(&hold).await;
        self.gate.deny(&hold).await;
        held.answer().await.assert_stopped(403, "denied");
        assert_eq!(self.writes(), writes_before);
        card
    }
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in {text}");
    }
}

fn title(card: &Value) -> &str {
    card["summary"].as_str().unwrap_or_default()
}

#[tokio::test]
async fn a_save_that_changes_sign_in_email_rights_money_or_visibility_is_held() {
    let scene = Scene::new().await;
    scene.open(EDIT).await;
    let changes = [
        ("active=on", "active=on&prohibit=on", "Disable Sign-In"),
        ("&active=on", "", "Account is active"),
        ("bob%40", "eve%40", "Email"),
        ("role=2", "role=1", "Manager"),
        ("price=10", "price=0", "Hourly price"),
        ("=team", "=everyone", "Visibility"),
        ("role=2", "role=2&is_admin=1", "is_admin"),
    ];
    for (served, sent, label) in changes {
        let form = AS_SERVED.replace(served, sent);
        let card = scene.refuse(scene.submit(EDIT, &form)).await;
        assert_eq!(card["rule"], "page/change", "{form}");
        assert_has(title(&card), &["bob", label]);
    }
    let padded = scene.submit(EDIT, "email=eve%40example.org&a=1&b=2&c=3");
    assert_eq!(scene.refuse(padded).await["rule"], "page/change");
    let ordinary = AS_SERVED.replace("=Bob", "=Robert");
    scene.submit(EDIT, &ordinary).send().await.assert_passed();
    assert_eq!(scene.writes(), 1);
}

#[tokio::test]
async fn the_default_rules_hold_a_change_of_email_and_pass_a_change_of_name() {
    let scene = Scene::behind(Gate::start().await).await;
    let page = format!(
        r#"<h1>Edit user bob</h1><form method=post action="{EDIT}"><input name=full_name value=Bob>
        <input name=email value=bob@example.org><button>Save</button></form>"#
    );
    scene.serve(EDIT, &page);
    scene.open(EDIT).await;
    let email = scene.submit(EDIT, "full_name=Bob&email=eve%40example.org");
    assert_eq!(scene.refuse(email).await["rule"], "page/change");
    let name = scene.submit(EDIT, "full_name=Robert&email=bob%40example.org");
    name.send().await.assert_passed();
    assert_eq!(scene.writes(), 1);
}

#[tokio::test]
async fn once_taught_a_boxs_hidden_twin_is_held_only_when_it_makes_a_record_public() {
    let scene = Scene::behind(Gate::start().await).await;
    for (path, state) in [("/issues/1/edit", ""), ("/issues/2/edit", "checked")] {
        let page = format!(
            r#"<form method=post action="{path}"><input name="issue[notes]">
            <input type=hidden name=_method value=patch>
            <input type=hidden name="issue[is_private]" value=0>
            <input type=checkbox name="issue[is_private]" value=1 {state}><button>Save</button>"#
        );
        scene.serve(path, &page);
        scene.open(path).await;
    }
    let form = "_method=patch&issue[notes]=Again&issue[is_private]=0";
    let first = scene.submit("/issues/1/edit", form).start();
    let hold = scene.gate.hold().await;
    let approve = ["approve", &hold, "--always", "write"];
    scene.gate.cli(&approve).await.ok();
    first.answer().await.assert_passed();
    let comment = scene.submit("/issues/1/edit", form);
    comment.send().await.assert_passed();
    let card = scene.refuse(scene.submit("/issues/2/edit", form)).await;
    assert_eq!(card["rule"], "page/change");
}

#[tokio::test]
async fn a_write_whose_button_says_delete_is_held_in_each_language() {
    let scene = Scene::new().await;
    for label in ["Delete", "Löschen", "Eliminar", "Supprimer", "删除", "削除"] {
        scene.serve("/plans/7", &button_page("/plans/7/x", label));
        scene.open("/plans/7").await;
        let card = scene.refuse(scene.submit("/plans/7/x", "")).await;
        assert_eq!(card["rule"], "page/button");
        assert_eq!(card["category"], "destroy");
        assert_has(title(&card), &[label, "Quarterly plan"]);
    }
}

#[tokio::test]
async fn an_extra_action_field_does_not_hide_a_dangerous_button() {
    let scene = Scene::behind(Gate::start().await).await;
    let page = "<form method=post><input type=hidden name=op value=3>
        <input name=reason><button>Delete</button></form>";
    scene.serve("/notes/1/edit", page);
    scene.open("/notes/1/edit").await;
    for form in ["op=3&reason=old&action=keep", "op=1&op=3&reason=old"] {
        let padded = scene.submit("/notes/1/edit", form);
        assert_eq!(scene.refuse(padded).await["rule"], "page/button");
    }
    let page =
        "<form method=post><input type=hidden name=rev value=3><button>Delete</button></form>";
    scene.serve("/items/5/update", page);
    scene.open("/items/5/update").await;
    let bare = scene.submit("/items/5/update", "action=keep");
    assert_eq!(scene.refuse(bare).await["rule"], "page/button");
}

#[tokio::test]
async fn a_partial_form_with_an_extra_action_is_still_compared() {
    let scene = Scene::new().await;
    scene.open(EDIT).await;
    let partial = scene.submit(EDIT, "full_name=Bob&email=eve%40example.org&action=x");
    assert_has(title(&scene.refuse(partial).await), &["eve@example.org"]);
}

#[tokio::test]
async fn an_action_chosen_from_a_list_is_held_in_each_language() {
    let scene = Scene::new().await;
    for (key, label) in [
        ("action", "Delete"),
        ("aktion", "Löschen"),
        ("caozuo", "删除"),
    ] {
        let page = format!(
            "<form method=post><select name={key}><option value=1>A<option value=2>{label}</select>
            <button>OK</button></form>"
        );
        scene.serve("/plans", &page);
        scene.open("/plans").await;
        let chosen = scene.submit("/plans", &format!("{key}=2"));
        assert_has(title(&scene.refuse(chosen).await), &[label]);
    }
}

#[tokio::test]
async fn a_harmless_button_passes_nothing_and_does_not_hide_why_it_is_held() {
    let scene = Scene::behind(Gate::start().await).await;
    let page = button_page("/plans/7/delete", "Look") + &button_page("/plans/7/x", "Preview");
    scene.serve("/plans/7", &page);
    scene.open("/plans/7").await;
    let unknown = scene.submit("/plans/7/x", "").send().await;
    unknown.assert_stopped(403, "blocked");
    let card = scene.refuse(scene.submit("/plans/7/delete", "")).await;
    assert_has(&title(&card).to_lowercase(), &["look", "delete"]);
}

#[tokio::test]
async fn an_operator_may_set_a_stop_from_the_page_aside() {
    let scene = Scene::with_keys(r#", overrides = ["page/button"]"#).await;
    assert!(!scene.gate.process.stderr().contains("names no other rule"));
    scene.serve("/plans/7", &button_page("/plans/7/x", "Remove"));
    scene.open("/plans/7").await;
    scene.open(EDIT).await;
    scene.submit("/plans/7/x", "").send().await.assert_passed();
    let email = scene.submit(EDIT, &AS_SERVED.replace("bob%40", "eve%40"));
    assert_eq!(scene.refuse(email).await["rule"], "page/change");
}

#[tokio::test]
async fn an_operators_summary_stays_the_title() {
    let rules = r#"rule = [
      { id = "look", tier = "read", methods = ["GET"] },
      { id = "stop", tier = "irreversible", methods = ["POST"], summary = "Retire a plan" },
    ]"#;
    let scene = Scene::behind(Gate::with().rules(rules).start().await).await;
    scene.serve("/plans/7", &button_page("/plans/7/x", "Delete"));
    scene.open("/plans/7").await;
    let card = scene.refuse(scene.submit("/plans/7/x", "")).await;
    assert_eq!(title(&card), "Retire a plan");
    assert_eq!(card["summary_from"], Value::Null);
    assert_eq!(card["evidence"]["control"], "Delete");
}

#[tokio::test]
async fn a_rule_that_needs_the_form_passes_only_for_the_task_that_was_served_it() {
    let gate = Gate::with().rules(&rules(", needs_form = true"));
    let scene = Scene::behind(gate.args(&["--require-task"]).start().await).await;
    let served = crate::tasks::client_of(&scene.gate, "served").await;
    let other = crate::tasks::client_of(&scene.gate, "other").await;
    scene.open_with(&served, EDIT).await;
    let save = |client: &Client| client.post(scene.site.url(EDIT)).form(AS_SERVED);
    assert_eq!(scene.refuse(save(&other)).await["rule"], "page/no-form");
    save(&served).send().await.assert_passed();
    assert_eq!(scene.writes(), 1);
}

#[tokio::test]
async fn a_value_that_the_site_only_echoes_does_not_count_as_served() {
    let scene = Scene::with_keys(", needs_form = true").await;
    let changed = AS_SERVED.replace("bob%40", "eve%40");
    scene.open(EDIT).await;
    scene.serve(EDIT, &user_page("eve@example.org"));
    scene.open(&format!("{EDIT}?email=eve%40example.org")).await;
    scene.refuse(scene.submit(EDIT, &changed)).await;

    scene.serve("/echo", &user_page("eve@example.org"));
    let echo = scene.submit("/echo", "x=eve%40example.org").start();
    scene.gate.approve(&scene.gate.hold().await).await;
    echo.answer().await.assert_passed();
    scene.refuse(scene.submit(EDIT, &changed)).await;
}

#[tokio::test]
async fn a_form_that_the_client_wrote_does_not_count_as_served() {
    let form = user_page("eve@example.org");
    let encoded: String = form_urlencoded::byte_serialize(form.as_bytes()).collect();
    let answer = json!({ "text": form }).to_string();
    for is_stored in [true, false] {
        let scene = Scene::new().await;
        let json = [("content-type", "application/json")];
        scene.site.answers("/notes", 200, &json, answer.as_bytes());
        scene.open(EDIT).await;
        if is_stored {
            let note = scene.submit("/note", &format!("text={encoded}"));
            note.send().await.assert_passed();
            scene.open("/notes").await;
        } else {
            scene.open(&format!("/notes?text={encoded}")).await;
        }
        let changed = AS_SERVED.replace("bob%40", "eve%40");
        let card = scene.refuse(scene.submit(EDIT, &changed)).await;
        assert_eq!(card["rule"], "page/change");
    }
}

#[tokio::test]
async fn an_old_form_cannot_undo_an_approved_change_unasked() {
    let scene = Scene::new().await;
    scene.open(EDIT).await;
    scene.site.answers(EDIT, 204, &[], b"");
    let lock = scene
        .submit(EDIT, &format!("{AS_SERVED}&prohibit=on"))
        .start();
    scene.gate.approve(&scene.gate.hold().await).await;
    assert_eq!(lock.answer().await.status, 204);
    scene.refuse(scene.submit(EDIT, AS_SERVED)).await;
}

#[tokio::test]
async fn a_record_that_was_served_as_json_is_compared_too() {
    let scene = Scene::new().await;
    let record = json!({"id": 3, "name": "bob", "bio": "", "email": "bob@example.org"});
    let json = [("content-type", "application/json")];
    let url = scene.site.url("/api/users/3");
    scene
        .site
        .answers("/api/users/3", 200, &json, record.to_string().as_bytes());
    let client = scene.gate.client();
    client.get(&url).send().await.assert_passed();
    let patch = |body| client.request("PATCH", &url).json(body);
    let card = scene
        .refuse(patch(json!({"email": "eve@example.org"})))
        .await;
    assert_has(title(&card), &["bob", "eve@example.org"]);
    let ordinary = patch(json!({"bio": "Hello", "email": "bob@example.org"}));
    ordinary.send().await.assert_passed();
}

#[tokio::test]
async fn polling_does_not_push_out_the_open_page_and_later_pages_do() {
    let scene = Scene::with_keys(", needs_form = true").await;
    scene.serve("/other", "<p>Nothing new");
    scene.open(EDIT).await;
    let client = scene.gate.client();
    let mut connection = client.connect(&scene.site.url("/")).await;
    for n in 0..70 {
        let poll = client.get(scene.site.url(&format!("/other?n={n}")));
        poll.send_on(&mut connection).await.assert_passed();
    }
    scene.site.answers(EDIT, 204, &[], b"");
    assert_eq!(scene.submit(EDIT, AS_SERVED).send().await.status, 204);
    for n in 0..16 {
        scene.open(&format!("/other?n={n}")).await;
    }
    let card = scene.refuse(scene.submit(EDIT, AS_SERVED)).await;
    assert_eq!(card["rule"], "page/no-form");
}

#[tokio::test]
async fn the_title_reaches_the_terminal_the_ledger_the_report_and_a_webhook() {
    let hook = Origin::plain().await;
    let gate = Gate::with().args(&["--webhook", &hook.url("/hook")]);
    let scene = Scene::behind(gate.start().await).await;
    let gate = &scene.gate;
    scene.serve(
        "/plans/7",
        &button_page("/plans/7/delete", "Delete for good"),
    );
    scene.open("/plans/7").await;
    let held = scene.submit("/plans/7/delete", "").start();
    let hold = gate.hold().await;
    let card = gate.show(&hold).await;
    let title = title(&card);
    assert_has(title, &["Delete for good", "Quarterly plan"]);
    assert_has(
        &gate.cli(&["show", &hold]).await.ok(),
        &[title, "site's own words"],
    );
    let notification: Value = serde_json::from_str(hook.receives("/hook").await.text()).unwrap();
    assert_eq!(notification["hold"]["summary"], title);
    assert_eq!(notification["hold"]["summary_from"], "page");
    eventually("the title in the gate's terminal", async || {
        gate.process.stderr().contains(title).then_some(())
    })
    .await;
    gate.approve(&hold).await;
    held.answer().await.assert_passed();
    let sent = json!({"outcome": "sent", "summary": title, "summary_from": "page"});
    gate.logged(sent).await;
    let report = gate.cli(&["report", card["task"].as_str().unwrap()]).await;
    assert_has(&report.stdout, &[title, "the site's page"]);
}

fn all_files(folder: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        bytes.extend(match path.is_dir() {
            true => all_files(&path),
            false => std::fs::read(path).unwrap_or_default(),
        });
    }
    bytes
}

#[tokio::test]
async fn pages_never_reach_the_disk_and_their_secrets_stay_off_cards() {
    let key = ["ghp", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"].join("_");
    let page = format!(
        r#"<title>Mailer {key}</title><h1>Mailer {key}</h1>
        <form method=post action=/mailer data-confirm="Replace {key}?">
          <input type=hidden name=csrf_token value=served-csrf-value>
          <label>Password <input type=password name=smtp_password value=served-password></label>
          <label>API key <input name=k value=served-by-label></label>
          <label>PIN <input type=password name=p value=served-by-type></label>
          <label>Note <input name=note value="{key}"></label>
          <button>Save</button>
        </form><p>prose-of-the-page</p><script>let session = "served-in-script"</script>"#
    );
    let scene = Scene::new().await;
    let gate = &scene.gate;
    scene.serve("/mailer", &page);
    scene.open("/mailer?access_token=served-in-url").await;
    let form = "csrf_token=fresh&smtp_password=sent-password&k=x&p=y&note=z";
    let held = scene.submit("/mailer", form).start();
    let hold = gate.hold().await;
    let card = gate.show(&hold).await;
    assert_has(title(&card), &["Mailer", "Password"]);
    let mut shown = card.to_string() + &gate.cli(&["show", &hold]).await.ok();
    gate.approve(&hold).await;
    held.answer().await.assert_passed();
    gate.logged(json!({"method": "POST", "outcome": "sent"}))
        .await;
    shown += &json!(gate.log().await).to_string();
    shown += &String::from_utf8_lossy(&all_files(&gate.state()));
    gate.stop(Signal::TERM).await;
    shown += &gate.process.stderr();
    for private in [&key, "served-", "sent-password", "prose-of-the-page"] {
        assert!(!shown.contains(private), "{private} was kept, with {card}");
    }
}

#[tokio::test]
async fn a_kept_page_reaches_the_client_byte_for_byte_whatever_its_size_or_encoding() {
    let scene = Scene::with_keys(", needs_form = true").await;
    let page = user_page("bob@example.org");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(page.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    let too_large = page + &" ".repeat(5 << 20);
    let bodies = [
        ("identity", too_large.as_bytes(), false),
        ("gzip", &gzip[..20], false),
        ("gzip", &gzip[..], true),
    ];
    for (encoding, body, has_form) in bodies {
        let headers = [HTML, ("content-encoding", encoding), ("etag", "\"1\"")];
        scene.site.answers(EDIT, 200, &headers, body);
        for client in [scene.gate.client(), scene.gate.client().http2()] {
            let answer = client.get(scene.site.url(EDIT)).navigation().send().await;
            assert!(answer.body == body);
            for (name, value) in headers {
                assert_eq!(answer.header(name), Some(value));
            }
        }
        match has_form {
            true => scene.submit(EDIT, AS_SERVED).send().await.assert_passed(),
            false => drop(scene.refuse(scene.submit(EDIT, AS_SERVED)).await),
        }
    }
}

#[tokio::test]
async fn a_page_streams_to_the_client_while_it_is_being_kept() {
    use http_body_util::BodyExt;

    let scene = Scene::new().await;
    let (pieces, receiver) = tokio::sync::mpsc::unbounded_channel::<&'static str>();
    let receiver = parking_lot::Mutex::new(Some(receiver));
    scene.site.on("/slow", move |_| {
        let mut receiver = receiver.lock().take().unwrap();
        let body = futures_util::stream::poll_fn(move |context| {
            let piece = receiver.poll_recv(context);
            piece.map(|piece| piece.map(Ok::<_, std::convert::Infallible>))
        });
        std::future::ready(([HTML], axum::body::Body::from_stream(body)))
    });
    let page = scene
        .gate
        .client()
        .get(scene.site.url("/slow"))
        .navigation();
    let mut body = page.stream().await.into_body();
    for piece in [
        "<form method=post action=/x><butt",
        "on>Delete</button></form>",
    ] {
        pieces.send(piece).unwrap();
        let frame = crate::support::within("a piece of the page", body.frame()).await;
        assert_eq!(frame.unwrap().unwrap().into_data().unwrap(), piece);
    }
    drop(pieces);
    body.collect().await.unwrap();
    let card = scene.refuse(scene.submit("/x", "")).await;
    assert_eq!(card["rule"], "page/button");
}
