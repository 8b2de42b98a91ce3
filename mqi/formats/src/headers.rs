//! Moves what travels beside a body into headers before it, and back.

use ferrymq_mqi_definitions::*;
use ferrymq_proto::{
    DeadLetter, Descriptor, Error, Id, Message, MessageFlags, Origin, Reason, Transit,
};

use crate::{Part, descriptor, fault, order_of, rfh2};

/// Where a message's properties go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Properties {
    /// Beside the body, with those that an MQRFH2 at its start held.
    Apart,
    /// In an MQRFH2 if JMS would have sent any of them, and otherwise left out.
    Compatible,
    InHeader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub properties: Properties,
    /// The reader's MQMD is of version 1, so the other fields need an MQMDE.
    pub short_descriptor: bool,
}

/// Headers from the innermost outwards, and how the outermost is written.
struct Stack(Vec<Vec<u8>>, Part);

/// The message as the MQI gives it, or `None` if it is so already.
pub fn present(message: &Message, layout: Layout) -> Option<Message> {
    let original = &message.descriptor;
    let extension =
        extension(original).filter(|_| layout.short_descriptor || message.transit.is_some());
    let is_plain = original.properties.is_empty()
        && original.dead_letter.is_none()
        && message.transit.is_none();
    if is_plain && extension.is_none() && !Part::first(original).is(MQFMT_RF_HEADER_2) {
        return None;
    }
    let mut shown = message.clone();
    let mut stack = Stack(Vec::new(), Part::first(original));
    if layout.properties == Properties::Apart {
        // A segment's offset counts the header's bytes.
        if !original.flags.intersects(MessageFlags::SEGMENT)
            && let Ok(parted) = rfh2::extract(&stack.1, &message.body, &original.properties)
        {
            (shown.descriptor.properties, stack.1) = (parted.properties, parted.first);
            shown.body = message.body.slice(parted.length..);
            stack.0.push(parted.kept);
        }
    } else {
        let properties = std::mem::take(&mut shown.descriptor.properties);
        if properties
            .iter()
            .any(|it| layout.properties == Properties::InHeader || rfh2::is_of_jms(&it.name))
        {
            stack.push(MQFMT_RF_HEADER_2, |next| rfh2::build(&properties, next));
        }
    }
    if let Some(letter) = shown.descriptor.dead_letter.take() {
        stack.push(MQFMT_DEAD_LETTER_HEADER, |next| {
            dead_letter_header(&letter, next)
        });
    }
    if let Some(mut header) = extension {
        stack.push(MQFMT_MD_EXTENSION, |next| {
            (header.Encoding, header.CodedCharSetId, header.Format) = next.fields();
            header.encode(Order::NATIVE)
        });
    }
    if let Some(transit) = shown.transit.take() {
        if transit.targets.len() > 1 {
            stack.push(MQFMT_DIST_HEADER, |next| {
                distribution_header(&transit, original, next)
            });
        }
        stack.push(MQFMT_XMIT_Q_HEADER, |next| {
            transmission_header(&transit, original, next)
        });
    }
    if stack.0.iter().any(|header| !header.is_empty()) {
        let parts = stack
            .0
            .iter()
            .rev()
            .map(Vec::as_slice)
            .chain([&*shown.body]);
        shown.body = parts.collect::<Vec<_>>().concat().into();
    }
    stack.1.describe(&mut shown.descriptor);
    Some(shown)
}

/// Takes the MQMDE that extends a descriptor of version 1. Returns its length, or 0 if there is none.
pub fn absorb_extension(md: &mut MQMD, body: &[u8]) -> Result<usize, Error> {
    if md.Version > 1 || md.Format.0 != MQFMT_MD_EXTENSION.as_bytes() {
        return Ok(0);
    }
    let part = Part::native("").next(md.Encoding, md.CodedCharSetId, &md.Format);
    let header: MQMDE = read(&part, body).ok_or_else(|| {
        fault(
            MQRC_MDE_ERROR,
            "the message does not start with the MQMDE that its format names",
        )
        .with_remedy("Use an MQMD of version 2 instead.")
    })?;
    (md.Encoding, md.CodedCharSetId, md.Format) = part
        .next(header.Encoding, header.CodedCharSetId, &header.Format)
        .fields();
    (md.GroupId, md.MsgSeqNumber, md.Offset) = (header.GroupId, header.MsgSeqNumber, header.Offset);
    (md.MsgFlags, md.OriginalLength) = (header.MsgFlags, header.OriginalLength);
    Ok(size_of::<MQMDE>())
}

/// Makes a dead letter of a message that a program gave an MQDLH. One that cannot be read stays in the body.
pub fn absorb_dead_letter(message: &mut Message) {
    let part = Part::first(&message.descriptor);
    let is_whole = !message
        .descriptor
        .flags
        .intersects(MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT);
    if is_whole
        && part.is(MQFMT_DEAD_LETTER_HEADER)
        && let Some(header) = read::<MQDLH>(&part, &message.body)
        && let Ok(destination) = descriptor::destination(&header.DestQName, &header.DestQMgrName)
    {
        let time = descriptor::moment(&header.PutDate, &header.PutTime);
        let origin = Origin::new(header.PutApplType, header.PutApplName.text(), time);
        let letter = DeadLetter::new(Reason::from_code(header.Reason as u32), destination, origin);
        message.descriptor.dead_letter = Some(Box::new(letter));
        part.next(header.Encoding, header.CodedCharSetId, &header.Format)
            .describe(&mut message.descriptor);
        message.body = message.body.slice(size_of::<MQDLH>()..);
    }
}

/// The header that `bytes` start with, with its text in UTF-8.
pub(crate) fn read<S: Structure>(part: &Part, bytes: &[u8]) -> Option<S> {
    let order = order_of(part.charset, MQRC_ENCODING_ERROR).ok()?;
    let mut header = S::get(bytes.get(..size_of::<S>())?, order);
    crate::converting::convert_fields(&mut header, part.charset, crate::NATIVE).ok()?;
    header
        .encode(order)
        .starts_with(S::ID.as_bytes())
        .then_some(header)
}

impl Stack {
    fn push(&mut self, format: &str, header: impl FnOnce(&Part) -> Vec<u8>) {
        self.0.push(header(&self.1));
        self.1 = Part::native(format);
    }
}

/// `None` if a descriptor of version 1 says it all.
fn extension(descriptor: &Descriptor) -> Option<MQMDE> {
    (descriptor.flags != MessageFlags::NONE).then(|| {
        let md = descriptor::to_mqmd(descriptor);
        MQMDE {
            GroupId: md.GroupId,
            MsgSeqNumber: md.MsgSeqNumber,
            Offset: md.Offset,
            MsgFlags: md.MsgFlags,
            OriginalLength: md.OriginalLength,
            ..MQMDE::default()
        }
    })
}

fn dead_letter_header(letter: &DeadLetter, next: &Part) -> Vec<u8> {
    let mut header = MQDLH {
        Reason: letter.reason.code() as i32,
        PutApplType: letter.origin.appl_type,
        PutApplName: Chars::padded(&letter.origin.appl_name),
        ..MQDLH::default()
    };
    (header.DestQName, header.DestQMgrName) = descriptor::names(letter.destination.as_ref());
    (header.Encoding, header.CodedCharSetId, header.Format) = next.fields();
    (header.PutDate, header.PutTime) = descriptor::date_and_time(letter.origin.time);
    header.encode(Order::NATIVE)
}

fn transmission_header(transit: &Transit, original: &Descriptor, next: &Part) -> Vec<u8> {
    let mut md = MQMD {
        Version: 1,
        ..descriptor::to_mqmd(original)
    };
    (md.Encoding, md.CodedCharSetId, md.Format) = next.fields();
    let mut header = MQXQH {
        MsgDesc: MQMD1::decode(&md.encode(Order::NATIVE), Order::NATIVE),
        ..MQXQH::default()
    };
    let only = transit
        .targets
        .first()
        .filter(|_| transit.targets.len() == 1);
    (header.RemoteQName, header.RemoteQMgrName) =
        descriptor::names(only.map(|target| &target.destination));
    header.encode(Order::NATIVE)
}

/// With an object record for each destination, and then its message and correlation ids.
fn distribution_header(transit: &Transit, original: &Descriptor, next: &Part) -> Vec<u8> {
    let (mut objects, mut ids) = (Vec::new(), Vec::new());
    for target in &transit.targets {
        let (queue, queue_manager) = descriptor::names(Some(&target.destination));
        objects.extend(queue.0.into_iter().chain(queue_manager.0));
        let own = target.overrides.as_deref().cloned().unwrap_or_default();
        let pair: [Id; 2] = [
            own.msg_id.unwrap_or(original.msg_id),
            own.correl_id.unwrap_or(original.correl_id),
        ];
        ids.extend(pair.iter().flat_map(Id::as_bytes));
    }
    let start = size_of::<MQDH>();
    let mut header = MQDH {
        StrucLength: (start + objects.len() + ids.len()) as i32,
        PutMsgRecFields: MQPMRF_MSG_ID | MQPMRF_CORREL_ID,
        RecsPresent: transit.targets.len() as i32,
        ObjectRecOffset: start as i32,
        PutMsgRecOffset: (start + objects.len()) as i32,
        ..MQDH::default()
    };
    (header.Encoding, header.CodedCharSetId, header.Format) = next.fields();
    [header.encode(Order::NATIVE), objects, ids].concat()
}
