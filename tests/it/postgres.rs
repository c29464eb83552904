//! Reaching a PostgreSQL store, and moving a ledger into it.

use std::fs;

use crate::support::postgres::Server;
use crate::support::{Gate, Origin, Signal, run, writegate};
use crate::verify::{failed, verify};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_is_as_sslmode_says_and_no_error_shows_the_password() {
    let server = Server::start().await;
    let state = tempfile::tempdir().unwrap();
    let ca = server.folder.path().join("ca.pem").display().to_string();
    let stranger = state.path().join("stranger.pem");
    fs::write(&stranger, crate::support::site_ca_pem()).unwrap();
    let stranger = stranger.display();
    let pending = async |login: &str, host: &str, query: &str| {
        let url = format!("postgres://{login}@{host}:{}/fleet?{query}", server.port);
        run(writegate(state.path())
            .args(["pending", "--store", &url])
            .env("PGPASSWORD", "p@ss word"))
        .await
    };
    // The server takes this user over TLS alone.
    for (host, query, refusal) in [
        ("127.0.0.1", String::new(), None),
        ("127.0.0.1", "sslmode=require".into(), None),
        (
            "127.0.0.1",
            format!("sslmode=verify-ca&sslrootcert={ca}"),
            None,
        ),
        (
            "localhost",
            format!("sslmode=verify-full&sslrootcert={ca}"),
            None,
        ),
        ("127.0.0.1", "sslmode=disable".into(), Some("no encryption")),
        (
            "127.0.0.1",
            format!("sslmode=verify-full&sslrootcert={ca}"),
            Some("not valid for name"),
        ),
        (
            "localhost",
            "sslmode=verify-full".into(),
            Some("UnknownIssuer"),
        ),
        (
            "localhost",
            format!("sslmode=verify-ca&sslrootcert={stranger}"),
            Some("UnknownIssuer"),
        ),
        (
            "localhost",
            format!("sslmode=require&sslrootcert={stranger}"),
            Some("UnknownIssuer"),
        ),
    ] {
        let output = pending("gate:p%40ss%20word", host, &query).await;
        assert_eq!(output.code, refusal.map_or(0, |_| 2), "{query}: {output:?}");
        assert!(
            output.stderr.contains(refusal.unwrap_or_default())
                && !output.stderr.contains("ss%20word"),
            "{query}: {output:?}"
        );
    }
    pending("gate", "127.0.0.1", "").await.ok();
    let wrong = pending("gate:hunter2", "127.0.0.1", "").await;
    assert!(
        wrong.stderr.contains("password authentication failed")
            && !wrong.stderr.contains("hunter2"),
        "{wrong:?}"
    );

    server.sql("UPDATE format SET version = 999");
    let newer = pending("gate", "127.0.0.1", "").await;
    assert!(
        newer.code == 2 && newer.stderr.contains("upgrade writegate"),
        "{newer:?}"
    );
}

/// A ledger with a pruned run, a crashed one and an approval, moved to `store` and continued there.
async fn a_ledger_moves_to(store: &str) {
    let site = Origin::plain().await;
    let first = Gate::start().await;
    for _ in 0..3 {
        first
            .client()
            .post(site.url("/articles/1/save"))
            .form("title=a")
            .send()
            .await
            .assert_passed();
    }
    first.stop(Signal::TERM).await;
    first.cli(&["prune", "--before", "0s"]).await.ok();
    let second = first.again().start().await;
    let publish = second
        .client()
        .post(site.url("/articles/1/publish"))
        .start();
    second.approve(&second.hold().await).await;
    publish.answer().await.assert_passed();
    second.stop(Signal::KILL).await;
    let bundle = first.state().join("bundle");
    let forged = first.state().join("forged");
    let bundle = bundle.to_str().unwrap();
    let forged = forged.to_str().unwrap();
    first.cli(&["export", bundle]).await.ok();

    fs::write(
        forged,
        fs::read_to_string(bundle)
            .unwrap()
            .replace("/publish", "/preview"),
    )
    .unwrap();
    assert_eq!(
        first.cli(&["import", forged, "--store", store]).await.code,
        1
    );
    first.cli(&["import", bundle, "--store", store]).await.ok();
    let again = first.cli(&["import", bundle, "--store", store]).await;
    assert!(
        again.code == 2 && again.stderr.contains("already has a ledger"),
        "{again:?}"
    );
    for command in [&["log", "--all", "--json"][..], &["verify", "--json"]] {
        let moved = first.cli(&[command, &["--store", store]].concat()).await;
        assert_eq!(moved.ok(), first.cli(command).await.ok());
    }

    let third = first.again().store(store).start().await;
    third
        .client()
        .post(site.url("/articles/2/save"))
        .form("title=b")
        .send()
        .await
        .assert_passed();
    third.stop(Signal::TERM).await;
    third.cli(&["prune", "--before", "0s"]).await.ok();
    let found = verify(&third, &[]).await;
    assert_eq!(found["runs"].as_array().unwrap().len(), 3);
    assert!(
        failed(&found).iter().all(|check| *check == "traffic"),
        "{found:#}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_bundle_carries_a_ledger_into_postgresql() {
    a_ledger_moves_to(&Server::start().await.url()).await;
}

#[tokio::test]
async fn a_bundle_carries_a_ledger_into_another_file() {
    let folder = tempfile::tempdir().unwrap();
    a_ledger_moves_to(&format!("sqlite:{}/new.db", folder.path().display())).await;
}

#[tokio::test]
async fn a_mistyped_address_starts_no_ledger_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    for url in [
        "jdbc:postgresql://db/fleet",
        "postgres//gate:hunter2@db/fleet",
        "gate:hunter2@db/fleet",
        "host=db password=hunter2",
        "mysql://gate:hunter2@db/fleet",
    ] {
        let output = run(writegate(folder.path())
            .current_dir(&folder)
            .args(["pending", "--store", url]))
        .await;
        assert!(
            output.code == 2
                && output.stderr.contains("postgres://USER@HOST")
                && !output.stderr.contains("hunter2"),
            "{output:?}"
        );
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn commands_keep_the_password_and_their_own_gate_and_doctor_tries_a_write() {
    let server = Server::start().await;
    let state = tempfile::tempdir().unwrap();
    let url = format!("postgres://gate@127.0.0.1:{}/fleet", server.port);
    let cli = async |args: &[&str]| {
        run(writegate(state.path())
            .env("WRITEGATE_STORE", &url)
            .env("PGPASSWORD", "p@ss word")
            .args(args))
        .await
    };
    let seen = cli(&["run", "--only-host", "127.0.0.1", "--", "env"])
        .await
        .stdout;
    assert!(
        seen.contains("HTTPS_PROXY") && !seen.contains("p@ss") && !seen.contains("postgres://"),
        "{seen}"
    );

    let _elsewhere = Gate::with().store(&server.url()).start().await;
    assert!(
        cli(&["step", "one"])
            .await
            .stderr
            .contains("no gate is running")
    );

    server.sql("ALTER DATABASE fleet SET default_transaction_read_only = on");
    let doctor = cli(&["doctor"]).await;
    assert!(
        doctor.code == 1 && doctor.stdout.contains("read-only"),
        "{doctor:?}"
    );
}
