//! Which of AWS's APIs a host serves. A customer's own host under AWS's domains serves none.

use super::table::{self, Service};
use crate::model::Operation;

/// moto or LocalStack, which serve every API at one host and go by the signature's scope.
const EMULATOR_HOST: &str = "aws.localhost";
const DOMAINS: &[&str] = &[
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".amazonaws.eu",
    ".api.aws",
    ".api.amazonwebservices.com.cn",
    ".api.amazonwebservices.eu",
];

pub(super) struct Endpoint {
    /// What to call an operation that no service here is known to have.
    pub name: String,
    pub services: Vec<&'static Service>,
    /// The host names a bucket, so the path does not.
    pub has_bucket: bool,
}

impl Endpoint {
    pub fn of(request: &Operation) -> Option<Self> {
        let host = &*request.origin.host;
        if host == EMULATOR_HOST {
            return Some(Self::of_emulator(request));
        }
        let host = DOMAINS
            .iter()
            .find_map(|domain| host.strip_suffix(domain))?;
        let labels: Vec<_> = host.split('.').collect();
        if let Some(has_bucket) = s3_bucket(&labels) {
            return Some(Self::new("s3", table::at_host("s3"), has_bucket));
        }
        let labels: Vec<_> = (labels.into_iter().filter(|label| !is_location(label)))
            .map(|label| label.strip_suffix("-fips").unwrap_or(label))
            .collect();
        let (first, rest) = labels.split_first()?;
        let mut services = table::at_host(&labels.join("."));
        if services.is_empty() {
            services = table::at_host(&format!("*.{}", rest.join(".")));
        }
        // Customers' hosts have a label of their own, so this is a service newer than the table.
        let is_new = rest.is_empty() && signed_service(request).is_some();
        (is_new || !services.is_empty()).then(|| Self::new(first, services, false))
    }

    fn of_emulator(request: &Operation) -> Self {
        let mut services = signed_service(request)
            .map(table::in_scope)
            .unwrap_or_default();
        // S3 Control signs as S3, and its paths could be those of objects.
        if services.iter().any(|service| service.is_at("s3")) {
            let is_control = request.path.starts_with("/v20180820/");
            services.retain(|service| is_control || service.is_at("s3"));
        }
        Self::new("unknown", services, false)
    }

    fn new(label: &str, services: Vec<&'static Service>, has_bucket: bool) -> Self {
        Self {
            name: services.first().map_or(label, |first| first.name).into(),
            services,
            has_bucket,
        }
    }
}

/// The service in `Credential=KEY/DATE/REGION/SERVICE/aws4_request`.
fn signed_service(request: &Operation) -> Option<&str> {
    let header = request.headers.get(http::header::AUTHORIZATION);
    let credential = (header.and_then(|value| value.to_str().ok()))
        .or_else(|| request.values("X-Amz-Credential").next())?;
    credential.split_once("/aws4_request")?.0.rsplit('/').next()
}

/// Whether an S3 host names a bucket. It is read from the right, since a bucket may have any name.
fn s3_bucket(labels: &[&str]) -> Option<bool> {
    let at = labels.iter().rposition(|label| !is_location(label))?;
    let is_s3 = match labels[at].strip_prefix("s3")? {
        "" | "-fips" | "-external-1" | "-accelerate" | "-global" => true,
        "-accesspoint" | "-accesspoint-fips" | "-object-lambda" | "-object-lambda-fips" => true,
        kind if kind.starts_with("express-") => true,
        kind if kind.starts_with("-website") => false,
        kind => kind.strip_prefix('-').is_some_and(is_region),
    };
    // `bucket.vpce-ID.s3.REGION.vpce` is a private endpoint's own name.
    let own_labels = if labels.last() == Some(&"vpce") { 2 } else { 0 };
    is_s3.then_some(at > own_labels)
}

/// A label that says where or how a service is reached, not which it is.
fn is_location(label: &str) -> bool {
    matches!(label, "us-gov" | "global" | "dualstack" | "fips" | "vpce")
        || label.starts_with("vpce-")
        || is_region(label)
}

fn is_region(label: &str) -> bool {
    let is_word = |part: &&str| part.bytes().all(|byte| byte.is_ascii_lowercase());
    match &label.split('-').collect::<Vec<_>>()[..] {
        [area, words @ .., number] if !words.is_empty() => {
            (area.len() == 2 || *area == "eusc")
                && is_word(area)
                && words.iter().all(is_word)
                && number.parse::<u8>().is_ok()
        }
        _ => false,
    }
}
