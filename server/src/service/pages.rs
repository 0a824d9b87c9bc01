//! Streams the results of blocking reads. A thread is held only while it fills one page, so a client that stalls holds
//! a page of memory and nothing else.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use prost::Message;
use tonic::Status;

use crate::error::{Result, blocking};
use crate::limits::PAGE_BYTES;

pub type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// At least one message, each made by `wrap` from a page of the items.
pub fn paged<T: Message + 'static, M: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
    wrap: impl FnMut(Vec<T>) -> M + Send + 'static,
) -> Replies<M> {
    let pages = stream::try_unfold(Some(items), |items| async move {
        let Some(mut items) = items else { return Ok(None) };
        Ok(Some(blocking(move || fill(&mut items).map(|(page, is_full)| (page, is_full.then_some(items)))).await?))
    });
    pages.map_ok(wrap).boxed()
}

/// A message for each item.
pub fn each<T: Message + 'static>(items: impl Iterator<Item = Result<T>> + Send + 'static) -> Replies<T> {
    paged(items, |page| stream::iter(page).map(Ok)).try_flatten().boxed()
}

fn fill<T: Message>(items: impl Iterator<Item = Result<T>>) -> Result<(Vec<T>, bool)> {
    let (mut page, mut size_bytes) = (Vec::new(), 0);
    for item in items {
        let item = item?;
        size_bytes += item.encoded_len();
        page.push(item);
        if size_bytes >= PAGE_BYTES {
            return Ok((page, true));
        }
    }
    Ok((page, false))
}
