//! `writegate learn` turns one pass over a site into a rules file, and offers built-in packs.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Client, Gate, Origin, Output, Process, Signal, eventually, run, writegate};

/// A checkout with a `learn` running in it.
struct Pass<'a> {
    folder: &'a TempDir,
    process: Process,
    proxy: String,
}

fn state(folder: &TempDir) -> PathBuf {
    folder.path().join("state")
}

async fn cli(folder: &TempDir, args: &[&str]) -> Output {
    run(writegate(&state(folder)).current_dir(folder).args(args)).await
}

impl<'a> Pass<'a> {
    async fn start(folder: &'a TempDir, site: &Origin, args: &[&str]) -> Self {
        let mut command = writegate(&state(folder));
        command.args(["learn", &site.url("/"), "--only-host", "127.0.0.1"]);
        command.args(["--only-host", "localhost"]);
        let process = Process::spawn_group(command.current_dir(folder).args(args));
        let proxy = process.banner_address("proxy").await;
        Self {
            folder,
            process,
            proxy,
        }
    }

    fn client(&self) -> Client {
        Client::new(&self.proxy, &state(self.folder).join("ca.pem"))
    }

    async fn answer(&self, flags: &[&str]) {
        let hold = eventually("a question", async || {
            let pending = cli(self.folder, &["pending", "--json"]).await.json();
            pending[0]["id"].as_str().map(str::to_owned)
        });
        let hold = hold.await;
        let approve = [&["approve", &hold], flags].concat();
        cli(self.folder, &approve).await.ok();
    }

    async fn post(&self, url: String, form: &str, flags: &[&str]) {
        let request = self.client().post(url).form(form).start();
        self.answer(flags).await;
        request.answer().await.assert_passed();
    }

    /// Returns the report.
    async fn end(self) -> String {
        self.process.signal(Signal::INT);
        assert!(self.process.exit().await.success());
        self.process.stdout()
    }
}

#[tokio::test]
async fn the_written_file_does_the_job_on_other_records_on_another_machine() {
    let site = Origin::plain().await;
    let folder = TempDir::new().unwrap();
    // An empty file counts as none, so the pass begins with the default rules.
    fs::write(folder.path().join("cms.toml"), "").unwrap();
    let pass = Pass::start(&folder, &site, &["--no-browser", "--out", "cms.toml"]).await;
    let form = "colour=vermilion&authenticity_token=s3cr3tvalue";
    pass.post(site.url("/items/1/frob"), form, &["--always", "write"])
        .await;
    pass.post(site.url("/items/1/wind"), "", &["--always", "irreversible"])
        .await;
    pass.post(site.url("/items/1/twirl"), "", &[]).await;
    let report = pass.end().await;
    let (covered, uncovered) = report.split_once("Not covered:").unwrap();
    assert!(covered.contains("2 rules added"), "{report}");
    assert!(covered.contains("/items/*/frob") && !uncovered.contains("frob"));
    assert!(uncovered.contains("/items/1/twirl"), "{report}");

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let rules = read("cms.toml");
    let both = rules.clone() + &read("cms.jsonl");
    assert!(
        !both.contains("vermilion") && !both.contains("s3cr3t"),
        "{both}"
    );
    assert!(rules.contains("# Taught as a write"), "{rules}");
    let test = [
        "rules",
        "test",
        "--rules",
        "cms.toml",
        "cms.jsonl",
        "--json",
    ];
    assert!(cli(&folder, &test).await.json()["passed"].as_u64() >= Some(3));

    let gate = Gate::with().rules(&rules).start().await;
    let post = |path, form| gate.client().post(site.url(path)).form(form);
    let frob = post("/items/2/frob", "colour=blue&authenticity_token=x");
    frob.send().await.assert_passed();
    for (path, form) in [("/items/2/frob", "size=9"), ("/items/2/twirl", "")] {
        post(path, form).send().await.assert_stopped(403, "blocked");
    }
    let _held = post("/items/2/wind", "").start();
    gate.hold().await;
    assert_eq!(site.requests()[3..], ["POST /items/2/frob"]);
}

#[tokio::test]
async fn a_second_pass_adds_to_the_file_and_keeps_what_a_person_wrote() {
    let site = Origin::plain().await;
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("rules")).unwrap();
    fs::write(
        folder.path().join("base.toml"),
        "include = 'builtin:default'",
    )
    .unwrap();
    let args = ["--no-browser", "--out", "rules/cms.toml"];
    let pass = Pass::start(
        &folder,
        &site,
        &[&args[..], &["--rules", "base.toml"]].concat(),
    )
    .await;
    pass.post(site.url("/frob"), "a=1", &["--always", "write"])
        .await;
    pass.end().await;
    let file = folder.path().join("rules/cms.toml");
    let edited = fs::read_to_string(&file).unwrap() + "# Checked by Ann";
    assert!(edited.contains(r#"include = ["../base.toml"]"#), "{edited}");
    fs::write(&file, &edited).unwrap();

    let pass = Pass::start(&folder, &site, &args).await;
    let known = pass.client().post(site.url("/frob")).form("a=2");
    known.send().await.assert_passed();
    pass.post(site.url("/wind"), "b=1", &["--always", "read"])
        .await;
    assert!(pass.end().await.contains("1 rule added"));
    let rules = fs::read_to_string(&file).unwrap();
    assert!(rules.starts_with(&edited), "{rules}");
    assert_eq!(rules.matches("[[rule]]").count(), 2);
    assert_eq!(site.requests(), ["POST /frob", "POST /frob", "POST /wind"]);
}

#[tokio::test]
async fn what_would_waste_the_pass_is_refused_before_it_begins() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes.toml"), "title = 'Mine'").unwrap();
    fs::write(folder.path().join("old.jsonl"), "no case").unwrap();
    for (flags, cause) in [
        (
            &["--out", "missing/cms.toml"][..],
            "cannot write missing/cms.toml",
        ),
        (&["--out", "cms.jsonl"], "ends in .toml"),
        (&["--out", "notes.toml"], "notes.toml:1"),
        (&["--out", "old.toml"], "old.jsonl:1"),
        (&["--only-host", "localhost"], "the site to learn"),
        (&["--read-only"], "nothing to learn"),
    ] {
        let learn = ["learn", "http://127.0.0.1:9", "--no-browser"];
        let output = cli(&folder, &[&learn, flags].concat()).await;
        assert!(
            output.code == 2 && output.stderr.contains(cause),
            "{output:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_page_in_the_browser_goes_on_after_its_question_is_answered() {
    let site = Origin::plain().await;
    let page =
        "<script>fetch('/items/1/frob', {method: 'POST'}).then(() => fetch('/done'))</script>";
    site.answers("/", 200, &[("content-type", "text/html")], page.as_bytes());
    let folder = TempDir::new().unwrap();
    let pass = Pass::start(&folder, &site, &["--headless"]).await;
    pass.answer(&["--always", "write"]).await;
    site.receives("/done").await;
    assert!(pass.end().await.contains("1 rule added"));
    let rules = fs::read_to_string(folder.path().join("writegate-rules.toml"));
    assert!(rules.unwrap().contains("/items/*/frob"));
}

const DJANGO_FORM: &str = "csrfmiddlewaretoken=x&title=A&_save=Save";

#[tokio::test]
async fn a_pack_is_offered_once_for_its_app_and_passes_nothing_unasked() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--ask"]).start().await;
    let ask = async |path: &str| -> Value {
        let request = gate.client().post(site.url(path)).form(DJANGO_FORM).start();
        let hold = gate.hold().await;
        let card = gate.show(&hold).await;
        gate.deny(&hold).await;
        request.answer().await.assert_stopped(403, "denied");
        card["proposal"]["reason"].clone()
    };
    let offers = |reason: Value| reason.as_str().unwrap().contains("builtin:django");
    assert!(!offers(ask("/shop/frob").await));
    assert!(offers(ask("/admin/shop/item").await));
    assert!(offers(ask("/admin/shop/order").await));
    gate.stop(Signal::TERM).await;
    let notice = format!("\n{} looks like Django", site.authority());
    assert_eq!(gate.process.stderr().matches(&notice).count(), 1);
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn learn_names_a_pack_unless_the_rules_have_it() {
    let site = Origin::plain().await;
    let with_pack = ["--rules", "builtin:default", "--rules", "builtin:django"];
    for (rules, is_offered) in [(&[][..], true), (&with_pack, false)] {
        let folder = TempDir::new().unwrap();
        let pass = Pass::start(&folder, &site, &[&["--no-browser"], rules].concat()).await;
        let page = pass.client().get(site.url("/admin/shop/item/1/change/"));
        page.navigation().send().await.assert_passed();
        assert_eq!(pass.end().await.contains("looks like Django"), is_offered);
    }
}
