package qdrant

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qdrant/go-client/qdrant"
	"github.com/ringfence/ringfence/internal/outside"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// Config says where Qdrant is, and how new collections are laid out.
type Config struct {
	// URLs are the gRPC addresses of the nodes of one cluster.
	URLs   []string
	APIKey string
	// CA is a file of certificates to trust in place of the system's.
	CA string
	// Shards is 0 for one on each node. Replicas is 0 for two, or one on a single node.
	Shards, Replicas int
	// Patience is how long a search waits for Qdrant to catch up; five seconds by default.
	Patience time.Duration
}

const (
	grpcPort     = "6334"
	readTimeout  = 10 * time.Second
	writeTimeout = time.Minute
)

// Check refuses a configuration that cannot work, without calling Qdrant.
func (c Config) Check() error {
	if c.Shards < 0 || c.Replicas < 0 || max(c.Shards, c.Replicas) > 1000 {
		return errors.New("the numbers of Qdrant shards and replicas must be from 1 to 1,000")
	}
	for _, address := range c.URLs {
		if _, err := c.node(address); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) node(address string) (*qdrant.Config, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || strings.Trim(u.RequestURI(), "/") != "" {
		return nil, errors.New("a Qdrant URL is a scheme, a host and the gRPC port, such as http://127.0.0.1:" + grpcPort)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), grpcPort), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the Qdrant port %s is out of range", u.Port())
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	node := &qdrant.Config{Host: strings.TrimSuffix(net.JoinHostPort(u.Hostname(), ""), ":"), Port: int(port),
		UseTLS: u.Scheme == "https", TLSConfig: &tls.Config{}, SkipCompatibilityCheck: true, KeepAliveTimeout: 10,
		GrpcOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
			grpc.WithStaticStreamWindowSize(4 << 20), grpc.WithStaticConnWindowSize(16 << 20), // a window that adapts costs a ping for each reply
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))}}
	if c.APIKey != "" { // as APIKey, the client would write to a log of its own
		node.Headers = map[string]string{"api-key": c.APIKey}
	}
	if c.CA == "" {
		return node, nil
	}
	if !node.UseTLS {
		return nil, errors.New("a CA is given for Qdrant, so its URLs must begin with https")
	}
	node.TLSConfig, err = outside.Trusting(c.CA)
	return node, err
}

// nodes are the ways in to a cluster. Any of them can answer any call.
type nodes struct {
	clients []*node
	turn    atomic.Uint32
}

type node struct {
	*qdrant.GrpcClient
	// lost is when it was last found out of reach.
	lost atomic.Int64
}

// probation is how long a node that comes back is the last to be asked. Until it has heard from the others, it takes
// its own replicas to be up to date.
const probation = 15 * time.Second

// inTurn orders the nodes for one call.
func (n *nodes) inTurn() []*node {
	if len(n.clients) == 1 {
		return n.clients
	}
	first, now := int(n.turn.Add(1)%uint32(len(n.clients))), time.Now().UnixNano()
	var trusted, doubted []*node
	for _, c := range slices.Concat(n.clients[first:], n.clients[:first]) {
		if c.Conn().GetState() != connectivity.Ready {
			c.Conn().Connect()
			c.lost.Store(now)
		}
		if now-c.lost.Load() > int64(probation) {
			trusted = append(trusted, c)
		} else {
			doubted = append(doubted, c)
		}
	}
	slices.SortStableFunc(doubted, func(a, b *node) int { return cmp.Compare(a.lost.Load(), b.lost.Load()) })
	return append(trusted, doubted...)
}

func connect(c Config) (*nodes, error) {
	n := new(nodes)
	for _, address := range c.URLs {
		config, err := c.node(address)
		var client *qdrant.GrpcClient
		if err == nil {
			client, err = qdrant.NewGrpcClient(config)
		}
		if err != nil {
			n.close()
			return nil, err
		}
		n.clients = append(n.clients, &node{GrpcClient: client})
	}
	return n, nil
}

func (n *nodes) close() {
	for _, client := range n.clients {
		_ = client.Close()
	}
}

// failure is an error from Qdrant, as against one from Postgres.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func (f failure) Error() string { return "Qdrant: " + f.error.Error() }

// call tries each node in turn until one succeeds, so rpc must be safe to repeat.
func call[T any](ctx context.Context, n *nodes, timeout time.Duration, rpc func(context.Context, *qdrant.GrpcClient) (T, error)) (reply T, err error) {
	for _, node := range n.inTurn() {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		var failed error
		reply, failed = rpc(attempt, node.GrpcClient)
		cancel()
		if failed == nil || ctx.Err() != nil {
			return reply, ctx.Err()
		}
		if status.Code(failed) != codes.NotFound {
			node.lost.Store(time.Now().UnixNano())
		}
		if err == nil || status.Code(failed) != codes.Unavailable { // an answer says more than silence
			err = failure{failed}
		}
	}
	return reply, err
}

// ErrKey means that Qdrant does not accept the API key.
var ErrKey = errors.New("the Qdrant server refused the API key, or needs one")

// greet returns the server's version.
func (n *nodes) greet(ctx context.Context) (string, error) {
	health, err := call(ctx, n, readTimeout, func(ctx context.Context, c *qdrant.GrpcClient) (*qdrant.HealthCheckReply, error) {
		// The health check itself may need no key.
		if _, err := c.Collections().CollectionExists(ctx, &qdrant.CollectionExistsRequest{CollectionName: collectionPrefix}); err != nil {
			return nil, err
		}
		return c.Qdrant().HealthCheck(ctx, &qdrant.HealthCheckRequest{})
	})
	if code := status.Code(err); code == codes.Unauthenticated || code == codes.PermissionDenied {
		return "", ErrKey
	} else if err != nil {
		return "", fmt.Errorf("%w (is it running, and does the URL name its gRPC port, usually %s?)", err, grpcPort)
	}
	return health.GetVersion(), nil
}
