package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// Authority is who may vouch for a server's certificate. The zero value is the system's authorities.
type Authority struct{ transport *http.Client }

// UnmarshalText takes the name of a PEM file, as a flag gives it.
func (a *Authority) UnmarshalText(file []byte) error {
	if len(file) == 0 {
		return nil
	}
	pem, err := os.ReadFile(string(file))
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", file)
	}
	a.transport = newTransport(&tls.Config{RootCAs: roots})
	return nil
}

var usual = newTransport(nil)

// newTransport follows no redirect: the token goes to the address that was given and to no other.
func newTransport(trust *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, MaxIdleConnsPerHost: 32, ForceAttemptHTTP2: true,
			ExpectContinueTimeout: 5 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func untrusted(err error) bool {
	_, refused := errors.AsType[*tls.CertificateVerificationError](err)
	return refused
}
