package topicbridge.agent;

import java.net.InetAddress;
import java.net.Socket;
import java.net.UnknownHostException;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import javax.naming.InvalidNameException;
import javax.naming.ldap.LdapName;
import javax.naming.ldap.Rdn;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLSession;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.X509ExtendedTrustManager;
import javax.net.ssl.X509TrustManager;

/**
 * Trusts a server whose certificate is valid and names its host. Java checks the name only if the client library asks
 * for that, which IBM MQ's does not, and has no public call for the check alone.
 */
final class HostTrust extends X509ExtendedTrustManager {
  private static final int DNS_NAME = 2;
  private static final int IP_ADDRESS = 7;

  private final X509TrustManager authorities;
  private final List<String> hosts;
  private final boolean verifiesHost;

  HostTrust(X509TrustManager authorities, List<String> hosts, boolean verifiesHost) {
    this.authorities = authorities;
    this.hosts = hosts;
    this.verifiesHost = verifiesHost;
  }

  // The session's own name for its peer may come from a reverse look-up, so it counts only if the link names no host.
  private void check(X509Certificate[] chain, String kind, SSLSession session) throws CertificateException {
    authorities.checkServerTrusted(chain, kind);
    List<String> wanted = new ArrayList<>(hosts);
    if (hosts.isEmpty() && session != null && session.getPeerHost() != null) {
      wanted.add(session.getPeerHost());
    }
    for (String host : wanted) {
      if (names(chain[0], host)) {
        return;
      }
    }
    if (verifiesHost) {
      throw new CertificateException("the certificate is not for the host " + String.join(" or ", wanted));
    }
  }

  private static boolean names(X509Certificate certificate, String host) throws CertificateException {
    boolean isAddress = host.contains(":") || host.matches("\\d+(\\.\\d+){3}");
    boolean hasDnsName = false;
    Collection<List<?>> names = certificate.getSubjectAlternativeNames();
    for (List<?> name : names == null ? new ArrayList<List<?>>() : names) {
      hasDnsName |= name.get(0).equals(DNS_NAME);
      if (name.get(0).equals(isAddress ? IP_ADDRESS : DNS_NAME)
          && (isAddress ? isSameAddress((String) name.get(1), host) : covers((String) name.get(1), host))) {
        return true;
      }
    }
    return !isAddress && !hasDnsName && hasCommonName(certificate, host);
  }

  private static boolean covers(String name, String host) {
    int dot = host.indexOf('.');
    return name.equalsIgnoreCase(host) || dot > 0 && name.equalsIgnoreCase("*" + host.substring(dot));
  }

  private static boolean isSameAddress(String one, String other) {
    try {
      return InetAddress.getByName(one).equals(InetAddress.getByName(other));
    } catch (UnknownHostException malformed) {
      return false;
    }
  }

  private static boolean hasCommonName(X509Certificate certificate, String host) throws CertificateException {
    try {
      for (Rdn part : new LdapName(certificate.getSubjectX500Principal().getName()).getRdns()) {
        if (part.getType().equals("CN") && covers(part.getValue().toString(), host)) {
          return true;
        }
      }
      return false;
    } catch (InvalidNameException malformed) {
      throw new CertificateException(malformed);
    }
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String kind) throws CertificateException {
    check(chain, kind, null);
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String kind, Socket socket) throws CertificateException {
    check(chain, kind, socket instanceof SSLSocket ? ((SSLSocket) socket).getHandshakeSession() : null);
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String kind, SSLEngine engine) throws CertificateException {
    check(chain, kind, engine == null ? null : engine.getHandshakeSession());
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String kind) throws CertificateException {
    throw new CertificateException("the agent does not accept TLS connections");
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String kind, Socket socket) throws CertificateException {
    checkClientTrusted(chain, kind);
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String kind, SSLEngine engine) throws CertificateException {
    checkClientTrusted(chain, kind);
  }

  @Override
  public X509Certificate[] getAcceptedIssuers() {
    return authorities.getAcceptedIssuers();
  }
}
