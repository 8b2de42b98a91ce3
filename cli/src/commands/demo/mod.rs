mod audit;
mod site;

use std::{
    fmt::Display,
    ops::Range,
    process::ExitCode,
    time::{Duration, Instant},
};

use ferrymq_client::{DataRoot, Error, Message, Reason};

use self::{audit::Audit, site::Site};
use crate::{output::print, signals::EndSignals};

/// The channel may deliver everything before the kill lands. The demo then puts more, and retries.
const KILL_ATTEMPTS: u32 = 5;

const EXAMPLES: &str = "\
It uses only loopback and a temporary directory, and exits non-zero if its audit fails.

Examples:
  ferry demo
  ferry demo --messages 500000";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How many messages to send
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(10_000..=1_000_000))]
    messages: u64,
}

/// Prints the steps, each with the time since the start.
struct Narrator(Instant);

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let mut signals = EndSignals::install()?;
    let home = tempfile::Builder::new().prefix("ferry-demo-").tempdir();
    let home = home.map_err(site::failure)?;
    let root = DataRoot::new(home.path());
    // Either way the story is dropped, which kills its children, before the directory goes.
    tokio::select! {
        biased;
        code = signals.next() => Ok(code),
        outcome = story(&root, args.messages) => outcome.map(|()| ExitCode::SUCCESS),
    }
}

async fn story(root: &DataRoot, messages: u64) -> Result<(), Error> {
    let say = Narrator(Instant::now());
    let [port_a, port_b] = site::free_ports()?;
    let mqsc_a = format!(
        "DEFINE QLOCAL(B) USAGE(XMITQ) MAXDEPTH(5000000)\n\
         DEFINE QREMOTE(ORDERS) RNAME(ORDERS) RQMNAME(B)\n\
         DEFINE CHANNEL(A.B) CHLTYPE(SDR) CONNAME('127.0.0.1({port_b})') XMITQ(B)\n"
    );
    let mqsc_b = "DEFINE QLOCAL(ORDERS) MAXDEPTH(5000000)\nDEFINE CHANNEL(A.B) CHLTYPE(RCVR)\n";
    let mut a = Site::new(root, "A", port_a, mqsc_a)?;
    let mut b = Site::new(root, "B", port_b, mqsc_b.to_owned())?;

    print(
        "Two queue managers, one channel, one crash. Every message should arrive once, in order.\n",
    )?;
    let pid = a.start().await?;
    say.step(format_args!("A is up (process {pid}, port {port_a}):"))?;
    say.script(a.mqsc())?;

    let mut put = 0;
    for attempt in 1..=KILL_ATTEMPTS {
        put_orders(&a, put..put + messages).await?;
        let waiting = a.depth_when("B", |_| true).await?;
        say.step(format_args!(
            "Put {messages} persistent messages on A. B is down, so {waiting} wait on A's disk."
        ))?;
        let under_way = put + messages / 5;
        put += messages;

        let pid = b.start().await?;
        say.step(format_args!("B is up (process {pid}, port {port_b}):"))?;
        say.script(b.mqsc())?;
        let arrived = b.depth_when("ORDERS", |depth| depth >= under_way).await?;
        b.kill()?;
        let waiting = a.depth_when("B", |_| true).await?;
        if arrived < put && waiting > 0 {
            say.step(format_args!(
                "Killed B with SIGKILL mid-flow: it was at depth {arrived}, and A still holds {waiting}."
            ))?;
            break;
        }
        say.step("Killed B with SIGKILL, but everything had arrived already.")?;
        if attempt == KILL_ATTEMPTS {
            let cause = "the channel always finished before B could be killed";
            return Err(Error::new(Reason::UNEXPECTED_ERROR, cause)
                .with_remedy("Run the demo with more --messages."));
        }
    }

    let pid = b.start().await?;
    say.step(format_args!(
        "B is back (process {pid}). A redials by itself."
    ))?;
    a.depth_when("B", |depth| depth == 0).await?;
    say.step("A has handed everything over.")?;
    let audit = audit_orders(&b, put).await?;
    say.step("Got every message from B, and checked each:")?;
    print(format_args!("\n{audit}"))?;
    if !audit.passed() {
        return Err(Error::new(Reason::UNEXPECTED_ERROR, "the audit failed")
            .with_remedy("Report it, with this output."));
    }
    print("The audit passed: exactly once, and in order.")
}

async fn put_orders(site: &Site, numbers: Range<u64>) -> Result<(), Error> {
    let connection = site.options().connect().await?;
    let orders = connection.open("ORDERS").for_output().await?;
    let mut receipts = Vec::new();
    for number in numbers {
        let put = orders.put(Message::new(audit::body(number)));
        receipts.push(put.pipelined().await?);
    }
    for receipt in receipts {
        receipt.await?;
    }
    connection.disconnect().await
}

async fn audit_orders(site: &Site, put: u64) -> Result<Audit, Error> {
    let connection = site.options().connect().await?;
    let mut orders = connection.consume("ORDERS").await?;
    let mut audit = Audit::new(put);
    while let Some(first) = orders.next_within(Duration::ZERO).await? {
        audit.record(&first.body);
        while let Some(message) = orders.next_buffered() {
            audit.record(&message.body);
        }
        orders.commit().await?;
    }
    connection.disconnect().await?;
    Ok(audit)
}

impl Narrator {
    fn step(&self, what: impl Display) -> Result<(), Error> {
        let seconds = self.0.elapsed().as_secs_f64();
        print(format_args!("{seconds:>5.2}s  {what}"))
    }

    fn script(&self, mqsc: &str) -> Result<(), Error> {
        let mut lines = mqsc.lines();
        lines.try_for_each(|line| print(format_args!("            {line}")))
    }
}
