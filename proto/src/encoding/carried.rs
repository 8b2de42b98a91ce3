use std::{cell::RefCell, sync::Arc};

use bytes::{Buf, BufMut, Bytes};
use prost::{
    DecodeError,
    encoding::{self, DecodeContext, WireType},
};

use super::{
    BODY, DESCRIPTOR, Length, Output, TRANSIT, descriptor::read_usual, take_bytes,
    write_descriptor, write_descriptor_field,
};
use crate::{Error, Message, message::SHARED_BODY_BYTES, v1};

/// A `ferrymq.v1.Message` in a put, a get or a delivery, where the generated code has this type instead.
#[derive(Clone, Debug, Default)]
pub struct Carried(Form);

#[derive(Clone, Debug, Default)]
enum Form {
    #[default]
    Empty,
    Checked(Arc<Message>),
    /// It may be invalid, which must fail only its own request.
    Unchecked(Box<v1::Message>),
}

impl Carried {
    pub fn into_message(self) -> Result<Arc<Message>, Error> {
        match self.0 {
            Form::Empty => Ok(Arc::default()),
            Form::Checked(message) => Ok(message),
            Form::Unchecked(wire) => Message::from_wire(*wire).map(Arc::new),
        }
    }

    /// A put's transit is ignored, whatever it holds.
    pub fn without_transit(mut self) -> Self {
        match &mut self.0 {
            Form::Checked(message) if message.transit.is_some() => {
                Arc::make_mut(message).transit = None
            }
            Form::Unchecked(wire) => wire.transit = None,
            _ => {}
        }
        self
    }

    pub fn body_length(&self) -> usize {
        match &self.0 {
            Form::Empty => 0,
            Form::Checked(message) => message.body.len(),
            Form::Unchecked(wire) => wire.body.len(),
        }
    }

    pub fn to_wire(&self) -> v1::Message {
        match &self.0 {
            Form::Empty => v1::Message::default(),
            Form::Checked(message) => message.to_wire(),
            Form::Unchecked(wire) => (**wire).clone(),
        }
    }

    /// Takes the field only if it is a usual descriptor that comes first, or a short body after one.
    fn merge_usual(&mut self, tag: u32, buffer: &mut impl Buf) -> Option<()> {
        let mut rest = buffer.chunk();
        let content = take_bytes(&mut rest)?;
        match (&mut self.0, tag) {
            (Form::Empty, DESCRIPTOR) => {
                let mut message = Arc::<Message>::default();
                read_usual(content, &mut Arc::make_mut(&mut message).descriptor)?;
                self.0 = Form::Checked(message);
            }
            (Form::Checked(message), BODY) if content.len() < SHARED_BODY_BYTES => {
                Arc::make_mut(message).body = Bytes::copy_from_slice(content);
            }
            _ => return None,
        }
        buffer.advance(buffer.chunk().len() - rest.len());
        Some(())
    }
}

impl prost::Message for Carried {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        thread_local!(static HEAD: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        const KEPT_BYTES: usize = 4096;

        let Form::Checked(message) = &self.0 else {
            return self.to_wire().encode_raw(buffer);
        };
        // A `BufMut` is slow to take a byte at a time.
        HEAD.with_borrow_mut(|head| {
            write_descriptor_field(&message.descriptor, head);
            if !message.body.is_empty() {
                head.begin(BODY, message.body.len());
            }
            buffer.put_slice(head);
            head.clear();
            head.shrink_to(KEPT_BYTES);
        });
        buffer.put_slice(&message.body);
        if let Some(transit) = &message.transit {
            encoding::message::encode(TRANSIT, &transit.to_wire(), buffer);
        }
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        if wire_type == WireType::LengthDelimited && self.merge_usual(tag, buffer).is_some() {
            return Ok(());
        }
        let mut wire = match std::mem::take(&mut self.0) {
            Form::Unchecked(wire) => wire,
            other => Box::new(Self(other).to_wire()),
        };
        wire.merge_field(tag, wire_type, buffer, context)?;
        self.0 = Form::Unchecked(wire);
        Ok(())
    }

    fn encoded_len(&self) -> usize {
        let Form::Checked(message) = &self.0 else {
            return self.to_wire().encoded_len();
        };
        let mut length = Length::default();
        write_descriptor(&message.descriptor, &mut length);
        length.begin(DESCRIPTOR, length.0);
        length.bytes(BODY, &message.body);
        if let Some(transit) = &message.transit {
            length.message(TRANSIT, &transit.to_wire());
        }
        length.0
    }

    fn clear(&mut self) {
        self.0 = Form::Empty;
    }
}

impl PartialEq for Carried {
    fn eq(&self, other: &Self) -> bool {
        self.to_wire() == other.to_wire()
    }
}

impl From<Arc<Message>> for Carried {
    fn from(message: Arc<Message>) -> Self {
        Self(Form::Checked(message))
    }
}

impl From<Message> for Carried {
    fn from(message: Message) -> Self {
        Arc::new(message).into()
    }
}

impl From<v1::Message> for Carried {
    fn from(wire: v1::Message) -> Self {
        Self(Form::Unchecked(Box::new(wire)))
    }
}
