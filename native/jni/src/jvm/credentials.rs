//! Hadoop's credential providers, as the core's cloud client asks them.

use ochre_core::Result;
use ochre_core::storage::cloud::{CredentialSource, Credentials, Secret};

use crate::wire::secret::SealedValue as Case;
use crate::wire::{self, chosen};

pub struct HostCredentials {
    pub number: u64,
    pub provider: wire::CredentialProvider,
}

impl CredentialSource for HostCredentials {
    fn number(&self) -> u64 {
        self.number
    }

    fn fetch(&self) -> Result<Credentials> {
        let wire::Credentials { secret, expires } = self.provider.provide(wire::Empty {})?;
        let secret = match chosen(secret.sealed_value)? {
            Case::AccessKeys(wire::AccessKeys { id, secret, session_token }) => {
                Secret::Keys { id, secret, session_token }
            }
            Case::BearerToken(wire::BearerToken { token }) => Secret::Token(token),
            Case::AccountKey(wire::AccountKey { key }) => Secret::AccountKey(key),
        };
        Ok(Credentials { secret, expires })
    }
}
