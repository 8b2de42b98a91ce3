//! DISPLAY CONN, and DISPLAY QSTATUS with TYPE(HANDLE).

use ferrymq_objects::{Value, name_matches, namespace, type_keyword};
use ferrymq_proto::{Error, v1};

use super::{
    Row,
    fields::Shown::{Always, ForOneObject},
    status::{
        Read::{List, Note, Number, Text},
        StatusField, field, rows, yes_or_no,
    },
};
use crate::execute::{Admin, answer};

/// A connection, or one of its handles.
pub(super) type Line = (v1::ConnectionStatus, Option<v1::HandleStatus>);

#[rustfmt::skip]
pub(super) const CONNECTION: &[StatusField<Line>] = &[
    field("CONN", Always, Text(|(c, _)| format!("{:016X}", c.id)), "Its id, for STOP CONN."),
    field("TYPE", Always, Text(|(_, h)| if h.is_some() { "HANDLE" } else { "CONN" }.into()), "CONN, or HANDLE for one of its handles."),
    field("APPLTAG", Always, Text(|(c, _)| c.application.clone()), "Its application."),
    field("CHANNEL", ForOneObject, Text(|(c, _)| c.channel.clone()), "Its SVRCONN, if it uses one."),
    field("CONNAME", ForOneObject, Text(|(c, _)| c.connection_name.clone()), "Its address, if it uses a SVRCONN."),
    field("OBJNAME", Always, Note(|(_, h)| Some(h.as_ref()?.name.clone())), "What the handle was opened as."),
    field("OBJTYPE", Always, Note(|(_, h)| Some(type_of(h.as_ref()?))), "That object's type."),
    field("OPENOPTS", ForOneObject, List(|(_, h)| h.iter().flat_map(options).collect()), "What it was opened for."),
    field("PID", ForOneObject, Number(|(c, _)| c.process_id.into()), "Its process id, or 0 over the network."),
    field("UOWSTATE", ForOneObject, Text(|(c, _)| if c.has_open_work { "ACTIVE" } else { "NONE" }.into()), "ACTIVE while it has work to commit, or else NONE."),
    field("USERID", ForOneObject, Text(|(c, _)| c.user.clone()), "The user whose rights it has."),
];

#[rustfmt::skip]
pub(super) const HANDLE: &[StatusField<Line>] = &[
    field("QUEUE", Always, Note(|(_, h)| Some(h.as_ref()?.queue.clone())), "The local queue that the handle leads to."),
    field("TYPE", Always, Text(|_| "HANDLE".into()), "HANDLE."),
    field("APPLTAG", Always, Text(|(c, _)| c.application.clone()), "Its application."),
    field("BROWSE", ForOneObject, Note(|(_, h)| Some(yes_or_no(h.as_ref()?.browse))), "YES if it is open to browse."),
    field("CHANNEL", ForOneObject, Text(|(c, _)| c.channel.clone()), "Its SVRCONN, if it uses one."),
    field("CONN", ForOneObject, Text(|(c, _)| format!("{:016X}", c.id)), "Its connection's id."),
    field("CONNAME", ForOneObject, Text(|(c, _)| c.connection_name.clone()), "Its address, if it uses a SVRCONN."),
    field("INPUT", ForOneObject, Note(|(_, h)| h.as_ref().map(|h| if h.exclusive { "EXCL" } else if h.input { "SHARED" } else { "NO" }.into())), "SHARED, EXCL or NO."),
    field("INQUIRE", ForOneObject, Note(|(_, h)| Some(yes_or_no(h.as_ref()?.inquire))), "YES if it is open to inquire."),
    field("OUTPUT", ForOneObject, Note(|(_, h)| Some(yes_or_no(h.as_ref()?.output))), "YES if it is open for output."),
    field("PID", ForOneObject, Number(|(c, _)| c.process_id.into()), "Its process id, or 0 over the network."),
    field("SET", ForOneObject, Note(|(_, h)| Some(yes_or_no(h.as_ref()?.set))), "YES if it is open to set."),
    field("USERID", ForOneObject, Text(|(c, _)| c.user.clone()), "The user whose rights it has."),
];

pub(super) async fn connections(admin: &mut Admin, pattern: &str) -> Result<Vec<Row>, Error> {
    let mut rows = rows(CONNECTION, &lines(admin).await?);
    rows.retain(|row| matches!(&row["CONN"], Value::Text(id) if name_matches(pattern, id)));
    Ok(rows)
}

pub(super) async fn handles(admin: &mut Admin, pattern: &str) -> Result<Vec<Row>, Error> {
    let mut lines = lines(admin).await?;
    lines.retain(|(_, handle)| {
        handle
            .as_ref()
            .is_some_and(|it| !it.queue.is_empty() && name_matches(pattern, &it.queue))
    });
    Ok(rows(HANDLE, &lines))
}

async fn lines(admin: &mut Admin) -> Result<Vec<Line>, Error> {
    let mut lines = Vec::new();
    for mut connection in
        answer(admin.list_connections(v1::ListConnectionsRequest {}).await)?.connections
    {
        let handles = std::mem::take(&mut connection.handles)
            .into_iter()
            .map(Some);
        lines.extend(
            [None]
                .into_iter()
                .chain(handles)
                .map(|handle| (connection.clone(), handle)),
        );
    }
    Ok(lines)
}

fn type_of(handle: &v1::HandleStatus) -> String {
    match handle.r#type() {
        v1::ObjectType::Unspecified => "QUEUE",
        other => type_keyword(namespace(other)),
    }
    .to_owned()
}

fn options(handle: &v1::HandleStatus) -> impl Iterator<Item = String> + use<> {
    let options = [
        (handle.input && !handle.exclusive, "INPUT_SHARED"),
        (handle.exclusive, "INPUT_EXCLUSIVE"),
        (handle.browse, "BROWSE"),
        (handle.output, "OUTPUT"),
        (handle.inquire, "INQUIRE"),
        (handle.set, "SET"),
    ];
    options
        .into_iter()
        .filter(|(is_set, _)| *is_set)
        .map(|(_, name)| format!("MQOO_{name}"))
}
