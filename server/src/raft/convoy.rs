//! Lets requests share a trip that costs about as much for many as for one: a sync of the log, or a call of a peer.
//!
//! A lone request leaves at once. Those that come while every lane is taken leave together when one is free.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::leader::unsettled;
use crate::error::Result;
use crate::limits::REPLICATED_BYTES;

pub(super) struct Convoy<Load, Answer> {
    queue: Mutex<Queue<Load, Answer>>,
    lanes: Arc<Semaphore>,
}

struct Queue<Load, Answer> {
    waiting: VecDeque<Passenger<Load, Answer>>,
    /// Whether a task is there to take them.
    has_driver: bool,
}

struct Passenger<Load, Answer> {
    load: Load,
    size_bytes: usize,
    reply: oneshot::Sender<Result<Answer>>,
}

impl<Load: Send + 'static, Answer: Send + 'static> Convoy<Load, Answer> {
    pub fn new(lanes: usize) -> Arc<Self> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), has_driver: false });
        Arc::new(Convoy { queue, lanes: Arc::new(Semaphore::new(lanes)) })
    }

    /// Goes on a trip that begins after this call. `trip` gives an answer for each load, in order.
    pub async fn join<F: Future<Output = Result<Vec<Answer>>> + Send + 'static>(
        self: &Arc<Self>,
        load: Load,
        size_bytes: usize,
        trip: impl FnOnce(Vec<Load>) -> F + Clone + Send + 'static,
    ) -> Result<Answer> {
        let (reply, replied) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            queue.waiting.push_back(Passenger { load, size_bytes, reply });
            if !std::mem::replace(&mut queue.has_driver, true) {
                // A task of its own, as the trip goes on for the others when this caller hangs up.
                tokio::spawn(self.clone().drive(trip));
            }
        }
        replied.await.map_err(|_| unsettled("the leader's answer was cut short"))?
    }

    async fn drive<F: Future<Output = Result<Vec<Answer>>> + Send + 'static>(
        self: Arc<Self>,
        trip: impl FnOnce(Vec<Load>) -> F + Clone + Send + 'static,
    ) {
        let mut has_more = true;
        while has_more && let Ok(lane) = self.lanes.clone().acquire_owned().await {
            // The requests that have arrived, but have not been looked at, can then come along.
            tokio::task::yield_now().await;
            let passengers;
            (passengers, has_more) = self.board();
            tokio::spawn(Self::carry(passengers, trip.clone(), lane));
        }
    }

    /// Also tells whether any had to stay.
    fn board(&self) -> (Vec<Passenger<Load, Answer>>, bool) {
        let (mut queue, mut boarded, mut size_bytes) = (self.queue.lock(), Vec::new(), 0);
        while size_bytes < REPLICATED_BYTES
            && let Some(passenger) = queue.waiting.pop_front()
        {
            if !passenger.reply.is_closed() {
                size_bytes += passenger.size_bytes;
                boarded.push(passenger);
            }
        }
        queue.has_driver = !queue.waiting.is_empty();
        (boarded, queue.has_driver)
    }

    async fn carry<F: Future<Output = Result<Vec<Answer>>>>(
        passengers: Vec<Passenger<Load, Answer>>,
        trip: impl FnOnce(Vec<Load>) -> F,
        _lane: OwnedSemaphorePermit,
    ) {
        let (loads, replies): (Vec<_>, Vec<_>) = passengers.into_iter().map(|it| (it.load, it.reply)).unzip();
        match if loads.is_empty() { Ok(Vec::new()) } else { trip(loads).await } {
            Ok(all) => replies.into_iter().zip(all).for_each(|(reply, answer)| drop(reply.send(Ok(answer)))),
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.again())))),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::try_join_all;

    use super::*;

    #[tokio::test]
    async fn each_gets_its_own_answer_from_a_trip_of_bounded_size() {
        let convoy = Convoy::new(2);
        let trip = |loads: Vec<usize>| async move { Ok(loads.iter().map(|load| (*load, loads.len())).collect()) };
        let answers = try_join_all((0..10).map(|load| convoy.join(load, REPLICATED_BYTES / 4, trip))).await.unwrap();
        assert_eq!(answers, Vec::from_iter((0..10).map(|load| (load, if load < 8 { 4 } else { 2 }))));
    }

    /// Or a read would be told what was acknowledged before it arrived, and no more.
    #[tokio::test]
    async fn nobody_joins_a_trip_that_has_begun() {
        let (convoy, clock) = (Convoy::new(1), Arc::new(Mutex::new(0)));
        let read = async |delay| {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            let clock = clock.clone();
            let arrived = *clock.lock();
            let trip = move |readers: Vec<()>| async move {
                *clock.lock() += 1;
                let began = *clock.lock();
                for _ in 0..5 {
                    tokio::task::yield_now().await;
                }
                Ok(vec![began; readers.len()])
            };
            convoy.join((), 0, trip).await.map(|began| assert!(began > arrived))
        };
        try_join_all((0..30).map(read)).await.unwrap();
        assert!((2..15).contains(&*clock.lock()));
    }
}
