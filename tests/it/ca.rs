//! `writegate ca`, and the certificates that a running gate shows.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Gate, Origin, run, writegate};

#[tokio::test]
async fn ca_prints_the_certificate_and_never_the_key() {
    let state = TempDir::new().unwrap();
    let ca = async |args: &[&str]| run(writegate(state.path()).arg("ca").args(args)).await;
    let facts = ca(&["--json"]).await.json();
    let text = ca(&[]).await.ok();
    for name in ["path", "fingerprint", "spki"] {
        assert!(text.contains(facts[name].as_str().unwrap()), "{name}");
    }
    let file = fs::read_to_string(facts["path"].as_str().unwrap()).unwrap();
    assert_eq!(ca(&["--pem"]).await.ok(), file);
    assert!(file.starts_with("-----BEGIN CERTIFICATE-----") && !file.contains("PRIVATE"));
}

#[tokio::test]
async fn a_restarted_gate_keeps_its_ca_and_one_without_its_key_does_not_start() {
    let site = Origin::tls().await;
    let first = Gate::start().await;
    let trusted = fs::read(first.ca_file()).unwrap();
    let second = first.again().start().await;
    second
        .client()
        .get(site.url("/"))
        .send()
        .await
        .assert_passed();

    fs::remove_file(first.state().join("ca.key")).unwrap();
    let refused = run(&mut first.again().command()).await;
    assert_eq!(refused.code, 2);
    assert!(refused.stderr.contains("ca.key is missing"), "{refused:?}");
    assert_eq!(fs::read(first.ca_file()).unwrap(), trusted);
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn the_hashes_are_the_ones_that_openssl_computes() {
    let state = TempDir::new().unwrap();
    let facts = run(writegate(state.path()).args(["ca", "--json"]))
        .await
        .json();
    let script = "openssl x509 -in ca.pem -noout -fingerprint -sha256 | cut -d= -f2
        openssl x509 -in ca.pem -noout -pubkey | openssl pkey -pubin -outform der |
            openssl dgst -sha256 -binary | openssl base64";
    let computed = run(Command::new("sh").args(["-c", script]).current_dir(&state))
        .await
        .ok();
    let printed = ["fingerprint", "spki"].map(|name| facts[name].as_str().unwrap());
    assert_eq!(computed.lines().collect::<Vec<_>>(), printed);
}
