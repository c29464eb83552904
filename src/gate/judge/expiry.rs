//! Finds when a held request's token or signature expires, if the request says so. No I/O.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderMap;
use http::header::{AUTHORIZATION, COOKIE};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};

use crate::inspect::parse_json;
use crate::model::{Expiry, Field, headers};

/// No AWS service takes a signed header that is older than this.
const AWS_SIGNATURE: SignedDuration = SignedDuration::from_mins(15);

pub(super) fn earliest(headers: &HeaderMap, query: &[Field]) -> Option<Expiry> {
    let expiry = |what: &str, at: Option<Timestamp>| {
        Some(Expiry {
            what: what.into(),
            at: at?,
        })
    };
    let in_query = query
        .iter()
        .flat_map(|field| jwt_expiries(&field.value))
        .min();
    let in_headers = headers
        .iter()
        .filter(|(name, _)| *name != COOKIE)
        .flat_map(|(_, value)| jwt_expiries(value.to_str().unwrap_or_default()))
        .min();
    // A site may use any of its cookies, so only the last to expire counts.
    let in_cookies = headers::text(headers, COOKIE)
        .into_iter()
        .flat_map(jwt_expiries)
        .max();
    let found = [
        expiry("token", in_headers.or(in_query).or(in_cookies)),
        expiry("AWS signature", aws_header(headers)),
        expiry("signed URL", signed_url(query)),
    ];
    found.into_iter().flatten().min_by_key(|expiry| expiry.at)
}

/// The `exp` of each JSON Web Token in the text.
fn jwt_expiries(text: &str) -> impl Iterator<Item = Timestamp> {
    text.split([' ', ';', '=', ',', '"'])
        .filter(|word| word.starts_with("eyJ"))
        .filter_map(|token| {
            let claims: serde_json::Value =
                parse_json(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
            Timestamp::from_second(claims["exp"].as_f64()? as i64).ok()
        })
}

fn aws_header(headers: &HeaderMap) -> Option<Timestamp> {
    headers::text(headers, AUTHORIZATION).filter(|value| value.starts_with("AWS4-"))?;
    compact_time(headers::text(headers, "x-amz-date")?)?
        .checked_add(AWS_SIGNATURE)
        .ok()
}

fn signed_url(query: &[Field]) -> Option<Timestamp> {
    let value = |name: &str| {
        query
            .iter()
            .find(|field| field.name.eq_ignore_ascii_case(name))
            .map(|field| field.value.as_str())
    };
    let dated = |vendor| {
        let lasts = SignedDuration::from_secs(value(&format!("x-{vendor}-expires"))?.parse().ok()?);
        compact_time(value(&format!("x-{vendor}-date"))?)?
            .checked_add(lasts)
            .ok()
    };
    let azure = || value("sig").and(value("se"))?.parse().ok();
    let in_seconds =
        || Timestamp::from_second(value("signature").and(value("expires"))?.parse().ok()?).ok();
    dated("amz")
        .or_else(|| dated("goog"))
        .or_else(azure)
        .or_else(in_seconds)
}

fn compact_time(text: &str) -> Option<Timestamp> {
    TimeZone::UTC
        .to_timestamp(civil::DateTime::strptime("%Y%m%dT%H%M%SZ", text).ok()?)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expires(headers: &[(&'static str, &str)], query: &str) -> Option<String> {
        let headers = headers
            .iter()
            .map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()))
            .collect();
        let field = |(name, value): (String, String)| Field {
            key: name.clone(),
            name,
            value,
            shadow: false,
            in_form: false,
        };
        let query: Vec<_> = form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .map(field)
            .collect();
        earliest(&headers, &query).map(|expiry| format!("{} {}", expiry.what, expiry.at))
    }

    fn token(exp: u32) -> String {
        format!(
            "eyJhbGciOiJIUzI1NiJ9.{}.c2ln",
            URL_SAFE_NO_PAD.encode(format!(r#"{{"exp":{exp}}}"#))
        )
    }

    #[test]
    fn tokens_and_signatures_say_when_they_run_out() {
        let bearer = format!("Bearer {}", token(60));
        let cookies = format!("a={}; b={}", token(60), token(120));
        let aws = [
            ("authorization", "AWS4-HMAC-SHA256 x"),
            ("x-amz-date", "20260102T030000Z"),
        ];
        let presigned = "X-Amz-Date=20260102T030000Z&X-Amz-Expires=60";
        let azure = "sig=a&se=2026-01-02T03:00:00Z";
        let check = |headers: &[_], query, at| assert_eq!(expires(headers, query).unwrap(), at);
        check(
            &[("authorization", &*bearer)],
            "",
            "token 1970-01-01T00:01:00Z",
        );
        check(&[("cookie", &*cookies)], "", "token 1970-01-01T00:02:00Z");
        check(&aws, "", "AWS signature 2026-01-02T03:15:00Z");
        check(&[], presigned, "signed URL 2026-01-02T03:01:00Z");
        check(&[], azure, "signed URL 2026-01-02T03:00:00Z");
    }

    #[test]
    fn an_ordinary_field_called_expires_is_no_signature() {
        assert_eq!(expires(&[("cookie", "sid=eyJ")], "expires=60"), None);
    }
}
