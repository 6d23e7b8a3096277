package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/internal/datadir"
	"github.com/ringfence/ringfence/internal/localpg"
	"github.com/ringfence/ringfence/migrations"
)

type storageFlags struct {
	Data            string            `default:"${data=ringfence-data}" type:"path" placeholder:"DIR" help:"Folder for the private Postgres (default: ${default})."`
	DatabaseURL     string            `placeholder:"URL" help:"Use this Postgres instead of a private one."`
	PostgresBin     string            `type:"path" placeholder:"DIR" help:"Folder of the private Postgres's programs. Found, or downloaded, if not given."`
	PostgresSetting map[string]string `placeholder:"NAME=VALUE" help:"A setting for the private Postgres."`
}

// storage is an open database.
type storage struct {
	pool      *pgxpool.Pool
	directory *compartments.Directory
	closers   []func() error
}

func (s *storage) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// use runs fn on the migrated database. With share, a private Postgres that a server is running is joined, not
// refused, and the schema is not changed under that server.
func (f storageFlags) use(ctx context.Context, share bool, fn func(*storage) error) error {
	migrate := migrations.Apply
	if share {
		migrate = migrations.ApplyUnlessServed
	}
	return f.useAsIs(ctx, share, func(s *storage) (err error) {
		if err := migrate(ctx, s.pool); err != nil {
			return err
		}
		if s.directory, err = compartments.Open(ctx, s.pool); err != nil {
			return err
		}
		defer s.directory.Close()
		return fn(s)
	})
}

// exists refuses a data folder that is not there already: a mistyped one must not become a new, empty one.
func (f storageFlags) exists() error {
	if f.DatabaseURL != "" {
		return nil
	}
	return datadir.Check(f.Data)
}

// useExisting is use for a deployment that exists.
func (f storageFlags) useExisting(ctx context.Context, fn func(*storage) error) error {
	if err := f.exists(); err != nil {
		return err
	}
	return f.use(ctx, true, fn)
}

// useAsIs is use for a database at any schema version, or none. fn gets no directory.
func (f storageFlags) useAsIs(ctx context.Context, share bool, fn func(*storage) error) (err error) {
	s := new(storage)
	defer func() { err = errors.Join(err, s.close()) }()
	s.pool, err = f.connect(ctx, s, share)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { s.pool.Close(); return nil })
	return fn(s)
}

func (f storageFlags) connect(ctx context.Context, s *storage, share bool) (*pgxpool.Pool, error) {
	if f.DatabaseURL != "" {
		return database.Open(ctx, f.DatabaseURL)
	}
	claim := datadir.Claim
	if share {
		claim = datadir.Borrow
	}
	// Whoever holds the folder may still be starting Postgres, or may be about to let go.
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		var pool *pgxpool.Pool
		dir, err := claim(f.Data)
		switch {
		case err == nil:
			s.closers = append(s.closers, dir.Close)
			return f.start(ctx, s, dir)
		case share && errors.Is(err, datadir.ErrInUse):
			pool, err = join(ctx, f.Data)
		case !errors.Is(err, datadir.ErrBorrowed):
			return nil, err
		}
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return pool, err
		}
	}
}

func (f storageFlags) start(ctx context.Context, s *storage, dir *datadir.Dir) (*pgxpool.Pool, error) {
	postgres, err := localpg.Start(ctx, dir.Path(), localpg.Options{Bin: f.PostgresBin, Settings: f.PostgresSetting, Progress: os.Stderr})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, postgres.Stop)
	return database.Open(ctx, postgres.URL())
}

func join(ctx context.Context, data string) (*pgxpool.Pool, error) {
	url, err := localpg.URL(data)
	if err != nil {
		return nil, err
	}
	return database.Open(ctx, url)
}
