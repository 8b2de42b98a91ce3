//! The address and ports that a call is made from: LOCLADDR.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use ferrymq_proto::{Error, LocalAddress, Reason};
use tokio::{net::lookup_host, time::sleep};

use crate::transport::{shown, unavailable};

/// A QUIC connection that has just ended keeps its port for a few round trips.
const PORT_WAIT: Duration = Duration::from_secs(2);
const PORT_POLL_INTERVAL: Duration = Duration::from_millis(100);

const REMEDY: &str = "Give LOCLADDR an address of this machine, and a port for each channel.";

pub struct Origin {
    addresses: Vec<SocketAddr>,
    ports: Option<RangeInclusive<u16>>,
}

/// One way to a partner.
#[derive(Clone)]
pub struct Route {
    pub to: SocketAddr,
    from: SocketAddr,
    ports: Option<RangeInclusive<u16>>,
}

impl Origin {
    pub async fn look_up(local_address: &str) -> Result<Self, Error> {
        let LocalAddress { host, ports } = local_address.parse()?;
        let addresses = match host {
            None => vec![
                (Ipv4Addr::UNSPECIFIED, 0).into(),
                (Ipv6Addr::UNSPECIFIED, 0).into(),
            ],
            Some(host) => lookup_host((host.as_str(), 0))
                .await
                .map_err(|error| {
                    unusable(format!(
                        "host {host:?} of LOCLADDR cannot be looked up ({error})"
                    ))
                })?
                .collect(),
        };
        Ok(Self { addresses, ports })
    }

    pub fn limits_ports(&self) -> bool {
        self.ports.is_some()
    }

    pub fn route_to(&self, to: SocketAddr) -> Result<Route, Error> {
        let mut addresses = self.addresses.iter();
        let Some(&from) = addresses.find(|from| from.is_ipv4() == to.is_ipv4()) else {
            let cause = format!(
                "{} cannot be dialled from LOCLADDR, since only one of them is IPv6",
                shown(to)
            );
            return Err(unavailable(cause).with_remedy("Change LOCLADDR or CONNAME."));
        };
        let ports = self.ports.clone();
        Ok(Route { to, from, ports })
    }
}

impl Route {
    /// Tries `bind` on each allowed port, until it finds one that is not in use.
    pub async fn bind<T, Binding: Future<Output = io::Result<T>>>(
        &self,
        bind: impl Fn(SocketAddr) -> Binding,
    ) -> Result<T, Error> {
        let (low, high) = self.ports.clone().unwrap_or(0..=0).into_inner();
        // A firewall may still remember the last connection from the lowest port.
        let first = rand::random_range(low..=high);
        let (began, mut from) = (Instant::now(), self.from);
        let fault = 'search: loop {
            for port in (first..=high).chain(low..first) {
                from.set_port(port);
                match bind(from).await {
                    Ok(bound) => return Ok(bound),
                    Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                    Err(error) => break 'search error.to_string(),
                }
            }
            if began.elapsed() >= PORT_WAIT {
                break "every port is in use".to_owned();
            }
            sleep(PORT_POLL_INTERVAL).await;
        };
        let (to, ip) = (shown(self.to), from.ip());
        Err(match self.ports {
            None if ip.is_unspecified() => unavailable(format!("{to} cannot be dialled ({fault})")),
            None => unusable(format!("LOCLADDR {ip} cannot be used ({fault})")),
            Some(_) => unusable(format!(
                "LOCLADDR {ip}({low},{high}) cannot be used ({fault})"
            )),
        })
    }
}

fn unusable(cause: String) -> Error {
    Error::new(Reason::BIND_FAILED, cause).with_remedy(REMEDY)
}
