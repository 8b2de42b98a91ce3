//! Who may make each call. The table must name every method that the server reflects.

use std::collections::BTreeSet;

use ferrymq_integration_tests::block_on;
use ferrymq_proto::{Channel, Error, FILE_DESCRIPTOR_SET, Reason, v1, v1::ObjectType};
use prost::{
    Message,
    bytes::{Buf, BufMut},
    encoding::{DecodeContext, WireType},
};

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// Being let in, even anonymously.
    Admission,
    /// A password or a certificate, and CONNECT.
    Identity,
    /// On the object X of this type.
    Right(&'static str, &'static str),
    Administrator,
    LocalOwner,
}

use Needs::*;

/// Each request names nothing that exists, so only a refusal differs from its usual failure.
#[rustfmt::skip]
fn table() -> Vec<(&'static str, Vec<u8>, Needs)> {
    let named = || v1::StartChannelRequest { name: "X".into() }.encode_to_vec();
    let typed = |object_type: ObjectType| v1::ListObjectsRequest { r#type: object_type.into(), name: "X".into() }.encode_to_vec();
    let bare = Vec::new;
    let (queue, own) = (|right| Right("QUEUE", right), |right| Right("QMGR", right));
    vec![
        ("Messaging/Session", bare(), Admission),
        ("grpc.health.v1.Health/Check", bare(), Admission),
        ("grpc.health.v1.Health/Watch", bare(), Admission),
        ("grpc.reflection.v1.ServerReflection/ServerReflectionInfo", bare(), Admission),
        ("grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", bare(), Admission),
        ("Admin/DefineObject", typed(ObjectType::Namelist), Right("NAMELIST", "CRT")),
        ("Admin/DefineObject", typed(ObjectType::Authinfo), Administrator),
        ("Admin/DefineObject", typed(ObjectType::Process), Administrator),
        ("Admin/DefineObject", typed(ObjectType::Service), Administrator),
        ("Admin/AlterObject", typed(ObjectType::Qlocal), queue("CHG")),
        ("Admin/AlterObject", typed(ObjectType::Qmgr), own("CHG")),
        ("Admin/AlterObject", typed(ObjectType::Process), Administrator),
        ("Admin/AlterObject", typed(ObjectType::Service), Administrator),
        ("Admin/DeleteObject", typed(ObjectType::Qalias), queue("DLT")),
        ("Admin/ListObjects", typed(ObjectType::Queue), queue("DSP")),
        ("Admin/ListObjects", typed(ObjectType::Qmgr), own("DSP")),
        ("Admin/ListAttributes", bare(), Identity),
        ("Admin/ClearQueue", named(), queue("CLR")),
        ("Admin/ResetQueueStatistics", named(), queue("CHG")),
        ("Admin/ListQueueStatus", named(), queue("DSP")),
        ("Admin/StartChannel", named(), Right("CHANNEL", "CTRL")),
        ("Admin/StopChannel", named(), Right("CHANNEL", "CTRL")),
        ("Admin/PingChannel", named(), Right("CHANNEL", "CTRL")),
        ("Admin/ResetChannel", named(), Right("CHANNEL", "CTRLX")),
        ("Admin/ResolveChannel", named(), Right("CHANNEL", "CTRLX")),
        ("Admin/ListChannelStatus", named(), Right("CHANNEL", "DSP")),
        ("Admin/ListInDoubt", named(), Administrator),
        ("Admin/TraceRoute", bare(), own("CTRL")),
        ("Admin/InvitePartner", bare(), Administrator),
        ("Admin/JoinPartner", bare(), Administrator),
        ("Admin/RevokePartner", named(), Administrator),
        ("Admin/ListPartners", bare(), own("DSP")),
        ("Admin/SuspendQueueManager", named(), own("CTRL")),
        ("Admin/ResumeQueueManager", named(), own("CTRL")),
        ("Admin/RefreshCluster", named(), own("CTRL")),
        ("Admin/ResetCluster", named(), Administrator),
        ("Admin/ListClusters", bare(), own("DSP")),
        ("Admin/ListClusterMembers", bare(), own("DSP")),
        ("Admin/ListClusterQueues", named(), queue("DSP")),
        ("Admin/StartListener", named(), Right("LISTENER", "CTRL")),
        ("Admin/StopListener", named(), Right("LISTENER", "CTRL")),
        ("Admin/ListListenerStatus", named(), Right("LISTENER", "DSP")),
        ("Admin/StartService", named(), Right("SERVICE", "CTRL")),
        ("Admin/StopService", named(), Right("SERVICE", "CTRL")),
        ("Admin/ListServiceStatus", named(), Right("SERVICE", "DSP")),
        ("Admin/ListConnections", bare(), own("DSP")),
        ("Admin/StopConnection", v1::StopConnectionRequest { id: u64::MAX }.encode_to_vec(), own("CTRL")),
        ("Admin/SetChannelRule", bare(), Administrator),
        ("Admin/ListChannelRules", bare(), own("DSP")),
        ("Admin/CheckChannelRules", bare(), own("DSP")),
        ("Admin/SetAuthority", bare(), Administrator),
        ("Admin/DeleteAuthority", bare(), Administrator),
        ("Admin/ListAuthorities", bare(), own("DSP")),
        ("Admin/CheckAuthority", bare(), own("DSP")),
        ("Admin/SetUser", named(), Administrator),
        ("Admin/DeleteUser", named(), Administrator),
        ("Admin/ListUsers", bare(), Administrator),
        ("Admin/ReloadCertificates", bare(), own("CHG")),
        ("Admin/GetQueueManagerStatus", bare(), Identity),
        ("Admin/CreateSnapshot", bare(), LocalOwner),
        ("Admin/StopQueueManager", bare(), Administrator),
    ]
}

#[test]
fn the_table_has_every_method() {
    let files = prost_types::FileDescriptorSet::decode(FILE_DESCRIPTOR_SET)
        .unwrap()
        .file;
    let services = files.iter().flat_map(|file| &file.service);
    let offered = services.flat_map(|service| {
        service
            .method
            .iter()
            .map(|method| format!("{}/{}", service.name(), method.name()))
    });
    let listed = table().into_iter().map(|(method, ..)| method.to_owned());
    assert_eq!(
        BTreeSet::from_iter(listed.filter(|method| !method.starts_with("grpc."))),
        BTreeSet::from_iter(offered)
    );
}

#[test]
fn each_call_is_for_those_whom_the_table_names() {
    let a = site();
    for (name, groups) in [
        ("outsider", "none"),
        ("plain", "all"),
        ("clerk", "all"),
        ("almost", "all"),
        ("root", "mqm"),
    ] {
        add_user(&a, name, groups);
    }
    a.mqsc("DEFINE CHANNEL(OPEN) CHLTYPE(SVRCONN) MCAUSER('almost') ALLOWANON(YES)\nSET CHLAUTH(APP) TYPE(BLOCKUSER) USERLIST('nobody')");
    for object_type in [
        "AUTHINFO", "CHANNEL", "LISTENER", "NAMELIST", "PROCESS", "QMGR", "QUEUE", "SERVICE",
    ] {
        a.mqsc(&format!(
            "SET AUTHREC PROFILE('**') OBJTYPE({object_type}) PRINCIPAL('almost') AUTHADD(ALL, CRT)"
        ));
    }
    block_on(async {
        let user = |name| network_options(&a, "APP").password(name, PASSWORD);
        let mut callers = Vec::new();
        for options in [
            network_options(&a, "APP"),
            network_options(&a, "APP").password("root", "guess"),
            user("outsider"),
            network_options(&a, "OPEN"),
            user("plain"),
            user("clerk"),
            user("almost"),
            user("root"),
        ] {
            callers.push((options.channel().await.unwrap(), options));
        }
        let [
            stranger,
            guesser,
            outsider,
            anonymous,
            plain,
            clerk,
            almost,
            root,
        ] = &callers[..]
        else {
            unreachable!()
        };
        for (method, request, needs) in table() {
            let may = async |(channel, options): &(Channel, ferrymq_client::ConnectOptions)| {
                match method {
                    "Messaging/Session" => options.connect().await.err(),
                    _ => call(channel.clone(), method, &request).await.err(),
                }
                .is_none_or(|error| error.reason() != Reason::NOT_AUTHORIZED)
            };
            for nobody in [stranger, guesser, outsider] {
                assert!(!may(nobody).await, "{method}");
            }
            assert_eq!(may(anonymous).await, needs == Admission, "{method}");
            assert_eq!(
                may(plain).await,
                matches!(needs, Admission | Identity),
                "{method}"
            );
            assert_eq!(
                may(almost).await,
                !matches!(needs, Administrator | LocalOwner),
                "{method}"
            );
            if let Right(object_type, right) = needs {
                let set =
                    format!("SET AUTHREC PROFILE(X) OBJTYPE({object_type}) PRINCIPAL('clerk')");
                a.mqsc(&format!("{set} AUTHADD(ALL, CRT)\n{set} AUTHRMV({right})"));
                assert!(!may(clerk).await, "{method}");
                a.mqsc(&format!("{set} AUTHRMV(ALL, CRT) AUTHADD({right})"));
                assert!(may(clerk).await, "{method}");
            }
            assert_eq!(may(root).await, needs != LocalOwner, "{method}");
        }
    });
}

/// Up to its first answer.
async fn call(channel: Channel, method: &str, request: &[u8]) -> Result<(), Error> {
    let package = if method.starts_with("grpc.") {
        ""
    } else {
        "ferrymq.v1."
    };
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    let (request, path) = (
        tonic::Request::new(Encoded(request.to_vec())),
        format!("/{package}{method}"),
    );
    let answer = async {
        let codec = tonic_prost::ProstCodec::<Encoded, ()>::default();
        client
            .server_streaming(request, path.parse().unwrap(), codec)
            .await?
            .into_inner()
            .message()
            .await
    };
    answer.await.map(drop).map_err(|status| {
        let error = Error::from_status(&status);
        let is_ours = method.starts_with("grpc.") || error.reason() != Reason::CONNECTION_BROKEN;
        assert!(
            is_ours && status.code() != tonic::Code::Unimplemented,
            "{method}: {status}"
        );
        error
    })
}

struct Encoded(Vec<u8>);

impl Message for Encoded {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.0);
    }

    fn merge_field(
        &mut self,
        _: u32,
        _: WireType,
        _: &mut impl Buf,
        _: DecodeContext,
    ) -> Result<(), prost::DecodeError> {
        unreachable!("it is only sent")
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
