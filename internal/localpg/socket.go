package localpg

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	superuser     = "ringfence"
	port          = "5432" // only part of the socket's name
	socketName    = ".s.PGSQL." + port
	socketDirName = "ringfence-socket"
	// A socket's path is at most 103 bytes on macOS, and 107 on Linux.
	maxSocketDir = 103 - len("/"+socketName)
)

// URL returns the connection string of the Postgres that another process runs
// in dataDir.
func URL(dataDir string) (string, error) {
	cluster := filepath.Join(dataDir, clusterName)
	presence, err := tryPresence(cluster)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if presence != nil {
		_ = presence.Close()
	} else if pm := readPostmaster(cluster); pm.ready {
		return socketURL(pm.socket), nil
	}
	return "", fmt.Errorf("no database is running in %s: start ringfence serve there first", dataDir)
}

func socketURL(dir string) string {
	query := url.Values{"host": {dir}, "port": {port}, "user": {superuser}, "sslmode": {"disable"}}
	// libpq, unlike a web form, does not read + as a space.
	return "postgres:///postgres?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

// makeSocketDir returns a new folder that only its owner can enter, which is
// all the authentication there is. It is in dataDir where the path allows,
// since a service's /tmp may be hidden from the commands that run beside it.
func makeSocketDir(dataDir string) (string, error) {
	dir := filepath.Join(dataDir, socketDirName)
	// Postgres and its clients read commas and quotes as list syntax.
	if len(dir) > maxSocketDir || strings.ContainsAny(dir, ",\"\n") {
		return os.MkdirTemp("/tmp", socketDirName+"-")
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

func isOurSocketDir(dir string) bool {
	return strings.HasPrefix(filepath.Base(dir), socketDirName)
}
