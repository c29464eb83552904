//! Many clients, many hosts, too few file descriptors, and nothing to do.
#![cfg(target_os = "linux")]

use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::{Gate, Origin, Signal, eventually, raw};

fn descriptors(gate: &Gate) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", gate.process.id()))
        .unwrap()
        .count()
}

#[tokio::test]
#[ignore = "needs a hard limit of over 8,000 file descriptors"]
async fn reads_are_served_beside_5000_open_connections_and_1000_holds() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .unwrap();
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let client = gate.client();
    let at_rest = descriptors(&gate);
    let mut silent: Vec<_> = stream::iter(0..5000)
        .then(|_| client.dial())
        .collect()
        .await;
    for half_way in silent.iter_mut().take(1000) {
        half_way
            .write_all(b"POST http://localhost/save HTTP/1.1\r\nContent-")
            .await
            .unwrap();
    }
    let held: Vec<_> = (0..1000)
        .map(|number| client.delete(site.url(&format!("/notes/{number}"))).start())
        .collect();
    let holds = gate.holds(1000).await;

    client.get(site.url("/notes")).send().await.assert_passed();
    gate.approve(&holds[500]).await;
    gate.hold_becomes(&holds[500], "sent").await;
    assert_eq!(site.received().len(), 2);
    gate.cli(&["cancel", "default"]).await.ok();
    let statuses: Vec<_> = stream::iter(held)
        .then(async |held| held.answer().await.status)
        .collect()
        .await;
    assert_eq!(
        statuses.iter().filter(|status| **status == 403).count(),
        999
    );
    assert_eq!(site.received().len(), 2);
    drop(silent);
    eventually("the descriptors to come back", async || {
        (descriptors(&gate) < at_rest + 30).then_some(())
    })
    .await;
}

/// Lowers the gate's limit, and has idle clients take all the descriptors that they may.
async fn crowd_out(gate: &Gate) -> Vec<raw::Stream> {
    let few = Some(128);
    let limit = Rlimit {
        current: few,
        maximum: few,
    };
    let pid = Pid::from_raw(gate.process.id() as i32);
    prlimit(pid, Resource::Nofile, limit).unwrap();
    let client = gate.client();
    // They arrive while it is stopped, so that it finds them all waiting at once.
    gate.process.signal(Signal::STOP);
    let crowd = stream::iter(0..150).then(|_| client.dial()).collect().await;
    gate.process.signal(Signal::CONT);
    gate.process.announces("out of file descriptors").await;
    crowd
}

#[tokio::test]
async fn a_gate_that_is_out_of_descriptors_waits_without_spinning_and_recovers() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let crowd = crowd_out(&gate).await;
    // A gate that spins can always run, so it is seen asleep on no machine, however busy.
    eventually("the gate to sleep", async || {
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(7)).await;
            is_asleep(&gate).then_some(())?;
        }
        Some(())
    })
    .await;

    let waiting = gate.client().get(site.url("/")).start();
    drop(crowd);
    waiting.answer().await.assert_passed();
    let save = gate.client().post(site.url("/save"));
    save.send().await.assert_passed();
    assert_eq!(site.requests(), ["GET /", "POST /save"]);
}

#[tokio::test]
async fn the_ledger_the_console_and_reloads_work_when_idle_clients_have_all_they_may() {
    let site = Origin::plain().await;
    let gate = Gate::with().saving_anything().start().await;
    let client = gate.client();
    let mut early = client.connect(&site.url("/")).await;
    let hello = client.get("http://writegate.internal/nowhere");
    assert_eq!(hello.send_on(&mut early).await.status, 404);
    let _crowd = crowd_out(&gate).await;

    let upload = client.post(site.url("/save"));
    let upload = upload.header("content-type", "image/png");
    let answer = upload.body(vec![1; 2 << 20]).send_on(&mut early).await;
    answer.assert_passed();
    gate.logged(json!({"method": "POST", "outcome": "sent"}))
        .await;

    let approver = async {
        let hold = gate.hold().await;
        let listed = gate.api().get("/api/holds").await;
        assert!(listed.to_string().contains(&hold), "{listed}");
        gate.approve(&hold).await;
    };
    let delete = client.delete(site.url("/notes/1")).send_on(&mut early);
    tokio::join!(delete, approver).0.assert_passed();

    let rules = "rule = [{ id = 'none', tier = 'block', paths = '/closed' }]";
    gate.again().rules(rules);
    eventually("the new rules", async || {
        let answer = client.get(site.url("/closed")).send_on(&mut early).await;
        (answer.status == 403).then_some(())
    })
    .await;
}

#[tokio::test]
async fn idle_connections_to_the_console_leave_descriptors_for_the_ledger() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let client = gate.client();
    let mut early = client.connect(&site.url("/")).await;
    let hello = || client.get("http://writegate.internal/nowhere");
    assert_eq!(hello().send_on(&mut early).await.status, 404);
    let _crowd = crowd_out(&gate).await;
    let connect = |_| std::net::TcpStream::connect(&gate.admin).unwrap();
    let _at_the_console: Vec<_> = (0..100).map(connect).collect();
    assert_eq!(hello().send_on(&mut early).await.status, 404);

    let approver = async { gate.approve(&gate.hold().await).await };
    let delete = client.delete(site.url("/notes/1")).send_on(&mut early);
    tokio::join!(delete, approver).0.assert_passed();
    assert_eq!(site.requests(), ["DELETE /notes/1"]);
}

fn threads(gate: &Gate) -> impl Iterator<Item = PathBuf> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", gate.process.id())).unwrap();
    threads.map(|thread| thread.unwrap().path().join("status"))
}

/// Whether none of its threads is running or waiting for a core.
fn is_asleep(gate: &Gate) -> bool {
    threads(gate).all(|file| {
        let status = std::fs::read_to_string(file).unwrap_or_default();
        !status.contains("State:\tR")
    })
}

/// The number after `name` in a status file of `/proc`.
fn status(path: impl AsRef<std::path::Path>, name: &str) -> u64 {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(name));
    line.map_or(0, |line| {
        line.split_whitespace().next().unwrap().parse().unwrap()
    })
}

/// The gate takes `*.localhost` for loopback by itself, so no resolver hears these names.
#[tokio::test]
async fn a_flood_of_new_host_names_leaves_a_bounded_number_of_connections() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--only-host", "*.localhost"]);
    let gate = gate.start().await;
    let client = gate.client();
    let at_rest = descriptors(&gate);
    let url = |number| format!("http://h{number}.localhost:{}/", site.port);
    let mut connection = client.connect(&url(0)).await;
    for number in 1..=600 {
        for url in [url(number), url(0)] {
            let answer = client.get(url).send_on(&mut connection).await;
            answer.assert_passed();
        }
    }
    assert!(descriptors(&gate) < at_rest + 300);
    // The site in steady use kept its connection.
    assert!(site.connections() < 650, "{}", site.connections());
}

#[tokio::test]
async fn an_idle_gate_hardly_wakes() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let client = gate.client();
    client.post(site.url("/save")).send().await.assert_passed();
    let _open = (
        client.dial().await,
        client.tunnel_to(&site.url("/")).await,
        client.clone().http2().connect(&site.url("/")).await,
        client.websocket(&site.url("/socket"), &[]).await.unwrap(),
    );
    let wakings = || {
        let counts = threads(&gate).map(|file| status(file, "voluntary_ctxt_switches:"));
        counts.sum::<u64>()
    };
    // The allowance grows with the time that really passed, which is more on a busy machine.
    eventually("a quiet second", async || {
        let began = Instant::now();
        let before = wakings();
        tokio::time::sleep(Duration::from_secs(1)).await;
        let woken = wakings().abs_diff(before) as f64;
        let allowed = 10.0 * began.elapsed().as_secs_f64();
        (is_asleep(&gate) && woken <= allowed).then_some(())
    })
    .await;
}
