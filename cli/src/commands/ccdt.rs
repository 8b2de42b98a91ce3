use std::process::ExitCode;

use ferrymq_objects::{Definition, Value};
use ferrymq_proto::{ConnectionName, Error, v1};
use serde_json::json;

use crate::{
    output,
    target::{Target, admin, answer},
};

const EXAMPLES: &str = "\
Examples:
  echo \"DEFINE CHANNEL(APP) CHLTYPE(CLNTCONN) CONNAME('mq.example.com') QMNAME(QM1)\" | ferry mqsc QM1
  ferry ccdt QM1 > ccdt.json
  ferry put QM1 ORDERS --ccdt ccdt.json --ca ca.pem --user alice";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let request = v1::ListObjectsRequest {
        r#type: v1::ObjectType::Clntconn.into(),
        name: String::new(),
    };
    let mut channels = Vec::new();
    for object in answer(
        admin(args.target.channel().await?)
            .list_objects(request)
            .await,
    )?
    .objects
    {
        let definition = Definition::from_object(&object)?;
        if !definition.is_template() {
            channels.push(entry(&definition)?);
        }
    }
    output::print(format_args!("{:#}", json!({ "channel": channels })))?;
    Ok(ExitCode::SUCCESS)
}

fn entry(channel: &Definition) -> Result<serde_json::Value, Error> {
    channel.obstacle().map_or(Ok(()), Err)?;
    let text = |keyword| {
        channel
            .value(keyword)
            .map(Value::to_string)
            .unwrap_or_default()
    };
    let addresses = ConnectionName::parse_list(&text("CONNAME"))?.into_iter();
    Ok(json!({
        "name": channel.name(),
        "type": "clientConnection",
        "clientConnection": {
            "queueManager": text("QMNAME"),
            "connection": Vec::from_iter(addresses.map(|it| json!({"host": it.host, "port": it.port}))),
        },
        "transmissionSecurity": {"cipherSpecification": "ANY_TLS13", "certificatePeerName": text("SSLPEER")},
        "connectionManagement": {
            "clientWeight": channel.value("CLNTWGHT").and_then(Value::as_number),
            "affinity": text("AFFINITY").to_lowercase(),
        },
    }))
}
