//! Uploads far larger than the gate's memory.

use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;

use crate::support::{Call, Gate, Origin, noise};

const FILE_MIB: usize = 200;
const RULES: &str = r#"
rule = [
  { id = "upload", tier = "write", paths = "/media" },
  { id = "public", tier = "irreversible", paths = "/media", fields = { status = "public" } },
]"#;

fn form(status: &str) -> Vec<Bytes> {
    let part = "--cut\r\nContent-Disposition: form-data; name=";
    let head = format!("{part}\"film\"; filename=\"a.mp4\"\r\nContent-Type: video/mp4\r\n\r\n");
    let tail = format!("\r\n{part}\"status\"\r\n\r\n{status}\r\n--cut--\r\n");
    // Each chunk starts at another place, so that two cannot swap unseen.
    let block = noise((1 << 20) + FILE_MIB);
    let film = (0..FILE_MIB).map(|at| block.slice(at..at + (1 << 20)));
    [head.into()]
        .into_iter()
        .chain(film)
        .chain([tail.into()])
        .collect()
}

fn upload(gate: &Gate, site: &Origin, status: &str) -> Call {
    let chunks = stream::iter(form(status).into_iter().map(Ok::<_, Infallible>));
    (gate.client().post(site.url("/media")))
        .header("content-type", "multipart/form-data; boundary=cut")
        .body(Body::from_stream(chunks))
}

#[cfg(target_os = "linux")]
fn peak_mib(gate: &Gate) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", gate.process.id())).unwrap();
    let mut words = status
        .split_whitespace()
        .skip_while(|word| *word != "VmHWM:");
    words.nth(1).unwrap().parse::<usize>().unwrap() >> 10
}

#[tokio::test]
async fn a_large_upload_passes_whole_in_bounded_memory_and_a_field_after_it_stops_it() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;

    let public = upload(&gate, &site, "public").start();
    gate.deny(&gate.hold().await).await;
    public.answer().await.assert_stopped(403, "denied");
    assert_eq!(site.connections(), 0);

    upload(&gate, &site, "private").send().await.assert_passed();
    assert!(
        site.only_request().body == form("private").concat(),
        "the bytes differ"
    );
    #[cfg(target_os = "linux")]
    assert!(
        peak_mib(&gate) < FILE_MIB / 2,
        "the gate used {} MiB",
        peak_mib(&gate)
    );
}
