//! hudsucker with no handler, no rules and no log: `stock-hudsucker PORT CA_PEM CA_KEY SITE_CA_PEM SITE`.
//! Every host resolves to the address SITE, whose port is used if a request names none.

use std::convert::Infallible;
use std::error::Error;
use std::fs::read_to_string;
use std::future::ready;
use std::iter::once;
use std::net::SocketAddr;

use hudsucker::Proxy;
use hudsucker::certificate_authority::RcgenAuthority;
use hudsucker::hyper_util::client::legacy::connect::HttpConnector;
use hudsucker::rcgen::{Issuer, KeyPair};
use hudsucker::rustls::crypto::aws_lc_rs::default_provider;
use hudsucker::rustls::pki_types::CertificateDer;
use hudsucker::rustls::pki_types::pem::PemObject;
use hudsucker::rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpSocket;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, port, ca, key, site_ca, site] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: stock-hudsucker PORT CA_PEM CA_KEY SITE_CA_PEM SITE".into());
    };
    let key = KeyPair::from_pem(&read_to_string(key)?)?;
    let issuer = Issuer::from_ca_cert_pem(&read_to_string(ca)?, key)?;
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(site_ca)?)?;
    let tls = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();

    // Without Nagle's delay on either side, as writegate runs.
    let site: SocketAddr = site.parse()?;
    let resolver = tower::service_fn(move |_| ready(Ok::<_, Infallible>(once(site))));
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.set_reuseaddr(true)?;
    socket.bind(format!("127.0.0.1:{port}").parse()?)?;

    let connector = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_all_versions()
        .wrap_connector(tcp);
    Proxy::builder()
        .with_listener(socket.listen(4096)?)
        .with_ca(RcgenAuthority::new(issuer, 1000, default_provider()))
        .with_http_connector(connector)
        .build()?
        .start()
        .await?;
    Ok(())
}
