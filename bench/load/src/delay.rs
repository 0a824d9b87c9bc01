//! A wire between regions: it delays each byte, and holds as many as come meanwhile.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

pub async fn forward(listen: SocketAddr, to: SocketAddr, delay: Duration) -> Result<()> {
    let listener = TcpListener::bind(listen).await?;
    loop {
        let (near, _) = listener.accept().await?;
        // The node behind it may not be listening yet.
        let Ok(far) = TcpStream::connect(to).await else { continue };
        [&near, &far].iter().try_for_each(|end| end.set_nodelay(true))?;
        let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
        tokio::spawn(carry(from_near, to_far, delay));
        tokio::spawn(carry(from_far, to_near, delay));
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) {
    let (send, mut in_flight) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut buffer = BytesMut::new();
        loop {
            buffer.reserve(64 << 10);
            if !matches!(from.read_buf(&mut buffer).await, Ok(1..))
                || send.send((Instant::now() + delay, buffer.split())).is_err()
            {
                return;
            }
        }
    });
    while let Some((due, bytes)) = in_flight.recv().await {
        sleep_until(due).await;
        if to.write_all(&bytes).await.is_err() {
            return;
        }
    }
}
