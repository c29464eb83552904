//! A single-page admin that no pack knows, made usable by `rules suggest` alone.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use axum::Json;
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Gate, Origin, Script, eventually};

const TOKEN: &str = "kq7Zx2Wp9bNf4RtY";
/// In ticks of the site's clock, which the test turns.
const LIFETIME: u32 = 2;

type Act = Box<dyn Fn(&mut Data, Value) + Send + Sync>;

struct Data {
    widgets: BTreeMap<u32, String>,
    now: u32,
    token_ends: u32,
}

fn serve(site: &Origin) -> Arc<Mutex<Data>> {
    let page = include_str!("../fixtures/spa/admin.html").replace("@TOKEN@", TOKEN);
    site.answers("/", 200, &[("content-type", "text/html")], page.as_bytes());
    let data = Arc::new(Mutex::new(Data {
        widgets: [(1, "Anvil"), (2, "Bolt"), (3, "Cog")]
            .map(|(id, name)| (id, name.into()))
            .into(),
        now: 0,
        token_ends: LIFETIME,
    }));
    let route = |path: &str, act: Act| {
        let data = data.clone();
        site.on(&format!("/svc/{path}"), move |request| {
            let mut data = data.lock();
            let has_token = request.header("authorization") == Some(&format!("Bearer {TOKEN}"));
            if !has_token || data.now >= data.token_ends {
                return std::future::ready(Err(StatusCode::UNAUTHORIZED));
            }
            act(&mut data, serde_json::from_slice(&request.body).unwrap());
            std::future::ready(Ok(Json(Vec::from_iter(data.widgets.clone()))))
        });
    };
    route("fetchWidgets", Box::new(|_, _| {}));
    route(
        "extendSession",
        Box::new(|data, _| data.token_ends = data.now + LIFETIME),
    );
    for id in 1..=3 {
        let rename = move |data: &mut Data, body: Value| {
            data.widgets
                .insert(id, body["name"].as_str().unwrap().into());
        };
        route(&format!("widgets/{id}/renameWidget"), Box::new(rename));
        let retire = move |data: &mut Data, _| drop(data.widgets.remove(&id));
        route(&format!("widgets/{id}/retire"), Box::new(retire));
    }
    data
}

async fn steps(browser: &mut Script, steps: &[(&str, &str)]) {
    for step in steps {
        browser.say(json!(step));
        browser.line().await;
    }
}

/// Puts the draft, unedited, in the file that the gate follows.
async fn adopt_draft(gate: &Gate, blocked: &[String]) {
    for url in blocked {
        gate.logged(json!({ "url": url, "decision": "blocked" }))
            .await;
    }
    let draft = gate.cli(&["rules", "suggest"]).await.ok();
    assert!(!draft.contains(TOKEN), "{draft}");
    let file = gate.state().with_file_name("rules.toml");
    fs::write(&file, draft).unwrap();
    let checked = gate
        .cli(&["rules", "check", "--json", file.to_str().unwrap()])
        .await
        .json();
    assert_eq!(checked["warnings"], json!([]));
    gate.process
        .announces(checked["digest"].as_str().unwrap())
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn an_unknown_admin_becomes_usable_and_its_login_outlives_a_held_delete() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let names = || Vec::from_iter(data.lock().widgets.values().cloned());
    let gate = Gate::with()
        .rules("include = ['builtin:default']")
        .start()
        .await;
    let ca = gate.cli(&["ca", "--json"]).await.json();
    let browser = &mut Script::node(
        "holds.mjs",
        &[&gate.proxy_url(), ca["spki"].as_str().unwrap()],
    );

    browser.ask(json!(["open", site.url("/"), {}])).await;
    steps(browser, &[("sees", "fetchWidgets 403")]).await;
    let blocked = ["/svc/fetchWidgets", "/svc/extendSession", "/inbox"];
    adopt_draft(&gate, &blocked.map(|path| site.url(path))).await;

    // Only now that the list shows are there buttons to try.
    steps(
        browser,
        &[("reload", ""), ("sees", "Anvil"), ("sees", "watchInbox")],
    )
    .await;
    steps(
        browser,
        &[("click", "#renameWidget-1"), ("sees", "1/renameWidget 403")],
    )
    .await;
    steps(browser, &[("click", "#retire-1"), ("sees", "1/retire 403")]).await;
    assert_eq!(names(), ["Anvil", "Bolt", "Cog"]);
    let blocked = ["/svc/widgets/1/renameWidget", "/svc/widgets/1/retire"];
    adopt_draft(&gate, &blocked.map(|path| site.url(path))).await;

    steps(
        browser,
        &[
            ("click", "#renameWidget-2"),
            ("sees", "Renamed"),
            ("click", "#retire-3"),
        ],
    )
    .await;
    let hold = gate.hold().await;
    for now in 1..=3 * LIFETIME {
        data.lock().now = now;
        let is_renewed = async || (data.lock().token_ends == now + LIFETIME).then_some(());
        eventually("the token to be renewed during the hold", is_renewed).await;
    }
    assert_eq!(names(), ["Anvil", "Renamed", "Cog"]);

    gate.approve(&hold).await;
    steps(
        browser,
        &[
            ("sees", "3/retire 200"),
            ("click", "#renameWidget-1"),
            ("sees", "1/renameWidget 200"),
        ],
    )
    .await;
    assert_eq!(names(), ["Renamed", "Renamed"]);
    assert_eq!(site.messages(), [r#"{"type":"watchInbox"}"#.into()]);
}
