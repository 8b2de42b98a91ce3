//! SUSPEND and RESUME QMGR, and REFRESH and RESET CLUSTER.

use ferrymq_proto::{ClusterName, Error, Reason, log_ids::LogId, v1};

use crate::{
    execute::{Admin, answer},
    fault::{Fault, Span},
    lexer::Word,
    messages,
    parameters::Parameters,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClusterAction {
    Suspend,
    Resume,
    Refresh,
    Reset,
}

#[derive(Debug)]
pub(crate) enum ClusterRequest {
    Suspend(v1::SuspendQueueManagerRequest),
    Resume(v1::ResumeQueueManagerRequest),
    Refresh(v1::RefreshClusterRequest),
    Reset(v1::ResetClusterRequest),
}

impl ClusterRequest {
    /// `name` is the cluster's, for the commands that start with one.
    pub fn parse(
        action: ClusterAction,
        name: String,
        span: &Span,
        owner: &str,
        given: &mut Parameters,
    ) -> Result<Self, Fault> {
        if action == ClusterAction::Reset || (action == ClusterAction::Refresh && name != "*") {
            name.parse::<ClusterName>()
                .map_err(|error| Fault::new(span, error))?;
        }
        let is_yes = |choice: Option<&str>| choice == Some("YES");
        Ok(match action {
            ClusterAction::Suspend => {
                let force = given.choice("MODE", &["QUIESCE", "FORCE"])? == Some("FORCE");
                let [cluster, namelist] = one_of(["CLUSTER", "CLUSNL"], span, owner, given)?;
                Self::Suspend(v1::SuspendQueueManagerRequest {
                    cluster,
                    namelist,
                    force,
                })
            }
            ClusterAction::Resume => {
                let [cluster, namelist] = one_of(["CLUSTER", "CLUSNL"], span, owner, given)?;
                Self::Resume(v1::ResumeQueueManagerRequest { cluster, namelist })
            }
            ClusterAction::Refresh => Self::Refresh(v1::RefreshClusterRequest {
                cluster: name,
                repositories: is_yes(given.choice("REPOS", &["NO", "YES"])?),
            }),
            ClusterAction::Reset => {
                let removes = given.choice("ACTION", &["FORCEREMOVE"])?.is_some();
                let queues = is_yes(given.choice("QUEUES", &["NO", "YES"])?);
                let [member, qmid] = one_of(["QMNAME", "QMID"], span, owner, given)?;
                if !removes {
                    let cause = format!("{owner} needs ACTION");
                    return Err(Fault::because(
                        Reason::PARM_MISSING,
                        span,
                        cause,
                        "Add ACTION(FORCEREMOVE).",
                    ));
                }
                Self::Reset(v1::ResetClusterRequest {
                    cluster: name,
                    name: member,
                    qmid,
                    queues,
                })
            }
        })
    }

    pub async fn call(&self, admin: &mut Admin) -> Result<(), Error> {
        match self {
            Self::Suspend(request) => {
                answer(admin.suspend_queue_manager(request.clone()).await).map(drop)
            }
            Self::Resume(request) => {
                answer(admin.resume_queue_manager(request.clone()).await).map(drop)
            }
            Self::Refresh(request) => {
                answer(admin.refresh_cluster(request.clone()).await).map(drop)
            }
            Self::Reset(request) => answer(admin.reset_cluster(request.clone()).await).map(drop),
        }
    }

    pub fn success(&self) -> LogId {
        match self {
            Self::Suspend(_) => messages::SUSPENDED,
            Self::Resume(_) => messages::RESUMED,
            Self::Refresh(_) => messages::CLUSTER_REFRESHED,
            Self::Reset(_) => messages::CLUSTER_RESET,
        }
    }
}

/// The values of two keywords, of which exactly one is not blank. It ends the command, so that a
/// misspelt keyword is not taken for a missing one.
fn one_of(
    [first, second]: [&str; 2],
    span: &Span,
    owner: &str,
    given: &mut Parameters,
) -> Result<[String; 2], Fault> {
    let is_set = |word: &Word| !word.text.is_empty();
    let values = (
        given.value(first)?.filter(is_set),
        given.value(second)?.filter(is_set),
    );
    given.finish(owner)?;
    match values {
        (Some(word), None) => Ok([word.text, String::new()]),
        (None, Some(word)) => Ok([String::new(), word.text]),
        (Some(_), Some(word)) => {
            let cause = format!("{first} and {second} do not go together");
            Err(Fault::syntax(&word.span, cause, "Give one of them."))
        }
        (None, None) => {
            let cause = format!("{owner} needs {first} or {second}");
            Err(Fault::because(
                Reason::PARM_MISSING,
                span,
                cause,
                "Give one of them.",
            ))
        }
    }
}
