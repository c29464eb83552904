//! libpq's settings, with psql as the reference for what connects.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::own_roots::version_1;
use crate::support::postgres::Server;
use crate::support::{Output, eventually, run, site_ca_pem, within, writegate};

/// A home folder, which is also where relative paths start.
struct User(TempDir);

impl User {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join(".postgresql")).unwrap();
        fs::write(home.path().join("stranger.crt"), site_ca_pem()).unwrap();
        Self(home)
    }

    fn home(&self) -> &Path {
        self.0.path()
    }

    /// `variables` is `NAME=VALUE` pairs, separated by `;`.
    async fn run(&self, command: &mut Command, variables: &str) -> Output {
        let variables = variables.split(';').filter_map(|it| it.split_once('='));
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap());
        command.env("HOME", self.home()).current_dir(self.home());
        run(command.envs(variables)).await
    }

    async fn pending(&self, url: &str, variables: &str) -> Output {
        let mut command = writegate(&self.home().join("state"));
        self.run(command.args(["pending", "--store", url]), variables)
            .await
    }

    /// Both psql and the store connect, or else neither does and the store gives this cause.
    async fn agrees(&self, url: &str, variables: &str, refusal: Option<&str>) {
        let mut psql = Command::new("psql");
        let psql = self.run(psql.args(["-Xw", url, "-c", ""]), variables).await;
        let store = self.pending(url, variables).await;
        let case = format!("{url} {variables}: {psql:?} {store:?}");
        assert_eq!(
            [psql.code == 0, store.code == 0],
            [refusal.is_none(); 2],
            "{case}"
        );
        assert!(store.stderr.contains(refusal.unwrap_or_default()), "{case}");
    }
}

async fn reconfigure(server: &Server, setting: &str, value: &str) {
    server.sql(&format!("ALTER SYSTEM SET {setting} = '{value}'"));
    server.sql("SELECT pg_reload_conf()");
    eventually("the server to reload", async || {
        (server.sql(&format!("SHOW {setting}")) == [value]).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_setting_that_is_not_supported_is_refused_by_name() {
    let user = User::new();
    for (keyword, variable, value) in [
        ("service", "PGSERVICE", "hunter2"),
        ("sslcrl", "PGSSLCRL", "hunter2"),
        ("sslcrldir", "PGSSLCRLDIR", "hunter2"),
        ("sslcertmode", "PGSSLCERTMODE", "require"),
        ("gssencmode", "PGGSSENCMODE", "require"),
        ("require_auth", "PGREQUIREAUTH", "scram-sha-256"),
        ("requirepeer", "PGREQUIREPEER", "postgres"),
        ("min_protocol_version", "PGMINPROTOCOLVERSION", "3.2"),
        (
            "ssl_max_protocol_version",
            "PGSSLMAXPROTOCOLVERSION",
            "TLSv1.1",
        ),
        ("sslnegotiation", "PGSSLNEGOTIATION", "direct"),
        ("sslmode", "PGSSLMODE", "hunter2"),
        ("sslrootcert", "PGSSLROOTCERT", "missing.crt"),
        ("target_session_attrs", "PGTARGETSESSIONATTRS", "master"),
        ("port", "PGPORT", "1,2"),
    ] {
        let url = format!("postgres:///fleet?host={}", user.home().display());
        let in_url = user.pending(&format!("{url}&{keyword}={value}"), "").await;
        let in_variable = user.pending(&url, &format!("{variable}={value}")).await;
        for (output, name) in [(in_url, keyword), (in_variable, variable)] {
            assert!(
                output.code == 2
                    && output.stderr.contains(name)
                    && !output.stderr.contains("hunter2"),
                "{name}: {output:?}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn variables_and_default_files_count_as_for_psql_and_the_url_wins() {
    let server = Server::start().await;
    let user = User::new();
    let port = server.port;
    fs::copy(
        server.folder.path().join("ca.pem"),
        user.home().join("ca.crt"),
    )
    .unwrap();
    let bare = format!("postgres://gate@127.0.0.1:{port}/fleet");
    let url = format!("postgres://gate:p%40ss%20word@127.0.0.1:{port}/fleet");
    let full = "PGSSLMODE=verify-full;PGSSLROOTCERT=ca.crt";
    let all =
        format!("PGHOST=127.0.0.1;PGPORT={port};PGUSER=gate;PGDATABASE=fleet;PGPASSWORD=p@ss word");
    user.agrees("postgres://", &all, None).await;
    for (query, variables, refusal) in [
        (
            "",
            "PGUSER=nobody;PGDATABASE=none;PGPORT=1;PGPASSWORD=x",
            None,
        ),
        ("", "PGSSLMODE=disable", Some("no encryption")),
        ("?sslmode=require", "PGSSLMODE=disable", None),
        ("?sslmode=", "", Some("sslmode is one of")),
        ("", full, Some("not valid for name")),
        ("?host=localhost", full, None),
        (
            "?host=localhost",
            &format!("{full};PGHOSTADDR=127.0.0.1"),
            None,
        ),
        (
            "?host=db.test&hostaddr=127.0.0.1",
            full,
            Some("not valid for name"),
        ),
        ("?host=&hostaddr=127.0.0.1", "", None),
        ("?sslmode=verify-ca", full, None),
        (
            "?sslmode=require",
            "PGSSLROOTCERT=stranger.crt",
            Some("UnknownIssuer"),
        ),
        ("?dbname=none", "", Some("none")),
        (
            "?keepalives_count=3&gssencmode=disable&sslsni=0",
            "PGCLIENTENCODING=LATIN1",
            None,
        ),
        ("", "PGCHANNELBINDING=require", None),
        (
            "?user=postgres",
            "PGCHANNELBINDING=require",
            Some("channel binding"),
        ),
        ("", "PGOPTIONS=-c no_such=1", Some("no_such")),
    ] {
        user.agrees(&format!("{url}{query}"), variables, refusal)
            .await;
    }

    let passfile = user.home().join(".pgpass");
    let lines = format!("other:*:*:*:wrong\r\n\r\n127.0.0.1:{port}:*:gate:p\\@ss word\r\n");
    fs::write(&passfile, lines).unwrap();
    fs::set_permissions(&passfile, Permissions::from_mode(0o644)).unwrap();
    user.agrees(&bare, "", Some("mode 600")).await;
    fs::set_permissions(&passfile, Permissions::from_mode(0o600)).unwrap();
    user.agrees(&bare, "", None).await;
    user.agrees(&bare, "PGPASSFILE=none", Some("password"))
        .await;

    let root = user.home().join(".postgresql/root.crt");
    fs::write(&root, site_ca_pem()).unwrap();
    user.agrees(&url, "PGSSLMODE=require", Some("UnknownIssuer"))
        .await;
    fs::remove_file(root).unwrap();

    reconfigure(&server, "ssl_max_protocol_version", "TLSv1.2").await;
    user.agrees(&url, "", None).await;
    user.agrees(&url, "PGSSLMINPROTOCOLVERSION=TLSv1.3", Some("TLS"))
        .await;
}

#[tokio::test]
async fn a_variable_that_asks_for_tls_sends_nothing_to_a_server_without_it() {
    let user = User::new();
    for variable in [
        "PGSSLMODE=verify-full",
        "PGSSLMODE=require",
        "PGREQUIRESSL=1",
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("postgres://gate@{}/fleet", listener.local_addr().unwrap());
        let server = within("the store to connect and leave", async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_exact(&mut [0; 8]).await.unwrap();
            stream.write_all(b"N").await.unwrap();
            stream.read(&mut [0; 64]).await.unwrap()
        });
        let (in_clear, output) = tokio::join!(server, user.pending(&url, variable));
        assert_eq!(in_clear, 0, "{variable}");
        assert!(output.stderr.contains("does not support TLS"), "{output:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn certificates_made_by_openssl_are_trusted_as_by_psql() {
    let mut server = Server::start().await;
    let user = User::new();
    let script = "for name in own ca twin; do
          subject=$([ $name = own ] && echo localhost || echo root)
          openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=$subject -keyout $name.key -out $name.crt
        done";
    user.run(Command::new("sh").args(["-ec", script]), "")
        .await
        .ok();
    version_1(user.home(), "old", "localhost", "old").await;
    version_1(user.home(), "issued", "localhost", "ca").await;
    version_1(user.home(), "client", "gate", "ca").await;
    let url = format!(
        "postgres://gate:p%40ss%20word@localhost:{}/fleet",
        server.port
    );
    let data = server.folder.path().join("data");
    for (name, root, newest) in [
        ("own", "own", "TLSv1.3"),
        ("old", "old", "TLSv1.3"),
        ("old", "old", "TLSv1.2"),
        ("issued", "ca", "TLSv1.3"),
    ] {
        for kind in ["crt", "key"] {
            let pem = fs::read(user.home().join(format!("{name}.{kind}"))).unwrap();
            fs::write(data.join(format!("server.{kind}")), pem).unwrap();
        }
        server.crash().await;
        server.restart().await;
        let variables = format!("PGSSLROOTCERT={root}.crt;PGSSLMAXPROTOCOLVERSION={newest}");
        for (query, refusal) in [
            ("sslmode=require&sslrootcert=", None),
            ("sslmode=verify-full", None),
            ("sslmode=verify-ca&host=127.0.0.1", None),
            ("sslmode=verify-full&host=127.0.0.1", Some("certificate")),
            (
                "sslmode=verify-ca&sslrootcert=twin.crt",
                Some("certificate"),
            ),
        ] {
            user.agrees(&format!("{url}?{query}"), &variables, refusal)
                .await;
        }
    }

    let client = "PGSSLMODE=require;PGSSLCERT=client.crt;PGSSLKEY=";
    user.agrees(&url, &format!("{client}client.key"), None)
        .await;
    user.agrees(&url, &format!("{client}own.key"), Some("not the key"))
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn target_session_attrs_chooses_the_server_that_psql_chooses() {
    let (primary, mut standby) = tokio::join!(Server::start(), Server::start());
    let user = User::new();
    // Each gives itself away by the version of its schema.
    for (server, version) in [(&primary, 901), (&standby, 902)] {
        user.pending(&server.url(), "").await.ok();
        server.sql(&format!("UPDATE format SET version = {version}"));
    }
    standby.stop().await;
    fs::write(standby.folder.path().join("data/standby.signal"), "").unwrap();
    standby.restart().await;

    for (first, second) in [
        (&primary, &standby),
        (&standby, &primary),
        (&primary, &primary),
    ] {
        let hosts = format!("127.0.0.1:{},127.0.0.1:{}", first.port, second.port);
        let url = format!("postgres://postgres@{hosts}/fleet");
        for wanted in [
            "any",
            "read-write",
            "read-only",
            "primary",
            "standby",
            "prefer-standby",
        ] {
            let variable = format!("PGTARGETSESSIONATTRS={wanted}");
            let mut psql = Command::new("psql");
            psql.args(["-XAt", &url, "-c", "SELECT version FROM writegate.format"]);
            let expected = match user.run(&mut psql, &variable).await {
                psql if psql.code == 0 => format!("version is {}", psql.stdout.trim()),
                _ => "target_session_attrs rules out".into(),
            };
            let in_url = format!("{url}?target_session_attrs={wanted}");
            for (url, variable) in [(&url, &*variable), (&in_url, "")] {
                let output = user.pending(url, variable).await;
                assert!(output.stderr.contains(&expected), "{wanted}: {output:?}");
            }
        }
    }
}
