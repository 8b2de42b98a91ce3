//! Compiles the `.proto` files with protox, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;
use tonic_prost_build::FileDescriptorSet;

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

    let mut files = protox::compile(PUBLIC.iter().chain(INTERNAL), ["."])?;
    carry_messages(&mut files).ok_or("the .proto files have no Message")?;
    tonic_prost_build::configure()
        .extern_path(".ferrymq.v1.Carried", "crate::encoding::Carried")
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
        .compile_fds(files)?;
    Ok(())
}

/// Gives the busiest uses of `Message` a type of their own, with the same encoding.
fn carry_messages(files: &mut FileDescriptorSet) -> Option<()> {
    let mut public = files
        .file
        .iter_mut()
        .filter(|file| file.package() == "ferrymq.v1");
    let home = public.find(|file| file.name().ends_with("/message.proto"))?;
    let mut carried = home
        .message_type
        .iter()
        .find(|it| it.name() == "Message")?
        .clone();
    carried.name = Some("Carried".into());
    home.message_type.push(carried);
    let carriers = public.flat_map(|file| &mut file.message_type);
    for carrier in carriers.filter(|it| ["Put", "Got", "Delivery"].contains(&it.name())) {
        let field = carrier
            .field
            .iter_mut()
            .find(|field| field.name() == "message")?;
        field.type_name = Some(".ferrymq.v1.Carried".into());
    }
    Some(())
}
