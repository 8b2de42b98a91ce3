//! The administrative calls that reach other queue managers: ping, trace and pairing.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use ferrymq_channel_agent::{Site, Token};
use ferrymq_proto::{ChannelName, Destination, Error, PING_BYTES, Reason, Timestamp, v1};

use crate::runner::EngineHandle;

const TRACE_TIME: Duration = Duration::from_secs(15);
const LONGEST_TRACE_MS: u32 = 60_000;
const TRACE_POLL: Duration = Duration::from_millis(5);
const DAY_SECONDS: u32 = 24 * 60 * 60;

pub struct Dialling {
    pub engine: EngineHandle,
    pub site: Arc<Site>,
}

impl Dialling {
    pub async fn ping(
        &self,
        request: v1::PingChannelRequest,
    ) -> Result<v1::PingChannelResponse, Error> {
        let channel: ChannelName = request.name.parse()?;
        let length = within(
            "the data's length",
            request.data_length,
            *PING_BYTES.start(),
            PING_BYTES,
        )?;
        let settings = self
            .engine
            .read(move |engine| engine.ping_settings(&channel))
            .await??;
        ferrymq_channel_agent::ping(
            &self.site,
            &self.engine,
            &settings.end,
            &settings.dialing,
            length as usize,
        )
        .await
    }

    pub async fn trace(
        &self,
        request: v1::TraceRouteRequest,
    ) -> Result<v1::TraceRouteResponse, Error> {
        let destination = Destination::from_wire(&request.destination.unwrap_or_default())?;
        let millis = within(
            "the timeout in milliseconds",
            request.timeout_ms,
            TRACE_TIME.as_millis() as u32,
            1..=LONGEST_TRACE_MS,
        )?;
        let time = Duration::from_millis(millis.into());
        let id = self
            .engine
            .read(move |engine| engine.start_trace(destination, time))
            .await??;
        let waiting = async {
            loop {
                if let Some(hops) = self
                    .engine
                    .read(move |engine| engine.take_trace(id))
                    .await?
                {
                    return Ok(v1::TraceRouteResponse { hops });
                }
                tokio::time::sleep(TRACE_POLL).await;
            }
        };
        // The engine ends it in time, unless it was reloaded meanwhile.
        tokio::time::timeout(time + TRACE_TIME, waiting)
            .await
            .map_err(|_| self.engine.unavailable())?
    }

    pub async fn invite(
        &self,
        request: v1::InvitePartnerRequest,
    ) -> Result<v1::InvitePartnerResponse, Error> {
        let seconds = within(
            "the token's lifetime in seconds",
            request.valid_seconds,
            DAY_SECONDS,
            1..=30 * DAY_SECONDS,
        )?;
        let expires = Timestamp::now().plus(Duration::from_secs(seconds.into()));
        let token = Token {
            inviter: self.site.local().name.clone(),
            joiner: request.name.parse()?,
            address: request.address,
            key: self.site.key(),
            cluster: Some(request.cluster).filter(|name| !name.is_empty()),
            secret: rand::random(),
        };
        let response = v1::InvitePartnerResponse {
            token: token.encode(),
            expiry_time_us: expires.as_micros(),
        };
        self.engine
            .change(move |engine| engine.invite_partner(&token, expires))
            .await?;
        Ok(response)
    }

    pub async fn join(
        &self,
        request: v1::JoinPartnerRequest,
    ) -> Result<v1::JoinPartnerResponse, Error> {
        let token = Token::decode(&request.token)?;
        let checked = token.clone();
        self.engine
            .read(move |engine| engine.check_join(&checked))
            .await??;
        ferrymq_channel_agent::join(&self.site, &token).await?;
        let partner = self
            .engine
            .change(move |engine| engine.complete_join(&token))
            .await?;
        Ok(v1::JoinPartnerResponse {
            partner: Some(partner),
        })
    }
}

/// Zero stands for the default.
fn within(what: &str, given: u32, default: u32, range: RangeInclusive<u32>) -> Result<u32, Error> {
    match given {
        0 => Ok(default),
        _ if range.contains(&given) => Ok(given),
        _ => Err(Error::new(
            Reason::ATTR_VALUE_ERROR,
            format!("{what} cannot be {given}"),
        )
        .with_remedy(format!("Use {} to {}.", range.start(), range.end()))),
    }
}
