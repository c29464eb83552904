//! Tries the servers of an address in turn, until one has the role that is wanted.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{AsyncMessage, Client, Config, SimpleQueryMessage};
use tokio_util::task::AbortOnDropHandle;

use super::address::{Address, Server};
use super::passfile;
use super::session::{ANSWER_TIMEOUT, explain, timed_out};
use crate::model::random_bytes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// The task ends with the connection.
type Connected = (Client, AbortOnDropHandle<()>);

/// What `target_session_attrs` asks of a server.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl Role {
    pub const CHOICES: &[(&str, &[Self])] = &[
        ("any", &[Self::Any]),
        ("read-write", &[Self::ReadWrite]),
        ("read-only", &[Self::ReadOnly]),
        ("primary", &[Self::Primary]),
        ("standby", &[Self::Standby]),
        ("prefer-standby", &[Self::Standby, Self::Any]),
    ];

    async fn check(self, client: &Client) -> Result<()> {
        const IS_READ_ONLY: &str = "SHOW transaction_read_only";
        const IS_STANDBY: &str = "SELECT pg_catalog.pg_is_in_recovery()";
        let (question, wanted, otherwise) = match self {
            Self::Any => return Ok(()),
            Self::ReadWrite => (IS_READ_ONLY, "off", "read-only"),
            Self::ReadOnly => (IS_READ_ONLY, "on", "not read-only"),
            Self::Primary => (IS_STANDBY, "f", "a standby"),
            Self::Standby => (IS_STANDBY, "t", "not a standby"),
        };
        let answer = client.simple_query(question).await.map_err(explain)?;
        let is_wanted =
            |it: &_| matches!(it, SimpleQueryMessage::Row(row) if row.get(0) == Some(wanted));
        ensure!(
            answer.iter().any(is_wanted),
            "it is {otherwise}, which target_session_attrs rules out"
        );
        Ok(())
    }
}

/// Wakes `notified` for each notification from the server.
pub(super) async fn connect(address: Arc<Address>, notified: Arc<Notify>) -> Result<Connected> {
    let connected = timeout(ANSWER_TIMEOUT, try_each(&address, &notified)).await;
    connected.map_err(|_| timed_out())?
}

async fn try_each(address: &Address, notified: &Arc<Notify>) -> Result<Connected> {
    let mut failures = Vec::new();
    for &role in address.roles {
        failures.clear();
        for (number, named) in in_order((1..).zip(&address.servers).collect(), address) {
            // A client may see this text, so it names no host.
            let label = match address.servers.len() {
                1 => String::new(),
                _ => format!("server {number}: "),
            };
            let resolved = resolve(named).await.unwrap_or_else(|error| {
                failures.push(format!("{label}{error}"));
                Vec::new()
            });
            // A server that accepts and then stalls must leave time for the others.
            let has_others = address.servers.len() > 1 || resolved.len() > 1;
            let limit = (address.connect_timeout)
                .or(has_others.then_some(CONNECT_TIMEOUT))
                .unwrap_or(ANSWER_TIMEOUT);
            for server in in_order(resolved, address) {
                let attempt = timeout(limit, try_one(address, &server, role, notified)).await;
                let late = |_| Err(anyhow!("it did not answer within {} s", limit.as_secs()));
                match attempt.unwrap_or_else(late) {
                    Ok(connected) => return Ok(connected),
                    Err(error) => failures.push(format!("{label}{error:#}")),
                }
            }
        }
    }
    failures.dedup();
    bail!(failures.join("; "))
}

fn in_order<T>(mut servers: Vec<T>, address: &Address) -> Vec<T> {
    if address.shuffles {
        servers.sort_by_cached_key(|_| random_bytes::<8>());
    }
    servers
}

/// One name may stand for a primary and its standbys, so the role of each address is checked.
#[expect(
    clippy::disallowed_methods,
    reason = "the operator names the store, and no client's request goes there"
)]
async fn resolve(server: &Server) -> std::io::Result<Vec<Server>> {
    if server.is_socket() || server.address.is_some() {
        return Ok(vec![server.clone()]);
    }
    let found = tokio::net::lookup_host((&*server.host, server.port)).await?;
    let at = |found: std::net::SocketAddr| Server {
        address: Some(found.ip()),
        ..server.clone()
    };
    Ok(found.map(at).collect())
}

async fn try_one(
    address: &Address,
    server: &Server,
    role: Role,
    notified: &Arc<Notify>,
) -> Result<Connected> {
    let config = config_for(address, server)?;
    #[expect(clippy::disallowed_methods, reason = "the operator names the store")]
    let (client, mut connection) = config.connect(address.tls.clone()).await.map_err(explain)?;
    let notified = Arc::clone(notified);
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(_) = message {
                notified.notify_one();
            }
        }
    }));
    role.check(&client).await?;
    Ok((client, task))
}

fn config_for(address: &Address, server: &Server) -> Result<Config> {
    let mut config = address.config.clone();
    config.host(&server.host).port(server.port);
    config.connect_timeout(address.connect_timeout.unwrap_or(CONNECT_TIMEOUT));
    match server.address {
        Some(address) => config.hostaddr(address),
        // As in libpq, a Unix socket needs no TLS.
        None => config.ssl_mode(SslMode::Disable),
    };
    // Read for each connection, so that a changed password needs no restart.
    if config.get_password().is_none()
        && let Some(file) = address.passfile.as_deref().and_then(passfile::read)
    {
        let user = match config.get_user() {
            Some(user) => user.to_owned(),
            None => whoami::username().context("it names no user")?,
        };
        let database = config.get_dbname().unwrap_or(&user);
        let is_default_socket = matches!(&*server.host, "/tmp" | "/var/run/postgresql");
        let host = if is_default_socket {
            "localhost"
        } else {
            &server.host
        };
        let wanted = [host, &server.port.to_string(), database, &user];
        if let Some(password) = passfile::find(&file, wanted) {
            config.password(password);
        }
    }
    Ok(config)
}
