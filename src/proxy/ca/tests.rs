use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tempfile::TempDir;
use time::Duration;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::*;

fn new_state() -> (TempDir, StateDir) {
    let folder = TempDir::new().unwrap();
    let state = StateDir::locate(Some(&folder.path().join("state"))).unwrap();
    (folder, state)
}

fn refusal(state: &StateDir) -> String {
    format!("{:#}", Ca::open(state).err().unwrap())
}

fn hosts() -> [String; 5] {
    let long = format!("{0}.{0}.example.com", "a".repeat(60));
    ["example.com", "my_app.test", "127.0.0.1", "::1", &long].map(String::from)
}

/// The client's side of a handshake with `server`, for a client that trusts only `trusted`.
async fn connect(
    provider: CryptoProvider,
    server: &Ca,
    trusted: &Ca,
    host: &str,
) -> Result<ClientConnection> {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.anchor().certificate().clone())?;
    let client = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let (near, far) = tokio::io::duplex(1 << 16);
    let (connected, _accepted) = tokio::join!(
        TlsConnector::from(Arc::new(client)).connect(host.to_owned().try_into()?, near),
        TlsAcceptor::from(server.server_config(host)?).accept(far),
    );
    Ok(connected?.into_inner().1)
}

/// The chain that `server` shows.
async fn handshake(server: &Ca, trusted: &Ca, host: &str) -> Result<Vec<CertificateDer<'static>>> {
    let connection = connect(default_provider(), server, trusted, host).await?;
    Ok(connection.peer_certificates().unwrap().to_vec())
}

#[tokio::test]
async fn each_leaf_has_its_own_key_and_serial_and_the_ca_in_its_chain() {
    let ca = Ca::ephemeral().unwrap();
    let mut seen = std::collections::HashSet::new();
    let mut certificates = vec![ca.anchor().certificate().clone()];
    for host in hosts() {
        let chain = handshake(&ca, &ca, &host).await.unwrap();
        assert_eq!(chain[1..], [ca.anchor().certificate().clone()]);
        certificates.push(chain[0].clone());
    }
    for certificate in certificates {
        let (_, parsed) = x509_parser::parse_x509_certificate(&certificate).unwrap();
        assert!(seen.insert(parsed.public_key().raw.to_vec()));
        assert!(seen.insert(parsed.raw_serial().to_vec()));
    }
    let stranger = Ca::ephemeral().unwrap();
    assert!(handshake(&ca, &stranger, "example.com").await.is_err());
}

#[tokio::test]
async fn a_client_that_begins_with_x25519_is_not_asked_for_a_second_key() {
    let ca = Ca::ephemeral().unwrap();
    let mut provider = default_provider();
    provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let connection = connect(provider, &ca, &ca, "a.test").await.unwrap();
    let kind = connection.handshake_kind();
    assert_eq!(kind, Some(rustls::HandshakeKind::Full));
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn leaves_pass_strict_openssl() {
    let (_folder, state) = new_state();
    let ca = Ca::open(&state).unwrap();
    for host in hosts() {
        let chain = handshake(&ca, &ca, &host).await.unwrap();
        let leaf = pem::encode(&pem::Pem::new("CERTIFICATE", chain[0].to_vec()));
        fs::write(state.join("leaf.pem"), leaf).unwrap();
        let by = match host.parse::<std::net::IpAddr>() {
            Ok(_) => "-verify_ip",
            Err(_) => "-verify_hostname",
        };
        let verified = Command::new("openssl")
            .args(["verify", "-x509_strict", "-purpose", "sslserver", by, &host])
            .args(["-CAfile", "ca.pem", "leaf.pem"])
            .current_dir(state.path())
            .output()
            .unwrap();
        assert!(verified.status.success(), "{host}: {verified:?}");
    }
}

#[test]
fn a_leaf_is_reused_until_it_ages_or_the_clock_goes_back() {
    let ca = Ca::ephemeral().unwrap();
    let now = OffsetDateTime::now_utc();
    let on_day = |day| {
        ca.server_config_at("a.test", now + Duration::days(day))
            .unwrap()
    };
    let first = on_day(0);
    assert!(Arc::ptr_eq(&first, &on_day(14)));
    let renewed = on_day(16);
    assert!(!Arc::ptr_eq(&first, &renewed));
    assert!(!Arc::ptr_eq(&renewed, &on_day(0)));
}

#[test]
fn a_flood_of_hosts_frees_old_leaves_but_not_one_in_use() {
    let ca = Ca::ephemeral().unwrap();
    let leaf = |host: &str| Arc::downgrade(&ca.server_config(host).unwrap());
    let [old, busy] = ["old.test", "busy.test"].map(leaf);
    for number in 0..CACHED_LEAVES.get() {
        leaf(&format!("h{number}.test"));
        leaf("busy.test");
    }
    assert_eq!((old.strong_count(), busy.strong_count()), (0, 1));
}

#[test]
fn gates_that_start_together_share_one_private_key() {
    let (_folder, state) = new_state();
    let fingerprints = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| Ca::open(&state).unwrap().anchor().fingerprint()))
            .map(|thread| thread.join().unwrap())
    });
    assert!(fingerprints.iter().all(|each| *each == fingerprints[0]));
    let key = fs::metadata(state.join(KEY_FILE)).unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn clients_still_trust_a_certificate_remade_from_the_key() {
    let (_folder, state) = new_state();
    let before = Ca::open(&state).unwrap();
    fs::remove_file(before.anchor().path()).unwrap();
    let after = Ca::open(&state).unwrap();
    assert_eq!(after.anchor().spki_hash(), before.anchor().spki_hash());
    handshake(&after, &before, "example.com").await.unwrap();
}

#[test]
fn a_lost_wrong_or_broken_file_is_named_and_nothing_is_replaced() {
    let (_folder, state) = new_state();
    let pem = Ca::open(&state).unwrap().anchor().pem();
    let key = state.join(KEY_FILE);
    let certificate = state.join(CERTIFICATE_FILE);
    fs::remove_file(&key).unwrap();
    assert!(refusal(&state).contains("ca.key is missing"));
    assert!(!key.exists());
    fs::write(&key, "").unwrap();
    assert!(refusal(&state).contains("ca.key holds no PEM private key"));
    fs::write(&key, KeyPair::generate().unwrap().serialize_pem()).unwrap();
    assert!(refusal(&state).contains("ca.key is not the key of "));
    assert_eq!(fs::read_to_string(&certificate).unwrap(), pem);
    fs::write(&certificate, "").unwrap();
    assert!(refusal(&state).contains("ca.pem holds no PEM certificate"));
}

#[test]
fn an_expired_ca_is_refused() {
    let key = KeyPair::generate().unwrap();
    let now = OffsetDateTime::now_utc();
    let pem = root::self_signed(&key, now - Duration::days(4000)).unwrap();
    let refusal = Anchor::parse(&pem, "ca.pem".as_ref(), now).err().unwrap();
    assert!(refusal.to_string().contains("ca.pem expired on"));
}

#[test]
fn files_saved_with_a_bom_and_crlf_are_the_same_ca() {
    let (_folder, state) = new_state();
    let before = Ca::open(&state).unwrap();
    for path in [KEY_FILE, CERTIFICATE_FILE].map(|name| state.join(name)) {
        let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
        fs::write(path, format!("\u{feff}{text}\r\n")).unwrap();
    }
    assert_eq!(
        Ca::open(&state).unwrap().anchor().pem(),
        before.anchor().pem()
    );
}
