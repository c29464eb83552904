//! A large body on disk, encrypted with a key that lives only in memory.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use futures_util::{Stream, stream};

use crate::model::random_bytes;
use crate::system::limits::memory::Share;

/// The most that is encrypted at once. On disk a chunk is its length, its bytes and its tag.
const CHUNK: usize = 256 << 10;
const LENGTH: usize = size_of::<u32>();
const TAG: usize = 16;

pub(crate) struct Spool {
    file: File,
    key: LessSafeKey,
    size: u64,
    /// The length of the file. A chunk's offset in it is the chunk's nonce.
    end: u64,
    share: Share,
}

impl Spool {
    pub(super) fn create(folder: &Path, share: Share) -> io::Result<Self> {
        let key = UnboundKey::new(&AES_256_GCM, &random_bytes::<32>()).map_err(io::Error::other)?;
        Ok(Self {
            file: tempfile::tempfile_in(folder)?,
            key: LessSafeKey::new(key),
            size: 0,
            end: 0,
            share,
        })
    }

    /// Reserves `more` bytes, unless all spools together would then be past `ceiling`.
    pub(super) fn reserve(&mut self, more: usize, ceiling: usize) -> bool {
        // Lengths and tags are not counted, unless tiny chunks make them a large part of the file.
        let counted = self.size.max(self.end - self.end / 16);
        usize::try_from(counted + more as u64).is_ok_and(|all| self.share.grow_to(all, ceiling))
    }

    pub(super) fn append(&mut self, data: &[u8]) -> io::Result<()> {
        for chunk in data.chunks(CHUNK) {
            let mut sealed = Vec::with_capacity(LENGTH + chunk.len() + TAG);
            sealed.extend_from_slice(&(chunk.len() as u32).to_be_bytes());
            sealed.extend_from_slice(chunk);
            let tag = (self.key)
                .seal_in_place_separate_tag(nonce(self.end), Aad::empty(), &mut sealed[LENGTH..])
                .map_err(io::Error::other)?;
            sealed.extend_from_slice(tag.as_ref());
            self.file.write_all(&sealed)?;
            self.size += chunk.len() as u64;
            self.end += sealed.len() as u64;
        }
        Ok(())
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// The chunk at `offset` and the offset of the next, or none at the end.
    fn chunk(&self, offset: u64) -> io::Result<Option<(Vec<u8>, u64)>> {
        if offset >= self.end {
            return Ok(None);
        }
        let mut length = [0; LENGTH];
        self.file.read_exact_at(&mut length, offset)?;
        // A length that was altered on disk fails the tag's check.
        let length = (u32::from_be_bytes(length) as usize).min(CHUNK);
        let mut data = vec![0; length + TAG];
        self.file.read_exact_at(&mut data, offset + LENGTH as u64)?;
        self.key
            .open_in_place(nonce(offset), Aad::empty(), &mut data)
            .map_err(io::Error::other)?;
        data.truncate(length);
        Ok(Some((data, offset + (LENGTH + length + TAG) as u64)))
    }

    pub(super) fn reader(&self) -> impl Read + Send + '_ {
        Reader {
            spool: self,
            next: 0,
            current: Cursor::default(),
        }
    }

    pub(super) fn stream(self: Arc<Self>) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + Sync {
        stream::try_unfold(0, move |offset| {
            let spool = Arc::clone(&self);
            async move { tokio::task::spawn_blocking(move || spool.chunk(offset)).await? }
        })
    }
}

fn nonce(offset: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&offset.to_be_bytes());
    Nonce::assume_unique_for_key(nonce)
}

struct Reader<'a> {
    spool: &'a Spool,
    next: u64,
    current: Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let used_up = self.current.position() == self.current.get_ref().len() as u64;
        if used_up && let Some((chunk, next)) = self.spool.chunk(self.next)? {
            self.current = Cursor::new(chunk);
            self.next = next;
        }
        self.current.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spooled_body_reads_back_whole_and_is_unreadable_on_disk() {
        let body = b"password=hunter2&".repeat(40_000);
        let mut spool = Spool::create(&std::env::temp_dir(), Share::default()).unwrap();
        spool.append(&body[..7]).unwrap();
        spool.append(&body[7..]).unwrap();

        let mut read_back = Vec::new();
        spool.reader().read_to_end(&mut read_back).unwrap();
        assert!(read_back == body);

        let mut on_disk = vec![0; body.len()];
        spool.file.read_exact_at(&mut on_disk, 0).unwrap();
        assert!(!on_disk.windows(7).any(|window| window == b"hunter2"));
    }
}
