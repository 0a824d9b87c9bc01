//! etcd's side of each load, with the few fields of its protocol that they need. It checks no token.

use anyhow::{Context, Result};
use bytes::Bytes;
use http::HeaderMap;
use prost::Message;

use crate::grpc::{Answers, Connection};
use crate::loads::Store;
use crate::scripts::Script;

#[derive(Clone)]
pub struct Etcd(Connection);

impl Etcd {
    pub async fn connect(url: &str) -> Result<Etcd> {
        Connection::open(url).await.map(Etcd)
    }

    async fn get(&self, path: &str, keys_only: bool) -> Result<KeyValue> {
        let request = RangeRequest { key: path.into(), keys_only };
        let mut found: RangeResponse = self.0.ask("/etcdserverpb.KV/Range", HeaderMap::new(), request).await?;
        found.kvs.pop().context("etcd lacks a key")
    }
}

impl Store for Etcd {
    type Prepared = Vec<Script>;
    type Event = ();

    fn encode(text: &[u8]) -> Bytes {
        Bytes::copy_from_slice(text)
    }

    async fn write(&mut self, script: &Script) -> Result<()> {
        self.0
            .ask(
                "/etcdserverpb.KV/Put",
                HeaderMap::new(),
                PutRequest { key: script.path.clone(), value: script.encoded.clone() },
            )
            .await
    }

    async fn prepare(&mut self, scripts: &[Script]) -> Result<Vec<Script>> {
        Ok(scripts.to_vec())
    }

    async fn release(&mut self, scripts: Vec<Script>) -> Result<()> {
        for script in &scripts {
            self.write(script).await?;
        }
        Ok(())
    }

    async fn read(&mut self, path: &str) -> Result<Bytes> {
        Ok(self.get(path, false).await?.value)
    }

    async fn version(&mut self, path: &str, _: &Bytes) -> Result<Bytes> {
        Ok(Bytes::copy_from_slice(&self.get(path, true).await?.mod_revision.to_le_bytes()))
    }

    async fn watch(&mut self) -> Result<Answers<()>> {
        let create = Some(WatchCreateRequest { key: "load/".into(), range_end: "load0".into() });
        self.0.call("/etcdserverpb.Watch/Watch", HeaderMap::new(), WatchRequest { create }, false).await
    }
}

#[derive(Message)]
struct PutRequest {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Message)]
struct RangeRequest {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bool, tag = "8")]
    keys_only: bool,
}

#[derive(Message)]
struct RangeResponse {
    #[prost(message, repeated, tag = "2")]
    kvs: Vec<KeyValue>,
}

#[derive(Message)]
struct KeyValue {
    #[prost(int64, tag = "3")]
    mod_revision: i64,
    #[prost(bytes = "bytes", tag = "5")]
    value: Bytes,
}

#[derive(Message)]
struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    create: Option<WatchCreateRequest>,
}

#[derive(Message)]
struct WatchCreateRequest {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    range_end: String,
}
