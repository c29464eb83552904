//! Gives the first bytes of a body to a callback.

use crate::gate::tee::tee;
use crate::system::body::Body;

/// Signs of a failure or of a sign-in page come early.
const PREFIX_BYTES: usize = 64 << 10;

struct Prefix<F: FnOnce(&[u8])> {
    bytes: Vec<u8>,
    callback: Option<F>,
}

pub(super) fn on_prefix(
    body: Body,
    callback: impl FnOnce(&[u8]) + Send + Sync + Unpin + 'static,
) -> Body {
    let mut prefix = Some(Prefix {
        bytes: Vec::new(),
        callback: Some(callback),
    });
    tee(body, move |data, _| {
        prefix.take_if(|prefix| prefix.fill(data));
    })
}

impl<F: FnOnce(&[u8])> Prefix<F> {
    /// Returns whether it is full.
    fn fill(&mut self, data: &[u8]) -> bool {
        let room = PREFIX_BYTES - self.bytes.len();
        self.bytes.extend_from_slice(&data[..data.len().min(room)]);
        data.len() >= room
    }
}

/// It is dropped once it is full, the body has ended or the client has left. A client that leaves
/// early changes nothing about what the site said.
impl<F: FnOnce(&[u8])> Drop for Prefix<F> {
    fn drop(&mut self) {
        if let Some(callback) = self.callback.take() {
            callback(&self.bytes);
        }
    }
}
