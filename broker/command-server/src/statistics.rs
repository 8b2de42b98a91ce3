//! MQCMD_RESET_Q_STATS, which has no MQSC.

use ferrymq_client::{Error, Reason};
use ferrymq_mqsc::{Call, Row};
use ferrymq_objects::Value;
use ferrymq_proto::{
    Channel,
    v1::{ResetQueueStatisticsRequest, admin_client::AdminClient},
};

/// A generic name passes over the queues that its user may not change.
pub async fn reset(call: &Call, channel: Channel) -> Result<Vec<Row>, Error> {
    let listing = Call {
        verb: "DISPLAY",
        noun: "QLOCAL".to_owned(),
        ..call.clone()
    };
    let (mut rows, mut passed_over) = (Vec::new(), None);
    let mut admin = AdminClient::new(channel.clone());
    for mut row in listing.run(channel).await? {
        let name = row.get("QUEUE").map(Value::to_string).unwrap_or_default();
        let outcome = admin
            .reset_queue_statistics(ResetQueueStatisticsRequest { name })
            .await;
        match outcome.map_err(|status| Error::from_status(&status)) {
            Ok(response) => {
                let counts = response.into_inner();
                let fields = [
                    ("MSGSIN", counts.added),
                    ("MSGSOUT", counts.removed),
                    ("HIQDEPTH", counts.highest_depth),
                    ("RESETINT", counts.period_ms / 1000),
                ];
                row.extend(
                    fields
                        .map(|(keyword, count)| (keyword.to_owned(), Value::Number(count as i64))),
                );
                rows.push(row);
            }
            Err(error)
                if [Reason::NOT_AUTHORIZED, Reason::UNKNOWN_OBJECT_NAME]
                    .contains(&error.reason()) =>
            {
                passed_over = Some(error)
            }
            Err(error) => return Err(error),
        }
    }
    passed_over
        .filter(|_| rows.is_empty())
        .map_or(Ok(rows), Err)
}
