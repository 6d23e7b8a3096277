package database

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// defaultPatience is how long Postgres may take to accept a connection, unless the URL has a connect_timeout.
const defaultPatience = 10 * time.Second

var errSilent = errors.New("the database has stopped answering")

// pulse tells a Postgres that is frozen or cut off from one that is busy, which a deadline on statements could
// not: a migration or an erasure may rightly take minutes. When a reply is overdue and every connection is quiet,
// it tries a new one. If that gets no answer either, all waiting statements fail, as do later ones, until one does.
type pulse struct {
	probe *pgconn.Config
	// overdue is how long a reply is awaited before asking why.
	overdue time.Duration
	began   time.Time
	heard   atomic.Int64 // when bytes last arrived, as time since began
	asking  sync.Mutex

	mu     sync.Mutex
	conns  map[*watchedConn]struct{}
	silent bool
}

// watch puts every connection that is made from config, or from a copy of it, under one pulse.
func watch(config *pgconn.Config) {
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = defaultPatience
	}
	p := &pulse{probe: config.Copy(), overdue: config.ConnectTimeout / 5, began: time.Now(), conns: map[*watchedConn]struct{}{}}
	config.DialFunc = p.dial
}

func (p *pulse) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if p.isSilent() {
		return nil, errSilent
	}
	conn, err := p.probe.DialFunc(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c := &watchedConn{Conn: conn, pulse: p}
	c.alarm = time.AfterFunc(time.Hour, c.late)
	c.alarm.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[c] = struct{}{}
	return c, nil
}

func (p *pulse) isSilent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.silent
}

// check returns once Postgres is known to be there, or known to be gone.
func (p *pulse) check() {
	heard := p.heard.Load()
	if time.Since(p.began)-time.Duration(heard) < p.overdue || !p.asking.TryLock() {
		return
	}
	defer p.asking.Unlock()
	for !p.answers() && (p.isSilent() || p.heard.Load() == heard) {
		p.setSilent(true)
	}
	p.heard.Store(int64(time.Since(p.began)))
	p.setSilent(false)
}

// answers counts a refusal as an answer, since requests then fail by themselves.
func (p *pulse) answers() bool {
	conn, err := pgconn.ConnectConfig(context.Background(), p.probe)
	if err == nil { // a pooler lets a client in by itself
		ctx, cancel := context.WithTimeout(context.Background(), p.probe.ConnectTimeout)
		defer cancel()
		err = conn.Ping(ctx)
		_ = conn.Close(ctx)
	}
	return !pgconn.Timeout(err)
}

func (p *pulse) setSilent(silent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silent = silent; silent {
		for c := range p.conns {
			_ = c.Conn.Close()
		}
	}
}

type watchedConn struct {
	net.Conn
	pulse   *pulse
	alarm   *time.Timer
	waiting atomic.Bool
}

func (c *watchedConn) Read(b []byte) (int, error) {
	c.waiting.Store(true)
	c.alarm.Reset(c.pulse.overdue)
	n, err := c.Conn.Read(b)
	c.waiting.Store(false)
	c.alarm.Stop()
	if n > 0 {
		c.pulse.heard.Store(int64(time.Since(c.pulse.began)))
	} else if err != nil && c.pulse.isSilent() {
		err = errSilent
	}
	return n, err
}

func (c *watchedConn) late() {
	if c.pulse.check(); c.waiting.Load() {
		c.alarm.Reset(c.pulse.overdue)
	}
}

func (c *watchedConn) Close() error {
	c.pulse.mu.Lock()
	delete(c.pulse.conns, c)
	c.pulse.mu.Unlock()
	return c.Conn.Close()
}
