use std::{
    env,
    path::{Path, PathBuf},
};

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Where `scripts/setup clients` puts Python's packages.
pub fn python_home() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let home = cache
        .unwrap_or_else(|| env::home_dir().unwrap().join(".cache"))
        .join("ferrymq/python");
    assert!(
        home.join("sources/fetched").exists(),
        "run `scripts/setup clients`, as `make test` does"
    );
    home
}
