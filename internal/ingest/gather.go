package ingest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringfence/ringfence/labels"
)

// A file is one that the run will read.
type file struct {
	// path is as the loader would write it. root, which is absolute and free of links, and within locate it.
	path, root, within string
	size               int64
	externalID         string
	label              labels.Label
}

func (f file) name() string { return strings.ToValidUTF8(filepath.Base(f.path), "\ufffd") }

// open stays inside the root even if a link has appeared since the folder was listed.
func (f file) open() (*os.File, error) { return os.OpenInRoot(f.root, f.within) }

// gather lists the files to load. A path that does not exist stops the run before anything is sent.
func (l *load) gather(ctx context.Context) ([]file, error) {
	var files []file
	for _, path := range l.Paths {
		found, err := l.list(ctx, path)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	// Paths that overlap reach a file twice, and by way of their folders may give it two compartments.
	compartments, disputed := map[string]labels.Compartment{}, map[string]bool{}
	files = slices.DeleteFunc(files, func(f file) bool {
		first, seen := compartments[f.externalID]
		if !seen {
			compartments[f.externalID] = f.label.Compartment
		} else if first != f.label.Compartment {
			disputed[f.externalID] = true
			l.tally.fail(place{path: f.path}, errors.New("lies under two of the paths, which give it different compartments"))
		}
		return seen
	})
	return slices.DeleteFunc(files, func(f file) bool { return disputed[f.externalID] }), nil
}

func (l *load) list(ctx context.Context, path string) (files []file, err error) {
	root, err := locate(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, cause(err))
	}
	err = filepath.WalkDir(root, func(absolute string, entry fs.DirEntry, err error) error {
		within := strings.TrimPrefix(absolute[len(root):], string(filepath.Separator))
		f := file{path: filepath.Join(path, within), root: root, within: within}
		switch {
		case err != nil:
			l.tally.fail(place{path: f.path}, err)
		case within != "" && isHidden(entry.Name()):
			if l.tally.hidden++; entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
		case entry.Type() == fs.ModeSymlink:
			// Even a link that stays inside the folder could carry one matter's paper into another.
			l.tally.warn(place{path: f.path}, "is a link, and was not followed")
		default:
			if within == "" {
				f.root, f.within = filepath.Dir(root), filepath.Base(root)
			}
			if err := l.describe(&f, entry); err != nil {
				l.tally.fail(place{path: f.path}, err)
			} else {
				files = append(files, f)
			}
		}
		return ctx.Err()
	})
	return files, err
}

// locate returns the one name that a path has from any working directory.
func locate(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(resolved) {
		return resolved, err
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	return filepath.Join(here, resolved), err
}

// isHidden covers dot files, Office's lock files, and what Windows leaves in folders.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") ||
		strings.EqualFold(name, "Thumbs.db") || strings.EqualFold(name, "desktop.ini")
}

// sourceEscaper keeps a file's part of an external id apart from the source before it and the line's id after it.
var sourceEscaper = strings.NewReplacer("%", "%25", "#", "%23", "/", "%2F")

func (l *load) describe(f *file, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("is not a regular file")
	}
	f.size, f.label = info.Size(), l.Label
	steps := strings.Split(f.within, string(filepath.Separator))
	if l.CompartmentFromFolder {
		if len(steps) < 2 {
			return errors.New("lies in no matter's folder")
		}
		if err := f.label.Compartment.UnmarshalText([]byte(steps[0])); err != nil {
			return fmt.Errorf("its folder's name is not a compartment's id, which %w", err)
		}
	}
	origin := l.Source
	if origin == "" {
		// Readers see an external id, and the folders above a file can name a client.
		absolute := filepath.Join(f.root, f.within)
		sum := sha256.Sum256([]byte(absolute))
		origin, steps = fmt.Sprintf("%x", sum[:16]), []string{strings.ToValidUTF8(filepath.Base(absolute), "\ufffd")}
	}
	for _, step := range steps {
		origin += "/" + sourceEscaper.Replace(step)
	}
	f.externalID = origin
	return nil
}

// cause drops the absolute path and system call from a file error.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
