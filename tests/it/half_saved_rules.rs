//! A rule file that is still being saved passes nothing that the old and the finished one both stop.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::support::{Gate, Origin, eventually};

/// By itself, this passes every POST.
const FIRST_HALF: &str = "[[rule]]\nid = 'save'\ntier = 'write'\nmethods = ['POST']\n";
const SECOND_HALF: &str = "paths = ['/save']\n";
const ONLY_READS: &str = "[[rule]]\nid = 'read'\ntier = 'read'\nmethods = ['GET']\n";
const STOP: &str = "[[rule]]\nid = 'stop'\ntier = 'block'\npaths = ['/users/**']\n";
const STILL_OPEN: &str = "is still open for writing";

struct Scene {
    site: Origin,
    gate: Gate,
}

impl Scene {
    async fn start(rules: &str) -> Self {
        let gate = Gate::with().rules(rules).start().await;
        let site = Origin::plain().await;
        Self { site, gate }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.gate.state().with_file_name(name)
    }

    fn begin(&self, name: &str, text: &str) -> File {
        let mut file = File::create(self.file(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file
    }

    async fn reloads(&self, times: usize) {
        let count = || self.gate.process.stderr().matches("rules reloaded").count();
        eventually("a reload", async || (count() >= times).then_some(())).await;
    }

    async fn post(&self, path: &str) -> u16 {
        self.gate
            .client()
            .post(self.site.url(path))
            .send()
            .await
            .status
    }

    /// Tries the delete until the gate has seen the open file, and for `rounds` tenths of a second.
    async fn stall(&self, rounds: usize) {
        let try_delete = async || {
            self.post("/users/1/delete").await;
            assert_eq!(self.site.requests(), [""; 0]);
        };
        eventually("the gate to see the open file", async || {
            try_delete().await;
            self.gate
                .process
                .stderr()
                .contains(STILL_OPEN)
                .then_some(())
        })
        .await;
        for _ in 0..rounds {
            tokio::time::sleep(Duration::from_millis(100)).await;
            try_delete().await;
        }
    }

    async fn finish(&self, mut file: File, rest: &str) {
        file.write_all(rest.as_bytes()).unwrap();
        drop(file);
        eventually("the save to pass", async || {
            (self.post("/save").await == 200).then_some(())
        })
        .await;
        self.post("/users/1/delete").await;
        assert_eq!(self.site.requests(), ["POST /save"]);
    }
}

#[tokio::test]
async fn a_save_in_place_counts_only_once_the_file_is_closed() {
    let scene = Scene::start(ONLY_READS).await;
    let file = scene.begin("rules.toml", FIRST_HALF);
    // Neither another program's close nor a long silence ends the save.
    drop(File::options().append(true).open(scene.file("rules.toml")));
    scene.stall(30).await;
    assert_eq!(scene.gate.process.stderr().matches(STILL_OPEN).count(), 1);
    scene.finish(file, SECOND_HALF).await;
}

#[tokio::test]
async fn a_file_that_is_moved_aside_and_written_anew_waits_too() {
    let scene = Scene::start(ONLY_READS).await;
    fs::rename(scene.file("rules.toml"), scene.file("rules.toml~")).unwrap();
    let file = scene.begin("rules.toml", FIRST_HALF);
    scene.stall(3).await;
    scene.finish(file, SECOND_HALF).await;
}

#[tokio::test]
async fn a_file_that_is_renamed_into_place_while_open_waits_too() {
    let scene = Scene::start(ONLY_READS).await;
    let file = scene.begin("draft", FIRST_HALF);
    fs::rename(scene.file("draft"), scene.file("rules.toml")).unwrap();
    scene.stall(3).await;
    scene.finish(file, SECOND_HALF).await;
}

#[tokio::test]
async fn a_newly_included_file_in_another_folder_waits_for_its_writer() {
    let scene = Scene::start(ONLY_READS).await;
    fs::create_dir(scene.file("more")).unwrap();
    let file = scene.begin("more/save.toml", FIRST_HALF);
    fs::write(scene.file("rules.toml"), "include = ['more/save.toml']").unwrap();
    scene.stall(3).await;
    scene.finish(file, SECOND_HALF).await;
}

#[tokio::test]
async fn an_included_file_keeps_its_stops_while_it_is_empty() {
    let scene = Scene::start(ONLY_READS).await;
    fs::write(scene.file("stops.toml"), STOP).unwrap();
    fs::write(
        scene.file("rules.toml"),
        format!("include = ['stops.toml']\n{FIRST_HALF}"),
    )
    .unwrap();
    scene.reloads(1).await;
    let file = scene.begin("stops.toml", "");
    scene.stall(3).await;
    scene.finish(file, STOP).await;
}

#[tokio::test]
async fn an_edit_of_the_taught_file_waits_and_no_lesson_puts_half_of_it_in_force() {
    let scene = Scene::start(ONLY_READS).await;
    let file = scene.begin("state/taught.toml", FIRST_HALF);
    scene.stall(0).await;
    let lesson = json!({ "host": "cms.example", "method": "POST", "path": "/a", "tier": "write" });
    assert_eq!(
        scene.gate.api().post("/api/taught", lesson).await.status,
        409
    );
    scene.stall(3).await;
    scene.finish(file, SECOND_HALF).await;
}

#[tokio::test]
async fn taught_stops_end_once_their_file_stays_deleted() {
    let scene = Scene::start(FIRST_HALF).await;
    fs::write(scene.file("state/taught.toml"), STOP).unwrap();
    assert_eq!(scene.post("/users/1/delete").await, 403);
    fs::remove_file(scene.file("state/taught.toml")).unwrap();
    scene.reloads(2).await;
    assert_eq!(scene.post("/users/1/delete").await, 200);
}

#[tokio::test]
async fn a_gate_that_starts_on_an_open_file_says_so_and_takes_up_the_rest() {
    let Scene { site, gate } = Scene::start(ONLY_READS).await;
    let mut file = File::create(gate.state().with_file_name("rules.toml")).unwrap();
    file.write_all(ONLY_READS.as_bytes()).unwrap();
    let gate = gate.again().start().await;
    gate.process.announces("its rules may be incomplete").await;
    Scene { site, gate }
        .finish(file, &[FIRST_HALF, SECOND_HALF].concat())
        .await;
}
