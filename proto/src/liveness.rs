//! Notices that the other end of a client's network connection has died or frozen.
//!
//! HTTP/2's ping timeouts cannot tell that from a slow link, where a ping waits behind megabytes of
//! data. So any byte that arrives counts as a sign of life, and an end that has nothing to say sends
//! an empty frame of a type that HTTP/2 tells its peer to ignore.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Interval, MissedTickBehavior, interval_at},
};

/// Time is counted in ticks, so that an end that was itself suspended does not blame the other.
const TICK: Duration = Duration::from_millis(if cfg!(test) { 20 } else { 1000 });
const TICKS_TO_HEARTBEAT: u32 = 3;
const TICKS_TO_DEATH: u32 = 9;

const CLIENT_PREFACE_BYTES: usize = 24;
const FRAME_HEADER_BYTES: usize = 9;
const HEARTBEAT: &[u8; FRAME_HEADER_BYTES] = &[0, 0, 0, 0xf7, 0, 0, 0, 0, 0];

/// HEADERS, PUSH_PROMISE and CONTINUATION. Nothing may follow one that lacks END_HEADERS but its rest.
const HEADER_BLOCK_TYPES: [u8; 3] = [1, 5, 9];
const END_HEADERS: u8 = 4;

const READ_AHEAD_STEP_BYTES: usize = 16 << 10;

/// A stream that carries HTTP/2, and fails with `TimedOut` once its peer has fallen silent.
pub struct Watched<Io> {
    io: Io,
    ticks: Interval,
    ticks_since_heard: u32,
    ticks_since_written: u32,
    write_blocked: bool,
    written: Framing,
    /// What is left to write of a heartbeat, until it is flushed.
    heartbeat: Option<&'static [u8]>,
    /// HTTP/2 may stop reading while it cannot write, which must not hide signs of life.
    read_ahead: BytesMut,
    read_ahead_limit: usize,
    on_silence: Option<Box<dyn FnOnce() + Send>>,
}

/// Follows the frames in a stream of bytes.
#[derive(Default)]
struct Framing {
    header: [u8; FRAME_HEADER_BYTES],
    header_bytes: usize,
    payload_left: usize,
    /// Whether any frame may follow the last whole header's.
    open: bool,
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Watched<Io> {
    /// `window` is this end's HTTP/2 connection window.
    pub fn client(io: Io, window: u32) -> Self {
        let mut watched = Self::server(io, window, || {});
        watched.written.payload_left = CLIENT_PREFACE_BYTES;
        watched
    }

    pub fn server(io: Io, window: u32, on_silence: impl FnOnce() + Send + 'static) -> Self {
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            io,
            ticks,
            ticks_since_heard: 0,
            ticks_since_written: 0,
            write_blocked: false,
            written: Framing::default(),
            heartbeat: None,
            read_ahead: BytesMut::new(),
            read_ahead_limit: 2 * window as usize,
            on_silence: Some(Box::new(on_silence)),
        }
    }

    /// Does what is due, and has the task woken for the next tick.
    fn watch(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while self.ticks_since_heard < TICKS_TO_DEATH && self.ticks.poll_tick(cx).is_ready() {
            self.ticks_since_heard += 1;
            self.ticks_since_written = self.ticks_since_written.saturating_add(1);
            if self.ticks_since_heard > TICKS_TO_HEARTBEAT {
                self.read_ahead(cx)?;
            }
            if self.ticks_since_written >= TICKS_TO_HEARTBEAT && self.written.is_between_frames() {
                self.heartbeat.get_or_insert(HEARTBEAT);
            }
        }
        if self.ticks_since_heard >= TICKS_TO_DEATH {
            self.on_silence.take().into_iter().for_each(|tell| tell());
            let cause = format!(
                "the other end was silent for {:?}",
                TICK * (TICKS_TO_DEATH - 1)
            );
            return Err(io::Error::new(io::ErrorKind::TimedOut, cause));
        }
        match self.poll_heartbeat(cx) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => Ok(()),
        }
    }

    fn read_ahead(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        let mut step = [0; READ_AHEAD_STEP_BYTES];
        while self.read_ahead.len() < self.read_ahead_limit {
            let mut buffer = ReadBuf::new(&mut step);
            let _ = Pin::new(&mut self.io).poll_read(cx, &mut buffer)?;
            if buffer.filled().is_empty() {
                break;
            }
            self.read_ahead.extend_from_slice(buffer.filled());
            cx.waker().wake_by_ref();
            self.ticks_since_heard = 0;
        }
        Ok(())
    }

    fn poll_heartbeat(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(rest) = self.heartbeat {
            let io = Pin::new(&mut self.io);
            if rest.is_empty() {
                ready!(io.poll_flush(cx))?;
                (self.heartbeat, self.ticks_since_written) = (None, 0);
            } else {
                match ready!(io.poll_write(cx, rest))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    count => self.heartbeat = Some(&rest[count..]),
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_output<T>(
        &mut self,
        cx: &mut Context<'_>,
        output: impl FnOnce(Pin<&mut Io>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        self.watch(cx)?;
        let outcome = match self.heartbeat {
            Some([_, ..]) => Poll::Pending,
            _ => output(Pin::new(&mut self.io), cx),
        };
        // Room is made only by a peer that reads. This covers clients that send no heartbeats.
        if std::mem::replace(&mut self.write_blocked, outcome.is_pending()) && outcome.is_ready() {
            self.ticks_since_heard = 0;
        }
        outcome
    }
}

impl<Io: AsyncRead + AsyncWrite + Unpin> AsyncRead for Watched<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.watch(cx)?;
        if self.read_ahead.is_empty() {
            ready!(Pin::new(&mut self.io).poll_read(cx, buffer))?;
            self.ticks_since_heard = 0;
            return Poll::Ready(Ok(()));
        }
        let count = self.read_ahead.len().min(buffer.remaining());
        buffer.put_slice(&self.read_ahead[..count]);
        self.read_ahead.advance(count);
        if self.read_ahead.is_empty() {
            self.read_ahead = BytesMut::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl<Io: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Watched<Io> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.poll_output(cx, |io, cx| io.poll_write_vectored(cx, slices)))?;
        let mut left = count;
        for slice in slices {
            let taken = left.min(slice.len());
            self.written.pass(&slice[..taken]);
            left -= taken;
        }
        self.ticks_since_written = 0;
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // A flush can succeed while writes cannot, and then says nothing about the peer.
        self.watch(cx)?;
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.written.open = false;
        self.poll_output(cx, AsyncWrite::poll_shutdown)
    }
}

impl Framing {
    fn pass(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = self.payload_left.min(bytes.len());
            self.payload_left -= skipped;
            let Some((byte, rest)) = bytes[skipped..].split_first() else {
                return;
            };
            bytes = rest;
            self.header[self.header_bytes] = *byte;
            self.header_bytes = (self.header_bytes + 1) % FRAME_HEADER_BYTES;
            if self.header_bytes == 0 {
                let [high, middle, low, kind, flags, ..] = self.header;
                self.payload_left = u32::from_be_bytes([0, high, middle, low]) as usize;
                self.open = !HEADER_BLOCK_TYPES.contains(&kind) || flags & END_HEADERS != 0;
            }
        }
    }

    fn is_between_frames(&self) -> bool {
        self.open && self.header_bytes == 0 && self.payload_left == 0
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
        time::{sleep, timeout},
    };

    use super::*;

    const WINDOW: u32 = 1 << 10;

    fn frame(kind: u8, flags: u8, length: u8) -> Vec<u8> {
        [
            &[0, 0, length, kind, flags, 0, 0, 0, 1][..],
            &vec![7; length.into()],
        ]
        .concat()
    }

    fn pair() -> (Watched<DuplexStream>, DuplexStream) {
        let (near, far) = duplex(64);
        (Watched::server(near, WINDOW, || {}), far)
    }

    #[test]
    fn a_heartbeat_fits_only_between_frames_and_outside_header_blocks() {
        let frames = [
            frame(4, 0, 6),
            frame(1, 0, 3),
            frame(9, END_HEADERS, 2),
            frame(0, 0, 0),
        ];
        let bytes = frames.concat();
        for step in 1..=bytes.len() {
            let (mut framing, mut passed) = (Framing::default(), 0);
            assert!(!framing.is_between_frames());
            for piece in bytes.chunks(step) {
                framing.pass(piece);
                passed += piece.len();
                assert_eq!(framing.is_between_frames(), [15, 38, 47].contains(&passed));
            }
        }
    }

    #[tokio::test]
    async fn a_silent_peer_is_given_up_whether_or_not_data_waits_for_it() {
        for length in [0, 200] {
            let (start, (mut watched, _far)) = (Instant::now(), pair());
            let exchange = async {
                watched.write_all(&frame(0, 0, length)).await?;
                watched.read_u8().await
            };
            assert_eq!(exchange.await.unwrap_err().kind(), io::ErrorKind::TimedOut);
            assert!(start.elapsed() >= TICKS_TO_DEATH * TICK);
        }
    }

    #[tokio::test]
    async fn two_ends_with_nothing_to_say_keep_each_other_alive() {
        let (server, far) = pair();
        let listen = async |mut end: Watched<DuplexStream>, preface: &[u8]| {
            end.write_all(&[preface, &frame(4, 0, 0)].concat()).await?;
            end.read_to_end(&mut Vec::new()).await
        };
        let client = listen(Watched::client(far, WINDOW), &[b'P'; CLIENT_PREFACE_BYTES]);
        let both = async { tokio::try_join!(listen(server, &[]), client) };
        timeout(5 * TICKS_TO_DEATH * TICK, both).await.unwrap_err();
    }

    #[tokio::test]
    async fn a_peer_is_heard_while_only_a_blocked_write_is_polled() {
        let (mut watched, mut far) = pair();
        let speaking = async {
            for byte in 0..10 {
                far.write_u8(byte).await.unwrap();
                sleep(3 * TICK).await;
            }
        };
        let data = frame(0, 0, 200);
        tokio::select! {
            outcome = watched.write_all(&data) => panic!("{outcome:?}"),
            () = speaking => {}
        }
        let mut heard = [0; 10];
        watched.read_exact(&mut heard).await.unwrap();
        assert!(heard.into_iter().eq(0..10));
    }

    #[tokio::test]
    async fn a_silent_peer_that_reads_slowly_is_alive() {
        let (mut watched, mut far) = pair();
        tokio::spawn(async move {
            while far.read_u8().await.is_ok() {
                sleep(3 * TICK).await;
            }
        });
        watched.write_all(&frame(0, 0, 70)).await.unwrap();
    }
}
