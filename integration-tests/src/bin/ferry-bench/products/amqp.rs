//! As much of AMQP 0-9-1 as the workloads need, on one channel and the queue `q`.

use std::{collections::BTreeSet, net::SocketAddr};

use bytes::{Buf, BufMut, Bytes};

use super::{Consumer, MAX_TAKEN, Producer, socket::Socket};
use crate::Result;

pub const USER: &str = "bench";
pub const PREFETCH: u16 = 2000;

const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const CONTENT_BODY: u8 = 3;
/// Declares `q` without changing it.
const PASSIVE_QUEUE: &[u8] = b"\0\0\x01q\x01\0\0\0\0";
const FRAME_END: u8 = 0xce;

/// RabbitMQ's default. The workloads' bodies fit in one frame.
const FRAME_BYTES: u32 = 128 << 10;

/// A class in the high half, and one of its methods in the low.
mod method {
    pub const START: u32 = 10 << 16 | 10;
    pub const TUNE: u32 = 10 << 16 | 30;
    pub const OPEN: u32 = 10 << 16 | 40;
    pub const CLOSE: u32 = 10 << 16 | 50;
    pub const OPEN_CHANNEL: u32 = 20 << 16 | 10;
    pub const CLOSE_CHANNEL: u32 = 20 << 16 | 40;
    pub const DECLARE_QUEUE: u32 = 50 << 16 | 10;
    pub const QOS: u32 = 60 << 16 | 10;
    pub const CONSUME: u32 = 60 << 16 | 20;
    pub const PUBLISH: u32 = 60 << 16 | 40;
    pub const DELIVER: u32 = 60 << 16 | 60;
    pub const GET: u32 = 60 << 16 | 70;
    pub const ACK: u32 = 60 << 16 | 80;
    pub const SELECT_CONFIRMS: u32 = 85 << 16 | 10;

    pub const fn answer_to(method: u32) -> u32 {
        method + 1
    }
}

pub struct Client {
    socket: Socket,
    /// Of the last put, or the last delivery.
    tag: u64,
    unconfirmed: BTreeSet<u64>,
}

impl Client {
    pub async fn producer(address: SocketAddr) -> Result<Self> {
        let mut client = Self::connect(address).await?;
        client.call(1, method::SELECT_CONFIRMS, b"\0").await?;
        Ok(client)
    }

    pub async fn consumer(address: SocketAddr) -> Result<Self> {
        let mut client = Self::connect(address).await?;
        let qos = [&[0; 4][..], &PREFETCH.to_be_bytes(), b"\0"].concat();
        client.call(1, method::QOS, &qos).await?;
        client
            .call(1, method::CONSUME, b"\0\0\x01q\x01c\0\0\0\0\0")
            .await?;
        Ok(client)
    }

    pub async fn depth(address: SocketAddr) -> Result<u32> {
        let mut client = Self::connect(address).await?;
        let answer = client.call(1, method::DECLARE_QUEUE, PASSIVE_QUEUE).await?;
        Ok(answer.slice(2..).try_get_u32()?)
    }

    /// Empties the queue, and returns how many had never been delivered. The others' acknowledgements were overtaken by
    /// the closing of their channel, since nothing answers one.
    pub async fn drain(address: SocketAddr) -> Result<u32> {
        let (mut client, mut fresh) = (Self::connect(address).await?, 0);
        for _ in 0..Self::depth(address).await? {
            let got = client.call(1, method::GET, b"\0\0\x01q\x01").await?;
            let is_redelivered = got.get(8) == Some(&1);
            fresh += u32::from(!is_redelivered);
        }
        Ok(fresh)
    }

    async fn connect(address: SocketAddr) -> Result<Self> {
        let mut client = Self {
            socket: Socket::connect(address).await?,
            tag: 0,
            unconfirmed: BTreeSet::new(),
        };
        client.socket.output.extend(b"AMQP\0\0\x09\x01");
        client.expect(method::START).await?;
        let login = format!("\0{USER}\0{USER}");
        let length = (login.len() as u32).to_be_bytes();
        let start = [
            &b"\0\0\0\0\x05PLAIN"[..],
            &length,
            login.as_bytes(),
            b"\x05en_US",
        ];
        client.send(0, method::answer_to(method::START), &start.concat());
        client.expect(method::TUNE).await?;
        let tune = [&b"\0\x01"[..], &FRAME_BYTES.to_be_bytes(), b"\0\0"];
        client.send(0, method::answer_to(method::TUNE), &tune.concat());
        client.call(0, method::OPEN, b"\x01/\0\0").await?;
        client.call(1, method::OPEN_CHANNEL, b"\0").await?;
        Ok(client)
    }

    async fn call(&mut self, channel: u16, method: u32, arguments: &[u8]) -> Result<Bytes> {
        self.send(channel, method, arguments);
        self.expect(method::answer_to(method)).await
    }

    async fn expect(&mut self, method: u32) -> Result<Bytes> {
        loop {
            match self.next_frame() {
                Some((METHOD, payload)) => return arguments_of(method, payload),
                Some(_) => {}
                None => self.socket.fill().await?,
            }
        }
    }

    fn send(&mut self, channel: u16, method: u32, arguments: &[u8]) {
        self.send_frame(METHOD, channel, &[&method.to_be_bytes(), arguments]);
    }

    fn send_frame(&mut self, kind: u8, channel: u16, parts: &[&[u8]]) {
        let output = &mut self.socket.output;
        output.put_u8(kind);
        output.put_u16(channel);
        output.put_u32(parts.iter().map(|part| part.len() as u32).sum());
        parts.iter().for_each(|part| output.put_slice(part));
        output.put_u8(FRAME_END);
    }

    fn next_frame(&mut self) -> Option<(u8, Bytes)> {
        let [kind, _, _, length @ ..] = *self.socket.input.first_chunk::<7>()?;
        let end = 7 + u32::from_be_bytes(length) as usize;
        let input = &mut self.socket.input;
        (input.len() > end).then(|| (kind, input.split_to(end + 1).freeze().slice(7..end)))
    }
}

impl Producer for Client {
    async fn put(&mut self, body: Vec<u8>) -> Result<()> {
        const PERSISTENT: &[u8] = b"\x10\0\x02";
        self.send(1, method::PUBLISH, b"\0\0\0\x01q\0");
        let length = (body.len() as u64).to_be_bytes();
        self.send_frame(CONTENT_HEADER, 1, &[b"\0\x3c\0\0", &length, PERSISTENT]);
        self.send_frame(CONTENT_BODY, 1, &[&body]);
        self.tag += 1;
        self.unconfirmed.insert(self.tag);
        self.socket.flush_if_full().await
    }

    async fn flush(&mut self) -> Result<()> {
        self.socket.flush().await
    }

    async fn settle(&mut self, in_flight: usize) -> Result<()> {
        while self.unconfirmed.len() > in_flight {
            let mut ack = self.expect(method::ACK).await?;
            let (tag, covers_earlier) = (ack.try_get_u64()?, ack.try_get_u8()? != 0);
            if covers_earlier {
                self.unconfirmed = self.unconfirmed.split_off(&tag);
            }
            self.unconfirmed.remove(&tag);
        }
        Ok(())
    }
}

impl Consumer for Client {
    async fn receive(&mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        let mut count = 0;
        while count < MAX_TAKEN {
            match self.next_frame() {
                Some((METHOD, payload)) => drop(arguments_of(method::DELIVER, payload)?),
                Some((CONTENT_BODY, body)) => {
                    take(&body);
                    (self.tag, count) = (self.tag + 1, count + 1);
                }
                Some(_) => {}
                None if count > 0 => break,
                None => self.socket.fill().await?,
            }
        }
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        self.send(
            1,
            method::ACK,
            &[&self.tag.to_be_bytes()[..], b"\x01"].concat(),
        );
        self.socket.flush().await
    }

    /// An acknowledgement has no answer, so a question about the queue follows it.
    async fn settle(&mut self) -> Result<()> {
        self.acknowledge().await?;
        self.call(1, method::DECLARE_QUEUE, PASSIVE_QUEUE)
            .await
            .map(drop)
    }

    async fn close(mut self) -> Result<()> {
        self.call(1, method::DECLARE_QUEUE, PASSIVE_QUEUE).await?;
        let normal = b"\0\xc8\0\0\0\0\0";
        self.call(1, method::CLOSE_CHANNEL, normal).await?;
        self.call(0, method::CLOSE, normal).await.map(drop)
    }
}

fn arguments_of(method: u32, mut payload: Bytes) -> Result<Bytes> {
    match payload.try_get_u32()? {
        found if found == method => Ok(payload),
        found => {
            Err(format!("RabbitMQ sent method {found:#x}, not {method:#x}: {payload:?}").into())
        }
    }
}
