//! The limits that an operator can change. `docs/limits.md` lists the fixed ones too.

pub(crate) mod descriptors;
pub(crate) mod memory;

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

/// Each has a flag of the same name, whose help describes it.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub client_timeout: Timeout,
    pub connect_timeout: Timeout,
    pub answer_timeout: Timeout,
    pub stream_timeout: Timeout,
    pub max_body_mib: NonZeroU32,
    pub max_spool_mib: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            client_timeout: Timeout(Duration::from_mins(2)),
            connect_timeout: Timeout(Duration::from_secs(30)),
            answer_timeout: Timeout(Duration::from_mins(15)),
            stream_timeout: Timeout(Duration::from_hours(6)),
            max_body_mib: NonZeroU32::new(5 << 10).expect("not zero"),
            max_spool_mib: NonZeroU32::new(10 << 10).expect("not zero"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeout(pub Duration);

impl FromStr for Timeout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        humantime::parse_duration(&text.trim().to_lowercase())
            .ok()
            .filter(|time| (Duration::from_secs(1)..=Duration::from_hours(24)).contains(time))
            .map(Self)
            .ok_or("give a time from 1s to 24h, such as 90s or 5m")
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}
