//! Checks the CA, and the key that signs the ledger.

use time::{Duration, OffsetDateTime};

use super::Finding;
use super::Status::{Fail, Warn};
use crate::ledger::Signer;
use crate::model::PUBLIC_FILE;
use crate::proxy::ca::CaSource;
use crate::system::StateDir;

const EXPIRY_WARNING: Duration = Duration::days(30);
const NEW_CA: &str = "give --ca-cert and --ca-key a valid pair; or, for the state folder's own CA, \
    delete ca.pem and ca.key and have clients trust the new one";

pub(super) fn ca(source: &CaSource, state: &StateDir) -> Finding {
    match source.existing(state) {
        Ok(None) => Finding::ok("it will be made at the first start"),
        Ok(Some(ca)) => {
            let path = ca.path().display();
            let found = format!("{path} is valid until {}", ca.expiry.date());
            match ca.expiry - OffsetDateTime::now_utc() < EXPIRY_WARNING {
                true => Warn.because(found, NEW_CA),
                false => Finding::ok(found),
            }
        }
        Err(error) => Fail.because(error, NEW_CA),
    }
}

pub(super) fn signing_key(state: &StateDir) -> Finding {
    let mend = "restore ledger.key; or move it and ledger.pub aside, and give the old ledger.pub \
                to `verify --key` for the older runs";
    // `Signer::open` would create a missing file, so it is called only if both exist.
    match ["ledger.key", PUBLIC_FILE].map(|name| state.join(name).exists()) {
        [_, false] => Finding::ok("what is missing will be made at the first start"),
        [false, true] => Fail.because("ledger.key is missing", mend),
        [true, true] => match Signer::open(state) {
            Ok(signer) => Finding::ok(format!("the ledger is signed by {}", signer.public_key())),
            Err(error) => Fail.because(error, mend),
        },
    }
}
