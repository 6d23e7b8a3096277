// Package outside reaches the services that an operator names. Text goes to that address and no other.
package outside

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ringfence/ringfence/internal/textfile"
)

// URL returns the address of a route, such as "/embeddings", given the API's base with or without it.
// Its error never quotes base, which may hold a password.
func URL(base, route string) (*url.URL, error) {
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("an endpoint's URL must look like http://host:port/v1 or https://host/v1")
	}
	u.Host = strings.ToLower(u.Host)
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), route) + route
	return u, nil
}

// Remote reports whether base is anywhere but on loopback.
func Remote(base string) bool {
	u, err := URL(base, "")
	if err != nil {
		return true
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return u.Hostname() != "localhost" && !addr.IsLoopback()
}

// Client follows no redirect, since one would carry clients' text to a host that nobody chose.
func Client() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Trusting returns TLS settings that trust the certificates in a PEM file, and no others.
func Trusting(file string) (*tls.Config, error) {
	pem, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return &tls.Config{RootCAs: roots}, nil
}
