package localpg

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const oldestMajor = 15

// packagedFolders are where Debian, Red Hat, Alpine, Homebrew and Postgres.app
// put a server, none of which need be on PATH.
var packagedFolders = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/local/pgsql/bin",
}

// findBinaries returns a folder of binaries of the major version needed, or
// of any supported one if need is 0.
func findBinaries(ctx context.Context, named string, need int, progress io.Writer) (string, error) {
	if named != "" {
		dir, err := filepath.Abs(named)
		if err != nil {
			return "", err
		}
		return dir, checkBinaries(ctx, dir, need)
	}
	for _, dir := range Installed(ctx) {
		if checkBinaries(ctx, dir, need) == nil {
			return dir, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if need != 0 && need != downloadMajor {
		return "", fmt.Errorf("the database was made by Postgres %d, which was not found: install it, or name the folder of its binaries", need)
	}
	dir, err := download(ctx, progress)
	if err != nil {
		return "", fmt.Errorf("no Postgres %d or later is installed, and none could be downloaded; install one, or give --database-url: %w", oldestMajor, err)
	}
	return dir, checkBinaries(ctx, dir, need)
}

// Installed lists the folders that hold a Postgres server, in order of
// preference: PATH, the active conda environment, pg_config's, then packages.
func Installed(ctx context.Context) []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		dirs = append(dirs, filepath.Join(prefix, "bin"))
	}
	if out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	for _, pattern := range packagedFolders {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // newest first
		dirs = append(dirs, matches...)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "postgres"))
		return err != nil || !filepath.IsAbs(dir)
	})
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

func checkBinaries(ctx context.Context, dir string, need int) error {
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		return fmt.Errorf("no Postgres server in %s: %w", dir, err)
	}
	out, err := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version").CombinedOutput()
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return fmt.Errorf("the Postgres in %s does not run (%w): %s", dir, err, out)
	}
	major, _ := strconv.Atoi(string(match[1]))
	if need != 0 && major != need {
		return fmt.Errorf("the database was made by Postgres %d, but %s holds Postgres %d", need, dir, major)
	}
	if major < oldestMajor {
		return fmt.Errorf("%s holds Postgres %d; %d or later is needed", dir, major, oldestMajor)
	}
	return nil
}
