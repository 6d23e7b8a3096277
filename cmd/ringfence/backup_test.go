package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/alecthomas/kong"

	"github.com/ringfence/ringfence/internal/apitest"
	"github.com/ringfence/ringfence/internal/keyring"
)

func TestAnEncryptedBackupOfARunningServerRestores(t *testing.T) {
	folder, live, restored := t.TempDir(), t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(folder, name) }
	run := func(want, data string, args ...string) {
		t.Helper()
		parser := kong.Must(new(commands), kong.BindTo(t.Context(), (*context.Context)(nil)), kong.Vars{"address": defaultAddress})
		command, err := parser.Parse(append(args, "--data", data, "--postgres-setting", "fsync=off"))
		if err == nil {
			err = command.Run()
		}
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Fatalf("%s: got %v, want %q", args, err, want)
		}
	}
	identity, err := age.GenerateHybridIdentity()
	apitest.Equal(t, "a key", errors.Join(err, os.WriteFile(at("key"), []byte(identity.String()), 0o600)), nil)
	to := "--recipient=" + identity.Recipient().String()

	run("no data folder", at("mistyped"), "backup", at("backup"))
	err = storageFlags{Data: live, PostgresSetting: map[string]string{"fsync": "off"}}.use(t.Context(), false, func(*storage) error {
		run("", live, "tenant", "create", "set", "--admin", "ann")
		run("age public key", live, "backup", at("backup"), "--recipient", identity.String())
		run("", live, "backup", at("backup"), to)
		run("--overwrite", live, "backup", at("backup"), to)
		run("", live, "keys", "rotate", "token", "--retire")
		run("no key", live, "keys", "retire", "token-9")
		run("", live, "decisions", at("list"), to)
		return nil
	})
	apitest.Equal(t, "serving", err, nil)
	file, _ := os.ReadFile(at("backup"))
	info, _ := os.Stat(at("backup"))
	apitest.Equal(t, "encrypted, and private", []any{bytes.HasPrefix(file, []byte(ageMagic)), info.Mode()}, "[true -rw-------]")

	run("--without-replay", restored, "restore", at("backup"), "--identity", at("key"))
	run("is not encrypted", restored, "restore", at("key"), "--without-replay", "--passphrase", "p")
	run("is encrypted", restored, "restore", at("backup"), "--without-replay")
	run("can't be used together", restored, "restore", at("backup"), "--final", "--replay", at("list"))
	run("", restored, "restore", at("backup"), "--identity", at("key"), "--replay", at("list"))
	err = storageFlags{Data: restored}.useExisting(t.Context(), func(s *storage) error {
		ring, err := keyring.Load(t.Context(), s.pool)
		apitest.Equal(t, "the token key", ring.For(keyring.Token).Live()[0].ID(), "token-3") // token-2 was lost, and keeps its id
		return err
	})
	apitest.Equal(t, "opening it", err, nil)
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path, full := filepath.Join(t.TempDir(), "backup"), errors.New("full")
	for _, result := range []error{nil, full} {
		err := writeWhole(path, func(w io.Writer) error {
			_, _ = io.WriteString(w, map[error]string{nil: "whole", full: "ha"}[result])
			return result
		})
		apitest.Equal(t, "the error", err, result)
	}
	kept, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	apitest.Equal(t, "what is left", []any{string(kept), len(entries)}, "[whole 1]")
}

func TestAuditKeysMayBeInAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.txt")
	apitest.Equal(t, "writing", os.WriteFile(path, []byte("o+2+b\r\no+1+a\n"), 0o600), nil)
	keys, err := (&auditVerifyCommand{Key: []string{path, "o+4+d\no+3+c"}}).keys()
	apitest.Equal(t, "keys", []any{keys, err}, "[[o+2+b o+1+a o+4+d o+3+c] <nil>]")
	_, err = (&auditVerifyCommand{Key: []string{path + "t"}}).keys()
	apitest.Equal(t, "a mistyped name", errors.Is(err, os.ErrNotExist), true)
}
