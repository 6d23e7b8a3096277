package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// owner is a user and group, as the file system sees them.
type owner struct{ uid, gid int }

// account is a way to run Postgres, which refuses to run as root.
type account struct {
	name string
	// files is who must own the cluster and the socket's folder. Nil is us.
	files *owner
	start func(*exec.Cmd) error
}

var ourselves = account{name: "as this user", start: func(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}}

// chooseAccount takes the first account that can reach both the data folder
// and the binaries. No permission is loosened to help it.
func (s *Server) chooseAccount(ctx context.Context, forRoot func(owner) []account) error {
	if os.Geteuid() != 0 {
		s.account = ourselves
		return nil
	}
	var current owner
	info, err := os.Stat(s.cluster())
	exists := err == nil
	if exists {
		stat := info.Sys().(*syscall.Stat_t)
		current = owner{int(stat.Uid), int(stat.Gid)}
	}
	failures := []error{errors.New("the private Postgres cannot be run by root here: run Ringfence as an ordinary user, or give it --database-url")}
	for _, a := range forRoot(current) {
		err := run(ctx, a, "/bin/sh", "-c", `cd "$1" && exec "$2" --version`, "sh", s.dataDir, filepath.Join(s.bin, "postgres"))
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", a.name, err))
			continue
		}
		s.account = a
		if exists && current.uid == 0 {
			return a.give(s.cluster())
		}
		return nil
	}
	return errors.Join(failures...)
}

// give hands a folder that this package made to the account. The top goes
// last, so that an interrupted hand-over is begun again.
func (a account) give(dir string) error {
	if a.files == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return root.Lchown(path, a.files.uid, a.files.gid)
	})
	if err != nil {
		return err
	}
	return root.Lchown(".", a.files.uid, a.files.gid)
}
