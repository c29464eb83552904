//! A moment as a person types it.

use jiff::Timestamp;

pub(crate) fn time_or_age(text: &str) -> Result<Timestamp, String> {
    let ago = || {
        Timestamp::now()
            .checked_sub(humantime::parse_duration(text).ok()?)
            .ok()
    };
    text.parse().ok().or_else(ago).ok_or_else(|| {
        "write a time with its offset, such as 2026-01-31T09:00:00Z, or an age such as 2h".into()
    })
}
