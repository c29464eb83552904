//! One message to one X25519 key: the sender's one-time public key, then AES-256-GCM.

use anyhow::{Context, Result};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{self, PrivateKey, UnparsedPublicKey, X25519};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};

const PUBLIC_KEY_BYTES: usize = 32;

pub(super) struct Recipient(PrivateKey);

impl Recipient {
    pub fn new() -> Result<Self> {
        Ok(Self(PrivateKey::generate(&X25519)?))
    }

    pub fn public_key(&self) -> Result<Vec<u8>> {
        Ok(self.0.compute_public_key()?.as_ref().to_vec())
    }

    pub fn open(self, sealed: &[u8]) -> Result<Vec<u8>> {
        let (sender, message) = sealed
            .split_at_checked(PUBLIC_KEY_BYTES)
            .context("the gate could not read the held request")?;
        Ok(shared_key(&self.0, sender)?
            .open_in_place(nonce(), Aad::empty(), &mut message.to_vec())?
            .to_vec())
    }
}

pub(super) fn seal(recipient: &[u8], mut message: Vec<u8>) -> Result<Vec<u8>> {
    let sender = Recipient::new()?;
    shared_key(&sender.0, recipient)?.seal_in_place_append_tag(
        nonce(),
        Aad::empty(),
        &mut message,
    )?;
    Ok([sender.public_key()?, message].concat())
}

fn shared_key(own: &PrivateKey, other: &[u8]) -> Result<LessSafeKey, Unspecified> {
    agreement::agree(
        own,
        UnparsedPublicKey::new(&X25519, other),
        Unspecified,
        |secret| {
            let secret = Salt::new(HKDF_SHA256, b"writegate reveal").extract(secret);
            Ok(LessSafeKey::new(UnboundKey::from(
                secret.expand(&[], &AES_256_GCM)?,
            )))
        },
    )
}

/// Each key seals one message, so one nonce will do.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipient_can_open_it() {
        let recipient = Recipient::new().unwrap();
        let sealed = seal(&recipient.public_key().unwrap(), b"hunter2".to_vec()).unwrap();
        assert!(!sealed.windows(7).any(|window| window == b"hunter2"));
        assert!(Recipient::new().unwrap().open(&sealed).is_err());
        assert_eq!(recipient.open(&sealed).unwrap(), b"hunter2");
    }
}
