//! MQCONN and MQCONNX: which queue manager, by which way, and as whom.

use std::{cell::Cell, env, fs, mem::offset_of, path::PathBuf};

use ferrymq_client::{ChannelTable, ConnectOptions, DataRoot, Error, Reason, Tls};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;

use crate::{
    Pointer,
    connection::Connection,
    given::{Given, Output, text_at},
    outcome::{Outcome, check_options, unsupported},
};

const SHARED: i32 = MQCNO_HANDLE_SHARE_BLOCK | MQCNO_HANDLE_SHARE_NO_BLOCK;
/// The rest choose among things that make no difference here.
const KNOWN: i32 = 0x1F3D_FFFF;
const VERSION_WITH_ID: i32 = 5;

thread_local! {
    /// The connection that this thread made without sharing it.
    static OWN: Cell<i32> = const { Cell::new(MQHC_UNUSABLE_HCONN) };
}

/// What an MQCNO asks for.
#[derive(Default)]
struct Wishes {
    options: i32,
    table: Option<ChannelTable>,
    login: Option<(String, String)>,
    application: String,
}

pub fn connect(name: Pointer, handle: Pointer) -> Outcome {
    establish(name, handle, Wishes::default()).map(|(_, warning)| warning)
}

pub fn connect_with(name: Pointer, options: Pointer, handle: Pointer) -> Outcome {
    Output::new(handle, MQRC_HCONN_ERROR)?.set(MQHC_UNUSABLE_HCONN);
    let mut cno = Given::<MQCNO>::read(options, MQRC_CNO_ERROR)?;
    let (id, warning) = establish(name, handle, Wishes::read(&cno)?)?;
    if cno.Version >= VERSION_WITH_ID {
        cno.ConnectionId[16..].copy_from_slice(&id.to_be_bytes());
        cno.store();
    }
    Ok(warning)
}

/// Returns the connection's id.
fn establish(
    name: Pointer,
    handle: Pointer,
    wishes: Wishes,
) -> Result<(u64, Option<Error>), Error> {
    let handle = Output::new(handle, MQRC_HCONN_ERROR)?;
    handle.set(MQHC_UNUSABLE_HCONN);
    let name = name
        .read_terminated(size_of::<Name>())
        .ok_or_else(|| fault(MQRC_Q_MGR_NAME_ERROR, "the name is null"))?;
    let name = text_of(&name).trim_end().to_owned();
    let is_shared = wishes.options & SHARED != 0;
    if !is_shared
        && let Ok(own) = Connection::find(OWN.get())
        && (name.is_empty() || name == own.queue_manager)
        && own.is_alive()
    {
        handle.set(own.handle);
        return Ok((
            own.id,
            Some(fault(
                MQRC_ALREADY_CONNECTED,
                "this thread is connected already",
            )),
        ));
    }
    let blocks = wishes.options & MQCNO_HANDLE_SHARE_NO_BLOCK == 0;
    let mut outcome = Err(fault(
        MQRC_Q_MGR_NAME_ERROR,
        "nothing says where the queue manager is",
    )
    .with_remedy("Give an MQCD, or set MQSERVER or MQCCDTURL."));
    for (index, way) in wishes.ways(&name)?.into_iter().enumerate() {
        let attempt = way.and_then(|way| Connection::open(way, blocks));
        let is_misnamed = attempt
            .as_ref()
            .is_err_and(|error| error.reason() == Reason::Q_MGR_NAME_ERROR);
        if index == 0 || !is_misnamed {
            outcome = attempt;
        }
        if !is_misnamed {
            break;
        }
    }
    let connection = outcome?;
    if !is_shared {
        OWN.set(connection.handle);
    }
    handle.set(connection.handle);
    Ok((connection.id, None))
}

impl Wishes {
    fn read(cno: &Given<MQCNO>) -> Result<Self, Error> {
        check_options(
            cno.Options,
            KNOWN,
            &[
                SHARED | MQCNO_HANDLE_SHARE_NONE,
                MQCNO_LOCAL_BINDING | MQCNO_CLIENT_BINDING,
            ],
        )?;
        let mut wishes = Self {
            options: cno.Options,
            application: cno.ApplName.text(),
            ..Self::default()
        };
        let url = text_at(
            cno.pointer,
            (cno.CCDTUrlPtr, cno.CCDTUrlOffset, cno.CCDTUrlLength),
            MQRC_CCDT_URL_ERROR,
        )?;
        if !url.is_empty() {
            wishes.table = Some(ChannelTable::from_url(url.trim_end_matches(['\0', ' ']))?);
        }
        let channel = cno.pointer.follow(cno.ClientConnPtr, cno.ClientConnOffset);
        if !channel.is_null() && cno.Options & (MQCNO_CD_FOR_OUTPUT_ONLY | MQCNO_LOCAL_BINDING) == 0
        {
            wishes.take_channel(&Given::with_version_at(
                channel,
                offset_of!(MQCD, Version),
                MQRC_CD_ERROR,
            )?)?;
        }
        Given::<MQSCO>::optional(
            cno.pointer.follow(cno.SSLConfigPtr, cno.SSLConfigOffset),
            MQRC_SCO_ERROR,
        )?;
        let security = cno
            .pointer
            .follow(cno.SecurityParmsPtr, cno.SecurityParmsOffset);
        if let Some(csp) = Given::<MQCSP>::optional(security, MQRC_CSP_ERROR)? {
            wishes.login = login(&csp)?.or(wishes.login);
        }
        Ok(wishes)
    }

    /// Bindings pass a blank one when the program gave none.
    fn take_channel(&mut self, cd: &Given<MQCD>) -> Result<(), Error> {
        let (name, addresses) = (cd.ChannelName.text(), cd.ConnectionName.text());
        if name.is_empty() && addresses.is_empty() {
            return Ok(());
        }
        let exits = [cd.SecurityExit, cd.SendExit, cd.ReceiveExit];
        if exits.iter().any(|exit| !exit.text().is_empty())
            || cd.SendExitsDefined > 0
            || cd.ReceiveExitsDefined > 0
        {
            return Err(unsupported("the exits that the MQCD names"));
        }
        let peer = text_at(
            cd.pointer,
            (cd.SSLPeerNamePtr, 0, cd.SSLPeerNameLength),
            MQRC_CD_ERROR,
        )?;
        let table = ChannelTable::of_channel(&name, &addresses, peer.trim_end_matches(['\0', ' ']));
        self.table = Some(table.map_err(|error| {
            fault(MQRC_CD_ERROR, error.cause()).with_remedy(error.remedy().to_owned())
        })?);
        self.login = Some((cd.UserIdentifier.text(), cd.Password.text()))
            .filter(|(_, password)| !password.is_empty());
        Ok(())
    }

    /// In the order to try them, while each finds no queue manager of the name.
    fn ways(self, name: &str) -> Result<Vec<Result<ConnectOptions, Error>>, Error> {
        let kind = setting("MQ_CONNECT_TYPE")
            .unwrap_or_default()
            .to_ascii_uppercase();
        let is_local = self.options & MQCNO_LOCAL_BINDING != 0;
        let is_remote = self.table.is_some()
            || self.options & MQCNO_CLIENT_BINDING != 0
            || (kind == "CLIENT" && !is_local);
        let table = match self.table {
            _ if is_local || (kind == "LOCAL" && !is_remote) => None,
            None => ChannelTable::from_env()?,
            given => given,
        };
        let login = self
            .login
            .or_else(|| setting("FERRY_USER").zip(setting("FERRY_PASSWORD")));
        let options = |name: &str| {
            let mut options = ConnectOptions::new(name);
            if let Some((user, password)) = &login {
                options = options.password(user, password);
            }
            if self.application.is_empty() {
                setting("MQAPPLNAME")
            } else {
                Some(self.application.clone())
            }
            .into_iter()
            .fold(options, ConnectOptions::application)
        };
        let remote = table.map(|table| Ok(options(name).channel_table(table, tls()?)));
        let local = (!is_remote).then(|| local_name(name).map(|name| options(&name)));
        Ok(remote.into_iter().chain(local).collect())
    }
}

fn login(csp: &Given<MQCSP>) -> Result<Option<(String, String)>, Error> {
    let text = |place| text_at(csp.pointer, place, MQRC_CSP_ERROR);
    match csp.AuthenticationType {
        MQCSP_AUTH_NONE => Ok(None),
        MQCSP_AUTH_USER_ID_AND_PWD => {
            let user = text((csp.CSPUserIdPtr, csp.CSPUserIdOffset, csp.CSPUserIdLength))?;
            let password = text((
                csp.CSPPasswordPtr,
                csp.CSPPasswordOffset,
                csp.CSPPasswordLength,
            ))?;
            let login = (
                user.trim_end_matches(['\0', ' ']).to_owned(),
                password.trim_end_matches('\0').to_owned(),
            );
            Ok(Some(login).filter(|(user, password)| !user.is_empty() || !password.is_empty()))
        }
        MQCSP_AUTH_ID_TOKEN => Err(unsupported("logging in by token")),
        other => Err(fault(
            MQRC_CSP_ERROR,
            format!("{other} is no AuthenticationType"),
        )),
    }
}

/// Never the administrator's certificate unasked, or every program would have its rights.
fn tls() -> Result<Tls, Error> {
    let authority = match setting("FERRY_CA") {
        Some(path) => PathBuf::from(path),
        None => DataRoot::from_env()?.authority_dir().join("ca.pem"),
    };
    if setting("FERRY_CA").is_none() && !authority.exists() {
        let cause =
            format!("there is no CA to trust: FERRY_CA is not set, and {authority:?} is absent");
        return Err(fault(MQRC_SSL_INITIALIZATION_ERROR, cause).with_remedy(
            "Set FERRY_CA to a copy of ca/ca.pem from the queue manager's data root.",
        ));
    }
    match (setting("FERRY_CERT"), setting("FERRY_KEY")) {
        (Some(certificate), Some(key)) => {
            Ok(Tls::new(authority).client_certificate(certificate, key))
        }
        (None, None) => Ok(Tls::new(authority)),
        _ => Err(fault(
            MQRC_SSL_INITIALIZATION_ERROR,
            "only one of FERRY_CERT and FERRY_KEY is set",
        )
        .with_remedy("Set both, or neither.")),
    }
}

/// A blank name means FERRY_QM, or else the only queue manager in the data root.
fn local_name(given: &str) -> Result<String, Error> {
    let name = Some(given.to_owned())
        .filter(|name| !name.is_empty())
        .or_else(|| setting("FERRY_QM"));
    if let Some(name) = name {
        let parsed = name.parse::<ferrymq_client::QueueManagerName>();
        return parsed
            .map(|_| name)
            .map_err(|error| fault(MQRC_Q_MGR_NAME_ERROR, error.cause()));
    }
    let entries = fs::read_dir(DataRoot::from_env()?.queue_managers_dir())
        .into_iter()
        .flatten()
        .flatten();
    match &Vec::from_iter(
        entries.filter_map(|entry| DataRoot::name_of_dir(entry.file_name().to_str()?)),
    )[..]
    {
        [only] => Ok(only.to_string()),
        all => Err(fault(
            MQRC_Q_MGR_NAME_ERROR,
            format!(
                "the name is blank, and the data root has {} queue managers",
                all.len()
            ),
        )
        .with_remedy("Name one in the program, or in FERRY_QM.")),
    }
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
