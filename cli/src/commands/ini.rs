//! Loads a qm.ini, and applies its limits on channels.

use std::path::Path;

use ferrymq_parsers::ini::Ini;
use ferrymq_proto::{Channel, Error, Reason, v1};

use super::start_up::read_whole;
use crate::target::{admin, answer};

/// Logs whatever in it will have no effect.
pub fn load(path: &Path) -> Result<Ini, Error> {
    let bytes = read_whole(path).map_err(|fault| {
        let cause = format!("the ini file {path:?} cannot be read ({fault})");
        Error::new(Reason::ENVIRONMENT_ERROR, cause)
            .with_remedy("Check that it is the right file, and that you may read it.")
    })?;
    let ini = Ini::parse(&bytes).map_err(|(line, (cause, remedy))| {
        let cause = format!("{}:{line}: {cause}", path.display());
        Error::new(Reason::PARM_SYNTAX_ERROR, cause).with_remedy(remedy)
    })?;
    for warning in &ini.warnings {
        tracing::warn!(file = ?path, "{warning}");
    }
    for notice in ini.notices.values() {
        tracing::info!(file = ?path, "{notice}");
    }
    if !ini.ignored.is_empty() {
        tracing::info!(file = ?path, "these have no effect: {}", ini.ignored.join(", "));
    }
    Ok(ini)
}

pub async fn apply(ini: &Ini, channel: Channel) -> Result<(), Error> {
    let (maxchl, actchl) = (
        ini.max_channels,
        ini.max_active_channels.or(ini.max_channels),
    );
    let attribute = |(keyword, limit): (&str, Option<u32>)| {
        let kind = Some(v1::value::Kind::Number(limit?.into()));
        Some((keyword.to_owned(), v1::Value { kind }))
    };
    let limits = [("MAXCHL", maxchl), ("ACTCHL", actchl)];
    let request = v1::AlterObjectRequest {
        r#type: v1::ObjectType::Qmgr.into(),
        attributes: limits.into_iter().filter_map(attribute).collect(),
        ..Default::default()
    };
    if request.attributes.is_empty() {
        tracing::info!("the ini file sets no limit, so MAXCHL and ACTCHL stay as they are");
        return Ok(());
    }
    answer(admin(channel).alter_object(request).await)?;
    tracing::info!(maxchl, actchl, "applied the ini file");
    Ok(())
}
