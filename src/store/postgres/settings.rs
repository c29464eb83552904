//! libpq's connection settings, from a URL and from the environment. Pure.
//!
//! No error quotes a value, since a mistyped URL can put a password in any of them.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;

#[derive(Clone, Copy)]
enum Support {
    Honoured,
    /// It concerns something that the store never does, so no value changes the connection.
    Irrelevant,
    /// Only these values are supported. The text says what to do about any other.
    Only(&'static [&'static str], &'static str),
}
use Support::{Honoured, Irrelevant, Only};

const IN_THE_URL: Support = Only(&[], "put the service's settings in the URL");
const NO_CRL: Support = Only(&[], "revocation lists are not checked");
const NO_OAUTH: Support = Only(&[], "sign in with a password or a client certificate");
const NO_SCRAM_KEY: Support = Only(&[], "give the password itself");

/// Each setting's keyword, its environment variable if it has one, and what becomes of it.
#[rustfmt::skip]
const SETTINGS: &[(&str, &str, Support)] = &[
    ("host", "PGHOST", Honoured),
    ("hostaddr", "PGHOSTADDR", Honoured),
    ("port", "PGPORT", Honoured),
    ("dbname", "PGDATABASE", Honoured),
    ("user", "PGUSER", Honoured),
    ("password", "PGPASSWORD", Honoured),
    ("passfile", "PGPASSFILE", Honoured),
    ("options", "PGOPTIONS", Honoured),
    ("application_name", "PGAPPNAME", Honoured),
    ("fallback_application_name", "", Honoured),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Honoured),
    ("keepalives", "", Honoured),
    ("keepalives_idle", "", Honoured),
    ("keepalives_interval", "", Honoured),
    ("keepalives_count", "", Honoured),
    ("tcp_user_timeout", "", Honoured),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Honoured),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Honoured),
    ("channel_binding", "PGCHANNELBINDING", Honoured),
    ("sslmode", "PGSSLMODE", Honoured),
    ("sslnegotiation", "PGSSLNEGOTIATION", Honoured),
    ("sslrootcert", "PGSSLROOTCERT", Honoured),
    ("sslcert", "PGSSLCERT", Honoured),
    ("sslkey", "PGSSLKEY", Honoured),
    ("sslsni", "PGSSLSNI", Honoured),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Honoured),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Honoured),
    ("lease", "", Honoured),
    ("sslcertmode", "PGSSLCERTMODE", Only(&["allow", "disable"], "have the server require the certificate")),
    ("sslcompression", "PGSSLCOMPRESSION", Only(&["0"], "TLS is never compressed")),
    ("sslpassword", "", Only(&[], "give sslkey an unencrypted key")),
    ("sslkeylogfile", "", Only(&[], "TLS keys are never logged")),
    ("sslcrl", "PGSSLCRL", NO_CRL),
    ("sslcrldir", "PGSSLCRLDIR", NO_CRL),
    ("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"], "use sslmode=verify-full")),
    ("require_auth", "PGREQUIREAUTH", Only(&[], "channel_binding=require insists on SCRAM over TLS")),
    ("requirepeer", "PGREQUIREPEER", Only(&[], "keep the socket in a folder that only the server can write")),
    ("replication", "", Only(&["0", "false", "off", "no"], "the store needs an ordinary session")),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"], "the store speaks protocol 3.0")),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", Only(&["3.0", "3.2", "latest"], "the store speaks protocol 3.0")),
    ("service", "PGSERVICE", IN_THE_URL),
    ("scram_client_key", "", NO_SCRAM_KEY),
    ("scram_server_key", "", NO_SCRAM_KEY),
    ("oauth_issuer", "", NO_OAUTH),
    ("oauth_client_id", "", NO_OAUTH),
    ("oauth_client_secret", "", NO_OAUTH),
    ("oauth_scope", "", NO_OAUTH),
    ("servicefile", "PGSERVICEFILE", Irrelevant),
    ("client_encoding", "PGCLIENTENCODING", Irrelevant),
    ("krbsrvname", "PGKRBSRVNAME", Irrelevant),
    ("gsslib", "PGGSSLIB", Irrelevant),
    ("gssdelegation", "PGGSSDELEGATION", Irrelevant),
];

pub(super) struct Settings(HashMap<&'static str, Setting>);

struct Setting {
    /// The keyword or the variable, whichever gave it.
    source: &'static str,
    /// Only a password may be other than UTF-8.
    value: Vec<u8>,
}

impl Settings {
    /// `url` follows the scheme's `://`. It wins over `environment`.
    pub fn read(url: &str, environment: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Self> {
        let mut settings = Self(HashMap::new());
        if environment("PGREQUIRESSL").is_some_and(|value| value.starts_with(b"1")) {
            settings.set("sslmode", "PGREQUIRESSL", "require".into());
        }
        for &(keyword, variable, _) in SETTINGS.iter().filter(|it| !it.1.is_empty()) {
            if let Some(value) = environment(variable).filter(|value| !value.is_empty()) {
                settings.set(keyword, variable, value);
            }
        }
        for (key, value) in pairs(url)? {
            let key = percent_decode_str(key).decode_utf8_lossy();
            let (key, value) = match (&*key.to_ascii_lowercase(), &*value) {
                ("ssl", "true") | ("requiressl", "1") => ("sslmode".into(), "require".into()),
                ("requiressl", "0") => ("sslmode".into(), "prefer".into()),
                ("keepalives_retries", _) => ("keepalives_count".into(), value),
                (key, _) => (key.to_owned(), value),
            };
            let known = SETTINGS.iter().find(|(keyword, ..)| *keyword == key);
            let (keyword, ..) = known.with_context(|| format!("unknown option `{key}`"))?;
            settings.set(keyword, keyword, percent_decode_str(&value).collect());
        }
        settings.refuse_unsupported()?;
        Ok(settings)
    }

    fn set(&mut self, keyword: &'static str, source: &'static str, value: Vec<u8>) {
        self.0.insert(keyword, Setting { source, value });
    }

    fn refuse_unsupported(&self) -> Result<()> {
        for &(keyword, _, support) in SETTINGS {
            let Some(value) = self.bytes(keyword).filter(|_| keyword != "password") else {
                continue;
            };
            let source = self.source(keyword);
            let value = str::from_utf8(value).map_err(|_| anyhow!("{source} is not UTF-8"))?;
            match support {
                Only([], advice) => bail!("{source} is not supported: {advice}"),
                Only(values, advice) if !values.contains(&value) => {
                    let values = values.join(" or ");
                    bail!("{source} is supported only as {values}: {advice}")
                }
                Only(..) | Honoured | Irrelevant => {}
            }
        }
        Ok(())
    }

    /// The name under which the operator gave it.
    pub fn source(&self, keyword: &'static str) -> &'static str {
        self.0.get(keyword).map_or(keyword, |it| it.source)
    }

    /// An empty value in the URL overrides the environment, and so selects the default.
    pub fn bytes(&self, keyword: &str) -> Option<&[u8]> {
        Some(&self.0.get(keyword)?.value[..]).filter(|value| !value.is_empty())
    }

    pub fn text(&self, keyword: &str) -> Option<&str> {
        str::from_utf8(self.bytes(keyword)?).ok()
    }

    pub fn list(&self, keyword: &str) -> Vec<&str> {
        let list = self.text(keyword).into_iter();
        list.flat_map(|list| list.split(',')).collect()
    }

    pub fn number<T: FromStr>(&self, keyword: &'static str) -> Result<Option<T>> {
        let invalid = || format!("{} is not a whole number", self.source(keyword));
        let parse = |text: &str| text.trim().parse().ok().with_context(invalid);
        self.text(keyword).map(parse).transpose()
    }

    /// An empty value is an error, so that `sslmode=$UNSET` does not fall to the default.
    pub fn choice<T: Copy>(
        &self,
        keyword: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let Some(Setting { source, value }) = self.0.get(keyword) else {
            return Ok(None);
        };
        let is_chosen = |name: &str| name.as_bytes().eq_ignore_ascii_case(value);
        let Some(&(_, chosen)) = choices.iter().find(|(name, _)| is_chosen(name)) else {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            bail!("{source} is one of {}", names.join(", "));
        };
        Ok(Some(chosen))
    }
}

/// What a URL sets, still percent-encoded. Of two pairs with one key, the later counts.
fn pairs(url: &str) -> Result<Vec<(&str, String)>> {
    let (before_query, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = before_query.split_once('/').unwrap_or((before_query, ""));
    let (login, servers) = authority.split_once('@').unwrap_or(("", authority));
    ensure!(
        !servers.contains('@')
            && !database.contains('@')
            && (authority.contains('@') || !query.contains('@')),
        "write `@`, `/` and `?` in a name or password as %40, %2F and %3F"
    );
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let servers = servers.split(',').map(host_and_port);
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.collect::<Result<_>>()?;
    let mut pairs = vec![
        ("user", user.to_owned()),
        ("password", password.to_owned()),
        ("host", hosts.join(",")),
        ("port", ports.join(",")),
        ("dbname", database.to_owned()),
    ];
    pairs.retain(|(_, value)| !value.is_empty());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').context("an option has no `=`")?;
        pairs.push((key, value.to_owned()));
    }
    Ok(pairs)
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let alone = || Some((bracketed.strip_suffix(']')?, ""));
    let parts = bracketed.split_once("]:").or_else(alone);
    parts.context("write an IPv6 host as [ADDRESS] or [ADDRESS]:PORT")
}
