//! Gates that share a PostgreSQL store while they, or it, fail. Judged by what the site received.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::faults::{RULES, post};
use crate::support::postgres::Server;
use crate::support::{Api, Gate, Origin, Process, Signal, eventually, writegate};
use crate::verify::{states, verify};

/// Each on a state folder of its own, as on a machine of its own.
async fn gate_on(store: &str) -> Gate {
    Gate::with().rules(RULES).store(store).start().await
}

async fn entries(gate: &Gate) -> Vec<Value> {
    gate.cli(&["log", "--all", "--json"]).await.json_lines()
}

fn keep_writing(busy: &mut JoinSet<()>, gate: &Gate, site: &Origin) {
    for (client, verb) in ["save", "save", "publish", "publish"].iter().enumerate() {
        let proxy = gate.proxy.clone();
        let host = format!("Host: {}", site.authority());
        let url = site.url(&format!("/{verb}/{proxy}-{client}"));
        busy.spawn(async move {
            for number in 0..20_000 {
                post(&proxy, &format!("{url}-{number}"), &host, "{}")
                    .await
                    .ok();
                sleep(Duration::from_millis(10)).await;
            }
        });
    }
}

/// Clicks twice on every card.
async fn keep_approving(api: Api) {
    loop {
        let answer = api.send("GET", "/api/holds", &[], "").await;
        let holds = (answer.status == 200).then(|| answer.json());
        for hold in holds.iter().flat_map(|holds| holds.as_array().unwrap()) {
            let path = format!("/api/holds/{}/approve", hold["id"].as_str().unwrap());
            let approve = || api.post(&path, json!({"digest": hold["digest"]}));
            tokio::join!(approve(), approve());
        }
        sleep(Duration::from_millis(20)).await;
    }
}

/// Waits until more saves and approved requests have come through each of the gates.
async fn all_make_progress(gates: &[Gate], site: &Origin) {
    let before = site.requests().len();
    eventually("traffic through each gate", async || {
        let new = site.requests().split_off(before);
        let enough = |gate: &Gate, verb| {
            let prefix = format!("POST /{verb}/{}-", gate.proxy);
            new.iter().filter(|it| it.starts_with(&prefix)).count() >= 8
        };
        gates
            .iter()
            .all(|gate| enough(gate, "save") && enough(gate, "publish"))
            .then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn three_gates_and_a_console_outlive_a_killed_gate_and_a_crashed_database() {
    let mut server = Server::start().await;
    let site = Origin::plain().await;
    let store = format!("{}?lease=6s", server.url());
    // At once, on a database with no tables yet.
    let gates: [Gate; 3] = tokio::join!(gate_on(&store), gate_on(&store), gate_on(&store)).into();
    let console_state = tempfile::tempdir().unwrap();
    let alone = ["console", "--admin", "127.0.0.1:0", "--store", &store];
    let console = Process::spawn(writegate(console_state.path()).args(alone));
    let api = Api {
        address: console.banner_address("console").await,
        token: std::fs::read_to_string(console_state.path().join("approver.token"))
            .unwrap()
            .trim()
            .into(),
    };
    let mut busy = JoinSet::new();
    gates
        .iter()
        .for_each(|gate| keep_writing(&mut busy, gate, &site));
    busy.spawn(keep_approving(api));

    all_make_progress(&gates, &site).await;
    gates[2].stop(Signal::KILL).await;
    all_make_progress(&gates[..2], &site).await;
    for _ in 0..2 {
        server.crash().await;
        gates[0]
            .process
            .announces("the ledger cannot be written")
            .await;
        server.restart().await;
        all_make_progress(&gates[..2], &site).await;
    }
    busy.shutdown().await;
    for gate in &gates[..2] {
        assert!(gate.stop(Signal::TERM).await.success());
    }

    let mut unused = HashSet::new();
    for entry in entries(&gates[0]).await {
        if entry["outcome"] == "sending" {
            let url = entry["url"].as_str().unwrap();
            assert_eq!(entry["decision"] == "approved", url.contains("/publish/"));
            assert!(unused.insert(url.to_owned()), "{url} was permitted twice");
        }
    }
    let arrivals = site.received();
    for arrival in &arrivals {
        let url = site.url(&arrival.target);
        assert!(unused.remove(&url), "{url} came twice, or unrecorded");
    }
    eventually("the killed gate's lease to end", async || {
        let mut states = states(&verify(&gates[0], &[]).await).join(" ");
        states = states.replace("closed", "");
        (states.trim() == "crashed").then_some(())
    })
    .await;
    assert!(gates[0].pending().await.is_empty());
    let keys = gates[0].cli(&["keys"]).await.ok();
    assert_eq!(keys.lines().count(), 3);
    let pins: Vec<_> = keys.lines().flat_map(|key| ["--key", key]).collect();
    let found = verify(&gates[0], &pins).await;
    assert_eq!(found["ok"], true, "{:#}", found["checks"]);
    assert_eq!(verify(&gates[0], &pins[2..]).await["ok"], false);
    let approved = arrivals
        .iter()
        .filter(|it| it.target.starts_with("/publish"));
    println!(
        "arrived: {}, approved: {}, recorded and not arrived: {}",
        arrivals.len(),
        approved.count(),
        unused.len()
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_gate_that_comes_back_after_its_lease_sends_nothing_that_it_held() {
    let server = Server::start().await;
    let site = Origin::plain().await;
    let gate = gate_on(&format!("{}?lease=6s", server.url())).await;
    let approved = gate.client().post(site.url("/publish/approved")).start();
    let hold = gate.hold().await;
    let pending = gate.client().post(site.url("/publish/pending")).start();
    gate.holds(2).await;

    gate.process.signal(Signal::STOP);
    server.sql(&format!(
        "UPDATE holds SET state = 'approved', decided_by = 'owner' WHERE id = '{hold}'"
    ));
    gate.hold_becomes(&hold, "interrupted").await;
    assert!(gate.pending().await.is_empty());
    // One that starts now takes it for dead, and tidies up after it.
    let _other = gate_on(&server.url()).await;
    gate.process.signal(Signal::CONT);

    for answer in [approved.answer().await, pending.answer().await] {
        assert!(
            answer.status >= 400 && answer.text().contains("interrupted"),
            "{answer:?}"
        );
    }
    gate.client()
        .post(site.url("/save/later"))
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests(), ["POST /save/later"]);
    let found = verify(&gate, &[]).await;
    assert_eq!(
        (&found["ok"], states(&found)),
        (&json!(true), vec!["live", "live"])
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_decision_is_announced_to_its_gate_and_arrives_even_if_it_is_not() {
    let server = Server::start().await;
    let site = Origin::plain().await;
    let gate = gate_on(&server.url()).await;
    let first = gate.client().post(site.url("/publish/1")).start();
    let hold = gate.hold().await;
    let listening = "SELECT query FROM pg_stat_activity WHERE query LIKE 'LISTEN %'";
    let listen = eventually("the gate to listen", async || server.sql(listening).pop()).await;
    let decide = format!("UPDATE holds SET state = 'denied' WHERE id = '{hold}'");
    let heard = server.sql(&format!("{listen}; {decide}")).concat();
    assert!(
        heard.contains(listen.trim_start_matches("LISTEN ")),
        "{heard}"
    );
    first.answer().await.assert_stopped(403, "denied");

    server.sql("ALTER TABLE holds DISABLE TRIGGER decided");
    let second = gate.client().post(site.url("/publish/2")).start();
    gate.approve(&gate.hold().await).await;
    second.answer().await.assert_passed();
    assert_eq!(site.requests(), ["POST /publish/2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_the_database_is_down_reads_go_on_and_writes_and_holds_wait_for_it() {
    let mut server = Server::start().await;
    let site = Origin::plain().await;
    let setup = Gate::with()
        .rules(RULES)
        .store(&format!("{}?lease=5m", server.url()));
    let gate = setup.args(&["--require-task"]).start().await;
    let issued = gate.cli(&["task", "add", "worker", "--json"]).await.json();
    let client = gate
        .client()
        .with_credentials("worker", issued["password"].as_str().unwrap());
    let held = client.post(site.url("/publish/held")).start();
    let hold = gate.hold().await;

    server.crash().await;
    for path in ["/save/refused", "/publish/refused"] {
        let answer = client.post(site.url(path)).send().await;
        assert!(
            answer.status >= 400 && answer.text().contains("ledger"),
            "{answer:?}"
        );
    }
    client.get(site.url("/read")).send().await.assert_passed();
    let guess = gate.client().with_credentials("worker", "guess");
    assert_eq!(guess.get(site.url("/guessed")).send().await.status, 423);
    assert_eq!(gate.api().send("GET", "/readyz", &[], "").await.status, 503);
    assert_eq!(site.requests(), ["GET /read"]);

    server.restart().await;
    gate.process
        .announces("the ledger can be written again")
        .await;
    gate.logged(json!({"url": site.url("/read"), "outcome": "sent"}))
        .await;
    gate.approve(&hold).await;
    held.answer().await.assert_passed();
    assert_eq!(site.requests(), ["GET /read", "POST /publish/held"]);
    assert_eq!(verify(&gate, &[]).await["ok"], true);
}

/// Stands before the server. Once armed, it hangs up in place of the answer to the first COMMIT
/// of a transaction that mentions `unheard`.
async fn lose_an_answer(listener: TcpListener, port: u16, armed: Arc<AtomicBool>) {
    let mut relays = JoinSet::new();
    while let Ok((mut gate, _)) = listener.accept().await {
        let armed = Arc::clone(&armed);
        relays.spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
            let mut up = vec![0; 1 << 16];
            let mut down = vec![0; 1 << 16];
            let mut doomed = false;
            let has = |bytes: &[u8], word: &[u8]| memchr::memmem::find(bytes, word).is_some();
            loop {
                tokio::select! {
                    read = gate.read(&mut up) => match &up[..read?] {
                        [] => return std::io::Result::Ok(()),
                        bytes => {
                            doomed |= has(bytes, b"unheard") && armed.swap(false, Ordering::Relaxed);
                            server.write_all(bytes).await?;
                        }
                    },
                    read = server.read(&mut down) => match &down[..read?] {
                        [] => return Ok(()),
                        bytes if doomed && has(bytes, b"COMMIT") => return Ok(()),
                        bytes => gate.write_all(bytes).await?,
                    },
                }
            }
        });
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_answer_is_lost_sends_nothing_and_the_ledger_says_so() {
    let server = Server::start().await;
    let site = Origin::plain().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let armed = Arc::default();
    let store = format!(
        "postgres://postgres@{}/fleet?sslmode=disable",
        listener.local_addr().unwrap()
    );
    let _relay = AbortOnDropHandle::new(tokio::spawn(lose_an_answer(
        listener,
        server.port,
        Arc::clone(&armed),
    )));
    let gate = gate_on(&store).await;
    let client = gate.client();
    let arm = || armed.store(true, Ordering::Relaxed);
    let story = async |path: &str, length: usize| {
        eventually(path, async || {
            let mut entries = entries(&gate).await;
            entries.retain(|entry| entry["url"] == site.url(path));
            let told = |entry: &Value| {
                format!("{} {}", entry["decision"], entry["outcome"]).replace('"', "")
            };
            (entries.len() >= length).then(|| entries.iter().map(told).collect::<Vec<_>>())
        })
        .await
    };

    arm();
    client
        .get(site.url("/unheard"))
        .send()
        .await
        .assert_passed();
    gate.process
        .announces("the ledger can be written again")
        .await;
    assert_eq!(
        story("/unheard", 1)
            .await
            .iter()
            .filter(|it| *it == "passed sent")
            .count(),
        1
    );

    arm();
    assert!(client.post(site.url("/save/unheard")).send().await.status >= 400);
    assert_eq!(
        story("/save/unheard", 3).await,
        ["passed sending", "passed failed", "blocked not_sent"]
    );

    arm();
    assert!(
        client
            .post(site.url("/publish/unheard"))
            .send()
            .await
            .status
            >= 400
    );
    assert_eq!(
        story("/publish/unheard", 2).await[..2],
        ["pending not_sent", "interrupted not_sent"]
    );
    assert!(gate.pending().await.is_empty());

    let approved = client.post(site.url("/publish/unheard-approval")).start();
    let hold = gate.hold().await;
    arm();
    gate.cli(&["approve", &hold]).await;
    assert!(approved.answer().await.status >= 400);
    assert_eq!(
        story("/publish/unheard-approval", 4).await[2..],
        ["approved sending", "approved failed"]
    );

    assert_eq!(site.requests(), ["GET /unheard"]);
    let found = verify(&gate, &[]).await;
    assert_eq!(
        (&found["ok"], &found["unknown"]["count"]),
        (&json!(true), &json!(0)),
        "{found:#}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_approval_is_not_sent_if_its_commit_outlasts_the_lease_or_its_hold_is_gone() {
    let server = Server::start().await;
    let site = Origin::plain().await;
    let gate = gate_on(&format!("{}?lease=6s", server.url())).await;
    server.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(6.5); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER stall AFTER UPDATE ON holds INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.state = 'sending') EXECUTE FUNCTION stall()",
    );
    let slow = gate.client().post(site.url("/publish/slow")).start();
    gate.cli(&["approve", &gate.hold().await]).await;
    assert_eq!(slow.answer().await.status, 403);

    let gone = gate.client().post(site.url("/publish/gone")).start();
    server.sql(&format!(
        "DELETE FROM holds WHERE id = '{}'",
        gate.hold().await
    ));
    gone.answer().await.assert_stopped(403, "aborted");
    gate.client()
        .post(site.url("/save/later"))
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests(), ["POST /save/later"]);
    let found = verify(&gate, &[]).await;
    assert_eq!(
        (&found["ok"], &found["failed"]["count"]),
        (&json!(true), &json!(1)),
        "{found:#}"
    );
}
