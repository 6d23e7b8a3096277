package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ringfence/ringfence/internal/textfile"
)

// rereadAfter is how long the files are taken to be unchanged.
const rereadAfter = time.Second

// certificate follows a pair of files. It compares their contents, since a renewal may swap a link or keep a time.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	inUse   *tls.Certificate
	pem     []byte // that inUse was made from
	checked time.Time
	fault   string // the last that was logged
}

func loadCertificate(certFile, keyFile string, log *slog.Logger) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log}
	if _, err := c.read(time.Now()); err != nil {
		return nil, fmt.Errorf("use --tls-cert and --tls-key: %w", err)
	}
	return c, nil
}

func (c *certificate) read(now time.Time) (changed bool, err error) {
	c.checked = now
	cert, certErr := textfile.Read(c.certFile)
	key, keyErr := textfile.Read(c.keyFile)
	if err := errors.Join(certErr, keyErr); err != nil || (c.inUse != nil && bytes.Equal(cert, c.pem)) {
		return false, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return false, err
	}
	if now.After(pair.Leaf.NotAfter) {
		return false, fmt.Errorf("the certificate expired at %s", pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	c.inUse, c.pem = &pair, cert
	return true, nil
}

// current keeps the pair that it has while the files are unusable, as they are halfway through a renewal.
func (c *certificate) current(now time.Time) *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.checked) < rereadAfter {
		return c.inUse
	}
	switch changed, err := c.read(now); {
	case changed:
		c.fault = ""
		c.log.Info("using a renewed TLS certificate", "expires", c.inUse.Leaf.NotAfter)
	case err != nil && err.Error() != c.fault:
		c.fault = err.Error()
		c.log.Warn("cannot use the TLS files; keeping the certificate in use", "error", err)
	}
	return c.inUse
}

// config offers HTTP/1.1 alone. Under HTTP/2 a write deadline ends a stream even while nothing is being written,
// which would cut off an answer whose model is thinking.
func (c *certificate) config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current(time.Now()), nil }}
}
