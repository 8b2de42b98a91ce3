//! Which messages a get or a consumer takes, and in what form.

use ferrymq_proto::{
    Descriptor, Error, Id, Reason,
    v1::{self, Assembly, Availability},
};

/// `None` matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub msg_id: Option<Id>,
    pub correl_id: Option<Id>,
    pub group_id: Option<Id>,
    pub sequence: Option<u32>,
    pub offset: Option<u32>,
    pub logical_order: bool,
    pub availability: Availability,
    pub assembly: Assembly,
}

impl Selection {
    pub const ANY: Self = Self {
        msg_id: None,
        correl_id: None,
        group_id: None,
        sequence: None,
        offset: None,
        logical_order: false,
        availability: Availability::Unspecified,
        assembly: Assembly::Unspecified,
    };

    pub fn from_wire(wire: Option<v1::Selection>) -> Result<Self, Error> {
        let Some(wire) = wire else {
            return Ok(Self::ANY);
        };
        let id =
            |bytes: &[u8]| Ok::<_, Error>(Some(Id::from_slice(bytes)?).filter(|id| !id.is_none()));
        let unknown = |_| {
            Error::new(
                Reason::OPTIONS_ERROR,
                "the selection has an option that is not known",
            )
        };
        Ok(Self {
            msg_id: id(&wire.msg_id)?,
            correl_id: id(&wire.correl_id)?,
            group_id: id(&wire.group_id)?,
            sequence: wire.msg_seq_number,
            offset: wire.offset,
            logical_order: wire.logical_order,
            availability: wire.availability.try_into().map_err(unknown)?,
            assembly: wire.assembly.try_into().map_err(unknown)?,
        })
    }

    pub fn matches_on_id(&self) -> bool {
        self.msg_id.is_some() || self.correl_id.is_some() || self.group_id.is_some()
    }

    /// Whether a message's eligibility depends on its place in a group or among segments.
    pub fn minds_groups(&self) -> bool {
        self.logical_order || self.needs_all_segments()
    }

    /// Whether it starts a logical message only when all of its segments are there.
    pub fn needs_all_segments(&self) -> bool {
        self.availability != Availability::Unspecified || self.assembly != Assembly::Unspecified
    }

    pub fn matches(&self, descriptor: &Descriptor) -> bool {
        self.msg_id.is_none_or(|id| id == descriptor.msg_id)
            && self.correl_id.is_none_or(|id| id == descriptor.correl_id)
            && self.group_id.is_none_or(|id| id == descriptor.group_id)
            && self
                .sequence
                .is_none_or(|sequence| sequence == descriptor.msg_seq_number)
            && self.offset.is_none_or(|offset| offset == descriptor.offset)
    }
}
