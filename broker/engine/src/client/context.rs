//! Where a put's identity and origin context come from.

use ferrymq_proto::{
    Descriptor, Error, Identity, Origin, Reason,
    v1::{self, Context},
};

use ferrymq_security::Rights;

use super::Connection;
use crate::state::State;

/// The context options that a handle was opened for, one bit each.
#[derive(Clone, Copy)]
pub struct AllowedContext(u8);

/// The context of the last message that a handle removed.
pub type SavedContext = (Identity, Origin);

impl AllowedContext {
    pub fn from_wire(options: &[i32]) -> Result<Self, Error> {
        let mut allowed = bits(&[Context::Unspecified, Context::None]);
        for option in options {
            allowed |= match known(*option)? {
                Context::SetAll => u8::MAX,
                wider @ (Context::SetIdentity | Context::PassAll) => {
                    bits(&[wider, Context::PassIdentity])
                }
                other => bits(&[other]),
            };
        }
        Ok(Self(allowed))
    }

    /// What opening with these options asks for.
    pub fn rights(self) -> Rights {
        let needs = [
            (Context::SetAll, Rights::SETALL),
            (Context::SetIdentity, Rights::SETID),
            (Context::PassAll, Rights::PASSALL),
            (Context::PassIdentity, Rights::PASSID),
        ];
        let allowed = needs
            .into_iter()
            .filter(|(option, _)| self.0 & bits(&[*option]) != 0);
        allowed.fold(Rights::NONE, |all, (_, right)| all | right)
    }

    fn check(self, option: Context) -> Result<(), Error> {
        let (reason, what) = match option {
            _ if self.0 & bits(&[option]) != 0 => return Ok(()),
            Context::PassIdentity => (Reason::NOT_OPEN_FOR_PASS_IDENT, "pass identity"),
            Context::PassAll => (Reason::NOT_OPEN_FOR_PASS_ALL, "pass all"),
            Context::SetIdentity => (Reason::NOT_OPEN_FOR_SET_IDENT, "set identity"),
            _ => (Reason::NOT_OPEN_FOR_SET_ALL, "set all"),
        };
        Err(Error::new(
            reason,
            format!("the queue was not opened to {what} context"),
        ))
    }
}

impl Connection {
    /// Returns whether the caller's own identity context was kept.
    pub(super) fn set_context(
        &self,
        state: &State,
        put: &v1::Put,
        allowed: AllowedContext,
        descriptor: &mut Descriptor,
    ) -> Result<bool, Error> {
        let option = known(put.context)?;
        allowed.check(option)?;
        match option {
            Context::Unspecified => {
                descriptor.identity = Identity::default();
                descriptor.identity.user = self.client.principal.name().to_owned();
            }
            Context::None => (descriptor.identity, descriptor.origin) = Default::default(),
            Context::PassIdentity | Context::PassAll => {
                (descriptor.identity, descriptor.origin) = self.saved_context(put.context_handle)?
            }
            Context::SetIdentity | Context::SetAll => {}
        }
        if matches!(
            option,
            Context::Unspecified | Context::PassIdentity | Context::SetIdentity
        ) {
            let application = self.client.application.clone().unwrap_or_default();
            descriptor.origin = Origin::new(Origin::UNIX, application, state.now.wall);
        }
        Ok(matches!(option, Context::SetIdentity | Context::SetAll))
    }

    fn saved_context(&self, handle: u32) -> Result<SavedContext, Error> {
        let reader = self
            .handles
            .get(&handle)
            .and_then(|handle| handle.reader.as_ref());
        let Some(reader) = reader.filter(|reader| reader.saves_context) else {
            return Err(Error::new(
                Reason::CONTEXT_HANDLE_ERROR,
                format!("handle {handle} is not open to save context"),
            ));
        };
        let nothing = || {
            Error::new(
                Reason::CONTEXT_NOT_AVAILABLE,
                format!("handle {handle} has saved no context"),
            )
        };
        reader.saved_context.clone().ok_or_else(nothing)
    }
}

fn known(option: i32) -> Result<Context, Error> {
    option
        .try_into()
        .map_err(|_| Error::new(Reason::OPTIONS_ERROR, "the context option is not known"))
}

fn bits(options: &[Context]) -> u8 {
    options
        .iter()
        .fold(0, |bits, option| bits | 1 << *option as u8)
}
