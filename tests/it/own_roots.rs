//! Sites whose own certificate is given with `--upstream-ca`.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedProtocolVersion};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::support::{Gate, raw, run};

/// Whether a request arrives at a site that shows `certificate` and signs with `key`.
async fn arrives(
    gate: &Gate,
    [certificate, key]: [&Path; 2],
    version: &'static SupportedProtocolVersion,
) -> bool {
    let key = PrivateKeyDer::from_pem_file(key).unwrap();
    let key = default_provider().key_provider.load_private_key(key);
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let identity = SingleCertAndKey::from(CertifiedKey::new(chain, key.unwrap()));
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(identity));
    let tls = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let site = async {
        let (tcp, _) = listener.accept().await.unwrap();
        let Ok(stream) = tls.accept(tcp).await else {
            return false;
        };
        let mut stream: raw::Stream = Box::new(stream);
        raw::head(&mut stream).await;
        raw::write(&mut stream, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await;
        true
    };
    let read = gate.client().get(format!("https://localhost:{port}/"));
    let (arrived, answer) = tokio::join!(site, read.send());
    assert_eq!(answer.status, if arrived { 200 } else { 502 }, "{answer:?}");
    arrived
}

async fn gate_trusting(certificate: &Path) -> Gate {
    let flags = ["--upstream-ca", certificate.to_str().unwrap()];
    Gate::with().args(&flags).start().await
}

#[tokio::test]
async fn a_given_certificate_counts_only_for_its_own_name_use_and_key() {
    use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
    let folder = TempDir::new().unwrap();
    let [certificate, key, other] = ["site.pem", "key", "other"].map(|it| folder.path().join(it));
    let pair = KeyPair::generate().unwrap();
    std::fs::write(&key, pair.serialize_pem()).unwrap();
    std::fs::write(&other, KeyPair::generate().unwrap().serialize_pem()).unwrap();
    for (common_name, alternatives, usage, is_trusted) in [
        ("LocalHost", vec![], ServerAuth, true),
        ("other.test", vec!["localhost".into()], ServerAuth, true),
        ("other.test", vec![], ServerAuth, false),
        ("localhost", vec!["other.test".into()], ServerAuth, false),
        ("localhost", vec![], ClientAuth, false),
    ] {
        let mut params = CertificateParams::new(alternatives).unwrap();
        params
            .distinguished_name
            .push(DnType::CommonName, common_name);
        params.extended_key_usages = vec![usage];
        let pem = params.self_signed(&pair).unwrap().pem();
        std::fs::write(&certificate, pem).unwrap();
        let gate = gate_trusting(&certificate).await;
        for version in [&TLS12, &TLS13] {
            let arrived = arrives(&gate, [&certificate, &key], version).await;
            assert_eq!(arrived, is_trusted, "{params:?}");
            assert!(!arrives(&gate, [&certificate, &other], version).await);
        }
    }
}

/// Writes NAME.crt and NAME.key, signed by the files that are named ISSUER, which may be the same.
pub(crate) async fn version_1(folder: &Path, name: &str, common_name: &str, issuer: &str) {
    let signer = match issuer == name {
        true => format!("-signkey {name}.key"),
        false => format!("-CA {issuer}.crt -CAkey {issuer}.key"),
    };
    let script = format!(
        "openssl req -new -nodes -newkey rsa:2048 -subj /CN={common_name} -keyout {name}.key -out csr
         openssl x509 -req -in csr -days 2 {signer} -out {name}.crt"
    );
    run(Command::new("sh")
        .current_dir(folder)
        .args(["-ec", &script]))
    .await
    .ok();
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn a_version_1_certificate_is_trusted_only_if_given_and_only_with_its_key() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str| folder.path().join(name);
    for (name, issuer) in [("given", "given"), ("twin", "twin"), ("child", "given")] {
        version_1(folder.path(), name, "localhost", issuer).await;
    }
    let gate = gate_trusting(&file("given.crt")).await;
    for version in [&TLS12, &TLS13] {
        for (certificate, key, is_trusted) in [
            ("given.crt", "given.key", true),
            ("given.crt", "twin.key", false),
            ("twin.crt", "twin.key", false),
            ("child.crt", "child.key", false),
        ] {
            let arrived = arrives(&gate, [&file(certificate), &file(key)], version).await;
            assert_eq!(arrived, is_trusted, "{certificate} {key} {version:?}");
        }
    }
}
