//! gRPC calls of one message each, straight on HTTP/2. The clients share the machine with the store that they measure,
//! and tonic's would take about as much of it as a read does.

use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::SendRequest;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, HeaderValue, Request, Uri};
use prost::Message;
use tokio::net::TcpStream;

const WINDOW_BYTES: u32 = 8 << 20;

/// Before each message: whether it is compressed, and its size.
const PREFIX_BYTES: usize = 5;

#[derive(Clone)]
pub struct Connection {
    url: Uri,
    sender: SendRequest<Bytes>,
}

pub struct Answers<T> {
    /// A stream that is dropped before its end is reset.
    _sent: SendStream<Bytes>,
    body: RecvStream,
    buffer: BytesMut,
    message: PhantomData<fn() -> T>,
}

impl Connection {
    pub async fn open(url: &str) -> Result<Connection> {
        let socket = TcpStream::connect(url.trim_start_matches("http://")).await;
        let socket = socket.with_context(|| format!("cannot connect to {url}"))?;
        socket.set_nodelay(true)?;
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        let (sender, connection) = settings.handshake(socket).await?;
        tokio::spawn(connection);
        Ok(Connection { url: url.parse()?, sender })
    }

    /// The last answer.
    pub async fn ask<T: Message + Default>(
        &self,
        method: &'static str,
        headers: HeaderMap,
        message: impl Message,
    ) -> Result<T> {
        let (mut answers, mut last) = (self.call(method, headers, message, true).await?, None);
        while let Some(answer) = answers.next().await? {
            last = Some(answer);
        }
        last.with_context(|| format!("{method} gave no answer"))
    }

    pub async fn call<T>(
        &self,
        method: &'static str,
        mut headers: HeaderMap,
        message: impl Message,
        is_last: bool,
    ) -> Result<Answers<T>> {
        let mut url = self.url.clone().into_parts();
        url.path_and_query = Some(http::uri::PathAndQuery::from_static(method));
        headers.insert("content-type", HeaderValue::from_static("application/grpc"));
        headers.insert("te", HeaderValue::from_static("trailers"));
        let mut request = Request::post(Uri::from_parts(url)?).body(())?;
        *request.headers_mut() = headers;
        let mut body = BytesMut::with_capacity(PREFIX_BYTES + message.encoded_len());
        body.put_u8(0);
        body.put_u32(message.encoded_len().try_into()?);
        message.encode(&mut body)?;
        let (response, mut _sent) = self.sender.clone().ready().await?.send_request(request, false)?;
        _sent.send_data(body.freeze(), is_last)?;
        let (head, body) = response.await?.into_parts();
        check(&head.headers).map(|()| Answers { _sent, body, buffer: BytesMut::new(), message: PhantomData })
    }
}

impl<T: Message + Default> Answers<T> {
    pub async fn next(&mut self) -> Result<Option<T>> {
        loop {
            let size_bytes = self.buffer.get(1..PREFIX_BYTES).map(|mut size| PREFIX_BYTES + size.get_u32() as usize);
            if let Some(size_bytes) = size_bytes.filter(|size| *size <= self.buffer.len()) {
                return Ok(Some(T::decode(self.buffer.split_to(size_bytes).freeze().slice(PREFIX_BYTES..))?));
            }
            let Some(bytes) = self.body.data().await.transpose()? else {
                return check(&self.body.trailers().await?.context("a call has no status")?).map(|()| None);
            };
            self.body.flow_control().release_capacity(bytes.len())?;
            self.buffer.extend_from_slice(&bytes);
        }
    }
}

fn check(headers: &HeaderMap) -> Result<()> {
    ensure!(headers.get("grpc-status").is_none_or(|status| status == "0"), "a call failed: {headers:?}");
    Ok(())
}
