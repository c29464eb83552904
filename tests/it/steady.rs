//! Many clients, many hosts, too few file descriptors, and nothing to do.
#![cfg(target_os = "linux")]

use std::time::Duration;

use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
use tokio::io::AsyncWriteExt;

use crate::support::{Gate, Origin, eventually};

fn descriptors(gate: &Gate) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", gate.process.id()))
        .unwrap()
        .count()
}

/// Clock ticks of CPU, usually a hundred a second, that the gate uses while it is left alone.
async fn ticks_in_a_second(gate: &Gate) -> u64 {
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", gate.process.id())).unwrap();
        stat.rsplit(')')
            .next()
            .unwrap()
            .split_whitespace()
            .skip(11)
            .take(2)
            .map(|field| field.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    let before = ticks();
    tokio::time::sleep(Duration::from_secs(1)).await;
    ticks() - before
}

#[tokio::test]
#[ignore = "needs a hard limit of over 7,000 file descriptors"]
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
    let (site, gate) = (Origin::plain().await, Gate::start().await);
    let (client, at_rest) = (gate.client(), descriptors(&gate));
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

#[tokio::test]
async fn a_gate_that_is_out_of_descriptors_waits_without_spinning_and_recovers() {
    let (site, gate) = (Origin::plain().await, Gate::start().await);
    let few = Some(descriptors(&gate) as u64 + 20);
    prlimit(
        Pid::from_raw(gate.process.id() as i32),
        Resource::Nofile,
        Rlimit {
            current: few,
            maximum: few,
        },
    )
    .unwrap();
    let client = gate.client();
    let crowd: Vec<_> = stream::iter(0..60).then(|_| client.dial()).collect().await;
    eventually("the warning", async || {
        gate.process
            .stderr()
            .contains("out of file descriptors")
            .then_some(())
    })
    .await;
    assert!(ticks_in_a_second(&gate).await < 15);

    drop(crowd);
    eventually("a read to pass", async || {
        (client.get(site.url("/")).send().await.status == 200).then_some(())
    })
    .await;
    client.post(site.url("/save")).send().await.assert_passed();
    assert_eq!(site.requests(), ["GET /", "POST /save"]);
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
    let (client, at_rest) = (gate.client(), descriptors(&gate));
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
    let (site, gate) = (Origin::tls().await, Gate::start().await);
    let client = gate.client();
    client.post(site.url("/save")).send().await.assert_passed();
    let _open = (
        client.dial().await,
        client.tunnel_to(&site.url("/")).await,
        client.clone().http2().connect(&site.url("/")).await,
        client.websocket(&site.url("/socket"), &[]).await.unwrap(),
    );
    let wakings = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", gate.process.id())).unwrap();
        let files = threads.map(|thread| thread.unwrap().path().join("status"));
        let counts = files.map(|file| status(file, "voluntary_ctxt_switches:"));
        counts.sum::<u64>()
    };
    eventually("a quiet second", async || {
        let before = wakings();
        let ticks = ticks_in_a_second(&gate).await;
        (ticks <= 1 && wakings().abs_diff(before) <= 10).then_some(())
    })
    .await;
}
