package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOneHolderAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "data")
	if err := Check(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("Check of a missing folder: %v", err)
	}
	first, err := Claim(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(first.Path()); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder is not private: %v, %v", info, err)
	}
	if _, err := Claim(path); !errors.Is(err, ErrInUse) {
		t.Fatalf("second Claim: %v", err)
	}
	if err := Check(path); err != nil {
		t.Fatalf("Check beside the holder: %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second, err := Claim(path)
	if err != nil {
		t.Fatalf("Claim after Close: %v", err)
	}
	if err := second.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestRefusedFoldersAreLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		file, content string
		want          error
	}{
		"newer":   {markerName, "2\n", ErrNewer},
		"damaged": {markerName, "one", ErrForeign},
		"foreign": {"brief.txt", "mine", ErrForeign},
	} {
		t.Run(name, func(t *testing.T) {
			path := t.TempDir()
			file := filepath.Join(path, c.file)
			if err := errors.Join(os.WriteFile(file, []byte(c.content), 0o600), os.Chmod(path, 0o755)); err != nil {
				t.Fatal(err)
			}
			if _, err := Claim(path); !errors.Is(err, c.want) {
				t.Errorf("Claim: %v", err)
			}
			if err := Check(path); !errors.Is(err, c.want) {
				t.Errorf("Check: %v", err)
			}
			entries, _ := os.ReadDir(path)
			content, _ := os.ReadFile(file)
			info, _ := os.Stat(path)
			if len(entries) != 1 || string(content) != c.content || info.Mode().Perm() != 0o755 {
				t.Errorf("the folder was changed: %v, %q, %v", entries, content, info.Mode())
			}
		})
	}
}

func TestAnInterruptedFirstClaimIsFinished(t *testing.T) {
	path := t.TempDir()
	if err := os.WriteFile(filepath.Join(path, markerName+".new"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	d, err := Claim(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(Check(path), d.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestABorrowedFolderIsToldFromAServedOne(t *testing.T) {
	path := t.TempDir()
	dir, err := Borrow(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Claim(path); !errors.Is(err, ErrBorrowed) {
		t.Errorf("claiming a borrowed folder: %v", err)
	}
	if err := dir.Close(); err != nil {
		t.Fatal(err)
	}
	if dir, err = Claim(path); err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if _, err := Borrow(path); !errors.Is(err, ErrInUse) {
		t.Errorf("borrowing a served folder: %v", err)
	}
}
