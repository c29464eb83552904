//! Access logs: no text hides a write.

use std::io::Cursor;

use anyhow::Result;

use crate::audit::verify::Criteria;
use crate::audit::verify::origin_log::OriginLog;
use crate::store::scan::{Source, Visitor};

struct EmptyLedger;

impl Source for EmptyLedger {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        visitor.runs(Vec::new())
    }
}

/// The bytes are taken as a log, and then as what a client put into one line of a log.
pub fn access_logs(data: &[u8]) {
    match escaped_writes(data) {
        Ok(writes) => {
            let longer = [data, b"\r\n", line_of_nginx(b"").as_bytes()].concat();
            assert_eq!(escaped_writes(&longer).ok(), Some(writes + 1));
        }
        Err(error) => assert!(error.to_string().starts_with("access.log:"), "{error}"),
    }
    for line in [line_of_nginx(data), line_of_caddy(data)] {
        let writes = escaped_writes(line.as_bytes());
        assert!(matches!(writes, Ok(1)), "{writes:?} in {line}");
    }
}

fn escaped_writes(log: &[u8]) -> Result<u64> {
    let log = OriginLog {
        name: "access.log".into(),
        text: Box::new(Cursor::new(log.to_vec())),
        since: None,
        until: None,
    };
    let findings = log.verify(&EmptyLedger, &Criteria::default())?;
    let found = findings.origin_log.expect("the log was read");
    assert_eq!(found.escaped.len() as u64, found.writes);
    Ok(found.writes)
}

/// The client chooses the user name, the path, the referrer and the user agent.
fn line_of_nginx(chosen: &[u8]) -> String {
    let escape = |byte: &u8| match byte {
        b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\x{byte:02X}"),
        _ => char::from(*byte).into(),
    };
    let chosen: String = chosen.iter().map(escape).collect();
    let path = chosen.replace(' ', "%20");
    format!(
        r#"::1 - {chosen} [31/Jan/2026:09:00:00 +0000] "POST /{path} HTTP/1.1" 200 2 "{chosen}" "{chosen}""#
    )
}

fn line_of_caddy(chosen: &[u8]) -> String {
    let chosen = String::from_utf8_lossy(chosen);
    let request = serde_json::json!({
        "method": "POST", "uri": format!("/{chosen}"), "headers": { &*chosen: [chosen] },
    });
    serde_json::json!({ "ts": 1769850000.5, "request": request, "status": 200 }).to_string()
}
