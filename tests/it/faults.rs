//! Crashes, a full disk and a locked database, judged by what the site received.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::support::{Gate, Origin, Signal, eventually, noise};
use crate::verify::{states, verify};

pub(crate) const RULES: &str = "[gate]\nwhile_pending = 'allow_writes'\n\
    [[rule]]\nid = 'read'\ntier = 'read'\nmethods = 'GET'\n\
    [[rule]]\nid = 'save'\ntier = 'write'\npaths = '/save/*'\n\
    [[rule]]\nid = 'publish'\ntier = 'irreversible'\npaths = '/publish/*'";

/// A POST to a gate that may die at any moment.
pub(crate) async fn post(
    address: &str,
    target: &str,
    headers: &str,
    body: &str,
) -> std::io::Result<()> {
    let mut stream = TcpStream::connect(address).await?;
    let request = format!(
        "POST {target} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).await?;
    stream.read_to_end(&mut Vec::new()).await.map(drop)
}

/// Two clients that write, two that publish, and an approver who clicks twice.
fn keep_busy(gate: &Gate, site: &Origin, round: usize) -> JoinSet<()> {
    let mut busy = JoinSet::new();
    for (client, verb) in ["save", "save", "publish", "publish"].iter().enumerate() {
        let proxy = gate.proxy.clone();
        let host = format!("Host: {}", site.authority());
        let url = site.url(&format!("/{verb}/{round}-{client}"));
        busy.spawn(async move {
            for number in 0..200 {
                if post(&proxy, &format!("{url}-{number}"), &host, "{}")
                    .await
                    .is_err()
                {
                    break;
                }
            }
        });
    }
    let api = gate.api();
    let database = gate.database();
    let headers = format!(
        "Host: {}\r\nAuthorization: Bearer {}",
        api.address, api.token
    );
    busy.spawn(async move {
        let pending =
            "SELECT id, card ->> 'digest' FROM holds WHERE open = 1 AND state = 'pending'";
        loop {
            if let Ok((hold, digest)) =
                database.query_row(pending, [], |row| <(String, String)>::try_from(row))
            {
                let path = format!("/api/holds/{hold}/approve");
                let body = json!({"digest": digest}).to_string();
                let approve = || post(&api.address, &path, &headers, &body);
                if tokio::try_join!(approve(), approve()).is_err() {
                    break;
                }
            }
            sleep(Duration::from_millis(2)).await;
        }
    });
    busy
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn after_a_hundred_kills_every_arrival_is_in_the_ledger_and_none_came_twice() {
    let site = Origin::plain().await;
    let setup = Gate::with().rules(RULES);
    // docs/performance.md has the result of a longer run.
    let kills = std::env::var("KILLS").map_or(100, |count| count.parse().unwrap());
    for (round, random) in noise(kills).into_iter().enumerate() {
        let gate = setup.clone().start().await;
        let before = site.connections();
        let mut busy = keep_busy(&gate, &site, round);
        eventually("traffic", async || {
            (site.connections() > before).then_some(())
        })
        .await;
        sleep(Duration::from_micros(u64::from(random) * 600)).await;
        gate.process.signal(Signal::KILL);
        busy.shutdown().await;
        gate.process.exit().await;
    }
    let gate = setup.start().await;
    gate.stop(Signal::TERM).await;

    let entries = gate
        .cli(&["log", "--all", "--format", "json"])
        .await
        .json_lines();
    let permits = entries.iter().filter(|entry| entry["outcome"] == "sending");
    let mut unused = HashSet::new();
    for permit in permits {
        let url = permit["url"].as_str().unwrap();
        assert_eq!(permit["decision"] == "approved", url.contains("/publish/"));
        assert!(unused.insert(url), "{url} was permitted twice");
    }
    let arrivals = site.received();
    for arrival in &arrivals {
        let url = site.url(&arrival.target);
        assert!(
            unused.remove(url.as_str()),
            "{url} came twice, or unrecorded"
        );
    }
    let published = arrivals
        .iter()
        .filter(|it| it.target.starts_with("/publish/"))
        .count();
    assert!(
        published >= 10 && arrivals.len() >= 100,
        "{published} of {}",
        arrivals.len()
    );

    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{:#}", found["checks"]);
    assert_eq!(
        states(&found),
        [vec!["crashed"; kills], vec!["closed"]].concat()
    );
    assert_eq!(found["left"]["count"], arrivals.len() + unused.len());
    let unknown = found["unknown"]["count"].as_u64().unwrap() as usize;
    assert!(unknown >= unused.len().max(1));
    println!(
        "arrived: {}, approved: {published}, unknown: {unknown}",
        arrivals.len()
    );
}

/// `fault` puts the store out of reach, and returns what brings it back.
async fn nothing_leaves_during<Mend: FnOnce()>(fault: impl FnOnce(&Gate) -> Mend) {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    let client = gate.client();
    client
        .post(site.url("/save/before"))
        .send()
        .await
        .assert_passed();
    let approved = client.post(site.url("/publish/approved")).start();
    let hold = gate.hold().await;
    // The approval is on disk, and the gate first hears of it during the fault.
    gate.logged(json!({"outcome": "sent"})).await;
    gate.process.signal(Signal::STOP);
    gate.approve(&hold).await;
    let mend = fault(&gate);
    gate.process.signal(Signal::CONT);

    let refused =
        ["/save/during", "/publish/during"].map(|path| client.post(site.url(path)).start());
    for request in refused {
        let answer = request.answer().await;
        assert!(
            answer.status >= 400 && answer.text().contains("ledger"),
            "{answer:?}"
        );
    }
    client.get(site.url("/during")).send().await.assert_passed();
    assert_eq!(site.requests(), ["POST /save/before", "GET /during"]);

    mend();
    approved.answer().await.assert_passed();
    client
        .post(site.url("/save/after"))
        .send()
        .await
        .assert_passed();
    assert!(gate.stop(Signal::TERM).await.success());
    assert_eq!(
        site.requests()[2..],
        ["POST /publish/approved", "POST /save/after"]
    );
    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(states(&found), ["closed"]);
    let counts = [
        &found["left"]["count"],
        &found["stopped"]["count"],
        &found["reads"],
    ];
    assert_eq!(counts, [3, 2, 1], "{found:#}");
}

#[tokio::test]
async fn a_locked_database_lets_no_write_leave_and_the_gate_recovers() {
    nothing_leaves_during(|gate| {
        let database = gate.database();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        move || drop(database)
    })
    .await;
}

/// The kernel lets the store grow by part of a page, so each commit is torn.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_lets_no_write_leave_and_the_gate_recovers() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    nothing_leaves_during(|gate| {
        let pid = Pid::from_raw(gate.process.id() as i32);
        let usual = getrlimit(Resource::Fsize);
        let size = gate.state().join("ledger.db-wal").metadata().unwrap().len();
        let full = Rlimit {
            current: Some(size + 1000),
            ..usual
        };
        prlimit(pid, Resource::Fsize, full).unwrap();
        move || assert_eq!(prlimit(pid, Resource::Fsize, usual).unwrap(), full)
    })
    .await;
}
