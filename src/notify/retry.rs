//! Decides when to try a receiver again.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};

use crate::model::headers;

/// After each failure, in seconds. The last repeats.
const WAITS: [u64; 4] = [1, 4, 16, 60];
/// The most that a receiver can ask for.
const MAX_WAIT: Duration = Duration::from_secs(15 * 60);

/// An attempt that failed.
pub(super) struct Failure {
    pub error: anyhow::Error,
    pub retry_after: Option<Duration>,
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self {
            error: error.into(),
            retry_after: None,
        }
    }
}

impl Failure {
    /// `attempts` counts this one.
    pub fn wait(&self, attempts: usize) -> Duration {
        let scheduled = Duration::from_secs(WAITS[attempts.clamp(1, WAITS.len()) - 1]);
        let asked = self.retry_after.unwrap_or_default();
        asked.clamp(scheduled, MAX_WAIT)
    }
}

/// A date is measured by the receiver's own clock, if the response has a `Date`.
pub(super) fn retry_after(response: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let asked = headers::text(response, RETRY_AFTER)?.trim();
    if !asked.is_empty() && asked.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(asked.parse().unwrap_or(u64::MAX)));
    }
    let date = |text: &str| httpdate::parse_http_date(text).ok();
    let now = headers::text(response, DATE).and_then(date).unwrap_or(now);
    date(asked)?.duration_since(now).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_what_the_receiver_asks_within_bounds() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:00 GMT").unwrap();
        for (asked, attempts, seconds) in [
            ("30", 1, 30),
            ("0", 2, 4),
            ("-5", 1, 1),
            ("soon", 900, 60),
            ("99999999999999999999999", 1, 900),
            ("Sun, 06 Nov 1994 08:49:37 GMT", 1, 37),
            ("Sunday, 06-Nov-94 08:49:37 GMT", 1, 37),
            ("Sun Nov  6 08:49:37 1994", 1, 37),
            ("Sun, 06 Nov 1994 08:00:00 GMT", 1, 1),
            ("Fri, 31 Dec 9999 23:59:59 GMT", 1, 900),
        ] {
            let response = HeaderMap::from_iter([(RETRY_AFTER, asked.parse().unwrap())]);
            let failure = Failure {
                error: anyhow::anyhow!("busy"),
                retry_after: retry_after(&response, now),
            };
            assert_eq!(failure.wait(attempts).as_secs(), seconds, "{asked}");
        }
    }
}
