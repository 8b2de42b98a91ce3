//! Keeps the keys, CAs and revocation lists that new connections are judged by up to date.

mod ldap;

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use ferrymq_channel_agent::Site;
use ferrymq_objects::RevocationDirectory;
use ferrymq_proto::{Certificate, DataRoot, DistinguishedName, Error, link::Partner, log_ids, v1};
use ferrymq_trust::{ClientTrust, Fetched, Trust};
use tokio::sync::Mutex;

use crate::runner::{EngineHandle, blocking};

const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
/// While every certificate is refused for lack of lists.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// What SSLCRLNL names.
pub type Directories = Result<Vec<RevocationDirectory>, Error>;

pub struct Certificates {
    site: Arc<Site>,
    clients: RwLock<Arc<ClientTrust>>,
    expiries: RwLock<Vec<v1::CertificateStatus>>,
    sources: Mutex<Sources>,
}

pub struct Sources {
    root: DataRoot,
    files: PathBuf,
    /// False under `--no-services`.
    dials: bool,
    directories: Directories,
    /// Each directory's last answer.
    answers: Vec<(RevocationDirectory, Vec<Vec<u8>>)>,
    is_ignorant: bool,
}

impl Certificates {
    pub async fn open(local: Partner, mut sources: Sources) -> Result<Self, Error> {
        let trust = sources.load().await?;
        Ok(Self {
            site: Site::new(local, &trust.credentials)?,
            clients: RwLock::new(Arc::new(trust.clients)),
            expiries: RwLock::new(trust.expiries),
            sources: Mutex::new(sources),
        })
    }

    pub fn site(&self) -> Arc<Site> {
        self.site.clone()
    }

    pub fn clients(&self) -> Arc<ClientTrust> {
        self.clients
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn expiries(&self) -> Vec<v1::CertificateStatus> {
        self.expiries
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Returns how many connections it ended because their certificates are revoked.
    pub async fn reload(&self, engine: &EngineHandle) -> Result<u32, Error> {
        let mut sources = self.sources.lock().await;
        sources.directories = directories(engine).await?;
        let Trust {
            credentials,
            clients,
            expiries,
            ..
        } = sources.load().await?;
        self.site.check_renewal(&credentials)?;
        let key = credentials.key()?;
        if key != self.site.key() {
            engine.change(move |engine| engine.change_key(key)).await?;
        }
        self.site.renew(&credentials)?;
        *self
            .expiries
            .write()
            .unwrap_or_else(PoisonError::into_inner) = expiries;
        let clients = Arc::new(clients);
        *self.clients.write().unwrap_or_else(PoisonError::into_inner) = clients.clone();

        let mut in_use = engine.read(|engine| engine.certificates_in_use()).await?;
        let revoked: Vec<_> = blocking(move || {
            in_use.sort_by(|one, other| one.chain.cmp(&other.chain));
            in_use.dedup();
            let judge = |shown: Arc<Certificate>| {
                let objections = [
                    clients.objection(&shown),
                    credentials.authorities().objection(&shown.chain),
                ];
                let objection = objections.into_iter().flatten().find(|it| it.is_revoked)?;
                Some(Certificate {
                    revoked: Some(objection.why),
                    ..Certificate::clone(&shown)
                })
            };
            in_use.into_iter().filter_map(judge).collect()
        })
        .await;
        engine.read(move |engine| engine.expel(&revoked)).await
    }

    /// Call it after a change of definitions that may bear on SSLCRLNL.
    pub async fn follow_definitions(&self, engine: &EngineHandle) {
        let Ok(now) = directories(engine).await else {
            return;
        };
        if now != self.sources.lock().await.directories {
            self.reload_or_log(engine).await;
        }
    }

    /// Never ends.
    pub async fn keep_fresh(self: Arc<Self>, engine: EngineHandle) {
        let mut waited = Duration::ZERO;
        loop {
            tokio::time::sleep(RETRY_INTERVAL).await;
            waited += RETRY_INTERVAL;
            if waited >= REFRESH_INTERVAL || self.sources.lock().await.is_ignorant {
                waited = Duration::ZERO;
                self.reload_or_log(&engine).await;
            }
        }
    }

    async fn reload_or_log(&self, engine: &EngineHandle) {
        if let Err(error) = self.reload(engine).await {
            tracing::error!(
                id = log_ids::REVOCATION_UNKNOWN,
                reason = error.reason().code(),
                "{error}"
            );
        }
    }
}

impl Sources {
    pub fn new(root: DataRoot, files: PathBuf, dials: bool, directories: Directories) -> Self {
        Self {
            root,
            files,
            dials,
            directories,
            answers: Vec::new(),
            is_ignorant: false,
        }
    }

    async fn load(&mut self) -> Result<Trust, Error> {
        let from_files = self.read(Fetched::default()).await?;
        let fetched = self.fetch(&from_files.issuers).await;
        self.is_ignorant = self.dials && fetched.ignorance.is_some();
        // The files were good a moment ago, so a fault now is in what a directory sent.
        match self.read(fetched).await {
            Err(error) => {
                tracing::error!(id = log_ids::REVOCATION_UNKNOWN, "{error}");
                self.read(Fetched {
                    ignorance: Some(error.cause().to_owned()),
                    ..Fetched::default()
                })
                .await
            }
            trust => trust,
        }
    }

    async fn read(&self, fetched: Fetched) -> Result<Trust, Error> {
        let (root, files) = (self.root.clone(), self.files.clone());
        blocking(move || ferrymq_trust::load(&root, &files, &fetched)).await
    }

    /// The directories stand in for each other, so one answer is enough, even an earlier one.
    async fn fetch(&mut self, issuers: &[DistinguishedName]) -> Fetched {
        let wanted = self.directories.clone().unwrap_or_default();
        let mut failure = self
            .directories
            .as_ref()
            .err()
            .map(|error| error.cause().to_owned());
        self.answers
            .retain(|(directory, _)| wanted.contains(directory));
        for directory in wanted.into_iter().filter(|_| self.dials) {
            match ldap::fetch(&directory, issuers).await {
                Ok(lists) => {
                    self.answers.retain(|(other, _)| *other != directory);
                    self.answers.push((directory, lists));
                }
                Err(why) => {
                    failure = Some(format!("AUTHINFO {} cannot be read: {why}", directory.name))
                }
            }
        }
        if let Some(failure) = &failure {
            tracing::error!(id = log_ids::REVOCATION_UNKNOWN, "{failure}");
        }
        let lists = self.answers.iter().flat_map(|(directory, lists)| {
            lists
                .iter()
                .map(|list| (format!("AUTHINFO {}", directory.name), list.clone()))
        });
        Fetched {
            lists: lists.collect(),
            ignorance: failure.filter(|_| self.answers.is_empty()),
        }
    }
}

async fn directories(engine: &EngineHandle) -> Result<Directories, Error> {
    engine
        .read(|engine| engine.catalog().revocation_directories())
        .await
}
