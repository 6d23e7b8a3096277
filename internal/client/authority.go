package client

import (
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/ringfence/ringfence/internal/outside"
)

// Authority is who may vouch for a server's certificate. The zero value is the system's authorities.
type Authority struct{ transport *http.Client }

// UnmarshalText takes the name of a PEM file, as a flag gives it.
func (a *Authority) UnmarshalText(file []byte) error {
	if len(file) == 0 {
		return nil
	}
	trust, err := outside.Trusting(string(file))
	if err == nil {
		a.transport = newTransport(trust)
	}
	return err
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
