//! Bounds the handshakes under way, so that callers who never finish cannot keep others out.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::AbortHandle,
    time::{Instant, timeout_at},
};

pub const MAX_HANDSHAKES: usize = 512;

/// How long a handshake is safe from making way for another.
const GRACE: Duration = Duration::from_secs(1);

/// Held for as long as the handshake lasts.
pub type Place = Arc<OwnedSemaphorePermit>;

pub struct Handshakes {
    places: Arc<Semaphore>,
    /// The oldest first.
    under_way: Vec<Handshake>,
}

struct Handshake {
    caller: IpAddr,
    began: Instant,
    place: Weak<OwnedSemaphorePermit>,
    task: AbortHandle,
}

impl Handshakes {
    pub fn new() -> Self {
        Self {
            places: Arc::new(Semaphore::new(MAX_HANDSHAKES)),
            under_way: Vec::new(),
        }
    }

    /// Waits for a place, and gives it to `spawn`. Returns whose handshake was ended to make room.
    pub async fn begin(
        &mut self,
        caller: IpAddr,
        spawn: impl FnOnce(Place) -> AbortHandle,
    ) -> Option<IpAddr> {
        self.under_way.retain(Handshake::goes_on);
        let mut ousted = None;
        let free = || self.places.clone().acquire_owned();
        let place = match self.first_to_go() {
            None => free().await,
            Some(victim) => match timeout_at(victim.began + GRACE, free()).await {
                Ok(place) => place,
                Err(_) => {
                    if victim.goes_on() {
                        victim.task.abort();
                        ousted = Some(victim.caller);
                    }
                    free().await
                }
            },
        };
        let place = Arc::new(place.expect("the semaphore is never closed"));
        self.under_way.push(Handshake {
            caller,
            began: Instant::now(),
            place: Arc::downgrade(&place),
            task: spawn(place),
        });
        ousted
    }

    /// When every place is taken, the oldest from the address that holds the most.
    fn first_to_go(&self) -> Option<&Handshake> {
        if self.places.available_permits() > 0 {
            return None;
        }
        let mut held = HashMap::<IpAddr, usize>::new();
        for handshake in &self.under_way {
            *held.entry(handshake.caller).or_default() += 1;
        }
        let newest_first = self.under_way.iter().rev();
        newest_first.max_by_key(|handshake| held[&handshake.caller])
    }
}

impl Handshake {
    fn goes_on(&self) -> bool {
        self.place.strong_count() > 0
    }
}
