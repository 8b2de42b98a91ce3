//! The admin service: each call goes to the engine, or to whatever else owns its state.

use std::{sync::Arc, time::Duration};

use ferrymq_engine::{Engine, QueueReport};
use ferrymq_proto::{
    ChannelName, Error, Timestamp, log_ids,
    v1::{self, ObjectType, admin_server::Admin},
};
use tokio::{sync::watch, time::Instant};
use tonic::{Request, Response, Status};

use super::{dialling::Dialling, passwords, recovery};
use crate::{
    backup::Home, certificates::Certificates, network::Listeners, programs::Programs,
    runner::EngineHandle,
};

/// STOP CHANNEL waits this long for the agent, so that a script's next command finds it stopped.
const CHANNEL_STOP_TIME: Duration = Duration::from_secs(15);
const INDEXING_TIME: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);

pub struct AdminService {
    engine: EngineHandle,
    dialling: Dialling,
    listeners: Arc<Listeners>,
    programs: Arc<Programs>,
    end: watch::Sender<Option<Ending>>,
    started: Timestamp,
    home: Home,
}

/// How an administrator asked the queue manager to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Quiesced,
    Immediate,
}

type Answer<T> = Result<Response<T>, Status>;

impl AdminService {
    pub fn new(
        engine: EngineHandle,
        listeners: Arc<Listeners>,
        programs: Arc<Programs>,
        end: watch::Sender<Option<Ending>>,
        started: Timestamp,
        home: Home,
    ) -> Self {
        Self {
            dialling: Dialling {
                engine: engine.clone(),
                site: listeners.certificates().site(),
            },
            engine,
            listeners,
            programs,
            end,
            started,
            home,
        }
    }

    pub(super) fn certificates(&self) -> Arc<Certificates> {
        self.listeners.certificates()
    }

    /// Makes a change to an object, which may be one that SSLCRLNL leads to.
    async fn change_object<T: Send + 'static>(
        &self,
        object_type: ObjectType,
        change: impl FnOnce(&mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let changed = self.engine.change(change).await?;
        if matches!(
            object_type,
            ObjectType::Qmgr | ObjectType::Namelist | ObjectType::Authinfo
        ) {
            self.certificates().follow_definitions(&self.engine).await;
        }
        Ok(changed)
    }

    /// Completes each report with its oldest message's age, unless the store is too slow to say.
    async fn with_ages(&self, reports: Vec<QueueReport>) -> Vec<v1::QueueStatus> {
        let loads = reports
            .iter()
            .flat_map(|report| report.oldest_stored.iter().cloned())
            .collect();
        let mut peeked = self.engine.peek(loads).await.map(Vec::into_iter);
        let now = Timestamp::now();
        let complete = |report: QueueReport| {
            let oldest = match (&mut peeked, report.oldest_stored.len()) {
                (Some(peeked), count) => peeked
                    .take(count)
                    .flatten()
                    .map(|one| one.entry.arrived)
                    .chain(report.oldest_known)
                    .min(),
                (None, 0) => report.oldest_known,
                (None, _) => None,
            };
            let oldest_age_ms = oldest.map(|arrived| now.since(arrived).as_millis() as u64);
            v1::QueueStatus {
                oldest_age_ms,
                ..report.status
            }
        };
        reports.into_iter().map(complete).collect()
    }

    /// Gives an index that status has just asked for a moment to be built.
    async fn queue_reports(&self, pattern: String) -> Result<Vec<QueueReport>, Error> {
        let give_up = Instant::now() + INDEXING_TIME;
        loop {
            let pattern = pattern.clone();
            let reports = self
                .engine
                .read(move |engine| engine.queue_reports(&pattern))
                .await?;
            if Instant::now() >= give_up || !reports.iter().any(|report| report.indexing) {
                return Ok(reports);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn stop_channel_and_wait(&self, request: v1::StopChannelRequest) -> Result<(), Error> {
        let channel: ChannelName = request.name.parse()?;
        self.engine
            .change(move |engine| engine.stop_channel(&request))
            .await?;
        let give_up = Instant::now() + CHANNEL_STOP_TIME;
        while Instant::now() < give_up {
            let channel = channel.clone();
            if !self
                .engine
                .read(move |engine| engine.is_channel_stopping(&channel))
                .await?
            {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn queue_manager_status(&self) -> Result<v1::GetQueueManagerStatusResponse, Error> {
        let (mut status, reports) = self
            .engine
            .read(|engine| engine.queue_manager_status())
            .await?;
        for (route, queue) in status.routes.iter_mut().zip(self.with_ages(reports).await) {
            route.oldest_age_ms = queue.oldest_age_ms;
        }
        Ok(v1::GetQueueManagerStatusResponse {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            process_id: std::process::id(),
            start_time_us: self.started.as_micros(),
            services_disabled: !self.listeners.enabled(),
            store: Some(self.engine.store_status().await?),
            certificates: self.certificates().expiries(),
            ..status
        })
    }
}

#[tonic::async_trait]
impl Admin for AdminService {
    async fn define_object(
        &self,
        request: Request<v1::DefineObjectRequest>,
    ) -> Answer<v1::DefineObjectResponse> {
        let object = self
            .change_object(request.get_ref().r#type(), move |engine| {
                engine.define_object(request.get_ref())
            })
            .await;
        answer(object.map(|object| v1::DefineObjectResponse {
            object: Some(object),
        }))
    }

    async fn alter_object(
        &self,
        request: Request<v1::AlterObjectRequest>,
    ) -> Answer<v1::AlterObjectResponse> {
        let object = self
            .change_object(request.get_ref().r#type(), move |engine| {
                engine.alter_object(request.get_ref())
            })
            .await;
        answer(object.map(|object| v1::AlterObjectResponse {
            object: Some(object),
        }))
    }

    async fn delete_object(
        &self,
        request: Request<v1::DeleteObjectRequest>,
    ) -> Answer<v1::DeleteObjectResponse> {
        let request = request.into_inner();
        if request.r#type() == ObjectType::Listener {
            answer(self.listeners.check_not_running(&request.name).await)?;
        } else if request.r#type() == ObjectType::Service {
            answer(self.programs.check_not_running(&request.name))?;
        }
        let deleted = self
            .change_object(request.r#type(), move |engine| {
                engine.delete_object(&request)
            })
            .await;
        answer(deleted.map(|()| v1::DeleteObjectResponse {}))
    }

    async fn list_objects(
        &self,
        request: Request<v1::ListObjectsRequest>,
    ) -> Answer<v1::ListObjectsResponse> {
        let objects = self
            .engine
            .read(move |engine| engine.list_objects(request.get_ref()))
            .await;
        answer(
            objects
                .flatten()
                .map(|objects| v1::ListObjectsResponse { objects }),
        )
    }

    async fn list_attributes(
        &self,
        request: Request<v1::ListAttributesRequest>,
    ) -> Answer<v1::ListAttributesResponse> {
        let attributes = ferrymq_objects::attribute_infos(request.get_ref().r#type());
        answer(Ok(v1::ListAttributesResponse { attributes }))
    }

    async fn clear_queue(
        &self,
        request: Request<v1::ClearQueueRequest>,
    ) -> Answer<v1::ClearQueueResponse> {
        let cleared = self
            .engine
            .change(move |engine| engine.clear_queue(request.get_ref()))
            .await;
        answer(cleared.map(|()| v1::ClearQueueResponse {}))
    }

    async fn reset_queue_statistics(
        &self,
        request: Request<v1::ResetQueueStatisticsRequest>,
    ) -> Answer<v1::ResetQueueStatisticsResponse> {
        answer(
            self.engine
                .change(move |engine| engine.reset_queue_statistics(&request.get_ref().name))
                .await,
        )
    }

    async fn list_queue_status(
        &self,
        request: Request<v1::ListQueueStatusRequest>,
    ) -> Answer<v1::ListQueueStatusResponse> {
        let reports = self.queue_reports(request.into_inner().name).await;
        let queues = self.with_ages(answer(reports)?.into_inner()).await;
        answer(Ok(v1::ListQueueStatusResponse { queues }))
    }

    async fn start_channel(
        &self,
        request: Request<v1::StartChannelRequest>,
    ) -> Answer<v1::StartChannelResponse> {
        answer(
            self.engine
                .change(move |engine| engine.start_channel(request.get_ref()))
                .await,
        )
    }

    async fn stop_channel(
        &self,
        request: Request<v1::StopChannelRequest>,
    ) -> Answer<v1::StopChannelResponse> {
        answer(
            self.stop_channel_and_wait(request.into_inner())
                .await
                .map(|()| v1::StopChannelResponse {}),
        )
    }

    async fn reset_channel(
        &self,
        request: Request<v1::ResetChannelRequest>,
    ) -> Answer<v1::ResetChannelResponse> {
        let reset = self
            .engine
            .change(move |engine| engine.reset_channel(request.get_ref()))
            .await;
        answer(reset.map(|()| v1::ResetChannelResponse {}))
    }

    async fn resolve_channel(
        &self,
        request: Request<v1::ResolveChannelRequest>,
    ) -> Answer<v1::ResolveChannelResponse> {
        answer(
            self.engine
                .change(move |engine| engine.resolve_channel(request.get_ref()))
                .await,
        )
    }

    async fn list_in_doubt(
        &self,
        request: Request<v1::ListInDoubtRequest>,
    ) -> Answer<v1::ListInDoubtResponse> {
        answer(recovery::list_in_doubt(&self.engine, request.into_inner()).await)
    }

    async fn list_channel_status(
        &self,
        request: Request<v1::ListChannelStatusRequest>,
    ) -> Answer<v1::ListChannelStatusResponse> {
        let channels = self
            .engine
            .read(move |engine| engine.channel_statuses(request.get_ref()))
            .await;
        answer(channels.map(|channels| v1::ListChannelStatusResponse { channels }))
    }

    async fn ping_channel(
        &self,
        request: Request<v1::PingChannelRequest>,
    ) -> Answer<v1::PingChannelResponse> {
        answer(self.dialling.ping(request.into_inner()).await)
    }

    async fn trace_route(
        &self,
        request: Request<v1::TraceRouteRequest>,
    ) -> Answer<v1::TraceRouteResponse> {
        answer(self.dialling.trace(request.into_inner()).await)
    }

    async fn invite_partner(
        &self,
        request: Request<v1::InvitePartnerRequest>,
    ) -> Answer<v1::InvitePartnerResponse> {
        answer(self.dialling.invite(request.into_inner()).await)
    }

    async fn join_partner(
        &self,
        request: Request<v1::JoinPartnerRequest>,
    ) -> Answer<v1::JoinPartnerResponse> {
        answer(self.dialling.join(request.into_inner()).await)
    }

    async fn list_partners(
        &self,
        request: Request<v1::ListPartnersRequest>,
    ) -> Answer<v1::ListPartnersResponse> {
        let partners = self
            .engine
            .read(move |engine| engine.list_partners(&request.get_ref().name))
            .await;
        answer(partners.map(|partners| v1::ListPartnersResponse { partners }))
    }

    async fn revoke_partner(
        &self,
        request: Request<v1::RevokePartnerRequest>,
    ) -> Answer<v1::RevokePartnerResponse> {
        answer(
            self.engine
                .change(move |engine| engine.revoke_partner(&request.get_ref().name.parse()?))
                .await,
        )
    }

    async fn suspend_queue_manager(
        &self,
        request: Request<v1::SuspendQueueManagerRequest>,
    ) -> Answer<v1::SuspendQueueManagerResponse> {
        let done = self
            .engine
            .change(move |engine| engine.suspend(request.get_ref()))
            .await;
        answer(done.map(|()| v1::SuspendQueueManagerResponse {}))
    }

    async fn resume_queue_manager(
        &self,
        request: Request<v1::ResumeQueueManagerRequest>,
    ) -> Answer<v1::ResumeQueueManagerResponse> {
        let done = self
            .engine
            .change(move |engine| engine.resume(request.get_ref()))
            .await;
        answer(done.map(|()| v1::ResumeQueueManagerResponse {}))
    }

    async fn refresh_cluster(
        &self,
        request: Request<v1::RefreshClusterRequest>,
    ) -> Answer<v1::RefreshClusterResponse> {
        let done = self
            .engine
            .change(move |engine| engine.refresh_cluster(request.get_ref()))
            .await;
        answer(done.map(|()| v1::RefreshClusterResponse {}))
    }

    async fn reset_cluster(
        &self,
        request: Request<v1::ResetClusterRequest>,
    ) -> Answer<v1::ResetClusterResponse> {
        let done = self
            .engine
            .change(move |engine| engine.reset_cluster(request.get_ref()))
            .await;
        answer(done.map(|()| v1::ResetClusterResponse {}))
    }

    async fn list_clusters(
        &self,
        request: Request<v1::ListClustersRequest>,
    ) -> Answer<v1::ListClustersResponse> {
        let clusters = self
            .engine
            .read(move |engine| engine.list_clusters(&request.get_ref().name))
            .await;
        answer(clusters.map(|clusters| v1::ListClustersResponse { clusters }))
    }

    async fn list_cluster_members(
        &self,
        request: Request<v1::ListClusterMembersRequest>,
    ) -> Answer<v1::ListClusterMembersResponse> {
        let members = self
            .engine
            .read(move |engine| engine.list_cluster_members(&request.get_ref().name))
            .await;
        answer(members.map(|members| v1::ListClusterMembersResponse { members }))
    }

    async fn list_cluster_queues(
        &self,
        request: Request<v1::ListClusterQueuesRequest>,
    ) -> Answer<v1::ListClusterQueuesResponse> {
        let queues = self
            .engine
            .read(move |engine| engine.list_cluster_queues(&request.get_ref().name))
            .await;
        answer(queues.map(|queues| v1::ListClusterQueuesResponse { queues }))
    }

    async fn start_listener(
        &self,
        request: Request<v1::StartListenerRequest>,
    ) -> Answer<v1::StartListenerResponse> {
        let started = self.listeners.start(request.into_inner().name).await;
        answer(started.map(|()| v1::StartListenerResponse {
            services_disabled: !self.listeners.enabled(),
        }))
    }

    async fn stop_listener(
        &self,
        request: Request<v1::StopListenerRequest>,
    ) -> Answer<v1::StopListenerResponse> {
        answer(
            self.listeners
                .stop(request.into_inner().name)
                .await
                .map(|()| v1::StopListenerResponse {}),
        )
    }

    async fn list_listener_status(
        &self,
        request: Request<v1::ListListenerStatusRequest>,
    ) -> Answer<v1::ListListenerStatusResponse> {
        let listeners = self.listeners.statuses(&request.get_ref().name).await;
        answer(Ok(v1::ListListenerStatusResponse { listeners }))
    }

    async fn start_service(
        &self,
        request: Request<v1::StartServiceRequest>,
    ) -> Answer<v1::StartServiceResponse> {
        let started = self.programs.start(&request.get_ref().name).await;
        answer(started.map(|()| v1::StartServiceResponse {
            services_disabled: !self.listeners.enabled(),
        }))
    }

    async fn stop_service(
        &self,
        request: Request<v1::StopServiceRequest>,
    ) -> Answer<v1::StopServiceResponse> {
        let stopped = self.programs.stop(&request.get_ref().name).await;
        answer(stopped.map(|()| v1::StopServiceResponse {
            services_disabled: !self.listeners.enabled(),
        }))
    }

    async fn list_service_status(
        &self,
        request: Request<v1::ListServiceStatusRequest>,
    ) -> Answer<v1::ListServiceStatusResponse> {
        let services = self.programs.statuses(&request.get_ref().name);
        answer(Ok(v1::ListServiceStatusResponse { services }))
    }

    async fn list_connections(
        &self,
        _: Request<v1::ListConnectionsRequest>,
    ) -> Answer<v1::ListConnectionsResponse> {
        let listed = self
            .engine
            .read(|engine| engine.connection_statuses())
            .await;
        answer(listed.map(|connections| v1::ListConnectionsResponse { connections }))
    }

    async fn stop_connection(
        &self,
        request: Request<v1::StopConnectionRequest>,
    ) -> Answer<v1::StopConnectionResponse> {
        let done = self
            .engine
            .change(move |engine| engine.stop_connection(request.get_ref().id))
            .await;
        answer(done.map(|()| v1::StopConnectionResponse {}))
    }

    async fn set_channel_rule(
        &self,
        request: Request<v1::SetChannelRuleRequest>,
    ) -> Answer<v1::SetChannelRuleResponse> {
        let done = self
            .engine
            .change(move |engine| engine.set_channel_rule(request.get_ref()))
            .await;
        answer(done.map(|()| v1::SetChannelRuleResponse {}))
    }

    async fn list_channel_rules(
        &self,
        _: Request<v1::ListChannelRulesRequest>,
    ) -> Answer<v1::ListChannelRulesResponse> {
        let listed = self.engine.read(|engine| engine.list_channel_rules()).await;
        answer(listed.map(|rules| v1::ListChannelRulesResponse { rules }))
    }

    async fn check_channel_rules(
        &self,
        request: Request<v1::CheckChannelRulesRequest>,
    ) -> Answer<v1::CheckChannelRulesResponse> {
        answer(
            self.engine
                .read(move |engine| engine.check_channel_rules(request.get_ref()))
                .await
                .flatten(),
        )
    }

    async fn set_authority(
        &self,
        request: Request<v1::SetAuthorityRequest>,
    ) -> Answer<v1::SetAuthorityResponse> {
        let done = self
            .engine
            .change(move |engine| engine.set_authority(request.get_ref()))
            .await;
        answer(done.map(|()| v1::SetAuthorityResponse {}))
    }

    async fn delete_authority(
        &self,
        request: Request<v1::DeleteAuthorityRequest>,
    ) -> Answer<v1::DeleteAuthorityResponse> {
        let done = self
            .engine
            .change(move |engine| engine.delete_authority(request.get_ref()))
            .await;
        answer(done.map(|()| v1::DeleteAuthorityResponse {}))
    }

    async fn list_authorities(
        &self,
        _: Request<v1::ListAuthoritiesRequest>,
    ) -> Answer<v1::ListAuthoritiesResponse> {
        let listed = self.engine.read(|engine| engine.list_authorities()).await;
        answer(listed.map(|records| v1::ListAuthoritiesResponse { records }))
    }

    async fn check_authority(
        &self,
        request: Request<v1::CheckAuthorityRequest>,
    ) -> Answer<v1::CheckAuthorityResponse> {
        let checked = self
            .engine
            .read(move |engine| engine.check_authority(request.get_ref()))
            .await;
        answer(
            checked
                .flatten()
                .map(|rights| v1::CheckAuthorityResponse { rights }),
        )
    }

    async fn set_user(&self, request: Request<v1::SetUserRequest>) -> Answer<v1::SetUserResponse> {
        let mut request = request.into_inner();
        let hash = match request.password.take() {
            Some(password) => Some(answer(passwords::hash(password).await)?.into_inner()),
            None => None,
        };
        let done = self
            .engine
            .change(move |engine| engine.set_user(&request, hash))
            .await;
        answer(done.map(|()| v1::SetUserResponse {}))
    }

    async fn delete_user(
        &self,
        request: Request<v1::DeleteUserRequest>,
    ) -> Answer<v1::DeleteUserResponse> {
        let done = self
            .engine
            .change(move |engine| engine.delete_user(&request.get_ref().name))
            .await;
        answer(done.map(|()| v1::DeleteUserResponse {}))
    }

    async fn list_users(&self, _: Request<v1::ListUsersRequest>) -> Answer<v1::ListUsersResponse> {
        let listed = self.engine.read(|engine| engine.list_users()).await;
        answer(listed.map(|users| v1::ListUsersResponse { users }))
    }

    async fn reload_certificates(
        &self,
        _: Request<v1::ReloadCertificatesRequest>,
    ) -> Answer<v1::ReloadCertificatesResponse> {
        let ended = answer(self.certificates().reload(&self.engine).await)?.into_inner();
        tracing::info!(
            id = log_ids::CERTIFICATES_LOADED,
            ended,
            "read the certificates again"
        );
        answer(Ok(v1::ReloadCertificatesResponse { ended }))
    }

    async fn get_queue_manager_status(
        &self,
        _: Request<v1::GetQueueManagerStatusRequest>,
    ) -> Answer<v1::GetQueueManagerStatusResponse> {
        answer(self.queue_manager_status().await)
    }

    async fn create_snapshot(
        &self,
        request: Request<v1::CreateSnapshotRequest>,
    ) -> Answer<v1::CreateSnapshotResponse> {
        answer(recovery::create_snapshot(&self.engine, self.home.clone(), request).await)
    }

    async fn stop_queue_manager(
        &self,
        request: Request<v1::StopQueueManagerRequest>,
    ) -> Answer<v1::StopQueueManagerResponse> {
        let asked = if request.get_ref().immediate {
            Ending::Immediate
        } else {
            Ending::Quiesced
        };
        self.end
            .send_modify(|ending| *ending = Some(asked).max(*ending));
        answer(Ok(v1::StopQueueManagerResponse {}))
    }
}

fn answer<T>(outcome: Result<T, Error>) -> Answer<T> {
    outcome
        .map(Response::new)
        .map_err(|error| error.to_status())
}
