//! Checks of the certificates that OpenSSL's commands make and webpki refuses: those of
//! version 1, those marked as a CA, and those with no subjectAltName.

use std::net::IpAddr;

use rustls::CertificateError;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};

type Result<T = ()> = std::result::Result<T, CertificateError>;

pub(super) struct Certificate<'a> {
    der: &'a [u8],
    fields: X509Certificate<'a>,
}

pub(crate) fn public_key<'a>(der: &'a CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'a>> {
    Ok(Certificate::parse(der)?.public_key())
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self> {
        match X509Certificate::from_der(der) {
            Ok(([], fields)) => Ok(Self { der, fields }),
            _ => Err(CertificateError::BadEncoding),
        }
    }

    fn public_key(&self) -> SubjectPublicKeyInfoDer<'a> {
        self.fields.tbs_certificate.subject_pki.raw.into()
    }

    pub fn is_version_1(&self) -> bool {
        self.fields.version() == X509Version::V1
    }

    /// Whether it may be its own root. An ordinary leaf needs its CA.
    pub fn can_be_a_root(&self) -> bool {
        self.is_version_1() || self.fields.is_ca() || self.names_as_issuer(self)
    }

    fn names_as_issuer(&self, issuer: &Certificate<'_>) -> bool {
        self.fields.issuer().as_raw() == issuer.fields.subject().as_raw()
    }

    /// Checks its dates, and that it is not meant for another use than a server's.
    pub fn check_usable(&self, now: UnixTime) -> Result {
        self.check_dates(now)?;
        match self.fields.extended_key_usage() {
            Ok(usage) if usage.as_ref().is_none_or(|it| it.value.server_auth) => Ok(()),
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    fn check_dates(&self, now: UnixTime) -> Result {
        let validity = self.fields.validity();
        match now.as_secs().cast_signed() {
            now if now < validity.not_before.timestamp() => Err(CertificateError::NotValidYet),
            now if now > validity.not_after.timestamp() => Err(CertificateError::Expired),
            _ => Ok(()),
        }
    }

    /// Whether it may vouch for a name that only a common name gives. Name constraints are
    /// enforced on subjectAltName alone.
    pub fn is_unconstrained(&self) -> bool {
        matches!(self.fields.name_constraints(), Ok(None))
    }

    pub fn is_signed_by(
        &self,
        root: &Certificate<'_>,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
        now: UnixTime,
    ) -> bool {
        let may_sign = (root.fields.is_ca() || root.is_version_1()) && root.is_unconstrained();
        if !may_sign || !self.names_as_issuer(root) || root.check_dates(now).is_err() {
            return false;
        }
        let key = root.public_key();
        let Ok(key) = webpki::RawPublicKeyEntity::try_from(&key) else {
            return false;
        };
        let signed = self.fields.tbs_certificate.as_ref();
        let signature = &self.fields.signature_value.data;
        let named = self.signature_algorithm();
        algorithms.iter().any(|algorithm| {
            named == Some(algorithm.signature_alg_id().as_ref())
                && key.verify_signature(*algorithm, signed, signature).is_ok()
        })
    }

    /// The content of the field that follows the signed part, as rustls identifies algorithms.
    fn signature_algorithm(&self) -> Option<&'a [u8]> {
        let (_, whole) = Any::from_der(self.der).ok()?;
        let (rest, _signed) = Any::from_der(whole.data).ok()?;
        Some(Any::from_der(rest).ok()?.1.data)
    }

    /// As in OpenSSL and libpq, the common name counts only where subjectAltName has no name of
    /// the kind that is wanted.
    pub fn has_common_name(&self, wanted: &ServerName<'_>) -> bool {
        let Ok(alternatives) = self.fields.subject_alternative_name() else {
            return false;
        };
        let is_address = matches!(wanted, ServerName::IpAddress(_));
        let mut alternatives = alternatives.iter().flat_map(|it| &it.value.general_names);
        let is_superseded = alternatives.any(|name| match name {
            GeneralName::DNSName(_) => !is_address,
            GeneralName::IPAddress(_) => is_address,
            _ => false,
        });
        let common = self.fields.subject().iter_common_name().next();
        let common = common.and_then(|name| name.as_str().ok());
        !is_superseded && common.is_some_and(|common| name_matches(common, wanted))
    }
}

/// A wildcard stands for one whole label, at the start of a name with at least two more.
fn name_matches(pattern: &str, wanted: &ServerName<'_>) -> bool {
    if let ServerName::IpAddress(address) = wanted {
        return pattern.parse() == Ok(IpAddr::from(*address));
    }
    let wanted = wanted.to_str();
    match (pattern.strip_prefix("*."), wanted.split_once('.')) {
        (Some(domain), Some((_, rest))) => {
            domain.contains('.') && domain.eq_ignore_ascii_case(rest)
        }
        _ => pattern.eq_ignore_ascii_case(&wanted),
    }
}
