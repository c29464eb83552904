//! The services that `rules/aws/generate.py` lists, unpacked when the first request needs them.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use super::route::Route;

static TEXT: LazyLock<String> = LazyLock::new(|| {
    let compressed: &[u8] = include_bytes!("../../../../rules/aws/services.txt.gz");
    std::io::read_to_string(flate2::read::GzDecoder::new(compressed)).expect("the table is gzip")
});
static SERVICES: LazyLock<Vec<Service>> =
    LazyLock::new(|| TEXT.split("# ").filter_map(Service::parse).collect());
static BY_HOST: LazyLock<HashMap<&str, Vec<&Service>>> = LazyLock::new(|| {
    let mut by_host = HashMap::<_, Vec<_>>::new();
    for service in SERVICES.iter() {
        for host in service.values("host=") {
            by_host.entry(host).or_default().push(service);
        }
    }
    by_host
});

/// `key` is a host without its domain and region.
pub(super) fn at_host(key: &str) -> Vec<&'static Service> {
    BY_HOST.get(key).cloned().unwrap_or_default()
}

pub(super) fn in_scope(scope: &str) -> Vec<&'static Service> {
    let signs = |service: &&Service| service.values("scope=").any(|own| own == scope);
    SERVICES.iter().filter(signs).collect()
}

pub(super) struct Service {
    /// Its prefix in IAM policies.
    pub name: &'static str,
    attributes: Vec<&'static str>,
    lines: &'static str,
    operations: OnceLock<HashSet<&'static str>>,
    routes: OnceLock<Vec<Route>>,
}

impl Service {
    fn parse(section: &'static str) -> Option<Self> {
        let (heading, lines) = section.split_once('\n')?;
        let mut words = heading.split(' ');
        Some(Self {
            name: words.next()?,
            attributes: words.collect(),
            lines,
            operations: OnceLock::new(),
            routes: OnceLock::new(),
        })
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &'static str> {
        (self.attributes.iter()).filter_map(move |word| word.strip_prefix(key))
    }

    pub fn is_at(&self, key: &str) -> bool {
        self.values("host=").any(|own| own == key)
    }

    pub fn takes_action(&self) -> bool {
        self.attributes.contains(&"query")
    }

    pub fn takes_cbor(&self) -> bool {
        self.attributes.contains(&"cbor")
    }

    pub fn takes_target(&self, prefix: &str) -> bool {
        self.values("target=").any(|own| own == prefix)
    }

    pub fn has(&self, operation: &str) -> bool {
        let names = || self.lines.lines().filter_map(|line| line.split(' ').next());
        (self.operations.get_or_init(|| names().collect())).contains(operation)
    }

    pub fn routes(&self) -> &[Route] {
        (self.routes).get_or_init(|| self.lines.lines().filter_map(Route::parse).collect())
    }
}
