//! The arrays of records that go with a distribution list.

use ferrymq_client::{
    AccountingToken, DestinationResult, DestinationResults, Error, Id, Overrides, Transit,
};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;

use crate::{
    Pointer,
    given::Given,
    outcome::{codes, reason_of},
};

/// The fields that a put record may have, in their order, with their lengths.
const FIELDS: [(i32, usize); 5] = [
    (MQPMRF_MSG_ID, 24),
    (MQPMRF_CORREL_ID, 24),
    (MQPMRF_GROUP_ID, 24),
    (MQPMRF_FEEDBACK, 4),
    (MQPMRF_ACCOUNTING_TOKEN, 32),
];

/// Where each destination's outcome goes, and for how many there is room.
pub struct Responses(Pointer, usize);

pub struct PutRecords {
    pointer: Pointer,
    count: usize,
    fields: i32,
}

/// As the client names them.
pub fn destinations(od: &Given<MQOD>) -> Result<Vec<String>, Error> {
    if !od.ObjectName.text().is_empty() {
        return Err(fault(
            MQRC_OBJECT_NAME_ERROR,
            "a distribution list's MQOD has an ObjectName",
        )
        .with_remedy("Leave it blank."));
    }
    let length = count(od.RecsPresent)? * size_of::<MQOR>();
    let records = od
        .pointer
        .follow(od.ObjectRecPtr, od.ObjectRecOffset)
        .read(length);
    let records = records.ok_or_else(|| {
        fault(
            MQRC_OBJECT_RECORDS_ERROR,
            "the MQOD leads to no object records",
        )
    })?;
    let name = |record| {
        let MQOR {
            ObjectName: queue,
            ObjectQMgrName: queue_manager,
        } = MQOR::get(record, Order::NATIVE);
        format!(
            "{}@{}",
            queue.text().replace('@', "?"),
            queue_manager.text()
        )
    };
    Ok(records.chunks(size_of::<MQOR>()).map(name).collect())
}

/// The known, unknown and invalid destinations.
pub fn counts(results: &DestinationResults) -> (i32, i32, i32) {
    (
        results.known() as i32,
        results.unknown() as i32,
        results.invalid() as i32,
    )
}

impl Responses {
    pub fn of_open(od: &Given<MQOD>) -> Self {
        Self(
            od.pointer.follow(od.ResponseRecPtr, od.ResponseRecOffset),
            count(od.RecsPresent).unwrap_or(0),
        )
    }

    pub fn of_put(pmo: &Given<MQPMO>) -> Self {
        Self(
            pmo.pointer
                .follow(pmo.ResponseRecPtr, pmo.ResponseRecOffset),
            count(pmo.RecsPresent).unwrap_or(0),
        )
    }

    /// They are left alone if every destination fared the same.
    pub fn write(&self, results: &DestinationResults, summary: Option<&Error>) {
        if summary.is_some_and(|summary| reason_of(summary) == MQRC_MULTIPLE_REASONS) {
            let record = |result: &DestinationResult| {
                codes(&result.error.clone().map_or(Ok(None), Err)).encode(Order::NATIVE)
            };
            self.0.write(&Vec::from_iter(
                results.iter().take(self.1).flat_map(record),
            ));
        }
    }
}

impl PutRecords {
    pub fn of(pmo: &Given<MQPMO>) -> Result<Self, Error> {
        let (pointer, fields) = (
            pmo.pointer.follow(pmo.PutMsgRecPtr, pmo.PutMsgRecOffset),
            pmo.PutMsgRecFields,
        );
        let count = count(pmo.RecsPresent)?;
        if count > 0 && fields & !FIELDS.iter().map(|(field, _)| field).sum::<i32>() != 0 {
            return Err(fault(
                MQRC_PMO_RECORD_FLAGS_ERROR,
                format!("{fields:#x} is not a set of put record fields"),
            ));
        } else if count > 0 && fields != 0 && pointer.is_null() {
            return Err(fault(
                MQRC_PUT_MSG_RECORDS_ERROR,
                "the MQPMO leads to no put records",
            ));
        }
        Ok(Self {
            pointer,
            count,
            fields,
        })
    }

    /// One for each of so many destinations. Those that have no record go by the descriptor.
    pub fn overrides(&self, destinations: usize, options: i32) -> Vec<Overrides> {
        let one = |index| {
            let bytes = |field| {
                self.place(index, field)
                    .and_then(|(pointer, length)| pointer.read(length))
            };
            let id = |field| bytes(field).map(|bytes| Id::new(Field::get(&bytes, Order::NATIVE)));
            let mut overrides = Overrides::default();
            overrides.msg_id = id(MQPMRF_MSG_ID).filter(|_| options & MQPMO_NEW_MSG_ID == 0);
            overrides.correl_id =
                id(MQPMRF_CORREL_ID).filter(|_| options & MQPMO_NEW_CORREL_ID == 0);
            overrides.group_id = id(MQPMRF_GROUP_ID);
            overrides.feedback =
                bytes(MQPMRF_FEEDBACK).map(|bytes| i32::get(&bytes, Order::NATIVE) as u32);
            overrides.accounting_token = bytes(MQPMRF_ACCOUNTING_TOKEN)
                .map(|bytes| AccountingToken::new(Field::get(&bytes, Order::NATIVE)));
            overrides
        };
        (0..destinations).map(one).collect()
    }

    pub fn write_ids(&self, results: &DestinationResults) {
        for (index, result) in results
            .iter()
            .enumerate()
            .filter(|(_, result)| result.error.is_none())
        {
            for (field, id) in [
                (MQPMRF_MSG_ID, result.msg_id),
                (MQPMRF_CORREL_ID, result.correl_id),
                (MQPMRF_GROUP_ID, result.group_id),
            ] {
                if let Some((pointer, _)) = self.place(index, field) {
                    pointer.write(id.as_bytes());
                }
            }
        }
    }

    fn place(&self, index: usize, wanted: i32) -> Option<(Pointer, usize)> {
        let present = || FIELDS.iter().filter(|(field, _)| self.fields & field != 0);
        let (_, length) = present().find(|(field, _)| *field == wanted && index < self.count)?;
        let record: usize = present().map(|(_, length)| length).sum();
        let before: usize = present()
            .take_while(|(field, _)| *field != wanted)
            .map(|(_, length)| length)
            .sum();
        Some((self.pointer.plus(index * record + before), *length))
    }
}

fn count(records: i32) -> Result<usize, Error> {
    usize::try_from(records)
        .ok()
        .filter(|count| *count <= Transit::MAX_TARGETS)
        .ok_or_else(|| {
            fault(
                MQRC_RECS_PRESENT_ERROR,
                format!("RecsPresent cannot be {records}"),
            )
            .with_remedy(format!("Give up to {}.", Transit::MAX_TARGETS))
        })
}
