//! Runs a [`Machine`] over any byte stream.

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use bytes::{Buf, BytesMut};
use ferrymq_proto::{Error, Reason, v1::ChannelState};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::watch,
    time::{sleep_until, timeout},
};

use crate::{
    port::Session,
    protocol::{Ending, Frame, Machine, SILENCE_LIMIT, StopMode, decode_frame, encode_frame},
    status::LinkStatus,
};

/// Frames are gathered up to about this much for one write.
const WRITE_BYTES: usize = 256 << 10;

/// The least room that a read is given.
const READ_BYTES: usize = 256 << 10;

/// How long a partner is given to read our last frame.
const FAREWELL_LIMIT: Duration = Duration::from_secs(1);

pub type StopSignal = watch::Receiver<Option<StopMode>>;

pub struct Driver<R, W> {
    reader: R,
    input: BytesMut,
    output: Output<W>,
}

struct Output<W> {
    writer: W,
    buffer: BytesMut,
    unflushed: bool,
    /// Written, and not yet counted in the status.
    written: u64,
    frames: u64,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Driver<R, W> {
    pub fn new(reader: R, writer: W) -> Self {
        let output = Output {
            writer,
            buffer: BytesMut::new(),
            unflushed: false,
            written: 0,
            frames: 0,
        };
        Self {
            reader,
            input: BytesMut::new(),
            output,
        }
    }

    /// For the frames that come before a machine's.
    pub async fn send(&mut self, frame: &Frame) -> io::Result<()> {
        let Output { writer, buffer, .. } = &mut self.output;
        encode_frame(frame, buffer);
        let sending = async {
            writer.write_all_buf(buffer).await?;
            writer.flush().await
        };
        timeout(SILENCE_LIMIT, sending).await?
    }

    /// For the frames that come before a machine's.
    pub async fn receive(&mut self) -> io::Result<Result<Frame, Error>> {
        let receiving = async {
            loop {
                match decode_frame(&mut self.input).transpose() {
                    Some(decoded) => return Ok(decoded),
                    None => read(&mut self.reader, &mut self.input).await?,
                };
            }
        };
        timeout(SILENCE_LIMIT, receiving).await?
    }

    /// Runs until `machine` ends or the stream breaks. `observe` sees it after each step.
    pub async fn run<M: Machine>(
        &mut self,
        machine: &mut M,
        mut session: Session<M::Request, M::Event>,
        status: &LinkStatus,
        stop: &mut StopSignal,
        mut observe: impl FnMut(&M),
    ) -> io::Result<Ending> {
        let mut deadline = Instant::now();
        let mut timer = pin!(sleep_until(deadline.into()));
        let mut received = 0;
        stop.mark_changed();
        loop {
            let now = Instant::now();
            while let Ok(event) = session.events.try_recv() {
                machine.on_event(event, now);
            }
            let frames_received = self.take_frames(machine, now);
            while let Some(request) = machine.next_request() {
                (session.submit)(request);
            }
            self.publish(
                machine,
                status,
                std::mem::take(&mut received),
                frames_received,
            );
            observe(machine);
            if let Some(ending) = machine.ending() {
                // The queue manager reads it as the session ends.
                if let Ending::Failed(error) = ending {
                    status.update(|report| report.problem = Some(error.clone()));
                }
                return Ok(ending.clone());
            }
            while self.output.buffer.len() < WRITE_BYTES
                && let Some(frame) = machine.next_frame()
            {
                encode_frame(&frame, &mut self.output.buffer);
                self.output.frames += 1;
            }
            if let Some(next) = machine.deadline()
                && (next != deadline || timer.is_elapsed())
            {
                deadline = next;
                timer.as_mut().reset(deadline.into());
            }
            // Streams that are always ready would otherwise keep other tasks from running.
            tokio::task::consume_budget().await;
            tokio::select! {
                count = read(&mut self.reader, &mut self.input) => {
                    received = count?;
                    machine.on_bytes(Instant::now());
                }
                written = poll_fn(|context| self.output.poll_progress(context)) => written?,
                event = session.events.recv() => match event {
                    Some(event) => machine.on_event(event, Instant::now()),
                    None => machine.fail(Error::new(
                        Reason::Q_MGR_STOPPING,
                        "the queue manager is stopping or reloading",
                    ).with_remedy("The channel goes on by itself once both ends are serving.")),
                },
                () = &mut timer => machine.on_timer(Instant::now()),
                changed = stop.changed() => {
                    let mode = changed.map_or(Some(StopMode::Force), |()| *stop.borrow());
                    if let Some(mode) = mode {
                        machine.stop(mode, Instant::now());
                    }
                }
            }
        }
    }

    /// Sends the last frames, and gives the partner time to read them.
    pub async fn close(mut self, last_words: impl IntoIterator<Item = Frame>) {
        let mut has_last_words = false;
        for frame in last_words {
            encode_frame(&frame, &mut self.output.buffer);
            has_last_words = true;
        }
        if !has_last_words {
            return;
        }
        let farewell = async {
            self.output.writer.write_all(&self.output.buffer).await?;
            self.output.writer.shutdown().await?;
            tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await
        };
        // If this fails, the partner sees a broken link instead, which is as safe.
        let _ = timeout(FAREWELL_LIMIT, farewell).await;
    }

    /// Returns how many there were.
    fn take_frames(&mut self, machine: &mut impl Machine, now: Instant) -> u64 {
        let mut count = 0;
        while machine.ending().is_none() {
            match decode_frame(&mut self.input) {
                Ok(Some(frame)) => machine.on_frame(frame, now),
                Ok(None) => break,
                Err(error) => machine.fail(error),
            }
            count += 1;
        }
        count
    }

    fn publish(
        &mut self,
        machine: &impl Machine,
        status: &LinkStatus,
        received: usize,
        frames_received: u64,
    ) {
        status.update(|report| {
            report.bytes_sent += std::mem::take(&mut self.output.written);
            report.bytes_received += received as u64;
            report.frames_sent += std::mem::take(&mut self.output.frames);
            report.frames_received += frames_received;
            report.state = machine.state();
            if report.state != ChannelState::Binding && report.problem.as_ref() != machine.problem()
            {
                report.problem = machine.problem().cloned();
            }
        });
    }
}

impl<W: AsyncWrite + Unpin> Output<W> {
    /// Ready once some bytes were written. Having written all, it flushes.
    fn poll_progress(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let writer = Pin::new(&mut self.writer);
        if self.buffer.is_empty() {
            if self.unflushed {
                ready!(writer.poll_flush(context))?;
                self.unflushed = false;
            }
            return Poll::Pending;
        }
        let count = ready!(writer.poll_write(context, &self.buffer))?;
        if count == 0 {
            return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
        }
        self.buffer.advance(count);
        self.written += count as u64;
        self.unflushed = true;
        Poll::Ready(Ok(()))
    }
}

/// Resolves once any kind of stop is asked for.
pub async fn stopped(stop: &mut StopSignal) {
    // An error means that the signal's sender is gone, which is a stop too.
    let _ = stop.wait_for(Option::is_some).await;
}

async fn read(reader: &mut (impl AsyncRead + Unpin), input: &mut BytesMut) -> io::Result<usize> {
    input.reserve(READ_BYTES);
    match reader.read_buf(input).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        count => Ok(count),
    }
}
