//! A gate that ends while its store is locked leaves its last reads, or their number, behind.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Gate, Origin, Process, Signal, eventually, postgres};
use crate::verify::{failed, verify};

const READS: usize = 20;

/// Others can read the store, but not write to it, until this is dropped.
async fn lock(gate: &Gate) -> Box<dyn Send> {
    let Some(url) = postgres::store_for(&gate.state()) else {
        let database = gate.database();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        return Box::new(database);
    };
    let psql = Process::spawn(Command::new("psql").args(["-XAtq", &url]));
    psql.type_line("BEGIN; LOCK writegate.runs IN EXCLUSIVE MODE; SELECT 'locked';");
    psql.prints("locked").await;
    Box::new(psql)
}

async fn read(gate: &Gate) {
    let site = Origin::plain().await;
    for n in 0..READS {
        let page = gate.client().get(site.url(&format!("/page/{n}")));
        page.send().await.assert_passed();
    }
    assert_eq!(site.received().len(), READS);
}

/// Gives the exit code.
async fn end(gate: &Gate, signal: Signal) -> Option<i32> {
    gate.process.signal(signal);
    gate.process.exit().await.code()
}

fn left_behind(gate: &Gate) -> Vec<PathBuf> {
    let files = fs::read_dir(gate.state().join("unrecorded"))
        .into_iter()
        .flatten();
    files.map(|file| file.unwrap().path()).collect()
}

/// The name has it. A slow read has two entries, so it may be more than the number of reads.
fn count_in(file: &std::path::Path) -> Option<usize> {
    file.file_name()?.to_str()?.split('.').nth(2)?.parse().ok()
}

async fn until_counted(gate: &Gate) {
    eventually("the reads to be counted", async || {
        let mut counts = left_behind(gate)
            .into_iter()
            .filter_map(|file| count_in(&file));
        counts.find(|count| *count >= READS)
    })
    .await;
}

#[tokio::test]
async fn reads_from_before_a_stop_are_added_once_by_the_next_gate() {
    let gate = Gate::start().await;
    let lock = lock(&gate).await;
    read(&gate).await;
    assert_eq!(end(&gate, Signal::TERM).await, Some(2));
    gate.process
        .announces("entries are not in it, and they are kept in")
        .await;
    let file = left_behind(&gate).remove(0);
    let text = fs::read(&file).unwrap();

    let found = verify(&gate, &["--expect", "no-method=GET"]).await;
    assert_eq!(found["lost"], count_in(&file).unwrap());
    assert!(failed(&found).contains(&"no-method=GET"));
    assert_eq!(gate.cli(&["export"]).await.code, 2);

    drop(lock);
    let next = gate.again().start().await;
    assert!(left_behind(&gate).is_empty());
    // As after a crash between the commit and the file's removal.
    fs::write(&file, text).unwrap();
    let found = verify(&next, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!([&found["reads"], &found["lost"]], [READS, 0]);
    assert!(left_behind(&gate).is_empty());
}

#[tokio::test]
async fn entries_that_were_saved_in_part_are_counted_for_the_rest() {
    let gate = Gate::start().await;
    let lock = lock(&gate).await;
    read(&gate).await;
    end(&gate, Signal::TERM).await;
    drop(lock);
    let file = left_behind(&gate).remove(0);
    let text = fs::read_to_string(&file).unwrap();
    let lines: Vec<_> = text.lines().collect();
    let cut = format!("\u{feff}{}\r\n\r\n{}", lines[0], &lines[1][..50]);
    fs::write(&file, cut).unwrap();

    let log = gate.log().await;
    assert_eq!(log.len(), 2, "{log:#?}");
    assert!(log[0]["url"].as_str().unwrap().ends_with("/page/0"));
    assert_eq!(log[1]["count"], lines.len() - 1);
    assert_eq!(verify(&gate, &[]).await["ok"], true);
}

#[tokio::test]
async fn a_gate_that_is_killed_in_an_outage_leaves_the_number() {
    let gate = Gate::start().await;
    let lock = lock(&gate).await;
    read(&gate).await;
    until_counted(&gate).await;
    end(&gate, Signal::KILL).await;
    drop(lock);
    let found = verify(&gate, &[]).await;
    assert!(found["lost"].as_u64().unwrap() >= READS as u64, "{found:#}");
    assert_eq!(found["checks"][0]["ok"], true);
    gate.logged(serde_json::json!({ "kind": "lost" })).await;
}

#[tokio::test]
async fn a_live_gate_records_its_own_reads_after_an_outage() {
    let gate = Gate::start().await;
    let lock = lock(&gate).await;
    read(&gate).await;
    until_counted(&gate).await;
    gate.process.signal(Signal::STOP);
    assert_eq!(verify(&gate, &[]).await["lost"], 0);
    gate.process.signal(Signal::CONT);
    drop(lock);
    gate.process.announces("can be written again").await;
    assert_eq!(end(&gate, Signal::TERM).await, Some(0));
    assert!(left_behind(&gate).is_empty());
    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!([&found["reads"], &found["lost"]], [READS, 0]);
}

#[tokio::test]
async fn a_gate_that_can_save_nothing_says_how_many_are_lost() {
    let gate = Gate::start().await;
    fs::write(gate.state().join("unrecorded"), "in the way").unwrap();
    let _lock = lock(&gate).await;
    read(&gate).await;
    assert_eq!(end(&gate, Signal::TERM).await, Some(2));
    gate.process
        .announces("entries are not in it, and they are lost")
        .await;
}
