//! Which addresses a request may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

use neuron_core::ErrorClass;

use crate::error::{HttpError, HttpErrorKind};
use crate::hop::Hop;

/// What `localhost` names, whatever a resolver would say.
pub(crate) const LOCALHOST: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Where an address leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressClass {
    /// The internet at large.
    Public,
    /// This machine.
    Loopback,
    /// A private or carrier network.
    Private,
    /// The local link, where cloud metadata services live.
    LinkLocal,
    /// Multicast, documentation and other special ranges.
    Reserved,
}

impl AddressClass {
    /// Classifies `address`, or the IPv4 address that it carries.
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            // Connecting to 0.0.0.0 reaches this machine.
            [127, ..] | [0, 0, 0, 0] => Self::Loopback,
            // The last two are where Azure and Alibaba Cloud put the same kind of service.
            [169, 254, ..] | [168, 63, 129, 16] | [100, 100, 100, 200] => Self::LinkLocal,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Self::Private,
            [0 | 224.., ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18..=19, ..] => {
                Self::Reserved
            }
            _ if address.is_documentation() => Self::Reserved,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Self::Loopback,
            // NAT64 and 6to4 deliver to the IPv4 address inside.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                Self::of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
            }
            // The second is where AWS puts its metadata service.
            [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] => Self::LinkLocal,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Self::Reserved,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Reserved,
        }
    }
}

/// The addresses that `host`, as a parsed URL spells it, stands for without a resolver.
pub(crate) fn named_by(host: &str) -> Vec<IpAddr> {
    if is_localhost(host) {
        return LOCALHOST.to_vec();
    }
    host.trim_matches(['[', ']']).parse().into_iter().collect()
}

pub(crate) fn is_localhost(host: &str) -> bool {
    matches!(host, "localhost" | "localhost.")
}

/// All that decides whether an address may be dialled.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reach {
    /// Addresses that a capability names for this method and port.
    pub(crate) named: Vec<IpAddr>,
    /// The port is one that this host listens on.
    pub(crate) own_port: bool,
}

impl Reach {
    /// Why `address` is out of reach, if it is.
    pub(crate) fn bars(&self, address: IpAddr) -> Option<Barred> {
        if self.own_port && is_this_machine(address) {
            Some(Barred::OwnPort)
        } else if AddressClass::of(address) == AddressClass::Public
            || self.named.contains(&address.to_canonical())
        {
            None
        } else {
            Some(Barred::Unnamed(address))
        }
    }
}

/// Why an address may not be dialled. It travels through the HTTP library as the resolver's error.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Barred {
    OwnPort,
    Unnamed(IpAddr),
}

impl Barred {
    pub(crate) fn refusal(self, hop: &Hop) -> HttpError {
        let message = format!("`{}` {self}", hop.authority());
        let address = match self {
            Self::OwnPort => {
                return HttpError::new(HttpErrorKind::Refused, ErrorClass::Forbidden, message);
            }
            Self::Unnamed(IpAddr::V4(address)) => address.to_string(),
            Self::Unnamed(IpAddr::V6(address)) => format!("[{address}]"),
        };
        let capability = if hop.changing_part().is_some() { "http-write" } else { "http" };
        HttpError::refused(message)
            .hint(format!("if that is meant, also declare `{capability}:{address}:{}`", hop.port()))
    }
}

impl std::fmt::Display for Barred {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Unnamed(address) = self else {
            return f.write_str("is this host's own server");
        };
        let class = match AddressClass::of(*address) {
            AddressClass::Loopback => "loopback",
            AddressClass::Private => "private",
            AddressClass::LinkLocal => "link-local",
            AddressClass::Reserved | AddressClass::Public => "reserved",
        };
        write!(f, "resolves to the {class} address `{address}`")
    }
}

impl std::error::Error for Barred {}

/// Whether `address` is one of this machine's, where a server on a wildcard address would answer.
/// Only such an address can be bound, and binding sends nothing.
fn is_this_machine(address: IpAddr) -> bool {
    AddressClass::of(address) == AddressClass::Loopback
        || UdpSocket::bind((address.to_canonical(), 0)).is_ok()
}
