//! Why a request got no answer, and whether the site may have acted on it.

use std::error::Error;

use h2::Reason;
use rustls::AlertDescription;

use super::dial::DialError;
use crate::model::Outcome;

const NEEDS_CERTIFICATE: &str =
    "the site requires a client certificate, which --upstream-cert gives";

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("The site is the gate's own proxy or console, which no client may reach through it.")]
    OwnAddress,
    #[error("Nothing was sent: {0}.")]
    NotConnected(String),
    /// With the way in which HTTP/2 or TLS said so.
    #[error("The site refused the request without acting on it ({0}).")]
    Refused(&'static str),
    #[error("The site refused the request without acting on it (HTTP_1_1_REQUIRED).")]
    NeedsHttp1,
    #[error("The request left, but no usable answer came: {0}. The site may have acted on it.")]
    Unanswered(String),
    #[error("The site's answer cannot be read: {0}. The site may have acted on the request.")]
    Unreadable(String),
}

impl SendError {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::OwnAddress | Self::NotConnected(_) | Self::Refused(_) | Self::NeedsHttp1 => {
                Outcome::Failed
            }
            Self::Unanswered(_) | Self::Unreadable(_) => Outcome::Unknown,
        }
    }

    /// For a request that was written, at least in part, and got no head of an answer.
    pub(super) fn after_sending(error: &hyper::Error) -> Self {
        let from_site = http2_error(error).filter(|error| error.is_remote());
        match from_site.and_then(|error| Some((error.reason()?, error.is_go_away()))) {
            Some((Reason::HTTP_1_1_REQUIRED, _)) => Self::NeedsHttp1,
            Some((Reason::REFUSED_STREAM, false)) => Self::Refused("REFUSED_STREAM"),
            // h2 gives this error to the streams after the last that the site took on.
            Some((_, true)) => Self::Refused("GOAWAY"),
            _ if error.is_parse() => Self::Unreadable(error.to_string()),
            _ => match cause(error) {
                cause if cause == NEEDS_CERTIFICATE => Self::Refused(NEEDS_CERTIFICATE),
                cause => Self::Unanswered(cause),
            },
        }
    }
}

impl From<DialError> for SendError {
    fn from(error: DialError) -> Self {
        match error {
            DialError::OwnAddress => Self::OwnAddress,
            failure => Self::NotConnected(failure.to_string()),
        }
    }
}

/// Whether the site asked for HTTP/1.1, for one stream or for the whole connection.
pub(super) fn asks_for_http1(error: &hyper::Error) -> bool {
    http2_error(error).and_then(h2::Error::reason) == Some(Reason::HTTP_1_1_REQUIRED)
}

fn http2_error(error: &hyper::Error) -> Option<&h2::Error> {
    error.source()?.downcast_ref()
}

/// The innermost error, with advice if there is any.
pub(super) fn cause(error: &(dyn Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string();
    // In TLS 1.3 this alert comes after the gate's part of the handshake, and h2 keeps only its text.
    let alert = rustls::Error::AlertReceived(AlertDescription::CertificateRequired);
    if cause == alert.to_string() {
        return NEEDS_CERTIFICATE.into();
    }
    cause
}
