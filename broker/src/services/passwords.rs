//! Hashes and checks passwords with Argon2id, off the threads that serve.

use std::sync::Mutex;

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use ferrymq_engine::LoginAttempt;
use ferrymq_proto::{Error, Login, Reason};
use tokio::sync::Semaphore;

use crate::runner::{EngineHandle, blocking};

const MAX_PASSWORD_BYTES: usize = 1024;

/// Each hash takes 19 MiB and a core, so a flood of guesses must wait its turn.
static HASHING: Semaphore = Semaphore::const_new(2);

/// The last login that a connection proved, with the hash that it was proved against.
pub type Proven = Mutex<Option<(Login, String)>>;

/// Empty for an empty password.
pub async fn hash(password: String) -> Result<String, Error> {
    if password.is_empty() {
        return Ok(password);
    } else if password.len() > MAX_PASSWORD_BYTES {
        let cause = format!("a password holds at most {MAX_PASSWORD_BYTES} bytes");
        return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause));
    }
    let hash = in_turn(move || {
        Argon2::default()
            .hash_password(password.as_bytes())
            .map(|hash| hash.to_string())
    })
    .await;
    hash.map_err(|fault| {
        Error::new(
            Reason::RESOURCE_PROBLEM,
            format!("the password cannot be hashed ({fault})"),
        )
    })
}

/// A wrong password is answered only after FAILDLAY. An unknown user takes as long as a known one.
pub async fn check(
    engine: &EngineHandle,
    login: Login,
    memory: &Proven,
) -> Result<LoginAttempt, Error> {
    let user = login.user.clone();
    let (hash, delay) = engine
        .read(move |engine| engine.password_hash(&user))
        .await?;
    let proof = hash.clone().map(|hash| (login.clone(), hash));
    let is_remembered = proof.is_some() && memory.lock().is_ok_and(|last| *last == proof);
    let Login { user, password } = login;
    let verify = move || match hash.as_deref().map(PasswordHash::new) {
        Some(Ok(hash)) => Argon2::default()
            .verify_password(password.as_bytes(), &hash)
            .is_ok(),
        _ => {
            drop(std::hint::black_box(
                Argon2::default().hash_password(password.as_bytes()),
            ));
            false
        }
    };
    let proven = is_remembered || in_turn(verify).await;
    if !proven {
        tokio::time::sleep(delay).await;
    } else if let Ok(mut last) = memory.lock() {
        *last = proof;
    }
    Ok(LoginAttempt { user, proven })
}

/// The work keeps its turn even if the caller hangs up.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = HASHING.acquire().await;
    blocking(move || {
        let _turn = turn;
        work()
    })
    .await
}
