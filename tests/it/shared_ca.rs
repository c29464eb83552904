//! `--ca-cert` and `--ca-key`: a CA that the operator provides.

use std::fs;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, KeyUsagePurpose};
use tempfile::TempDir;

use crate::support::{Client, Gate, GateBuilder, Origin, run, writegate};

/// A folder with `ca.pem` and `ca.key`.
fn pair(change: impl FnOnce(&mut CertificateParams)) -> TempDir {
    let mut params = CertificateParams::default();
    let key = KeyPair::generate().unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut params);
    let folder = TempDir::new().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    fs::write(folder.path().join("ca.pem"), certificate.pem()).unwrap();
    fs::write(folder.path().join("ca.key"), key.serialize_pem()).unwrap();
    folder
}

fn file(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().into()
}

fn gate_with(certificate: &TempDir, key: &TempDir) -> GateBuilder {
    Gate::with()
        .args(&["--ca-cert", &file(certificate, "ca.pem")])
        .env("WRITEGATE_CA_KEY", &file(key, "ca.key"))
}

#[tokio::test]
async fn a_client_that_trusts_one_ca_passes_every_gate_that_shares_it() {
    let ca = pair(|_| {});
    let site = Origin::tls().await;
    for _ in 0..2 {
        let gate = gate_with(&ca, &ca).start().await;
        let client = Client::new(&gate.proxy, &ca.path().join("ca.pem"));
        client.get(site.url("/")).send().await.assert_passed();
        assert!(!gate.state().join("ca.key").exists());
    }
}

#[tokio::test]
async fn a_clients_machine_needs_no_key_and_a_key_beside_the_certificate_is_not_printed() {
    let ca = pair(|_| {});
    let state = TempDir::new().unwrap();
    let [pem, key] = ["ca.pem", "ca.key"].map(|name| fs::read_to_string(file(&ca, name)).unwrap());
    let both = format!("\u{feff}{key}\n{pem}").replace('\n', "\r\n");
    fs::write(file(&ca, "both.pem"), both).unwrap();
    let mut command = writegate(state.path());
    command.args(["ca", "--pem", "--ca-cert", &file(&ca, "both.pem")]);
    assert_eq!(run(&mut command).await.ok(), pem);
    assert_eq!(fs::read_dir(&state).unwrap().count(), 0);
}

#[tokio::test]
async fn an_unfit_ca_starts_no_gate() {
    let good = pair(|_| {});
    let other = pair(|_| {});
    let leaf = pair(|params| params.is_ca = IsCa::NoCa);
    let old = pair(|params| params.not_after = rcgen::date_time_ymd(2020, 1, 1));
    let barred = pair(|params| params.key_usages = vec![KeyUsagePurpose::CrlSign]);
    let keyless = Gate::with().args(&["--ca-cert", &file(&good, "ca.pem")]);
    for (setup, cause) in [
        (gate_with(&good, &other), "is not the key of"),
        (gate_with(&leaf, &leaf), "is not a CA certificate"),
        (gate_with(&old, &old), "expired on 2020-01-01"),
        (gate_with(&barred, &barred), "keyCertSign"),
        (keyless, "add --ca-key"),
    ] {
        let refused = run(&mut setup.command()).await;
        assert!(
            refused.code == 2 && refused.stderr.contains(cause),
            "{refused:?}"
        );
    }
}

#[tokio::test]
async fn a_confined_command_is_not_started_within_reach_of_the_key() {
    let ca = pair(|_| {});
    let project = crate::run::Project::new();
    let certificate = file(&ca, "ca.pem");
    let key = file(&ca, "ca.key");
    let flags = ["--confine", "--ca-cert", &certificate, "--ca-key", &key];
    let refused = run(&mut project.command(&flags, &["echo", "started"])).await;
    assert!(
        refused.code == 2 && refused.stdout.is_empty(),
        "{refused:?}"
    );
    assert!(refused.stderr.contains("move it into"), "{refused:?}");
}

#[tokio::test]
#[ignore = "needs openssl and curl"]
async fn an_rsa_intermediate_from_openssl_serves_clients_that_trust_it_or_its_root() {
    let ca = TempDir::new().unwrap();
    let script = "set -e
        new() { openssl req -x509 -newkey rsa:2048 -noenc -days 2 \
            -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign \"$@\"; }
        new -subj /CN=Root -keyout root.key -out root.pem
        new -subj /C=DE/O=Example/CN=Gates -keyout new.key -out ca.pem -CA root.pem -CAkey root.key
        openssl rsa -traditional -in new.key -out ca.key";
    run(Command::new("sh").args(["-c", script]).current_dir(&ca))
        .await
        .ok();
    let site = Origin::tls().await;
    let gate = gate_with(&ca, &ca).start().await;
    for trusted in ["root.pem", "ca.pem"] {
        let mut curl = Command::new("curl");
        curl.args(["-qsS", "--noproxy", "", "--proxy", &gate.proxy_url()]);
        curl.args(["--cacert", &file(&ca, trusted), &site.url("/")]);
        assert_eq!(run(&mut curl).await.ok(), "GET /");
    }
}
