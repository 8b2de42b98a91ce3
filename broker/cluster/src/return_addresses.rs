//! How to answer callers whose records were not accepted: a recreated member may be at a new
//! address, and one that was refused is in no table.

use std::collections::BTreeMap;

use ferrymq_proto::{
    ClusterName, Error, Timestamp,
    cluster::v1::{self as wire, stored_key::Kind},
};
use prost::Message;

use crate::{
    limits::{CHALLENGE, LIFETIME, MAX_RETURN_ADDRESSES},
    output::{Context, Key},
    records::{MemberRecord, decode},
};

type Caller = (ClusterName, String);

#[derive(Default)]
pub struct ReturnAddresses(BTreeMap<Caller, ReturnAddress>);

pub struct ReturnAddress {
    pub record: MemberRecord,
    pub preferred: bool,
    noted: Timestamp,
}

impl ReturnAddress {
    fn deadline(&self) -> Timestamp {
        self.noted
            .plus(if self.preferred { CHALLENGE } else { LIFETIME })
    }
}

impl ReturnAddresses {
    pub fn restore(&mut self, cluster: ClusterName, value: &[u8]) -> Result<(), Error> {
        let stored: wire::ReturnAddress = decode(value)?;
        let address = ReturnAddress {
            record: MemberRecord::parse(stored.record)?,
            preferred: stored.preferred,
            noted: Timestamp::from_micros(stored.noted),
        };
        self.0
            .insert((cluster, address.record.name().to_owned()), address);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ClusterName, &ReturnAddress)> {
        self.0
            .iter()
            .map(|((cluster, _), address)| (cluster, address))
    }

    pub fn get(&self, cluster: &ClusterName, name: &str) -> Option<&ReturnAddress> {
        self.0.get(&(cluster.clone(), name.to_owned()))
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.0.values().map(ReturnAddress::deadline).min()
    }
}

impl Context {
    pub fn note_return_address(
        &mut self,
        cluster: &ClusterName,
        record: &MemberRecord,
        preferred: bool,
    ) {
        let address = ReturnAddress {
            record: record.clone(),
            preferred,
            noted: self.now,
        };
        self.set_return_address((cluster.clone(), record.name().to_owned()), Some(address));
        let all = &self.return_addresses.0;
        if all.len() > MAX_RETURN_ADDRESSES
            && let Some((oldest, _)) = all.iter().min_by_key(|(_, address)| address.noted)
        {
            self.set_return_address(oldest.clone(), None);
        }
    }

    pub fn forget_return_address(&mut self, cluster: &ClusterName, name: &str) {
        if self.return_addresses.get(cluster, name).is_some() {
            self.set_return_address((cluster.clone(), name.to_owned()), None);
        }
    }

    pub fn age_return_addresses(&mut self) {
        let all = self.return_addresses.0.iter();
        let due: Vec<_> = all
            .filter(|(_, address)| address.deadline() <= self.now)
            .map(|(caller, address)| {
                let kept = address.preferred.then(|| ReturnAddress {
                    record: address.record.clone(),
                    preferred: false,
                    noted: self.now,
                });
                (caller.clone(), kept)
            })
            .collect();
        for (caller, kept) in due {
            self.set_return_address(caller, kept);
        }
    }

    fn set_return_address(&mut self, caller: Caller, address: Option<ReturnAddress>) {
        let stored = address.as_ref().map(|address| wire::ReturnAddress {
            record: address.record.bytes.clone(),
            noted: address.noted.as_micros(),
            preferred: address.preferred,
        });
        let key = Key::new(Kind::ReturnAddress, &caller.1, None);
        let value = stored.map(|stored| stored.encode_to_vec());
        self.output.writes.push(key.write(&caller.0, value));
        match address {
            Some(address) => self.return_addresses.0.insert(caller, address),
            None => self.return_addresses.0.remove(&caller),
        };
        self.changed = true;
    }
}
