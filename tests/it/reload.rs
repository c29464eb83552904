//! Rule files that change under a running gate.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{Gate, Origin, eventually};

const BROKEN: &str = "the old rules stay in force";

fn allowing(name: &str) -> String {
    format!("[[rule]]\nid = '{name}'\ntier = 'write'\npaths = '/{name}'\n")
}

struct Scene {
    site: Origin,
    gate: Gate,
}

impl Scene {
    async fn start() -> Self {
        let gate = Gate::with().rules(&allowing("a")).start().await;
        let site = Origin::plain().await;
        Self { site, gate }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.gate.state().with_file_name(name)
    }

    fn save(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.file(name), text).unwrap();
    }

    fn said(&self, text: &str) -> usize {
        self.gate.process.stderr().matches(text).count()
    }

    async fn says(&self, text: &str, times: usize) {
        let what = format!("{text:?} {times} times");
        eventually(&what, async || (self.said(text) >= times).then_some(())).await;
    }

    /// Which of `/a`, `/b` and `/c` reach the site.
    async fn passing(&self) -> String {
        let before = self.site.received().len();
        for path in ["/a", "/b", "/c"] {
            self.gate.client().post(self.site.url(path)).send().await;
        }
        let received = self.site.received();
        received[before..]
            .iter()
            .map(|got| &got.path()[1..])
            .collect()
    }

    async fn comes_to_pass(&self, wanted: &str) {
        let what = format!("just {wanted} to pass");
        eventually(&what, async || {
            (self.passing().await == wanted).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn a_file_saved_in_place_or_by_rename_takes_effect_and_the_ledger_names_it() {
    let scene = Scene::start().await;
    assert_eq!(scene.passing().await, "a");
    scene.save("rules.toml", allowing("b"));
    scene.comes_to_pass("b").await;
    scene.save("rules.tmp", allowing("c"));
    fs::rename(scene.file("rules.tmp"), scene.file("rules.toml")).unwrap();
    scene.comes_to_pass("c").await;

    for name in ["a", "b", "c"] {
        scene.save("copy.toml", allowing(name));
        let copy = scene.file("copy.toml").display().to_string();
        let digest = &scene
            .gate
            .cli(&["rules", "check", "--json", &copy])
            .await
            .json()["digest"];
        assert_eq!(
            scene.gate.logged(json!({ "rule": name })).await["rules"],
            *digest
        );
    }
}

#[tokio::test]
async fn includes_are_followed_also_when_named_before_they_exist() {
    let scene = Scene::start().await;
    scene.save("rules.toml", "include = ['more.toml']");
    scene.says(BROKEN, 1).await;
    assert_eq!(scene.passing().await, "a");
    scene.save("more.toml", allowing("b"));
    scene.comes_to_pass("b").await;
    scene.save("more.toml", allowing("c"));
    scene.comes_to_pass("c").await;
}

#[tokio::test]
async fn a_bad_edit_or_a_deleted_file_leaves_the_old_rules_and_is_reported_once() {
    let scene = Scene::start().await;
    scene.save("rules.toml", allowing("b").replace("write", "wirte"));
    scene.says("rules.toml:3", 1).await;
    // Each lesson takes the gate another look at all its files.
    for round in 1..=3 {
        scene.save("state/taught.toml", allowing(&format!("taught{round}")));
        scene.says("rules reloaded", round).await;
    }
    assert_eq!((scene.said(BROKEN), &*scene.passing().await), (1, "a"));

    fs::remove_file(scene.file("rules.toml")).unwrap();
    scene.says("cannot read", 1).await;
    scene.save("rules.toml", b"# \xff");
    scene.says("not UTF-8", 1).await;
    assert_eq!((scene.said(BROKEN), &*scene.passing().await), (3, "a"));
    scene.save("rules.toml", allowing("b"));
    scene.comes_to_pass("b").await;
}

#[tokio::test]
async fn rules_from_a_pipe_outlast_the_reload_of_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let setup = Gate::with()
        .rules(&allowing("a"))
        .args(&["--rules", pipe.to_str().unwrap()]);
    std::thread::spawn(move || fs::write(pipe, allowing("c")).unwrap());
    let site = Origin::plain().await;
    let gate = setup.start().await;
    let scene = Scene { site, gate };
    assert_eq!(scene.passing().await, "ac");
    scene.save("rules.toml", allowing("b"));
    scene.comes_to_pass("bc").await;
    assert_eq!(scene.said(BROKEN), 0);
}
