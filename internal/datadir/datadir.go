// Package datadir guards the folder that holds a server's data. One process
// holds a folder at a time, a folder made by a newer version or by another
// program is refused, and nothing in a folder is ever deleted.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// format is raised when an older binary could damage what this one writes.
	format     = 1
	markerName = "RINGFENCE_FORMAT"
)

var (
	// ErrInUse means that another server holds the folder.
	ErrInUse = errors.New("is in use by another Ringfence server")
	// ErrBorrowed means that a short command holds the folder, and will soon let go.
	ErrBorrowed = errors.New("is in use by another Ringfence command")
	// ErrNewer means that a later version of Ringfence wrote the folder.
	ErrNewer = errors.New("was written by a newer version of Ringfence")
	// ErrForeign means that the folder has no valid format marker.
	ErrForeign = errors.New("is not a Ringfence data folder")
)

// Dir is a data folder held by this process.
type Dir struct {
	path string
	lock *flock.Flock
	// brief is a lock on the marker, which tells others that the folder is only borrowed.
	brief *flock.Flock
}

// Claim creates the folder if need be, and locks it until Close or the death
// of the process. An empty folder is adopted and closed to other users.
func Claim(path string) (*Dir, error) { return claim(path, 150*time.Millisecond) }

func claim(path string, patience time.Duration) (*Dir, error) {
	if path == "" {
		return nil, errors.New("no data folder was named")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	// Locking the folder itself leaves no trace in one that is then refused.
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder %s: %w", path, err)
	}
	if !held {
		return nil, fmt.Errorf("the data folder %s %w", path, holder(path, patience))
	}
	if err := adopt(path); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &Dir{path: path, lock: lock}, nil
}

// Borrow is Claim for a command that will finish in seconds.
func Borrow(path string) (*Dir, error) {
	d, err := claim(path, 0) // a borrower that is mistaken for a server has no Postgres to join yet
	if err != nil {
		return nil, err
	}
	d.brief = markerLock(d.path)
	if err := d.brief.Lock(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func markerLock(path string) *flock.Flock {
	return flock.New(filepath.Join(path, markerName), flock.SetFlag(os.O_RDONLY))
}

// holder says who has a folder that could not be locked. It looks twice, since a borrower takes the folder
// before the marker.
func holder(path string, patience time.Duration) error {
	for _, pause := range []time.Duration{0, patience} {
		time.Sleep(pause)
		marker := markerLock(path)
		free, err := marker.TryRLock()
		if _ = marker.Close(); err == nil && !free {
			return ErrBorrowed
		}
	}
	return ErrInUse
}

// Path returns the folder's absolute path.
func (d *Dir) Path() string { return d.path }

// Close releases the folder.
func (d *Dir) Close() error {
	err := d.lock.Unlock()
	if d.brief != nil {
		err = errors.Join(err, d.brief.Unlock())
	}
	return err
}

// Check reports whether path is a data folder that this version can use. It
// takes no lock, so it suits commands that run beside the server.
func Check(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("no data folder (name it with --data; ringfence serve creates one): %w", err)
	}
	marker, err := os.ReadFile(filepath.Join(path, markerName))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w", path, ErrForeign)
	}
	if err != nil {
		return fmt.Errorf("read the data folder: %w", err)
	}
	found, err := strconv.Atoi(strings.TrimSpace(string(marker)))
	if err != nil || found < 1 {
		return fmt.Errorf("%s %w: its %s file is damaged", path, ErrForeign, markerName)
	}
	if found > format {
		return fmt.Errorf("the data folder %s %w (format %d; this one reads %d)", path, ErrNewer, found, format)
	}
	return nil
}

// adopt marks an empty folder as ours, and checks any other.
func adopt(path string) error {
	const draftName = markerName + ".new"
	entries, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("read the data folder: %w", err)
	}
	for _, e := range entries {
		// The root of a fresh volume holds lost+found.
		if e.Name() != draftName && e.Name() != "lost+found" {
			return Check(path)
		}
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return fmt.Errorf("close the data folder to other users: %w", err)
	}
	draft, err := os.Create(filepath.Join(path, draftName))
	if err != nil {
		return fmt.Errorf("mark the data folder: %w", err)
	}
	_, err = fmt.Fprintln(draft, format)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("mark the data folder: %w", err)
	}
	return os.Rename(draft.Name(), filepath.Join(path, markerName))
}
