//! What each administrative call demands of its caller, and what is logged of it.
//!
//! Only [`Guarded`] is served, and it implements the service from this one table. So a new call does
//! not compile until it has a line here.

use ferrymq_engine::{Demand, Engine};
use ferrymq_proto::{
    Error, Reason, log_ids,
    v1::{self, ObjectType, admin_server::Admin},
};
use ferrymq_security::{Rights, Standing};
use tonic::{Request, Response, Status};

use super::{AdminService, audit, gate::Admitted};
use crate::runner::EngineHandle;

pub struct Guarded {
    pub engine: EngineHandle,
    pub inner: AdminService,
}

/// Whether the caller may display an object.
type Sees<'a> = &'a dyn Fn(ObjectType, &str) -> bool;

enum Effect<Question, Answer> {
    Reads,
    /// It leaves out of the answer what the caller may not display.
    Lists(fn(&mut Answer, Sees<'_>)),
    /// It says what was done, for the log.
    Changes(fn(&Question) -> String),
}

use Effect::{Changes, Lists, Reads};
use ObjectType::{Channel, Listener, Queue, Service};

macro_rules! guarded {
    ($($method:ident($question:ident) -> $answer:ident: $demand:expr, $effect:expr;)*) => {
        #[tonic::async_trait]
        impl Admin for Guarded {
            $(async fn $method(&self, request: Request<v1::$question>) -> Result<Response<v1::$answer>, Status> {
                let effect: Effect<v1::$question, v1::$answer> = $effect;
                self.guard(request, $demand, effect, |request| self.inner.$method(request)).await
            })*
        }
    };
}

guarded! {
    define_object(DefineObjectRequest) -> DefineObjectResponse: |it| Demand::Define(it.clone()), Changes(audit::define);
    alter_object(AlterObjectRequest) -> AlterObjectResponse: |it| Demand::Alter(it.clone()), Changes(audit::alter);
    delete_object(DeleteObjectRequest) -> DeleteObjectResponse: |it| on(Rights::DLT, it.r#type(), &it.name), Changes(audit::delete);
    list_objects(ListObjectsRequest) -> ListObjectsResponse: |it| listing(it.r#type(), &it.name),
        Lists(|it, sees| it.objects.retain(|one| sees(one.r#type(), &one.name)));
    list_attributes(ListAttributesRequest) -> ListAttributesResponse: |_| Demand::Nothing, Reads;

    clear_queue(ClearQueueRequest) -> ClearQueueResponse: |it| on(Rights::CLR, Queue, &it.name),
        Changes(|it| format!("CLEAR QLOCAL({})", it.name));
    reset_queue_statistics(ResetQueueStatisticsRequest) -> ResetQueueStatisticsResponse: |it| on(Rights::CHG, Queue, &it.name), Reads;
    list_queue_status(ListQueueStatusRequest) -> ListQueueStatusResponse: |it| listing(Queue, &it.name),
        Lists(|it, sees| it.queues.retain(|one| sees(Queue, &one.name)));

    start_channel(StartChannelRequest) -> StartChannelResponse: |it| on(Rights::CTRL, Channel, &it.name),
        Changes(|it| format!("START CHANNEL({})", it.name));
    stop_channel(StopChannelRequest) -> StopChannelResponse: |it| on(Rights::CTRL, Channel, &it.name),
        Changes(|it| format!("STOP CHANNEL({})", it.name));
    reset_channel(ResetChannelRequest) -> ResetChannelResponse: |it| on(Rights::CTRLX, Channel, &it.name),
        Changes(|it| format!("RESET CHANNEL({}) SEQNUM({})", it.name, it.sequence_number));
    resolve_channel(ResolveChannelRequest) -> ResolveChannelResponse: |it| on(Rights::CTRLX, Channel, &it.name), Changes(audit::resolve);
    list_in_doubt(ListInDoubtRequest) -> ListInDoubtResponse: |_| Demand::Administrator("read messages in doubt"), Reads;
    list_channel_status(ListChannelStatusRequest) -> ListChannelStatusResponse: |it| listing(Channel, &it.name),
        Lists(|it, sees| it.channels.retain(|one| sees(Channel, &one.name)));
    ping_channel(PingChannelRequest) -> PingChannelResponse: |it| on(Rights::CTRL, Channel, &it.name), Reads;
    trace_route(TraceRouteRequest) -> TraceRouteResponse: |_| own(Rights::CTRL), Reads;

    invite_partner(InvitePartnerRequest) -> InvitePartnerResponse: |_| Demand::Administrator("pair"),
        Changes(|it| format!("pair invite {} {}", it.name, it.cluster));
    join_partner(JoinPartnerRequest) -> JoinPartnerResponse: |_| Demand::Administrator("pair"), Changes(|_| "pair join".into());
    list_partners(ListPartnersRequest) -> ListPartnersResponse: |_| own(Rights::DSP), Reads;
    revoke_partner(RevokePartnerRequest) -> RevokePartnerResponse: |_| Demand::Administrator("revoke a pairing"),
        Changes(|it| format!("pair revoke {}", it.name));

    suspend_queue_manager(SuspendQueueManagerRequest) -> SuspendQueueManagerResponse: |_| own(Rights::CTRL),
        Changes(|it| format!("SUSPEND QMGR from {}{}", it.cluster, it.namelist));
    resume_queue_manager(ResumeQueueManagerRequest) -> ResumeQueueManagerResponse: |_| own(Rights::CTRL),
        Changes(|it| format!("RESUME QMGR in {}{}", it.cluster, it.namelist));
    refresh_cluster(RefreshClusterRequest) -> RefreshClusterResponse: |_| own(Rights::CTRL),
        Changes(|it| format!("REFRESH CLUSTER({})", it.cluster));
    reset_cluster(ResetClusterRequest) -> ResetClusterResponse: |_| Demand::Administrator("remove a cluster's member"),
        Changes(|it| format!("RESET CLUSTER({}) of {}{}", it.cluster, it.name, it.qmid));
    list_clusters(ListClustersRequest) -> ListClustersResponse: |_| own(Rights::DSP), Reads;
    list_cluster_members(ListClusterMembersRequest) -> ListClusterMembersResponse: |_| own(Rights::DSP), Reads;
    list_cluster_queues(ListClusterQueuesRequest) -> ListClusterQueuesResponse: |it| listing(Queue, &it.name),
        Lists(|it, sees| it.queues.retain(|one| sees(Queue, &one.name)));

    start_listener(StartListenerRequest) -> StartListenerResponse: |it| on(Rights::CTRL, Listener, &it.name),
        Changes(|it| format!("START LISTENER({})", it.name));
    stop_listener(StopListenerRequest) -> StopListenerResponse: |it| on(Rights::CTRL, Listener, &it.name),
        Changes(|it| format!("STOP LISTENER({})", it.name));
    list_listener_status(ListListenerStatusRequest) -> ListListenerStatusResponse: |it| listing(Listener, &it.name),
        Lists(|it, sees| it.listeners.retain(|one| sees(Listener, &one.name)));

    start_service(StartServiceRequest) -> StartServiceResponse: |it| on(Rights::CTRL, Service, &it.name),
        Changes(|it| format!("START SERVICE({})", it.name));
    stop_service(StopServiceRequest) -> StopServiceResponse: |it| on(Rights::CTRL, Service, &it.name),
        Changes(|it| format!("STOP SERVICE({})", it.name));
    list_service_status(ListServiceStatusRequest) -> ListServiceStatusResponse: |it| listing(Service, &it.name),
        Lists(|it, sees| it.services.retain(|one| sees(Service, &one.name)));

    list_connections(ListConnectionsRequest) -> ListConnectionsResponse: |_| own(Rights::DSP), Reads;
    stop_connection(StopConnectionRequest) -> StopConnectionResponse: |_| own(Rights::CTRL),
        Changes(|it| format!("STOP CONN({:016X})", it.id));

    set_channel_rule(SetChannelRuleRequest) -> SetChannelRuleResponse: |_| Demand::Administrator("set channel rules"), Changes(audit::set_rule);
    list_channel_rules(ListChannelRulesRequest) -> ListChannelRulesResponse: |_| own(Rights::DSP), Reads;
    check_channel_rules(CheckChannelRulesRequest) -> CheckChannelRulesResponse: |_| own(Rights::DSP), Reads;
    set_authority(SetAuthorityRequest) -> SetAuthorityResponse: |_| Demand::Administrator("grant rights"), Changes(audit::set_authority);
    delete_authority(DeleteAuthorityRequest) -> DeleteAuthorityResponse: |_| Demand::Administrator("delete rights"), Changes(audit::delete_authority);
    list_authorities(ListAuthoritiesRequest) -> ListAuthoritiesResponse: |_| own(Rights::DSP), Reads;
    check_authority(CheckAuthorityRequest) -> CheckAuthorityResponse: |_| own(Rights::DSP), Reads;
    set_user(SetUserRequest) -> SetUserResponse: |_| Demand::Administrator("change users"), Changes(audit::set_user);
    delete_user(DeleteUserRequest) -> DeleteUserResponse: |_| Demand::Administrator("change users"),
        Changes(|it| format!("user remove {}", it.name));
    list_users(ListUsersRequest) -> ListUsersResponse: |_| Demand::Administrator("list users"), Reads;
    reload_certificates(ReloadCertificatesRequest) -> ReloadCertificatesResponse: |_| own(Rights::CHG),
        Changes(|_| "REFRESH SECURITY TYPE(SSL)".into());

    get_queue_manager_status(GetQueueManagerStatusRequest) -> GetQueueManagerStatusResponse: |_| Demand::Nothing,
        Lists(|it, sees| it.routes.retain(|one| sees(Queue, &one.transmission_queue)));
    create_snapshot(CreateSnapshotRequest) -> CreateSnapshotResponse: |_| Demand::Administrator("make a backup"), Changes(|_| "backup".into());
    stop_queue_manager(StopQueueManagerRequest) -> StopQueueManagerResponse: |_| Demand::Administrator("stop the queue manager"),
        Changes(|_| "stop".into());
}

fn on(rights: Rights, object_type: ObjectType, name: &str) -> Demand {
    Demand::Right(rights, object_type, name.to_owned())
}

fn own(rights: Rights) -> Demand {
    on(rights, ObjectType::Qmgr, "")
}

/// Asking for one object is refused, where a generic name only leaves it out.
fn listing(object_type: ObjectType, name: &str) -> Demand {
    match object_type {
        ObjectType::Qmgr => own(Rights::DSP),
        _ if name.is_empty() || name.ends_with('*') => Demand::Nothing,
        _ => on(Rights::DSP, object_type, name),
    }
}

impl Guarded {
    async fn guard<
        Question,
        Answer: Send + 'static,
        Call: Future<Output = Result<Response<Answer>, Status>>,
    >(
        &self,
        request: Request<Question>,
        demand: fn(&Question) -> Demand,
        effect: Effect<Question, Answer>,
        call: impl FnOnce(Request<Question>) -> Call,
    ) -> Result<Response<Answer>, Status> {
        let unknown =
            || Error::new(Reason::NOT_AUTHORIZED, "the caller is not identified").to_status();
        let Admitted {
            principal,
            proven_name,
            address,
        } = request.extensions().get().cloned().ok_or_else(unknown)?;
        let is_owner = principal.standing() == Standing::Owner;
        if !is_owner {
            let (principal, demand) = (principal.clone(), demand(request.get_ref()));
            self.ask(move |engine| engine.authorize(&principal, &demand))
                .await?;
        }
        match effect {
            Changes(describe) => {
                let command = describe(request.get_ref());
                let answer = call(request).await?;
                let from = address.map_or("local".to_owned(), |it| it.to_string());
                let acting_as = Some(principal.name()).filter(|name| *name != proven_name);
                tracing::info!(
                    id = log_ids::ADMINISTERED,
                    user = proven_name,
                    acting_as,
                    from,
                    command,
                    "changed"
                );
                Ok(answer)
            }
            Lists(narrow) if !is_owner => {
                let mut answer = call(request).await?;
                self.ask(move |engine| {
                    narrow(answer.get_mut(), &|object_type, name| {
                        engine.may_display(&principal, object_type, name)
                    });
                    Ok(answer)
                })
                .await
            }
            _ => call(request).await,
        }
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Status> {
        self.engine
            .read(question)
            .await
            .flatten()
            .map_err(|error| error.to_status())
    }
}
