//! MQPUT and MQPUT1.

use bytes::Bytes;
use ferrymq_client::{
    Accepted, Context, Destination, Error, Id, ListError, Message, Origin, Put, Timestamp,
};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{descriptor, fault, headers};
use ferrymq_proto::MAX_BODY_BYTES;

use crate::{
    Pointer,
    connection::{Connection, Session},
    given::{Buffer, Given},
    lists::{self, PutRecords, Responses},
    objects::{self, Target, with_options},
    outcome::{Outcome, check_options},
    properties,
};

const PASSING: i32 = MQPMO_PASS_IDENTITY_CONTEXT | MQPMO_PASS_ALL_CONTEXT;
const CONTEXT: i32 = PASSING
    | MQPMO_DEFAULT_CONTEXT
    | MQPMO_NO_CONTEXT
    | MQPMO_SET_IDENTITY_CONTEXT
    | MQPMO_SET_ALL_CONTEXT;
const SYNCPOINT: i32 = MQPMO_SYNCPOINT | MQPMO_NO_SYNCPOINT;
const RESPONSE: i32 = MQPMO_ASYNC_RESPONSE | MQPMO_SYNC_RESPONSE;
const FOR_TOPICS: i32 =
    MQPMO_WARN_IF_NO_SUBS_MATCHED | MQPMO_SCOPE_QMGR | MQPMO_SUPPRESS_REPLYTO | MQPMO_NOT_OWN_SUBS;
const KNOWN: i32 = CONTEXT
    | SYNCPOINT
    | RESPONSE
    | FOR_TOPICS
    | MQPMO_NEW_MSG_ID
    | MQPMO_NEW_CORREL_ID
    | MQPMO_FAIL_IF_QUIESCING
    | MQPMO_LOGICAL_ORDER
    | MQPMO_RESOLVE_LOCAL_Q
    | MQPMO_MD_FOR_OUTPUT_ONLY
    | MQPMO_ALTERNATE_USER_AUTHORITY;

/// A put to one queue, with all that is needed to make it again.
#[derive(Clone)]
pub struct Request {
    pub to: To,
    pub message: Message,
    pub options: i32,
    context: i32,
}

#[derive(Clone)]
pub enum To {
    Handle(i32),
    Once(Destination),
}

/// The caller's side of a put.
struct Call {
    md: Option<Given<MQMD>>,
    pmo: Given<MQPMO>,
    message: Message,
}

pub fn put(
    connection: i32,
    object: i32,
    md: Pointer,
    pmo: Pointer,
    length: i32,
    buffer: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut call = Call::read(
        connection.handle,
        md,
        pmo,
        Buffer::of_message(buffer, length)?,
    )?;
    let outcome = connection.call_at_once(async |session| {
        let found = session.objects.find(object)?;
        (call.pmo.ResolvedQName, call.pmo.ResolvedQMgrName) = found.names[1];
        if !matches!(found.target, Target::List(_)) {
            return call.put_single(session, To::Handle(object)).await;
        }
        session.settle().await;
        let Target::List(list) = &session.objects.find(object)?.target else {
            unreachable!("it was a list")
        };
        let responses = Responses::of_put(&call.pmo);
        call.put_list(
            session,
            list.put(call.message.clone()),
            list.destinations().len(),
            responses,
        )
        .await
    });
    call.store();
    outcome
}

pub fn put_one(
    connection: i32,
    od: Pointer,
    md: Pointer,
    pmo: Pointer,
    length: i32,
    buffer: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut call = Call::read(
        connection.handle,
        md,
        pmo,
        Buffer::of_message(buffer, length)?,
    )?;
    let mut od =
        objects::read_descriptor(od, call.pmo.Options & MQPMO_ALTERNATE_USER_AUTHORITY != 0)?;
    if od.ObjectType != MQOT_Q {
        return Err(fault(MQRC_OBJECT_TYPE_ERROR, "only a queue takes messages"));
    }
    let outcome = connection.call_at_once(async |session| {
        if od.RecsPresent == 0 {
            return call
                .put_single(session, To::Once(objects::destination(&od)?))
                .await;
        }
        let names = lists::destinations(&od)?;
        session.settle().await;
        let put = session.client.put_list(&names, call.message.clone());
        call.put_list(session, put, names.len(), Responses::of_open(&od))
            .await
    });
    let pmo = &call.pmo;
    (od.KnownDestCount, od.UnknownDestCount, od.InvalidDestCount) = (
        pmo.KnownDestCount,
        pmo.UnknownDestCount,
        pmo.InvalidDestCount,
    );
    (od.ResolvedQName, od.ResolvedQMgrName) = (pmo.ResolvedQName, pmo.ResolvedQMgrName);
    od.store();
    call.store();
    outcome
}

impl Call {
    fn read(connection: i32, md: Pointer, pmo: Pointer, buffer: Buffer) -> Result<Self, Error> {
        let pmo = Given::<MQPMO>::read(pmo, MQRC_PMO_ERROR)?;
        check_options(pmo.Options, KNOWN, &[CONTEXT, SYNCPOINT, RESPONSE])?;
        let md = Given::<MQMD>::optional(md, MQRC_MD_ERROR)?;
        let (properties, from_handles) = properties::for_put(connection, &pmo)?;
        let given = md
            .as_deref()
            .copied()
            .filter(|_| pmo.Options & MQPMO_MD_FOR_OUTPUT_ONLY == 0);
        let mut input = given.or(from_handles).ok_or_else(|| {
            fault(
                MQRC_MD_ERROR,
                "the put has neither an MQMD nor a message handle",
            )
        })?;
        if buffer.length > MAX_BODY_BYTES {
            return Err(fault(
                MQRC_DATA_LENGTH_ERROR,
                format!("the message has {} bytes", buffer.length),
            ));
        }
        if pmo.Options & MQPMO_LOGICAL_ORDER != 0
            && input.Version < 2
            && input.Format.0 != MQFMT_MD_EXTENSION.as_bytes()
        {
            return Err(fault(
                MQRC_WRONG_MD_VERSION,
                "logical order needs an MQMD of version 2",
            ));
        }
        let body = Bytes::from(buffer.read());
        let mut message = Message::new(body.slice(headers::absorb_extension(&mut input, &body)?..));
        if pmo.Options & MQPMO_NEW_MSG_ID != 0 {
            input.MsgId = *Id::NONE.as_bytes();
        }
        if pmo.Options & MQPMO_LOGICAL_ORDER != 0 {
            (input.GroupId, input.MsgSeqNumber, input.Offset) = (*Id::NONE.as_bytes(), 1, 0);
        }
        message.descriptor = descriptor::from_mqmd(&input)?;
        message.descriptor.properties = properties;
        headers::absorb_dead_letter(&mut message);
        Ok(Self { md, pmo, message })
    }

    async fn put_single(&mut self, session: &mut Session, to: To) -> Outcome {
        let options = self.pmo.Options;
        let mut request = Request {
            to,
            message: self.message.clone(),
            options,
            context: self.pmo.Context,
        };
        // The program must be told the values that the queue manager chooses, so such a put waits.
        let is_settled =
            options & MQPMO_NEW_CORREL_ID == 0 && request.message.descriptor.flags.0 == 0;
        if options & MQPMO_ASYNC_RESPONSE != 0 && is_settled {
            let id = session.identify(&mut request.message);
            session.send_ahead(request).await?;
            self.report(session, Timestamp::now(), |md| md.MsgId = *id.as_bytes());
            return Ok(None);
        }
        session.settle().await;
        let accepted = request.prepare(session)?.await;
        if options & MQPMO_ASYNC_RESPONSE != 0 {
            session
                .pipeline
                .count(&session.objects, &request, &accepted);
        }
        let (pmo, accepted) = (&mut *self.pmo, accepted?);
        (
            pmo.KnownDestCount,
            pmo.UnknownDestCount,
            pmo.InvalidDestCount,
        ) = ((!accepted.remote).into(), accepted.remote.into(), 0);
        if let Some(resolved) = &accepted.resolved {
            (pmo.ResolvedQName, pmo.ResolvedQMgrName) = descriptor::names(Some(resolved));
        }
        self.report(session, accepted.put_time, |md| {
            (md.MsgId, md.CorrelId) = (*accepted.msg_id.as_bytes(), *accepted.correl_id.as_bytes());
            set_position(md, &accepted);
        });
        Ok(accepted.warning)
    }

    async fn put_list(
        &mut self,
        session: &Session,
        put: Put<'_, ListError>,
        count: usize,
        responses: Responses,
    ) -> Outcome {
        let (records, options) = (PutRecords::of(&self.pmo)?, self.pmo.Options);
        let outcome = with(
            put.overrides(records.overrides(count, options)),
            session,
            options,
            self.pmo.Context,
        )?
        .await;
        let (results, summary) = match &outcome {
            Ok(accepted) => (&accepted.destinations, accepted.warning.as_ref()),
            Err(failure) => (&failure.destinations, Some(&failure.error)),
        };
        responses.write(results, summary);
        records.write_ids(results);
        (
            self.pmo.KnownDestCount,
            self.pmo.UnknownDestCount,
            self.pmo.InvalidDestCount,
        ) = lists::counts(results);
        let accepted = outcome?;
        self.report(session, accepted.put_time, |md| {
            (md.MsgSeqNumber, md.Offset) = (accepted.msg_seq_number as i32, accepted.offset as i32)
        });
        Ok(accepted.warning)
    }

    /// Fills in the context that the message was sent with, and whatever `more` does.
    fn report(&mut self, session: &Session, time: Timestamp, more: impl FnOnce(&mut MQMD)) {
        let Some(md) = self.md.as_deref_mut() else {
            return;
        };
        let options = self.pmo.Options;
        if options & MQPMO_MD_FOR_OUTPUT_ONLY != 0 {
            *md = descriptor::to_mqmd(&self.message.descriptor);
        }
        let saved = session
            .objects
            .find(self.pmo.Context)
            .ok()
            .and_then(|source| source.saved_context.clone());
        let (mut identity, mut origin) =
            saved.filter(|_| options & PASSING != 0).unwrap_or_default();
        if options & (PASSING | MQPMO_NO_CONTEXT) == 0 {
            identity.user = session.client.user().to_owned();
        }
        if options & (MQPMO_PASS_ALL_CONTEXT | MQPMO_NO_CONTEXT) == 0 {
            origin = Origin::new(Origin::UNIX, session.client.application().to_owned(), time);
        }
        if options & (MQPMO_SET_IDENTITY_CONTEXT | MQPMO_SET_ALL_CONTEXT) == 0 {
            descriptor::set_identity(md, &identity);
        }
        if options & MQPMO_SET_ALL_CONTEXT == 0 {
            descriptor::set_origin(md, &origin);
        }
        more(md);
    }

    fn store(self) {
        self.md.into_iter().for_each(Given::store);
        self.pmo.store();
    }
}

impl Request {
    pub fn prepare<'a>(&self, session: &'a Session) -> Result<Put<'a>, Error> {
        let message = self.message.clone();
        let put = match &self.to {
            To::Handle(handle) => session
                .objects
                .find(*handle)?
                .queue(MQRC_NOT_OPEN_FOR_OUTPUT)?
                .put(message),
            To::Once(destination) => session.client.put(destination, message),
        };
        with(put, session, self.options, self.context)
    }
}

fn with<'a, E: From<ListError>>(
    mut put: Put<'a, E>,
    session: &Session,
    options: i32,
    context: i32,
) -> Result<Put<'a, E>, Error> {
    let source = || {
        let queue = session
            .objects
            .find(context)
            .and_then(|source| source.queue(MQRC_CONTEXT_HANDLE_ERROR));
        queue.map_err(|error| fault(MQRC_CONTEXT_HANDLE_ERROR, error.cause()))
    };
    with_options!(put, options,
        MQPMO_SYNCPOINT => syncpoint(),
        MQPMO_LOGICAL_ORDER => logical_order(),
        MQPMO_NEW_CORREL_ID => new_correl_id(),
        MQPMO_FAIL_IF_QUIESCING => fail_if_quiescing(true),
        MQPMO_NO_CONTEXT => context(Context::None),
        MQPMO_PASS_IDENTITY_CONTEXT => context(Context::PassIdentity(source()?)),
        MQPMO_PASS_ALL_CONTEXT => context(Context::PassAll(source()?)),
        MQPMO_SET_IDENTITY_CONTEXT => context(Context::SetIdentity),
        MQPMO_SET_ALL_CONTEXT => context(Context::SetAll),
    );
    Ok(put)
}

fn set_position(md: &mut MQMD, accepted: &Accepted) {
    (md.GroupId, md.MsgSeqNumber, md.Offset) = (
        *accepted.group_id.as_bytes(),
        accepted.msg_seq_number as i32,
        accepted.offset as i32,
    );
}
