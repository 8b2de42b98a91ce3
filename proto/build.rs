//! Compiles the `.proto` files with protox, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const PUBLIC: &[&str] = &["ferrymq/v1/client.proto", "ferrymq/v1/admin.proto"];
const INTERNAL: &[&str] = &[
    "ferrymq/channel/v1/channel.proto",
    "ferrymq/cluster/v1/cluster.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=ferrymq");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let reflected = protox::compile(PUBLIC, ["."])?;
    fs::write(out_dir.join("public.bin"), reflected.encode_to_vec())?;

    tonic_prost_build::configure()
        .bytes(".ferrymq.v1.Message.body")
        .bytes(".ferrymq.channel")
        .bytes(".ferrymq.cluster")
        .type_attribute(".ferrymq.cluster.v1.Epoch", "#[derive(PartialOrd, Ord)]")
        .type_attribute(".ferrymq.cluster.v1.Subject", "#[derive(PartialOrd, Ord)]")
        .btree_map(".")
        // These are rare, and would make every value of their parent large.
        .boxed(".ferrymq.v1.Descriptor.dead_letter")
        .boxed(".ferrymq.v1.Target.overrides")
        .boxed(".ferrymq.v1.Reply.warning")
        .boxed(".ferrymq.v1.Delivery.warning")
        .boxed(".ferrymq.v1.Put.once")
        .boxed(".ferrymq.v1.PutDone.resolved")
        .compile_fds(protox::compile(PUBLIC.iter().chain(INTERNAL), ["."])?)?;
    Ok(())
}
