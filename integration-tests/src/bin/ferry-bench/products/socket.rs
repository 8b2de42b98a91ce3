//! A peer's connection, buffered both ways so that its client costs as little as it can.

use std::net::SocketAddr;

use bytes::BytesMut;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::Result;

const BUFFER_BYTES: usize = 256 << 10;

pub struct Socket {
    stream: TcpStream,
    pub input: BytesMut,
    pub output: Vec<u8>,
}

impl Socket {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            input: BytesMut::new(),
            output: Vec::new(),
        })
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.stream.write_all(&self.output).await?;
        self.output.clear();
        Ok(())
    }

    pub async fn flush_if_full(&mut self) -> Result<()> {
        match self.output.len() < BUFFER_BYTES {
            true => Ok(()),
            false => self.flush().await,
        }
    }

    /// Flushes, and waits for more input.
    pub async fn fill(&mut self) -> Result<()> {
        self.flush().await?;
        self.input.reserve(BUFFER_BYTES);
        match self.stream.read_buf(&mut self.input).await? {
            0 => Err("the server closed the connection".into()),
            _ => Ok(()),
        }
    }
}
