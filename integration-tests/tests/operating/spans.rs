use std::{net::TcpListener, thread};

use ferrymq_integration_tests::{Port, Root, block_on};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    trace::v1::Span,
};
use tokio::sync::{mpsc, oneshot};
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

const TRACEPARENT: &str = "00-11111111111111111111111111111111-2222222222222222-01";
const UNSAMPLED: &str = "00-33333333333333333333333333333333-2222222222222222-00";

struct Collector(mpsc::UnboundedSender<Span>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request
            .into_inner()
            .resource_spans
            .into_iter()
            .flat_map(|it| it.scope_spans);
        scopes
            .flat_map(|it| it.spans)
            .for_each(|span| self.0.send(span).unwrap());
        Ok(Response::new(Default::default()))
    }
}

#[test]
fn a_traceparent_survives_two_hops_and_each_step_is_a_span_of_its_trace() {
    let (port, (collected, mut spans), (_stop, stopped)) = (
        Port::claim(),
        mpsc::unbounded_channel(),
        oneshot::channel::<()>(),
    );
    let listener = TcpListener::bind(port.address()).unwrap();
    listener.set_nonblocking(true).unwrap();
    thread::spawn(move || {
        block_on(async {
            let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener).unwrap());
            let service = TraceServiceServer::new(Collector(collected));
            Server::builder()
                .serve_with_incoming_shutdown(service, incoming, async { drop(stopped.await) })
                .await
        })
    });
    let mut sites = Root::temporary().three_sites();
    for site in &mut sites {
        site.stop();
        site.launch_through(
            ["env", "FERRY_LOG=info,ferrymq::spans=debug"]
                .map(String::from)
                .into(),
        );
        site.start_with(&["--otlp", &format!("http://{}", port.address())]);
    }
    let [a, b, c] = &sites;
    let sent = [TRACEPARENT, UNSAMPLED, "nonsense"];
    for header in sent {
        a.ferry(
            "put",
            &["ORDERS@C", "--property", &format!("traceparent={header}")],
            "order\n",
        )
        .succeeds();
    }
    let got = c.described("get", &["ORDERS", "--count=3", "--wait=60"]);
    assert_eq!(
        Vec::from_iter(got.iter().map(|it| &it["properties"]["traceparent"])),
        sent
    );
    b.logged(&["send", TRACEPARENT]);

    sites.iter_mut().for_each(|site| site.stop());
    let mut spans = Vec::from_iter(std::iter::from_fn(|| spans.try_recv().ok()));
    spans.sort_by_key(|span| {
        (
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            !span.name.starts_with("put"),
        )
    });
    let names = Vec::from_iter(spans.iter().map(|span| span.name.as_str()));
    assert_eq!(
        names,
        [
            "put B",
            "send B",
            "put C",
            "send C",
            "put ORDERS",
            "get ORDERS"
        ]
    );
    assert!(
        spans
            .iter()
            .all(|span| span.trace_id == [0x11; 16] && span.parent_span_id == [0x22; 8])
    );
}
