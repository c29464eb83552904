//! libpq's password file: lines of `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// As in libpq, a file that is missing, unreadable or open to others gives no password.
pub(super) fn read(path: &Path) -> Option<String> {
    let read = || {
        let file = path.metadata()?;
        if !file.is_file() || file.mode() & 0o077 != 0 {
            return Err(std::io::Error::other("it must be a file of mode 600"));
        }
        Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
    };
    let warn = |error: &std::io::Error| {
        if error.kind() != ErrorKind::NotFound {
            tracing::warn!("the password file {} is not used: {error}", path.display());
        }
    };
    read().inspect_err(warn).ok()
}

/// The password on the first line that matches the host, port, database and user.
pub(super) fn find(file: &str, wanted: [&str; 4]) -> Option<String> {
    let mut lines = file.trim_start_matches('\u{feff}').lines();
    lines.find_map(|mut line| {
        for wanted in wanted {
            let (field, rest) = first_field(line);
            if field != wanted && !line.starts_with("*:") {
                return None;
            }
            line = rest?;
        }
        Some(first_field(line).0)
    })
}

/// Returns the field with its backslashes undone, and what follows its colon.
fn first_field(line: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut rest = line.chars();
    while let Some(next) = rest.next() {
        match next {
            ':' => return (field, Some(rest.as_str())),
            '\\' => field.push(rest.next().unwrap_or('\\')),
            _ => field.push(next),
        }
    }
    (field, None)
}
