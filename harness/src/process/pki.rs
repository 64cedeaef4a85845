//! Temporary certificates: one certificate authority for a run, and a server certificate for each
//! listener.

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rsa::{
    pkcs1::EncodeRsaPrivateKey,
    pkcs8::{EncodePrivateKey, LineEnding},
};

use super::ProcessError;

/// Kueue's certificate rotator replaces an authority that lacks this name or an RSA key.
const AUTHORITY_NAME: &str = "kueue-ca";

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    pub key_pkcs1: String,
}

pub struct Identity {
    pub certificate: String,
    pub key: String,
}

fn failed(error: impl ToString) -> ProcessError {
    ProcessError::Certificate(error.to_string())
}

pub fn base64(text: &str) -> String {
    STANDARD.encode(text)
}

impl Authority {
    pub fn generate() -> Result<Self, ProcessError> {
        let key = rsa::PrivateKey::new(&mut rand::rng(), 2048).map_err(failed)?;
        let pair = KeyPair::from_pem(&key.to_pkcs8_pem(LineEnding::LF).map_err(failed)?)
            .map_err(failed)?;
        let mut params = CertificateParams::new([AUTHORITY_NAME.to_owned()]).map_err(failed)?;
        params
            .distinguished_name
            .push(DnType::CommonName, AUTHORITY_NAME);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(params, pair).map_err(failed)?,
            key_pkcs1: key
                .to_pkcs1_pem(LineEnding::LF)
                .map_err(failed)?
                .to_string(),
        })
    }

    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    /// A certificate with which a client shows that it has this name.
    pub fn issue_for_client(&self, name: &str) -> Result<Identity, ProcessError> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// A certificate for the loopback address and the given host names.
    pub fn issue(&self, hosts: &[String]) -> Result<Identity, ProcessError> {
        let params = CertificateParams::new([hosts, &["127.0.0.1".to_owned()]].concat());
        self.sign(params.map_err(failed)?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Identity, ProcessError> {
        let key = KeyPair::generate().map_err(failed)?;
        params.extended_key_usages = vec![purpose];
        let certificate = params.signed_by(&key, &self.issuer).map_err(failed)?;
        Ok(Identity {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        })
    }
}

/// A private and a public key, for signing ServiceAccount tokens.
pub fn signing_keys() -> Result<(String, String), ProcessError> {
    let pair = KeyPair::generate().map_err(failed)?;
    Ok((pair.serialize_pem(), pair.public_key_pem()))
}
