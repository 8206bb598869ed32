//! The algorithms that the built-in client offers: strong ones only, narrowed by ssh_config.

use ssh2::{MethodType, Session};

use super::config::Resolved;
use super::matches_patterns;

const KEY_EXCHANGES: &str = "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,\
    ecdh-sha2-nistp384,ecdh-sha2-nistp521,diffie-hellman-group-exchange-sha256,\
    diffie-hellman-group16-sha512,diffie-hellman-group14-sha256";
const HOST_KEYS: &str = "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,\
    rsa-sha2-512,rsa-sha2-256";
/// AES-GCM first: CPUs do it in hardware, which speeds the upload.
const CIPHERS: &str = "aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes192-ctr,\
    aes256-ctr,chacha20-poly1305@openssh.com";
const MACS: &str =
    "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512";

/// `is_recorded` tells whether the host has a key of some type on record. Those types go first,
/// or a host with several keys would show one that looks new.
pub fn offer(
    session: &Session,
    options: &Resolved,
    is_recorded: impl Fn(&str) -> bool,
) -> Result<(), ssh2::Error> {
    let allowed = |ours, keyword| narrow(ours, options.get(keyword));
    let mut host_keys = allowed(HOST_KEYS, "hostkeyalgorithms");
    host_keys
        .sort_by_key(|name| !is_recorded(if name.starts_with("rsa-") { "ssh-rsa" } else { name }));
    let offers = [
        (MethodType::Kex, allowed(KEY_EXCHANGES, "kexalgorithms")),
        (MethodType::HostKey, host_keys),
        (MethodType::CryptCs, allowed(CIPHERS, "ciphers")),
        (MethodType::CryptSc, allowed(CIPHERS, "ciphers")),
        (MethodType::MacCs, allowed(MACS, "macs")),
        (MethodType::MacSc, allowed(MACS, "macs")),
    ];
    offers.into_iter().try_for_each(|(method, names)| session.method_pref(method, &names.join(",")))
}

/// A list with `-` removes, one with `+` or `^` only adds, and a plain one replaces.
fn narrow(ours: &'static str, configured: Option<&str>) -> Vec<&'static str> {
    let allowed = |name: &&str| match configured {
        Some(list) if list.starts_with('-') => !matches_patterns(name, list[1..].split(',')),
        Some(list) if !list.starts_with(['+', '^']) => matches_patterns(name, list.split(',')),
        _ => true,
    };
    ours.split(',').filter(allowed).collect()
}
