//! The limits that an operator can change. `docs/limits.md` lists the fixed ones too.

pub(crate) mod descriptors;
pub(crate) mod memory;

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

const DEFAULT: Limits = Limits {
    client_timeout: Timeout(Duration::from_mins(2)),
    connect_timeout: Timeout(Duration::from_secs(30)),
    answer_timeout: Timeout(Duration::from_mins(15)),
    stream_timeout: Timeout(Duration::from_hours(6)),
    max_body_mib: NonZeroU32::new(5 << 10).expect("not zero"),
    max_spool_mib: NonZeroU32::new(10 << 10).expect("not zero"),
};

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Limits {
    /// How long a client may take over a handshake or a head, pause within a body, or stay idle
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = DEFAULT.client_timeout)]
    pub client_timeout: Timeout,
    /// How long looking up a site and connecting to it may take, with TLS
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = DEFAULT.connect_timeout)]
    pub connect_timeout: Timeout,
    /// How long a site may take to begin its answer, and either side may leave bytes unread
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = DEFAULT.answer_timeout)]
    pub answer_timeout: Timeout,
    /// How long an upload may take, an answer may pause, or a WebSocket be quiet before a ping
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = DEFAULT.stream_timeout)]
    pub stream_timeout: Timeout,
    /// The largest body of a request
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = DEFAULT.max_body_mib)]
    pub max_body_mib: NonZeroU32,
    /// The room in the state folder for all the bodies, in progress or held, that are not in memory
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = DEFAULT.max_spool_mib)]
    pub max_spool_mib: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        DEFAULT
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
