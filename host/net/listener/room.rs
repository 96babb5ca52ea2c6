//! Room for the messages that a server holds at once, so that many large ones cannot fill its memory together.
//!
//! A message takes room for its bytes before they are read, and then for its values before they are built. Always in
//! that order, so no two can wait for each other. It keeps both until its request has been served.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::contract::limits::{MAX_BYTES_IN_FLIGHT, MAX_JSON_VALUES, SMALL_MESSAGE_BYTES, SMALL_MESSAGE_VALUES};
use crate::contract::{Limit, Limits};

/// The error for a client whose message found no room in time.
pub(crate) const FULL: &str = "the server holds too many large messages just now: send this one again shortly";

#[derive(Clone)]
pub(crate) struct Room {
    bytes: Arc<Semaphore>,
    values: Arc<Semaphore>,
    client_timeout: Duration,
}

/// A message's room, which is free again once this and its clones are dropped. It travels with the request.
#[derive(Clone, Default)]
pub(crate) struct Reservation(Vec<Arc<OwnedSemaphorePermit>>);

impl Room {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            bytes: Semaphore::new(MAX_BYTES_IN_FLIGHT).into(),
            values: Semaphore::new(MAX_JSON_VALUES).into(),
            client_timeout: Duration::from_millis(limits.get(Limit::ClientTimeout)),
        }
    }

    /// Reserves room for a message's bytes. None if there is none in time.
    pub(crate) async fn for_bytes(&self, length: usize) -> Option<Reservation> {
        if length <= SMALL_MESSAGE_BYTES {
            Some(Reservation::default())
        } else {
            self.take(&self.bytes, length, Reservation::default()).await
        }
    }

    /// Adds room for a message's JSON values, whose number is overestimated by counting `,`, `:` and `[`.
    pub(crate) async fn for_values(&self, message: &[u8], reservation: Reservation) -> Option<Reservation> {
        match memchr::memchr3_iter(b',', b':', b'[', message).take(MAX_JSON_VALUES).count() {
            ..=SMALL_MESSAGE_VALUES => Some(reservation),
            count => self.take(&self.values, count, reservation).await,
        }
    }

    async fn take(&self, from: &Arc<Semaphore>, amount: usize, mut reservation: Reservation) -> Option<Reservation> {
        let permit =
            tokio::time::timeout(self.client_timeout, from.clone().acquire_many_owned(amount.try_into().ok()?));
        reservation.0.push(permit.await.ok()?.ok()?.into());
        Some(reservation)
    }
}

impl Reservation {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives back the room for bytes that a message of unknown length has not needed.
    pub(crate) fn shrink_to(&mut self, length: usize) {
        if let Some(permit) = self.0.first_mut().and_then(Arc::get_mut) {
            drop(permit.split(permit.num_permits().saturating_sub(length)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_message_waits_for_room_and_a_small_one_never_does() {
        let room = Room { client_timeout: Duration::ZERO, ..Room::new(&Limits::default()) };
        let (large, many) = (MAX_BYTES_IN_FLIGHT / 2 + 1, vec![b','; MAX_JSON_VALUES / 2 + 1]);
        let first = room.for_values(&many, room.for_bytes(large).await.unwrap()).await.unwrap();
        assert!(
            room.for_bytes(large).await.is_none() && room.for_values(&many, Reservation::default()).await.is_none()
        );
        assert!(room.for_values(b"[1,2]", room.for_bytes(SMALL_MESSAGE_BYTES).await.unwrap()).await.is_some());
        drop(first);
        assert!(room.for_values(&many, room.for_bytes(large).await.unwrap()).await.is_some());
    }
}
