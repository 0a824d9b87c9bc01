//! The loads, each written once for both stores.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use prost::Message;
use tokio::sync::mpsc;

use crate::grpc::Answers;
use crate::scripts::{Script, Scripts};

pub const CLIENTS: usize = 64;

/// How many scripts the readers choose among.
const READ_SCRIPTS: usize = 1000;

/// After this long without an answer, a writer tries the next node.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(100);

/// One client's connection to a node.
pub trait Store: Clone + Send + 'static {
    /// A release that lacks only its last step.
    type Prepared;
    type Event: Message + Default + 'static;

    /// What a client would do to a script's text on its own machine. It is not timed.
    fn encode(text: &[u8]) -> Bytes;
    fn write(&mut self, script: &Script) -> impl Future<Output = Result<()>> + Send;
    async fn prepare(&mut self, scripts: &[Script]) -> Result<Self::Prepared>;
    /// Makes the scripts visible to readers and watchers.
    async fn release(&mut self, prepared: Self::Prepared) -> Result<()>;
    /// The plain text.
    fn read(&mut self, path: &str) -> impl Future<Output = Result<Bytes>> + Send;
    /// What names the present version. The store sends no more than that if the caller holds it.
    fn version(&mut self, path: &str, held: &Bytes) -> impl Future<Output = Result<Bytes>> + Send;
    /// An event for the start of the watch, and one for each release.
    async fn watch(&mut self) -> Result<Answers<Self::Event>>;
}

pub async fn clients<S>(nodes: &[String], count: usize, connect: impl AsyncFn(&str) -> Result<S>) -> Result<Vec<S>> {
    let mut clients = Vec::new();
    for node in nodes.iter().cycle().take(count) {
        clients.push(connect(node).await?);
    }
    Ok(clients)
}

pub async fn write<S: Store>(clients: Vec<S>, scripts: &Scripts, count: usize) -> Result<f64> {
    let each = count / clients.len();
    let tasks = clients.into_iter().map(|mut client| {
        let scripts = scripts.fresh::<S>(each);
        async move {
            for script in &scripts {
                client.write(script).await?;
            }
            Ok(())
        }
    });
    Ok((each * CLIENTS) as f64 / run_all(tasks).await?.as_secs_f64())
}

pub async fn read<S: Store>(clients: Vec<S>, scripts: &Scripts, count: usize) -> Result<f64> {
    let released = release(&clients, scripts).await?;
    ask(clients, count, released.leak(), |mut client, script| async move {
        ensure!(client.read(&script.path).await?.len() == script.plain_bytes, "a read gave the wrong text");
        Ok(client)
    })
    .await
}

pub async fn poll<S: Store>(mut clients: Vec<S>, scripts: &Scripts, count: usize) -> Result<f64> {
    let mut held = Vec::new();
    for Script { path, .. } in release(&clients, scripts).await? {
        held.push((clients[0].version(&path, &Bytes::new()).await?, path));
    }
    ask(clients, count, held.leak(), |mut client, (version, path)| async move {
        ensure!(client.version(path, version).await? == version, "a script seems to have changed");
        Ok(client)
    })
    .await
}

pub async fn notify<S: Store>(mut writer: S, watchers: Vec<S>, scripts: &Scripts, releases: usize) -> Result<f64> {
    let (count, (tell, mut told)) = (watchers.len(), mpsc::unbounded_channel());
    for mut watcher in watchers {
        let (mut events, tell) = (watcher.watch().await?, tell.clone());
        events.next().await?;
        tokio::spawn(async move {
            while let Ok(Some(_)) = events.next().await {
                tell.send(Some(Instant::now())).ok();
            }
            tell.send(None)
        });
    }
    let mut times_ms = Vec::new();
    for script in scripts.fresh::<S>(releases) {
        let prepared = writer.prepare(&[script]).await?;
        // Lets the replica, and what the server does in the background, come to rest.
        tokio::time::sleep(Duration::from_millis(5)).await;
        let (started, mut last) = (Instant::now(), Instant::now());
        writer.release(prepared).await?;
        for _ in 0..count {
            last = last.max(told.recv().await.flatten().context("a watch has ended")?);
        }
        times_ms.push((last - started).as_secs_f64() * 1e3);
    }
    times_ms.sort_by(f64::total_cmp);
    Ok(times_ms[(releases * 99).div_ceil(100) - 1])
}

pub async fn pause<S: Store>(mut clients: Vec<S>, scripts: &Scripts, duration: Duration) -> Result<f64> {
    println!("writing");
    let (started, mut acknowledged, mut longest) = (Instant::now(), Instant::now(), Duration::ZERO);
    while started.elapsed() < duration {
        match tokio::time::timeout(ATTEMPT_TIMEOUT, clients[0].write(&scripts.fresh::<S>(1)[0])).await {
            Ok(Ok(())) => longest = longest.max(std::mem::replace(&mut acknowledged, Instant::now()).elapsed()),
            _ => clients.rotate_left(1),
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(longest.max(acknowledged.elapsed()).as_secs_f64() * 1e3)
}

/// How long some tasks take side by side. Making them is not timed.
pub async fn run_all(
    tasks: impl Iterator<Item = impl Future<Output = Result<()>> + Send + 'static>,
) -> Result<Duration> {
    let (tasks, started) = (Vec::from_iter(tasks), Instant::now());
    try_join_all(tasks.into_iter().map(tokio::spawn)).await?.into_iter().collect::<Result<()>>()?;
    Ok(started.elapsed())
}

async fn release<S: Store>(clients: &[S], scripts: &Scripts) -> Result<Vec<Script>> {
    let (mut client, scripts) = (clients[0].clone(), scripts.fresh::<S>(READ_SCRIPTS));
    let prepared = client.prepare(&scripts).await?;
    client.release(prepared).await?;
    // What a store does about them in the background is no part of a read.
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(scripts)
}

/// Questions per second, each about one of the subjects at random.
async fn ask<S: Store, T: Sync, F: Future<Output = Result<S>> + Send>(
    clients: Vec<S>,
    count: usize,
    subjects: &'static [T],
    question: impl Fn(S, &'static T) -> F + Copy + Send + 'static,
) -> Result<f64> {
    let each = count / clients.len();
    let tasks = clients.into_iter().map(|mut client| async move {
        for _ in 0..each {
            client = question(client, &subjects[fastrand::usize(..subjects.len())]).await?;
        }
        Ok(())
    });
    Ok((each * CLIENTS) as f64 / run_all(tasks).await?.as_secs_f64())
}
