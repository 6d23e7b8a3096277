// Package server puts a handler on the network: ports, TLS, and the order in which things start and stop. Run returns
// only when every request has ended, so the database can be closed after it.
package server

import (
	"cmp"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/ringfence/ringfence/internal/monitor"
	"github.com/ringfence/ringfence/internal/outside"
)

// Config says where to listen, and how to stop. An address with no host is on loopback.
type Config struct {
	Listen string
	// CertFile and KeyFile, if given, put both ports behind TLS.
	CertFile, KeyFile string
	// MetricsListen is empty for no metrics. Off loopback, it needs MetricsToken.
	MetricsListen, MetricsToken string
	// Delay is how long to go on taking requests after being told to stop, and Drain how long they then have to finish.
	Delay, Drain time.Duration
}

func (c Config) check() error {
	switch {
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key must be given together")
	case exposed(c.MetricsListen) && c.MetricsToken == "":
		return errors.New("metrics show activity behind walls: give --metrics-token, or keep --metrics-listen on loopback")
	}
	return nil
}

func exposed(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host != "" && outside.Remote("http://"+address)
}

// Server holds its ports from Listen until Close.
type Server struct {
	// URL is where it answers.
	URL string

	config        Config
	monitor       *monitor.Monitor
	tls           *tls.Config
	main, metrics net.Listener
	ready         chan struct{}
	stopping      chan struct{}
}

// Listen reads the TLS files and takes the ports, so that a mistake in either shows before anything else is made.
func Listen(c Config, m *monitor.Monitor) (_ *Server, err error) {
	s := &Server{config: c, monitor: m, ready: make(chan struct{}), stopping: make(chan struct{})}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := cmp.Or(c.check(), s.loadTLS()); err != nil {
		return nil, err
	}
	if s.main, s.URL, err = s.listen("--listen", c.Listen); err != nil {
		return nil, err
	}
	if c.MetricsListen != "" {
		var url string
		if s.metrics, url, err = s.listen("--metrics-listen", c.MetricsListen); err != nil {
			return nil, err
		}
		m.Log.Info("serving metrics", "url", url+"/metrics")
	}
	if s.tls == nil && exposed(c.Listen) {
		m.Log.Warn("listening beyond this machine without TLS: give --tls-cert and --tls-key, unless a proxy in front provides it")
	}
	m.Gauge("ready", "1 once the model and indexes are loaded, until told to stop.", func() float64 {
		if closed(s.ready) && !closed(s.stopping) {
			return 1
		}
		return 0
	})
	return s, nil
}

func (s *Server) loadTLS() error {
	if s.config.CertFile == "" {
		return nil
	}
	cert, err := loadCertificate(s.config.CertFile, s.config.KeyFile, s.monitor.Log)
	if err != nil {
		return err
	}
	s.tls = cert.config()
	s.monitor.Gauge("tls_certificate_expiry_timestamp_seconds", "When the certificate in use expires.",
		func() float64 { return float64(cert.current(time.Now()).Leaf.NotAfter.Unix()) })
	return nil
}

func (s *Server) listen(flag, address string) (_ net.Listener, url string, _ error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, "", fmt.Errorf("%s must be HOST:PORT, or :PORT for loopback", flag)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("%w; name another address with %s", err, flag)
	case s.tls != nil:
		return tls.NewListener(listener, s.tls), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Close lets the ports go.
func (s *Server) Close() {
	for _, l := range []net.Listener{s.main, s.metrics} {
		if l != nil {
			_ = l.Close()
		}
	}
}

// Ready is closed once the service has loaded.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Stopping is closed once the server has been told to stop.
func (s *Server) Stopping() <-chan struct{} { return s.stopping }

func (s *Server) newHTTP(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ErrorLog: log.New(complaints{s.monitor.Log}, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
}

// complaints takes net/http's log. Anyone who reaches the port can fail a handshake, as a load balancer's check
// does, so that is no warning.
type complaints struct{ log *slog.Logger }

func (c complaints) Write(line []byte) (int, error) {
	if message := strings.TrimSpace(string(line)); strings.HasPrefix(message, "http: TLS handshake error") {
		c.log.Debug(message)
	} else {
		c.log.Warn(message)
	}
	return len(line), nil
}

// strict tells browsers to keep to TLS. It spares localhost, where that would bind every other port too.
func strict(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && r.TLS.ServerName != "localhost" {
			w.Header().Set("Strict-Transport-Security", "max-age=31536000")
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) metricsHandler() http.Handler {
	metrics, token := s.monitor.Metrics(), s.config.MetricsToken
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the value of --metrics-token as Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	return routes
}
