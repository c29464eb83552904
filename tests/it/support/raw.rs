//! Bytes on a connection, for what no well-behaved client would send.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::within;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(crate) type Stream = Box<dyn Duplex>;

pub(crate) async fn write(stream: &mut Stream, bytes: impl AsRef<[u8]>) {
    let written = async {
        stream.write_all(bytes.as_ref()).await?;
        stream.flush().await
    };
    within("the peer to take bytes", written).await.unwrap();
}

/// Reads up to the blank line after an HTTP/1 head, or to the end of the stream.
pub(crate) async fn head(stream: &mut Stream) -> String {
    within("a response's head", async {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n")
            && let Ok(byte) = stream.read_u8().await
        {
            head.push(byte);
        }
        String::from_utf8_lossy(&head).into()
    })
    .await
}

/// Reads until the peer closes or resets the connection.
pub(crate) async fn rest(stream: &mut Stream) -> String {
    let mut rest = Vec::new();
    let closed = within("the connection to close", stream.read_to_end(&mut rest));
    closed.await.ok();
    String::from_utf8_lossy(&rest).into()
}

/// Sends `bytes` and gives the status of the answer, if there was one.
pub(crate) async fn status_of(stream: &mut Stream, bytes: impl AsRef<[u8]>) -> Option<u16> {
    write(stream, bytes).await;
    let head = head(stream).await;
    head.strip_prefix("HTTP/1.")?.get(2..5)?.parse().ok()
}
