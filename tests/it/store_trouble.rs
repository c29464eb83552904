//! A store that is restored from a copy, locked, slow or on a full disk.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::faults::RULES;
use crate::support::postgres::Server;
use crate::support::{Answer, Call, Gate, Origin, Signal, eventually};
use crate::verify::verify;

#[tokio::test]
async fn a_restored_ledger_takes_writes_while_it_is_being_read() {
    let site = Origin::plain().await;
    let first = Gate::with().rules(RULES).start().await;
    let copy = first.state().join("copy.db");
    let path = copy.to_str().unwrap();
    first.database().execute("VACUUM INTO ?1", [path]).unwrap();
    first.stop(Signal::TERM).await;

    let as_copied = fs::read(&copy).unwrap();
    first.cli(&["log", "--all", "--store", path]).await.ok();
    assert!(fs::read(&copy).unwrap() == as_copied, "reading changed it");

    let gate = first.again().store(path).start().await;
    let reader = rusqlite::Connection::open(&copy).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    let count = reader.query_one("SELECT count(*) FROM entries", [], |row| row.get(0));
    assert_ne!(count.as_ref(), Ok(&0_i64));
    let save = gate.client().post(site.url("/save/1"));
    save.send().await.assert_passed();
    assert_eq!(site.requests(), ["POST /save/1"]);
    for file in [copy.clone(), first.state().join("copy.db-wal")] {
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    }
}

/// Each request arrives while the gate is already waiting to record a read. The three seconds do
/// not include the machine's own delay, which is measured by a request that needs no store. That
/// delay varies, so a late answer is tried again.
async fn is_refused_within_three_seconds(gate: &Gate, site: &Origin) {
    for path in ["/save/1", "/publish/1"] {
        eventually("a refusal within three seconds", async || {
            let read = gate.client().get(site.url("/"));
            read.send().await.assert_passed();
            // Leaves the writer time to start on the read's entry. The limit holds either way.
            tokio::time::sleep(Duration::from_millis(100)).await;
            let (answer, wait) = timed(gate.client().post(site.url(path))).await;
            answer.assert_stopped(423, "blocked");
            assert!(answer.text().contains("lock"), "{answer:?}");
            let (_, delay) = timed(gate.client().get("http://writegate.internal/nowhere")).await;
            println!("{path}: {wait:?}, with a delay of {delay:?}");
            (wait < Duration::from_secs(3) + delay).then_some(())
        })
        .await;
    }
}

async fn timed(call: Call) -> (Answer, Duration) {
    let sent = Instant::now();
    (call.send().await, sent.elapsed())
}

async fn nothing_refused_is_sent_later(gate: &Gate, site: &Origin) {
    gate.logged(json!({"url": site.url("/publish/1")})).await;
    gate.holds(0).await;
    let save = gate.client().post(site.url("/save/after"));
    save.send().await.assert_passed();
    gate.stop(Signal::TERM).await;
    let mut writes = site.requests();
    writes.retain(|request| request != "GET /");
    assert_eq!(writes, ["POST /save/after"]);
    let found = verify(gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(found["left"]["count"], 1, "{found:#}");
    assert_eq!(found["unknown"]["count"], 0, "{found:#}");
}

#[tokio::test]
async fn a_locked_file_refuses_within_three_seconds_of_the_request() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    let database = gate.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    is_refused_within_three_seconds(&gate, &site).await;
    drop(database);
    nothing_refused_is_sent_later(&gate, &site).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_locked_table_refuses_within_three_seconds_of_the_request() {
    let server = Server::start().await;
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).store(&server.url()).start().await;
    let psql = crate::support::Process::spawn(
        std::process::Command::new("psql").args(["-X", &server.url()]),
    );
    psql.type_line("BEGIN; LOCK writegate.entries IN EXCLUSIVE MODE;");
    psql.prints("LOCK TABLE").await;
    is_refused_within_three_seconds(&gate, &site).await;
    psql.exit().await;
    nothing_refused_is_sent_later(&gate, &site).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_commits_after_its_client_was_refused_is_taken_back() {
    let server = Server::start().await;
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).store(&server.url()).start().await;
    server.sql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql \
         AS 'BEGIN PERFORM pg_sleep(5); RETURN NEW; END'; \
         CREATE TRIGGER slow BEFORE INSERT ON entries FOR EACH ROW \
         WHEN (NEW.outcome = 'sending' AND NEW.body LIKE '%/save/1%' OR NEW.decision = 'pending') \
         EXECUTE FUNCTION slow()",
    );
    for (path, taken_back) in [
        ("/save/1", "outcome = 'failed'"),
        ("/publish/1", "body LIKE '%did not confirm it\"%'"),
    ] {
        let answer = gate.client().post(site.url(path)).send().await;
        answer.assert_stopped(423, "blocked");
        let query = format!("SELECT id FROM entries WHERE {taken_back}");
        eventually(taken_back, async || server.sql(&query).pop()).await;
    }
    assert_eq!(server.sql("SELECT state FROM holds"), ["interrupted"]);
    nothing_refused_is_sent_later(&gate, &site).await;
}

#[cfg(target_os = "linux")]
mod full_disk {
    use std::fs;
    use std::path::Path;
    use std::process::Command;

    use tempfile::TempDir;

    use super::{Gate, Origin, RULES, Signal};
    use crate::support::{Client, Process, run, writegate};

    /// Runs `command` with a tmpfs of 4 MiB on `disk`, after `script` has run there.
    fn on_small_disk(disk: &Path, script: &str, command: &Command) -> Command {
        let script = format!(
            r#"mount -t tmpfs -o size=4m,mode=700 small "$0"; cd "$0"; {script}; exec "$@""#
        );
        let mut unshare = Command::new("unshare");
        unshare.args(["-Urm", "sh", "-ec", &script]).arg(disk);
        unshare.arg(command.get_program()).args(command.get_args());
        unshare.env_remove("WRITEGATE_STORE");
        unshare
    }

    #[tokio::test]
    #[ignore = "needs user and mount namespaces"]
    async fn refusals_and_the_log_name_it_and_the_gate_recovers() {
        let site = Origin::plain().await;
        let disk = TempDir::new().unwrap();
        let setup = Gate::with().rules(RULES).args(&["--store", "ledger.db"]);
        let gate = Process::spawn(&mut on_small_disk(disk.path(), ":", &setup.command()));
        let proxy = gate.banner_address("proxy").await;
        let client = Client::new(&proxy, Path::new("unused for plain HTTP"));
        let filler = format!("/proc/{}/cwd/filler", gate.id());
        fs::write(&filler, vec![1; 4 << 20]).unwrap_err();

        let answer = client.post(site.url("/save/during")).send().await;
        answer.assert_stopped(423, "blocked");
        assert!(answer.text().contains("the disk is full"), "{answer:?}");
        gate.announces("the disk is full").await;

        fs::remove_file(filler).unwrap();
        let answer = client.post(site.url("/save/after")).send().await;
        answer.assert_passed();
        assert_eq!(site.requests(), ["POST /save/after"]);
    }

    #[tokio::test]
    #[ignore = "needs user and mount namespaces"]
    async fn commands_name_it_and_doctor_fails() {
        let gate = Gate::start().await;
        gate.stop(Signal::TERM).await;
        let disk = TempDir::new().unwrap();
        let store = disk.path().join("ledger.db");
        let store = ["--store", store.to_str().unwrap()];
        let fill = "cat /dev/zero >filler 2>/dev/null || :";
        let restored = format!("cp -a '{}'/. .; {fill}", gate.state().display());
        let no_inodes = r#"mount -o remount,nr_inodes=2 "$0"; touch a b c 2>/dev/null || :"#;
        let serve = ["serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"];
        for (state, flags) in [(disk.path(), &[][..]), (&gate.state(), &store)] {
            for (script, words, code) in [
                (&*restored, &["doctor"][..], 1),
                (fill, &["doctor"], 1),
                (no_inodes, &["doctor"], 1),
                (&restored, &["pending"], 2),
                (&restored, &serve, 2),
            ] {
                let mut command = writegate(state);
                command.args(words).args(flags);
                let output = run(&mut on_small_disk(disk.path(), script, &command)).await;
                let said = format!("{}{}", output.stdout, output.stderr);
                assert!(
                    output.code == code && said.contains("the disk is full"),
                    "{script} {words:?} {flags:?}: {output:?}"
                );
            }
        }
    }
}
