//! The webhook's certificate, its key, and the authorities that the API server is told to trust.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const VALID_DAYS: i32 = 365;
const RENEWAL_DAYS: i32 = 90;
const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----";

/// All three are in PEM. The Secret has them under the keys that Kueue uses.
#[derive(Clone, Default, PartialEq)]
pub struct CertificateBundle {
    pub authorities: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl CertificateBundle {
    pub fn read(data: &BTreeMap<String, ByteString>) -> Self {
        let entry = |key| data.get(key).cloned().unwrap_or_default().0;
        Self {
            authorities: entry("ca.crt"),
            certificate: entry("tls.crt"),
            key: entry("tls.key"),
        }
    }

    pub fn secret_data(self) -> BTreeMap<String, ByteString> {
        let entries = [
            ("ca.crt", self.authorities),
            ("tls.crt", self.certificate),
            ("tls.key", self.key),
        ];
        let entries = entries.map(|(key, text)| (key.to_owned(), ByteString(text)));
        entries.into()
    }

    /// Whether it is valid for `host` now, and is not yet due for renewal.
    pub fn is_valid_until_renewal(&self, host: &str, now: Timestamp) -> bool {
        self.is_valid(host, now) && self.is_valid(host, now + DAY * RENEWAL_DAYS)
    }

    fn is_valid(&self, host: &str, at: Timestamp) -> bool {
        self.verify(host, at).is_some()
    }

    fn verify(&self, host: &str, at: Timestamp) -> Option<()> {
        #[allow(deprecated, reason = "ring is the provider that kube uses too")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&self.certificate)
            .flatten()
            .collect();
        let mut roots = RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(&self.authorities).flatten());
        let (leaf, intermediates) = chain.split_first()?;
        let at = UnixTime::since_unix_epoch(Duration::from_secs(at.as_second().try_into().ok()?));
        let host = ServerName::try_from(host).ok()?;
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .ok()?
            .verify_server_cert(leaf, intermediates, &host, &[], at)
            .ok()?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok()?;
        CertifiedKey::from_der(chain, key, &provider).ok().map(drop)
    }

    /// A new certificate from a new authority, whose key is discarded. The present authority stays
    /// trusted, because other replicas serve the present certificate until their next check.
    pub fn renewed(&self, host: &str, now: Timestamp) -> Result<Self, rcgen::Error> {
        let mut params = params_valid_from(host, now)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.subject_alt_names.clear();
        let name = format!("kueue-ca-{}", now.as_second());
        params.distinguished_name.push(DnType::CommonName, name);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let (mut params, key) = (params_valid_from(host, now)?, KeyPair::generate()?);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let mut authorities = authority.pem();
        let present = String::from_utf8_lossy(&self.authorities);
        if let Some((newest, _)) = present.split_once(END_OF_CERTIFICATE) {
            authorities.extend([newest, END_OF_CERTIFICATE, "\n"]);
        }
        Ok(Self {
            authorities: authorities.into_bytes(),
            certificate: params.signed_by(&key, &authority)?.pem().into_bytes(),
            key: key.serialize_pem().into_bytes(),
        })
    }
}

fn params_valid_from(host: &str, now: Timestamp) -> Result<CertificateParams, rcgen::Error> {
    let midnight = |time: Timestamp| {
        let date = time.to_zoned(TimeZone::UTC).date();
        let (month, day) = (date.month().unsigned_abs(), date.day().unsigned_abs());
        rcgen::date_time_ymd(date.year().into(), month, day)
    };
    let mut params = CertificateParams::new([host.to_owned()])?;
    // The API server's clock may be behind.
    params.not_before = midnight(now - DAY);
    params.not_after = midnight(now + DAY * VALID_DAYS);
    Ok(params)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const HOST: &str = "webhooks.queueing.svc";

    fn day(number: i32) -> Timestamp {
        Timestamp::UNIX_EPOCH + DAY * (20_000 + number)
    }

    fn fresh() -> CertificateBundle {
        CertificateBundle::default().renewed(HOST, day(0)).unwrap()
    }

    #[rstest]
    #[case(HOST, 0, true)]
    #[case(HOST, 274, true)]
    #[case(HOST, 276, false)]
    #[case(HOST, -2, false)]
    #[case("other.queueing.svc", 0, false)]
    fn lasts_for_its_host_until_renewal(#[case] host: &str, #[case] on: i32, #[case] lasts: bool) {
        assert_eq!(fresh().is_valid_until_renewal(host, day(on)), lasts);
    }

    #[rstest]
    #[case::empty(|bundle: &mut CertificateBundle| *bundle = CertificateBundle::default())]
    #[case::garbage(|bundle: &mut CertificateBundle| bundle.certificate = vec![0xff; 9])]
    #[case::another_key(|bundle: &mut CertificateBundle| bundle.key = fresh().key)]
    #[case::another_authority(|bundle: &mut CertificateBundle| bundle.authorities = fresh().authorities)]
    fn a_damaged_bundle_is_replaced(#[case] damage: fn(&mut CertificateBundle)) {
        let mut bundle = fresh();
        damage(&mut bundle);
        assert!(!bundle.is_valid_until_renewal(HOST, day(0)));
        let renewed = bundle.renewed(HOST, day(0)).unwrap();
        assert!(renewed.is_valid_until_renewal(HOST, day(0)));
    }

    #[test]
    fn the_previous_certificate_stays_trusted_for_one_renewal() {
        let first = fresh();
        let second = first.renewed(HOST, day(1)).unwrap();
        let third = second.renewed(HOST, day(2)).unwrap();
        let trusts = |later: &CertificateBundle, earlier: &CertificateBundle| {
            let mut served = earlier.clone();
            served.authorities.clone_from(&later.authorities);
            served.is_valid(HOST, day(2))
        };
        assert!(trusts(&second, &first) && trusts(&third, &second));
        assert!(!trusts(&third, &first));
    }
}
