//! A large body on disk, sealed under a key that lives only in memory.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;

use crate::id::random_bytes;

pub(super) const CHUNK: usize = 256 << 10;
const TAG: usize = 16;

pub(crate) struct Spool {
    file: File,
    key: LessSafeKey,
    size: u64,
    room: Vec<OwnedSemaphorePermit>,
}

impl Spool {
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let key = UnboundKey::new(&AES_256_GCM, &random_bytes::<32>()).map_err(io::Error::other)?;
        Ok(Self {
            file: tempfile::tempfile_in(folder)?,
            key: LessSafeKey::new(key),
            size: 0,
            room: Vec::new(),
        })
    }

    /// Every call but the last must bring whole chunks, since a chunk's position is its nonce.
    pub(super) fn append(&mut self, data: &[u8], room: OwnedSemaphorePermit) -> io::Result<()> {
        self.room.push(room);
        for chunk in data.chunks(CHUNK) {
            let mut sealed = chunk.to_vec();
            self.key
                .seal_in_place_append_tag(nonce(self.chunks()), Aad::empty(), &mut sealed)
                .map_err(io::Error::other)?;
            self.file.write_all(&sealed)?;
            self.size += chunk.len() as u64;
        }
        Ok(())
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    fn chunks(&self) -> u64 {
        self.size.div_ceil(CHUNK as u64)
    }

    fn chunk(&self, index: u64) -> io::Result<Vec<u8>> {
        let length = (self.size - index * CHUNK as u64).min(CHUNK as u64) as usize;
        let mut data = vec![0; length + TAG];
        self.file
            .read_exact_at(&mut data, index * (CHUNK + TAG) as u64)?;
        self.key
            .open_in_place(nonce(index), Aad::empty(), &mut data)
            .map_err(io::Error::other)?;
        data.truncate(length);
        Ok(data)
    }

    pub(super) fn reader(&self) -> impl Read + Send + '_ {
        Reader {
            spool: self,
            next: 0,
            current: Cursor::default(),
        }
    }

    pub(super) fn stream(self: Arc<Self>) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + Sync {
        stream::iter(0..self.chunks())
            .then(move |index| {
                let spool = Arc::clone(&self);
                tokio::task::spawn_blocking(move || spool.chunk(index))
            })
            .map(|joined| joined?)
    }
}

fn nonce(index: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&index.to_be_bytes());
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
        if used_up && self.next < self.spool.chunks() {
            self.current = Cursor::new(self.spool.chunk(self.next)?);
            self.next += 1;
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
        let room = || {
            Arc::new(tokio::sync::Semaphore::new(1))
                .try_acquire_owned()
                .unwrap()
        };
        let mut spool = Spool::create(&std::env::temp_dir()).unwrap();
        spool.append(&body[..CHUNK], room()).unwrap();
        spool.append(&body[CHUNK..], room()).unwrap();

        let mut read_back = Vec::new();
        spool.reader().read_to_end(&mut read_back).unwrap();
        assert!(read_back == body);

        let mut on_disk = vec![0; body.len()];
        spool.file.read_exact_at(&mut on_disk, 0).unwrap();
        assert!(!on_disk.windows(7).any(|window| window == b"hunter2"));
    }
}
