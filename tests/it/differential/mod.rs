//! One corpus of clients and odd sites, run directly and through the gate, and compared at both
//! ends. What may differ is listed in `docs/clients.md`, and nothing else is left out here.

mod site;

use std::future::ready;
use std::process::Command;

use axum::response::AppendHeaders;
use base64::prelude::*;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{Gate, Origin, Output, run, site_ca_pem};
use site::Site;

/// Answers that the gate passes on, each at its own path.
const ODD_ANSWERS: [(&str, &str); 11] = [
    ("/plain", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"),
    (
        "/reason",
        "HTTP/1.1 200 Saved it\r\nx_note: a\r\nETag: b\r\nContent-Length: 0\r\n\r\n",
    ),
    ("/status", "HTTP/1.1 599 Odd\r\nContent-Length: 2\r\n\r\nno"),
    (
        "/cookies",
        "HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nset-cookie: b=2\r\nContent-Length: 0\r\n\r\n",
    ),
    (
        "/chunks",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\no\r\n1\r\nk\r\n0\r\n\r\n",
    ),
    ("/old", "HTTP/1.0 200 OK\r\n\r\nuntil it closes"),
    (
        "/closing",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nConnection: close\r\n\r\nok",
    ),
    ("/newlines", "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"),
    (
        "/utf8",
        "HTTP/1.1 200 OK\r\nX-Name: Zoë\r\nContent-Length: 0\r\n\r\n",
    ),
    ("/empty", "HTTP/1.1 204 No Content\r\n\r\n"),
    (
        "/moved",
        "HTTP/1.1 302 Found\r\nLocation: /plain\r\nContent-Length: 0\r\n\r\n",
    ),
];

/// Answers that curl takes and the gate cannot, each with words of the gate's 502.
const UNREADABLE_ANSWERS: [(&str, &str, &str); 4] = [
    (
        "/codings",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked, identity\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        "Transfer-Encoding is `chunked, identity`",
    ),
    (
        "/identity",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nContent-Length: 2\r\n\r\nok",
        "Transfer-Encoding is `identity`",
    ),
    (
        "/substatus",
        "HTTP/1.1 401.2 Logon failed\r\nContent-Length: 0\r\n\r\n",
        "status-code",
    ),
    (
        "/spaces",
        "HTTP/1.1  200 OK\r\nContent-Length: 0\r\n\r\n",
        "status-code",
    ),
];

/// Answers whose body fails as soon as the head is read, each below its own path.
const BROKEN_ANSWERS: [(&str, &str); 2] = [
    (
        "/bad-chunk",
        "HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ),
    (
        "/cut",
        "HTTP/1.1 201 Created\r\nConnection: close\r\nContent-Length: 20\r\n\r\n",
    ),
];

/// curl's arguments, the last of which is the target.
const ODD_REQUESTS: [&str; 12] = [
    "-H 'SOAPAction: \"find\"' -H 'api_key: k' -H 'x-lower: 1' -H 'X-UPPER: 2' /plain",
    "-H 'X-Twice: 1' -H 'X-Twice: 2' -H 'X-Empty;' -b 'a=1; b=2' /plain",
    "--http2 /plain",
    "--http2 -d title=a /save",
    "-H 'Upgrade: TLS/1.2' -H 'Connection: Upgrade' /plain",
    "-g --path-as-is '/plain?a[]={1}|^`\\&b=%zz&c=中'",
    "-I /reason",
    "--digest -u ann:secret /private/digest",
    "--digest -u ann:secret -d title=a /private/digest/save",
    "--anyauth -u ann:secret -d title=a /private/digest/save",
    "--anyauth -u ann:secret -d title=a /private/basic/save",
    "--anyauth -u ann:secret -d title=a /private/ntlm/save",
];

const URLLIB: &str = r"
import sys, urllib.request as web
passwords = web.HTTPPasswordMgrWithDefaultRealm()
passwords.add_password(None, sys.argv[1], 'ann', 'secret')
# In plain HTTP, urllib signs the absolute URL that it gives to any proxy.
private = '/private/digest/save' if sys.argv[1].startswith('https') else '/save'
opener = web.build_opener(web.HTTPDigestAuthHandler(passwords))
for path, body in ('/reason', None), ('/old', None), (private, b'title=a'):
    answer = opener.open(web.Request(sys.argv[1] + path, body, {'api_key': 'k'}))
    print(answer.status, answer.reason, answer.headers['x_note'], answer.read())
";

const RULES: &str = r#"
include = ["builtin:responses"]
rule = [
  { id = "look", tier = "read", methods = ["GET", "HEAD"] },
  { id = "save", tier = "write", methods = "POST", paths = "/**/save" },
  { id = "ship", tier = "irreversible", methods = ["POST", "DELETE"], paths = "/**/ship" },
]"#;

fn answer(head: &str) -> String {
    let target = head.split(' ').nth(1).unwrap();
    if let Some(challenge) = challenge(target, head) {
        return format!(
            "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: {challenge}\r\nContent-Length: 0\r\n\r\n"
        );
    }
    let unreadable = UNREADABLE_ANSWERS.map(|(path, answer, _)| (path, answer));
    let mut answers = ODD_ANSWERS
        .into_iter()
        .chain(unreadable)
        .chain(BROKEN_ANSWERS);
    let found = answers.find(|(path, _)| target.starts_with(path));
    found.unwrap_or(ODD_ANSWERS[0]).1.into()
}

/// Takes any password, once the client has been through the steps of the path's scheme.
fn challenge(target: &str, head: &str) -> Option<String> {
    let scheme = target.strip_prefix("/private/")?.split('/').next()?;
    if head.contains("NTLM TlRMTVNTUAAB") {
        let message = b"NTLMSSP\0\x02\0\0\0\0\0\0\0\x20\0\0\0\x01\x82\0\0a nonce.";
        return Some(format!("NTLM {}", BASE64_STANDARD.encode(message)));
    }
    let challenge = match scheme {
        _ if head.contains("Authorization: ") => return None,
        "digest" => r#"Digest realm="site", nonce="n""#,
        "basic" => r#"Basic realm="site""#,
        _ => "NTLM",
    };
    Some(challenge.into())
}

/// A client's way to the sites.
struct Route {
    proxy: String,
    roots: NamedTempFile,
}

impl Route {
    fn direct() -> Self {
        Self::new(String::new(), site_ca_pem())
    }

    fn through(gate: &Gate) -> Self {
        let ca = std::fs::read_to_string(gate.ca_file()).unwrap();
        Self::new(gate.proxy_url(), ca)
    }

    fn new(proxy: String, pem: String) -> Self {
        let roots = NamedTempFile::new().unwrap();
        std::fs::write(&roots, pem).unwrap();
        Self { proxy, roots }
    }

    async fn run(&self, command: &mut Command) -> Output {
        command.env_clear().envs([
            ("PATH", &*std::env::var("PATH").unwrap()),
            ("http_proxy", &self.proxy),
            ("https_proxy", &self.proxy),
            ("SSL_CERT_FILE", self.roots.path().to_str().unwrap()),
        ]);
        run(command).await
    }

    async fn curl(&self, site: &Site, arguments: &str) -> Output {
        self.curl_at(&site.origin, arguments).await
    }

    async fn curl_at(&self, origin: &str, arguments: &str) -> Output {
        let mut arguments = shlex::split(arguments).unwrap();
        let url = origin.to_owned() + &arguments.pop().unwrap();
        let mut curl = Command::new("curl");
        curl.args(["-q", "-sSi", "--suppress-connect-headers", "--cacert"]);
        curl.arg(self.roots.path()).args(arguments).arg(url);
        self.run(&mut curl).await
    }
}

/// The lines of a message, without what concerns one connection: the version, the framing and the
/// order of differently named headers.
fn comparable(message: &str) -> Vec<String> {
    let one_hop = [
        "connection",
        "http2-settings",
        "transfer-encoding",
        "upgrade",
    ];
    let name = |line: &str| line.split_once(": ").map(|(name, _)| name.to_lowercase());
    let mut lines: Vec<_> = message
        .lines()
        .filter(|line| !name(line).is_some_and(|name| one_hop.contains(&&*name)))
        .map(|line| line.replace("HTTP/1.0", "HTTP/1.1"))
        .collect();
    lines.sort_by_key(|line| name(line));
    lines
}

/// What the client and the site saw of one use of the site.
#[derive(Debug, PartialEq)]
struct BothEnds {
    client: Vec<String>,
    site: Vec<Vec<String>>,
}

fn both_ends(client: Output, site: &Site) -> BothEnds {
    let received = site.take_received();
    assert!(!received.is_empty(), "{client:?}");
    BothEnds {
        client: comparable(&client.ok()),
        site: received.iter().map(|it| comparable(it)).collect(),
    }
}

#[tokio::test]
#[ignore = "needs curl and Python"]
async fn clients_and_sites_see_the_same_with_and_without_the_gate() {
    let gate = Gate::with().rules(RULES).start().await;
    let direct = Route::direct();
    let gated = Route::through(&gate);
    for is_secure in [false, true] {
        let site = Site::start(is_secure, answer).await;
        // From this, the gate learns the site's version of HTTP.
        both_ends(gated.curl(&site, "/plain").await, &site);
        for arguments in ODD_ANSWERS.map(|it| it.0).iter().chain(&ODD_REQUESTS) {
            let expected = both_ends(direct.curl(&site, arguments).await, &site);
            let got = both_ends(gated.curl(&site, arguments).await, &site);
            assert_eq!(got, expected, "{} {arguments}", site.origin);
        }
        let python = async |route: &Route| {
            let mut python = Command::new("python3");
            python.args(["-c", URLLIB, &site.origin]);
            both_ends(route.run(&mut python).await, &site)
        };
        assert_eq!(python(&gated).await, python(&direct).await);
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn an_http2_site_and_its_client_see_the_same_with_and_without_the_gate() {
    let gate = Gate::with().rules(RULES).start().await;
    let site = Origin::tls().await;
    let odd = [
        ("date", "never"),
        ("set-cookie", "a=1"),
        ("set-cookie", "b=2"),
        ("x_note", ""),
    ];
    site.on("/plain", move |_| ready((AppendHeaders(odd), "ok")));
    site.on("/save", move |got| ready((AppendHeaders(odd), got.body)));
    let both_ends = async |route: Route, arguments: &str| {
        let client = route.curl_at(&site.url(""), arguments).await.ok();
        let got = site.received().pop().unwrap();
        assert_eq!(got.version, http::Version::HTTP_2);
        let head = (got.method, got.authority, got.target, got.headers);
        (comparable(&client), head, got.body)
    };
    for arguments in [
        "-H 'SOAPAction: a' -H 'X-Twice: 1' -H 'X-Twice: 2' -H 'X-Empty;' /plain",
        "-H 'TE: trailers' -H 'X-Name: Zoë' -b 'a=1; b=2' /plain",
        "-g --path-as-is '/plain?a[]={1}|^`&b=%zz&c=中'",
        "-I /plain",
        "-d title=a /save",
        "-d '' /save",
    ] {
        let expected = both_ends(Route::direct(), arguments).await;
        let got = both_ends(Route::through(&gate), arguments).await;
        assert_eq!(got, expected, "{arguments}");
    }
    assert_eq!(site.received().len(), 12);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn what_the_gate_cannot_pass_is_answered_at_once_and_recorded_with_its_cause() {
    let gate = Gate::with().rules(RULES).start().await;
    let gated = Route::through(&gate);
    let site = Site::start(false, answer).await;
    for (path, _, cause) in UNREADABLE_ANSWERS {
        let answer = gated.curl(&site, path).await.ok();
        assert!(answer.starts_with("HTTP/1.1 502"), "{answer}");
        assert!(answer.contains(cause), "{answer}");
        assert_eq!(site.take_received().len(), 1, "{path}");
    }

    // The GBK for a Chinese character, which is not UTF-8.
    let mut gbk = NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut gbk, b"a=\xd6\xd0").unwrap();
    let gbk = format!("-G --data-binary @{} /plain", gbk.path().display());
    let secure = Site::start(true, answer).await;
    let mut refused = 0;
    for (site, version) in [(&site, ""), (&secure, "--http1.1"), (&secure, "--http2")] {
        for target in ["'/plain?a=\"'", "'/plain?a=<'", &gbk] {
            gated.curl(site, &format!("{version} {target}")).await;
            refused += 1;
            crate::support::eventually(&format!("{version} {target} in the log"), async || {
                let mut log = gate.log().await;
                log.retain(|line| line["reason"].to_string().contains("not UTF-8"));
                (log.len() == refused).then_some(())
            })
            .await;
            assert_eq!(site.take_received(), [""; 0]);
        }
    }
    gate.cli(&["verify"]).await.ok();
}

/// A client sends a request again if a connection that it reused closes before any answer.
#[tokio::test]
#[ignore = "needs curl"]
async fn a_write_whose_answer_breaks_off_gets_its_status_and_is_not_sent_again() {
    let gate = Gate::with().rules(RULES).start().await;
    let gated = Route::through(&gate);
    for is_secure in [false, true] {
        let site = Site::start(is_secure, answer).await;
        for (path, _) in BROKEN_ANSWERS {
            for action in ["save", "ship"] {
                let first = format!("{}/save", site.origin);
                let arguments = format!("--http1.1 -m 60 -d title=a {first} {path}/{action}");
                let approve = async {
                    if action == "ship" {
                        gate.approve(&gate.hold().await).await;
                    }
                };
                let (output, ()) = tokio::join!(gated.curl(&site, &arguments), approve);
                assert_eq!(site.take_received().len(), 2, "{arguments}");
                assert!(output.stdout.contains("HTTP/1.1 201"), "{output:?}");
                assert_ne!(output.code, 0, "the answer must not look whole");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn irregular_names_keep_their_spelling_from_an_http2_client() {
    let gate = Gate::with().rules(RULES).start().await;
    let site = Site::start(true, answer).await;
    let arguments = "--http2 -H 'SOAPAction: a' -H 'api_key: b' -H 'X-Plain: c' /plain";
    let answer = Route::through(&gate).curl(&site, arguments).await.ok();
    assert!(answer.starts_with("HTTP/2 200"), "{answer}");
    let request = site.take_received().remove(0);
    for line in ["SOAPAction: a", "api_key: b", "X-Plain: c"] {
        assert!(request.lines().any(|got| got == line), "{request}");
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_signs_in_to_a_held_write_with_one_approval() {
    let gate = Gate::with().rules(RULES).start().await;
    let gated = Route::through(&gate);
    let site = Site::start(true, answer).await;
    for (arguments, steps) in [
        ("--digest -X DELETE /private/digest/ship", 2),
        ("--ntlm -X DELETE /private/ntlm/ship", 2),
        ("--anyauth -d order=7 /private/digest/ship", 2),
        ("--anyauth -d order=7 /private/ntlm/ship", 3),
    ] {
        let arguments = format!("--http1.1 -u ann:secret {arguments}");
        let approve = async {
            let hold = gate.hold().await;
            assert_eq!(site.take_received(), [""; 0]);
            gate.approve(&hold).await;
            hold
        };
        let (output, hold) = tokio::join!(gated.curl(&site, &arguments), approve);
        assert!(output.ok().ends_with("ok"), "{arguments}");
        let received = site.take_received();
        assert_eq!(received.len(), steps, "{received:#?}");
        let has_body = arguments.contains("order=7");
        assert!(
            received
                .iter()
                .all(|it| it.ends_with("order=7") == has_body)
        );
        gate.logged(json!({"hold": hold, "status": 200})).await;
    }
    gate.cli(&["verify"]).await.ok();
}
