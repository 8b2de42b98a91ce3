//! MQGET, and the same for a callback.

use std::time::Duration;

use bytes::Bytes;
use ferrymq_client::{Error, Get, Id, MessageFlags, Queue, Reason};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{descriptor, fault};
use ferrymq_proto::v1::{MqiLayout, MqiProperties};

use crate::{
    Pointer,
    connection::{Connection, Session},
    given::{Buffer, Given, Output, charset},
    objects::with_options,
    outcome::{Outcome, check_options, unsupported},
    properties,
};

pub const BROWSING: i32 = MQGMO_BROWSE_FIRST | MQGMO_BROWSE_NEXT | MQGMO_BROWSE_MSG_UNDER_CURSOR;
const MODE: i32 = BROWSING | MQGMO_MSG_UNDER_CURSOR | MQGMO_UNLOCK;
const SYNCPOINT: i32 = MQGMO_SYNCPOINT | MQGMO_NO_SYNCPOINT | MQGMO_SYNCPOINT_IF_PERSISTENT;
const PROPERTIES: i32 = MQGMO_PROPERTIES_FORCE_MQRFH2
    | MQGMO_NO_PROPERTIES
    | MQGMO_PROPERTIES_IN_HANDLE
    | MQGMO_PROPERTIES_COMPATIBILITY;
const MARKING: i32 = MQGMO_MARK_BROWSE_HANDLE
    | MQGMO_MARK_BROWSE_CO_OP
    | MQGMO_UNMARK_BROWSE_CO_OP
    | MQGMO_UNMARK_BROWSE_HANDLE
    | MQGMO_UNMARKED_BROWSE_MSG;
const GROUPING: i32 = MQGMO_LOGICAL_ORDER
    | MQGMO_COMPLETE_MSG
    | MQGMO_ALL_MSGS_AVAILABLE
    | MQGMO_ALL_SEGMENTS_AVAILABLE;
const KNOWN: i32 = MODE
    | SYNCPOINT
    | PROPERTIES
    | GROUPING
    | MQGMO_WAIT
    | MQGMO_FAIL_IF_QUIESCING
    | MQGMO_LOCK
    | MQGMO_ACCEPT_TRUNCATED_MSG
    | MQGMO_CONVERT;
const MATCHING_POSITION: i32 = MQMO_MATCH_GROUP_ID | MQMO_MATCH_MSG_SEQ_NUMBER | MQMO_MATCH_OFFSET;

/// What a get asks for, once it has been checked.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub md: MQMD,
    pub gmo: MQGMO,
    pub room: usize,
}

/// A message, with the two structures as the program is to see them.
pub struct Delivery {
    pub md: MQMD,
    pub gmo: MQGMO,
    pub body: Bytes,
    pub length: usize,
    pub warning: Option<Error>,
}

pub fn get(
    connection: i32,
    object: i32,
    md: Pointer,
    gmo: Pointer,
    length: i32,
    buffer: Pointer,
    data_length: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut gmo = Given::<MQGMO>::read(gmo, MQRC_GMO_ERROR)?;
    if gmo.Options & MQGMO_UNLOCK != 0 {
        check_options(
            gmo.Options,
            MQGMO_UNLOCK | MQGMO_NO_SYNCPOINT | MQGMO_FAIL_IF_QUIESCING,
            &[],
        )?;
        return connection.call(async |session| {
            session
                .objects
                .find(object)?
                .queue(MQRC_NOT_OPEN_FOR_BROWSE)?
                .unlock()
                .await
        });
    }
    let md = Given::<MQMD>::optional(md, MQRC_MD_ERROR)?;
    if md.is_none() && gmo.MsgHandle == i64::from(MQHM_NONE) {
        return Err(fault(
            MQRC_MD_ERROR,
            "the get has neither an MQMD nor a message handle",
        ));
    }
    let (buffer, data_length) = (
        Buffer::of_message(buffer, length)?,
        Output::new(data_length, MQRC_DATA_LENGTH_ERROR)?,
    );
    let wanted = Wanted::new(connection.handle, md.as_deref(), &gmo, buffer.length)?;
    let delivery =
        connection.call(async |session| wanted.fetch(session, object, wanted.wait()).await)?;
    buffer.fill(&delivery.body);
    data_length.set_length(delivery.length);
    *gmo = delivery.gmo;
    gmo.store();
    if let Some(mut md) = md {
        *md = delivery.md;
        md.store();
    }
    Ok(delivery.warning)
}

impl Wanted {
    pub fn new(
        connection: i32,
        md: Option<&MQMD>,
        gmo: &MQGMO,
        room: usize,
    ) -> Result<Self, Error> {
        let md = md.copied().unwrap_or(MQMD {
            Version: 2,
            ..MQMD::default()
        });
        let (options, matching) = (gmo.Options, gmo.MatchOptions);
        if options & MARKING != 0 {
            return Err(unsupported("marking browsed messages"));
        }
        check_options(options, KNOWN, &[MODE, SYNCPOINT, PROPERTIES])?;
        let is_ordered = options & MQGMO_LOGICAL_ORDER != 0;
        for (is_wrong, reason, cause) in [
            (
                options & MQGMO_WAIT != 0 && gmo.WaitInterval < MQWI_UNLIMITED,
                MQRC_WAIT_INTERVAL_ERROR,
                "the wait interval is negative",
            ),
            (
                !(0..2 * MQMO_MATCH_MSG_TOKEN).contains(&matching),
                MQRC_MATCH_OPTIONS_ERROR,
                "a match option is not known",
            ),
            (
                matching & MQMO_MATCH_MSG_TOKEN != 0 && gmo.MsgToken != [0; 16],
                MQRC_MSG_TOKEN_ERROR,
                "messages have no tokens",
            ),
            (
                is_ordered && gmo.Version < 2,
                MQRC_WRONG_GMO_VERSION,
                "logical order needs an MQGMO of version 2",
            ),
            (
                (is_ordered || matching & MATCHING_POSITION != 0) && md.Version < 2,
                MQRC_WRONG_MD_VERSION,
                "the options need an MQMD of version 2",
            ),
        ] {
            if is_wrong {
                return Err(fault(reason, cause));
            }
        }
        if gmo.MsgHandle != i64::from(MQHM_NONE) || options & MQGMO_PROPERTIES_IN_HANDLE != 0 {
            properties::check_handle(connection, gmo.MsgHandle)?;
        }
        Ok(Self {
            md,
            gmo: *gmo,
            room,
        })
    }

    /// [`Duration::MAX`] if it is unlimited.
    pub fn wait(&self) -> Duration {
        match self.gmo.Options & MQGMO_WAIT {
            0 => Duration::ZERO,
            _ => self
                .gmo
                .WaitInterval
                .try_into()
                .map_or(Duration::MAX, Duration::from_millis),
        }
    }

    pub fn queue<'a>(&self, session: &'a Session, object: i32) -> Result<&'a Queue, Error> {
        let reason = if self.gmo.Options & BROWSING == 0 {
            MQRC_NOT_OPEN_FOR_INPUT
        } else {
            MQRC_NOT_OPEN_FOR_BROWSE
        };
        session.objects.find(object)?.queue(reason)
    }

    /// A get that finds the message, without the options that say what becomes of it.
    pub fn search<'a>(&self, queue: &'a Queue) -> Get<'a> {
        let (md, options) = (&self.md, self.gmo.Options);
        let mut get = match options & MODE {
            MQGMO_BROWSE_FIRST => queue.browse_first(),
            MQGMO_BROWSE_NEXT => queue.browse_next(),
            MQGMO_BROWSE_MSG_UNDER_CURSOR => queue.browse_under_cursor(),
            MQGMO_MSG_UNDER_CURSOR => queue.get_under_cursor(),
            _ => queue.get(),
        };
        with_options!(get, self.gmo.MatchOptions,
            MQMO_MATCH_MSG_ID => msg_id(Id::new(md.MsgId)),
            MQMO_MATCH_CORREL_ID => correl_id(Id::new(md.CorrelId)),
            MQMO_MATCH_GROUP_ID => group_id(Id::new(md.GroupId)),
            MQMO_MATCH_MSG_SEQ_NUMBER => msg_seq_number(md.MsgSeqNumber as u32),
            MQMO_MATCH_OFFSET => offset(md.Offset as u32),
        );
        with_options!(get, options,
            MQGMO_LOGICAL_ORDER => logical_order(),
            MQGMO_COMPLETE_MSG => joined(),
            MQGMO_ALL_MSGS_AVAILABLE => all_messages_available(),
            MQGMO_ALL_SEGMENTS_AVAILABLE => all_segments_available(),
        );
        get.fail_if_quiescing(options & MQGMO_FAIL_IF_QUIESCING != 0)
    }

    pub async fn fetch(
        &self,
        session: &mut Session,
        object: i32,
        wait: Duration,
    ) -> Result<Delivery, Error> {
        let (options, queue) = (self.gmo.Options, self.queue(session, object)?);
        let to = charset(self.md.CodedCharSetId, self.md.Encoding);
        let mut get = self
            .search(queue)
            .wait(wait)
            .max_length(self.room)
            .laid_out(self.layout());
        with_options!(get, options,
            MQGMO_SYNCPOINT => syncpoint(),
            MQGMO_SYNCPOINT_IF_PERSISTENT => syncpoint_if_persistent(),
            MQGMO_LOCK => lock(),
            MQGMO_ACCEPT_TRUNCATED_MSG => truncate_to(self.room),
            MQGMO_CONVERT => convert_with_encoding(to.ccsid, to.encoding),
        );
        let got = get
            .detailed()
            .await?
            .ok_or_else(|| fault(MQRC_NO_MSG_AVAILABLE, "no message matches"))?;
        let mut found = got.message.descriptor;
        let md = MQMD {
            Version: self.md.Version,
            ..descriptor::to_mqmd(&found)
        };
        let status = |last, within, marks: &[u8; 2]| match () {
            () if found.flags.intersects(last) => Char(marks[0]),
            () if found.flags.intersects(within) => Char(marks[1]),
            () => Char(b' '),
        };
        let gmo = MQGMO {
            ResolvedQName: Name::padded(queue.resolved().queue.as_str()),
            GroupStatus: status(MessageFlags::LAST_IN_GROUP, MessageFlags::IN_GROUP, b"LG"),
            SegmentStatus: status(MessageFlags::LAST_SEGMENT, MessageFlags::SEGMENT, b"LS"),
            Segmentation: status(
                MessageFlags::NONE,
                MessageFlags::SEGMENTATION_ALLOWED,
                b" A",
            ),
            MsgToken: [0; 16],
            ReturnedLength: got.message.body.len() as i32,
            ..self.gmo
        };
        if options & MQGMO_NO_PROPERTIES != 0 {
            found.properties.clear();
        }
        properties::fill_handle(gmo.MsgHandle, found.properties, md);
        if options & BROWSING == 0 && !was_left(got.warning.as_ref()) {
            session.objects.find_mut(object)?.saved_context = Some((found.identity, found.origin));
        }
        Ok(Delivery {
            md,
            gmo,
            body: got.message.body,
            length: got.length,
            warning: got.warning,
        })
    }

    fn layout(&self) -> MqiLayout {
        let properties = match self.gmo.Options & PROPERTIES {
            MQGMO_PROPERTIES_FORCE_MQRFH2 => MqiProperties::InHeader,
            MQGMO_PROPERTIES_COMPATIBILITY => MqiProperties::Compatible,
            MQGMO_NO_PROPERTIES | MQGMO_PROPERTIES_IN_HANDLE => MqiProperties::Apart,
            _ if self.gmo.MsgHandle != i64::from(MQHM_NONE) => MqiProperties::ApartUnlessForced,
            _ => MqiProperties::Unspecified,
        };
        MqiLayout {
            properties: properties.into(),
            short_descriptor: self.md.Version < 2,
        }
    }
}

/// Whether the message was too long, and is still on its queue.
pub fn was_left(warning: Option<&Error>) -> bool {
    warning.is_some_and(|warning| warning.reason() == Reason::TRUNCATED_MSG_FAILED)
}
