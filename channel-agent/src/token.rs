//! The one-time token that pairs two queue managers.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use ferrymq_proto::{
    ConnectionName, Error, QueueManagerName, Reason,
    channel::v1,
    link::{KeyId, SecretDigest},
};
use prost::Message as _;

use crate::identity::sha256;

const PREFIX: &str = "ferry1-";

/// It has no `Debug`, so that the secret cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    pub inviter: QueueManagerName,
    pub joiner: QueueManagerName,
    /// The inviter's CONNAME.
    pub address: String,
    /// The inviter's.
    pub key: KeyId,
    /// `None` for a pairing with channels of its own.
    pub cluster: Option<String>,
    pub secret: [u8; 32],
}

impl Token {
    pub fn digest(&self) -> SecretDigest {
        SecretDigest(sha256(&self.secret))
    }

    pub fn encode(&self) -> String {
        let wire = v1::Token {
            inviter: self.inviter.to_string(),
            joiner: self.joiner.to_string(),
            address: self.address.clone(),
            key: self.key.0.to_vec().into(),
            secret: self.secret.to_vec().into(),
            cluster: self.cluster.clone().unwrap_or_default(),
        };
        let mut bytes = wire.encode_to_vec();
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes))
    }

    /// Passes over the line breaks and blanks that mail and editors add.
    pub fn decode(text: &str) -> Result<Self, Error> {
        let text = text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "");
        Self::read(&text).ok_or_else(|| {
            Error::new(
                Reason::TOKEN_NOT_VALID,
                "the token is incomplete or damaged",
            )
            .with_remedy(format!(
                "Copy all that `ferry pair invite` printed, starting with {PREFIX}."
            ))
        })
    }

    fn read(text: &str) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text.strip_prefix(PREFIX)?).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        (crc32fast::hash(body) == u32::from_be_bytes(*checksum)).then_some(())?;
        let wire = v1::Token::decode(body).ok()?;
        ConnectionName::parse_list(&wire.address).ok()?;
        Some(Self {
            inviter: wire.inviter.parse().ok()?,
            joiner: wire.joiner.parse().ok()?,
            address: wire.address,
            key: KeyId((*wire.key).try_into().ok()?),
            cluster: Some(wire.cluster).filter(|name| !name.is_empty()),
            secret: (*wire.secret).try_into().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_wrapping_but_not_damage() {
        let token = Token {
            inviter: "HUB".parse().unwrap(),
            joiner: "SHOP".parse().unwrap(),
            address: "hub(1414)".into(),
            key: KeyId([1; 32]),
            cluster: None,
            secret: [2; 32],
        };
        let text = token.encode();
        let wrapped = format!("\u{feff} {}\r\n\t{}\r\n", &text[..40], &text[40..]);
        assert!(Token::decode(&wrapped).unwrap() == token);
        for length in 0..text.len() {
            assert!(Token::decode(&text[..length]).is_err());
            let mut changed = text.clone();
            changed.replace_range(
                length..=length,
                if &text[length..=length] == "A" {
                    "B"
                } else {
                    "A"
                },
            );
            assert!(Token::decode(&changed).is_err());
        }
    }
}
